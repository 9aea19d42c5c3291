package read

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// TypedKeys implements sqlread.Dialect.
func (d Dialect) TypedKeys(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	selected := make([]string, len(columns))
	for i, column := range columns {
		selected[i] = collatedAs(query.ListColumn(i), column, i)
	}
	return "(SELECT " + strings.Join(selected, ", ") + " FROM " + d.List(args, columns, keys) + " AS keys)"
}

// TypedLinks implements sqlread.Dialect. A value that only the server can judge is sent as it is, and may fail the statement.
func (Dialect) TypedLinks(args *sqlread.Args, columns []model.Column, links [][]model.Value) (string, bool) {
	var arrays, names, selected []string
	values := make([]model.Value, len(links))
	for i, column := range columns {
		for k, link := range links {
			values[k] = link[i]
		}
		array := newKeyArray(column.Type, values)
		for k, verdict := range array.verdicts {
			if verdict == unfit && values[k] != document.Null {
				return "", false
			}
		}
		name := query.ListColumn(i)
		value, sentAs := name, array.typeName
		if family := column.Type.Family; family == model.Array || family == model.Other {
			// There is no array of arrays, unnest takes a composite value apart, and an array of boxes has another delimiter.
			value, sentAs = name+"::"+array.typeName, "text"
		}
		arrays = append(arrays, "$"+args.Add(string(array.literal()))+"::"+sentAs+"[]")
		names = append(names, name)
		selected = append(selected, collatedAs(value, column, i))
	}
	return "(SELECT " + strings.Join(selected, ", ") +
		" FROM unnest(" + strings.Join(arrays, ", ") + ") AS links (" + strings.Join(names, ", ") + "))", true
}

// collatedAs selects a value as a list's column. Outside the list the collation is implicit, like that of a table's column.
func collatedAs(value string, column model.Column, i int) string {
	return value + collate(column) + " AS " + query.ListColumn(i)
}

// Cast implements sqlread.Dialect.
func (Dialect) Cast(value sqlread.Operand) sqlread.Operand {
	t := &value.Column.Type
	if t.Family == model.Text && !strings.HasPrefix(t.Name, "character(") || t.Family == model.Array {
		t.Name = unbounded(*t)
	}
	value.SQL = "CAST(" + value.SQL + " AS " + t.Name + ")" + collate(value.Column)
	return value
}
