package solver

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A GIN index finds the arrays that hold a value, but only for the operators @> and &&. People write = ANY or unnest. So those
// conditions are repeated in a form that the index serves.

// arraySearch takes apart element = ANY (array) or element = unnest(array), where the array is a column of one side.
func arraySearch(c *bound.Term, side func(*bound.Term) bool) (array, element *bound.Term) {
	if c.Op == syntax.InArray && side(c.Args[1]) {
		return c.Args[1], c.Args[0]
	}
	if c.Op != syntax.Equal {
		return nil, nil
	}
	for i, arg := range c.Args {
		isElement := arg.Kind == bound.Element && arg.Column.Index == 0 && arg.Column.Source.Function.Name == "unnest"
		if isElement && len(arg.Args[0].Args) == 1 && side(arg.Args[0].Args[0]) {
			return arg.Args[0].Args[0], c.Args[1-i]
		}
	}
	return nil, nil
}

// widenings has the array types that hold every value of some other types, and compare it alike.
var widenings = map[string][]string{
	"text[]": {"character varying"}, "bigint[]": {"integer", "smallint"}, "integer[]": {"smallint"},
}

// IndexedSearch is arraySearch where an index can be used. cast is what has to follow an array of such elements.
func (t *Solver) IndexedSearch(c *bound.Term, side func(*bound.Term) bool) (array, element *bound.Term, cast string) {
	array, element = arraySearch(c, side)
	if t.Dialect != query.Postgres || array == nil || element.Kind != bound.ColumnTerm || element.Column.Source == array.Column.Source {
		return nil, nil, ""
	}
	held, _ := t.typeOf(element)
	holder := array.Column.Stored().Type.Name
	unsized, _, _ := strings.Cut(held.Name, "(")
	switch {
	case holder == held.Name+"[]":
		return array, element, ""
	case slices.Contains(widenings[holder], unsized):
		return array, element, "::" + holder
	}
	return nil, nil, ""
}

// containment gives the form with @> of a search among the arrays of one side, or nil.
func (t *Solver) containment(c *bound.Term, side func(*bound.Term) bool) *bound.Term {
	if search := t.JSONSearchOf(c, side); search != nil {
		return search.Condition()
	}
	array, element, cast := t.IndexedSearch(c, side)
	if array == nil {
		return nil
	}
	return bound.Compose(syntax.Test, true, "? @> ARRAY[?]"+cast, array, element)
}

// SearchesArray reports whether a read finds the rows that a step starts from by the elements of their arrays.
func (t *Solver) SearchesArray(s *Step) bool {
	return slices.ContainsFunc(s.Conditions, func(c *bound.Term) bool { return t.containment(c, IsNear) != nil })
}
