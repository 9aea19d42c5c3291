package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Link is conditions that a row has to meet with other rows to affect any document. Each of them is enough to go by.
type Link struct {
	Conditions []*bound.Term
	Via        query.Construct
	extended   bool
	// optional tells the sources that may be all NULL where the conditions are applied.
	optional func(*bound.Source) bool
	// inside is set when the conditions are those of a subquery or a lateral table, and the far columns are in its block.
	inside *bound.Source
	// either holds alternatives of which one is true, in place of conditions.
	either []*bound.Term
	// sides holds the links of each side of an OR with a subquery, in place of conditions. Any link of a side is enough for that side.
	sides [][]Link
	// ahead allows places that are not settled yet, in the step of a recursive query.
	ahead bool
}

// passes reports whether the link leads to or into a source.
func (l Link) passes(s *bound.Source) bool {
	return l.inside == s || slices.Contains(SourcesOf(IsFar, l.Conditions...), s) ||
		slices.ContainsFunc(slices.Concat(l.sides...), func(part Link) bool { return part.passes(s) })
}

// linksOf lists the links that a block's conditions give one of its sources.
func (t *Solver) linksOf(s *Solution, source *bound.Source) (links []Link) {
	b := s.block
	for _, c := range b.Conditions {
		asWritten := slices.Contains(c.Governed(b), source) || t.Strict && c.Join != nil && slices.Contains(c.Join.Optional(c.Join.Kind), source)
		// A change of a scalar subquery's value matters only to the rows for which its condition is, or was, true.
		isScalar := source.IsSubquery() && c.Requires != source
		if !asWritten && !isScalar && (source.IsSubquery() || !s.joins.governs(c, source)) {
			continue
		}
		l := Link{Via: query.InnerJoin, extended: !asWritten, optional: s.joins.optionalIn(c.Join)}
		if c.Join != nil {
			l.Via = c.Join.Construct()
		}
		links = append(links, t.conditionLinks(b, c, source, l)...)
	}
	optional := s.joins.optionalIn(nil)
	for _, other := range b.Sources {
		if other != source && other.Inner != nil && !other.Recurs && !optional(other) {
			links = append(links, t.intoCorrelated(other, source, optional)...)
		}
	}
	for _, subquery := range b.Subqueries {
		if subquery.Source == source && subquery.Kind == syntax.In {
			links = append(links, t.membershipLinks(subquery)...)
		}
	}
	return links
}

// conditionLinks lists the links that one condition gives a source. l says how the condition is applied.
func (t *Solver) conditionLinks(b *bound.Block, c *bound.Condition, source *bound.Source, l Link) (links []Link) {
	if c.Alternatives != nil && !source.IsSubquery() {
		l.extended = true
		var sides [][]Link
		for _, conjuncts := range c.Alternatives {
			var side []Link
			for _, conjunct := range conjuncts {
				side = append(side, t.conditionLinks(b, conjunct, source, l)...)
			}
			if side == nil {
				return nil
			}
			sides = append(sides, side)
		}
		return []Link{{sides: sides}}
	}
	if term := t.Orient(c.Term, source); term != nil {
		l.Conditions = []*bound.Term{term}
		if slices.ContainsFunc(SourcesOf(IsFar, term), func(other *bound.Source) bool { return other.Block != b }) {
			l.Via = b.Construct()
		}
		links = append(links, l)
	}
	if term := t.Orient(t.unfoldMembership(c), source); term != nil {
		links = append(links, Link{Conditions: []*bound.Term{term}, Via: query.InSubquery, extended: true, optional: l.optional})
	}
	if c.Requires != nil && !source.IsSubquery() {
		links = append(links, t.intoCorrelated(c.Requires, source, l.optional)...)
	}
	return links
}

// Orient makes a condition lead from a source to the others that it names. It is nil if the condition does not relate them.
func (t *Solver) Orient(condition *bound.Term, near *bound.Source) *bound.Term {
	if !slices.Contains(condition.Sources(), near) || condition.HasClock() {
		return nil
	}
	term := farBut(positive(t.specializeCondition(condition, near)), near)
	if !HasFar(term) {
		return nil
	}
	return term
}

// intoCorrelated gives the link from a source into a block that is correlated with it, and that has to have a row.
func (t *Solver) intoCorrelated(inside, near *bound.Source, optional func(*bound.Source) bool) []Link {
	b := inside.Inner
	if b.Branches != nil || b.IsScalarAggregate() || b.HasRollup {
		return nil
	}
	l := Link{inside: inside, Via: b.Construct(), extended: true}
	l.optional = func(s *bound.Source) bool { return s == near && optional(s) || s != near && s.Optional }
	for _, c := range b.Conditions {
		always := c.Join == nil || !slices.ContainsFunc(c.Join.Sources, func(s *bound.Source) bool { return s.Optional })
		if term := t.Orient(c.Term, near); term != nil && always {
			l.Conditions = append(l.Conditions, term)
		}
	}
	if l.Conditions == nil {
		return nil
	}
	return []Link{l}
}

