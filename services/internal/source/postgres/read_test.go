package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/read"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

type extreme struct {
	name   string
	family model.Family
	isKey  bool
	pairs  []string
}

// laterExtremes are those that a major version brought.
var laterExtremes = map[int][]extreme{
	14: {{"numeric", model.Decimal, true, []string{"-Infinity", `"-Infinity"`, "0", "0", "Infinity", `"Infinity"`}}},
	15: {
		{"numeric(3,-2)", model.Decimal, true, []string{"99900", "99900"}},
		{"interval", model.Other, true, []string{"2562047788:00:54.775807", `"PT2562047788H54.775807S"`}},
	},
	17: {{"interval", model.Other, true, []string{"-infinity", `"-infinity"`, "0", `"PT0S"`, "infinity", `"infinity"`}}},
}

// extremes lists, for each type, pairs of a literal and its JSON. Types that can be keys come in their order.
var extremes = []extreme{
	{"boolean", model.Boolean, true, []string{"f", "false", "t", "true"}},
	{"smallint", model.Integer, true, []string{"-32768", "-32768", "32767", "32767"}},
	{"bigint", model.Integer, true, []string{"-9223372036854775808", "-9223372036854775808", "9223372036854775807", "9223372036854775807"}},
	{"numeric", model.Decimal, true, []string{"-.5", "-0.5", "1e-400", "0." + strings.Repeat("0", 399) + "1", "24.90", "24.90", "1e2000",
		"1" + strings.Repeat("0", 2000), "NaN", `"NaN"`}},
	{"real", model.Float, true, []string{"1e-45", "1e-45", "0.1", "0.1", "3.4028235e38", "3.4028235e+38", "NaN", `"NaN"`}},
	{"double precision", model.Float, true, []string{"-Infinity", `"-Infinity"`, "5e-324", "5e-324", "1e15", "1000000000000000",
		"1.7976931348623157e308", "1.7976931348623157e+308"}},
	{"text", model.Text, true, []string{"", `""`, "\x01\"\\\n", `"\u0001\"\\\n"`, "é😀", `"é😀"`}},
	{"character(4)", model.Text, true, []string{"ab", `"ab  "`, "ac", `"ac  "`}},
	{"citext", model.Text, true, []string{"a", `"a"`, "B", `"B"`}},
	{"bytea", model.Binary, true, []string{`\x`, `""`, `\x00ff`, `"AP8="`, `\x` + strings.Repeat("ff", 301),
		`"` + strings.Repeat("/", 401) + `w=="`}},
	{"date", model.Date, true, []string{"-infinity", `"-infinity"`, "4713-01-01 BC", `"4713-01-01 BC"`, "0001-01-01", `"0001-01-01"`,
		"5874897-12-31", `"5874897-12-31"`}},
	{"time", model.Time, true, []string{"00:00:00.000001", `"00:00:00.000001"`, "24:00", `"24:00:00"`}},
	{"timestamp(3)", model.DateTime, true, []string{"4713-01-01 00:00 BC", `"4713-01-01T00:00:00 BC"`, "2024-02-29 13:05:00.250",
		`"2024-02-29T13:05:00.25"`, "infinity", `"infinity"`}},
	{"timestamptz", model.DateTimeOffset, true, []string{"0044-03-15 12:00+00 BC", `"0044-03-15T12:00:00Z BC"`, "2024-02-29 13:05+01",
		`"2024-02-29T12:05:00Z"`, "294276-12-31 23:59:59.999999+00", `"294276-12-31T23:59:59.999999Z"`}},
	{"timetz", model.Other, true, []string{"13:05+05:30", `"13:05:00+05:30"`}},
	{"interval", model.Other, true, []string{"-178000000 years", `"P-178000000Y"`, "0", `"PT0S"`, "1 mon -2 days 00:00:00.000001",
		`"P1M-2DT0.000001S"`}},
	{"uuid", model.UUID, true, []string{"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`}},
	{"mood", model.Other, true, []string{"sad", `"sad"`, "quite ok", `"quite ok"`}},
	{"price", model.Decimal, true, []string{"1.5", "1.50"}},
	{"bit(3)", model.Other, true, []string{"001", `"001"`, "010", `"010"`}},
	{"inet", model.Other, true, []string{"127.0.0.1/8", `"127.0.0.1/8"`}},
	{"int4range", model.Other, true, []string{"[1,5]", `"[1,6)"`}},
	{"json", model.JSON, false, []string{` {"a b" : [1.50, "\\\" x", 1e400], "\\": null} `, `{"a b":[1.50,"\\\" x",1e400],"\\":null}`}},
	{"jsonb", model.JSON, false, []string{`{"b": 12345678901234567890.5, "a": "é"}`, `{"a":"é","b":12345678901234567890.5}`, `"x y"`,
		`"x y"`}},
	{"int[]", model.Array, false, []string{"{}", "[]", "{{1,NULL},{-3,4}}", "[[1,null],[-3,4]]", "[0:1]={7,8}", "[7,8]"}},
	{"text[]", model.Array, false, []string{`{"",NULL,"NULL","a,b","{\"\\}", x}`, `["",null,"NULL","a,b","{\"\\}","x"]`}},
	{"price[]", model.Array, false, []string{"{24.9,NaN}", `[24.9,"NaN"]`}},
	{"timestamptz[]", model.Array, false, []string{`{"2024-02-29 13:05+00"}`, `["2024-02-29T13:05:00Z"]`}},
	{"bytea[]", model.Array, false, []string{`{"\\x00ff"}`, `["AP8="]`}},
	{"jsonb[]", model.Array, false, []string{`{"{\"a\": [1]}"}`, `[{"a":[1]}]`}},
	{"box[]", model.Array, false, []string{"{(1,1),(0,0);(2,2),(1,1)}", `["(1,1),(0,0)","(2,2),(1,1)"]`}},
	{"pair", model.Other, false, []string{`(1,"a b")`, `"(1,\"a b\")"`}},
	{"xml", model.Other, false, []string{`<a b="c"/>`, `"<a b=\"c\"/>"`}},
}

func TestEveryTypeAtItsExtremes(t *testing.T) {
	s := newShop(t, "CREATE EXTENSION citext", "CREATE TYPE mood AS ENUM ('sad', 'quite ok')",
		"CREATE DOMAIN price AS numeric(10,2)", "CREATE TYPE pair AS (n int, word text)")
	// Neither the URL's settings nor the database's may change how values are written.
	s = s.reopened(func(m *model.Source) { m.URL += "&TimeZone=Asia/Tokyo&DateStyle=German&bytea_output=escape" })
	extremes := slices.Clone(extremes)
	for since, later := range laterExtremes {
		if s.major() >= since {
			extremes = append(extremes, later...)
		}
	}
	var tables []query.Tracked
	for i, test := range extremes {
		table := fmt.Sprint("t", i)
		s.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, v " + test.name + ")")
		tables = append(tables, query.Tracked{Name: s.Name(table), Carry: s.Columns(table, "v")})
	}
	r := s.Subscribe("e", tables...)
	wanted := make([][]string, len(extremes))
	for i, test := range extremes {
		var ids, keys []model.Key
		var rows [][]string
		for p := 0; p < len(test.pairs); p += 2 {
			s.Exec(fmt.Sprintf("INSERT INTO t%d VALUES (%d, $v$%s$v$)", i, p, test.pairs[p]))
			written := test.pairs[p+1]
			s.Equal(written+" is JSON", json.Valid([]byte(written)), true)
			ids = append(ids, model.Key(fmt.Sprintf("[%d]", p)))
			keys = append(keys, model.Key("["+written+"]"))
			rows = append(rows, []string{fmt.Sprint(p, ",", written)})
			wanted[i] = append(wanted[i], written)
		}
		statement := fmt.Sprintf("SELECT id, v FROM t%d", i)
		byValue := s.Level(statement, "v")
		s.Equal(test.name+": family", byValue.Columns[1].Type.Family, test.family)
		s.Equal(test.name+": the catalog's type", tables[i].Carry[0].Type, byValue.Columns[1].Type)
		s.Equal(test.name, s.Rows(s.Level(statement, "id"), ids...), rows)
		if test.family == model.Array || test.family == model.JSON {
			// A link holds the server's own text of such a value.
			asText := s.Level(fmt.Sprintf("SELECT id, v::text FROM t%d", i), "id")
			asText.Columns = asText.Columns[1:]
			wanted[i] = slices.Concat(s.Rows(asText, ids...)...)
		}
		if test.isKey {
			s.Equal(test.name+": as keys", s.Keys(byValue, 1), keys)
			for _, byValue.Grouped = range []bool{false, true} {
				s.Equal(test.name+": found by key", s.Rows(byValue, append(keys, `["no such, {value}"]`, `["0110"]`)...), append(rows, nil, nil))
			}
		}
	}
	streamed := make([][]string, len(extremes))
	for _, change := range r.Drain() {
		streamed[change.Table] = append(streamed[change.Table], change.After)
	}
	s.Equal("in the stream", streamed, wanted)
}

// explain gives the plan of a statement as it would be run.
func (s *shop) explain(statement *sqlread.Statement) (plan string) {
	s.T.Helper()
	s.Must(s.Source.(*database).pool.With(s.T.Context(), func(ctx context.Context, conn *pgx.Conn) error {
		parameters, err := read.Bind(ctx, conn.PgConn(), "BEGIN READ ONLY", statement.Args)
		if err != nil {
			return err
		}
		result := conn.PgConn().ExecParams(ctx, "EXPLAIN (COSTS OFF) "+statement.SQL, parameters, nil, nil, nil).Read()
		for _, line := range result.Rows {
			plan += "\n" + string(line[0])
		}
		return result.Err
	}))
	return plan
}

func TestKeyedReadsSeek(t *testing.T) {
	s := newShop(t,
		"CREATE TABLE orders (id int PRIMARY KEY, customer varchar(20))", "CREATE INDEX ON orders (customer)",
		"CREATE TABLE lines (order_id int, sku varchar(20), qty int, PRIMARY KEY (order_id, sku))",
		"INSERT INTO orders SELECT i, i / 3 FROM generate_series(1, 15000) i",
		"INSERT INTO lines SELECT i / 2, i, 1 FROM generate_series(1, 30000) i", "ANALYZE")
	d := read.Dialect{Dialect: query.Postgres}
	seeks := func(statement *sqlread.Statement, err error) {
		t.Helper()
		s.Must(err)
		plan := s.explain(statement)
		if strings.Contains(plan, "Seq Scan") || strings.Count(plan, "Index Cond") < strings.Count(plan, "Scan using") {
			t.Errorf("%s\ndoes not seek:%s", statement.SQL, plan)
		}
	}
	for _, test := range []struct {
		sql     string
		grouped bool
		key     []string
	}{
		{"SELECT o.id, o.customer FROM orders o", false, []string{"id"}},
		{"SELECT l.order_id, l.sku FROM lines l", false, []string{"order_id", "sku"}},
		{"SELECT l.order_id, l.qty, o.customer FROM lines l JOIN orders o ON o.id = l.order_id", false, []string{"order_id"}},
		{"SELECT l.order_id, sum(l.qty) AS qty FROM lines l GROUP BY l.order_id", true, []string{"order_id"}},
		{"SELECT l.order_id, l.sku, sum(l.qty) AS qty FROM lines l GROUP BY l.order_id, l.sku", true, []string{"order_id", "sku"}},
		{"SELECT o.id, count(l.sku) AS n FROM orders o LEFT JOIN lines l ON l.order_id = o.id GROUP BY o.id", true, []string{"id"}},
		{"SELECT DISTINCT l.order_id, l.qty FROM lines l", true, []string{"order_id"}},
		{"SELECT l.order_id, rank() OVER (PARTITION BY l.order_id ORDER BY l.qty) AS r FROM lines l", true, []string{"order_id"}},
	} {
		level := s.Level(test.sql, test.key...)
		level.Grouped = test.grouped
		keys := []model.Key{"[14990]", "[2]", "[7000]"}
		if len(test.key) == 2 {
			keys = []model.Key{`[14990,"a"]`, `[2,"b"]`, `[7000,"c"]`}
		}
		seeks(sqlread.RowsStatement(d, level, keys), nil)
		seeks(sqlread.KeysStatement(d, level, keys[0], 100))
	}
	hop := query.Hop{Table: s.Name("orders"), In: s.Columns("orders", "customer"), Out: s.Columns("orders", "id")}
	seeks(sqlread.FollowStatement(d, &query.Route{Link: hop.In, Hops: []query.Hop{hop}}, []model.Key{`["7"]`}, "", 10000))
}

func TestAFullBatchSeeksToo(t *testing.T) {
	s := newShop(t, "CREATE TABLE orders (id int PRIMARY KEY, note text)", "INSERT INTO orders SELECT i, i FROM generate_series(1, 60000) i",
		"ANALYZE")
	keys := make([]model.Key, 2000)
	for i := range keys {
		keys[i] = model.Key("[" + strconv.Itoa(7*i) + "]")
	}
	level := s.Level("SELECT id, note FROM orders", "id")
	plan := s.explain(sqlread.RowsStatement(read.Dialect{Dialect: query.Postgres}, level, keys))
	if strings.Contains(plan, "Seq Scan") {
		t.Errorf("the table is scanned:%s", plan)
	}
}

func TestTableRewrittenUnderASnapshotIsNotTakenForEmpty(t *testing.T) {
	s := newShop(t, "CREATE TABLE a (id int)", "CREATE TABLE b (id int, unread int)", "CREATE TABLE other (id int)",
		"INSERT INTO b VALUES (1, 1)")
	a, b := s.Level("SELECT id FROM a", "id"), s.Level("SELECT id FROM b", "id")
	readAround := func(statement string) error {
		return s.Source.Read(t.Context(), sourcetest.Options, func(tx source.Tx) error {
			ignore := func(int, [][]byte) error { return nil }
			s.Must(tx.Rows(t.Context(), a, []model.Key{"[1]"}, ignore))
			s.Exec(statement)
			return tx.Rows(t.Context(), b, []model.Key{"[1]"}, ignore)
		})
	}
	s.Must(readAround("TRUNCATE other"))
	s.Fails(readAround("ALTER TABLE b ALTER unread TYPE bigint"), model.SourceShapeChanged, false)
	s.Equal("the next read", s.Rows(b, "[1]"), [][]string{{"1"}})
}

func TestStatementsTimeOutCannotWriteAndKeepValuesOutOfErrors(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int, secret text)", "INSERT INTO t VALUES (1, 'hunter2')", "CREATE SEQUENCE counter")
	slow := s.Level("SELECT id FROM t WHERE pg_sleep(600) IS NOT NULL", "id")
	_, err := s.Source.Keys(t.Context(), source.ReadOptions{Timeout: 200 * time.Millisecond}, slow, "", 1)
	s.Fails(err, model.SourceUnavailable, false)
	s.until("SELECT count(*) = 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

	_, err = s.TryRows(s.Level("SELECT id, secret::int AS n FROM t", "id"), "[1]")
	s.Fails(err, model.SQLError, false)
	s.Equal("the message holds the value", strings.Contains(err.Error(), "hunter2"), false)
	s.Equal("the detail holds the value", strings.Contains(model.IssueOf(err, "").Detail, "hunter2"), true)

	_, err = s.TryRows(s.Level("SELECT id, nextval('counter') AS n FROM t", "id"), "[1]")
	if err == nil {
		t.Error("a statement wrote")
	}
}

func TestColumnsCollationGoesWithItsKeys(t *testing.T) {
	s := newShop(t)
	if !postgrestest.HasICU(t, s.Database.Settings.URL) {
		t.Skip("only ICU has caseless collations, and this server is built without it")
	}
	s.Exec(caseless, "CREATE TABLE parent (code text COLLATE caseless)", "CREATE TABLE child (code text)",
		"INSERT INTO child VALUES ('ABC')")
	child := s.Level("SELECT code FROM child", "code")
	child.Match[0].Given = s.Columns("parent", "code")[0]
	for _, child.Grouped = range []bool{false, true} {
		s.Equal("rows", s.Rows(child, `["abc"]`), [][]string{{`"ABC"`}})
	}
}
