package lineage

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A change asks for the ways from the changed rows inside a block.
type change struct {
	block  *bind.Block
	around surroundings
	exits  []*way
	found  *findings
	// recursion is set for the step of a recursive query, when its ways may lead back through the query's earlier rows.
	recursion *recursion
	// cause says why a block around this one has no exit.
	cause string
}

func (c change) of(b *bind.Block, exits []*way) change {
	c.block, c.exits = b, exits
	return c
}

const limitCause = "a row limit lets one row decide whether any other is in the result"

// solveChanges records the ways of all the tables inside a block.
func (t *Tracer) solveChanges(c change) {
	b := c.block
	if b.Limited && !t.Strict {
		c.exits, c.cause = nil, limitCause
	}
	switch {
	case b.Recursive:
		t.solveRecursiveChanges(c)
	case b.Branches != nil:
		exits := t.intoBranches(b, c.exits)
		if b.Distinct {
			exits = t.keepSpelled(exits, nil)
		}
		for _, branch := range b.Branches {
			t.solveChanges(c.of(branch, exits))
		}
	default:
		for _, one := range t.cases(c.of(b, t.intoSelect(b, c.exits))) {
			t.solveCase(one)
		}
	}
}

// solveCase solves a SELECT for exits that are in terms of its sources.
func (t *Tracer) solveCase(c change) {
	s := t.solved(c)
	for _, source := range allSources(c.block) {
		p := s.place(source)
		switch {
		case source.IsTable():
			c.found.ways[source] = append(c.found.ways[source], p.way)
			if p.way == nil {
				c.found.causes[source] = cmp.Or(c.found.causes[source], c.cause)
			}
		case source.Inner != nil && !source.Recurs:
			inner := change{block: source.Inner, around: s.within(p), exits: p.exits, found: c.found}
			if !s.leadsOn() {
				inner.cause = c.cause
			}
			t.solveChanges(inner)
		}
	}
	for _, test := range c.block.ClockTests {
		c.found.clocks[test] = append(c.found.clocks[test], t.clockWay(s, test))
	}
}

func (t *Tracer) solved(c change) *solution {
	s := newSolution(c.block)
	s.around, s.recursion = c.around, c.recursion
	t.solveSelect(s, c.exits, nil)
	return s
}

// A partition is what the rows that can affect each other have in common.
type partition struct {
	terms []*bind.Term
	// isGroup is set for GROUP BY, after which a database allows only what its terms determine.
	isGroup bool
	cause   string
}