// membershipLinks treats x IN (SELECT y …) as an equality that leads from y to x. Where it matters whether the result is false
// or unknown, a NULL on either side affects the other side's every row.
func (t *Solver) membershipLinks(subquery *bound.Subquery) (links []Link) {
	inner := subquery.Source.Inner
	for i, left := range subquery.Left[:min(len(subquery.Left), len(inner.Outputs))] {
		if left == nil || left.HasClock() || t.Strict && !StrictlyCorrelates(inner, i) {
			continue
		}
		x, y := Far(left), bound.Leaf(bound.Column{Source: subquery.Source, Index: i})
		l := Link{Via: query.InSubquery, extended: !StrictlyCorrelates(inner, i), optional: func(s *bound.Source) bool { return s.Optional }}
		l.either = []*bound.Term{bound.Equal(x, y)}
		if !subquery.UnknownIsFalse && MayBeNull(subquery, left) {
			l.either = append(l.either, bound.Compose(syntax.Test, false, "? IS NULL", x))
		}
		if !subquery.UnknownIsFalse && inner.Outputs[i].Nullable() {
			l.either = append(l.either, bound.Compose(syntax.Test, false, nullAffectsAll, y, x))
		}
		if len(l.either) == 1 {
			l.Conditions, l.either = l.either, nil
		} else if t.Strict || isGroupedAway(subquery, left) {
			continue
		}
		links = append(links, l)
	}
	return links
}

// StrictlyCorrelates reports whether a subquery gives a value depending only on the rows that hold that value.
func StrictlyCorrelates(inner *bound.Block, i int) bool {
	y := inner.Outputs[i].Column
	return y.Source != nil && inner.Windows == nil && (!inner.Aggregated || inner.GroupsBy(y))
}

func MayBeNull(subquery *bound.Subquery, x *bound.Term) bool {
	return x.Kind != bound.ColumnTerm || x.MayBeAbsent || x.Column.Nullable() || isGroupedAway(subquery, x)
}

// isGroupedAway reports whether x is read after a grouping that it is no part of, which may give NULL without any row.
func isGroupedAway(subquery *bound.Subquery, x *bound.Term) bool {
	return subquery.AfterGrouping && slices.ContainsFunc(ColumnsOf(IsNear, x), func(c bound.Column) bool {
		return c.Source.Block.Aggregated && !c.Source.Block.GroupsBy(c)
	})
}

// follow lists the ways that a link offers, to the places that are settled.
func (t *Solver) follow(in Surroundings, l Link) (ways []*Way) {
	if l.sides != nil {
		return t.followSides(in, l)
	}
	if l.inside != nil {
		p := in.find(l.inside)
		if p == nil {
			return nil
		}
		in, l.inside = p.inner.whole(), nil
	}
	if l.either != nil {
		return t.followAll(in, l, l.either)
	}
	if slices.ContainsFunc(l.Conditions, isNever) {
		return []*Way{{}}
	}
	var sources []*bound.Source
	bySource := map[*bound.Source][]*bound.Term{}
	for _, c := range l.Conditions {
		if each := t.listedEqualities(c); len(each) > 1 && HasNear(c) {
			c = anyOf(each)
		}
		switch alternatives := split(c); {
		case len(alternatives) == 0:
		case len(alternatives) > 1:
			ways = append(ways, t.followAll(in, l, alternatives)...)
		case l.isReal(alternatives[0]):
			s := SourcesOf(IsFar, alternatives[0])[0]
			if bySource[s] == nil {
				sources = append(sources, s)
			}
			bySource[s] = append(bySource[s], alternatives[0])
		}
	}
	for _, s := range sources {
		l.Conditions = bySource[s]
		ways = append(ways, t.reach(in, s, l)...)
	}
	return ways
}

func (l Link) isReal(condition *bound.Term) bool {
	return NeedsRealRows(IsFar, l.optional, condition) && NeedsRealRows(IsNear, l.optional, condition)
}

// followAll gives the way that takes each of the alternatives, if all can be followed.
func (t *Solver) followAll(in Surroundings, l Link, alternatives []*bound.Term) []*Way {
	all := &Way{}
	l.either, l.extended = nil, true
	for _, alternative := range alternatives {
		l.Conditions = []*bound.Term{alternative}
		best := t.cheapest(t.follow(in, l))
		if best == nil {
			return nil
		}
		all.Steps = append(all.Steps, best.Steps...)
	}
	return []*Way{all}
}

