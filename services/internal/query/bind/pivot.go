package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// declarePivot binds a PIVOT or an UNPIVOT as a derived table. Both pass on the columns that they do not name, and a PIVOT
// groups by those.
func (b *binder) declarePivot(written *syntax.Pivot, outer *Block) *Source {
	b.Constructs[query.Pivot] = true
	block := b.newBlock(&syntax.Query{Span: written.Span, Select: &syntax.Select{}}, outer.inside())
	block.pivots, block.Erratic = true, true
	block.From = b.declare(written.Source, block)
	block.scope = &scope{outer: block.setting.outer, sources: block.Sources}
	b.bindFilters(place{block: block, scope: block.scope, uses: block.Uses})

	consumed := NewUses()
	at := place{block: block, scope: block.scope, uses: consumed}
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

	block.Incomplete = slices.ContainsFunc(block.Sources, func(s *Source) bool { return s.Open })
	for _, s := range block.Sources {
		s.Starred = true
		for _, c := range s.allColumns() {
			if !consumed.Columns[c] {
				block.passOn(c)
			}
		}
	}
	for _, name := range added {
		block.Outputs = append(block.Outputs, &Output{Label: name, Pos: block.Pos(), Uses: consumed, block: block})
	}
	b.makeTerms(block)
	outer.Uses.Include(block.Uses)
	s := b.newSource(outer, written.Start, written.Alias.Name)
	s.setInner(block, nil)
	return s
}

// passOn adds a column of a pivot's source to its outputs.
func (b *Block) passOn(c Column) {
	o := &Output{Label: c.Name(), Pos: b.Pos(), Uses: NewUses(), Plain: true, Column: c, block: b, sql: c.sql()}
	o.clock = c.Output() != nil && c.Output().clock
	o.Uses.read(c)
	b.Uses.Include(o.Uses)
	b.Outputs = append(b.Outputs, o)
	if b.Aggregated {
		b.grouping = append(b.grouping, sortKey{column: c, sql: o.sql})
	}
}
