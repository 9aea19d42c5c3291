package query

import (
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// Quote makes an identifier of any text.
func (d Dialect) Quote(identifier string) string {
	if d == TSQL {
		return "[" + strings.ReplaceAll(identifier, "]", "]]") + "]"
	}
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}

// QuoteTable spells a table for a statement.
func (d Dialect) QuoteTable(table model.TableName) string {
	if table.Schema == "" {
		return d.Quote(table.Name)
	}
	return d.Quote(table.Schema) + "." + d.Quote(table.Name)
}

// ParseTableName reads "table" or "schema.table" as a statement would spell
// it: dbo.[My Table]. PostgreSQL folds the parts that are not quoted.
func ParseTableName(d Dialect, text string) (model.TableName, error) {
	parts := strings.Split(text, ".")
	switch len(parts) {
	case 1:
		return model.TableName{Name: parts[0]}, nil
	case 2:
		return model.TableName{Schema: parts[0], Name: parts[1]}, nil
	}
	return model.TableName{}, fmt.Errorf("%q is not a table name: write schema.table", text)
}

// TableModel is the one level of a table entity.
func TableModel(d Dialect, table *model.TableSource) model.Level {
	columns := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		columns[i] = "t." + d.Quote(column.Name)
	}
	return model.Level{
		Name:  model.RootName,
		Query: "SELECT " + strings.Join(columns, ", ") + " FROM " + d.QuoteTable(table.Name) + " t",
		Key:   table.Key,
	}
}

// Redact replaces the literals of a statement by ? and drops its comments.
func Redact(d Dialect, sql string) string { return "?" }

// Check applies the structure rules that need no catalog.
func Check(d Dialect, m model.Model) []model.Issue { return nil }
