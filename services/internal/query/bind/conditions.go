package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// bindFilters binds a block's ON and WHERE clauses.
func (b *binder) bindFilters(at place) {
	block := at.block
	block.Filtering = true
	b.bindOn(block.From, at)
	if where := block.Query.Select.Where; where != nil {
		b.Constructs[query.Where] = true
		at.effect = bound.Keeps
		b.bindClause(where, nil, bound.Clause{Governs: block.Sources, Uses: bound.NewUses()}, at)
		block.NoteNotNull(where)
	}
	block.Filtering = false
}

func (b *binder) bindOn(j *bound.Join, at place) {
	if j == nil || j.Written == nil {
		return
	}
	b.bindOn(j.Left, at)
	b.bindOn(j.Right, at)
	if j.Written.On == nil {
		return
	}
	// Only SQLite lets a condition name a table outside its own join.
	if b.Dialect != query.SQLite {
		at.scope = &bound.Scope{Outer: at.scope.Outer, Sources: j.Sources}
	}
	clause := j.Clause()
	if !slices.ContainsFunc(clause.Governs, func(s *bound.Source) bool { return s.Optional }) {
		at.effect = bound.Keeps
	}
	b.bindClause(j.Written.On, j, clause, at)
}

func (b *binder) bindClause(e syntax.Expr, j *bound.Join, clause bound.Clause, at place) {
	block := at.block
	for _, conjunct := range bound.Conjuncts(e) {
		c := &bound.Condition{Join: j, Uses: bound.NewUses(), Expr: conjunct}
		b.walk(conjunct, place{block: block, scope: at.scope, uses: c.Uses, effect: at.effect, unknownIsFalse: true})
		clause.Uses.Include(c.Uses)
		block.Conditions = append(block.Conditions, c)
	}
	at.uses.Include(clause.Uses)
	block.Clauses = append(block.Clauses, clause)
}

// bindUsing binds the columns of a USING clause. It runs before any name is resolved, since USING merges two columns into one.
func (b *binder) bindUsing(j *bound.Join, names []string, block *bound.Block) {
	if names == nil {
		return
	}
	t, clause := block.Setting.Text, j.Clause()
	for _, name := range names {
		ref := &syntax.Column{Span: j.Written.Span, Name: name}
		left, _ := b.among(t, ref, j.Left.Sources)
		right, _ := b.among(t, ref, j.Right.Sources)
		if left.Source == nil || right.Source == nil {
			b.suspect(t, ref.Start, model.SQLError.Issue("the two sides of this join do not both have a column %q", syntax.Excerpt(name)))
			continue
		}
		c := &bound.Condition{Join: j, Uses: bound.NewUses(), Left: merging(left), Right: merging(right)}
		all := slices.Concat(c.Left.Columns(), c.Right.Columns())
		for _, column := range all {
			c.Uses.Read(column)
		}
		clause.Uses.Include(c.Uses)
		block.Conditions = append(block.Conditions, c)
		j.Using = append(j.Using, [2]bound.Column{left, right})
		if j.Kind == syntax.Right {
			left.Source.Merged[left.Index] = right.Source
			continue
		}
		right.Source.Merged[right.Index] = left.Source
		if j.Kind == syntax.Full {
			left.Source.Coalesced[left.Index] = all
		}
	}
	block.Uses.Include(clause.Uses)
	block.Clauses = append(block.Clauses, clause)
}

// merging gives what the unqualified name of a column stands for.
func merging(c bound.Column) bound.Reference {
	if all := c.Source.Coalesced[c.Index]; all != nil {
		return bound.Reference{Coalesced: all}
	}
	return bound.Reference{Column: c}
}
