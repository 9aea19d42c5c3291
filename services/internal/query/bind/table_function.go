package bind

import (
	"cmp"
	"slices"
	"strings"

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
		builtIn := true
		for _, one := range callsOf(written) {
			b.TableFunctions[query.NameOf(one.Name)] = true
			builtIn = b.function(block, one.Call).BuiltIn && builtIn
			f.GivesJSON = f.GivesJSON || strings.HasPrefix(bound.CalleeOf(one.Call), "json_")
		}
		if builtIn {
			b.Constructs[query.DerivedTable] = true
			b.flagStrict(t, written.Start, model.DerivedTableSnapshotOnly.Issue("changes cannot be followed through a function that gives a table"))
		}
		// These give rows although an argument is NULL, and so may a user's function.
		takesNull := !builtIn || f.Name == "unnest" && len(call.Args) > 1 || f.Name == "string_to_table" || len(written.Zipped) > 1
		f.Call = block.Composite(call.Span, call.Args, !takesNull)
		f.Suffix, f.Columns = t.At(written.Suffix), t.At(written.Alias.ColumnsSpan)
	}
	s := b.newSource(block, written.Start, written.Alias.Name)
	s.Alias, s.Function = cmp.Or(s.Alias, query.NameOf(call.Name).Name), f
	b.declareColumns(s, written)
	if len(written.Zipped) > 1 {
		f.Name = "" // What is known of its first function does not hold for it.
	}
	// A row leaves the result if the function returns no row for it.
	block.Clauses = append(block.Clauses, bound.Clause{Governs: []*bound.Source{s}, Uses: f.Uses})
	return s
}

// callsOf lists the calls of ROWS FROM, or else the only call.
func callsOf(written *syntax.TableFunction) []syntax.ZippedCall {
	if written.Zipped != nil {
		return written.Zipped
	}
	return []syntax.ZippedCall{{Call: written.Call}}
}

// zippedColumns names the columns of ROWS FROM with several calls, or gives nil if they are not all known.
func zippedColumns(calls []syntax.ZippedCall) (names []string) {
	for _, call := range calls {
		name := bound.CalleeOf(call.Call)
		own := bound.ResultColumns[query.Postgres][name]
		switch {
		case call.Declared != nil:
			own = call.Declared
		case own == nil:
			return nil
		case name == "unnest":
			own = slices.Repeat([]string{name}, len(call.Args))
		case own[0] == "":
			own = []string{name}
		}
		names = append(names, own...)
	}
	return names
}

// declareColumns gives a function's source its columns, or leaves it open if they are not known.
func (b *binder) declareColumns(s *bound.Source, written *syntax.TableFunction) {
	f, args := s.Function, written.Call.Args
	names := slices.Clone(bound.ResultColumns[b.Dialect][f.Name])
	switch {
	case written.Declared != nil:
		names = slices.Clone(written.Declared)
	case len(written.Zipped) > 1, len(written.Zipped) == 1 && written.Zipped[0].Declared != nil:
		names = zippedColumns(written.Zipped)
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
