package sqlread

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// There are two ways to read the first rows of each key. Running the statement once for each key reads the least if an index
// finds the key's rows, above all in their order, and scans the table once for each key if none does. Ranking the rows of all
// keys together reads them all, once. Either way only the first rows are sent.

// A Lateral is a Dialect that can run a subquery once for each row of a list. Any other gets a statement for each key.
type Lateral interface {
	// LateralJoin is the operator that joins such a subquery with no condition.
	LateralJoin() string
}

// A Planner is a Tx that can ask its database how it would run a statement.
type Planner interface {
	// Seeks reports whether perKey finds each key's rows cheaply, so that it is to be preferred to ranked. Both statements are
	// for that many keys, unless the dialect is no Lateral: perKey is then for the first key.
	Seeks(ctx context.Context, perKey, ranked *Statement, keys int) (bool, error)
}

// FirstRows implements source.Tx.
func (t *transaction) FirstRows(ctx context.Context, level *query.Level, keys []model.Key, rows int, row func(int, [][]byte) error) error {
	values := split(keys, len(level.Match))
	if values == nil || len(level.OrderBy) == 0 {
		return t.Rows(ctx, level, keys, row) // Neither way keeps an order that only the statement itself has.
	}
	lateral, inOne := t.dialect.(Lateral)
	var perKey *Statement
	if inOne {
		perKey = lateralStatement(t.dialect, lateral, level, values, rows)
	} else {
		perKey = oneKeyStatement(t.dialect, level, values[0], rows)
	}
	ranked := rankedStatement(t.dialect, level, values, rows)
	seeks, err := t.seeks(ctx, level, perKey, ranked, len(keys))
	switch {
	case err != nil:
		return err
	case !seeks:
		return t.numbered(ctx, ranked, len(keys), row)
	case inOne:
		return t.numbered(ctx, perKey, len(keys), row)
	}
	for i, key := range values {
		s := oneKeyStatement(t.dialect, level, key, rows)
		if i > 0 {
			s.Level = "" // The types of its columns have been checked in this transaction.
		}
		if err := t.run(ctx, s, func(values [][]byte) error { return row(i, values[1:]) }); err != nil {
			return err
		}
	}
	return nil
}

// seeks chooses between the two ways.
func (t *transaction) seeks(ctx context.Context, level *query.Level, perKey, ranked *Statement, keys int) (bool, error) {
	planner, canAsk := t.Tx.(Planner)
	switch {
	case keys == 1 && level.Keyed == nil:
		return true, nil
	case !canAsk:
		return !level.Grouped && level.Keyed == nil, nil // A key may not reach the inside of such a statement.
	}
	if t.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	return planner.Seeks(ctx, perKey, ranked, keys)
}

// lateralStatement runs a level's statement once for each key, with a row limit.
func lateralStatement(d Dialect, lateral Lateral, level *query.Level, keys [][]model.Value, rows int) *Statement {
	b := builder{Dialect: d}
	list := b.List(&b.args, givenColumns(level), keys)
	head, tail := b.Limit(rows)
	first := words("SELECT", head, levelAlias+".*", "FROM", derived(level), "WHERE", b.matches(level), "ORDER BY", b.order(level), tail)
	sql := level.With + "SELECT " + listOrdinal + ", " + b.selection(b.operands(levelAlias, level.Columns)) +
		"\nFROM " + list + " AS " + listAlias + "\n" + lateral.LateralJoin() + " (" + first + ") AS " + levelAlias +
		"\nORDER BY " + listOrdinal + ", " + b.order(level)
	return b.rowsStatement(level, sql)
}

// oneKeyStatement reads the first rows of one key. Each value is a subquery, which the database knows to be constant.
func oneKeyStatement(d Dialect, level *query.Level, key []model.Value, rows int) *Statement {
	b := builder{Dialect: d}
	list := b.List(&b.args, givenColumns(level), [][]model.Value{key})
	var conditions []string
	for i, match := range level.Match {
		value := listed(i, match.Given)
		value.SQL = "(SELECT " + value.SQL + " FROM " + list + " AS " + listAlias + ")"
		conditions = append(conditions, b.Equal(value, b.operand(levelAlias, match.Column)))
	}
	head, tail := b.Limit(rows)
	return b.rowsStatement(level, level.With+words("SELECT", head, "0,", b.selection(b.operands(levelAlias, level.Columns)),
		"\nFROM", derived(level), "\nWHERE", and(conditions), "\nORDER BY", b.order(level), tail))
}

// rankedStatement numbers the rows of each key, and keeps the first.
func rankedStatement(d Dialect, level *query.Level, keys [][]model.Value, rows int) *Statement {
	b := builder{Dialect: d}
	with, from := b.joinToKeys(level, keys)
	ordinal, rank := unusedLabel(level, "key_number"), unusedLabel(level, "row_rank")
	numbered := "SELECT " + listOrdinal + " AS " + ordinal + ", ROW_NUMBER() OVER (PARTITION BY " + listOrdinal +
		" ORDER BY " + b.order(level) + ") AS " + rank + ", " + levelAlias + ".*" + from
	ordinal, rank = levelAlias+"."+ordinal, levelAlias+"."+rank
	sql := with + "SELECT " + ordinal + ", " + b.selection(b.operands(levelAlias, level.Columns)) +
		"\nFROM (" + numbered + ") AS " + levelAlias +
		"\nWHERE " + rank + " <= " + strconv.Itoa(rows) + "\nORDER BY " + ordinal + ", " + rank
	return b.rowsStatement(level, sql)
}

// unusedLabel lengthens a name until none of a level's columns has it.
func unusedLabel(level *query.Level, name string) string {
	for slices.ContainsFunc(level.Columns, func(c model.Column) bool { return strings.EqualFold(c.Name, name) }) {
		name += "_"
	}
	return name
}
