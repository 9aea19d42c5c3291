package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// A recursive CTE has starts, which are the branches that do not name it, and steps, which make new rows from earlier ones. It is
// followed in one of two directions, each by a route that repeats a step until it finds no new row.
//
// Backwards, if the starts have a way by something that every later row keeps: a column that the steps pass on unchanged, or a
// correlation. A row then leads to the row that it was made from, and so on to its start.
//
// Otherwise forwards. A row takes the exits itself, and also leads to the rows that are made from it.

// A recursion is how a recursive CTE has been solved.
type recursion struct {
	whole *solution
	// kept says for each output whether every step passes it on unchanged.
	kept      []bool
	backwards bool
	// onward is the exit from a row to those that are made from it, and fed has the branches solved for that exit.
	onward []*way
	fed    []*solution
}

// referenceIn gives the source by which a branch names its CTE. It is nil for a start.
func referenceIn(branch *bind.Block) *bind.Source {
	if i := slices.IndexFunc(branch.Sources, func(s *bind.Source) bool { return s.Recurs }); i >= 0 {
		return branch.Sources[i]
	}
	return nil
}

func isStep(s *solution) bool { return referenceIn(s.block) != nil }

func starts(branches []*solution) []*solution {
	return slices.DeleteFunc(slices.Clone(branches), isStep)
}

// settleReference lets a step's sources lead to the rows that the step reads.
func (r *recursion) settleReference(s *solution) {
	p := s.place(referenceIn(s.block))
	p.inner = r.whole
	s.settle(p)
}

func keptColumns(b *bind.Block) []bool {
	kept := slices.Repeat([]bool{true}, len(b.Outputs))
	for _, branch := range b.Branches {
		reference := referenceIn(branch)
		for i := range kept {
			passed := i < len(branch.Outputs) && branch.Outputs[i].Column == bind.Column{Source: reference, Index: i}
			kept[i] = kept[i] && (reference == nil || passed)
		}
	}
	return kept
}

func (r *recursion) keeps(side func(*bind.Term) bool) func(*bind.Term) bool {
	return func(term *bind.Term) bool {
		return !slices.ContainsFunc(columnsOf(side, term), func(c bind.Column) bool { return c.Index >= len(r.kept) || !r.kept[c.Index] })
	}
}

// keptExits gives the exits that every row takes as its start does.
func (r *recursion) keptExits(exits []*way) []*way {
	return mapWays(exits, func(s *step) *step {
		if slices.ContainsFunc(s.values, func(v value) bool { return !r.keeps(isNear)(v.term) }) {
			return nil
		}
		return s.keeping(r.keeps(isNear))
	})
}

// isRegular reports whether each step makes its rows from one earlier row at a time.
func isRegular(b *bind.Block) bool {
	return !b.Irregular && !slices.ContainsFunc(b.Branches, func(branch *bind.Block) bool {
		reference := referenceIn(branch)
		return reference != nil && (reference.Optional || branch.Aggregated || branch.Windows != nil || branch.Limited || branch.DistinctOn != nil)
	})
}

func (t *Tracer) recursiveExits(b *bind.Block, exits []*way) []*way {
	if exits = t.intoBranches(b, exits); b.Distinct {
		return t.keepSpelled(exits, nil)
	}
	return exits
}

func (t *Tracer) solveRecursivePassage(s *solution, exits []*way) {
	b := s.block
	s.recursion = nil
	if !isRegular(b) {
		return
	}
	r := &recursion{whole: s, kept: keptColumns(b), backwards: true}
	s.recursion, exits = r, t.recursiveExits(b, exits)
	for _, start := range starts(s.branches) {
		t.solvePassage(start, s.around, r.keptExits(exits))
		r.backwards = r.backwards && (start.leadsOn() || isCorrelatedRow(start.block, s.around))
	}
	for _, branch := range s.branches {
		branch.recursion = nil
		switch {
		case !r.backwards:
			t.solvePassage(branch, s.around, exits)
		case isStep(branch):
			branch.recursion = r
			t.solvePassage(branch, s.around, nil)
		}
	}
	if !r.backwards {
		t.solveOnward(r)
	}
}

// isCorrelatedRow reports whether a block reads no table, and makes its rows from those of an outer query.
func isCorrelatedRow(b *bind.Block, around surroundings) bool {
	if b.Branches != nil {
		return !slices.ContainsFunc(b.Branches, func(row *bind.Block) bool { return !isCorrelatedRow(row, around) })
	}
	return onlyComputes(b, around) && slices.ContainsFunc(b.Outputs, func(o *bind.Output) bool { return o.Term.Sources() != nil })
}

// solveOnward finds the exit from a row to those that the steps make from it, which take the CTE's exits and this one again.
func (t *Tracer) solveOnward(r *recursion) {
	whole := r.whole
	r.fed = newSolution(whole.block).branches
	onward := &way{}
	for i, step := range whole.branches {
		if !isStep(step) {
			continue
		}
		for _, to := range []*solution{step, r.fed[i]} {
			var options []*way
			for _, l := range t.linksOf(step, referenceIn(step.block)) {
				l.ahead, l.extended, l.via = true, true, query.RecursiveCTE
				options = append(options, t.follow(surroundings{solution: to}, l)...)
			}
			best := t.cheapest(options)
			if best == nil {
				return
			}
			onward.steps = append(onward.steps, best.steps...)
		}
	}
	r.onward = t.recursiveExits(whole.block, []*way{onward})
	for _, branch := range r.fed {
		t.solvePassage(branch, whole.around, r.onward)
	}
}

func (t *Tracer) enterRecursive(s *solution, l link) []*way {
	r := s.recursion
	if r == nil {
		return nil
	}
	byKept := l
	byKept.conditions = slices.DeleteFunc(slices.Clone(l.conditions), func(c *bind.Term) bool { return !r.keeps(isFar)(c) })
	switch {
	case len(byKept.conditions) > 0 && r.backwards:
		return t.enterEach(s.block, starts(s.branches), byKept)
	case len(byKept.conditions) > 0 && r.onward != nil:
		return t.enterEach(s.block, starts(slices.Concat(s.branches, r.fed)), byKept)
	case !r.backwards:
		return t.enterEach(s.block, s.branches, l)
	}
	first := t.enterEach(s.block, starts(s.branches), l)
	l.ahead = true
	later := t.enterEach(s.block, slices.DeleteFunc(slices.Clone(s.branches), func(branch *solution) bool { return !isStep(branch) }), l)
	if first == nil || later == nil {
		return nil
	}
	return []*way{{steps: slices.Concat(first[0].steps, later[0].steps)}}
}

func (t *Tracer) solveRecursiveChanges(c change) {
	b := c.block
	passage := newSolution(b)
	t.solvePassage(passage, c.around, c.exits)
	r, exits := passage.recursion, t.recursiveExits(b, c.exits)
	c.cause = "its recursive query is not one that follows a link from row to row"
	for _, branch := range b.Branches {
		one := c.of(branch, nil)
		switch {
		case r == nil:
			// Not even a correlation would do, since a row affects those that are made from it.
			one.around = surroundings{}
		case !r.backwards:
			t.solveChanges(one.of(branch, exits))
			one.exits = r.onward
		case referenceIn(branch) == nil:
			one.exits = r.keptExits(exits)
		default:
			one.recursion = r
		}
		t.solveChanges(one)
	}
}
