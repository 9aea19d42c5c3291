package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

const (
	selectOrders = "SELECT o.id, o.total, c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer_id -- a comment"
	selectLines  = "SELECT l.order_id, l.sku, l.qty FROM lines l"
)

func testKeys(f *Fixture) {
	for _, size := range []int{1, 2, 100} {
		f.Equal("orders", f.Keys(f.Level(selectOrders, "id"), size), []model.Key{"[9]", "[10]", "[11]", "[12]", "[100]"})
		f.Equal("distinct and without NULL", f.Keys(f.Level(selectLines, "order_id"), size), []model.Key{"[9]", "[10]"})
		f.Equal("composite", f.Keys(f.Level(selectLines, "sku", "order_id", "qty"), size),
			[]model.Key{`["kb",9,1]`, `["kb",10,2]`, `["kb",10,3]`, `["ms",10,5]`})
	}
}

func testRows(f *Fixture) {
	orders := f.Level(selectOrders, "id")
	f.Equal("roots", f.Rows(orders, "[100]", "[404]", "[11]", "[10]", "[11]"),
		[][]string{{`100,7.75,null`}, nil, {`11,null,"Bo"`}, {`10,24.95,"Ada"`}, {`11,null,"Bo"`}})
	f.Equal("no keys", f.Rows(orders), [][]string{})

	lines := f.Level(selectLines, "order_id")
	lines.Match[0].Given = orders.Columns[0]
	lines.OrderBy = []query.Order{{Column: "sku"}, {Column: "qty", Descending: true}, {Column: "sku"}}
	f.Equal("children", f.Rows(lines, "[10]", "[9]"), [][]string{{`10,"kb",3`, `10,"kb",2`, `10,"ms",5`}, {`9,"kb",1`}})
	lines.Columns = lines.Columns[2:]
	f.Equal("some of the columns", f.Rows(lines, "[10]"), [][]string{{"3", "2", "5"}})

	many := make([]model.Key, 5000)
	for i := range many {
		many[i] = model.Key(fmt.Sprintf("[%d]", 5000-i))
	}
	rows := f.Rows(orders, many...)
	f.Equal("among thousands of keys", []any{len(slices.Concat(rows...)), rows[4991]}, []any{5, []string{`9,0.25,"Ada"`}})

	enough := errors.New("enough")
	err := f.Source.Read(f.T.Context(), Options, func(tx source.Tx) error {
		return tx.Rows(f.T.Context(), orders, many, func(int, [][]byte) error { return enough })
	})
	f.Equal("the callback's error comes back", errors.Is(err, enough), true)
	f.Equal("a read after that", f.Rows(orders, "[12]"), [][]string{{`12,1.25,"Ada"`}})
}

func testGroupedRows(f *Fixture) {
	sums := f.Level("SELECT l.order_id, l.sku, SUM(l.qty) AS qty FROM lines l GROUP BY l.order_id, l.sku", "order_id", "sku")
	sums.Grouped = true
	f.Equal("GROUP BY", f.Rows(sums, `[10,"kb"]`, `[9,"ms"]`, `["x","ms"]`, `[9,"kb"]`), [][]string{{`10,"kb",5`}, nil, nil, {`9,"kb",1`}})
	f.Equal("its keys", f.Keys(sums, 2), []model.Key{`[9,"kb"]`, `[10,"kb"]`, `[10,"ms"]`})

	skus := f.Level("SELECT DISTINCT l.order_id, l.sku FROM lines l", "order_id")
	skus.Grouped = true
	skus.OrderBy = []query.Order{{Column: "sku"}}
	f.Equal("DISTINCT", f.Rows(skus, "[10]"), [][]string{{`10,"kb"`, `10,"ms"`}})
}

func testKeysThatCannotBe(f *Fixture) {
	orders := f.Level(selectOrders, "id")
	keys := []model.Key{`["abc"]`, "[99999999999]", "[1e400]", "[9.5]", `[""]`, "[9,9]", "", `["\u0000"]`, "[12]"}
	want := make([][]string, len(keys))
	want[len(keys)-1] = []string{`12,1.25,"Ada"`}
	f.Equal("integers", f.Rows(orders, keys...), want)
	f.Equal("decimals that would round to one", f.Rows(f.Level(selectOrders, "total"), "[24.951]", "[1e30]", `["x"]`), make([][]string, 3))

	full := strings.Repeat("x", 20)
	f.Exec("INSERT INTO lines (id, order_id, sku, qty) VALUES (6, 9, '" + full + "', 1)")
	f.Equal("text that would be cut to one", f.Rows(f.Level(selectLines, "sku"), textKey(full+"y"), textKey(full)),
		[][]string{nil, {`9,"` + full + `",1`}})
}

