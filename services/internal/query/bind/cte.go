package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A withClause is a WITH clause with the references that have been made to its entries.
type withClause struct {
	*syntax.With
	// around is the setting of the query that the clause begins.
	around setting
	// bindings has, for each entry, a copy for each reference to it.
	bindings [][]*cteBinding
}

// A withScope is the entries of a WITH clause that some query can name, and those of the clauses around it.
type withScope struct {
	clause  *withClause
	visible int
	// active holds the copies that the query is inside of, by their entry. Naming one of them is recursion.
	active map[int]*cteBinding
}

// A cteBinding is the copy of a CTE that one reference gets. The statement that runs has an entry for each copy. So each can
// be edited on its own, and the database can merge it into the query that names it.
type cteBinding struct {
	name string
	text *text
	// block is set while the branches of a set operation are bound, so that they can name it.
	block *Block
}

func (b *binder) declareWith(with *syntax.With, in setting) *withScope {
	b.Constructs[query.CTE] = true
	clause := &withClause{With: with, around: in, bindings: make([][]*cteBinding, len(with.Entries))}
	in.text.adapt(with.Span, func(r *renderer) string { return b.writeWith(clause, r) })
	return &withScope{clause: clause, visible: len(with.Entries)}
}

// writeWith writes a WITH clause. An entry that nothing names is left out.
func (b *binder) writeWith(clause *withClause, r *renderer) string {
	var entries []string
	for i, cte := range clause.Entries {
		// The copy with the user's name comes last, where it cannot hide an outer CTE of that name from the other copies.
		for _, binding := range slices.Backward(clause.bindings[i]) {
			entry := b.Dialect.Spell(binding.name) + binding.text.at(cte.Head) + r.query(binding.text, cte.Query) + ")"
			if b.Dialect == query.TSQL {
				r.hoisted = lists.AppendNew(r.hoisted, entry)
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
func (b *binder) referToCTE(s *Source, name string) bool {
	for scope := s.Block.setting.with; scope != nil; scope = scope.clause.around.with {
		i := slices.IndexFunc(scope.clause.Entries[:scope.visible], func(cte *syntax.CTE) bool {
			return b.Dialect.Fold(cte.Name) == b.Dialect.Fold(name)
		})
		if i < 0 {
			continue
		}
		binding := scope.active[i]
		switch {
		case b.TooLarge():
			s.Open = true
			return true
		case binding != nil:
			b.recur(s, binding, scope.clause.Entries[i])
		default:
			binding = b.bindCTE(s, scope, i)
		}
		t := s.Block.setting.text
		t.adapt(s.written.Whole, func(*renderer) string {
			// Even a name that differs only in case is replaced, since the database might take it for a table's.
			if binding.name == name {
				return t.at(s.written.Whole)
			}
			return b.Dialect.Spell(binding.name) + " AS " + b.Dialect.Spell(s.Alias) + t.at(s.written.Alias.ColumnsSpan)
		})
		return true
	}
	return false
}

func (b *binder) bindCTE(s *Source, from *withScope, i int) *cteBinding {
	clause := from.clause
	cte, outer := clause.Entries[i], clause.around.text
	binding := &cteBinding{name: cte.Name, text: &text{sql: outer.sql, parent: outer, view: outer.view}}
	// T-SQL has one WITH clause for a whole statement, where a name from a view or a subquery could hide a table or another CTE.
	hoisted := b.Dialect == query.TSQL && clause.around.parent != nil
	looksGenerated := strings.HasPrefix(strings.ToLower(cte.Name), generatedPrefix)
	if clause.bindings[i] != nil || hoisted || looksGenerated {
		binding.name = b.generate()
	}
	clause.bindings[i] = append(clause.bindings[i], binding)
	b.unfoldedSize += cte.Query.End - cte.Query.Start

	inside := &withScope{clause: clause, visible: i, active: map[int]*cteBinding{i: binding}}
	for entry, active := range from.active {
		inside.active[entry] = active
	}
	switch {
	case b.Dialect == query.TSQL:
		inside.visible = i + 1
	case clause.Recursive:
		inside.visible = len(clause.Entries)
	}
	in := s.Block.inside()
	in.text, in.outer, in.with, in.defines = binding.text, clause.around.outer, inside, binding
	s.setInner(b.bindQuery(cte.Query, in, s.Block.Uses), columnNames(s, cte))
	return binding
}

// renameHidingCTEs renames each CTE that has the name of a table which the statement reads. It would hide that table from the
// conditions that are added to the statement.
func (b *binder) renameHidingCTEs() {
	tables := map[string]bool{}
	for _, s := range b.Statement.Sources {
		if s.Table != nil {
			tables[b.Dialect.Fold(s.Table.Name.Name)] = true
		}
	}
	for _, s := range b.Statement.Sources {
		if s.Inner == nil {
			continue
		}
		if binding := s.Inner.setting.defines; binding != nil && (tables[b.Dialect.Fold(binding.name)] || b.looksLikeTable(binding.name)) {
			binding.name = b.generate()
		}
	}
}

// recur binds a CTE's reference to itself, whose columns its first branch has given.
func (b *binder) recur(s *Source, binding *cteBinding, cte *syntax.CTE) {
	whole := binding.block
	if whole == nil || whole.Branches == nil {
		s.Open = true
		b.flag(s.Block.setting.text, s.written.Start, model.SQLError.Issue("%s names itself before it has any row", syntax.Excerpt(cte.Name)).
			WithHint("Begin a recursive CTE with a SELECT that does not name it, followed by UNION ALL. To read a table of that name, add its schema."))
		return
	}
	b.Constructs[query.RecursiveCTE] = true
	whole.Recursive = true
	whole.Irregular = whole.Irregular || s.Block.Parent != whole
	s.Recurs = true
	s.setInner(whole, columnNames(s, cte))
}

// columnNames gives the names that the reference, and then the CTE, declare for its first columns.
func columnNames(s *Source, cte *syntax.CTE) []string {
	own := s.written.Alias.Columns
	return slices.Concat(own, cte.Columns[min(len(own), len(cte.Columns)):])
}
