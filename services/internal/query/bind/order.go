package bind

import (
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// settleOrders deals with the orders that a block's result depends on. The strict rules judge them, and otherwise their ties
// are broken by keys, so that two reads of the same rows give the same document.
func (b *binder) settleOrders(block *bound.Block) {
	if b.Strict {
		b.checkSequences(block)
		return
	}
	if b.Catalog == nil || block.Incomplete && block.Usage != bound.AsExists {
		return
	}
	for _, s := range block.Sequences {
		b.breakSequenceTies(s, block)
	}
	q, in := block.Query, block.Setting
	if in.TakesFirst && !block.IdentifiedBy(func(*bound.Output) bool { return false }) {
		block.Limited = true
	}
	picks := block.Limited || block.DistinctOnKeys != nil
	// An aggregate around a derived table may list its rows in their order.
	mayBeListed := in.Lists || block.Usage == bound.AsDerived && q.OrderBy.Terms != nil && !in.IsBranch && b.Dialect != query.TSQL
	switch {
	case block.Usage == bound.AsExists && !in.IsBranch, block.Recursive, q.Limit != nil && q.Limit.WithTies:
	case q.OrderBy.Terms == nil && (block.OnlyUnnests() || block.PassesOrderOn()):
	case picks || mayBeListed:
		block.BreakTies()
	}
}
