package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

// This file has the strict rules on orders. They refuse or warn where otherwise the ties would be broken.

// checkSequences refuses an order-dependent call that has no ORDER BY. If the order may have ties it only warns, since
// the data may have none.
func (b *binder) checkSequences(block *Block) {
	for _, s := range block.sequences {
		switch {
		case s.order.Terms == nil:
			issue := model.NonDeterministicQuery.Issue("%s has no order, so its value can vary from one read to the next", s.name()).
				WithHint("Give it an ORDER BY that ends with a key. For STRING_AGG on SQL Server, add WITHIN GROUP (ORDER BY ...).")
			b.flag(block.setting.text, s.call.Start, issue)
		case b.Catalog == nil, s.tiesAreHarmless(block):
		case s.call.Over != nil && block.Aggregated:
			if !block.ordersEveryGroup(s.known(block)) {
				b.warnOfTies(s, block)
			}
		case !block.ordersEveryTable(s.known(block)):
			b.warnOfTies(s, block)
		}
	}
}

func (b *Block) ordersEveryGroup(known ordering) bool {
	return !b.HasRollup && !slices.ContainsFunc(b.grouping, func(key sortKey) bool {
		return key.column.Source == nil || !known.hasColumn(key.column)
	})
}

// ordersEveryTable reports whether result rows that tie in the keys must come from the same row of each table.
func (b *Block) ordersEveryTable(known ordering) bool {
	determined := b.Determined(known.hasColumn)
	return !slices.ContainsFunc(b.Sources, func(s *Source) bool { return !s.IsTable() || !determined[s] })
}

// CheckRowLimits refuses a row limit whose order does not determine which rows it keeps. key is the level's key. Under the
// strict rules any other limit, except inside EXISTS or a scalar subquery, is a reason for a snapshot-only verdict.
func (s *Statement) CheckRowLimits(key []*Output) {
	b := s.binder
	for _, block := range b.limited {
		t, limit := block.setting.text, block.Query.Limit
		unordered := block == s.Top && block.Limited && block.ordered == nil
		switch {
		case block.Usage == AsExists:
			// EXISTS does not depend on which rows are kept.
		case unordered, b.Strict && !block.isTotallyOrdered(key):
			b.flag(t, limit.Start, model.NonDeterministicQuery.Issue("this row limit has no total order, so the rows that it keeps can vary").
				WithHint("Remove the limit, or end its ORDER BY with every column of the key."))
		case block.Usage != AsValue:
			b.flagStrict(t, limit.Start, model.RowLimitSnapshotOnly.Issue("under a row limit, one row decides whether another is in the result"))
		}
	}
}

// isTotallyOrdered reports whether a block's ORDER BY determines the rows that its limit keeps. Where only the catalog
// could tell and there is none, it assumes so for a block that has an ORDER BY or a WHERE.
func (b *Block) isTotallyOrdered(levelKey []*Output) bool {
	q, hasOrder := b.Query, b.ordered != nil
	orders := func(outputs []*Output) bool {
		return !slices.ContainsFunc(outputs, func(o *Output) bool {
			return !b.OrdersBy(o) && (o.Column.Source == nil || !b.ordered.hasColumn(o.Column))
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
		return b.ordersEveryGroup(b.ordered)
	case slices.ContainsFunc(b.Sources, func(s *Source) bool { return s.Name.Name != "" && s.Table == nil }):
		return hasOrder || q.Select.Where != nil
	}
	return b.ordersEveryTable(b.ordered)
}
