package solver

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Change asks for the ways from the changed rows inside a block.
type Change struct {
	Block  *bound.Block
	around Surroundings
	Exits  []*Way
	Found  *Findings
	// recursion is set for the step of a recursive query, when its ways may lead back through the query's earlier rows.
	recursion *recursion
	// cause says why a block around this one has no exit.
	cause string
}

func (c Change) of(b *bound.Block, exits []*Way) Change {
	c.Block, c.Exits = b, exits
	return c
}

const limitCause = "a row limit lets one row decide whether any other is in the result"

// SolveChanges records the ways of all the tables inside a block.
func (t *Solver) SolveChanges(c Change) {
	b := c.Block
	if b.Limited && !t.Strict {
		c.Exits, c.cause = nil, limitCause
	}
	switch {
	case b.Recursive:
		t.solveRecursiveChanges(c)
	case b.Branches != nil:
		exits := t.intoBranches(b, c.Exits)
		if b.Distinct {
			exits = t.keepSpelled(exits, nil)
		}
		for _, branch := range b.Branches {
			t.SolveChanges(c.of(branch, exits))
		}
	default:
		for _, one := range t.cases(c.of(b, t.intoSelect(b, c.Exits))) {
			t.solveCase(one)
		}
	}
}

// solveCase solves a SELECT for exits that are in terms of its sources.
func (t *Solver) solveCase(c Change) {
	s := t.solved(c)
	for _, source := range allSources(c.Block) {
		p := s.place(source)
		switch {
		case source.IsTable():
			c.Found.Ways[source] = append(c.Found.Ways[source], p.Way)
			if p.Way == nil {
				c.Found.Causes[source] = cmp.Or(c.Found.Causes[source], c.cause)
			}
		case source.Inner != nil && !source.Recurs:
			inner := Change{Block: source.Inner, around: s.within(p), Exits: p.exits, Found: c.Found}
			if !s.leadsOn() {
				inner.cause = c.cause
			}
			t.SolveChanges(inner)
		}
	}
	for _, test := range c.Block.ClockTests {
		c.Found.Clocks[test] = append(c.Found.Clocks[test], t.clockWay(s, test))
	}
}

func (t *Solver) solved(c Change) *Solution {
	s := NewSolution(c.Block)
	s.around, s.recursion = c.around, c.recursion
	t.solveSelect(s, c.Exits, nil)
	return s
}

// A partition is what the rows that can affect each other have in common.
type partition struct {
	terms []*bound.Term
	// isGroup is set for GROUP BY, after which a database allows only what its terms determine.
	isGroup bool
	cause   string
}

// stages lists how a SELECT merges rows, from the last to the first. The partitions of one stage are computed side by side.
func stages(b *bound.Block) (stages [][]partition) {
	if b.DistinctOn != nil {
		stages = append(stages, []partition{{terms: b.DistinctOn, cause: "DISTINCT ON lets one row decide whether another is in the result"}})
	}
	if b.Distinct {
		var terms []*bound.Term
		for _, o := range b.Outputs {
			terms = append(terms, o.Term)
		}
		stages = append(stages, []partition{{terms: terms}})
	}
	var windows []partition
	for _, w := range b.Windows {
		same := func(p partition) bool { return slices.EqualFunc(p.terms, w.Partition, (*bound.Term).Same) }
		if !slices.ContainsFunc(windows, same) {
			windows = append(windows, partition{terms: w.Partition, cause: "a window function lets one row change the others of its partition"})
		}
	}
	stages = append(stages, windows)
	if b.Aggregated {
		stages = append(stages, []partition{{terms: b.Groups, isGroup: true, cause: "an aggregate merges its rows"}})
	}
	return stages
}

// cases splits a SELECT's change into the cases that together cover it. An exit is safe if all rows that affect each other take
// it alike. Where none is, one case follows the changed row itself, and another goes by way of its siblings.
func (t *Solver) cases(c Change) []Change {
	b := c.Block
	switch {
	case !Merges(b):
		return []Change{c}
	case t.Strict:
		return []Change{c.of(b, t.keepSpelled(c.Exits, nil))}
	}
	cases := []Change{c}
	for _, stage := range stages(b) {
		var next []Change
		for _, one := range cases {
			next = append(next, t.splitCase(one, stage)...)
		}
		cases = next
	}
	if len(cases) > 1 && t.isCorrelated(c.of(b, nil)) {
		return []Change{c.of(b, nil)}
	}
	return cases
}

// isCorrelated reports whether all of a block's sources have a way without any exit.
func (t *Solver) isCorrelated(c Change) bool {
	s := t.solved(c)
	return !slices.ContainsFunc(c.Block.Sources, func(source *bound.Source) bool {
		return source.Function == nil && s.place(source).order == 0
	})
}

