package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// AddKeyColumns adds columns of its tables' primary keys to the statement, by their names. It adds none, and gives nil, unless it
// finds them all. Where several tables have the name, the one on the "many" side of the joins gives the column.
func (s *Statement) AddKeyColumns(names []string) (outputs []*bound.Output) {
	top := s.Top
	if top.Branches != nil || top.Distinct || top.Aggregated {
		return nil
	}
	var columns []bound.Column
	for _, name := range names {
		named := func(c bound.Column) bool { return strings.EqualFold(c.Name(), name) }
		owners := slices.DeleteFunc(slices.Clone(top.Sources), func(source *bound.Source) bool {
			return !source.IsTable() || !slices.ContainsFunc(source.PrimaryKey(), named)
		})
		if len(owners) == 0 {
			return nil
		}
		key := top.Driver(owners).PrimaryKey()
		column := key[slices.IndexFunc(key, named)]
		// A column that is selected under another label goes by that label.
		if slices.Contains(columns, column) || slices.ContainsFunc(top.Outputs, func(o *bound.Output) bool { return o.Column == column }) {
			return nil
		}
		columns = append(columns, column)
	}
	for _, c := range columns {
		outputs = append(outputs, s.outputFor(bound.SortKey{Column: c, SQL: c.SQL()}, c.Name()))
	}
	return outputs
}
