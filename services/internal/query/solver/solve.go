package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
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

// SolvePassage finds where the rows that went into a block's result lead.
func (t *Solver) SolvePassage(s *Solution, around Surroundings, exits []*Way) {
	s.around = around
	switch b := s.block; {
	case b.Recursive:
		t.solveRecursivePassage(s, exits)
	case b.Branches != nil:
		exits = t.intoBranches(b, exits)
		for _, branch := range s.branches {
			t.SolvePassage(branch, around, exits)
		}
	default:
		exits = t.intoSelect(b, exits)
		if Merges(b) {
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
func (t *Solver) solveSelect(s *Solution, exits []*Way, present []*bound.Source) {
	t.work++
	s.settled, s.anywhere = 0, nil
	for _, p := range s.places {
		p.order, p.Way = 0, nil
	}
	if t.work > maxWork {
		return
	}
	if s.recursion != nil {
		s.recursion.settleReference(s)
	}
	present = slices.Concat(present, presentIn(exits))
	s.joins = t.simplifyJoins(s.block, present)
	search := &search{Solver: t, Solution: s, exits: t.assign(s, exits, present), links: map[*bound.Source][]Link{}, tried: map[*Place]int{}}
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
func presentIn(exits []*Way) (present []*bound.Source) {
	for _, w := range exits {
		if len(w.Steps) == 0 {
			continue
		}
		// A row may take any one of the steps.
		present = append(present, slices.DeleteFunc(neededBy(w.Steps[0]), func(source *bound.Source) bool {
			return slices.ContainsFunc(w.Steps[1:], func(s *Step) bool { return !slices.Contains(neededBy(s), source) })
		})...)
	}
	return present
}

// neededBy lists the near sources without whose rows a step cannot be taken.
func neededBy(s *Step) (needed []*bound.Source) {
	for _, term := range s.Terms() {
		term.Visit(func(part *bound.Term, strict bool) {
			if strict && IsNear(part) {
				needed = append(needed, part.Column.Source)
			}
		})
	}
	return needed
}

// A search is the state of solveSelect.
type search struct {
	*Solver
	*Solution
	exits map[*bound.Source][]*Way
	links map[*bound.Source][]Link
	// tried has how many places were settled when a derived table was last tried.
	tried map[*Place]int
}

// options lists the ways that a source has by now.
func (s *search) options(p *Place) []*Way {
	var ways []*Way
	for _, l := range s.links[p.Source] {
		ways = append(ways, s.follow(s.within(p), l)...)
	}
	return slices.Concat(ways, s.exits[p.Source], s.anywhere)
}

// settleTable settles the table with the cheapest way. It reports false if none has one.
func (s *search) settleTable() bool {
	var best *Place
	var bestWay *Way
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
		best.Way, best.cost = bestWay, bestCost
		s.settle(best)
	}
	return best != nil
}

// settleDerived settles one derived table, or else a subquery that a source without a way may pass through.
func (s *search) settleDerived() bool {
	waiting := func(source *bound.Source) bool { return s.place(source).order == 0 }
	for _, source := range allSources(s.block) {
		needed := !source.IsSubquery() || slices.ContainsFunc(s.block.Sources, func(other *bound.Source) bool {
			return waiting(other) && slices.ContainsFunc(s.links[other], func(l Link) bool { return l.passes(source) })
		})
		if source.Inner != nil && !source.Recurs && waiting(source) && needed && s.trySettle(s.place(source)) {
			return true
		}
	}
	return false
}

func (s *search) trySettle(p *Place) bool {
	if at, tried := s.tried[p]; s.Strict || tried && at == s.settled {
		return false
	}
	s.tried[p] = s.settled
	p.exits = s.options(p)
	s.SolvePassage(p.inner, s.within(p), p.exits)
	if !p.inner.leadsOn() && !onlyComputes(p.Source.Inner, s.within(p)) {
		return false
	}
	s.settle(p)
	return true
}

// onlyComputes reports whether a block reads no table, and computes its rows from places that are settled.
func onlyComputes(b *bound.Block, around Surroundings) bool {
	if b.Branches != nil {
		return !slices.ContainsFunc(b.Branches, func(branch *bound.Block) bool { return !onlyComputes(branch, around) })
	}
	isWaiting := func(s *bound.Source) bool { return s.Block != b && around.find(s) == nil }
	return !slices.ContainsFunc(b.Sources, func(s *bound.Source) bool { return s.Function == nil }) &&
		!slices.ContainsFunc(b.Outputs, func(o *bound.Output) bool { return slices.ContainsFunc(o.Term.Sources(), isWaiting) })
}

// finish prepares the options of a table. It merges the steps that lead to the same place, and keeps those that are plain
// equalities apart from the others.
func (t *Solver) finish(options []*Way) (ways []*Way) {
	for _, w := range mapWays(options, func(s *Step) *Step { return s.keeping(t.comparesAsWritten) }) {
		if len(w.Steps) != 1 || w.Steps[0].To == nil || w.Steps[0].Values != nil {
			if !t.Strict || len(w.Steps) == 1 {
				ways = append(ways, w)
			}
			continue
		}
		s := w.Steps[0]
		plain := s.keeping(func(c *bound.Term) bool { _, ok := t.PlainPair(c); return ok })
		if plain != nil && len(plain.Conditions) > 0 {
			ways = mergeStep(ways, plain)
		}
		if !t.Strict && (plain == nil || len(plain.Conditions) < len(s.Conditions) || len(s.Conditions) == 0) {
			ways = mergeStep(ways, s.with(func(s *Step) { s.extended = true }))
		}
	}
	return ways
}

func mergeStep(ways []*Way, s *Step) []*Way {
	i := slices.IndexFunc(ways, func(w *Way) bool {
		return len(w.Steps) == 1 && w.Steps[0].To == s.To && w.Steps[0].extended == s.extended && w.Steps[0].Values == nil
	})
	if i < 0 {
		ways, i = append(ways, &Way{Steps: []*Step{s.with(func(s *Step) { s.Conditions = nil })}}), len(ways)
	}
	merged := ways[i].Steps[0]
	merged.Crosses = merged.Crosses && s.Crosses
	for _, c := range s.Conditions {
		p, isPair := PairOf(c)
		repeats := isPair && slices.ContainsFunc(merged.Conditions, func(other *bound.Term) bool {
			known, ok := PairOf(other)
			return ok && known.Near == p.Near && known.Far == p.Far
		})
		if !repeats && holdForOneRow(append(slices.Clip(merged.Conditions), c)...) {
			merged.Conditions = append(merged.Conditions, c)
		}
	}
	return ways
}

// comparesAsWritten reports whether a condition on tables' columns still compares as it does in the statement. SQLite takes
// a comparison's collation and affinity from its columns, and they are lost on the way through an aggregate or a choice.
func (t *Solver) comparesAsWritten(condition *bound.Term) bool {
	if t.Dialect != query.SQLite || !condition.Has(func(part *bound.Term) bool { return part.Converted }) {
		return true
	}
	isStored := func(part *bound.Term) bool { return part.Kind == bound.ColumnTerm && part.Column.Source.IsTable() }
	var operands []bound.Column
	for _, arg := range condition.Args {
		if isStored(arg) {
			operands = append(operands, arg.Column)
		}
	}
	differs := func(c bound.Column) bool { return !t.Dialect.ComparesAlike(c.Stored().Type, operands[0].Stored().Type) }
	if slices.ContainsFunc(operands, differs) {
		return false
	}
	_, isPair := PairOf(condition)
	return isPair || !slices.ContainsFunc(ColumnsOf(isStored, condition), func(c bound.Column) bool { return c.Stored().Type.Collation != "" })
}

// costOf gives the cost of a way. from is nil where the table that it starts from is not known.
func (t *Solver) costOf(from *bound.Source, w *Way) (cost int64) {
	for _, s := range w.Steps {
		if s.To == nil {
			continue
		}
		cost += costHop + s.To.cost
		if from != nil && t.Tracked(from) && !t.Reading && Followable(s) == nil {
			cost += costNoBeforeImage
		}
		if s.extended || len(w.Steps) > 1 {
			cost += costExtended
		}
		if !slices.ContainsFunc(s.Conditions, HasNear) {
			cost += costExtended
		}
		if s.To.Source.IsTable() && !t.Tracked(s.To.Source) {
			cost += costUntracked
		}
		if t.ScanOfStep(s, IsFar) != nil {
			cost += costScan
		}
		cost = min(cost, maxCost)
	}
	return cost
}

// Followable gives the step with the conditions whose old values the log has, or nil. Any of a step's conditions is enough.
func Followable(s *Step) *Step {
	return s.keeping(func(c *bound.Term) bool { return !slices.ContainsFunc(ColumnsOf(IsNear, c), LacksBeforeImage) })
}

// LacksBeforeImage reports whether the log does not give a column's old value. It is false for a column that is not captured
// at all, because that problem is reported separately.
func LacksBeforeImage(c bound.Column) bool {
	stored := c.Stored()
	return stored.Computed || !stored.BeforeImage && stored.Captured
}

// cheapest gives the cheapest of some ways, or nil if there are none.
func (t *Solver) cheapest(ways []*Way) (best *Way) {
	for _, w := range ways {
		if best == nil || t.costOf(nil, w) < t.costOf(nil, best) {
			best = w
		}
	}
	return best
}
