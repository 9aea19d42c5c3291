package bind

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (b *binder) declareFunction(written *syntax.TableFunction, block *bound.Block) *bound.Source {
	t, call := block.Setting.Text, written.Call
	f := &bound.Function{Name: bound.CalleeOf(call), Uses: bound.NewUses(), Position: -1}
	b.Untraceable = b.Strict
	if !written.Remote {
		at := place{block: block, scope: &bound.Scope{Outer: block.Setting.Outer, Sources: block.Sources}, uses: f.Uses}
		wasFiltering := block.Filtering
		block.Filtering = true
		b.walkAll(at, call.Args, call.Clauses())
		block.Filtering = wasFiltering
		block.Uses.Include(f.Uses)
		b.TableFunctions[query.NameOf(call.Name)] = true
		builtIn := b.function(block, call).BuiltIn
		if builtIn {
			b.Constructs[query.DerivedTable] = true
			b.flagStrict(t, written.Start, model.DerivedTableSnapshotOnly.Issue("changes cannot be followed through a function that gives a table"))
		}
		// These give rows although an argument is NULL, and so may a user's function.
		takesNull := !builtIn || f.Name == "unnest" && len(call.Args) > 1 || f.Name == "string_to_table"
		f.Call = block.Composite(call.Span, call.Args, !takesNull)
		f.Suffix, f.Columns = t.At(written.Suffix), t.At(written.Alias.ColumnsSpan)
	}
	s := b.newSource(block, written.Start, written.Alias.Name)
	s.Alias, s.Function = cmp.Or(s.Alias, query.NameOf(call.Name).Name), f
	b.declareColumns(s, written)
	// A row leaves the result if the function returns no row for it.
	block.Clauses = append(block.Clauses, bound.Clause{Governs: []*bound.Source{s}, Uses: f.Uses})
	return s
}

// declareColumns gives a function's source its columns, or leaves it open if they are not known.
func (b *binder) declareColumns(s *bound.Source, written *syntax.TableFunction) {
	f, args := s.Function, written.Call.Args
	names := slices.Clone(bound.ResultColumns[b.Dialect][f.Name])
	switch {
	case written.Declared != nil:
		names = slices.Clone(written.Declared)
	case f.Name == "unnest" && len(args) > 1:
		names = slices.Repeat([]string{"unnest"}, len(args))
	case f.Name == "string_split" && len(args) > 2:
		names = append(names, "ordinal")
		f.Position = 1
	case b.Dialect == query.SQLite && names != nil:
		f.Position = slices.Index(names, "id")
	}
	if b.Strict || names == nil && written.Alias.Columns == nil {
		s.Open = true
		return
	}
	if written.Ordinality {
		names = append(names, "ordinality")
	}
	own := written.Alias.Columns
	names = slices.Concat(own, names[min(len(own), len(names)):])
	if written.Ordinality {
		f.Position = len(names) - 1
	}
	f.NamedByAlias = names[0] == ""
	for _, name := range names {
		s.AddColumn(cmp.Or(name, s.Alias))
	}
}

// resolveAsElement binds a name that is no column, but the alias of a function that gives single values. In PostgreSQL it then
// stands for the value, and not for a row.
func (b *binder) resolveAsElement(ref *syntax.Column, at place) {
	if _, resolved := at.block.Resolved[ref]; resolved || b.Dialect != query.Postgres || b.Strict || len(ref.Qualifier) > 0 {
		return
	}
	sources := b.named(at.block.Setting.Text, []string{ref.Name}, at.scope, ref.Start)
	if sources == nil || sources[0].Function == nil {
		return
	}
	if s := sources[0]; len(s.Columns) == 1 && len(bound.ResultColumns[b.Dialect][s.Function.Name]) == 1 {
		b.refer(ref, bound.Column{Source: s, Index: 0}, at)
	}
}
