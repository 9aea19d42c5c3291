package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// findTable looks a table up, and gives the name that found it. SQL Server resolves a name in a view by the view's schema
// and then by dbo, whoever reads the view.
func (b *binder) findTable(name query.Name, view *bound.Source) (_ query.Name, table *query.Table, known bool) {
	if view != nil && b.Dialect == query.TSQL && name.Schema == "" {
		name.Schema = view.Table.Name.Schema
		table, known = b.lookUpTable(name)
		if table != nil || !known {
			return name, table, known
		}
		name.Schema = "dbo"
	}
	table, known = b.lookUpTable(name)
	return name, table, known
}

// qualify spells a table so that no CTE can hide it.
func (b *binder) qualify(table model.TableName) string {
	if b.Dialect == query.SQLite {
		table.Schema = "main"
	}
	return b.Dialect.QuoteTable(table)
}

// unfold binds the definition of a view. A view that cannot or need not be unfolded is treated as a table, if the catalog
// vouches for it.
func (b *binder) unfold(s *bound.Source) {
	view, outer := s.Table, s.Block.Setting.Text
	untracked := s.Untracked || b.Untracked != nil && b.Untracked(view, s.Name)
	cannot := b.Strict || view.Opaque || view.OtherDatabase || view.Definition == ""
	if cannot || (untracked || b.KeepViews) && view.Deterministic && !b.readsWithLockHints(view, map[model.TableName]bool{}) {
		b.judgeOpaqueView(s)
		return
	}
	b.unfoldedSize += len(view.Definition)
	q, faults := syntax.ParseView(b.Dialect.Syntax(), view.Definition)
	t := &bound.Text{SQL: view.Definition, Parent: outer, View: s}
	if len(faults) > 0 {
		issue := faults[0].Issue.WithHint("Change the view, or read its tables directly.")
		if view.Deterministic {
			issue = model.ViewNotCapturable.Issue("%s", issue.Message).
				WithHint("Change the view, read its tables directly, mark it untracked, or run snapshot-only.")
		}
		b.flag(t, 0, issue)
		return
	}
	b.Constructs[query.View] = true
	s.Untracked = untracked
	s.Inner = b.bindQuery(q, bound.Setting{Text: t, Parent: s.Block, Usage: bound.AsDerived, Effect: bound.Keeps}, s.Block.Uses)
	if !s.Inner.Incomplete && len(s.Inner.Outputs) < len(s.Columns) {
		b.suspect(outer, s.Written.Start, model.SQLError.Issue("view %s has more columns than its definition gives", view.Name).
			WithHint("Create the view again. On SQL Server, sp_refreshview does that."))
	}
	outer.Adapt(s.Written.Whole, func(r *bound.Renderer) string {
		if !t.Changed {
			return b.spellView(s)
		}
		return b.inline(s, r.Query(t, q))
	})
}

func (b *binder) judgeOpaqueView(s *bound.Source) {
	view, t := s.Table, s.Block.Setting.Text
	hidden := view.DefinitionCure != "" && !b.Strict
	switch {
	case view.Deterministic && !b.Strict && slices.ContainsFunc(b.tablesIn(view), hasLockHints):
		b.flag(t, s.Written.Start, model.DirtyReadHint.Issue("view %s has a hint such as NOLOCK, and cannot be read without it", view.Name).
			WithHint("Remove the hint from the view, or read its tables directly."))
	case view.Deterministic:
	case hidden:
		b.flag(t, s.Written.Start, model.NonDeterministicQuery.Issue("the login cannot see the definition of view %s", view.Name).
			WithHint("Read the view's tables directly, or run: %s", view.DefinitionCure))
	default:
		issue := model.NonDeterministicQuery.Issue("view %s is not deterministic, or the login cannot see its definition", view.Name)
		if b.Strict {
			issue = issue.WithHint("Read the view's tables directly. On SQL Server a view counts only WITH SCHEMABINDING, " +
				"and for a login with VIEW DEFINITION.")
		} else {
			issue = issue.WithHint("Read the view's tables directly.")
		}
		b.flag(t, s.Written.Start, issue)
	}
}

// spellView writes the reference to a view that stays a view.
func (b *binder) spellView(s *bound.Source) string {
	t := s.Block.Setting.Text
	if t.View == nil {
		return t.At(s.Written.Whole)
	}
	return b.qualify(s.Table.Name) + t.At(syntax.Span{Start: s.Written.End, End: s.Written.Whole.End})
}

// inline writes a view's edited definition as a derived table, with the view's own names for its columns.
func (b *binder) inline(s *bound.Source, definition string) string {
	var names []string
	for i := range s.Inner.Outputs {
		if i < len(s.Columns) {
			names = append(names, b.Dialect.Quote(s.Columns[i]))
		} else {
			// On SQL Server a star in a view does not show the columns that were added later.
			names = append(names, b.generate())
		}
	}
	alias, columns := b.Dialect.Spell(s.Alias), "("+strings.Join(names, ", ")+")"
	if b.Dialect == query.SQLite {
		// SQLite has no list of columns after an alias.
		name := b.generate()
		return "(WITH " + name + columns + " AS (" + definition + ") SELECT * FROM " + name + ") AS " + alias
	}
	return "(" + definition + ") AS " + alias + " " + columns
}

// checkNullComparison looks for = NULL in a view of SQL Server. A view that was created with ANSI_NULLS OFF takes that for
// IS NULL, and neither a route nor a copy of its definition would.
func (b *binder) checkNullComparison(t *bound.Text, e *syntax.Operation) {
	compares := e.Op == syntax.Equal || e.Op == syntax.Compare || e.Op == syntax.InList
	if b.Dialect != query.TSQL || t.View == nil || !compares {
		return
	}
	isNull := func(arg syntax.Expr) bool {
		literal, ok := arg.(*syntax.Literal)
		return ok && !literal.IsString && strings.EqualFold(literal.Text, "NULL")
	}
	if slices.ContainsFunc(e.Args, isNull) {
		b.flag(t, e.Start, model.NonDeterministicQuery.Issue("a comparison with NULL depends on the ANSI_NULLS that the view was created with").
			WithHint("Write IS NULL or IS NOT NULL in the view, or read its tables directly."))
	}
}
