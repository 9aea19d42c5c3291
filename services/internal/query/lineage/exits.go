package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file carries a block's exits from its outputs to its sources.

// substitute replaces the columns of one side, which are outputs of a SELECT, by their terms. It gives nil if one has none, or
// if they are not all terms of one row.
func substitute(term *bind.Term, side func(*bind.Term) bool, b *bind.Block) *bind.Term {
	term = term.Replace(func(part *bind.Term) (*bind.Term, bool) {
		if !side(part) {
			return nil, false
		}
		if part.Column.Index >= len(b.Outputs) || b.Outputs[part.Column.Index].Term.HasClock() {
			return nil, true
		}
		value := b.Outputs[part.Column.Index].Term.InPlaceOf(part)
		if part.Far {
			value = far(value)
		}
		return value, true
	})
	if !holdForOneRow(term) {
		return nil
	}
	return term
}

// convert marks the columns of one side as having passed through a set operation. It leaves out the conditions on a column
// whose branches compare differently, since each would then not compare as their common result does.
func (t *Tracer) convert(b *bind.Block, conditions []*bind.Term, side func(*bind.Term) bool) (converted []*bind.Term) {
	for _, c := range conditions {
		if t.branchesAgree(b, columnsOf(side, c)) {
			converted = append(converted, markConverted(c, side))
		}
	}
	return converted
}

func markConverted(term *bind.Term, side func(*bind.Term) bool) *bind.Term {
	return term.Replace(func(part *bind.Term) (*bind.Term, bool) {
		return part.Changed(func(t *bind.Term) { t.Converted = true }), side(part)
	})
}

func (t *Tracer) branchesAgree(b *bind.Block, columns []bind.Column) bool {
	return !slices.ContainsFunc(columns, func(c bind.Column) bool {
		if c.Index >= len(b.Outputs) {
			return true
		}
		types := b.Outputs[c.Index].Types()
		return slices.ContainsFunc(types, func(other model.Type) bool { return !t.Dialect.ComparesAlike(types[0], other) })
	})
}

// intoBranches gives the exits of each branch of a set operation.
func (t *Tracer) intoBranches(b *bind.Block, exits []*way) []*way {
	return mapWays(exits, func(s *step) *step {
		s = s.keeping(func(c *bind.Term) bool { return t.branchesAgree(b, columnsOf(isNear, c)) })
		if s == nil {
			return nil
		}
		s.conditions = t.convert(b, s.conditions, isNear)
		s.crosses = s.crosses || b.Parent != nil
		s.values = slices.Clone(s.values)
		for i, v := range s.values {
			// Elsewhere a route casts the key to its type.
			if t.Dialect == query.SQLite && !t.branchesAgree(b, columnsOf(isNear, v.term)) {
				return nil
			}
			s.values[i].term = markConverted(v.term, isNear)
		}
		return s
	})
}

// merges reports whether one row of a block's sources can affect the result that others give.
func merges(b *bind.Block) bool {
	return b.Aggregated || b.Windows != nil || b.Distinct || b.DistinctOn != nil
}

func hasFullJoin(j *bind.Join) bool {
	return j != nil && j.Left != nil && (j.Kind == syntax.Full || hasFullJoin(j.Left) || hasFullJoin(j.Right))
}

// intoSelect rewrites a SELECT's exits in terms of its sources.
func (t *Tracer) intoSelect(b *bind.Block, exits []*way) (result []*way) {
	// A level's own groups are narrowed by the statement that reads it.
	crosses := hasFullJoin(b.From) || b.Parent != nil && merges(b)
	for _, w := range exits {
		rewritten := w.each(func(s *step) *step {
			s = s.keeping(func(c *bind.Term) bool { return substitute(c, isNear, b) != nil })
			if s == nil {
				return nil
			}
			s.crosses = s.crosses || crosses
			for i, c := range s.conditions {
				s.conditions[i] = substitute(c, isNear, b)
			}
			s.values = slices.Clone(s.values)
			for i, v := range s.values {
				if s.values[i].term = substitute(v.term, isNear, b); s.values[i].term == nil {
					return nil
				}
			}
			return onOneRow(s)
		})
		if rewritten != nil {
			rewritten.steps = slices.DeleteFunc(rewritten.steps, func(s *step) bool { return slices.ContainsFunc(s.terms(), isNever) })
			result = append(result, rewritten)
		}
	}
	return result
}

