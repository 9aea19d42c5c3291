package sourcetest

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Run tests a connector against the contract. Each test gets a database of its own.
func Run(t *testing.T, create func(*testing.T) Database) {
	for _, test := range []struct {
		name string
		run  func(*Fixture)
	}{
		{"Catalog", testCatalog},
		{"ResultColumns", testResultColumns},
		{"Version", testVersion},
		{"Stamp", testStamp},
		{"Views", testViews},
		{"Keys", testKeys},
		{"Rows", testRows},
		{"GroupedRows", testGroupedRows},
		{"FirstRows", testFirstRows},
		{"KeysThatCannotBe", testKeysThatCannotBe},
		{"TextStaysText", testTextStaysText},
		{"CaselessKeys", testCaselessKeys},
		{"LabelsLikeOurs", testLabelsLikeOurs},
		{"Follow", testFollow},
		{"Clock", testClock},
		{"Search", testSearch},
		{"SearchCollation", testSearchCollation},
		{"SearchThatFails", testSearchThatFails},
		{"SearchCircle", testSearchCircle},
		{"WithClause", testWithClause},
		{"KeyedRows", testKeyedRows},
		{"ComputedKeys", testComputedKeys},
		{"Duplicate", testDuplicate},
		{"ShapeChange", testShapeChange},
		{"OneState", testOneState},
		{"ConnectionLimit", testConnectionLimit},
		{"Changes", testChanges},
		{"ChangedColumns", testChangedColumns},
		{"NothingCarried", testNothingCarried},
		{"Resume", testResume},
		{"TwoReaders", testTwoReaders},
		{"SharedReader", testSharedReader},
		{"LogsThatLag", testLogsThatLag},
		{"GapOfOneLog", testGapOfOneLog},
		{"Retain", testRetain},
		{"MarkWakes", testMarkWakes},
		{"NewSubscription", testNewSubscription},
		{"ReadSeesWindow", testReadSeesWindow},
		{"ForeignPosition", testForeignPosition},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := New(t, create(t))
			f.Exec(shop...)
			test.run(f)
		})
	}
}

var shop = []string{
	`CREATE TABLE customers (id int NOT NULL PRIMARY KEY, name varchar(40) NOT NULL)`,
	`CREATE TABLE orders (id int NOT NULL PRIMARY KEY, customer_id int NULL REFERENCES customers (id), total decimal(10,2) NULL)`,
	`CREATE TABLE lines (id int NOT NULL PRIMARY KEY, order_id int NULL, sku varchar(20) NOT NULL, qty int NOT NULL)`,
	`CREATE INDEX lines_by_order ON lines (order_id, sku)`,
	`INSERT INTO customers (id, name) VALUES (1, 'Ada'), (2, 'Bo'), (3, 'Cy')`,
	`INSERT INTO orders (id, customer_id, total) VALUES (10, 1, 24.95), (9, 1, 0.25), (11, 2, NULL), (100, NULL, 7.75), (12, 1, 1.25)`,
	`INSERT INTO lines (id, order_id, sku, qty) ` +
		`VALUES (1, 10, 'kb', 2), (2, 10, 'ms', 5), (3, 9, 'kb', 1), (4, NULL, 'zz', 1), (5, 10, 'kb', 3)`,
}

func testCatalog(f *Fixture) {
	ctx := f.T.Context()
	f.Must(f.Source.Ping(ctx))
	orders := f.Table("orders")
	f.Equal("name", orders.Name, f.Name("orders"))
	f.Equal("primary key", orders.PrimaryKey, []string{"id"})
	var families []model.Family
	var nullable []bool
	for _, column := range orders.Columns {
		families = append(families, column.Type.Family)
		nullable = append(nullable, column.Nullable)
	}
	f.Equal("families", families, []model.Family{model.Integer, model.Integer, model.Decimal})
	f.Equal("nullable", nullable, []bool{false, true, true})
	if len(orders.ForeignKeys) != 1 {
		f.T.Fatalf("foreign keys: %+v", orders.ForeignKeys)
	}
	f.Equal("foreign key", orders.ForeignKeys[0], query.ForeignKey{
		Name: orders.ForeignKeys[0].Name, Columns: []string{"customer_id"}, Table: f.Name("customers"), References: []string{"id"},
	})
	if indexes := f.Table("lines").Indexes; !slices.ContainsFunc(indexes, func(x query.Index) bool {
		return !x.Unique && slices.Equal(x.Columns, []string{"order_id", "sku"})
	}) {
		f.T.Errorf("indexes: %+v", indexes)
	}

	absent := []query.Name{{Name: "absent"}, {Name: "o'; --"}, {Schema: "absent", Name: "orders"}}
	catalog, err := f.Source.Lookup(ctx, absent, []query.Name{{Name: "absent"}})
	f.Must(err)
	f.Equal("objects that do not exist", len(catalog.Tables)+len(catalog.Functions), 0)

	testEnabling(f)
	schemas, err := f.Source.Schemas(ctx)
	f.Must(err)
	schema := cmp.Or(f.Database.Schema, schemas[0])
	f.Equal("the default schema is listed", slices.Contains(schemas, schema), true)
	tables, err := f.Source.Tables(ctx, schema)
	f.Must(err)
	f.Equal("tables", tables, []model.TableName{f.Name("customers"), f.Name("lines"), f.Name("orders")})
	_, err = f.Source.Grants(ctx, source.Needs{Read: tables, Tracked: tables[1:]})
	f.Must(err)
}

