package solver

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// clockWay gives the way from two values of the clock to the rows for which a comparison has changed in between, or nil.
func (t *Solver) clockWay(s *Solution, test *bound.ClockTest) *Way {
	if test.Term == nil {
		return nil
	}
	l := Link{Via: query.ClockFilter, optional: s.joins.optionalIn(test.Join)}
	for _, comparison := range comparisons(test.Term) {
		if comparison.HasClock() {
			l.either = append(l.either, passings(Far(comparison))...)
		}
	}
	if w := t.cheapest(t.follow(s.whole(), l)); w != nil {
		return w
	}
	if sources := test.Term.Sources(); len(sources) == 2 {
		return cmp.Or(t.joinedClockWay(s, l, sources[0], sources[1]), t.joinedClockWay(s, l, sources[1], sources[0]))
	}
	return nil
}

// joinedClockWay serves a comparison that reads two tables, as a ticket's time plus its policy's interval does. It leads to every
// row of the first table, and from there by their join to the rows of the second for which the comparison has changed.
func (t *Solver) joinedClockWay(s *Solution, clock Link, first, second *bound.Source) *Way {
	to := s.whole().find(second)
	if to == nil || first.Block != s.block || !first.IsTable() || !second.IsTable() {
		return nil
	}
	var joined []*bound.Term
	for _, l := range t.linksOf(s, first) {
		for _, c := range l.Conditions {
			if l.inside == nil && l.isReal(c) && slices.Equal(SourcesOf(IsFar, c), []*bound.Source{second}) {
				// As a plain equality, it would let a route skip the table, and the comparison with it.
				joined = append(joined, bound.Compose(syntax.Test, true, "?", c))
			}
		}
	}
	if joined == nil {
		return nil
	}
	onward := &Way{}
	for _, passing := range clock.either {
		passing = passing.Replace(func(part *bound.Term) (*bound.Term, bool) {
			return part.Changed(func(t *bound.Term) { t.Far = false }), IsFar(part) && part.Column.Source == first
		})
		if !clock.isReal(passing) {
			return nil
		}
		onward.Steps = append(onward.Steps, &Step{Conditions: append(slices.Clone(joined), passing), To: to, Via: clock.Via, extended: true})
	}
	return &Way{Steps: []*Step{{To: &Place{Source: first, Way: onward}, Via: clock.Via, extended: true}}}
}

// ClockWatch gives the way from two values of the clock to a value, for any row whose comparison has changed in between.
func (t *Solver) ClockWatch(test *bound.ClockTest, result *bound.Term) *Way {
	s := NewSolution(test.Block)
	t.solveSelect(s, []*Way{{Steps: []*Step{{Values: []Value{{Term: result}}}}}}, nil)
	return t.clockWay(s, test)
}

// comparisons splits BETWEEN into its two comparisons. A row may enter and leave the range between two looks at the clock.
func comparisons(term *bound.Term) []*bound.Term {
	if term.Op != syntax.Between {
		return []*bound.Term{term}
	}
	return []*bound.Term{
		bound.Compose(syntax.Compare, true, "? >= ?", term.Args[0], term.Args[1]),
		bound.Compose(syntax.Compare, true, "? <= ?", term.Args[0], term.Args[2]),
	}
}

// passings gives the conditions of which one holds for each row whose comparison may have changed.
func passings(comparison *bound.Term) []*bound.Term {
	if len(comparison.Args) == 2 && (comparison.Op == syntax.Compare || comparison.Op == syntax.Equal) {
		i := slices.IndexFunc(comparison.Args, func(side *bound.Term) bool { return !side.HasClock() })
		if i >= 0 && !HasFar(comparison.Args[1-i]) {
			// The bound has passed the rows between its two values, in whichever direction it moved.
			x, before, after := comparison.Args[i], comparison.Args[1-i], later(comparison.Args[1-i])
			const passed = "? >= ? AND ? <= ? AND ? < ?"
			return []*bound.Term{
				bound.Compose(syntax.Between, true, passed, x, before, x, after, before, after),
				bound.Compose(syntax.Between, true, passed, x, after, x, before, after, before),
			}
		}
	}
	const differs = "CASE WHEN ? THEN 1 ELSE 0 END <> CASE WHEN ? THEN 1 ELSE 0 END"
	return []*bound.Term{bound.Compose(syntax.Test, true, differs, comparison, later(comparison))}
}

// later makes a term read the later of the clock's two values.
func later(term *bound.Term) *bound.Term {
	return term.Replace(func(part *bound.Term) (*bound.Term, bool) {
		return part.Changed(func(t *bound.Term) { t.Far = true }), part.Kind == bound.ClockTerm
	})
}
