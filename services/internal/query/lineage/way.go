package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A way leads from a row to the root. All of its steps have to be taken: there is one for each side of an OR, or for each
// branch of a union. A way without steps belongs to a row that cannot matter.
type way struct{ steps []*step }

// A step leads from a row to the rows of a table that meet some conditions with it. In the conditions, the columns of the row
// that it starts from are near, and those of the table are far. The last step of a route has no table, only values.
type step struct {
	conditions []*bind.Term
	to         *place
	// values are parts of the root key that the row gives.
	values []value
	via    query.Construct
	// extended is set unless the step is an equality of columns that the statement, as it is written, requires of the row.
	extended bool
	// crosses is set when the step leaves a block that a database computes as a whole.
	crosses bool
}

// A value fills a slot. The first slots are the columns of the root key, and the others are parts of those.
type value struct {
	slot int
	term *bind.Term
}

func (s *step) with(change func(*step)) *step {
	result := *s
	change(&result)
	return &result
}

// terms lists the step's conditions and values.
func (s *step) terms() []*bind.Term {
	terms := slices.Clone(s.conditions)
	for _, v := range s.values {
		terms = append(terms, v.term)
	}
	return terms
}

// keeping gives the step with only the conditions that pass the test. It is nil if that leaves no link to its row where it
// had one. Leaving a condition out can only add roots.
func (s *step) keeping(test func(*bind.Term) bool) *step {
	kept := slices.DeleteFunc(slices.Clone(s.conditions), func(c *bind.Term) bool { return !test(c) })
	if slices.ContainsFunc(s.conditions, hasNear) && !slices.ContainsFunc(kept, hasNear) {
		return nil
	}
	return s.with(func(s *step) { s.conditions = kept })
}

// each gives the way with each step replaced. It is nil if any step becomes nil.
func (w *way) each(replace func(*step) *step) *way {
	result := &way{}
	for _, s := range w.steps {
		if s = replace(s); s == nil {
			return nil
		}
		result.steps = append(result.steps, s)
	}
	return result
}

// mapWays applies way.each to alternatives, and leaves out those that become nil.
func mapWays(ways []*way, replace func(*step) *step) (result []*way) {
	for _, w := range ways {
		if w = w.each(replace); w != nil {
			result = append(result, w)
		}
	}
	return result
}

func isNear(t *bind.Term) bool  { return t.Kind == bind.ColumnTerm && !t.Far }
func isFar(t *bind.Term) bool   { return t.Kind == bind.ColumnTerm && t.Far }
func hasNear(t *bind.Term) bool { return t.Has(isNear) }
func hasFar(t *bind.Term) bool  { return t.Has(isFar) }

// columnsOf lists the columns of the terms that pass the test, each once.
func columnsOf(test func(*bind.Term) bool, terms ...*bind.Term) (columns []bind.Column) {
	for _, t := range terms {
		t.Visit(func(part *bind.Term, _ bool) {
			if test(part) && !slices.Contains(columns, part.Column) {
				columns = append(columns, part.Column)
			}
		})
	}
	return columns
}

// sourcesOf lists the sources of the columns that pass the test, each once.
func sourcesOf(test func(*bind.Term) bool, terms ...*bind.Term) (sources []*bind.Source) {
	for _, c := range columnsOf(test, terms...) {
		if !slices.Contains(sources, c.Source) {
			sources = append(sources, c.Source)
		}
	}
	return sources
}

// far marks all columns of a term as far.
func far(t *bind.Term) *bind.Term { return farBut(t, nil) }

// farBut marks the columns of a term as far, except those of one source.
func farBut(t *bind.Term, near *bind.Source) *bind.Term {
	return t.Replace(func(part *bind.Term) (*bind.Term, bool) {
		if part.Kind != bind.ColumnTerm || part.Column.Source == near {
			return nil, false
		}
		return part.Changed(func(t *bind.Term) { t.Far = true }), true
	})
}

// specialize replaces each COALESCE of equal columns by the one that the source has. For a row of that source they are the same.
func specialize(t *bind.Term, s *bind.Source) *bind.Term {
	return t.Replace(func(part *bind.Term) (*bind.Term, bool) {
		i := slices.IndexFunc(part.Args, func(arg *bind.Term) bool { return isNear(arg) && arg.Column.Source == s })
		if !part.Shared || i < 0 || part.ConvertsToCompare() {
			return nil, false
		}
		// The result is NULL for the rows that neither side has a part in.
		return part.Args[i].InPlaceOf(part).Changed(func(t *bind.Term) { t.Converted, t.MayBeAbsent = true, true }), true
	})
}