func (t *Solver) splitCase(c Change, stage []partition) []Change {
	own := c
	var siblings []Change
	for _, p := range stage {
		if safe := t.keepSafe(c.Block, own.Exits, p); safe != nil || c.Exits == nil {
			own.Exits = safe
			continue
		}
		through := c.of(c.Block, t.siblingExits(c, p))
		through.cause = p.cause
		siblings = append(siblings, through)
	}
	if t.Reading && siblings != nil && len(siblings) == len(stage) {
		// A row that exists is among its own siblings. The other partitions of the stage would need their own case.
		return siblings
	}
	return append(siblings, own)
}

// keepSafe gives the exits that all rows of a partition take alike.
func (t *Solver) keepSafe(b *bound.Block, exits []*Way, p partition) []*Way {
	isKnown := func(c bound.Column) bool {
		return slices.ContainsFunc(p.terms, func(term *bound.Term) bool {
			return term != nil && IsNear(term) && !term.Picked && term.Column == c
		})
	}
	determined := b.Determined(isKnown)
	for s := range determined {
		// Some rows of a partition may have an optional source's row, and others none.
		determined[s] = !s.Optional || s.HasUniqueKey(func(c bound.Column) bool { return isKnown(c) && (!s.IsTable() || !c.Stored().Nullable) })
	}
	trusted := p.isGroup && t.Dialect != query.SQLite
	var isAlike func(term *bound.Term) bool
	isAlike = func(term *bound.Term) bool {
		switch {
		case slices.ContainsFunc(p.terms, term.Same):
			return true
		case term.Picked && HasNear(term):
			return false
		case IsNear(term):
			return trusted || term.Column.Source.Block != b || determined[term.Column.Source]
		case term.Kind == bound.Element && !HasFar(term):
			return trusted
		}
		return !slices.ContainsFunc(term.Args, func(arg *bound.Term) bool { return !isAlike(arg) })
	}
	exits = mapWays(exits, func(s *Step) *Step {
		if slices.ContainsFunc(s.Values, func(v Value) bool { return !isAlike(v.Term) }) {
			return nil
		}
		return s.keeping(isAlike)
	})
	return t.keepSpelled(exits, determined)
}

// keepSpelled gives the exits that all spellings of a value take alike. A group may hold abc and ABC, and show either. The
// determined sources have one row in a group, and so one spelling.
func (t *Solver) keepSpelled(exits []*Way, determined map[*bound.Source]bool) []*Way {
	return mapWays(exits, func(s *Step) *Step {
		return s.keeping(func(c *bound.Term) bool { return t.ignoresSpelling(c, determined) })
	})
}

// ignoresSpelling reports whether a condition holds alike for all the values that its near columns find equal.
func (t *Solver) ignoresSpelling(c *bound.Term, determined map[*bound.Source]bool) bool {
	sides := c.Args
	isEquality := c.Op == syntax.Equal || c.Op == syntax.NotDistinct
	if isEquality && sides[0].Kind == bound.ColumnTerm && sides[1].Kind == bound.ColumnTerm {
		near, other := sides[0].Column, sides[1].Column
		if sides[0].Far {
			near, other = other, near
		}
		return !slices.ContainsFunc(near.Types(), func(grouped model.Type) bool {
			return slices.ContainsFunc(other.Types(), func(far model.Type) bool { return !t.Dialect.GroupsWithin(grouped, far) })
		})
	}
	collates := c.Has(func(part *bound.Term) bool { return part.Op == syntax.Collate && HasNear(part) })
	return !collates && !slices.ContainsFunc(ColumnsOf(IsNear, c), func(near bound.Column) bool {
		isLoose := func(grouped model.Type) bool { return !t.Dialect.GroupsExactly(grouped) }
		return !determined[near.Source] && slices.ContainsFunc(near.Types(), isLoose)
	})
}

// siblingExits leads from a row to the current rows of its partition, and on by their exits.
func (t *Solver) siblingExits(c Change, p partition) []*Way {
	onward := t.solved(c)
	l := Link{Via: query.Siblings, extended: true, optional: func(s *bound.Source) bool { return s.Optional }}
	for _, term := range p.terms {
		isOuter := func(s *bound.Source) bool { return s.Block != c.Block || s.IsSubquery() }
		picked := term.Has(func(part *bound.Term) bool { return part.Picked })
		if term != nil && !picked && !term.HasClock() && !slices.ContainsFunc(term.Sources(), isOuter) {
			l.Conditions = append(l.Conditions, t.sameAs(term))
		}
	}
	return mapWays(t.follow(onward.whole(), l), func(s *Step) *Step { return s.with(func(s *Step) { s.Crosses = true }) })
}

// sameAs makes the condition that two rows have the same value of a term, as a grouping counts that.
func (t *Solver) sameAs(term *bound.Term) *bound.Term {
	other := Far(term)
	switch {
	case term.Kind == bound.ColumnTerm && !term.Column.Nullable() && !term.MayBeAbsent:
		return bound.Equal(other, term)
	case t.Dialect == query.SQLite:
		return bound.Compose(syntax.NotDistinct, false, "? IS ?", other, term)
	}
	// Unlike IS NOT DISTINCT FROM, this form can use an index.
	return bound.Compose(syntax.NotDistinct, false, "? = ? OR ? IS NULL AND ? IS NULL", other, term, other, term)
}
