package bound

import (
	"slices"
)

func (b *Block) OrdersEveryGroup(known Ordering) bool {
	return !b.HasRollup && !slices.ContainsFunc(b.Grouping, func(key SortKey) bool {
		return key.Column.Source == nil || !known.hasColumn(key.Column)
	})
}

// OrdersEveryTable reports whether result rows that tie in the keys must come from the same row of each table.
func (b *Block) OrdersEveryTable(known Ordering) bool {
	determined := b.Determined(known.hasColumn)
	return !slices.ContainsFunc(b.Sources, func(s *Source) bool { return !s.IsTable() || !determined[s] })
}

// IsTotallyOrdered reports whether a block's ORDER BY determines the rows that its limit keeps. Where only the catalog
// could tell and there is none, it assumes so for a block that has an ORDER BY or a WHERE.
func (b *Block) IsTotallyOrdered(levelKey []*Output) bool {
	q, hasOrder := b.Query, b.Ordered != nil
	orders := func(outputs []*Output) bool {
		return !slices.ContainsFunc(outputs, func(o *Output) bool {
			return !b.OrdersBy(o) && (o.Column.Source == nil || !b.Ordered.hasColumn(o.Column))
		})
	}
	switch {
	case hasOrder && (q.Limit.WithTies || orders(b.Outputs)):
		return true
	case b.Parent == nil && q.Limit.DistinctOn == nil:
		return hasOrder && orders(levelKey)
	case b.Branches != nil:
		return false
	case b.Aggregated:
		return b.OrdersEveryGroup(b.Ordered)
	case slices.ContainsFunc(b.Sources, func(s *Source) bool { return s.Name.Name != "" && s.Table == nil }):
		return hasOrder || q.Select.Where != nil
	}
	return b.OrdersEveryTable(b.Ordered)
}
