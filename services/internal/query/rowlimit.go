package query

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

// checkRowLimits refuses a limit that leaves to chance which rows it keeps.
func (l *level) checkRowLimits() {
	for _, b := range l.limited {
		limit := b.query.Limit
		switch {
		case b.usage == asExists:
			// Any rows will do.
		case !l.isTotallyOrdered(b):
			l.flag(limit.Start, model.NonDeterministicQuery.Issue("this row limit has no total order, so the rows that it keeps can vary").
				WithHint("Remove the limit, or end its ORDER BY with every column of the key."))
		case b.usage != asValue:
			l.flag(limit.Start, model.RowLimitSnapshotOnly.Issue("under a row limit, one row decides whether another is in the result"))
		}
	}
}

// isTotallyOrdered gives the benefit of the doubt where only a catalog could tell.
func (l *level) isTotallyOrdered(b *block) bool {
	q := b.query
	ordered := func(outputs []*output) bool {
		return !slices.ContainsFunc(outputs, func(o *output) bool { return !b.orderedOutputs[o] && !b.orderedColumns[o.column] })
	}
	switch {
	case q.OrderBy != nil && (q.Limit.WithTies || ordered(b.outputs)):
		return true
	case b == l.top && !q.Limit.DistinctOn:
		return q.OrderBy != nil && ordered(l.key)
	case b.combined:
		return false
	case b.aggregated:
		return !b.groupsByMore && !slices.ContainsFunc(b.groups, func(c column) bool { return !b.orderedColumns[c] })
	case slices.ContainsFunc(b.nodes, func(n *node) bool { return n.name.Name != "" && n.table == nil }):
		return q.OrderBy != nil || q.Select.Where != nil
	}
	return b.ordersEveryNode(b.orderedColumns, nil)
}

// ordersEveryNode reports whether rows that the order does not tell apart are
// made of the same row of each table. The rows that it orders are alike in the shared columns.
func (b *block) ordersEveryNode(ordered map[column]bool, shared []column) bool {
	settled := map[*node]bool{}
	known := func(c column) bool {
		return (ordered[c] || slices.Contains(shared, c)) && !c.stored().Nullable || c.node.fixed[c.index] ||
			slices.ContainsFunc(c.node.pairs, func(p pair) bool {
				return p.from == c && (p.to.node.block != b || settled[p.to.node] || ordered[p.to] || slices.Contains(shared, p.to))
			})
	}
	for grew := true; grew; {
		grew = false
		for _, n := range b.nodes {
			if !settled[n] && n.table != nil && n.hasUniqueKey(known) {
				settled[n], grew = true, true
			}
		}
	}
	return len(settled) == len(b.nodes)
}
