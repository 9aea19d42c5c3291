package bound

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Scope is what a name can stand for at some place in a statement.
type Scope struct {
	Outer   *Scope
	Sources []*Source
	// Labels holds the select list by label, in places where the dialect lets a name refer to a label if no column matches.
	Labels map[string]*Output
}

// A Reference is what a name stands for: a column, the first of several columns that is not NULL, or an output.
type Reference struct {
	Column    Column
	Coalesced []Column
	Output    *Output
	// RolledUp is set when a ROLLUP may put NULL in the column's place.
	RolledUp bool
}

// RollsUp reports whether a column of the block is read after a ROLLUP that may replace it by NULL.
func (b *Block) RollsUp(ref *syntax.Column) bool {
	if !b.HasRollup || b.Filtering {
		return false
	}
	return !slices.ContainsFunc(b.Query.Select.GroupBy, func(term syntax.Expr) bool {
		plain, ok := term.(*syntax.Column)
		return ok && plain.Name == ref.Name && slices.Equal(plain.Qualifier, ref.Qualifier)
	})
}

// Plain returns the column that an expression refers to, if the expression is only a column reference.
func (b *Block) Plain(e syntax.Expr) (Column, bool) {
	ref, _ := e.(*syntax.Column)
	c := b.Resolved[ref].Column
	return c, c.Source != nil
}

// NoteShadowed marks the columns of the outer scopes that an unqualified name stands for if the database does not give the
// column that was found this name. That depends on the type of a function's rows, and on whether names ignore case.
func (s *Scope) NoteShadowed(ref *syntax.Column, found Column) {
	certain := found.Source.Function == nil && !found.Source.Unnamed[found.Index] && found.Name() == ref.Name
	if inner := found.Output(); inner != nil && !inner.Plain {
		certain = false // Its label may be our guess at the name that the database gives an expression.
	}
	if certain || len(ref.Qualifier) > 0 {
		return
	}
	for outer := s.Outer; outer != nil; outer = outer.Outer {
		for _, source := range outer.Sources {
			if c, ok := source.Find(ref.Name); ok {
				source.Shadowed = append(source.Shadowed, c)
			}
		}
	}
}

// NotePossible records an unqualified name as a possible column of every source in scope. It does so only if the columns
// of one of those sources are unknown.
func (s *Scope) NotePossible(name string) {
	inDoubt := false
	for at := s; at != nil; at = at.Outer {
		inDoubt = inDoubt || slices.ContainsFunc(at.Sources, func(source *Source) bool { return source.Open })
	}
	for at := s; at != nil && inDoubt; at = at.Outer {
		for _, source := range at.Sources {
			source.Possible = append(source.Possible, name)
		}
	}
}
