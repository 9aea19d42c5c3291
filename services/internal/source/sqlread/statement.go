package sqlread

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A user's statement stands alone in a derived table, and every reference
// outside it is qualified by an alias of ours, so no label can be mistaken for
// one of our names.
const (
	levelAlias  = "q"
	listAlias   = query.ListAlias
	listOrdinal = listAlias + "." + Ordinal
)

// maxProbes bounds the combinations of values that conditions from
// Dialect.Among make an index try for a composite key.
const maxProbes = 250_000

// A builder writes one statement.
type builder struct {
	Dialect
	args Args
	// leastText is set if a key may hold both numbers and text. See Mixer.
	leastText string
}

// RowsStatement reads the rows of a level that match the keys. It is nil if no key can match.
func RowsStatement(d Dialect, level *query.Level, keys []model.Key) *Statement {
	b := builder{Dialect: d}
	values := split(keys, len(level.Match))
	if values == nil {
		return nil
	}
	with, from := b.joinToKeys(level, values)
	sql := with + "SELECT " + listOrdinal + ", " + b.selection(b.operands(levelAlias, level.Columns)) + from
	if len(level.OrderBy) > 0 {
		sql += "\nORDER BY " + listOrdinal + ", " + b.order(level)
	}
	return b.rowsStatement(level, sql)
}

// rowsStatement completes a statement whose result is an ordinal and a level's columns.
func (b *builder) rowsStatement(level *query.Level, sql string) *Statement {
	return &Statement{
		SQL: sql + level.Option, Args: b.args, Columns: level.Columns, Numbered: true, Stored: sqlOf(b.operands(levelAlias, level.Columns)),
		With: level.With, From: derived(level), Level: level.Statement(), Exact: level.Exact,
	}
}

// joinToKeys gives the FROM and WHERE clauses that join a level to a list of keys, and the WITH clause that they depend on.
func (b *builder) joinToKeys(level *query.Level, keys [][]model.Value) (with, from string) {
	given := givenColumns(level)
	list := b.List(&b.args, given, keys)
	read := level
	if level.Keyed != nil {
		typed := ""
		if len(level.Keyed.With) > 1 || len(level.Keyed.SQL) > 1 { // PostgreSQL refuses a parameter that is not used.
			typed = b.TypedKeys(&b.args, given, keys)
		}
		read = &query.Level{With: strings.Join(level.Keyed.With, typed), SQL: strings.Join(level.Keyed.SQL, typed)}
	}
	var among []string
	if level.Grouped || level.Keyed != nil {
		among = b.narrow(level.Match, keys)
	}
	if fencer, ok := b.Dialect.(Fencer); ok && level.Keyed != nil && len(among) == len(level.Match) {
		// The planner would take the join and these conditions for two filters, and expect one row of the whole batch. It might then
		// compute a restricted part of the statement again for each key.
		read.SQL, among = "SELECT "+levelAlias+".* FROM "+derived(read)+" WHERE "+and(among)+" "+fencer.Fence(), nil
	}
	from = "\nFROM " + list + " AS " + listAlias + "\nJOIN " + derived(read) + " ON " + b.matches(level)
	if among != nil {
		from += "\nWHERE " + and(among)
	}
	return read.With, from
}

func givenColumns(level *query.Level) []model.Column {
	return lists.Map(level.Match, func(match query.Match) model.Column { return match.Given })
}

// matches is the condition that a row of a level belongs to a key of the list.
func (b *builder) matches(level *query.Level) string {
	var on []string
	for i, match := range level.Match {
		on = append(on, b.Equal(listed(i, match.Given), b.operand(levelAlias, match.Column)))
	}
	return and(on)
}

// order lists the terms of a level's order, with each column once.
func (b *builder) order(level *query.Level) string {
	var terms []string
	for i, term := range level.OrderBy {
		if !slices.ContainsFunc(level.OrderBy[:i], func(o query.Order) bool { return o.Column == term.Column }) {
			terms = append(terms, b.orderTerm(term))
		}
	}
	return strings.Join(terms, ", ")
}

func (b *builder) orderTerm(term query.Order) string {
	sql := levelAlias + "." + b.Quote(term.Column)
	if term.Descending {
		sql += " DESC"
	}
	if term.Nulls != "" {
		sql += " NULLS " + term.Nulls
	}
	return sql
}

// narrow repeats the join to the keys as conditions on constants, which a
// database can apply before it groups.
func (b *builder) narrow(matches []query.Match, keys [][]model.Value) []string {
	var conditions []string
	probes := 1
	for i, match := range matches {
		values := make([]model.Value, len(keys))
		for k, key := range keys {
			values[k] = key[i]
		}
		slices.Sort(values)
		values = slices.Compact(values)
		probes *= len(values)
		if i > 0 && probes > maxProbes {
			break
		}
		if among := b.Among(&b.args, b.operand(levelAlias, match.Column), match.Given, values); among != "" {
			conditions = append(conditions, among)
		}
	}
	return conditions
}

