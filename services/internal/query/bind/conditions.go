package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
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

	expr syntax.Expr
	// left and right are the two sides of a column of USING.
	left, right reference
}

// Governed lists the sources of the block whose rows count only where the condition holds.
func (c *Condition) Governed(b *Block) []*Source {
	if c.Join == nil {
		return b.Sources
	}
	return c.Join.Governed(c.Join.Kind)
}

// conjuncts splits an expression at AND.
func conjuncts(e syntax.Expr) []syntax.Expr {
	and, ok := e.(*syntax.Operation)
	if !ok || and.Op != syntax.And {
		return []syntax.Expr{e}
	}
	var all []syntax.Expr
	for _, arg := range and.Args {
		all = append(all, conjuncts(arg)...)
	}
	return all
}

// members returns the values of a row constructor, or else the expression alone.
func members(e syntax.Expr) []syntax.Expr {
	if row, ok := e.(*syntax.Operation); ok && row.Op == syntax.Row {
		return row.Args
	}
	return []syntax.Expr{e}
}

// bindFilters binds a block's ON and WHERE clauses.
func (b *binder) bindFilters(at place) {
	block := at.block
	block.filtering = true
	b.bindOn(block.From, at)
	if where := block.Query.Select.Where; where != nil {
		b.Constructs[query.Where] = true
		at.effect = Keeps
		b.bindClause(where, nil, Clause{Governs: block.Sources, Uses: NewUses()}, at)
		block.noteNotNull(where)
	}
	block.filtering = false
}

func (b *binder) bindOn(j *Join, at place) {
	if j == nil || j.written == nil {
		return
	}
	b.bindOn(j.Left, at)
	b.bindOn(j.Right, at)
	if j.written.On == nil {
		return
	}
	// Only SQLite lets a condition name a table outside its own join.
	if b.Dialect != query.SQLite {
		at.scope = &scope{outer: at.scope.outer, sources: j.Sources}
	}
	clause := j.clause()
	if !slices.ContainsFunc(clause.Governs, func(s *Source) bool { return s.Optional }) {
		at.effect = Keeps
	}
	b.bindClause(j.written.On, j, clause, at)
}

func (b *binder) bindClause(e syntax.Expr, j *Join, clause Clause, at place) {
	block := at.block
	for _, conjunct := range conjuncts(e) {
		c := &Condition{Join: j, Uses: NewUses(), expr: conjunct}
		b.walk(conjunct, place{block: block, scope: at.scope, uses: c.Uses, effect: at.effect, unknownIsFalse: true})
		clause.Uses.Include(c.Uses)
		block.Conditions = append(block.Conditions, c)
	}
	at.uses.Include(clause.Uses)
	block.Clauses = append(block.Clauses, clause)
}

// bindUsing binds the columns of a USING clause. It runs before any name is resolved, since USING merges two columns into one.
func (b *binder) bindUsing(j *Join, names []string, block *Block) {
	if names == nil {
		return
	}
	t, clause := block.setting.text, j.clause()
	for _, name := range names {
		ref := &syntax.Column{Span: j.written.Span, Name: name}
		left, _ := b.among(t, ref, j.Left.Sources)
		right, _ := b.among(t, ref, j.Right.Sources)
		if left.Source == nil || right.Source == nil {
			b.suspect(t, ref.Start, model.SQLError.Issue("the two sides of this join do not both have a column %q", syntax.Excerpt(name)))
			continue
		}
		c := &Condition{Join: j, Uses: NewUses(), left: merging(left), right: merging(right)}
		all := slices.Concat(c.left.columns(), c.right.columns())
		for _, column := range all {
			c.Uses.read(column)
		}
		clause.Uses.Include(c.Uses)
		block.Conditions = append(block.Conditions, c)
		j.using = append(j.using, [2]Column{left, right})
		if j.Kind == syntax.Right {
			left.Source.merged[left.Index] = right.Source
			continue
		}
		right.Source.merged[right.Index] = left.Source
		if j.Kind == syntax.Full {
			left.Source.coalesced[left.Index] = all
		}
	}
	block.Uses.Include(clause.Uses)
	block.Clauses = append(block.Clauses, clause)
}

// merging gives what the unqualified name of a column stands for.
func merging(c Column) reference {
	if all := c.Source.coalesced[c.Index]; all != nil {
		return reference{coalesced: all}
	}
	return reference{column: c}
}

func (r reference) columns() []Column {
	if r.coalesced != nil {
		return r.coalesced
	}
	return []Column{r.column}
}

// noteNotNull marks the columns that a block's WHERE keeps from being NULL.
func (b *Block) noteNotNull(where syntax.Expr) {
	for _, conjunct := range conjuncts(where) {
		if test, ok := conjunct.(*syntax.Operation); ok && test.Op == syntax.IsNotNull {
			if c, ok := b.plain(test.Args[0]); ok && c.Source.Block == b {
				c.Source.notNull[c.Index] = true
			}
		}
	}
}

// makeConditions gives the block's conditions their terms. A comparison of rows becomes a condition for each pair of values.
func (b *Block) makeConditions() {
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
		if or, ok := c.expr.(*syntax.Operation); ok && or.Op == syntax.Or && term == nil && !b.strict {
			for _, side := range or.Args {
				var all []*Condition
				for _, conjunct := range conjuncts(side) {
					all = append(all, b.conditionParts(&Condition{Join: c.Join, expr: conjunct})...)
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
	switch e := c.expr.(type) {
	case nil:
		return []*Term{Equal(b.referenceTerm(c.left), b.referenceTerm(c.right))}
	case *syntax.Subquery:
		if e.Kind != syntax.In && e.Kind != syntax.Exists {
			return []*Term{b.term(e)}
		}
		c.Requires = b.subqueries[e]
		if e.Kind == syntax.In {
			lefts = b.terms(members(e.Left))
			for _, column := range c.Requires.allColumns() {
				rights = append(rights, Leaf(column))
			}
		}
	case *syntax.Operation:
		if e.Op != syntax.Equal || len(members(e.Args[0])) == 1 {
			return []*Term{b.term(e)}
		}
		lefts, rights = b.terms(members(e.Args[0])), b.terms(members(e.Args[1]))
	default:
		return []*Term{b.term(e)}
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
			b.equal[column] = all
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
	case b.equal[t.Column] != nil:
		return b.equal[t.Column]
	}
	return []Column{t.Column}
}

func compareAlike(columns []Column) bool {
	var types []model.Type
	for _, c := range columns {
		types = append(types, c.Types()...)
	}
	return !slices.ContainsFunc(types, func(t model.Type) bool { return !columns[0].Source.dialect.ComparesAlike(t, types[0]) })
}