// assign gives each source the exits that it can take by itself.
func (t *Tracer) assign(s *solution, exits []*way, present []*bind.Source) map[*bind.Source][]*way {
	assigned := map[*bind.Source][]*way{}
	optional := s.joins.optionalIn(nil)
	for _, w := range slices.Concat(exits, t.unfoldKeys(s, exits)) {
		var terms []*bind.Term
		for _, step := range w.steps {
			terms = append(terms, step.terms()...)
		}
		if !slices.ContainsFunc(terms, hasNear) {
			if needsRealRows(isNear, optional, terms...) {
				s.anywhere = append(s.anywhere, w)
			}
			continue
		}
		taken := false
		for _, source := range sourcesOf(isNear, terms...) {
			own := w.each(func(step *step) *step { return t.restrictTo(step, source, optional) })
			if own != nil && source.Block == s.block {
				assigned[source], taken = append(assigned[source], own), true
			}
		}
		if !taken && len(w.steps) == 1 && w.steps[0].values != nil {
			source, ways := t.spread(s, w.steps[0], present)
			assigned[source] = append(assigned[source], ways...)
		}
	}
	return assigned
}

// restrictTo gives a step with the conditions that read only one source. It is nil unless that source has all its values.
func (t *Tracer) restrictTo(s *step, source *bind.Source, optional func(*bind.Source) bool) *step {
	isOwn := func(terms ...*bind.Term) bool {
		return !slices.ContainsFunc(sourcesOf(isNear, terms...), func(other *bind.Source) bool { return other != source }) &&
			needsRealRows(isNear, optional, terms...)
	}
	s = s.keeping(func(c *bind.Term) bool { return isOwn(t.specializeCondition(c, source)) })
	if s == nil {
		return nil
	}
	for i, c := range s.conditions {
		s.conditions[i] = t.specializeCondition(c, source)
	}
	s.values = slices.Clone(s.values)
	var values []*bind.Term
	for i, v := range s.values {
		s.values[i].term = t.specializeValue(v.term, source)
		values = append(values, s.values[i].term)
	}
	if !isOwn(values...) {
		return nil
	}
	return s
}

// spread handles a root key whose parts come from several sources. One of them gives its part, and the route goes on through
// the current rows to the others. If a row of those others changes too, nothing leads to the old key any more. So those rows
// become the route's Lookups, whose changes refresh every document.
func (t *Tracer) spread(s *solution, last *step, present []*bind.Source) (*bind.Source, []*way) {
	var values []*bind.Term
	for _, v := range last.values {
		values = append(values, v.term)
	}
	candidates := slices.DeleteFunc(sourcesOf(isNear, values...), func(source *bind.Source) bool {
		return slices.Contains(sourcesOf(isNear, last.conditions...), source)
	})
	isForeign := func(source *bind.Source) bool { return source.Block != s.block || source.IsSubquery() }
	if t.Strict || len(candidates) == 0 || slices.ContainsFunc(candidates, isForeign) ||
		!needsRealRows(isNear, s.joins.optionalIn(nil), values...) {
		return nil, nil
	}
	first := s.block.Driver(candidates)
	var own []value
	rest := last.with(func(s *step) { s.values = slices.Clone(s.values) })
	for i, v := range rest.values {
		rest.values[i].term = t.takeParts(v.term, first, &own)
	}
	onward := newSolution(s.block)
	onward.around = s.around
	t.solveSelect(onward, []*way{{steps: []*step{rest}}}, present)
	p := onward.place(first)
	ways := p.exits
	if p.way != nil {
		ways = []*way{p.way}
	}
	return first, mapWays(ways, func(s *step) *step {
		return s.with(func(s *step) { s.values = slices.Concat(own, s.values) })
	})
}

// takeParts moves the parts of a term that read only one source into slots, and leaves placeholders.
func (t *Tracer) takeParts(term *bind.Term, source *bind.Source, taken *[]value) *bind.Term {
	tolerant := map[*bind.Term]bool{}
	term.Visit(func(part *bind.Term, strict bool) { tolerant[part] = tolerant[part] || !strict })
	return term.Replace(func(part *bind.Term) (*bind.Term, bool) {
		isValue := part.Op < syntax.Row || part.Op == syntax.Case
		if !isValue || hasFar(part) || !slices.Equal(sourcesOf(isNear, part), []*bind.Source{source}) {
			return nil, false
		}
		if tolerant[part] {
			part = bind.Compose(syntax.Value, false, "?", part)
		}
		*taken = append(*taken, value{slot: t.slotCount, term: part})
		t.slotCount++
		placeholder := far(bind.Leaf(bind.Column{Source: t.slots, Index: t.slotCount - 1}))
		return placeholder.Changed(func(t *bind.Term) { t.Converted = true }), true
	})
}
