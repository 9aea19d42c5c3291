package lineage

import (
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
	return t.cheapest(t.follow(s.whole(), l))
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
