package read

import (
	"fmt"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
)

// dialect is the sqlread.Dialect of T-SQL.
type dialect struct{}

func (dialect) Quote(name string) string { return quote(name) }

func (dialect) QuoteTable(name model.TableName) string { return quoteTable(name) }

// List sends all keys as one JSON parameter, so their number changes neither
// the statement nor its plan.
func (dialect) List(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	list := []byte{'['}
keys:
	for i, key := range keys {
		start := len(list)
		if start > 1 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(append(list, '['), int64(i), 10)
		for c, value := range key {
			text, ok := datatype.Spell(columns[c].Type, value)
			if !ok {
				list = list[:start]
				continue keys
			}
			list = document.AppendString(append(list, ','), text)
		}
		list = append(list, ']')
	}
	names := []string{sqlread.Ordinal}
	selected := []string{"j.n AS " + sqlread.Ordinal}
	declared := []string{"n int '$[0]'"}
	var whole []string
	for c, column := range columns {
		name := query.ListColumn(c)
		names = append(names, name)
		selected = append(selected, datatype.CastFromText("j."+name, column.Type)+" AS "+name)
		declared = append(declared, fmt.Sprintf("%s %s '$[%d]'", name, datatype.TransportType(column.Type), c+1))
		if datatype.InCodePage(column.Type) {
			// The cast replaces a letter that the code page lacks with a similar letter or a question mark, which would
			// match the wrong row. So the list keeps only the keys that the cast leaves unchanged.
			selected = append(selected, fmt.Sprintf("j.%s AS sent%d", name, c))
			sentAs := datatype.TransportType(column.Type)
			whole = append(whole, fmt.Sprintf("CAST(v.%s AS %s) = v.sent%d COLLATE Latin1_General_BIN2", name, sentAs, c))
		}
	}
	table := fmt.Sprintf("(SELECT %s FROM OPENJSON(%s) WITH (%s) AS j)",
		strings.Join(selected, ", "), connection.Bind(args, mssql.NVarCharMax(append(list, ']'))), strings.Join(declared, ", "))
	if whole == nil {
		return table
	}
	return fmt.Sprintf("(SELECT %s FROM %s AS v WHERE %s)", strings.Join(names, ", "), table, strings.Join(whole, " AND "))
}

func (dialect) Value(args *sqlread.Args, column model.Column, value model.Value) (string, bool) {
	return datatype.BindValue(args, column.Type, value)
}

// Equal adds a COLLATE clause if the operands' collations differ, since the server refuses to choose
// between the two. It uses the collation of the listed value.
func (dialect) Equal(left, right sqlread.Operand) string {
	if a, b := left.Column.Type.Collation, right.Column.Type.Collation; a != "" && b != "" && a != b {
		if right.Listed {
			right.SQL = datatype.Collated(right.SQL, right.Column.Type)
		} else {
			left.SQL = datatype.Collated(left.SQL, left.Column.Type)
		}
	}
	return left.SQL + " = " + right.SQL
}

// Among adds nothing: the optimizer can move a join on grouping columns below the grouping.
func (dialect) Among(*sqlread.Args, sqlread.Operand, model.Column, []model.Value) string { return "" }

// Select keeps the length of short text, which is cheaper to sort and to send than nvarchar(max).
// A column that has been widened is not cut: checkTypes refuses the result.
func (dialect) Select(column sqlread.Operand) string {
	t := column.Column.Type
	if datatype.InCodePage(t) && !datatype.IsUTF8(t) {
		return "CAST(" + column.SQL + " AS " + datatype.TransportType(t) + ")"
	}
	return datatype.SelectExpression(column.SQL, t)
}

func (dialect) Limit(rows int) (head, tail string) { return fmt.Sprintf("TOP (%d)", rows), "" }

func (dialect) ComparesRows() bool { return false }