// KeysStatement reads the next page of a root level's keys.
func KeysStatement(d Dialect, root *query.Level, after model.Key, limit int) (*Statement, error) {
	b := builder{Dialect: d}
	if mixer, ok := d.(Mixer); ok && root.Grouped {
		b.leastText = mixer.LeastText()
	}
	s, err := b.page(derived(root), b.rootKey(root), after, limit)
	if err != nil {
		return nil, err
	}
	s.SQL, s.With, s.Level = root.With+s.SQL+root.Option, root.With, root.Statement()
	return s, nil
}

func (b *builder) rootKey(root *query.Level) []Operand {
	key := make([]Operand, len(root.Match))
	for i, match := range root.Match {
		key[i] = b.operand(levelAlias, match.Column)
	}
	return key
}

// nullKeysStatement counts a root level's rows with NULL in their key. It is nil if there can be none.
func nullKeysStatement(d Dialect, root *query.Level) *Statement {
	b := builder{Dialect: d}
	var conditions []string
	for _, match := range root.Match {
		if match.Column.Nullable {
			conditions = append(conditions, b.operand(levelAlias, match.Column).SQL+" IS NULL")
		}
	}
	return countStatement(root, conditions)
}

// countStatement counts a root level's rows that meet any of the conditions. It is nil if there are no conditions.
func countStatement(root *query.Level, conditions []string) *Statement {
	if conditions == nil {
		return nil
	}
	// The statement is marked Numbered so that the count is read as the ordinal, which may be an integer of any type.
	sql := "SELECT COUNT(*)\nFROM " + derived(root) + "\nWHERE " + strings.Join(conditions, " OR ")
	return &Statement{SQL: root.With + sql + root.Option, Numbered: true, Level: root.Statement()}
}

// FollowStatement reads the next page of the root keys that a route reaches
// from the links. It is nil if they can reach none.
func FollowStatement(d Dialect, route *query.Route, links []model.Key, after model.Key, limit int) (*Statement, error) {
	b := builder{Dialect: d}
	values := split(links, len(route.Link))
	if values == nil || len(route.Hops) == 0 {
		return nil, nil
	}
	from := b.List(&b.args, route.Link, values) + " AS " + listAlias
	out := make([]Operand, len(route.Link))
	for i, column := range route.Link {
		out[i] = listed(i, column)
	}
	for h, hop := range route.Hops {
		alias := "h" + strconv.Itoa(h)
		on := make([]string, len(hop.In))
		for i, in := range b.operands(alias, hop.In) {
			if i < len(hop.InFirst) && hop.InFirst[i] {
				on[i] = b.Equal(in, out[i])
			} else {
				on[i] = b.Equal(out[i], in)
			}
		}
		from += "\nJOIN " + d.QuoteTable(hop.Table) + " AS " + alias + " ON " + and(on)
		out = b.operands(alias, hop.Out)
	}
	return b.page(from, out, after, limit)
}

// page builds the statement that reads, in order, the distinct keys after the given key.
func (b *builder) page(from string, key []Operand, after model.Key, limit int) (*Statement, error) {
	ranges, err := b.rangesAfter(key, after)
	if err != nil {
		return nil, err
	}
	head, tail := b.Limit(limit)
	usable := notNull(key)
	if only, ok := b.Dialect.(readableOnly); ok {
		for _, column := range textColumns(key) {
			usable = append(usable, "NOT ("+only.unreadable(column)+")")
		}
	}
	// The statement uses GROUP BY, because a DISTINCT result cannot be ordered by a column that is fetched through an expression.
	first := func(selection string, bounds []string) string {
		return words("SELECT", head, selection) + "\nFROM " + from + "\nWHERE " + and(slices.Concat(usable, bounds)) +
			"\nGROUP BY " + references(key) + words("\nORDER BY", references(key), tail)
	}
	s := &Statement{Args: b.args, Columns: columnsOf(key), Stored: sqlOf(key), From: from}
	if len(ranges) == 1 {
		s.SQL = first(b.selection(key), ranges[0])
		return s, nil
	}
	named := make([]string, len(key))
	merged := make([]Operand, len(key))
	for i, operand := range key {
		named[i] = operand.SQL + " AS " + query.ListColumn(i)
		merged[i] = Operand{SQL: "u." + query.ListColumn(i), Column: operand.Column}
	}
	pages := lists.Map(ranges, func(bounds []string) string {
		return "SELECT r.* FROM (" + first(strings.Join(named, ", "), bounds) + ") AS r"
	})
	s.SQL = words("SELECT", head, b.selection(merged)) + "\nFROM (\n" + strings.Join(pages, "\nUNION ALL\n") + "\n) AS u" +
		words("\nORDER BY", references(merged), tail)
	return s, nil
}

