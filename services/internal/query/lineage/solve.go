package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// These are the costs of a step, by which routes are chosen. Each outweighs any realistic number of the next. An extended
// step is dear so that a model which needs none keeps the routes that it has always had.
const (
	costNoBeforeImage = 1 << 48
	costExtended      = 1 << 36
	costUntracked     = 1 << 24
	costScan          = 1 << 12
	costHop           = 1
	maxCost           = 1 << 61
)

// solvePassage finds where the rows that went into a block's result lead.
func (t *Tracer) solvePassage(s *solution, around surroundings, exits []*way) {
	s.around = around
	switch b := s.block; {
	case b.Recursive:
		t.solveRecursivePassage(s, exits)
	case b.Branches != nil:
		exits = t.intoBranches(b, exits)
		for _, branch := range s.branches {
			t.solvePassage(branch, around, exits)
		}
	default:
		exits = t.intoSelect(b, exits)
		if merges(b) {
			// These are the exits that a change can take too.
			if spelled := t.keepSpelled(exits, nil); spelled != nil || t.Strict {
				exits = spelled
			}
		}
		exits, s.picked = avoidPicks(b, exits)
		t.solveSelect(s, exits, nil)
	}
}

// solveSelect gives each source of a SELECT its cheapest way. The exits are in terms of its sources. As in Dijkstra's algorithm,
// it repeatedly settles the table with the cheapest step to a place that is settled. Other sources wait until no table has one.
func (t *Tracer) solveSelect(s *solution, exits []*way, present []*bind.Source) {
	t.work++
	s.settled, s.anywhere = 0, nil
	for _, p := range s.places {
		p.order, p.way = 0, nil
	}
	if t.work > maxWork {
		return
	}
	if s.recursion != nil {
		s.recursion.settleReference(s)
	}
	present = slices.Concat(present, presentIn(exits))
	s.joins = t.simplifyJoins(s.block, present)
	search := &search{Tracer: t, solution: s, exits: t.assign(s, exits, present), links: map[*bind.Source][]link{}, tried: map[*place]int{}}
	for _, source := range allSources(s.block) {
		search.links[source] = t.linksOf(s, source)
	}
	for search.settleTable() || search.settleDerived() {
	}
	for _, subquery := range s.block.Subqueries {
		if p := s.place(subquery.Source); p.order == 0 {
			search.trySettle(p)
		}
	}
	// What has no passage may still be changed, and then has every way that there is.
	for _, source := range allSources(s.block) {
		if p := s.place(source); p.order == 0 && p.inner != nil {
			p.exits = search.options(p)
		}
	}
}

// presentIn lists the sources that every row which takes the exits has.
func presentIn(exits []*way) (present []*bind.Source) {
	for _, w := range exits {
		if len(w.steps) == 0 {
			continue
		}
		// A row may take any one of the steps.
		present = append(present, slices.DeleteFunc(neededBy(w.steps[0]), func(source *bind.Source) bool {
			return slices.ContainsFunc(w.steps[1:], func(s *step) bool { return !slices.Contains(neededBy(s), source) })
		})...)
	}
	return present
}

// neededBy lists the near sources without whose rows a step cannot be taken.
func neededBy(s *step) (needed []*bind.Source) {
	for _, term := range s.terms() {
		term.Visit(func(part *bind.Term, strict bool) {
			if strict && isNear(part) {
				needed = append(needed, part.Column.Source)
			}
		})
	}
	return needed
}

// A search is the state of solveSelect.
type search struct {
	*Tracer
	*solution
	exits map[*bind.Source][]*way
	links map[*bind.Source][]link
	// tried has how many places were settled when a derived table was last tried.
	tried map[*place]int
}

// options lists the ways that a source has by now.
func (s *search) options(p *place) []*way {
	var ways []*way
	for _, l := range s.links[p.source] {
		ways = append(ways, s.follow(s.within(p), l)...)
	}
	return slices.Concat(ways, s.exits[p.source], s.anywhere)
}

// settleTable settles the table with the cheapest way. It reports false if none has one.
func (s *search) settleTable() bool {
	var best *place
	var bestWay *way
	var bestCost int64
	for _, source := range s.block.Sources {
		p := s.place(source)
		if !source.IsTable() || p.order > 0 {
			continue
		}
		for _, w := range s.finish(s.options(p)) {
			if cost := s.costOf(source, w); best == nil || cost < bestCost {
				best, bestWay, bestCost = p, w, cost
			}
		}
	}
	if best != nil {
		best.way, best.cost = bestWay, bestCost
		s.settle(best)
	}
	return best != nil
}

// settleDerived settles one derived table, or else a subquery that a source without a way may pass through.
func (s *search) settleDerived() bool {
	waiting := func(source *bind.Source) bool { return s.place(source).order == 0 }
	for _, source := range allSources(s.block) {
		needed := !source.IsSubquery() || slices.ContainsFunc(s.block.Sources, func(other *bind.Source) bool {
			return waiting(other) && slices.ContainsFunc(s.links[other], func(l link) bool { return l.passes(source) })
		})
		if source.Inner != nil && !source.Recurs && waiting(source) && needed && s.trySettle(s.place(source)) {
			return true
		}
	}
	return false
}

func (s *search) trySettle(p *place) bool {
	if at, tried := s.tried[p]; s.Strict || tried && at == s.settled {
		return false
	}
	s.tried[p] = s.settled
	p.exits = s.options(p)
	s.solvePassage(p.inner, s.within(p), p.exits)
	if !p.inner.leadsOn() && !onlyComputes(p.source.Inner, s.within(p)) {
		return false
	}
	s.settle(p)
	return true
}

