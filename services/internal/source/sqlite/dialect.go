package sqlite

import (
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

type dialect struct{ query.Dialect }

var (
	quote   = query.SQLite.Quote
	literal = query.SQLite.Literal
)

func (dialect) List(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	rows := parseAll(columns, keys)
	list := newJSONList(len(columns), rows)
	selected := "key AS " + sqlread.Ordinal
	for i, column := range columns {
		value := list.value(i)
		// The list must have its column's affinity, so that 7 joins '007'. But a numeric column never holds the text of a number.
		// Such a key comes from a branch of a union that has another type, and has to stay text.
		if isNumeric(column) && !slices.ContainsFunc(rows, func(row []driver.Value) bool { return isNumberText(row[i]) }) {
			value = withAffinity(value, "NUMERIC", !list.hasText[i] && !list.hasBlob[i])
		}
		// Text converts the value of an expression that it is compared with, so that '7' joins 3 + 4.
		if isText(column) && !slices.ContainsFunc(rows, func(row []driver.Value) bool { return row[i] != nil && !is[string](row[i]) }) {
			value = withAffinity(value, "TEXT", true)
		}
		selected += ", " + value + " AS " + query.ListColumn(i)
	}
	return list.table(args, selected)
}

func isText(column model.Column) bool {
	_, prefers := typeOf(column.Type.Name)
	return prefers == textAffinity
}

func isNumberText(value driver.Value) bool {
	text, ok := value.(string)
	return ok && numberText.MatchString(text)
}

var numberText = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)

// A jsonList is rows as one JSON parameter, in which a blob is its hex digits inside an array.
type jsonList struct {
	json []byte
	// hasText and hasBlob say what each column holds.
	hasText, hasBlob []bool
}

func newJSONList(width int, rows [][]driver.Value) jsonList {
	hasText := make([]bool, width)
	hasBlob := make([]bool, width)
	list := []byte{'['}
	for _, row := range rows {
		list = append(list, '[')
		for i, value := range row {
			switch v := value.(type) {
			case string:
				list = document.AppendString(list, v)
				hasText[i] = true
			case []byte:
				list = append(hex.AppendEncode(append(list, `["`...), v), `"]`...)
				hasBlob[i] = true
			default:
				list = appendNumber(list, v)
			}
			list = append(list, ',')
		}
		list = append(list[:len(list)-1], "],"...)
	}
	list[len(list)-1] = ']'
	return jsonList{json: list, hasText: hasText, hasBlob: hasBlob}
}

// value is the expression for a column of the list, which has no affinity.
func (l jsonList) value(i int) string {
	value := fmt.Sprintf("value->>%d", i)
	if l.hasBlob[i] {
		return fmt.Sprintf("iif(json_type(value, '$[%[1]d]') = 'array', unhex(value->>'$[%[1]d][0]'), %s)", i, value)
	}
	return value
}

// table is the derived table that selects from the list. The LIMIT keeps it a table of its own, which SQLite can index when the
// column that it joins has no index.
func (l jsonList) table(args *sqlread.Args, selected string) string {
	return "(SELECT " + selected + " FROM json_each(?" + args.Add(string(l.json)) + ") LIMIT -1)"
}

// withAffinity gives an expression an affinity. CAST does that, but it also converts values, such as text into 0. So values that are
// not castable go through a scalar subquery, which has the value of its first row and the affinity of its last SELECT.
func withAffinity(value, affinity string, castable bool) string {
	if castable {
		return "CAST(" + value + " AS " + affinity + ")"
	}
	return "(SELECT " + value + " UNION ALL SELECT CAST(NULL AS " + affinity + "))"
}

// appendNumber writes a number or nil so that both JSON and SQL read it.
func appendNumber(dst []byte, value driver.Value) []byte {
	switch v := value.(type) {
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		if math.IsInf(v, 0) {
			return fmt.Appendf(dst, "%.0fe999", math.Copysign(9, v))
		}
		return strconv.AppendFloat(dst, v, 'e', 16, 64)
	}
	return append(dst, document.Null...)
}

func (dialect) Value(args *sqlread.Args, column model.Column, value model.Value) (string, bool) {
	parsed := parse(value, column)
	return "?" + args.Add(parsed), parsed != nil
}

// Equal names the collation of a listed operand, which has lost its own.
func (dialect) Equal(left, right sqlread.Operand) string {
	if left.Listed {
		return collated(right, left.Column) + " = " + left.SQL
	}
	return left.SQL + " = " + right.SQL
}

func collated(operand sqlread.Operand, as model.Column) string {
	if strings.EqualFold(operand.Column.Type.Collation, as.Type.Collation) {
		return operand.SQL
	}
	return operand.SQL + " COLLATE " + quote(cmp.Or(as.Type.Collation, "BINARY"))
}

// Among lists literals, since SQLite applies a subquery only after it has
// grouped, and takes a limited number of parameters.
func (dialect) Among(_ *sqlread.Args, column sqlread.Operand, given model.Column, values []model.Value) string {
	if isNumeric(given) && !isNumeric(column.Column) || isText(given) && column.Column.Type.Name == "" {
		return "" // IN would not convert the column, as the join does
	}
	var list []byte
	for _, value := range values {
		switch v := parse(value, given).(type) {
		case string:
			list = append(list, literal(v)...)
		case []byte:
			list = fmt.Appendf(list, "x'%x'", v)
		default:
			list = appendNumber(list, v)
		}
		list = append(list, ',')
	}
	return collated(column, given) + " IN (" + string(list[:len(list)-1]) + ")"
}

// Select hides the declared type, by which the driver would turn text into times.
func (dialect) Select(column sqlread.Operand) string { return "+" + column.SQL }

func (dialect) Limit(rows int) (head, tail string) { return "", "LIMIT " + strconv.Itoa(rows) }

func (dialect) ComparesRows() bool { return true }

// LeastText implements sqlread.Mixer.
func (dialect) LeastText() string { return "''" }