func textKey(text string) model.Key {
	key, _ := model.NewKey(document.AppendString(nil, text))
	return key
}

func testTextStaysText(f *Fixture) {
	f.Exec("CREATE TABLE words (word varchar(40) NOT NULL PRIMARY KEY)")
	var keys []model.Key
	var want [][]string
	for _, word := range []string{
		"", "'); DROP TABLE words; --", `a"b\c`, "{a,b}", "NULL", " lead", "%_", "$1 ?1 @p1", "tab\tline\n", "Y-11-3-4", "Y1-01-1-1",
		"007",
	} {
		f.Exec("INSERT INTO words (word) VALUES ('" + strings.ReplaceAll(word, "'", "''") + "')")
		keys = append(keys, textKey(word))
		want = append(want, []string{string(document.AppendString(nil, word))})
	}
	level := f.Level("SELECT w.word FROM words w", "word")
	f.Equal("rows", f.Rows(level, keys...), want)
	level.Grouped = true
	f.Equal("rows of a grouped level", f.Rows(level, keys...), want)
	paged := f.Keys(level, 1)
	f.Equal("the order of small pages", paged, f.Keys(level, 100))
	f.Equal("keys", slices.Sorted(slices.Values(paged)), slices.Sorted(slices.Values(keys)))
}

func testCaselessKeys(f *Fixture) {
	text := f.Database.CaselessText
	f.Exec("CREATE TABLE teams (code "+text+" NOT NULL PRIMARY KEY)",
		"CREATE TABLE players (id int NOT NULL PRIMARY KEY, team "+text+" NOT NULL)",
		"INSERT INTO teams (code) VALUES ('abc'), ('Bcd'), ('cde')",
		"INSERT INTO players (id, team) VALUES (1, 'ABC'), (2, 'bcd')")
	teams := f.Level("SELECT t.code FROM teams t", "code")
	f.Equal("keys", f.Keys(teams, 1), []model.Key{`["abc"]`, `["Bcd"]`, `["cde"]`})
	f.Equal("one row for two spellings", f.Rows(teams, `["ABC"]`, `["abc"]`), [][]string{{`"abc"`}, {`"abc"`}})

	players := f.Level("SELECT p.team, p.id FROM players p", "team")
	players.Match[0].Given = teams.Columns[0]
	for _, players.Grouped = range []bool{false, true} {
		f.Equal("children", f.Rows(players, `["abc"]`, `["Bcd"]`), [][]string{{`"ABC",1`}, {`"bcd",2`}})
	}
	code := f.Columns("teams", "code")
	route := &query.Route{Link: f.Columns("players", "team"), Hops: []query.Hop{{Table: f.Name("teams"), In: code, Out: code}}}
	f.Equal("the root's own spelling", f.Follow(route, `["ABC"]`, `["aBc"]`, `["bcd"]`), []model.Key{`["abc"]`, `["Bcd"]`})
}

func testLabelsLikeOurs(f *Fixture) {
	odd := `a "b] 'c`
	level := f.Level("SELECT k.order_id AS k0, k.qty AS n, k.sku AS q, k.id AS "+f.Source.Dialect().Quote(odd)+" FROM lines k", "k0")
	level.OrderBy = []query.Order{{Column: "n", Descending: true}, {Column: odd}}
	f.Equal("rows", f.Rows(level, "[10]"), [][]string{{`10,5,"ms",2`, `10,3,"kb",5`, `10,2,"kb",1`}})
	f.Equal("keys", f.Keys(f.Level(level.SQL, "n", odd), 3), []model.Key{"[1,3]", "[1,4]", "[2,1]", "[3,5]", "[5,2]"})
}

