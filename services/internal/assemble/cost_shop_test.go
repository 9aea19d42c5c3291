package assemble_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"modernc.org/libc"
	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres"
	"github.com/rootstream/rootstream/services/internal/source/sqlite"
)

// shopTables each get the same number of rows, numbered n from 0. A row has as many related rows whatever that number is.
// Categories form trees of 15. What the databases spell differently stands in braces.
var shopTables = []struct{ name, columns, values string }{
	{"customers", "name text NOT NULL, email text NOT NULL, born date", "'customer ' || n, 'Buyer' || n || '@example.com', {day}"},
	{
		"orders",
		"customer_id int NOT NULL, payer_id int, total int NOT NULL, status text NOT NULL, placed int NOT NULL, email text, " +
			"gifts {list type}, expires {time type}, shipped {time type}, items {json type}, tags {json type}",
		"n / 4, n / 4 + 1, n % 97, CASE n % 2 WHEN 0 THEN 'open' ELSE 'paid' END, n, 'buyer' || (n / 4) || '@example.com', " +
			`{list}, {time}, {time of day}, ('[{"id": ' || n || '}]'){as json}, ('["product ' || n || '"]'){as json}`,
	},
	{"lines", "order_id int NOT NULL, product_id int NOT NULL, quantity int NOT NULL", "n / 4, n / 2, n % 4 + 1"},
	{"products", "name text NOT NULL, category_id int", "'product ' || n, n / 2"},
	{
		"prices",
		"product_id int NOT NULL, first_day int NOT NULL, last_day int NOT NULL, amount int NOT NULL",
		"n / 2, n * 2, n * 2 + 1, n % 89",
	},
	{"categories", "name text NOT NULL, parent_id int", "'category ' || n, CASE WHEN n % 15 > 0 THEN n - n % 15 + (n % 15 - 1) / 2 END"},
}

var shopViews = []string{
	"CREATE VIEW named_orders AS SELECT o.id, o.customer_id, o.total, c.name FROM orders o JOIN customers c ON c.id = o.customer_id",
	"CREATE VIEW spending AS SELECT customer_id, sum(total) AS spent FROM named_orders GROUP BY customer_id",
}

// A shop is a database of those tables, which begin with no index but their primary keys.
type shop struct {
	rows   int
	source source.Source
	app    *sql.DB
	// indexes holds the statements of the hints that have been followed.
	indexes []string
	// work gives a running total of the work that the database has done for the source.
	work func(testing.TB) int64
}

// A server makes shops of one kind of database.
type server struct {
	name    string
	dialect query.Dialect
	// start gives the function that makes a shop with so many rows in each table. Work is counted only if counted is set.
	start func(tb testing.TB, counted bool) func(rows int) *shop
}

var servers = []server{{"PostgreSQL", query.Postgres, startPostgres}, {"SQLite", query.SQLite, startSQLite}}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (s *shop) exec(tb testing.TB, statement string) {
	tb.Helper()
	if _, err := s.app.ExecContext(tb.Context(), statement); err != nil {
		tb.Fatalf("%s: %v", statement, err)
	}
}

// fill creates the tables, and opens the source. numbers is what to select n from.
func (s *shop) fill(tb testing.TB, open source.Opener, url, numbers string, spelling *strings.Replacer) {
	for _, table := range shopTables {
		s.exec(tb, spelling.Replace(fmt.Sprintf("CREATE TABLE %s (id integer NOT NULL PRIMARY KEY, %s) {storage}", table.name, table.columns)))
		s.exec(tb, spelling.Replace(fmt.Sprintf("INSERT INTO %s SELECT n, %s FROM %s", table.name, table.values, numbers)))
	}
	for _, view := range shopViews {
		s.exec(tb, view)
	}
	var err error
	s.source, err = open(model.Source{URL: url, EnableCapture: true})
	must(tb, err)
	tb.Cleanup(func() { _ = s.source.Close() })
}