// rangesAfter returns the conditions for each index range that holds keys after the given key. If the dialect cannot compare
// rows, there is one range for each column: a = x AND b > y, and a > x. The ranges are kept apart because, joined by OR, they
// may be answered by a scan from the start of the index or of the rows with a = x.
//
// A key that does not fit its columns is an error here, since an empty page would be taken for the end of the table.
func (b *builder) rangesAfter(key []Operand, after model.Key) ([][]string, error) {
	if after == "" {
		return [][]string{nil}, nil
	}
	values := after.Values()
	if len(values) != len(key) {
		return nil, model.SourceShapeChanged.Issue("the key to continue after has %d columns, not %d", len(values), len(key)).Transient()
	}
	bounds := make([]string, len(key))
	for i, operand := range key {
		var ok bool
		bounds[i], ok = b.Value(&b.args, operand.Column, values[i])
		if !ok {
			return nil, model.SourceShapeChanged.Issue("the key to continue after does not fit column %q", operand.Column.Name).Transient()
		}
	}
	if len(key) > 1 && b.ComparesRows() && b.leastText == "" {
		return [][]string{{fmt.Sprintf("(%s) > (%s)", references(key), strings.Join(bounds, ", "))}}, nil
	}
	var ranges [][]string
	var equal []string
	for i, operand := range key {
		greater := append(slices.Clone(equal), operand.SQL+" > "+bounds[i])
		if b.leastText != "" && !values[i].IsString() {
			// The text gets a range of its own, in which it is not compared with a number.
			greater = append(greater, operand.SQL+" < "+b.leastText)
			ranges = append(ranges, append(slices.Clone(equal), operand.SQL+" >= "+b.leastText))
		}
		ranges = append(ranges, greater)
		equal = append(equal, operand.SQL+" = "+bounds[i])
	}
	return ranges, nil
}

// repeatedStatement reads the keys that occur more than once among some rows of a level.
func repeatedStatement(d Dialect, level *query.Level, columns []model.Column, sample int) *Statement {
	b := builder{Dialect: d}
	inner := b.operands(levelAlias, columns)
	outer := b.operands("s", columns)
	head, tail := b.Limit(sample)
	rows := words("SELECT", head, references(inner), "FROM", derived(level), "WHERE", and(notNull(inner)), tail)
	sql := "SELECT " + b.selection(outer) + "\nFROM (" + rows + ") AS s\nGROUP BY " + references(outer) + " HAVING COUNT(*) > 1"
	return &Statement{SQL: level.With + sql + level.Option, Columns: columns, Level: level.Statement()}
}

// split takes keys apart into their values. A key with the wrong number of values is replaced by nulls, which match
// nothing, so that the other keys keep their indexes. The result is nil if no key is usable.
func split(keys []model.Key, width int) [][]model.Value {
	values := make([][]model.Value, len(keys))
	usable := false
	for i, key := range keys {
		values[i] = key.Values()
		if len(values[i]) == width {
			usable = true
		} else {
			values[i] = slices.Repeat([]model.Value{"null"}, width)
		}
	}
	if !usable {
		return nil
	}
	return values
}

func derived(level *query.Level) string { return "(\n" + level.SQL + "\n) AS " + levelAlias }

func listed(i int, column model.Column) Operand {
	return Operand{SQL: listAlias + "." + query.ListColumn(i), Column: column, Listed: true}
}

func (b *builder) operand(alias string, column model.Column) Operand {
	return Operand{SQL: alias + "." + b.Quote(column.Name), Column: column}
}

func (b *builder) operands(alias string, columns []model.Column) []Operand {
	return lists.Map(columns, func(c model.Column) Operand { return b.operand(alias, c) })
}

func (b *builder) selection(operands []Operand) string {
	return strings.Join(lists.Map(operands, b.Select), ", ")
}

func sqlOf(operands []Operand) []string {
	return lists.Map(operands, func(o Operand) string { return o.SQL })
}

func references(operands []Operand) string { return strings.Join(sqlOf(operands), ", ") }

func notNull(operands []Operand) []string {
	return lists.Map(operands, func(o Operand) string { return o.SQL + " IS NOT NULL" })
}

func columnsOf(operands []Operand) []model.Column {
	return lists.Map(operands, func(o Operand) model.Column { return o.Column })
}

func and(conditions []string) string { return strings.Join(conditions, " AND ") }

// words joins the parts that are not empty.
func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
