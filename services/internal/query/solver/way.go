package solver

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Way leads from a row to the root. All of its steps have to be taken: there is one for each side of an OR, or for each
// branch of a union. A way without steps belongs to a row that cannot matter.
type Way struct{ Steps []*Step }

// A Step leads from a row to the rows of a table that meet some conditions with it. In the conditions, the columns of the row
// that it starts from are near, and those of the table are far. The last step of a route has no table, only values.
type Step struct {
	Conditions []*bound.Term
	To         *Place
	// Values are parts of the root key that the row gives.
	Values []Value
	Via    query.Construct
	// extended is set unless the step is an equality of columns that the statement, as it is written, requires of the row.
	extended bool
	// Crosses is set when the step leaves a block that a database computes as a whole.
	Crosses bool
}

// A Value fills a slot. The first slots are the columns of the root key, and the others are parts of those.
type Value struct {
	Slot int
	Term *bound.Term
}

func (s *Step) with(change func(*Step)) *Step {
	result := *s
	change(&result)
	return &result
}

// Terms lists the step's conditions and values.
func (s *Step) Terms() []*bound.Term {
	terms := slices.Clone(s.Conditions)
	for _, v := range s.Values {
		terms = append(terms, v.Term)
	}
	return terms
}

// keeping gives the step with only the conditions that pass the test. It is nil if that leaves no link to its row where it
// had one. Leaving a condition out can only add roots.
func (s *Step) keeping(test func(*bound.Term) bool) *Step {
	kept := slices.DeleteFunc(slices.Clone(s.Conditions), func(c *bound.Term) bool { return !test(c) })
	if slices.ContainsFunc(s.Conditions, HasNear) && !slices.ContainsFunc(kept, HasNear) {
		return nil
	}
	return s.with(func(s *Step) { s.Conditions = kept })
}

// each gives the way with each step replaced. It is nil if any step becomes nil.
func (w *Way) each(replace func(*Step) *Step) *Way {
	result := &Way{}
	for _, s := range w.Steps {
		if s = replace(s); s == nil {
			return nil
		}
		result.Steps = append(result.Steps, s)
	}
	return result
}

// mapWays applies way.each to alternatives, and leaves out those that become nil.
func mapWays(ways []*Way, replace func(*Step) *Step) (result []*Way) {
	for _, w := range ways {
		if w = w.each(replace); w != nil {
			result = append(result, w)
		}
	}
	return result
}

func IsNear(t *bound.Term) bool  { return t.Kind == bound.ColumnTerm && !t.Far }
func IsFar(t *bound.Term) bool   { return t.Kind == bound.ColumnTerm && t.Far }
func HasNear(t *bound.Term) bool { return t.Has(IsNear) }
func HasFar(t *bound.Term) bool  { return t.Has(IsFar) }

// ColumnsOf lists the columns of the terms that pass the test, each once.
func ColumnsOf(test func(*bound.Term) bool, terms ...*bound.Term) (columns []bound.Column) {
	for _, t := range terms {
		t.Visit(func(part *bound.Term, _ bool) {
			if test(part) && !slices.Contains(columns, part.Column) {
				columns = append(columns, part.Column)
			}
		})
	}
	return columns
}

// SourcesOf lists the sources of the columns that pass the test, each once.
func SourcesOf(test func(*bound.Term) bool, terms ...*bound.Term) (sources []*bound.Source) {
	for _, c := range ColumnsOf(test, terms...) {
		if !slices.Contains(sources, c.Source) {
			sources = append(sources, c.Source)
		}
	}
	return sources
}

// Far marks all columns of a term as far.
func Far(t *bound.Term) *bound.Term { return farBut(t, nil) }

// farBut marks the columns of a term as far, except those of one source.
func farBut(t *bound.Term, near *bound.Source) *bound.Term {
	return t.Replace(func(part *bound.Term) (*bound.Term, bool) {
		if part.Kind != bound.ColumnTerm || part.Column.Source == near {
			return nil, false
		}
		return part.Changed(func(t *bound.Term) { t.Far = true }), true
	})
}

// specialize replaces each COALESCE of equal columns by the one that the source has. For a row of that source they are the same.
func specialize(t *bound.Term, s *bound.Source) *bound.Term {
	return t.Replace(func(part *bound.Term) (*bound.Term, bool) {
		i := slices.IndexFunc(part.Args, func(arg *bound.Term) bool { return IsNear(arg) && arg.Column.Source == s })
		if !part.Shared || i < 0 || part.ConvertsToCompare() {
			return nil, false
		}
		// The result is NULL for the rows that neither side has a part in.
		return part.Args[i].InPlaceOf(part).Changed(func(t *bound.Term) { t.Converted, t.MayBeAbsent = true, true }), true
	})
}

