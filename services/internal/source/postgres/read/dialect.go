package read

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// Dialect passes two kinds of parameter: a string, and a *keyArray.
type Dialect struct{ query.Dialect }

func (Dialect) List(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	var arrays, names []string
	values := make([]model.Value, len(keys))
	for i, column := range columns {
		for k, key := range keys {
			values[k] = key[i]
		}
		arrays = append(arrays, arrayParameter(args, column, values))
		names = append(names, query.ListColumn(i))
	}
	listed := strings.Join(names, ", ")
	return "(SELECT place - 1 AS " + sqlread.Ordinal + ", " + listed +
		" FROM unnest(" + strings.Join(arrays, ", ") + ") WITH ORDINALITY AS keys (" + listed + ", place))"
}

func arrayParameter(args *sqlread.Args, column model.Column, values []model.Value) string {
	array := newKeyArray(column.Type, values)
	return "$" + args.Add(array) + "::" + array.typeName + "[]"
}

func (Dialect) Value(args *sqlread.Args, column model.Column, value model.Value) (string, bool) {
	text, verdict := input(column.Type, value)
	return "$" + args.Add(text) + "::" + unbounded(column.Type), verdict != unfit
}

func (Dialect) Equal(left, right sqlread.Operand) string {
	return withCollation(left) + " = " + withCollation(right)
}

// withCollation gives a listed value the collation of the column that it came from.
func withCollation(operand sqlread.Operand) string {
	if operand.Listed {
		return operand.SQL + collate(operand.Column)
	}
	return operand.SQL
}

func collate(column model.Column) string {
	if column.Type.Collation == "" {
		return ""
	}
	return " COLLATE " + column.Type.Collation
}

func (Dialect) Among(args *sqlread.Args, column sqlread.Operand, given model.Column, values []model.Value) string {
	if !query.Postgres.GroupsWithin(column.Column.Type, given.Type) {
		return "" // The server would apply it before it groups, and so take the other spellings out of a group.
	}
	return column.SQL + " = ANY (" + arrayParameter(args, given, values) + collate(given) + ")"
}

func (Dialect) Select(column sqlread.Operand) string { return column.SQL }

func (Dialect) Limit(rows int) (head, tail string) { return "", "LIMIT " + strconv.Itoa(rows) }

// Fence implements sqlread.Fencer.
func (Dialect) Fence() string { return "OFFSET 0" }

// LateralJoin implements sqlread.Lateral.
func (Dialect) LateralJoin() string { return "CROSS JOIN LATERAL" }

func (Dialect) ComparesRows() bool { return true }

var modifier = regexp.MustCompile(`\(\d+(,-?\d+)?\)`)

// unbounded names a type without its length or precision. A cast to the full type could truncate or
// round a key until it equalled another.
func unbounded(t model.Type) string {
	if strings.Contains(t.Name, `"`) {
		return t.Name
	}
	switch name := modifier.ReplaceAllString(t.Name, ""); {
	case name == "character":
		return "bpchar"
	case name == "bit":
		return `"bit"`
	case strings.HasPrefix(name, "interval "):
		return "interval"
	default:
		return name
	}
}