// startPostgres counts work in the pages that the source's statements read.
func startPostgres(tb testing.TB, counted bool) func(int) *shop {
	settings := map[string]string{"autovacuum": "off", "shared_buffers": "1GB", "max_wal_size": "8GB"}
	storage := ""
	if counted {
		// With few rows on a page, even a small table is dear to scan.
		storage = "WITH (fillfactor = 10)"
		settings["shared_buffers"], settings["shared_preload_libraries"] = "128MB", "pg_stat_statements"
	}
	cluster := postgrestest.Private(tb, postgrestest.Options{Settings: settings})
	return func(rows int) *shop {
		url := cluster.Database(tb)
		s := &shop{rows: rows, app: postgrestest.Open(tb, url)}
		s.fill(tb, postgres.Open, url, fmt.Sprintf("generate_series(0, %d) AS n", rows-1), strings.NewReplacer(
			"{storage}", storage, "{list type}", "int[]", "{list}", "ARRAY[n, n + 1]",
			"{time type}", "timestamptz", "{time}", "timestamptz '2200-01-01' + n * interval '1 minute'",
			"{time of day}", "timestamptz '2000-01-01 01:00+00' + n * interval '6 hours'", "{day}", "date '2000-01-01' + n",
			"{json type}", "jsonb", "{as json}", "::jsonb"))
		s.exec(tb, "CREATE EXTENSION pg_stat_statements")
		s.exec(tb, "VACUUM ANALYZE")
		s.work = func(tb testing.TB) (pages int64) {
			const statement = `SELECT coalesce(sum(shared_blks_hit + shared_blks_read), 0) FROM pg_stat_statements(false)`
			must(tb, s.app.QueryRowContext(tb.Context(), statement).Scan(&pages))
			return pages
		}
		return s
	}
}

// startSQLite counts work in the steps of SQLite's virtual machine. Like most applications, it does not run ANALYZE.
func startSQLite(tb testing.TB, counted bool) func(int) *shop {
	hookOnce()
	return func(rows int) *shop {
		path := filepath.Join(tb.TempDir(), "shop.db")
		if counted {
			path += countedSuffix
		}
		app, err := sql.Open("sqlite", path+"?_pragma=journal_mode(wal)&_pragma=synchronous(0)&_pragma=cache_size(-200000)")
		must(tb, err)
		tb.Cleanup(func() { _ = app.Close() })
		s := &shop{rows: rows, app: app, work: func(testing.TB) int64 { return sqliteSteps.Load() }}
		numbers := fmt.Sprintf("(WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up LIMIT %d) SELECT n FROM up)", rows)
		s.fill(tb, sqlite.Open, path, numbers, strings.NewReplacer(
			"{storage}", "", "{list type}", "text", "{list}", "'[' || n || ',' || (n + 1) || ']'",
			"{time type}", "text", "{time}", "datetime(7258118400 + n * 60, 'unixepoch')",
			"{time of day}", "NULL", "{day}", "NULL", "{json type}", "text", "{as json}", ""))
		return s
	}
}

// countedSuffix ends the name of a file whose sources' steps are counted.
const countedSuffix = ".counted"

var sqliteSteps atomic.Int64

func countSteps(tls *libc.TLS, _ uint32, _, statement, _ uintptr) int32 {
	sqliteSteps.Add(int64(sqlite3.Xsqlite3_stmt_status(tls, statement, sqlite3.SQLITE_STMTSTATUS_VM_STEP, 1)))
	return 0
}

// hookOnce has the sources' connections call countSteps at the end of each statement. The driver has no call for that, so the
// handle is taken from its private field, and the function is passed in the way that the driver passes its own.
var hookOnce = sync.OnceFunc(func() {
	driver.RegisterConnectionHook(func(conn driver.ExecQuerierContext, dsn string) error {
		if !strings.Contains(dsn, countedSuffix+"?mode=rw") {
			return nil
		}
		tls := libc.NewTLS()
		defer tls.Close()
		handle := uintptr(reflect.ValueOf(conn).Elem().FieldByName("db").Uint())
		handler := countSteps
		sqlite3.Xsqlite3_trace_v2(tls, handle, sqlite3.SQLITE_TRACE_PROFILE, *(*uintptr)(unsafe.Pointer(&handler)), 0)
		return nil
	})
})

// keepIndexes leaves the shop with the indexes that these statements create, and no others.
func (s *shop) keepIndexes(tb testing.TB, statements []string) {
	for _, statement := range s.indexes {
		if !slices.Contains(statements, statement) {
			for _, named := range strings.Split(statement, "CREATE INDEX ")[1:] {
				s.exec(tb, "DROP INDEX "+strings.Fields(named)[0])
			}
		}
	}
	for _, statement := range statements {
		if !slices.Contains(s.indexes, statement) {
			s.exec(tb, statement)
		}
	}
	s.indexes = statements
	s.source.Refresh()
}