// hasSpelledChoice reports whether a term has a COALESCE of equal columns that may spell their value differently.
func (t *Tracer) hasSpelledChoice(term *bind.Term) bool {
	return term.Has(func(part *bind.Term) bool {
		return part.Shared && slices.ContainsFunc(part.Args, func(arg *bind.Term) bool {
			return slices.ContainsFunc(arg.Column.Types(), func(own model.Type) bool { return !t.Dialect.GroupsExactly(own) })
		})
	})
}

// specializeCondition is specialize for a condition. It leaves one alone that can tell the spellings of the equal columns apart.
func (t *Tracer) specializeCondition(c *bind.Term, s *bind.Source) *bind.Term {
	own := specialize(c, s)
	if t.hasSpelledChoice(c) && !t.ignoresSpelling(farBut(own, s), nil) {
		return c
	}
	return own
}

// specializeValue is specialize for a part of the root key. Any spelling of a key finds its root, as long as the key has the
// collation of the columns. On SQLite a COALESCE has none.
func (t *Tracer) specializeValue(term *bind.Term, s *bind.Source) *bind.Term {
	if t.hasSpelledChoice(term) && (!term.Shared || t.Dialect == query.SQLite) {
		return term
	}
	return specialize(term, s)
}

// positive marks a condition that has to be true, and not merely to have a value. More kinds then reject NULL.
func positive(t *bind.Term) *bind.Term {
	if t != nil && slices.Contains([]syntax.Op{syntax.Between, syntax.InArray, syntax.IsNotNull, syntax.And}, t.Op) {
		return t.Changed(func(t *bind.Term) { t.Strict = true })
	}
	return t
}

// required lists the sources whose columns cannot be NULL if the terms are true or have a value.
func required(terms ...*bind.Term) (sources []*bind.Source) {
	for _, t := range terms {
		t.Visit(func(part *bind.Term, strict bool) {
			if strict && (part.Kind == bind.ColumnTerm || part.Kind == bind.Element) {
				sources = append(sources, part.Column.Source)
			}
		})
	}
	return sources
}

// needsRealRows reports whether the terms can hold only for real rows. One that also holds for the NULLs of an outer join
// cannot be followed, since no row stands for them. side selects the columns to look at.
func needsRealRows(side func(*bind.Term) bool, optional func(*bind.Source) bool, terms ...*bind.Term) bool {
	real, present := true, map[*bind.Source]bool{}
	for _, t := range terms {
		t.Visit(func(part *bind.Term, strict bool) {
			absent := part.MayBeAbsent || part.Kind == bind.Element && part.Column.Source.Optional
			if absent && !strict {
				real = false
			}
			if strict && side(part) {
				present[part.Column.Source] = true
			}
		})
	}
	return real && !slices.ContainsFunc(sourcesOf(side, terms...), func(s *bind.Source) bool { return optional(s) && !present[s] })
}

// isNever reports whether a term is always NULL, or never true.
func isNever(t *bind.Term) (never bool) {
	t.Visit(func(part *bind.Term, strict bool) { never = never || strict && part.IsNull })
	return never
}

// A pair is an equality of a near and a far column.
type pair struct {
	near, far bind.Column
	// farFirst is set when the statement has the far column on the left.
	farFirst bool
}

func pairOf(t *bind.Term) (pair, bool) {
	if t.Op != syntax.Equal || t.Kind != bind.Composite {
		return pair{}, false
	}
	left, right := t.Args[0], t.Args[1]
	switch {
	case isFar(left) && isNear(right):
		return pair{near: right.Column, far: left.Column, farFirst: true}, true
	case isNear(left) && isFar(right):
		return pair{near: left.Column, far: right.Column}, true
	}
	return pair{}, false
}

// plainPair is pairOf for an equality of two tables' columns that a query.Hop compares as the statement does.
func (t *Tracer) plainPair(condition *bind.Term) (pair, bool) {
	p, ok := pairOf(condition)
	ok = ok && p.near.Source.IsTable() && p.far.Source.IsTable()
	return p, ok && t.Dialect.CanFollow(p.near.Stored().Type, p.far.Stored().Type)
}
