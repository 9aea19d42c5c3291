package solver

import (
	"math"
	"slices"

	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Solution holds the ways of a block's sources, for one set of exits.
type Solution struct {
	block  *bound.Block
	around Surroundings
	places map[*bound.Source]*Place
	// settled counts the places that have their way.
	settled int
	joins   joins
	// anywhere holds the exits that need nothing of a row, such as a key that is a constant.
	anywhere []*Way
	// picked holds the terms of a passage's exits, if those go by a MIN or a MAX of the block.
	picked []*bound.Term

	branches  []*Solution
	recursion *recursion
}

// Surroundings are the places outside a block that its correlations may lead to: those of a solution that were settled before
// a certain one, and so on outwards.
type Surroundings struct {
	solution *Solution
	before   int
}

// A Place is a source in a solution.
type Place struct {
	Source *bound.Source
	// order counts from 1, and is 0 until the place is settled. A way leads only to places of a lower order.
	order int
	// Way and cost belong to a table. exits and inner belong to a source with a block of its own.
	Way   *Way
	cost  int64
	exits []*Way
	inner *Solution
	// Repeats is set for a table in the step of a recursive query that routes come back to.
	Repeats bool
}

func NewSolution(b *bound.Block) *Solution {
	s := &Solution{block: b, places: map[*bound.Source]*Place{}}
	for _, branch := range b.Branches {
		s.branches = append(s.branches, NewSolution(branch))
	}
	return s
}

func (s *Solution) place(source *bound.Source) *Place {
	p := s.places[source]
	if p == nil {
		p = &Place{Source: source}
		if source.Inner != nil && !source.Recurs {
			p.inner = NewSolution(source.Inner)
		}
		s.places[source] = p
	}
	return p
}

func (s *Solution) settle(p *Place) {
	s.settled++
	p.order = s.settled
}

// within gives the surroundings of a block that stands in this one, at a place.
func (s *Solution) within(p *Place) Surroundings {
	if p.order == 0 {
		return Surroundings{s, s.settled + 1}
	}
	return Surroundings{s, p.order}
}

// whole gives the surroundings in which all settled places count.
func (s *Solution) whole() Surroundings { return Surroundings{s, math.MaxInt} }

// find gives the settled place of a source, or nil.
func (in Surroundings) find(source *bound.Source) *Place {
	for ; in.solution != nil; in = in.solution.around {
		if p := in.solution.places[source]; p != nil && 0 < p.order && p.order < in.before {
			return p
		}
	}
	return nil
}

// leadsOn reports whether any row of the block has a way.
func (s *Solution) leadsOn() bool {
	for _, p := range s.places {
		if p.Way != nil || p.order > 0 && !p.Source.Recurs && p.inner.leadsOn() {
			return true
		}
	}
	return s.anywhere != nil || slices.ContainsFunc(s.branches, (*Solution).leadsOn)
}

// allSources lists a block's sources and then those of its subqueries.
func allSources(b *bound.Block) []*bound.Source {
	sources := slices.Clone(b.Sources)
	for _, subquery := range b.Subqueries {
		sources = append(sources, subquery.Source)
	}
	return sources
}

// joins holds the kind of each join of a block, once the outer joins whose NULLs are discarded anyway count as inner ones.
type joins struct {
	block *bound.Block
	kinds map[*bound.Join]syntax.JoinKind
	// optional has, for each join, the sources that it or a join below it may fill with NULL.
	optional map[*bound.Join]map[*bound.Source]bool
}

// simplifyJoins works out the joins of the rows that have all the present sources and pass the WHERE clause.
func (t *Solver) simplifyJoins(b *bound.Block, present []*bound.Source) joins {
	j := joins{block: b, kinds: map[*bound.Join]syntax.JoinKind{}, optional: map[*bound.Join]map[*bound.Source]bool{}}
	requiredBy := map[*bound.Join][]*bound.Source{}
	for _, c := range b.Conditions {
		if !t.Strict {
			requiredBy[c.Join] = append(requiredBy[c.Join], required(positive(c.Term))...)
		}
	}
	if t.Strict {
		present = nil
	}
	var simplify func(join *bound.Join, present []*bound.Source)
	simplify = func(join *bound.Join, present []*bound.Source) {
		if join == nil || join.Left == nil {
			return
		}
		kind := narrow(join, present)
		left, right := present, present
		if kind != syntax.Left && kind != syntax.Full {
			left = slices.Concat(present, requiredBy[join])
		}
		if kind != syntax.Right && kind != syntax.Full {
			right = slices.Concat(present, requiredBy[join])
		}
		simplify(join.Left, left)
		simplify(join.Right, right)
		j.kinds[join], j.optional[join] = kind, map[*bound.Source]bool{}
		for _, s := range join.Sources {
			j.optional[join][s] = j.optional[join.Left][s] || j.optional[join.Right][s]
		}
		for _, s := range join.Optional(kind) {
			j.optional[join][s] = true
		}
	}
	simplify(b.From, slices.Concat(present, requiredBy[nil]))
	return j
}

// narrow gives the kind that a join has for the rows in which the present sources are not NULL.
func narrow(join *bound.Join, present []*bound.Source) syntax.JoinKind {
	isPresent := func(s *bound.Source) bool { return slices.Contains(present, s) }
	needsLeft := join.Kind != syntax.Right && join.Kind != syntax.Full || slices.ContainsFunc(join.Left.Sources, isPresent)
	needsRight := join.Kind != syntax.Left && join.Kind != syntax.Full || slices.ContainsFunc(join.Right.Sources, isPresent)
	switch {
	case needsLeft && needsRight:
		return syntax.Inner
	case needsLeft:
		return syntax.Left
	case needsRight:
		return syntax.Right
	}
	return syntax.Full
}

// optionalIn gives the test of whether a source may be all NULL where the ON clause of a join sees it. The nil join stands
// for the WHERE clause and all that follows.
func (j joins) optionalIn(join *bound.Join) func(*bound.Source) bool {
	return func(s *bound.Source) bool {
		switch {
		case s.Block != j.block || j.kinds == nil, join != nil && !slices.Contains(join.Sources, s):
			return s.Optional
		case join == nil:
			return j.optional[j.block.From][s]
		}
		return j.optional[join.Left][s] || j.optional[join.Right][s]
	}
}

// governs reports whether a source's rows count only where a condition holds.
func (j joins) governs(c *bound.Condition, s *bound.Source) bool {
	return c.Join == nil || slices.Contains(c.Join.Governed(j.kinds[c.Join]), s)
}
