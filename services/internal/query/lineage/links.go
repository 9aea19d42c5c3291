package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A link is conditions that a row has to meet with other rows to affect any document. Each of them is enough to go by.
type link struct {
	conditions []*bind.Term
	via        query.Construct
	extended   bool
	// optional tells the sources that may be all NULL where the conditions are applied.
	optional func(*bind.Source) bool
	// inside is set when the conditions are those of a subquery or a lateral table, and the far columns are in its block.
	inside *bind.Source
	// either holds alternatives of which one is true, in place of conditions.
	either []*bind.Term
	// sides holds the links of each side of an OR with a subquery, in place of conditions. Any link of a side is enough for that side.
	sides [][]link
	// ahead allows places that are not settled yet, in the step of a recursive query.
	ahead bool
}

// passes reports whether the link leads to or into a source.
func (l link) passes(s *bind.Source) bool {
	return l.inside == s || slices.Contains(sourcesOf(isFar, l.conditions...), s) ||
		slices.ContainsFunc(slices.Concat(l.sides...), func(part link) bool { return part.passes(s) })
}

// linksOf lists the links that a block's conditions give one of its sources.
func (t *Tracer) linksOf(s *solution, source *bind.Source) (links []link) {
	b := s.block
	for _, c := range b.Conditions {
		asWritten := slices.Contains(c.Governed(b), source) || t.Strict && c.Join != nil && slices.Contains(c.Join.Optional(c.Join.Kind), source)
		// A change of a scalar subquery's value matters only to the rows for which its condition is, or was, true.
		isScalar := source.IsSubquery() && c.Requires != source
		if !asWritten && !isScalar && (source.IsSubquery() || !s.joins.governs(c, source)) {
			continue
		}
		l := link{via: query.InnerJoin, extended: !asWritten, optional: s.joins.optionalIn(c.Join)}
		if c.Join != nil {
			l.via = c.Join.Construct()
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
func (t *Tracer) conditionLinks(b *bind.Block, c *bind.Condition, source *bind.Source, l link) (links []link) {
	if c.Alternatives != nil && !source.IsSubquery() {
		l.extended = true
		var sides [][]link
		for _, conjuncts := range c.Alternatives {
			var side []link
			for _, conjunct := range conjuncts {
				side = append(side, t.conditionLinks(b, conjunct, source, l)...)
			}
			if side == nil {
				return nil
			}
			sides = append(sides, side)
		}
		return []link{{sides: sides}}
	}
	if term := t.orient(c.Term, source); term != nil {
		l.conditions = []*bind.Term{term}
		if slices.ContainsFunc(sourcesOf(isFar, term), func(other *bind.Source) bool { return other.Block != b }) {
			l.via = b.Construct()
		}
		links = append(links, l)
	}
	if term := t.orient(t.unfoldMembership(c), source); term != nil {
		links = append(links, link{conditions: []*bind.Term{term}, via: query.InSubquery, extended: true, optional: l.optional})
	}
	if c.Requires != nil && !source.IsSubquery() {
		links = append(links, t.intoCorrelated(c.Requires, source, l.optional)...)
	}
	return links
}

// orient makes a condition lead from a source to the others that it names. It is nil if the condition does not relate them.
func (t *Tracer) orient(condition *bind.Term, near *bind.Source) *bind.Term {
	if !slices.Contains(condition.Sources(), near) || condition.HasClock() {
		return nil
	}
	term := farBut(positive(t.specializeCondition(condition, near)), near)
	if !hasFar(term) {
		return nil
	}
	return term
}

// intoCorrelated gives the link from a source into a block that is correlated with it, and that has to have a row.
func (t *Tracer) intoCorrelated(inside, near *bind.Source, optional func(*bind.Source) bool) []link {
	b := inside.Inner
	if b.Branches != nil || b.IsScalarAggregate() || b.HasRollup {
		return nil
	}
	l := link{inside: inside, via: b.Construct(), extended: true}
	l.optional = func(s *bind.Source) bool { return s == near && optional(s) || s != near && s.Optional }
	for _, c := range b.Conditions {
		always := c.Join == nil || !slices.ContainsFunc(c.Join.Sources, func(s *bind.Source) bool { return s.Optional })
		if term := t.orient(c.Term, near); term != nil && always {
			l.conditions = append(l.conditions, term)
		}
	}
	if l.conditions == nil {
		return nil
	}
	return []link{l}
}

// membershipLinks treats x IN (SELECT y …) as an equality that leads from y to x. Where it matters whether the result is false
// or unknown, a NULL on either side affects the other side's every row.
func (t *Tracer) membershipLinks(subquery *bind.Subquery) (links []link) {
	inner := subquery.Source.Inner
	for i, left := range subquery.Left[:min(len(subquery.Left), len(inner.Outputs))] {
		if left == nil || left.HasClock() || t.Strict && !strictlyCorrelates(inner, i) {
			continue
		}
		x, y := far(left), bind.Leaf(bind.Column{Source: subquery.Source, Index: i})
		l := link{via: query.InSubquery, extended: !strictlyCorrelates(inner, i), optional: func(s *bind.Source) bool { return s.Optional }}
		l.either = []*bind.Term{bind.Equal(x, y)}
		if !subquery.UnknownIsFalse && mayBeNull(subquery, left) {
			l.either = append(l.either, bind.Compose(syntax.Test, false, "? IS NULL", x))
		}
		if !subquery.UnknownIsFalse && inner.Outputs[i].Nullable() {
			l.either = append(l.either, bind.Compose(syntax.Test, false, nullAffectsAll, y, x))
		}
		if len(l.either) == 1 {
			l.conditions, l.either = l.either, nil
		} else if t.Strict || isGroupedAway(subquery, left) {
			continue
		}
		links = append(links, l)
	}
	return links
}

// strictlyCorrelates reports whether a subquery gives a value depending only on the rows that hold that value.
func strictlyCorrelates(inner *bind.Block, i int) bool {
	y := inner.Outputs[i].Column
	return y.Source != nil && inner.Windows == nil && (!inner.Aggregated || inner.GroupsBy(y))
}

func mayBeNull(subquery *bind.Subquery, x *bind.Term) bool {
	return x.Kind != bind.ColumnTerm || x.MayBeAbsent || x.Column.Nullable() || isGroupedAway(subquery, x)
}

// isGroupedAway reports whether x is read after a grouping that it is no part of, which may give NULL without any row.
func isGroupedAway(subquery *bind.Subquery, x *bind.Term) bool {
	return subquery.AfterGrouping && slices.ContainsFunc(columnsOf(isNear, x), func(c bind.Column) bool {
		return c.Source.Block.Aggregated && !c.Source.Block.GroupsBy(c)
	})
}

// follow lists the ways that a link offers, to the places that are settled.
func (t *Tracer) follow(in surroundings, l link) (ways []*way) {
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
	if slices.ContainsFunc(l.conditions, isNever) {
		return []*way{{}}
	}
	var sources []*bind.Source
	bySource := map[*bind.Source][]*bind.Term{}
	for _, c := range l.conditions {
		if each := t.listedEqualities(c); len(each) > 1 && hasNear(c) {
			c = anyOf(each)
		}
		switch alternatives := split(c); {
		case len(alternatives) == 0:
		case len(alternatives) > 1:
			ways = append(ways, t.followAll(in, l, alternatives)...)
		case l.isReal(alternatives[0]):
			s := sourcesOf(isFar, alternatives[0])[0]
			if bySource[s] == nil {
				sources = append(sources, s)
			}
			bySource[s] = append(bySource[s], alternatives[0])
		}
	}
	for _, s := range sources {
		l.conditions = bySource[s]
		ways = append(ways, t.reach(in, s, l)...)
	}
	return ways
}

func (l link) isReal(condition *bind.Term) bool {
	return needsRealRows(isFar, l.optional, condition) && needsRealRows(isNear, l.optional, condition)
}

// followAll gives the way that takes each of the alternatives, if all can be followed.
func (t *Tracer) followAll(in surroundings, l link, alternatives []*bind.Term) []*way {
	all := &way{}
	l.either, l.extended = nil, true
	for _, alternative := range alternatives {
		l.conditions = []*bind.Term{alternative}
		best := t.cheapest(t.follow(in, l))
		if best == nil {
			return nil
		}
		all.steps = append(all.steps, best.steps...)
	}
	return []*way{all}
}

// followSides gives the way that takes each side of an OR, if all can be followed.
func (t *Tracer) followSides(in surroundings, l link) []*way {
	all := &way{}
	for _, side := range l.sides {
		var options []*way
		for _, part := range side {
			part.ahead = l.ahead
			options = append(options, t.follow(in, part)...)
		}
		best := t.cheapest(options)
		if best == nil {
			return nil
		}
		all.steps = append(all.steps, best.steps...)
	}
	return []*way{all}
}

// maxAlternatives bounds the steps that one condition is split into.
const maxAlternatives = 16

// split gives conditions of which one is true wherever this one is, and which each have one far source. It gives none if there
// are no such conditions. An OR is split even if it has one far source, so that each side can use an index.
func split(c *bind.Term) []*bind.Term {
	farSources := len(sourcesOf(isFar, c))
	var parts []*bind.Term
	switch {
	case c.Op == syntax.Or && hasNear(c):
		parts = splitEach(c.Args)
	case c.Op == syntax.And && farSources > 1:
		for _, arg := range c.Args {
			if parts == nil && hasNear(arg) {
				parts = split(positive(arg))
			}
		}
	case farSources > 0:
		parts = splitChoice(c, farSources)
	}
	if (parts == nil || len(parts) > maxAlternatives) && farSources == 1 {
		return []*bind.Term{c}
	}
	if len(parts) > maxAlternatives {
		return nil
	}
	return parts
}

func splitEach(alternatives []*bind.Term) (parts []*bind.Term) {
	for _, alternative := range alternatives {
		if isNever(alternative) {
			continue
		}
		own := split(positive(alternative))
		if own == nil || len(parts) > maxAlternatives || slices.ContainsFunc(own, func(c *bind.Term) bool { return !hasNear(c) }) {
			return nil
		}
		parts = append(parts, own...)
	}
	return parts
}

// splitChoice splits a condition at a COALESCE or a CASE of far columns, into one for each value that it may take.
func splitChoice(c *bind.Term, farSources int) []*bind.Term {
	var choice *bind.Term
	c.Visit(func(part *bind.Term, strict bool) {
		if choice == nil && strict && part.Choices != nil && hasFar(part) && !hasNear(part) {
			choice = part
		}
	})
	if choice == nil || farSources == 1 && !choice.Has(func(part *bind.Term) bool { return isFar(part) && part.Column.Source.Optional }) {
		return nil
	}
	var alternatives []*bind.Term
	for _, i := range choice.Choices {
		alternatives = append(alternatives, c.Replace(func(part *bind.Term) (*bind.Term, bool) {
			if part != choice {
				return nil, false
			}
			return choice.Args[i].InPlaceOf(choice).Changed(func(t *bind.Term) { t.Converted = true }), true
		}))
	}
	return splitEach(alternatives)
}

// reach gives the ways by conditions whose far columns are all of one source.
func (t *Tracer) reach(in surroundings, source *bind.Source, l link) []*way {
	p := in.find(source)
	if l.ahead && source.Block == in.solution.block {
		p = in.solution.place(source)
	}
	switch {
	case p == nil, source.Recurs && l.ahead:
		return nil
	case source.IsTable():
		p.repeats = p.repeats || l.ahead
		return []*way{{steps: []*step{{conditions: l.conditions, to: p, via: l.via, extended: l.extended}}}}
	case p.inner == nil:
		return nil
	}
	return t.enter(p.inner, l)
}

// enter gives the ways through a block, by conditions whose far columns are its outputs.
func (t *Tracer) enter(s *solution, l link) []*way {
	b := s.block
	switch {
	case b.Recursive:
		return t.enterRecursive(s, l)
	case b.Branches != nil:
		return t.enterEach(b, s.branches, l)
	}
	var conditions []*bind.Term
	for _, c := range l.conditions {
		c = substitute(c, isFar, b)
		agrees := func(others []*bind.Term) bool { return holdForOneRow(append(slices.Clip(others), c)...) }
		if c != nil && agrees(conditions) && (!picksIn(b, c) || agrees(s.picked)) {
			conditions = append(conditions, c)
		}
	}
	// The near side has been judged where the conditions come from.
	optional := s.joins.optionalIn(nil)
	farSources := sourcesOf(isFar, conditions...)
	l.optional = func(source *bind.Source) bool { return slices.Contains(farSources, source) && optional(source) }
	l.conditions = conditions
	return append(t.follow(s.whole(), l), s.anywhere...)
}

// enterEach gives the way through all the branches of a set operation.
func (t *Tracer) enterEach(b *bind.Block, branches []*solution, l link) []*way {
	l.conditions = t.convert(b, l.conditions, isFar)
	all := &way{}
	for _, branch := range branches {
		best := t.cheapest(t.enter(branch, l))
		if best == nil {
			return nil
		}
		all.steps = append(all.steps, best.steps...)
	}
	return []*way{all}
}
