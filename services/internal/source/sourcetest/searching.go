package sourcetest

import (
	"errors"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Search pages, two at a time, through the root keys that a search finds.
func (f *Fixture) Search(search query.Search, links ...model.Key) []model.Key {
	f.T.Helper()
	return f.pages(2, func(after model.Key) ([]model.Key, error) {
		return f.Source.SearchRoots(f.T.Context(), Options, &search, links, after, 2)
	})
}

// Stage gives the distinct rows that a search finds for another stage, sorted as text.
func (f *Fixture) Stage(search query.Search, links ...model.Key) (rows []model.Key) {
	f.T.Helper()
	f.Must(f.Source.SearchStage(f.T.Context(), Options, &search, links, func(row model.Key) error {
		rows = append(rows, row)
		return nil
	}))
	slices.Sort(rows)
	return slices.Compact(rows)
}

// Links gives the distinct links in the images of some changes of the first table.
func Links(changes []Change) (before, after []model.Key) {
	oldImages, newImages := Images(changes, 0)
	for _, image := range oldImages {
		before = append(before, model.Key("["+image+"]"))
	}
	for _, image := range newImages {
		after = append(after, model.Key("["+image+"]"))
	}
	return before, after
}

func testSearch(f *Fixture) {
	id := f.Columns("orders", "id")
	orders := func(link []model.Column, on string) query.Search {
		return query.Search{Link: link, Joins: "JOIN orders AS h0 ON " + on, Out: []string{"h0.id"}, Columns: id}
	}
	between := orders(f.Columns("orders", "total", "total"), "h0.total BETWEEN k.k0 AND coalesce(k.k1, 1000) -- a comment")
	f.Equal("a range", f.Search(between, "[0.25,1.25]", "[1.00,2.00]"), []model.Key{"[9]", "[12]"})
	f.Equal("NULL in a link", f.Search(between, "[1.25,null]"), []model.Key{"[10]", "[12]", "[100]"})
	f.Equal("no links", f.Search(between), []model.Key{})
	between.Where = "h0.id < 100 OR k.k0 IS NULL"
	f.Equal("a condition", f.Search(between, "[1.25,null]"), []model.Key{"[10]", "[12]"})

	unowned := orders(f.Columns("customers", "id"), "coalesce(h0.customer_id, 0) = coalesce(k.k0, 0)")
	f.Equal("a link of nothing but NULL", f.Search(unowned, "[null]"), []model.Key{"[100]"})
	f.Equal("a link of no columns", f.Search(orders(nil, "h0.total > 1"), "[]"), []model.Key{"[10]", "[12]", "[100]"})

	key := slices.Concat(f.Columns("lines", "sku"), id)
	constant := query.Search{Link: id, Out: []string{"'order'", "k.k0 + 1"}, Columns: key}
	f.Equal("a constant and an expression", f.Search(constant, "[3]", "[null]", "[1]", "[2]", "[1]"),
		[]model.Key{`["order",2]`, `["order",3]`, `["order",4]`})
	f.Equal("a stage keeps NULL", f.Stage(constant, "[null]", "[1]"), []model.Key{`["order",2]`, `["order",null]`})
	f.Equal("a stage of no columns", f.Stage(query.Search{Link: id, Where: "k.k0 > 1"}, "[1]", "[2]"), []model.Key{"[]"})

	_, err := f.Source.SearchRoots(f.T.Context(), Options, &constant, []model.Key{"[1,2]"}, "", 2)
	f.Equal("a link that does not fit fails the search", errors.Is(err, source.ErrSearchFailed), true)
}

func testSearchCollation(f *Fixture) {
	f.Exec("CREATE TABLE teams (id int NOT NULL PRIMARY KEY, code "+f.Database.CaselessText+" NOT NULL)",
		"INSERT INTO teams (id, code) VALUES (1, 'abc'), (2, 'ABC')")
	id, code := f.Columns("teams", "id"), f.Columns("teams", "code")
	search := query.Search{Link: slices.Concat(id, code), Where: "k.k1 IN ('abc', 'x')", Out: []string{"k.k0"}, Columns: id}
	f.Equal("the link's collation", f.Search(search, `[1,"ABC"]`, `[2,"abd"]`), []model.Key{"[1]"})
	spellings := query.Search{Link: id, Joins: "JOIN teams AS h0 ON h0.id >= k.k0", Out: []string{"h0.code"}, Columns: code}
	f.Equal("a stage keeps every spelling", f.Stage(spellings, "[1]"), []model.Key{`["ABC"]`, `["abc"]`})
}

func testSearchThatFails(f *Fixture) {
	id := f.Columns("orders", "id")
	// In every database, the least bigint has no absolute value.
	search := query.Search{
		Link: id, Out: []string{"h0.id"}, Columns: id,
		Joins: "JOIN orders AS h0 ON abs(CAST(-9223372036854775807 AS bigint) - k.k0) > h0.id",
	}
	_, err := f.Source.SearchRoots(f.T.Context(), Options, &search, []model.Key{"[1]"}, "", 2)
	if !errors.Is(err, source.ErrSearchFailed) || model.IsFatal(err) {
		f.T.Errorf("got %v, want a failed search", err)
	}
	f.Equal("a search after that", len(f.Search(search, "[0]")), 5)
}

func testSearchCircle(f *Fixture) {
	f.Exec("CREATE TABLE parts (id int NOT NULL PRIMARY KEY, parent int NULL)",
		"INSERT INTO parts (id, parent) VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, 6), (6, 7), (7, 5), (8, 7), (9, 1)")
	id := f.Columns("parts", "id")
	route := &query.Route{Link: id, Searches: []query.Search{
		{From: 1, To: query.StageRoots, Link: id, Out: []string{"k.k0"}, Columns: id},
		{From: 1, To: 1, Link: id, Joins: "JOIN parts AS h0 ON h0.id = k.k0", Out: []string{"h0.parent"}, Columns: id},
		{From: query.StageLinks, To: 1, Link: id, Out: []string{"k.k0"}, Columns: id},
	}}
	ancestors := func(link model.Key) (roots []model.Key) {
		reader := assemble.Assembler{Source: f.Source}
		f.Must(reader.Roots(f.T.Context(), route, []model.Key{link}, func(page []model.Key) error {
			roots = append(roots, page...)
			return nil
		}))
		return roots
	}
	f.Equal("a chain", ancestors("[4]"), []model.Key{"[1]", "[2]", "[3]", "[4]"})
	f.Equal("a cycle", ancestors("[8]"), []model.Key{"[5]", "[6]", "[7]", "[8]"})
}

func testWithClause(f *Fixture) {
	const with, rest = "WITH big (order_id, sku, qty) AS (SELECT order_id, sku, qty FROM lines WHERE sku <> ')')\n", "SELECT * FROM big"
	level := f.Level(with+rest, "order_id", "sku")
	level.With, level.SQL = with, rest
	f.Equal("rows", f.Rows(level, `[9,"kb"]`), [][]string{{`9,"kb",1`}})
	f.Equal("keys", f.Keys(level, 1), []model.Key{`[9,"kb"]`, `[10,"kb"]`, `[10,"ms"]`})
	nulls, err := f.Source.NullKeys(f.T.Context(), Options, level)
	f.Must(err)
	f.Equal("keys with NULL", nulls, int64(1))
	duplicate, err := f.Source.Duplicate(f.T.Context(), Options, level, 100)
	f.Must(err)
	f.Equal("a duplicate", duplicate, model.Key(`[10,"kb"]`))
}

func testKeyedRows(f *Fixture) {
	const with = "WITH sums AS (SELECT order_id, sku, SUM(qty) AS qty FROM lines l%GROUP BY order_id, sku)\n"
	const rest = "SELECT order_id, sku, qty + 100 AS qty FROM sums l%"
	const among = " WHERE EXISTS (SELECT 1 FROM % AS k WHERE k.k0 = l.order_id AND k.k1 = l.sku) "
	level := f.Level(strings.ReplaceAll(with+rest, "%", " "), "order_id", "sku")
	level.Grouped = true
	// The keyed statement adds another number, to show which of the two has run.
	level.Keyed = &query.Keyed{
		With: strings.Split(strings.Replace(with, "%", among, 1), "%"),
		SQL:  strings.Split(strings.NewReplacer("%", among, "100", "200").Replace(rest), "%"),
	}
	level.With, level.SQL = strings.Replace(with, "%", " ", 1), strings.TrimSuffix(rest, "%")
	f.Equal("rows", f.Rows(level, `[10,"kb"]`, `["x","kb"]`, `[9,"ms"]`, `[9,"kb"]`), [][]string{{`10,"kb",205`}, nil, nil, {`9,"kb",201`}})
	f.Equal("keys", f.Keys(level, 2), []model.Key{`[9,"kb"]`, `[10,"kb"]`, `[10,"ms"]`})
}

func testComputedKeys(f *Fixture) {
	union := f.Level("SELECT 'customer' AS kind, c.id * 10 AS id FROM customers c UNION ALL SELECT '7', o.id FROM orders o WHERE o.id < 11",
		"kind", "id")
	keys := []model.Key{`["7",9]`, `["7",10]`, `["customer",10]`, `["customer",20]`, `["customer",30]`}
	union.Grouped = true
	for _, size := range []int{1, 100} {
		f.Equal("keys", f.Keys(union, size), keys)
	}
	typed, err := model.ParseKey(` ["7", 10] `)
	f.Must(err)
	for _, union.Grouped = range []bool{false, true} {
		f.Equal("rows", f.Rows(union, keys[2], typed, `["order",10]`), [][]string{{`"customer",10`}, {`"7",10`}, nil})
	}

	items := f.Level("SELECT l.order_id + 0 AS link, l.sku, -l.id AS place FROM lines l", "link")
	items.Match[0].Given = f.Columns("orders", "id")[0]
	items.Key, items.Columns, items.OrderBy = nil, items.Columns[1:2], []query.Order{{Column: "place"}}
	f.Equal("a level without a key", f.Rows(items, "[10]"), [][]string{{`"kb"`, `"ms"`, `"kb"`}})
	duplicate, err := f.Source.Duplicate(f.T.Context(), Options, items, 100)
	f.Must(err)
	f.Equal("its duplicates", duplicate, model.Key(""))
}

// OrderOfNulls checks query.Order.Nulls, in a database that has NULLS FIRST and NULLS LAST.
func (f *Fixture) OrderOfNulls() {
	f.Exec("CREATE TABLE ranks (owner int, place int)", "INSERT INTO ranks VALUES (1, 2), (1, NULL), (1, 1)")
	level := f.Level("SELECT owner, place FROM ranks", "owner")
	level.Columns = level.Columns[1:]
	for want, order := range map[string]query.Order{
		"null 1 2": {Nulls: "FIRST"}, "1 2 null": {Nulls: "LAST"},
		"null 2 1": {Nulls: "FIRST", Descending: true}, "2 1 null": {Nulls: "LAST", Descending: true},
	} {
		order.Column = "place"
		level.OrderBy = []query.Order{order}
		f.Equal("the order", strings.Join(f.Rows(level, "[1]")[0], " "), want)
	}
}
