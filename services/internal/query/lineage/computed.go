package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// This file sees through blocks that read no table, such as VALUES or a SELECT from a function that unnests a column. Their
// outputs are terms of the rows around them, and can take the place of their columns.

// selectsWithoutTables lists the SELECTs that a source's rows come from. It is nil if one reads a table or aggregates.
func selectsWithoutTables(b *bind.Block) (selects []*bind.Block) {
	if b == nil || b.Recursive || b.Aggregated || slices.ContainsFunc(b.Sources, func(s *bind.Source) bool { return s.Function == nil }) {
		return nil
	}
	if b.Branches == nil {
		return []*bind.Block{b}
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

func isColumnOf(source *bind.Source) func(*bind.Term) bool {
	return func(part *bind.Term) bool { return isNear(part) && part.Column.Source == source }
}

// unfoldMembership gives x IN (SELECT y FROM f(…)) as x = y, which relates x to the function's arguments. It is nil for any
// other condition.
func (t *Tracer) unfoldMembership(c *bind.Condition) *bind.Term {
	if t.Strict || c.Requires == nil || len(selectsWithoutTables(c.Requires.Inner)) != 1 {
		return nil
	}
	return substitute(c.Term, isColumnOf(c.Requires), c.Requires.Inner)
}

// unfoldKeys gives further exits, for a root key that has a part from a block without tables.
func (t *Tracer) unfoldKeys(s *solution, exits []*way) (more []*way) {
	if t.Strict || t.reading {
		return nil
	}
	for _, w := range exits {
		if len(w.steps) != 1 || w.steps[0].values == nil {
			continue
		}
		last := w.steps[0]
		if !needsRealRows(isNear, s.joins.optionalIn(nil), last.terms()...) {
			continue
		}
		for _, source := range sourcesOf(isNear, last.terms()...) {
			if unfolded := t.unfoldStep(last, source); unfolded != nil {
				more = append(more, unfolded)
			}
		}
	}
	return more
}

// unfoldStep gives a way with a step for each SELECT of a source that reads no table, or nil.
func (t *Tracer) unfoldStep(last *step, source *bind.Source) *way {
	side := isColumnOf(source)
	selects := selectsWithoutTables(source.Inner)
	if selects == nil || len(selects) > maxAlternatives || source.IsSubquery() || slices.ContainsFunc(last.conditions, hasNear) {
		return nil
	}
	if t.Dialect == query.SQLite && !t.branchesAgree(source.Inner, columnsOf(side, last.terms()...)) {
		return nil
	}
	all := &way{}
	for _, b := range selects {
		own := last.with(func(s *step) { s.values, s.extended = slices.Clone(s.values), true })
		for i, v := range own.values {
			if own.values[i].term = substitute(markConverted(v.term, side), side, b); own.values[i].term == nil {
				return nil
			}
		}
		if !slices.ContainsFunc(own.terms(), isNever) {
			all.steps = append(all.steps, own)
		}
	}
	return all
}
