package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// makeTerms gives the parts of a SELECT their terms, once all its names are resolved.
func (b *binder) makeTerms(block *bound.Block) {
	block.MakeConditions()
	for _, o := range block.Outputs {
		o.Term = block.KeyTerm(bound.SortKey{Expr: o.Expr, Column: o.Column})
		if o.Term == nil && o.Expr != nil {
			o.Term = block.Unnested(o.Expr)
		}
	}
	for _, key := range block.Grouping {
		if term := block.KeyTerm(key); term != nil && !key.Optional {
			block.Groups = append(block.Groups, term.Changed(func(t *bound.Term) { t.MayBeAbsent = false }))
		}
	}
	for i, w := range block.Windows {
		block.Windows[i].Partition = slices.DeleteFunc(block.Terms(w.PartitionBy), func(t *bound.Term) bool { return t == nil })
	}
	for _, key := range block.DistinctOnKeys {
		if term := block.KeyTerm(key); term != nil {
			block.DistinctOn = append(block.DistinctOn, term)
		}
	}
	// DISTINCT ON picks among rows by something that cannot be followed, as a row limit does.
	block.Limited = block.Limited || block.DistinctOnKeys != nil && block.DistinctOn == nil
	for _, subquery := range block.Subqueries {
		subquery.Left = block.Terms(subquery.LeftExprs)
	}
	b.makeClockTerms(block)
}
