package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// A condition on a MIN or a MAX is followed as one on the row that the aggregate picked. Two aggregates of a group may pick
// different rows, so a route can go by only one of them.

func picksOf(terms ...*bind.Term) (picks []bind.Pick) {
	for _, term := range terms {
		term.Visit(func(part *bind.Term, _ bool) { picks = append(picks, part.Picks...) })
	}
	return picks
}

// holdForOneRow reports whether the terms go by at most one aggregate of each group.
func holdForOneRow(terms ...*bind.Term) bool {
	picks := picksOf(terms...)
	return !slices.ContainsFunc(picks, func(a bind.Pick) bool {
		return slices.ContainsFunc(picks, func(b bind.Pick) bool { return a.Block == b.Block && a != b })
	})
}

// onOneRow leaves out the conditions of a step that go by another aggregate than its values or its earlier conditions do.
func onOneRow(s *step) *step {
	taken := s.terms()[len(s.conditions):]
	if !holdForOneRow(taken...) {
		return nil
	}
	return s.keeping(func(c *bind.Term) bool {
		if !holdForOneRow(append(slices.Clip(taken), c)...) {
			return false
		}
		taken = append(taken, c)
		return true
	})
}

// picksIn reports whether one of the terms goes by an aggregate of the block.
func picksIn(b *bind.Block, terms ...*bind.Term) bool {
	return slices.ContainsFunc(picksOf(terms...), func(p bind.Pick) bool { return p.Block == b })
}

// avoidPicks gives the exits of a block that go by none of its aggregates. If there are none, it gives them all and their terms,
// with which the conditions that enter the block have to agree.
func avoidPicks(b *bind.Block, exits []*way) (_ []*way, picked []*bind.Term) {
	free := mapWays(exits, func(s *step) *step {
		if picksIn(b, s.terms()[len(s.conditions):]...) {
			return nil
		}
		return s.keeping(func(c *bind.Term) bool { return !picksIn(b, c) })
	})
	if free != nil {
		return free, nil
	}
	for _, w := range exits {
		for _, s := range w.steps {
			picked = append(picked, s.terms()...)
		}
	}
	return exits, picked
}
