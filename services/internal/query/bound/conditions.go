package bound

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Clause is an ON, WHERE or HAVING clause, or anything else that decides which rows a block has.
type Clause struct {
	// Governs lists the sources whose rows it keeps or drops.
	Governs []*Source
	// DecidesAll is set when its outcome depends on every source that it governs, named or not.
	DecidesAll bool
	Uses       Uses
}

// A Condition is one conjunct of an ON, USING or WHERE clause.
type Condition struct {
	// Join is nil in a WHERE clause.
	Join *Join
	// Term is nil if the condition is none. For x IN (SELECT y …) it is x = y, where y is a column of the subquery's source.
	Term *Term
	// Requires is the subquery that has to have a row, if the conjunct is an EXISTS or an IN.
	Requires *Source
	// Alternatives has the conjuncts of each side of an OR that is no Term, as one with a subquery is.
	Alternatives [][]*Condition
	Uses         Uses

	Expr syntax.Expr
	// Left and Right are the two sides of a column of USING.
	Left, Right Reference
}

// Governed lists the sources of the block whose rows count only where the condition holds.
func (c *Condition) Governed(b *Block) []*Source {
	if c.Join == nil {
		return b.Sources
	}
	return c.Join.Governed(c.Join.Kind)
}

// Conjuncts splits an expression at AND.
func Conjuncts(e syntax.Expr) []syntax.Expr {
	and, ok := e.(*syntax.Operation)
	if !ok || and.Op != syntax.And {
		return []syntax.Expr{e}
	}
	var all []syntax.Expr
	for _, arg := range and.Args {
		all = append(all, Conjuncts(arg)...)
	}
	return all
}

// Members returns the values of a row constructor, or else the expression alone.
func Members(e syntax.Expr) []syntax.Expr {
	if row, ok := e.(*syntax.Operation); ok && row.Op == syntax.Row {
		return row.Args
	}
	return []syntax.Expr{e}
}

func (r Reference) Columns() []Column {
	if r.Coalesced != nil {
		return r.Coalesced
	}
	return []Column{r.Column}
}

// NoteNotNull marks the columns that a block's WHERE keeps from being NULL.
func (b *Block) NoteNotNull(where syntax.Expr) {
	for _, conjunct := range Conjuncts(where) {
		if test, ok := conjunct.(*syntax.Operation); ok && test.Op == syntax.IsNotNull {
			if c, ok := b.Plain(test.Args[0]); ok && c.Source.Block == b {
				c.Source.NotNull[c.Index] = true
			}
		}
	}
}

// MakeConditions gives the block's conditions their terms. A comparison of rows becomes a condition for each pair of values.
func (b *Block) MakeConditions() {
	written := b.Conditions
	b.Conditions = nil
	for _, c := range written {
		for _, part := range b.conditionParts(c) {
			b.Conditions = append(b.Conditions, part)
			b.noteEqual(part)
		}
	}
}

func (b *Block) conditionParts(c *Condition) (parts []*Condition) {
	for _, term := range b.conditionTerms(c) {
		part := *c
		part.Term = term
		if or, ok := c.Expr.(*syntax.Operation); ok && or.Op == syntax.Or && term == nil && !b.Strict {
			for _, side := range or.Args {
				var all []*Condition
				for _, conjunct := range Conjuncts(side) {
					all = append(all, b.conditionParts(&Condition{Join: c.Join, Expr: conjunct})...)
				}
				part.Alternatives = append(part.Alternatives, all)
			}
		}
		parts = append(parts, &part)
	}
	return parts
}

func (b *Block) conditionTerms(c *Condition) []*Term {
	var lefts, rights []*Term
	switch e := c.Expr.(type) {
	case nil:
		return []*Term{Equal(b.referenceTerm(c.Left), b.referenceTerm(c.Right))}
	case *syntax.Subquery:
		if e.Kind != syntax.In && e.Kind != syntax.Exists {
			return []*Term{b.Term(e)}
		}
		c.Requires = b.SubquerySources[e]
		if e.Kind == syntax.In {
			lefts = b.Terms(Members(e.Left))
			for _, column := range c.Requires.AllColumns() {
				rights = append(rights, Leaf(column))
			}
		}
	case *syntax.Operation:
		if e.Op != syntax.Equal || len(Members(e.Args[0])) == 1 {
			return []*Term{b.Term(e)}
		}
		lefts, rights = b.Terms(Members(e.Args[0])), b.Terms(Members(e.Args[1]))
	default:
		return []*Term{b.Term(e)}
	}
	if len(lefts) != len(rights) || lefts == nil {
		return []*Term{nil}
	}
	terms := make([]*Term, len(lefts))
	for i := range terms {
		terms[i] = Equal(lefts[i], rights[i])
	}
	return terms
}

// noteEqual records that a join equates a column of its left side with one of its right. Wherever two columns that are linked
// by such equalities both have a value, it is the same. So a COALESCE of them equals each that is not NULL.
func (b *Block) noteEqual(c *Condition) {
	if c.Join == nil || c.Term == nil || c.Term.Op != syntax.Equal {
		return
	}
	left, right := b.equalTo(c.Term.Args[0]), b.equalTo(c.Term.Args[1])
	within := func(columns []Column, side *Join) bool {
		return columns != nil && !slices.ContainsFunc(columns, func(c Column) bool { return !slices.Contains(side.Sources, c.Source) })
	}
	if !within(left, c.Join.Left) {
		left, right = right, left
	}
	all := slices.Concat(left, right)
	if within(left, c.Join.Left) && within(right, c.Join.Right) && compareAlike(all) {
		for _, column := range all {
			b.Equal[column] = all
		}
	}
}

// equalTo gives the columns that a term is known to equal, if it is a column or a COALESCE of equal ones.
func (b *Block) equalTo(t *Term) []Column {
	switch {
	case t.Shared:
		return b.equalTo(t.Args[0])
	case t.Kind != ColumnTerm:
		return nil
	case b.Equal[t.Column] != nil:
		return b.Equal[t.Column]
	}
	return []Column{t.Column}
}

func compareAlike(columns []Column) bool {
	var types []model.Type
	for _, c := range columns {
		types = append(types, c.Types()...)
	}
	return !slices.ContainsFunc(types, func(t model.Type) bool { return !columns[0].Source.Dialect.ComparesAlike(t, types[0]) })
}
