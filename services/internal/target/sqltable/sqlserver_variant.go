package sqltable

import (
	"errors"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// isVariant reports whether the type is sql_variant. In a row, the text of its
// value is the document's JSON for it, which names the base type.
func (t columnType) isVariant() bool { return t.base == tsql.VariantType }

func encodeVariant(value model.Value) (string, error) {
	if _, _, ok := tsql.SpellVariant(string(value)); !ok {
		return "", errors.New("it has no base type")
	}
	return string(value), nil
}

// spellVariants gives rows as a statement takes them, and for each binding the
// base types that the statement must be ready for.
func spellVariants(l *layout, rows []row) ([]row, map[int][]string) {
	baseTypes := map[int][]string{}
	for i, b := range l.bindings {
		if !b.to.isVariant() {
			continue
		}
		if len(baseTypes) == 0 {
			rows = slices.Clone(rows)
			for n := range rows {
				rows[n].values = slices.Clone(rows[n].values)
			}
		}
		seen := map[string]bool{}
		for _, r := range rows {
			if value := &r.values[i]; value.Valid {
				var declaration string
				declaration, value.String, _ = tsql.SpellVariant(value.String) // It has passed encodeVariant.
				seen[declaration] = true
			}
		}
		baseTypes[i] = slices.Sorted(maps.Keys(seen))
	}
	return rows, baseTypes
}
