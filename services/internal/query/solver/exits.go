package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file carries a block's exits from its outputs to its sources.

// substitute replaces the columns of one side, which are outputs of a SELECT, by their terms. It gives nil if one has none, or
// if they are not all terms of one row.
func substitute(term *bound.Term, side func(*bound.Term) bool, b *bound.Block) *bound.Term {
	term = term.Replace(func(part *bound.Term) (*bound.Term, bool) {
		if !side(part) {
			return nil, false
		}
		if part.Column.Index >= len(b.Outputs) || b.Outputs[part.Column.Index].Term.HasClock() {
			return nil, true
		}
		value := b.Outputs[part.Column.Index].Term.InPlaceOf(part)
		if part.Far {
			value = Far(value)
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
func (t *Solver) convert(b *bound.Block, conditions []*bound.Term, side func(*bound.Term) bool) (converted []*bound.Term) {
	for _, c := range conditions {
		if t.branchesAgree(b, ColumnsOf(convertible(side), c)) {
			converted = append(converted, markConverted(c, side))
		}
	}
	return converted
}

// convertible narrows a side to the columns whose type bears on what they equal. An Unconverted key equals only itself in any branch.
func convertible(side func(*bound.Term) bool) func(*bound.Term) bool {
	return func(part *bound.Term) bool { return side(part) && !part.Unconverted }
}

func markConverted(term *bound.Term, side func(*bound.Term) bool) *bound.Term {
	return term.Replace(func(part *bound.Term) (*bound.Term, bool) {
		return part.Changed(func(t *bound.Term) { t.Converted = true }), side(part)
	})
}

func (t *Solver) branchesAgree(b *bound.Block, columns []bound.Column) bool {
	return !slices.ContainsFunc(columns, func(c bound.Column) bool {
		if c.Index >= len(b.Outputs) {
			return true
		}
		types := b.Outputs[c.Index].Types()
		return slices.ContainsFunc(types, func(other model.Type) bool { return !t.Dialect.ComparesAlike(types[0], other) })
	})
}

// intoBranches gives the exits of each branch of a set operation.
func (t *Solver) intoBranches(b *bound.Block, exits []*Way) []*Way {
	return mapWays(exits, func(s *Step) *Step {
		s = s.keeping(func(c *bound.Term) bool { return t.branchesAgree(b, ColumnsOf(convertible(IsNear), c)) })
		if s == nil {
			return nil
		}
		s.Conditions = t.convert(b, s.Conditions, IsNear)
		s.Crosses = s.Crosses || b.Parent != nil
		s.Values = slices.Clone(s.Values)
		for i, v := range s.Values {
			// Elsewhere a route casts the key to its type.
			if t.Dialect == query.SQLite && !t.branchesAgree(b, ColumnsOf(convertible(IsNear), v.Term)) {
				return nil
			}
			s.Values[i].Term = markConverted(v.Term, IsNear)
		}
		return s
	})
}

// Merges reports whether one row of a block's sources can affect the result that others give.
func Merges(b *bound.Block) bool {
	return b.Aggregated || b.Windows != nil || b.Distinct || b.DistinctOn != nil
}

func hasFullJoin(j *bound.Join) bool {
	return j != nil && j.Left != nil && (j.Kind == syntax.Full || hasFullJoin(j.Left) || hasFullJoin(j.Right))
}

// intoSelect rewrites a SELECT's exits in terms of its sources.
func (t *Solver) intoSelect(b *bound.Block, exits []*Way) (result []*Way) {
	// A level's own groups are narrowed by the statement that reads it.
	crosses := hasFullJoin(b.From) || b.Parent != nil && Merges(b)
	for _, w := range exits {
		rewritten := w.each(func(s *Step) *Step {
			s = s.keeping(func(c *bound.Term) bool { return substitute(c, IsNear, b) != nil })
			if s == nil {
				return nil
			}
			s.Crosses = s.Crosses || crosses
			for i, c := range s.Conditions {
				s.Conditions[i] = substitute(c, IsNear, b)
			}
			s.Values = slices.Clone(s.Values)
			for i, v := range s.Values {
				if s.Values[i].Term = substitute(v.Term, IsNear, b); s.Values[i].Term == nil {
					return nil
				}
			}
			return onOneRow(s)
		})
		if rewritten != nil {
			rewritten.Steps = slices.DeleteFunc(rewritten.Steps, func(s *Step) bool { return slices.ContainsFunc(s.Terms(), isNever) })
			result = append(result, rewritten)
		}
	}
	return result
}

// assign gives each source the exits that it can take by itself.
func (t *Solver) assign(s *Solution, exits []*Way, present []*bound.Source) map[*bound.Source][]*Way {
	assigned := map[*bound.Source][]*Way{}
	optional := s.joins.optionalIn(nil)
	for _, w := range slices.Concat(exits, t.unfoldKeys(s, exits)) {
		var terms []*bound.Term
		for _, step := range w.Steps {
			terms = append(terms, step.Terms()...)
		}
		if !slices.ContainsFunc(terms, HasNear) {
			if NeedsRealRows(IsNear, optional, terms...) {
				s.anywhere = append(s.anywhere, w)
			}
			continue
		}
		taken := false
		for _, source := range SourcesOf(IsNear, terms...) {
			own := w.each(func(step *Step) *Step { return t.restrictTo(step, source, optional) })
			if own != nil && source.Block == s.block {
				assigned[source], taken = append(assigned[source], own), true
			}
		}
		if !taken && len(w.Steps) == 1 && w.Steps[0].Values != nil {
			source, ways := t.spread(s, w.Steps[0], present)
			assigned[source] = append(assigned[source], ways...)
		}
	}
	return assigned
}

// restrictTo gives a step with the conditions that read only one source. It is nil unless that source has all its values.
func (t *Solver) restrictTo(s *Step, source *bound.Source, optional func(*bound.Source) bool) *Step {
	isOwn := func(terms ...*bound.Term) bool {
		return !slices.ContainsFunc(SourcesOf(IsNear, terms...), func(other *bound.Source) bool { return other != source }) &&
			NeedsRealRows(IsNear, optional, terms...)
	}
	s = s.keeping(func(c *bound.Term) bool { return isOwn(t.specializeCondition(c, source)) })
	if s == nil {
		return nil
	}
	for i, c := range s.Conditions {
		s.Conditions[i] = t.specializeCondition(c, source)
	}
	s.Values = slices.Clone(s.Values)
	var values []*bound.Term
	for i, v := range s.Values {
		s.Values[i].Term = t.specializeValue(v.Term, source)
		values = append(values, s.Values[i].Term)
	}
	if !isOwn(values...) {
		return nil
	}
	return s
}

// spread handles a root key whose parts come from several sources. One of them gives its part, and the route goes on through
// the current rows to the others. If a row of those others changes too, nothing leads to the old key any more. So those rows
// become the route's Lookups, whose changes refresh every document.
func (t *Solver) spread(s *Solution, last *Step, present []*bound.Source) (*bound.Source, []*Way) {
	var values []*bound.Term
	for _, v := range last.Values {
		values = append(values, v.Term)
	}
	candidates := slices.DeleteFunc(SourcesOf(IsNear, values...), func(source *bound.Source) bool {
		return slices.Contains(SourcesOf(IsNear, last.Conditions...), source)
	})
	isForeign := func(source *bound.Source) bool { return source.Block != s.block || source.IsSubquery() }
	if t.Strict || len(candidates) == 0 || slices.ContainsFunc(candidates, isForeign) ||
		!NeedsRealRows(IsNear, s.joins.optionalIn(nil), values...) {
		return nil, nil
	}
	first := s.block.Driver(candidates)
	var own []Value
	rest := last.with(func(s *Step) { s.Values = slices.Clone(s.Values) })
	for i, v := range rest.Values {
		rest.Values[i].Term = t.takeParts(v.Term, first, &own)
	}
	onward := NewSolution(s.block)
	onward.around = s.around
	t.solveSelect(onward, []*Way{{Steps: []*Step{rest}}}, present)
	p := onward.place(first)
	ways := p.exits
	if p.Way != nil {
		ways = []*Way{p.Way}
	}
	return first, mapWays(ways, func(s *Step) *Step {
		return s.with(func(s *Step) { s.Values = slices.Concat(own, s.Values) })
	})
}

// takeParts moves the parts of a term that read only one source into slots, and leaves placeholders.
func (t *Solver) takeParts(term *bound.Term, source *bound.Source, taken *[]Value) *bound.Term {
	tolerant := map[*bound.Term]bool{}
	term.Visit(func(part *bound.Term, strict bool) { tolerant[part] = tolerant[part] || !strict })
	return term.Replace(func(part *bound.Term) (*bound.Term, bool) {
		isValue := part.Op < syntax.Row || part.Op == syntax.Case
		if !isValue || HasFar(part) || !slices.Equal(SourcesOf(IsNear, part), []*bound.Source{source}) {
			return nil, false
		}
		if tolerant[part] {
			part = bound.Compose(syntax.Value, false, "?", part)
		}
		*taken = append(*taken, Value{Slot: t.SlotCount, Term: part})
		t.SlotCount++
		placeholder := Far(bound.Leaf(bound.Column{Source: t.Slots, Index: t.SlotCount - 1}))
		return placeholder.Changed(func(t *bound.Term) { t.Converted = true }), true
	})
}
