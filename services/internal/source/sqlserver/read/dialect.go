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
	list, _ := spellList(columns, keys, false)
	selected := append([]string{"j.n AS " + sqlread.Ordinal}, castColumns(columns)...)
	var whole []string
	for c, column := range columns {
		if name := query.ListColumn(c); datatype.InCodePage(column.Type) {
			// The cast replaces a letter that the code page lacks with a similar letter or a question mark, which would
			// match the wrong row. So the list keeps only the keys that the cast leaves unchanged.
			selected = append(selected, fmt.Sprintf("j.%s AS sent%d", name, c))
			sentAs := datatype.TransportType(column.Type)
			whole = append(whole, fmt.Sprintf("CAST(v.%s AS %s) = v.sent%d COLLATE Latin1_General_BIN2", name, sentAs, c))
		}
	}
	table := openList(args, columns, list, selected)
	if whole == nil {
		return table
	}
	return fmt.Sprintf("(SELECT %s, %s FROM %s AS v WHERE %s)", sqlread.Ordinal, listColumns(columns), table, strings.Join(whole, " AND "))
}

func (d dialect) TypedKeys(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	return fmt.Sprintf("(SELECT %s FROM %s AS w)", listColumns(columns), d.List(args, columns, keys))
}

// TypedLinks does not check code pages, because every text has come from its column.
func (dialect) TypedLinks(args *sqlread.Args, columns []model.Column, links [][]model.Value) (string, bool) {
	list, complete := spellList(columns, links, true)
	return openList(args, columns, list, castColumns(columns)), complete
}

// spellList writes rows as JSON arrays, each with its index first. It leaves out a row with a value that its column cannot hold,
// and reports whether it has kept them all.
func spellList(columns []model.Column, rows [][]model.Value, keepNulls bool) (list []byte, complete bool) {
	list, complete = []byte{'['}, true
rows:
	for i, row := range rows {
		start := len(list)
		if start > 1 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(append(list, '['), int64(i), 10)
		for c, value := range row {
			list = append(list, ',')
			if keepNulls && value == document.Null {
				list = append(list, document.Null...)
				continue
			}
			text, ok := datatype.Spell(columns[c].Type, value)
			if !ok {
				list, complete = list[:start], false
				continue rows
			}
			list = document.AppendString(list, text)
		}
		list = append(list, ']')
	}
	return append(list, ']'), complete
}

// openList is a derived table that selects from the result of spellList, under the alias j.
func openList(args *sqlread.Args, columns []model.Column, list []byte, selected []string) string {
	declared := []string{"n int '$[0]'"}
	for c, column := range columns {
		declared = append(declared, fmt.Sprintf("%s %s '$[%d]'", query.ListColumn(c), datatype.TransportType(column.Type), c+1))
	}
	return fmt.Sprintf("(SELECT %s FROM OPENJSON(%s) WITH (%s) AS j)",
		strings.Join(selected, ", "), connection.Bind(args, mssql.NVarCharMax(list)), strings.Join(declared, ", "))
}

// castColumns selects the values in openList, each in the type and collation of its column.
func castColumns(columns []model.Column) []string {
	selected := make([]string, len(columns))
	for c, column := range columns {
		name := query.ListColumn(c)
		selected[c] = datatype.CastFromText("j."+name, column.Type) + " AS " + name
	}
	return selected
}

func listColumns(columns []model.Column) string {
	names := make([]string, len(columns))
	for c := range columns {
		names[c] = query.ListColumn(c)
	}
	return strings.Join(names, ", ")
}

func (dialect) Cast(value sqlread.Operand) sqlread.Operand {
	t := datatype.Widened(value.Column.Type)
	value.SQL, value.Column.Type = datatype.Collated("CAST("+value.SQL+" AS "+t.Name+")", t), t
	return value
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

// LateralJoin implements sqlread.Lateral.
func (dialect) LateralJoin() string { return "CROSS APPLY" }

func (dialect) ComparesRows() bool { return false }
