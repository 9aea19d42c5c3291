package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// examined gives the columns whose values can show in the level's result in
// some other way than as a plain item of its select list. It errs towards too many.
func (l *level) examined() []query.ColumnRef {
	passed := map[bound.Column]int{}
	isExamined := func(c bound.Column) bool { return c.Mentions() > passed[c] || slices.Contains(c.Source.Shadowed, c) }
	// pass counts the outputs that only hand a column on, from the level's own down through its derived tables and views.
	var pass func(b *bound.Block, examined func(i int) bool)
	pass = func(b *bound.Block, examined func(i int) bool) {
		// The level's own ORDER BY is taken out of the statement.
		if comparesOutputs(b) || b != l.statement.Top && b.MayOrderByAny() {
			return
		}
		for i, o := range b.Outputs {
			if !o.Referred && !o.Added && !examined(i) && !b.OrdersBy(o) {
				passed[o.Column]++
			}
		}
		// A lateral source hands on the columns of those before it.
		for _, s := range slices.Backward(b.Sources) {
			if s.Inner != nil && !s.Recurs {
				pass(s.Inner, func(i int) bool { return isExamined(bound.Column{Source: s, Index: i}) })
			}
		}
	}
	if l.statement != nil {
		pass(l.statement.Top, func(int) bool { return false })
	}
	examined := bound.NewUses()
	for _, s := range l.sources() {
		for _, c := range slices.Concat(s.ReadColumns(), s.Shadowed) {
			if isExamined(c) {
				examined.Columns[c] = true
			}
		}
	}
	return references(l.stored(examined))
}

// comparesOutputs reports whether a block does more with its select list than hand each row on.
func comparesOutputs(b *bound.Block) bool {
	return b.Branches != nil || b.Query.Select.GroupBy != nil || b.Distinct || b.Query.Limit != nil || b.Pivots || b.Query.Serialized
}

// opaque reports whether the level has a source whose columns are not known. Any name resolves to such a source, even a name
// that the database reads as the whole row of another table.
func (l *level) opaque() bool {
	return slices.ContainsFunc(l.sources(), func(s *bound.Source) bool { return s.Open })
}
