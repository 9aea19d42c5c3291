package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// declarePivot binds a PIVOT or an UNPIVOT as a derived table. Both pass on the columns that they do not name, and a PIVOT
// groups by those.
func (b *binder) declarePivot(written *syntax.Pivot, outer *bound.Block) *bound.Source {
	b.Constructs[query.Pivot] = true
	block := b.newBlock(&syntax.Query{Span: written.Span, Select: &syntax.Select{}}, outer.Inside())
	block.Pivots, block.Erratic = true, true
	block.From = b.declare(written.Source, block)
	block.Scope = &bound.Scope{Outer: block.Setting.Outer, Sources: block.Sources}
	b.bindFilters(place{block: block, scope: block.Scope, uses: block.Uses})

	consumed := bound.NewUses()
	at := place{block: block, scope: block.Scope, uses: consumed}
	var added []string
	if written.Aggregate != nil {
		block.Aggregated = true
		b.function(block, written.Aggregate)
		b.walkAll(at, written.Aggregate.Args, []syntax.Expr{written.For})
		for _, c := range written.In {
			added = append(added, c.Name)
		}
	} else {
		for _, c := range written.In {
			b.walk(c, at)
		}
		added = []string{written.Value, written.For.Name}
	}
	block.Uses.Include(consumed)

	block.Incomplete = slices.ContainsFunc(block.Sources, func(s *bound.Source) bool { return s.Open })
	for _, s := range block.Sources {
		s.Starred = true
		for _, c := range s.AllColumns() {
			if !consumed.Columns[c] {
				block.PassOn(c)
			}
		}
	}
	for _, name := range added {
		block.Outputs = append(block.Outputs, &bound.Output{Label: name, Pos: block.Pos(), Uses: consumed, Block: block})
	}
	b.makeTerms(block)
	outer.Uses.Include(block.Uses)
	s := b.newSource(outer, written.Start, written.Alias.Name)
	s.SetInner(block, nil)
	return s
}
