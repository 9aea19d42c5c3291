package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Function is a call in a FROM clause, such as one that unnests a column.
type Function struct {
	// Name is the function's name in lower case.
	Name string

	// call is nil if its arguments are no Term. suffix and columns are what follow the call and its alias.
	call            *Term
	suffix, columns string
	uses            Uses
	// position is the index of the column that numbers its rows, or -1.
	position int
	// namedByAlias is set when its first column has no name but the alias.
	namedByAlias bool
}

// resultColumns lists the columns of the common functions that give rows. An empty name stands for the alias.
var resultColumns = map[query.Dialect]map[string][]string{
	query.TSQL: {"openjson": {"key", "value", "type"}, "string_split": {"value"}, "generate_series": {"value"}},
	query.Postgres: {
		"unnest": {""}, "generate_series": {""}, "generate_subscripts": {""}, "string_to_table": {""},
		"regexp_split_to_table": {""}, "regexp_matches": {""}, "jsonb_path_query": {""},
		"json_object_keys": {""}, "jsonb_object_keys": {""},
		"json_array_elements": {"value"}, "json_array_elements_text": {"value"},
		"jsonb_array_elements": {"value"}, "jsonb_array_elements_text": {"value"},
		"json_each": {"key", "value"}, "json_each_text": {"key", "value"}, "jsonb_each": {"key", "value"}, "jsonb_each_text": {"key", "value"},
	},
	query.SQLite: {"json_each": jsonColumns, "json_tree": jsonColumns},
}

var jsonColumns = strings.Fields("key value type atom id parent fullkey path")

func (b *binder) declareFunction(written *syntax.TableFunction, block *Block) *Source {
	t, call := block.setting.text, written.Call
	f := &Function{Name: calleeOf(call), uses: NewUses(), position: -1}
	b.Untraceable = b.Strict
	if !written.Remote {
		at := place{block: block, scope: &scope{outer: block.setting.outer, sources: block.Sources}, uses: f.uses}
		wasFiltering := block.filtering
		block.filtering = true
		b.walkAll(at, call.Args, call.Clauses())
		block.filtering = wasFiltering
		block.Uses.Include(f.uses)
		b.TableFunctions[query.NameOf(call.Name)] = true
		builtIn := b.function(block, call).BuiltIn
		if builtIn {
			b.Constructs[query.DerivedTable] = true
			b.flagStrict(t, written.Start, model.DerivedTableSnapshotOnly.Issue("changes cannot be followed through a function that gives a table"))
		}
		// These give rows although an argument is NULL, and so may a user's function.
		takesNull := !builtIn || f.Name == "unnest" && len(call.Args) > 1 || f.Name == "string_to_table"
		f.call = block.composite(call.Span, call.Args, !takesNull)
		f.suffix, f.columns = t.at(written.Suffix), t.at(written.Alias.ColumnsSpan)
	}
	s := b.newSource(block, written.Start, written.Alias.Name)
	s.Alias, s.Function = cmp.Or(s.Alias, query.NameOf(call.Name).Name), f
	b.declareColumns(s, written)
	// A row leaves the result if the function returns no row for it.
	block.Clauses = append(block.Clauses, Clause{Governs: []*Source{s}, Uses: f.uses})
	return s
}

// declareColumns gives a function's source its columns, or leaves it open if they are not known.
func (b *binder) declareColumns(s *Source, written *syntax.TableFunction) {
	f, args := s.Function, written.Call.Args
	names := slices.Clone(resultColumns[b.Dialect][f.Name])
	switch {
	case written.Declared != nil:
		names = slices.Clone(written.Declared)
	case f.Name == "unnest" && len(args) > 1:
		names = slices.Repeat([]string{"unnest"}, len(args))
	case f.Name == "string_split" && len(args) > 2:
		names = append(names, "ordinal")
		f.position = 1
	case b.Dialect == query.SQLite && names != nil:
		f.position = slices.Index(names, "id")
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
		f.position = len(names) - 1
	}
	f.namedByAlias = names[0] == ""
	for _, name := range names {
		s.addColumn(cmp.Or(name, s.Alias))
	}
}

// resolveAsElement binds a name that is no column, but the alias of a function that gives single values. In PostgreSQL it then
// stands for the value, and not for a row.
func (b *binder) resolveAsElement(ref *syntax.Column, at place) {
	if _, resolved := at.block.resolved[ref]; resolved || b.Dialect != query.Postgres || b.Strict || len(ref.Qualifier) > 0 {
		return
	}
	sources := b.named(at.block.setting.text, []string{ref.Name}, at.scope, ref.Start)
	if sources == nil || sources[0].Function == nil {
		return
	}
	if s := sources[0]; len(s.Columns) == 1 && len(resultColumns[b.Dialect][s.Function.Name]) == 1 {
		b.refer(ref, Column{s, 0}, at)
	}
}

// Join writes the clause that joins the function, with this call, to the tables before it.
func (f *Function) Join(d query.Dialect, call, alias string) string {
	keyword := "CROSS JOIN "
	switch d {
	case query.TSQL:
		keyword = "CROSS APPLY "
	case query.Postgres:
		keyword = "CROSS JOIN LATERAL "
	}
	return keyword + call + f.suffix + " AS " + alias + f.columns
}

// ColumnOf spells one of the function's columns, where it has been joined under an alias.
func (f *Function) ColumnOf(c Column, alias string) string {
	if f.namedByAlias && c.Index == 0 {
		return alias + "." + alias
	}
	return alias + "." + c.Source.dialect.Quote(c.Name())
}