func testEnabling(f *Fixture) {
	orders := f.Table("orders")
	if f.Database.EnabledBySubscribing {
		f.Equal("enabled", orders.Capture.Enabled, true)
		return
	}
	if orders.Capture.Enabled {
		f.T.Error("capture counts as enabled on a new table")
	}
	if len(orders.Capture.Enable) == 0 {
		f.T.Fatal("no statement enables capture")
	}
	f.Exec(orders.Capture.Enable...)
	f.Equal("enabled by the catalog's statements", f.Table("orders").Capture.Enabled, true)
	f.Track("lines")
	f.Track("lines")
	f.Equal("enabled by Enable", f.Table("lines").Capture.Enabled, true)
	f.Equal("enabled on another table", f.Table("customers").Capture.Enabled, false)
}

func testResultColumns(f *Fixture) {
	level := f.Level("SELECT o.total AS amount, o.id FROM orders o -- the end")
	want := f.Columns("orders", "total", "id")
	f.Equal("labels", []string{level.Columns[0].Name, level.Columns[1].Name}, []string{"amount", "id"})
	f.Equal("types", []model.Type{level.Columns[0].Type, level.Columns[1].Type}, []model.Type{want[0].Type, want[1].Type})

	for _, statement := range []string{"SELECT o.absent FROM orders o", "SELECT a.id FROM absent a"} {
		_, err := f.Source.ResultColumns(f.T.Context(), statement)
		if refusal, ok := errors.AsType[*source.SQLError](err); !ok || refusal.Message == "" {
			f.T.Errorf("%s: got %v, want the database's refusal", statement, err)
		}
	}
}

func testStamp(f *Fixture) {
	tables := []model.TableName{f.Name("orders"), f.Name("lines")}
	stamp := func() string {
		stamp, err := f.Source.Stamp(f.T.Context(), tables)
		f.Must(err)
		return stamp
	}
	seen := []string{"", stamp()}
	f.Exec("DELETE FROM lines WHERE id = 4")
	f.Equal("the stamp after a change to rows", stamp(), seen[1])
	for _, statements := range [][]string{
		{"ALTER TABLE lines ADD note varchar(10) NULL"}, {"ALTER TABLE lines DROP COLUMN note"}, f.Database.Widen, {"DROP TABLE lines"},
	} {
		f.Exec(statements...)
		now := stamp()
		if slices.Contains(seen, now) {
			f.T.Errorf("the stamp after %q is not new", statements)
		}
		seen = append(seen, now)
	}
}

func testVersion(f *Fixture) {
	version := func(table string) string {
		v, err := f.Source.Version(f.T.Context(), []model.TableName{f.Name(table)})
		f.Must(err)
		return v
	}
	_, err := f.Source.Version(f.T.Context(), nil)
	f.Must(err)
	orders := version("orders")
	lines := version("lines")
	customers := version("customers")
	f.Exec("INSERT INTO customers (id, name) VALUES (4, 'Di')", "ALTER TABLE lines ADD note varchar(10) NULL")
	f.Track("orders")
	f.Eventually("a new column shows", func() bool { return version("lines") != lines })
	f.Eventually("capture shows", func() bool { return f.Database.EnabledBySubscribing || version("orders") != orders })
	f.Equal("the version of a table that only got a row", version("customers"), customers)

	lines = version("lines")
	f.Exec("DROP TABLE lines")
	f.Eventually("a dropped table shows", func() bool { return version("lines") != lines })
}