// onlyComputes reports whether a block reads no table, and computes its rows from places that are settled.
func onlyComputes(b *bind.Block, around surroundings) bool {
	if b.Branches != nil {
		return !slices.ContainsFunc(b.Branches, func(branch *bind.Block) bool { return !onlyComputes(branch, around) })
	}
	isWaiting := func(s *bind.Source) bool { return s.Block != b && around.find(s) == nil }
	return !slices.ContainsFunc(b.Sources, func(s *bind.Source) bool { return s.Function == nil }) &&
		!slices.ContainsFunc(b.Outputs, func(o *bind.Output) bool { return slices.ContainsFunc(o.Term.Sources(), isWaiting) })
}

// finish prepares the options of a table. It merges the steps that lead to the same place, and keeps those that are plain
// equalities apart from the others.
func (t *Tracer) finish(options []*way) (ways []*way) {
	for _, w := range mapWays(options, func(s *step) *step { return s.keeping(t.comparesAsWritten) }) {
		if len(w.steps) != 1 || w.steps[0].to == nil || w.steps[0].values != nil {
			if !t.Strict || len(w.steps) == 1 {
				ways = append(ways, w)
			}
			continue
		}
		s := w.steps[0]
		plain := s.keeping(func(c *bind.Term) bool { _, ok := t.plainPair(c); return ok })
		if plain != nil && len(plain.conditions) > 0 {
			ways = mergeStep(ways, plain)
		}
		if !t.Strict && (plain == nil || len(plain.conditions) < len(s.conditions) || len(s.conditions) == 0) {
			ways = mergeStep(ways, s.with(func(s *step) { s.extended = true }))
		}
	}
	return ways
}

func mergeStep(ways []*way, s *step) []*way {
	i := slices.IndexFunc(ways, func(w *way) bool {
		return len(w.steps) == 1 && w.steps[0].to == s.to && w.steps[0].extended == s.extended && w.steps[0].values == nil
	})
	if i < 0 {
		ways, i = append(ways, &way{steps: []*step{s.with(func(s *step) { s.conditions = nil })}}), len(ways)
	}
	merged := ways[i].steps[0]
	merged.crosses = merged.crosses && s.crosses
	for _, c := range s.conditions {
		p, isPair := pairOf(c)
		repeats := isPair && slices.ContainsFunc(merged.conditions, func(other *bind.Term) bool {
			known, ok := pairOf(other)
			return ok && known.near == p.near && known.far == p.far
		})
		if !repeats && holdForOneRow(append(slices.Clip(merged.conditions), c)...) {
			merged.conditions = append(merged.conditions, c)
		}
	}
	return ways
}

// comparesAsWritten reports whether a condition on tables' columns still compares as it does in the statement. SQLite takes
// a comparison's collation and affinity from its columns, and they are lost on the way through an aggregate or a choice.
func (t *Tracer) comparesAsWritten(condition *bind.Term) bool {
	if t.Dialect != query.SQLite || !condition.Has(func(part *bind.Term) bool { return part.Converted }) {
		return true
	}
	isStored := func(part *bind.Term) bool { return part.Kind == bind.ColumnTerm && part.Column.Source.IsTable() }
	var operands []bind.Column
	for _, arg := range condition.Args {
		if isStored(arg) {
			operands = append(operands, arg.Column)
		}
	}
	if slices.ContainsFunc(operands, func(c bind.Column) bool { return !t.Dialect.ComparesAlike(c.Stored().Type, operands[0].Stored().Type) }) {
		return false
	}
	_, isPair := pairOf(condition)
	return isPair || !slices.ContainsFunc(columnsOf(isStored, condition), func(c bind.Column) bool { return c.Stored().Type.Collation != "" })
}

// costOf gives the cost of a way. from is nil where the table that it starts from is not known.
func (t *Tracer) costOf(from *bind.Source, w *way) (cost int64) {
	for _, s := range w.steps {
		if s.to == nil {
			continue
		}
		cost += costHop + s.to.cost
		if from != nil && t.Tracked(from) && !t.reading && followable(s) == nil {
			cost += costNoBeforeImage
		}
		if s.extended || len(w.steps) > 1 {
			cost += costExtended
		}
		if !slices.ContainsFunc(s.conditions, hasNear) {
			cost += costExtended
		}
		if s.to.source.IsTable() && !t.Tracked(s.to.source) {
			cost += costUntracked
		}
		if t.scanOf(s, isFar) != nil {
			cost += costScan
		}
		cost = min(cost, maxCost)
	}
	return cost
}

// followable gives the step with the conditions whose old values the log has, or nil. Any of a step's conditions is enough.
func followable(s *step) *step {
	return s.keeping(func(c *bind.Term) bool { return !slices.ContainsFunc(columnsOf(isNear, c), lacksBeforeImage) })
}

// lacksBeforeImage reports whether the log does not give a column's old value. It is false for a column that is not captured
// at all, because that problem is reported separately.
func lacksBeforeImage(c bind.Column) bool {
	stored := c.Stored()
	return stored.Computed || !stored.BeforeImage && stored.Captured
}

// cheapest gives the cheapest of some ways, or nil if there are none.
func (t *Tracer) cheapest(ways []*way) (best *way) {
	for _, w := range ways {
		if best == nil || t.costOf(nil, w) < t.costOf(nil, best) {
			best = w
		}
	}
	return best
}
