package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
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
	whole *Solution
	// kept says for each output whether every step passes it on unchanged.
	kept      []bool
	backwards bool
	// onward is the exit from a row to those that are made from it, and fed has the branches solved for that exit.
	onward []*Way
	fed    []*Solution
}

// referenceIn gives the source by which a branch names its CTE. It is nil for a start.
func referenceIn(branch *bound.Block) *bound.Source {
	if i := slices.IndexFunc(branch.Sources, func(s *bound.Source) bool { return s.Recurs }); i >= 0 {
		return branch.Sources[i]
	}
	return nil
}

func isStep(s *Solution) bool { return referenceIn(s.block) != nil }

func starts(branches []*Solution) []*Solution {
	return slices.DeleteFunc(slices.Clone(branches), isStep)
}

// settleReference lets a step's sources lead to the rows that the step reads.
func (r *recursion) settleReference(s *Solution) {
	p := s.place(referenceIn(s.block))
	p.inner = r.whole
	s.settle(p)
}

func keptColumns(b *bound.Block) []bool {
	kept := slices.Repeat([]bool{true}, len(b.Outputs))
	for _, branch := range b.Branches {
		reference := referenceIn(branch)
		for i := range kept {
			passed := i < len(branch.Outputs) && branch.Outputs[i].Column == bound.Column{Source: reference, Index: i}
			kept[i] = kept[i] && (reference == nil || passed)
		}
	}
	return kept
}

func (r *recursion) keeps(side func(*bound.Term) bool) func(*bound.Term) bool {
	return func(term *bound.Term) bool {
		return !slices.ContainsFunc(ColumnsOf(side, term), func(c bound.Column) bool { return c.Index >= len(r.kept) || !r.kept[c.Index] })
	}
}

// keptExits gives the exits that every row takes as its start does.
func (r *recursion) keptExits(exits []*Way) []*Way {
	return mapWays(exits, func(s *Step) *Step {
		if slices.ContainsFunc(s.Values, func(v Value) bool { return !r.keeps(IsNear)(v.Term) }) {
			return nil
		}
		return s.keeping(r.keeps(IsNear))
	})
}

// isRegular reports whether each step makes its rows from one earlier row at a time.
func isRegular(b *bound.Block) bool {
	return !b.Irregular && !slices.ContainsFunc(b.Branches, func(branch *bound.Block) bool {
		reference := referenceIn(branch)
		combinesRows := branch.Aggregated || branch.Windows != nil || branch.Limited || branch.DistinctOn != nil
		return reference != nil && (reference.Optional || combinesRows)
	})
}

func (t *Solver) recursiveExits(b *bound.Block, exits []*Way) []*Way {
	if exits = t.intoBranches(b, exits); b.Distinct {
		return t.keepSpelled(exits, nil)
	}
	return exits
}

func (t *Solver) solveRecursivePassage(s *Solution, exits []*Way) {
	b := s.block
	s.recursion = nil
	if !isRegular(b) {
		return
	}
	r := &recursion{whole: s, kept: keptColumns(b), backwards: true}
	s.recursion, exits = r, t.recursiveExits(b, exits)
	for _, start := range starts(s.branches) {
		t.SolvePassage(start, s.around, r.keptExits(exits))
		r.backwards = r.backwards && (start.leadsOn() || isCorrelatedRow(start.block, s.around))
	}
	for _, branch := range s.branches {
		branch.recursion = nil
		switch {
		case !r.backwards:
			t.SolvePassage(branch, s.around, exits)
		case isStep(branch):
			branch.recursion = r
			t.SolvePassage(branch, s.around, nil)
		}
	}
	if !r.backwards {
		t.solveOnward(r)
	}
}

// isCorrelatedRow reports whether a block reads no table, and makes its rows from those of an outer query.
func isCorrelatedRow(b *bound.Block, around Surroundings) bool {
	if b.Branches != nil {
		return !slices.ContainsFunc(b.Branches, func(row *bound.Block) bool { return !isCorrelatedRow(row, around) })
	}
	return onlyComputes(b, around) && slices.ContainsFunc(b.Outputs, func(o *bound.Output) bool { return o.Term.Sources() != nil })
}

// solveOnward finds the exit from a row to those that the steps make from it, which take the CTE's exits and this one again.
func (t *Solver) solveOnward(r *recursion) {
	whole := r.whole
	r.fed = NewSolution(whole.block).branches
	onward := &Way{}
	for i, step := range whole.branches {
		if !isStep(step) {
			continue
		}
		for _, to := range []*Solution{step, r.fed[i]} {
			var options []*Way
			for _, l := range t.linksOf(step, referenceIn(step.block)) {
				l.ahead, l.extended, l.Via = true, true, query.RecursiveCTE
				options = append(options, t.follow(Surroundings{solution: to}, l)...)
			}
			best := t.cheapest(options)
			if best == nil {
				return
			}
			onward.Steps = append(onward.Steps, best.Steps...)
		}
	}
	r.onward = t.recursiveExits(whole.block, []*Way{onward})
	for _, branch := range r.fed {
		t.SolvePassage(branch, whole.around, r.onward)
	}
}

func (t *Solver) enterRecursive(s *Solution, l Link) []*Way {
	r := s.recursion
	if r == nil {
		return nil
	}
	byKept := l
	byKept.Conditions = slices.DeleteFunc(slices.Clone(l.Conditions), func(c *bound.Term) bool { return !r.keeps(IsFar)(c) })
	switch {
	case len(byKept.Conditions) > 0 && r.backwards:
		return t.enterEach(s.block, starts(s.branches), byKept)
	case len(byKept.Conditions) > 0 && r.onward != nil:
		return t.enterEach(s.block, starts(slices.Concat(s.branches, r.fed)), byKept)
	case !r.backwards:
		return t.enterEach(s.block, s.branches, l)
	}
	first := t.enterEach(s.block, starts(s.branches), l)
	l.ahead = true
	later := t.enterEach(s.block, slices.DeleteFunc(slices.Clone(s.branches), func(branch *Solution) bool { return !isStep(branch) }), l)
	if first == nil || later == nil {
		return nil
	}
	return []*Way{{Steps: slices.Concat(first[0].Steps, later[0].Steps)}}
}

func (t *Solver) solveRecursiveChanges(c Change) {
	b := c.Block
	passage := NewSolution(b)
	t.SolvePassage(passage, c.around, c.Exits)
	r, exits := passage.recursion, t.recursiveExits(b, c.Exits)
	c.cause = "its recursive query is not one that follows a link from row to row"
	for _, branch := range b.Branches {
		one := c.of(branch, nil)
		switch {
		case r == nil:
			// Not even a correlation would do, since a row affects those that are made from it.
			one.around = Surroundings{}
		case !r.backwards:
			t.SolveChanges(one.of(branch, exits))
			one.Exits = r.onward
		case referenceIn(branch) == nil:
			one.Exits = r.keptExits(exits)
		default:
			one.recursion = r
		}
		t.SolveChanges(one)
	}
}
