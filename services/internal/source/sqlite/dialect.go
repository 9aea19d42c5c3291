package sqlite

import (
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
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

// List sends the keys as JSON, in which a blob is its hex digits inside an array.
func (dialect) List(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	hasText := make([]bool, len(columns))
	hasBlob := make([]bool, len(columns))
	list := []byte{'['}
	for _, key := range keys {
		list = append(list, '[')
		for i, value := range key {
			switch v := parse(value, columns[i]).(type) {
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

	selected := "key AS " + sqlread.Ordinal
	for i, column := range columns {
		value := fmt.Sprintf("value->>%d", i)
		if hasBlob[i] {
			value = fmt.Sprintf("iif(json_type(value, '$[%[1]d]') = 'array', unhex(value->>'$[%[1]d][0]'), %s)", i, value)
		}
		// The list must have its column's affinity, so that 7 joins '007'. CAST gives that affinity, but turns text into 0. So text and
		// blobs go through a scalar subquery, which has the value of its first row and the affinity of its last SELECT.
		switch {
		case !isNumeric(column):
		case hasText[i] || hasBlob[i]:
			value = "(SELECT " + value + " UNION ALL SELECT CAST(NULL AS NUMERIC))"
		default:
			value = "CAST(" + value + " AS NUMERIC)"
		}
		selected += ", " + value + " AS " + query.ListColumn(i)
	}
	// The LIMIT keeps the list a table of its own, which SQLite can index when
	// the column that it joins has no index.
	return "(SELECT " + selected + " FROM json_each(?" + args.Add(string(list)) + ") LIMIT -1)"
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
	if isNumeric(given) && !isNumeric(column.Column) {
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
