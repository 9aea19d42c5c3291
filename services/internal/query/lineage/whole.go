package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file knows the parts of a statement that one database or another computes without regard to the keys around them.

// isReadWhole reports whether a table would be read whole, because the first step of its route leaves such a part.
func (t *Tracer) isReadWhole(source *bound.Source, first *solver.Step) bool {
	switch {
	case first.Crosses:
		return true
	case t.Dialect == query.TSQL, first.To == nil:
		return false
	case t.Dialect == query.SQLite && fixesOrder(source.Block.From, source, first.To.Source):
		return true
	}
	for b := source.Block; b != nil && !contains(b, first.To.Source); b = b.Parent {
		if t.isComputedWhole(b) {
			return true
		}
	}
	return false
}

func contains(b *bound.Block, source *bound.Source) bool {
	inner := source.Block
	for inner != nil && inner != b {
		inner = inner.Parent
	}
	return inner == b
}

func (t *Tracer) isComputedWhole(b *bound.Block) bool {
	switch {
	case b.Branches != nil, b.HasRollup, len(b.Windows) > 1, b.IsMaterialized():
		// A condition on the result gets into only some of these. It does not get into PostgreSQL's EXCEPT, for one.
		return true
	case b.Usage == bound.AsIn:
		// PostgreSQL makes a join of an IN that a row has to meet.
		isJoined := func(c *bound.Condition) bool { return c.Requires != nil && c.Requires.Inner == b }
		return t.Dialect == query.SQLite || !slices.ContainsFunc(b.Parent.Conditions, isJoined)
	case t.Dialect == query.SQLite && b.Parent != nil && len(b.Sources) > 1:
		// SQLite merges no join into the optional side of another.
		return slices.ContainsFunc(b.Parent.Sources, func(s *bound.Source) bool { return s.Inner == b && s.Optional })
	}
	return false
}

// fixesOrder reports whether a join makes SQLite read a table before the one that it would be found from. That is so of a RIGHT
// JOIN, and of a join in parentheses on the right of a LEFT JOIN.
func fixesOrder(j *bound.Join, table, from *bound.Source) bool {
	if j == nil || j.Left == nil || !slices.Contains(j.Sources, table) {
		return false
	}
	isNested := j.Kind == syntax.Left && len(j.Right.Sources) > 1 &&
		slices.Contains(j.Right.Sources, table) && !slices.Contains(j.Right.Sources, from)
	return j.Kind == syntax.Right || isNested || fixesOrder(j.Left, table, from) || fixesOrder(j.Right, table, from)
}
