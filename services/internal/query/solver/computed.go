package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// This file sees through blocks that read no table, such as VALUES or a SELECT from a function that unnests a column. Their
// outputs are terms of the rows around them, and can take the place of their columns.

// selectsWithoutTables lists the SELECTs that a source's rows come from. It is nil if one reads a table or aggregates.
func selectsWithoutTables(b *bound.Block) (selects []*bound.Block) {
	if b == nil || b.Recursive || b.Aggregated || slices.ContainsFunc(b.Sources, func(s *bound.Source) bool { return s.Function == nil }) {
		return nil
	}
	if b.Branches == nil {
		return []*bound.Block{b}
	}
	for _, branch := range b.Branches {
		inner := selectsWithoutTables(branch)
		if inner == nil {
			return nil
		}
		selects = append(selects, inner...)
	}
	return selects
}

func isColumnOf(source *bound.Source) func(*bound.Term) bool {
	return func(part *bound.Term) bool { return IsNear(part) && part.Column.Source == source }
}

// unfoldMembership gives x IN (SELECT y FROM f(…)) as x = y, which relates x to the function's arguments. It is nil for any
// other condition.
func (t *Solver) unfoldMembership(c *bound.Condition) *bound.Term {
	if t.Strict || c.Requires == nil || len(selectsWithoutTables(c.Requires.Inner)) != 1 {
		return nil
	}
	return substitute(c.Term, isColumnOf(c.Requires), c.Requires.Inner)
}

// unfoldKeys gives further exits, for a root key that has a part from a block without tables.
func (t *Solver) unfoldKeys(s *Solution, exits []*Way) (more []*Way) {
	if t.Strict || t.Reading {
		return nil
	}
	for _, w := range exits {
		if len(w.Steps) != 1 || w.Steps[0].Values == nil {
			continue
		}
		last := w.Steps[0]
		if !NeedsRealRows(IsNear, s.joins.optionalIn(nil), last.Terms()...) {
			continue
		}
		for _, source := range SourcesOf(IsNear, last.Terms()...) {
			if unfolded := t.unfoldStep(last, source); unfolded != nil {
				more = append(more, unfolded)
			}
		}
	}
	return more
}

// maxUnfolded bounds the rows of a VALUES, or the columns of an UNPIVOT, that each get a route.
const maxUnfolded = 64

// unfoldStep gives a way with a step for each SELECT of a source that reads no table, or nil.
func (t *Solver) unfoldStep(last *Step, source *bound.Source) *Way {
	side := isColumnOf(source)
	selects := selectsWithoutTables(source.Inner)
	if selects == nil || len(selects) > maxUnfolded || source.IsSubquery() || slices.ContainsFunc(last.Conditions, HasNear) {
		return nil
	}
	if t.Dialect == query.SQLite && !t.branchesAgree(source.Inner, ColumnsOf(side, last.Terms()...)) {
		return nil
	}
	all := &Way{}
	for _, b := range selects {
		own := last.with(func(s *Step) { s.Values, s.extended = slices.Clone(s.Values), true })
		for i, v := range own.Values {
			if own.Values[i].Term = substitute(markConverted(v.Term, side), side, b); own.Values[i].Term == nil {
				return nil
			}
		}
		if !slices.ContainsFunc(own.Terms(), isNever) {
			all.Steps = append(all.Steps, own)
		}
	}
	return all
}