// followSides gives the way that takes each side of an OR, if all can be followed.
func (t *Solver) followSides(in Surroundings, l Link) []*Way {
	all := &Way{}
	for _, side := range l.sides {
		var options []*Way
		for _, part := range side {
			part.ahead = l.ahead
			options = append(options, t.follow(in, part)...)
		}
		best := t.cheapest(options)
		if best == nil {
			return nil
		}
		all.Steps = append(all.Steps, best.Steps...)
	}
	return []*Way{all}
}

// maxAlternatives bounds the steps that one condition is split into.
const maxAlternatives = 16

// split gives conditions of which one is true wherever this one is, and which each have one far source. It gives none if there
// are no such conditions. An OR is split even if it has one far source, so that each side can use an index.
func split(c *bound.Term) []*bound.Term {
	farSources := len(SourcesOf(IsFar, c))
	var parts []*bound.Term
	switch {
	case c.Op == syntax.Or && HasNear(c):
		parts = splitEach(c.Args)
	case c.Op == syntax.And && farSources > 1:
		for _, arg := range c.Args {
			if parts == nil && HasNear(arg) {
				parts = split(positive(arg))
			}
		}
	case farSources > 0:
		parts = splitChoice(c, farSources)
	}
	if (parts == nil || len(parts) > maxAlternatives) && farSources == 1 {
		return []*bound.Term{c}
	}
	if len(parts) > maxAlternatives {
		return nil
	}
	return parts
}

func splitEach(alternatives []*bound.Term) (parts []*bound.Term) {
	for _, alternative := range alternatives {
		if isNever(alternative) {
			continue
		}
		own := split(positive(alternative))
		if own == nil || len(parts) > maxAlternatives || slices.ContainsFunc(own, func(c *bound.Term) bool { return !HasNear(c) }) {
			return nil
		}
		parts = append(parts, own...)
	}
	return parts
}

// splitChoice splits a condition at a COALESCE or a CASE of far columns, into one for each value that it may take.
func splitChoice(c *bound.Term, farSources int) []*bound.Term {
	var choice *bound.Term
	c.Visit(func(part *bound.Term, strict bool) {
		if choice == nil && strict && part.Choices != nil && HasFar(part) && !HasNear(part) {
			choice = part
		}
	})
	if choice == nil || farSources == 1 && !choice.Has(func(part *bound.Term) bool { return IsFar(part) && part.Column.Source.Optional }) {
		return nil
	}
	var alternatives []*bound.Term
	for _, i := range choice.Choices {
		alternatives = append(alternatives, c.Replace(func(part *bound.Term) (*bound.Term, bool) {
			if part != choice {
				return nil, false
			}
			return choice.Args[i].InPlaceOf(choice).Changed(func(t *bound.Term) { t.Converted = true }), true
		}))
	}
	return splitEach(alternatives)
}

// reach gives the ways by conditions whose far columns are all of one source.
func (t *Solver) reach(in Surroundings, source *bound.Source, l Link) []*Way {
	p := in.find(source)
	if l.ahead && source.Block == in.solution.block {
		p = in.solution.place(source)
	}
	switch {
	case p == nil, source.Recurs && l.ahead:
		return nil
	case source.IsTable():
		p.Repeats = p.Repeats || l.ahead
		return []*Way{{Steps: []*Step{{Conditions: l.Conditions, To: p, Via: l.Via, extended: l.extended}}}}
	case p.inner == nil:
		return nil
	}
	return t.Enter(p.inner, l)
}

// Enter gives the ways through a block, by conditions whose far columns are its outputs.
func (t *Solver) Enter(s *Solution, l Link) []*Way {
	b := s.block
	switch {
	case b.Recursive:
		return t.enterRecursive(s, l)
	case b.Branches != nil:
		return t.enterEach(b, s.branches, l)
	}
	var conditions []*bound.Term
	for _, c := range l.Conditions {
		c = substitute(c, IsFar, b)
		agrees := func(others []*bound.Term) bool { return holdForOneRow(append(slices.Clip(others), c)...) }
		if c != nil && agrees(conditions) && (!picksIn(b, c) || agrees(s.picked)) {
			conditions = append(conditions, c)
		}
	}
	// The near side has been judged where the conditions come from.
	optional := s.joins.optionalIn(nil)
	farSources := SourcesOf(IsFar, conditions...)
	l.optional = func(source *bound.Source) bool { return slices.Contains(farSources, source) && optional(source) }
	l.Conditions = conditions
	return append(t.follow(s.whole(), l), s.anywhere...)
}

// enterEach gives the way through all the branches of a set operation.
func (t *Solver) enterEach(b *bound.Block, branches []*Solution, l Link) []*Way {
	l.Conditions = t.convert(b, l.Conditions, IsFar)
	all := &Way{}
	for _, branch := range branches {
		best := t.cheapest(t.Enter(branch, l))
		if best == nil {
			return nil
		}
		all.Steps = append(all.Steps, best.Steps...)
	}
	return []*Way{all}
}