func testFollow(f *Fixture) {
	toOrders := query.Hop{
		Table: f.Name("orders"), In: f.Columns("orders", "customer_id"), Out: f.Columns("orders", "id"), InFirst: []bool{true},
	}
	toLines := query.Hop{Table: f.Name("lines"), In: f.Columns("lines", "order_id"), Out: f.Columns("lines", "sku", "order_id")}
	route := &query.Route{Link: f.Columns("customers", "id"), Hops: []query.Hop{toOrders}}
	f.Equal("one hop", f.Follow(route, "[2]", "[1]", "[1]", "[3]", `["x"]`), []model.Key{"[9]", "[10]", "[11]", "[12]"})
	f.Equal("no links", f.Follow(route), []model.Key{})
	route.Hops = append(route.Hops, toLines)
	f.Equal("two hops", f.Follow(route, "[1]"), []model.Key{`["kb",9]`, `["kb",10]`, `["ms",10]`})

	toNull := query.Hop{Table: f.Name("lines"), In: f.Columns("lines", "id"), Out: f.Columns("lines", "order_id")}
	f.Equal("a root key that is NULL", f.Follow(&query.Route{Link: toNull.In, Hops: []query.Hop{toNull}}, "[4]", "[3]"), []model.Key{"[9]"})
}

func testDuplicate(f *Fixture) {
	duplicate := func(statement string, sample int, key ...string) model.Key {
		found, err := f.Source.Duplicate(f.T.Context(), Options, f.Level(statement, key...), sample)
		f.Must(err)
		return found
	}
	f.Equal("different rows", duplicate(selectLines, 100, "order_id", "sku"), model.Key(`[10,"kb"]`))
	f.Equal("identical rows", duplicate("SELECT l.order_id, l.sku FROM lines l", 100, "order_id", "sku"), model.Key(""))
	f.Equal("a unique key", duplicate(selectOrders, 100, "id"), model.Key(""))
	f.Equal("a sample of one", duplicate(selectLines, 1, "order_id"), model.Key(""))
}

func testShapeChange(f *Fixture) {
	lines := f.Level(selectLines, "order_id")
	f.Rows(lines, "[9]")
	f.Exec(f.Database.Widen...)
	rows, err := f.TryRows(lines, "[9]")
	f.Fails(err, model.SourceShapeChanged, false)
	f.Equal("rows given", rows[0], []string{})

	lines = f.Level(selectLines, "order_id")
	f.Equal("once planned again", f.Rows(lines, "[9]"), [][]string{{`9,"kb",1`}})
	f.Exec("ALTER TABLE lines DROP COLUMN qty")
	_, err = f.TryRows(lines, "[9]")
	f.Fails(err, model.SourceShapeChanged, false)
}

func testOneState(f *Fixture) {
	ctx := f.T.Context()
	catalog, err := f.Source.Lookup(ctx, nil, nil)
	f.Must(err)
	if !catalog.Database.SnapshotIsolation {
		f.T.Skip("the database does not allow snapshot isolation")
	}
	orders := f.Level(selectOrders, "id")
	lines := f.Level(selectLines, "order_id")
	f.Must(f.Source.Read(ctx, Options, func(tx source.Tx) error {
		if _, err := rowsIn(ctx, tx, orders, "[9]"); err != nil {
			return err
		}
		f.Exec("UPDATE lines SET qty = 8 WHERE id = 3")
		rows, err := rowsIn(ctx, tx, lines, "[9]")
		f.Equal("inside the transaction", rows, [][]string{{`9,"kb",1`}})
		return err
	}))
	f.Equal("after it", f.Rows(lines, "[9]"), [][]string{{`9,"kb",8`}})
}

func testConnectionLimit(f *Fixture) {
	limits := f.Database.Settings.Limits
	limits.MaxConnections = 1
	f.Source.SetLimits(limits)
	follower := f.Subscribe("one", f.Track("lines", "id"))
	f.Exec("DELETE FROM lines WHERE id = 4")
	f.Equal("changes through a pool of one", len(follower.Drain()), 1)

	orders := f.Level(selectOrders, "id")
	f.Must(f.Source.Read(f.T.Context(), Options, func(tx source.Tx) error {
		if _, err := rowsIn(f.T.Context(), tx, orders, "[9]"); err != nil {
			return err
		}
		brief, cancel := context.WithTimeout(f.T.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := f.Source.Keys(brief, Options, orders, "", 1); err == nil {
			f.T.Error("a second connection was used")
		}
		limits.MaxConnections = 2
		f.Source.SetLimits(limits)
		f.Equal("keys once the limit is raised", len(f.Keys(orders, 10)), 5)
		return nil
	}))
}
