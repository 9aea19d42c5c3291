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
	if written.Aggregate == nil {
		for _, c := range b.unpivotedRows(written, block).AllColumns() {
			block.PassOn(c)
		}
	}
	b.makeTerms(block)
	outer.Uses.Include(block.Uses)
	s := b.newSource(outer, written.Start, written.Alias.Name)
	s.SetInner(block, nil)
	return s
}

// unpivotedRows joins the rows that an UNPIVOT makes to its source, as CROSS APPLY (VALUES (a, N'a'), (b, N'b')) would.
func (b *binder) unpivotedRows(written *syntax.Pivot, block *bound.Block) *bound.Source {
	values := &syntax.Query{Span: written.Span, KeepsDuplicates: true}
	for _, c := range written.In {
		items := []syntax.Item{{Span: c.Span, Expr: c}, {Span: c.Span, Expr: &syntax.Literal{Span: c.Span, Text: c.Name, IsString: true}}}
		values.Branches = append(values.Branches, &syntax.Query{Span: c.Span, Select: &syntax.Select{Span: c.Span, Items: items}})
	}
	in := block.Inside()
	in.Outer = block.Scope
	rows := b.bindQuery(values, in, block.Uses)
	for i, row := range rows.Branches {
		listed, name := written.In[i], written.In[i].Name
		if c, ok := row.Plain(listed); ok && c.Name() != name {
			// The name becomes a value, so the list and the source have to agree on its case.
			name = c.Name()
			in.Text.Change(listed.Span, bound.InFrom, bound.Fixed(b.Dialect.Quote(name)))
		}
		row.Outputs[1].Term = row.Outputs[1].Term.Changed(func(t *bound.Term) { t.Pieces = []string{b.Dialect.Literal(name)} })
	}
	s := b.looseSource(block, block.Pos())
	s.SetInner(rows, []string{written.Value, written.For.Name})
	block.Sources = append(slices.Clip(block.Sources), s)
	block.From = &bound.Join{Kind: syntax.Cross, Left: block.From, Right: &bound.Join{Sources: []*bound.Source{s}}, Sources: block.Sources}
	block.UnpivotedName = bound.Column{Source: s, Index: 1}
	return s
}
