package bound

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
)

// A Function is a call in a FROM clause, such as one that unnests a column.
type Function struct {
	// Name is the function's name in lower case.
	Name string

	// Call is nil if its arguments are no Term. Suffix and columns are what follow the call and its alias.
	Call            *Term
	Suffix, Columns string
	Uses            Uses
	// Position is the index of the column that numbers its rows, or -1.
	Position int
	// NamedByAlias is set when its first column has no name but the alias.
	NamedByAlias bool
	// GivesJSON is set when a column may have PostgreSQL's type json, which has no order.
	GivesJSON bool
}

// ResultColumns lists the columns of the common functions that give rows. An empty name stands for the alias.
var ResultColumns = map[query.Dialect]map[string][]string{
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

// Join writes the clause that joins the function, with this call, to the tables before it.
func (f *Function) Join(d query.Dialect, call, alias string) string {
	keyword := "CROSS JOIN "
	switch d {
	case query.TSQL:
		keyword = "CROSS APPLY "
	case query.Postgres:
		keyword = "CROSS JOIN LATERAL "
	}
	return keyword + call + f.Suffix + " AS " + alias + f.Columns
}

// ColumnOf spells one of the function's columns, where it has been joined under an alias.
func (f *Function) ColumnOf(c Column, alias string) string {
	if f.NamedByAlias && c.Index == 0 {
		return alias + "." + alias
	}
	return alias + "." + c.Source.Dialect.Quote(c.Name())
}
