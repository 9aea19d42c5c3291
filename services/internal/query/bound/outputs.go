package bound

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// SelectsAll reports whether the select list reads every column of the block's sources that is among these.
func (b *Block) SelectsAll(u Uses) bool {
	for c := range u.Columns {
		if c.Source.Block == b && !slices.ContainsFunc(b.Outputs, func(o *Output) bool { return o.Uses.Columns[c] }) {
			return false
		}
	}
	return true
}

// SpellOutLabels replaces the labels and the position in a term of ORDER BY by their expressions. SQLite allows both inside a
// term, as in lower(name) or 2 COLLATE NOCASE, but not in the select list that the term is copied to.
func (b *Block) SpellOutLabels(key SortKey) {
	if key.Output != nil || b.Dialect != query.SQLite || b.Branches != nil {
		return
	}
	replace := func(span syntax.Span, o *Output) {
		b.Setting.Text.Adapt(span, func(r *Renderer) string { return "(" + b.Write(r, o.Key()) + ")" })
	}
	if collate, ok := key.Expr.(*syntax.Operation); ok && collate.Op == syntax.Collate {
		if o := b.ByOrdinal(collate.Args[0]); o != nil {
			replace(collate.Args[0].Bounds(), o)
		}
	}
	term := key.Expr.Bounds()
	for ref, found := range b.Resolved {
		if found.Output != nil && term.Start <= ref.Start && ref.End <= term.End {
			replace(ref.Span, found.Output)
		}
	}
}

// SelectsFromTable reports whether each row of the block has one row of its first source, which is a table.
func (b *Block) SelectsFromTable() bool {
	return len(b.Sources) > 0 && b.Sources[0].IsTable() && !b.Sources[0].Optional && !b.Aggregated && !b.Distinct
}

// DistinctKeys gives the outputs that identify the rows of a block that can have no more outputs.
func (b *Block) DistinctKeys(known Ordering) (keys Ordering) {
	if b.Branches == nil && !b.Multiplies {
		selected := func(key SortKey) bool {
			return slices.ContainsFunc(b.Outputs, func(o *Output) bool { return b.SameKey(o.Key(), key) })
		}
		if keys = b.MissingKeys(known); !slices.ContainsFunc(keys, func(key SortKey) bool { return !selected(key) }) {
			return keys
		}
	}
	keys = nil
	for _, o := range b.Outputs {
		if !b.Has(known, o.Key()) && o.CanOrder() {
			keys = append(keys, o.Key())
		}
	}
	return keys
}