// stages lists how a SELECT merges rows, from the last to the first. The partitions of one stage are computed side by side.
func stages(b *bind.Block) (stages [][]partition) {
	if b.DistinctOn != nil {
		stages = append(stages, []partition{{terms: b.DistinctOn, cause: "DISTINCT ON lets one row decide whether another is in the result"}})
	}
	if b.Distinct {
		var terms []*bind.Term
		for _, o := range b.Outputs {
			terms = append(terms, o.Term)
		}
		stages = append(stages, []partition{{terms: terms}})
	}
	var windows []partition
	for _, w := range b.Windows {
		same := func(p partition) bool { return slices.EqualFunc(p.terms, w.Partition, (*bind.Term).Same) }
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
func (t *Tracer) cases(c change) []change {
	b := c.block
	switch {
	case !merges(b):
		return []change{c}
	case t.Strict:
		return []change{c.of(b, t.keepSpelled(c.exits, nil))}
	}
	cases := []change{c}
	for _, stage := range stages(b) {
		var next []change
		for _, one := range cases {
			next = append(next, t.splitCase(one, stage)...)
		}
		cases = next
	}
	if len(cases) > 1 && t.isCorrelated(c.of(b, nil)) {
		return []change{c.of(b, nil)}
	}
	return cases
}

// isCorrelated reports whether all of a block's sources have a way without any exit.
func (t *Tracer) isCorrelated(c change) bool {
	s := t.solved(c)
	return !slices.ContainsFunc(c.block.Sources, func(source *bind.Source) bool { return source.Function == nil && s.place(source).order == 0 })
}

func (t *Tracer) splitCase(c change, stage []partition) []change {
	own := c
	var siblings []change
	for _, p := range stage {
		if safe := t.keepSafe(c.block, own.exits, p); safe != nil || c.exits == nil {
			own.exits = safe
			continue
		}
		through := c.of(c.block, t.siblingExits(c, p))
		through.cause = p.cause
		siblings = append(siblings, through)
	}
	if t.reading && siblings != nil && len(siblings) == len(stage) {
		// A row that exists is among its own siblings. The other partitions of the stage would need their own case.
		return siblings
	}
	return append(siblings, own)
}

// keepSafe gives the exits that all rows of a partition take alike.
func (t *Tracer) keepSafe(b *bind.Block, exits []*way, p partition) []*way {
	isKnown := func(c bind.Column) bool {
		return slices.ContainsFunc(p.terms, func(term *bind.Term) bool { return term != nil && isNear(term) && !term.Picked && term.Column == c })
	}
	determined := b.Determined(isKnown)
	for s := range determined {
		// Some rows of a partition may have an optional source's row, and others none.
		determined[s] = !s.Optional || s.HasUniqueKey(func(c bind.Column) bool { return isKnown(c) && (!s.IsTable() || !c.Stored().Nullable) })
	}
	trusted := p.isGroup && t.Dialect != query.SQLite
	var isAlike func(term *bind.Term) bool
	isAlike = func(term *bind.Term) bool {
		switch {
		case slices.ContainsFunc(p.terms, term.Same):
			return true
		case term.Picked && hasNear(term):
			return false
		case isNear(term):
			return trusted || term.Column.Source.Block != b || determined[term.Column.Source]
		case term.Kind == bind.Element && !hasFar(term):
			return trusted
		}
		return !slices.ContainsFunc(term.Args, func(arg *bind.Term) bool { return !isAlike(arg) })
	}
	exits = mapWays(exits, func(s *step) *step {
		if slices.ContainsFunc(s.values, func(v value) bool { return !isAlike(v.term) }) {
			return nil
		}
		return s.keeping(isAlike)
	})
	return t.keepSpelled(exits, determined)
}

// keepSpelled gives the exits that all spellings of a value take alike. A group may hold abc and ABC, and show either. The
// determined sources have one row in a group, and so one spelling.
func (t *Tracer) keepSpelled(exits []*way, determined map[*bind.Source]bool) []*way {
	return mapWays(exits, func(s *step) *step {
		return s.keeping(func(c *bind.Term) bool { return t.ignoresSpelling(c, determined) })
	})
}

// ignoresSpelling reports whether a condition holds alike for all the values that its near columns find equal.
func (t *Tracer) ignoresSpelling(c *bind.Term, determined map[*bind.Source]bool) bool {
	sides := c.Args
	if isEquality := c.Op == syntax.Equal || c.Op == syntax.NotDistinct; isEquality && sides[0].Kind == bind.ColumnTerm && sides[1].Kind == bind.ColumnTerm {
		near, other := sides[0].Column, sides[1].Column
		if sides[0].Far {
			near, other = other, near
		}
		return !slices.ContainsFunc(near.Types(), func(grouped model.Type) bool {
			return slices.ContainsFunc(other.Types(), func(far model.Type) bool { return !t.Dialect.GroupsWithin(grouped, far) })
		})
	}
	collates := c.Has(func(part *bind.Term) bool { return part.Op == syntax.Collate && hasNear(part) })
	return !collates && !slices.ContainsFunc(columnsOf(isNear, c), func(near bind.Column) bool {
		isLoose := func(grouped model.Type) bool { return !t.Dialect.GroupsExactly(grouped) }
		return !determined[near.Source] && slices.ContainsFunc(near.Types(), isLoose)
	})
}

// siblingExits leads from a row to the current rows of its partition, and on by their exits.
func (t *Tracer) siblingExits(c change, p partition) []*way {
	onward := t.solved(c)
	l := link{via: query.Siblings, extended: true, optional: func(s *bind.Source) bool { return s.Optional }}
	for _, term := range p.terms {
		isOuter := func(s *bind.Source) bool { return s.Block != c.block || s.IsSubquery() }
		picked := term.Has(func(part *bind.Term) bool { return part.Picked })
		if term != nil && !picked && !term.HasClock() && !slices.ContainsFunc(term.Sources(), isOuter) {
			l.conditions = append(l.conditions, t.sameAs(term))
		}
	}
	return mapWays(t.follow(onward.whole(), l), func(s *step) *step { return s.with(func(s *step) { s.crosses = true }) })
}

// sameAs makes the condition that two rows have the same value of a term, as a grouping counts that.
func (t *Tracer) sameAs(term *bind.Term) *bind.Term {
	other := far(term)
	switch {
	case term.Kind == bind.ColumnTerm && !term.Column.Nullable() && !term.MayBeAbsent:
		return bind.Equal(other, term)
	case t.Dialect == query.SQLite:
		return bind.Compose(syntax.NotDistinct, false, "? IS ?", other, term)
	}
	// Unlike IS NOT DISTINCT FROM, this form can use an index.
	return bind.Compose(syntax.NotDistinct, false, "? = ? OR ? IS NULL AND ? IS NULL", other, term, other, term)
}
