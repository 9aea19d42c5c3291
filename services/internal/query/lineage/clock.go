package lineage

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// clockWay gives the way from two values of the clock to the rows for which a comparison has changed in between, or nil.
func (t *Tracer) clockWay(s *solution, test *bind.ClockTest) *way {
	if test.Term == nil {
		return nil
	}
	l := link{via: query.ClockFilter, optional: s.joins.optionalIn(test.Join)}
	for _, comparison := range comparisons(test.Term) {
		if comparison.HasClock() {
			l.either = append(l.either, passings(far(comparison))...)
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
func (t *Tracer) joinedClockWay(s *solution, clock link, first, second *bind.Source) *way {
	to := s.whole().find(second)
	if to == nil || first.Block != s.block || !first.IsTable() || !second.IsTable() {
		return nil
	}
	var joined []*bind.Term
	for _, l := range t.linksOf(s, first) {
		for _, c := range l.conditions {
			if l.inside == nil && l.isReal(c) && slices.Equal(sourcesOf(isFar, c), []*bind.Source{second}) {
				// As a plain equality, it would let a route skip the table, and the comparison with it.
				joined = append(joined, bind.Compose(syntax.Test, true, "?", c))
			}
		}
	}
	if joined == nil {
		return nil
	}
	onward := &way{}
	for _, passing := range clock.either {
		passing = passing.Replace(func(part *bind.Term) (*bind.Term, bool) {
			return part.Changed(func(t *bind.Term) { t.Far = false }), isFar(part) && part.Column.Source == first
		})
		if !clock.isReal(passing) {
			return nil
		}
		onward.steps = append(onward.steps, &step{conditions: append(slices.Clone(joined), passing), to: to, via: clock.via, extended: true})
	}
	return &way{steps: []*step{{to: &place{source: first, way: onward}, via: clock.via, extended: true}}}
}

// ClockWatches gives routes that lead to no root, but have a result whenever the comparison has changed for any row. They serve
// where such a row bears on every document.
func (t *Tracer) ClockWatches(test *bind.ClockTest) ([]Route, bool) {
	// The result may be any value whose type is known, and the clock is one.
	sql, now := bind.Now(t.Dialect)
	watcher := *t
	watcher.key = []model.Column{now}
	found := &step{values: []value{{term: bind.Compose(syntax.Value, false, sql)}}}
	s := newSolution(test.Block)
	watcher.solveSelect(s, []*way{{steps: []*step{found}}}, nil)
	return watcher.routes(nil, []*way{watcher.clockWay(s, test)})
}

// comparisons splits BETWEEN into its two comparisons. A row may enter and leave the range between two looks at the clock.
func comparisons(term *bind.Term) []*bind.Term {
	if term.Op != syntax.Between {
		return []*bind.Term{term}
	}
	return []*bind.Term{
		bind.Compose(syntax.Compare, true, "? >= ?", term.Args[0], term.Args[1]),
		bind.Compose(syntax.Compare, true, "? <= ?", term.Args[0], term.Args[2]),
	}
}

// passings gives the conditions of which one holds for each row whose comparison may have changed.
func passings(comparison *bind.Term) []*bind.Term {
	if len(comparison.Args) == 2 && (comparison.Op == syntax.Compare || comparison.Op == syntax.Equal) {
		i := slices.IndexFunc(comparison.Args, func(side *bind.Term) bool { return !side.HasClock() })
		if i >= 0 && !hasFar(comparison.Args[1-i]) {
			// The bound has passed the rows between its two values, in whichever direction it moved.
			x, before, after := comparison.Args[i], comparison.Args[1-i], later(comparison.Args[1-i])
			const passed = "? >= ? AND ? <= ? AND ? < ?"
			return []*bind.Term{
				bind.Compose(syntax.Between, true, passed, x, before, x, after, before, after),
				bind.Compose(syntax.Between, true, passed, x, after, x, before, after, before),
			}
		}
	}
	const differs = "CASE WHEN ? THEN 1 ELSE 0 END <> CASE WHEN ? THEN 1 ELSE 0 END"
	return []*bind.Term{bind.Compose(syntax.Test, true, differs, comparison, later(comparison))}
}

// later makes a term read the later of the clock's two values.
func later(term *bind.Term) *bind.Term {
	return term.Replace(func(part *bind.Term) (*bind.Term, bool) {
		return part.Changed(func(t *bind.Term) { t.Far = true }), part.Kind == bind.ClockTerm
	})
}