// hasSpelledChoice reports whether a term has a COALESCE of equal columns that may spell their value differently.
func (t *Solver) hasSpelledChoice(term *bound.Term) bool {
	return term.Has(func(part *bound.Term) bool {
		return part.Shared && slices.ContainsFunc(part.Args, func(arg *bound.Term) bool {
			return slices.ContainsFunc(arg.Column.Types(), func(own model.Type) bool { return !t.Dialect.GroupsExactly(own) })
		})
	})
}

// specializeCondition is specialize for a condition. It leaves one alone that can tell the spellings of the equal columns apart.
func (t *Solver) specializeCondition(c *bound.Term, s *bound.Source) *bound.Term {
	own := specialize(c, s)
	if t.hasSpelledChoice(c) && !t.ignoresSpelling(farBut(own, s), nil) {
		return c
	}
	return own
}

// specializeValue is specialize for a part of the root key. Any spelling of a key finds its root, as long as the key has the
// collation of the columns. On SQLite a COALESCE has none.
func (t *Solver) specializeValue(term *bound.Term, s *bound.Source) *bound.Term {
	if t.hasSpelledChoice(term) && (!term.Shared || t.Dialect == query.SQLite) {
		return term
	}
	return specialize(term, s)
}

// positive marks a condition that has to be true, and not merely to have a value. More kinds then reject NULL.
func positive(t *bound.Term) *bound.Term {
	if t != nil && slices.Contains([]syntax.Op{syntax.Between, syntax.InArray, syntax.IsNotNull, syntax.And}, t.Op) {
		return t.Changed(func(t *bound.Term) { t.Strict = true })
	}
	return t
}

// required lists the sources whose columns cannot be NULL if the terms are true or have a value.
func required(terms ...*bound.Term) (sources []*bound.Source) {
	for _, t := range terms {
		t.Visit(func(part *bound.Term, strict bool) {
			if strict && (part.Kind == bound.ColumnTerm || part.Kind == bound.Element) {
				sources = append(sources, part.Column.Source)
			}
		})
	}
	return sources
}

// NeedsRealRows reports whether the terms can hold only for real rows. One that also holds for the NULLs of an outer join
// cannot be followed, since no row stands for them. side selects the columns to look at.
func NeedsRealRows(side func(*bound.Term) bool, optional func(*bound.Source) bool, terms ...*bound.Term) bool {
	real, present := true, map[*bound.Source]bool{}
	for _, t := range terms {
		t.Visit(func(part *bound.Term, strict bool) {
			absent := part.MayBeAbsent || part.Kind == bound.Element && part.Column.Source.Optional
			if absent && !strict {
				real = false
			}
			if strict && side(part) {
				present[part.Column.Source] = true
			}
		})
	}
	return real && !slices.ContainsFunc(SourcesOf(side, terms...), func(s *bound.Source) bool { return optional(s) && !present[s] })
}

// isNever reports whether a term is always NULL, or never true.
func isNever(t *bound.Term) (never bool) {
	t.Visit(func(part *bound.Term, strict bool) { never = never || strict && part.IsNull })
	return never
}

// A Pair is an equality of a near and a far column.
type Pair struct {
	Near, Far bound.Column
	// FarFirst is set when the statement has the far column on the left.
	FarFirst bool
}

func PairOf(t *bound.Term) (Pair, bool) {
	if t.Op != syntax.Equal || t.Kind != bound.Composite {
		return Pair{}, false
	}
	left, right := t.Args[0], t.Args[1]
	switch {
	case IsFar(left) && IsNear(right):
		return Pair{Near: right.Column, Far: left.Column, FarFirst: true}, true
	case IsNear(left) && IsFar(right):
		return Pair{Near: left.Column, Far: right.Column}, true
	}
	return Pair{}, false
}

// PlainPair is PairOf for an equality of two tables' columns that a query.Hop compares as the statement does.
func (t *Solver) PlainPair(condition *bound.Term) (Pair, bool) {
	p, ok := PairOf(condition)
	ok = ok && p.Near.Source.IsTable() && p.Far.Source.IsTable()
	return p, ok && t.Dialect.CanFollow(p.Near.Stored().Type, p.Far.Stored().Type)
}

// Pairs lists the conditions of a step that are plain pairs.
func (t *Solver) Pairs(s *Step) (pairs []Pair) {
	for _, c := range s.Conditions {
		if p, ok := t.PlainPair(c); ok {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// A Chain is the steps of a way along one of its forks. It ends with the root key, or at a place that repeats.
type Chain []*Step

// End gives the place that repeats at the chain's end, or nil.
func (c Chain) End() *Place { return c[len(c)-1].To }
