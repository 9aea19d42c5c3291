package bind

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// This file has the strict rules on orders. They refuse or warn where otherwise the ties would be broken.

// checkSequences refuses an order-dependent call that has no ORDER BY. If the order may have ties it only warns, since
// the data may have none.
func (b *binder) checkSequences(block *bound.Block) {
	for _, s := range block.Sequences {
		switch {
		case s.Order.Terms == nil:
			issue := model.NonDeterministicQuery.Issue("%s has no order, so its value can vary from one read to the next", s.Name()).
				WithHint("Give it an ORDER BY that ends with a key. For STRING_AGG on SQL Server, add WITHIN GROUP (ORDER BY ...).")
			b.flag(block.Setting.Text, s.Call.Start, issue)
		case b.Catalog == nil, s.TiesAreHarmless(block):
		case s.Call.Over != nil && block.Aggregated:
			if !block.OrdersEveryGroup(s.Known(block)) {
				b.warnOfTies(s, block)
			}
		case !block.OrdersEveryTable(s.Known(block)):
			b.warnOfTies(s, block)
		}
	}
}

// CheckRowLimits refuses a row limit whose order does not determine which rows it keeps. key is the level's key. Under the
// strict rules any other limit, except inside EXISTS or a scalar subquery, is a reason for a snapshot-only verdict.
func (s *Statement) CheckRowLimits(key []*bound.Output) {
	b := s.binder
	for _, block := range b.limited {
		t, limit := block.Setting.Text, block.Query.Limit
		unordered := block == s.Top && block.Limited && block.Ordered == nil
		switch {
		case block.Usage == bound.AsExists:
			// EXISTS does not depend on which rows are kept.
		case unordered, b.Strict && !block.IsTotallyOrdered(key):
			b.flag(t, limit.Start, model.NonDeterministicQuery.Issue("this row limit has no total order, so the rows that it keeps can vary").
				WithHint("Remove the limit, or end its ORDER BY with every column of the key."))
		case block.Usage != bound.AsValue:
			b.flagStrict(t, limit.Start, model.RowLimitSnapshotOnly.Issue("under a row limit, one row decides whether another is in the result"))
		}
	}
}
