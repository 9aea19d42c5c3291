package rig

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// The oracle's documents are JSON values, with each number as an exact fraction.
type (
	object = map[string]any
	number string
)

// Difference says how the target differs from what the source gives now, or nothing.
func (p *Pipeline) Difference(e *Entity) string {
	p.t.Helper()
	want, stored := p.expected(e), p.Read(e)
	var missing, stale, orphaned []string
	var example string
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if document, ok := stored[id]; !ok {
			missing = append(missing, id)
		} else if got := e.canonical(parse(p.t, document.Body)); !reflect.DeepEqual(any(want[id]), got) {
			stale = append(stale, id)
			if example == "" {
				example = "\n" + id + " (-source +target):\n" + cmp.Diff(any(want[id]), got)
			}
		}
	}
	for id := range stored {
		if want[id] == nil {
			orphaned = append(orphaned, id)
		}
	}
	if len(missing)+len(stale)+len(orphaned) == 0 {
		return ""
	}
	some := func(ids []string) string { return fmt.Sprintf("%d %q", len(ids), ids[:min(len(ids), 5)]) }
	return fmt.Sprintf("%s, of %d roots: missing %s, stale %s, orphaned %s%s",
		e.Name, len(want), some(missing), some(stale), some(orphaned), example)
}

// Right lists the ids whose stored document is what the source gives now.
func (p *Pipeline) Right(e *Entity, stored map[string]Stored) (ids []string) {
	p.t.Helper()
	for id, want := range p.expected(e) {
		if document, ok := stored[id]; ok && reflect.DeepEqual(any(want), e.canonical(parse(p.t, document.Body))) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (p *Pipeline) expected(e *Entity) map[string]object {
	p.t.Helper()
	documents := map[string]object{}
	for _, row := range p.Source.nest(e, &e.Root) {
		if _, whole := linkOf(row, e.Root.Key); whole {
			documents[e.id(row)] = e.canonical(e.shape(&e.Root, row)).(object)
		}
	}
	return documents
}

func (e *Entity) canonical(document any) any {
	if fields, ok := document.(object); ok && e.Canonical != nil {
		e.Canonical(fields)
	}
	return document
}

func (e *Entity) id(row object) string {
	var parts []string
	if e.Prefix != "" {
		parts = append(parts, e.Prefix)
	}
	for _, label := range e.Root.Key {
		parts = append(parts, strings.TrimSpace(fmt.Sprint(field(row, label))))
	}
	return strings.Join(parts, "::")
}

// field ignores case, as PostgreSQL folds the labels of the same statement.
func field(row object, label string) any {
	if value, ok := row[label]; ok {
		return value
	}
	return row[strings.ToLower(label)]
}

func linkOf(row object, labels []string) (link string, whole bool) {
	for _, label := range labels {
		value := field(row, label)
		if value == nil {
			return "", false
		}
		link += fmt.Sprintf("%q", value)
	}
	return link, true
}

// nest reads a level whole, and hangs the items of its children on its own rows.
func (s *Source) nest(e *Entity, level *Level) []object {
	s.t.Helper()
	statement, omitEmpty := level.Query, e.Options["emptyArray"] == "OMIT"
	if len(level.Link) > 0 && len(level.OrderBy)+len(level.Key) > 0 {
		order := slices.Clone(level.OrderBy)
		for _, label := range level.Key {
			if !slices.Contains(order, label) && !slices.Contains(order, label+" DESC") {
				order = append(order, label)
			}
		}
		statement = "SELECT * FROM (" + statement + "\n) x ORDER BY " + strings.Join(order, ", ")
	}
	rows := s.rows(statement)
	for i := range level.Children {
		child := &level.Children[i]
		own, parents := child.links()
		path := child.Path
		if path == "" {
			path = child.Name
		}
		byLink, last := map[string][]any{}, map[string]object{}
		for _, item := range s.nest(e, child) {
			link, whole := linkOf(item, own)
			repeated := !child.Repeats && reflect.DeepEqual(last[link], item)
			if whole && !repeated && (child.Limit == 0 || len(byLink[link]) < child.Limit) {
				byLink[link], last[link] = append(byLink[link], e.shape(child, item)), item
			}
		}
		for _, row := range rows {
			link, _ := linkOf(row, parents)
			switch items := byLink[link]; {
			case len(items) == 0 && omitEmpty:
			case len(items) == 0 && child.One:
				row[path] = nil
			case child.One:
				row[path] = items[0]
			default:
				row[path] = append([]any{}, items...)
			}
		}
	}
	return rows
}

func (s *Source) rows(statement string) (all []object) {
	s.t.Helper()
	rows, err := s.DB.Query(statement)
	if err != nil {
		s.t.Fatalf("%v in %s", err, statement)
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	Must(s.t, err)
	values := make([]any, len(columns))
	pointers := make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	for rows.Next() {
		Must(s.t, rows.Scan(pointers...))
		row := object{}
		for i, column := range columns {
			row[column.Name()] = s.value(column, values[i])
		}
		all = append(all, row)
	}
	Must(s.t, rows.Err())
	return all
}

// value knows the types that the tests' tables use. Every type has its own tests with its connector.
func (s *Source) value(column *sql.ColumnType, value any) any {
	if converted, ok := s.typed(column, value); ok {
		return converted
	}
	exact := s.Type != TypeSQLite && slices.Contains([]string{"DECIMAL", "NUMERIC", "MONEY"}, column.DatabaseTypeName())
	switch v := value.(type) {
	case int64:
		return number(strconv.FormatInt(v, 10))
	case float64:
		if s.SQLServer != nil && column.DatabaseTypeName() == "REAL" {
			return numberOf(s.t, strconv.FormatFloat(v, 'g', -1, 32)) // the driver has widened it
		}
		return numberOf(s.t, strconv.FormatFloat(v, 'g', -1, 64))
	case []byte:
		return s.value(column, string(v))
	case string:
		if exact {
			return numberOf(s.t, v)
		}
	case time.Time:
		if s.Type == TypeSQLite && column.DatabaseTypeName() != "DATE" {
			return v.Format(time.DateTime) // the text that the driver has parsed
		} else if column.DatabaseTypeName() == "DATE" {
			return v.Format(time.DateOnly)
		}
		return v.Format("2006-01-02T15:04:05.999999999")
	}
	return value
}

func numberOf(t testing.TB, text string) number {
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number(text)
	}
	fraction, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%q is no number", text)
	}
	return number(fraction.RatString())
}

func parse(t testing.TB, body []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %.300s", err, body)
	}
	return exactly(t, value)
}

func exactly(t testing.TB, value any) any {
	switch v := value.(type) {
	case json.Number:
		return numberOf(t, string(v))
	case object:
		for name := range v {
			v[name] = exactly(t, v[name])
		}
	case []any:
		for i := range v {
			v[i] = exactly(t, v[i])
		}
	}
	return value
}
