package sqlite

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// maxReadings bounds the rows that one link becomes. See readings.
const maxReadings = 4096

// TypedKeys implements sqlread.Dialect. A key without a declared type may come from an expression, so it gets no affinity.
func (dialect) TypedKeys(args *sqlread.Args, columns []model.Column, keys [][]model.Value) string {
	return typedList(args, columns, parseAll(columns, keys), "")
}

// TypedLinks implements sqlread.Dialect. If the JSON of a link can stand for several rows, the list has them all.
func (dialect) TypedLinks(args *sqlread.Args, columns []model.Column, links [][]model.Value) (string, bool) {
	var rows [][]driver.Value
	for _, link := range links {
		combinations := [][]driver.Value{nil}
		for i, value := range link {
			var longer [][]driver.Value
			for _, reading := range readings(value, columns[i]) {
				for _, start := range combinations {
					longer = append(longer, append(slices.Clip(start), reading))
				}
			}
			if combinations = longer; len(combinations) > maxReadings {
				return "", false
			}
		}
		rows = append(rows, combinations...)
	}
	return typedList(args, columns, rows, "BLOB"), true
}

// readings gives every value that the column can hold and that render writes as this JSON. It writes 2 and 2.0 alike, as it
// does an empty text and an empty blob, and yet a predicate can tell them apart.
func readings(value model.Value, column model.Column) []driver.Value {
	_, prefers := typeOf(column.Type.Name)
	parsed := parse(value, column)
	switch whole, isWhole := parsed.(int64); {
	case value == "-0":
		return []driver.Value{math.Copysign(0, -1)}
	case isWhole && column.Type.Family == model.Float:
		return []driver.Value{float64(whole)}
	case isWhole && prefers == noAffinity:
		return []driver.Value{whole, float64(whole)}
	case value == `""`:
		return []driver.Value{"", []byte{}}
	case value == `"Infinity"` && prefers != textAffinity:
		return []driver.Value{math.Inf(1), value.Text()}
	case value == `"-Infinity"` && prefers != textAffinity:
		return []driver.Value{math.Inf(-1), value.Text()}
	}
	return []driver.Value{parsed}
}

// typedList returns a list whose columns have the affinity and collation of the given columns. undeclared is the affinity for a
// column without a type, or empty for none. The two differ: a comparison with text converts only a value that has no affinity.
func typedList(args *sqlread.Args, columns []model.Column, rows [][]driver.Value, undeclared string) string {
	list := newJSONList(len(columns), rows)
	selected := make([]string, len(columns))
	for i, column := range columns {
		var affinity string
		var keptByCast func(driver.Value) bool
		switch _, prefers := typeOf(column.Type.Name); {
		case prefers == textAffinity:
			affinity, keptByCast = "TEXT", is[string]
		case prefers == numericAffinity && column.Type.Family == model.Float:
			affinity, keptByCast = "REAL", isNumber
		case prefers == numericAffinity:
			affinity, keptByCast = "NUMERIC", isNumber
		case column.Type.Name == "":
			affinity, keptByCast = undeclared, is[[]byte]
		default:
			affinity, keptByCast = "BLOB", is[[]byte]
		}
		value := list.value(i)
		if affinity != "" {
			castable := !slices.ContainsFunc(rows, func(row []driver.Value) bool { return row[i] != nil && !keptByCast(row[i]) })
			value = withAffinity(value, affinity, castable)
		}
		collation := quote(cmp.Or(column.Type.Collation, "BINARY"))
		selected[i] = fmt.Sprintf("(%s) COLLATE %s AS %s", value, collation, query.ListColumn(i))
	}
	return list.table(args, strings.Join(selected, ", "))
}

func is[T driver.Value](value driver.Value) bool {
	_, ok := value.(T)
	return ok
}

func isNumber(value driver.Value) bool { return is[int64](value) || is[float64](value) }

func parseAll(columns []model.Column, keys [][]model.Value) [][]driver.Value {
	return lists.Map(keys, func(key []model.Value) []driver.Value {
		row := make([]driver.Value, len(key))
		for i, value := range key {
			row[i] = parse(value, columns[i])
		}
		return row
	})
}

// Cast implements sqlread.Dialect. It changes nothing, because any column can hold any value.
func (dialect) Cast(value sqlread.Operand) sqlread.Operand { return value }
