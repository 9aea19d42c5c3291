package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (b *binder) declareWith(with *syntax.With, in bound.Setting) *bound.WithScope {
	b.Constructs[query.CTE] = true
	clause := &bound.WithClause{With: with, Around: in, Bindings: make([][]*bound.CTEBinding, len(with.Entries))}
	in.Text.Adapt(with.Span, func(r *bound.Renderer) string { return b.writeWith(clause, r) })
	return &bound.WithScope{Clause: clause, Visible: len(with.Entries)}
}

// writeWith writes a WITH clause. An entry that nothing names is left out.
func (b *binder) writeWith(clause *bound.WithClause, r *bound.Renderer) string {
	var entries []string
	for i, cte := range clause.Entries {
		// The copy with the user's name comes last, where it cannot hide an outer CTE of that name from the other copies.
		for _, binding := range slices.Backward(clause.Bindings[i]) {
			entry := b.Dialect.Spell(binding.Name) + binding.Text.At(cte.Head) + r.Query(binding.Text, cte.Query) + ")"
			if b.Dialect == query.TSQL {
				r.Hoisted = lists.AppendNew(r.Hoisted, entry)
			} else {
				entries = append(entries, entry)
			}
		}
	}
	switch {
	case entries == nil:
		return ""
	case clause.Recursive:
		return "WITH RECURSIVE " + strings.Join(entries, ",\n")
	}
	return "WITH " + strings.Join(entries, ",\n")
}

// referToCTE binds a source to the CTE that has this name. It reports false if there is none.
func (b *binder) referToCTE(s *bound.Source, name string) bool {
	for scope := s.Block.Setting.With; scope != nil; scope = scope.Clause.Around.With {
		i := slices.IndexFunc(scope.Clause.Entries[:scope.Visible], func(cte *syntax.CTE) bool {
			return b.Dialect.Fold(cte.Name) == b.Dialect.Fold(name)
		})
		if i < 0 {
			continue
		}
		binding := scope.Active[i]
		switch {
		case b.TooLarge():
			s.Open = true
			return true
		case binding != nil:
			b.recur(s, binding, scope.Clause.Entries[i])
		default:
			binding = b.bindCTE(s, scope, i)
		}
		t := s.Block.Setting.Text
		t.Adapt(s.Written.Whole, func(*bound.Renderer) string {
			// Even a name that differs only in case is replaced, since the database might take it for a table's.
			if binding.Name == name {
				return t.At(s.Written.Whole)
			}
			return b.Dialect.Spell(binding.Name) + " AS " + b.Dialect.Spell(s.Alias) + t.At(s.Written.Alias.ColumnsSpan)
		})
		return true
	}
	return false
}

func (b *binder) bindCTE(s *bound.Source, from *bound.WithScope, i int) *bound.CTEBinding {
	clause := from.Clause
	cte, outer := clause.Entries[i], clause.Around.Text
	binding := &bound.CTEBinding{Name: cte.Name, Text: &bound.Text{SQL: outer.SQL, Parent: outer, View: outer.View}}
	// T-SQL has one WITH clause for a whole statement, where a name from a view or a subquery could hide a table or another CTE.
	hoisted := b.Dialect == query.TSQL && clause.Around.Parent != nil
	looksGenerated := strings.HasPrefix(strings.ToLower(cte.Name), generatedPrefix)
	if clause.Bindings[i] != nil || hoisted || looksGenerated {
		binding.Name = b.generate()
	}
	clause.Bindings[i] = append(clause.Bindings[i], binding)
	b.unfoldedSize += cte.Query.End - cte.Query.Start

	inside := &bound.WithScope{Clause: clause, Visible: i, Active: map[int]*bound.CTEBinding{i: binding}}
	for entry, active := range from.Active {
		inside.Active[entry] = active
	}
	switch {
	case b.Dialect == query.TSQL:
		inside.Visible = i + 1
	case clause.Recursive:
		inside.Visible = len(clause.Entries)
	}
	in := s.Block.Inside()
	in.Text, in.Outer, in.With, in.Defines = binding.Text, clause.Around.Outer, inside, binding
	s.SetInner(b.bindQuery(cte.Query, in, s.Block.Uses), columnNames(s, cte))
	return binding
}

// renameHidingCTEs renames each CTE that has the name of a table which the statement reads. It would hide that table from the
// conditions that are added to the statement.
func (b *binder) renameHidingCTEs() {
	tables := map[string]bool{}
	for _, s := range b.Sources {
		if s.Table != nil {
			tables[b.Dialect.Fold(s.Table.Name.Name)] = true
		}
	}
	for _, s := range b.Sources {
		if s.Inner == nil {
			continue
		}
		if binding := s.Inner.Setting.Defines; binding != nil && (tables[b.Dialect.Fold(binding.Name)] || b.looksLikeTable(binding.Name)) {
			binding.Name = b.generate()
		}
	}
}

// recur binds a CTE's reference to itself, whose columns its first branch has given.
func (b *binder) recur(s *bound.Source, binding *bound.CTEBinding, cte *syntax.CTE) {
	whole := binding.Block
	if whole == nil || whole.Branches == nil {
		s.Open = true
		b.flag(s.Block.Setting.Text, s.Written.Start, model.SQLError.Issue("%s names itself before it has any row", syntax.Excerpt(cte.Name)).
			WithHint("Begin a recursive CTE with a SELECT that does not name it, followed by UNION ALL. "+
				"To read a table of that name, add its schema."))
		return
	}
	b.Constructs[query.RecursiveCTE] = true
	whole.Recursive = true
	whole.Irregular = whole.Irregular || s.Block.Parent != whole
	s.Recurs = true
	s.SetInner(whole, columnNames(s, cte))
}

// columnNames gives the names that the reference, and then the CTE, declare for its first columns.
func columnNames(s *bound.Source, cte *syntax.CTE) []string {
	own := s.Written.Alias.Columns
	return slices.Concat(own, cte.Columns[min(len(own), len(cte.Columns)):])
}
