package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// A condition on a MIN or a MAX is followed as one on the row that the aggregate picked. Two aggregates of a group may pick
// different rows, so a route can go by only one of them.

func picksOf(terms ...*bound.Term) (picks []bound.Pick) {
	for _, term := range terms {
		term.Visit(func(part *bound.Term, _ bool) { picks = append(picks, part.Picks...) })
	}
	return picks
}

// holdForOneRow reports whether the terms go by at most one aggregate of each group.
func holdForOneRow(terms ...*bound.Term) bool {
	picks := picksOf(terms...)
	return !slices.ContainsFunc(picks, func(a bound.Pick) bool {
		return slices.ContainsFunc(picks, func(b bound.Pick) bool { return a.Block == b.Block && a != b })
	})
}

// onOneRow leaves out the conditions of a step that go by another aggregate than its values or its earlier conditions do.
func onOneRow(s *Step) *Step {
	taken := s.Terms()[len(s.Conditions):]
	if !holdForOneRow(taken...) {
		return nil
	}
	return s.keeping(func(c *bound.Term) bool {
		if !holdForOneRow(append(slices.Clip(taken), c)...) {
			return false
		}
		taken = append(taken, c)
		return true
	})
}

// picksIn reports whether one of the terms goes by an aggregate of the block.
func picksIn(b *bound.Block, terms ...*bound.Term) bool {
	return slices.ContainsFunc(picksOf(terms...), func(p bound.Pick) bool { return p.Block == b })
}

// avoidPicks gives the exits of a block that go by none of its aggregates. If there are none, it gives them all and their terms,
// with which the conditions that enter the block have to agree.
func avoidPicks(b *bound.Block, exits []*Way) (_ []*Way, picked []*bound.Term) {
	free := mapWays(exits, func(s *Step) *Step {
		if picksIn(b, s.Terms()[len(s.Conditions):]...) {
			return nil
		}
		return s.keeping(func(c *bound.Term) bool { return !picksIn(b, c) })
	})
	if free != nil {
		return free, nil
	}
	for _, w := range exits {
		for _, s := range w.Steps {
			picked = append(picked, s.Terms()...)
		}
	}
	return exits, picked
}
