package randomtest

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres"
	"github.com/rootstream/rootstream/services/internal/source/sqlite"
)

// A database is open twice: for the test's own statements, and through the connector.
type database struct {
	*sql.DB
	source source.Source
}

func openSQLite(t *testing.T) database {
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(OFF)&_pragma=journal_mode(MEMORY)")
	rig.Must(t, err)
	db.SetMaxOpenConns(1)
	src, err := sqlite.Open(model.Source{URL: path})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, errors.Join(src.Close(), db.Close())) })
	return database{db, src}
}

func openPostgres(t *testing.T, url string) database {
	// Compiling the oracle's joins would take far longer than running them.
	db := postgrestest.Open(t, url+"&jit=off&timezone=UTC&default_query_exec_mode=simple_protocol")
	_, err := db.Exec("CREATE EXTENSION citext; " +
		"CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
	rig.Must(t, err)
	src, err := postgres.Open(model.Source{Type: "postgres", URL: url, EnableCapture: true})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, src.Close()) })
	return database{db, src}
}

// A table has the columns id, a, b, v and c, and then an array.
type table struct {
	name    string
	key     []string
	columns []tableColumn
	// keyImagesOnly is set if its log is to give the old values of the key alone.
	keyImagesOnly bool
	rows          []storedRow
}

const arrayColumn = "j"

type tableColumn struct {
	*columnType
	name               string
	nullable, computed bool
}

type storedRow struct {
	// address is the row's rowid or ctid.
	address string
	image   image
}

// An image has the JSON of a row's values, by column.
type image map[string]string

// A change is what a log would report. An insert has no before, and a delete no after.
type change struct {
	table         *table
	before, after image
}

// A testbed is tables and views with rows that change.
type testbed struct {
	database
	palette
	t      *testing.T
	random *rand.Rand
	tables []*table
	views  []relation
	// definitions are the statements that made it.
	definitions []string
	// day is the day of March 2024 that the clock shows.
	day     int
	catalog query.Catalog
	// asked holds the functions that the connector has been asked about.
	asked []query.Name
}

func newTestbed(t *testing.T, db database, p palette, random *rand.Rand) *testbed {
	catalog := query.Catalog{Tables: map[query.Name]*query.Table{}, Functions: map[query.Name]query.Function{}}
	return &testbed{database: db, palette: p, t: t, random: random, day: 1, catalog: catalog}
}

func (b *testbed) chance(percent int) bool { return b.random.IntN(100) < percent }

func (b *testbed) generator(random *rand.Rand) *generator {
	return &generator{Rand: random, palette: b.palette, tables: b.tables, views: b.views}
}

// furnish creates random tables and views, whose names begin with the prefix. The last view reads another.
func (b *testbed) furnish(prefix string) {
	for i := range 2 + b.random.IntN(3) {
		t := &table{name: fmt.Sprint(prefix, "t", i), key: []string{"id", "a"}[:pick(b.random, 1, 1, 2)], keyImagesOnly: b.chance(5)}
		for _, name := range strings.Fields("id a b v c") {
			c := tableColumn{columnType: pick(b.random, b.types...), name: name, nullable: !slices.Contains(t.key, name) && b.chance(50)}
			if name == "c" && b.chance(15) {
				c.columnType, c.nullable, c.computed = b.types[0], true, true
			}
			t.columns = append(t.columns, c)
		}
		b.create(t)
	}
	g := b.generator(b.random)
	g.timeless = true
	for len(b.views) < 3 {
		g.begin(2)
		q := request{depth: 1}
		if len(b.views) == 2 {
			q.first = &b.views[0]
		}
		defined, name := g.query(q), fmt.Sprint(prefix, "v", len(b.views))
		// The oracle reads the view as it is, so its definition has to leave no tie.
		definition := revealed.Replace(defined.sql)
		create := "CREATE VIEW " + name + " AS " + definition
		// The database refuses a few statements, such as those in which two collations conflict.
		if _, err := b.Exec(definition + "; " + create); err == nil {
			b.definitions = append(b.definitions, create)
			b.views = append(b.views, relationOf(name, defined))
		}
	}
}

func (b *testbed) define(statement string) {
	b.definitions = append(b.definitions, statement)
	if _, err := b.Exec(statement); err != nil {
		b.t.Fatalf("%s\n%v", statement, err)
	}
}

func (b *testbed) create(t *table) {
	var columns []string
	for _, c := range t.columns {
		declared := c.name + " " + c.declaration
		switch {
		case c.computed && b.dialect == query.SQLite:
			declared += " AS (v)"
		case c.computed && c.declaration == "date": // The date of an instant depends on the time zone.
			declared += fmt.Sprintf(" GENERATED ALWAYS AS (CASE WHEN v IS NULL THEN %s::date ELSE %s::date END) STORED",
				b.constants[0], b.constants[1])
		case c.computed:
			declared += " GENERATED ALWAYS AS (v) STORED"
		case !c.nullable:
			declared += " NOT NULL"
		}
		columns = append(columns, declared)
	}
	array := "TEXT"
	if b.dialect == query.Postgres {
		array = b.types[0].declaration + "[]"
	}
	b.define(fmt.Sprintf("CREATE TABLE %s (%s, %s %s, PRIMARY KEY (%s))",
		t.name, strings.Join(columns, ", "), arrayColumn, array, strings.Join(t.key, ", ")))
	b.tables = append(b.tables, t)
	for range 7 {
		b.insert(t)
	}
}

func (b *testbed) literal(c tableColumn) string {
	if c.nullable && b.chance(18) {
		return "NULL"
	}
	return pick(b.random, c.values...)
}

func (b *testbed) arrayLiteral() string {
	var elements []string
	for range pick(b.random, 0, 1, 2, 2) {
		elements = append(elements, b.literal(tableColumn{columnType: b.types[0], nullable: true}))
	}
	switch {
	case b.chance(10):
		return "NULL"
	case b.dialect == query.SQLite:
		return "json_array(" + strings.Join(elements, ", ") + ")"
	}
	return "ARRAY[" + strings.Join(elements, ", ") + "]::" + b.types[0].declaration + "[]"
}

// jsonArray is an expression for the text of a JSON array of some values.
func (b *testbed) jsonArray(values ...string) string {
	if b.dialect == query.SQLite {
		return "json_array(" + strings.Join(values, ", ") + ")"
	}
	return "(json_build_array(" + strings.Join(values, ", ") + `)::text COLLATE "C")`
}

func (b *testbed) address() string {
	if b.dialect == query.SQLite {
		return "rowid"
	}
	return "ctid"
}

// write runs an INSERT or an UPDATE of one row. It reports false if that would give two rows one key.
func (b *testbed) write(t *table, statement string) (row storedRow, ok bool) {
	var text string
	returning := " RETURNING CAST(" + b.address() + " AS text), " + b.jsonArray("id", "a", "b", "v", "c", "CAST(j AS text) || ''")
	err := b.QueryRow(statement+returning).Scan(&row.address, &text)
	const uniqueViolation = "23505"
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	if refusal != nil && refusal.Code == uniqueViolation || err != nil && strings.Contains(err.Error(), "UNIQUE constraint") {
		return row, false
	}
	rig.Must(b.t, err)
	var values []json.RawMessage
	rig.Must(b.t, json.Unmarshal([]byte(text), &values))
	row.image = image{arrayColumn: string(values[len(t.columns)])}
	for i, c := range t.columns {
		row.image[c.name] = string(values[i])
	}
	return row, true
}

func (b *testbed) insert(t *table) []change {
	var names, values []string
	for _, c := range t.columns {
		if !c.computed {
			names, values = append(names, c.name), append(values, b.literal(c))
		}
	}
	row, ok := b.write(t, fmt.Sprintf("INSERT INTO %s (%s, %s) VALUES (%s, %s)",
		t.name, strings.Join(names, ", "), arrayColumn, strings.Join(values, ", "), b.arrayLiteral()))
	if !ok {
		return nil
	}
	t.rows = append(t.rows, row)
	return []change{{table: t, after: row.image}}
}

// mutate inserts, deletes or updates one row, or fails to.
func (b *testbed) mutate() []change {
	t := pick(b.random, b.tables...)
	if len(t.rows) < 2 || b.chance(35) {
		return b.insert(t)
	}
	i := b.random.IntN(len(t.rows))
	before, where := t.rows[i].image, " WHERE "+b.address()+" = '"+t.rows[i].address+"'"
	if b.chance(22) {
		_, err := b.Exec("DELETE FROM " + t.name + where)
		rig.Must(b.t, err)
		t.rows = slices.Delete(t.rows, i, i+1)
		return []change{{table: t, before: before}}
	}
	assignment := arrayColumn + " = " + b.arrayLiteral()
	if c := t.columns[pick(b.random, 0, 0, 1, 1, 2, 2, 3, 4)]; !c.computed && b.chance(92) {
		assignment = c.name + " = " + b.literal(c)
	}
	row, ok := b.write(t, "UPDATE "+t.name+" SET "+assignment+where)
	if !ok {
		return nil
	}
	t.rows[i] = row
	return []change{{table: t, before: before, after: row.image}}
}

// transaction makes the changes that one window of a log would hold.
func (b *testbed) transaction() (changes []change) {
	for want := pick(b.random, 1, 1, 2, 2, 3, 6); len(changes) < want; {
		changes = append(changes, b.mutate()...)
	}
	return changes
}

// timeOf is a literal for the clock's value on a day.
func (b *testbed) timeOf(day int) string {
	if b.dialect == query.SQLite {
		return fmt.Sprintf("'2024-03-%02d 00:00:00.000'", day)
	}
	return fmt.Sprintf("CAST('2024-03-%02d 00:00Z' AS timestamptz)", day)
}

// stopClock puts the testbed's time in place of the real one.
func (b *testbed) stopClock(statement string) string {
	now := b.timeOf(b.day)
	statement = strings.ReplaceAll(statement, "CURRENT_DATE", "CAST(now() AS date)")
	return strings.ReplaceAll(strings.ReplaceAll(statement, "'now'", now), "now()", now)
}

func (b *testbed) String() string {
	lines := slices.Clone(b.definitions)
	for _, t := range b.tables {
		line := t.name + " now has"
		for _, row := range t.rows {
			line += fmt.Sprint(" ", lists.Map(strings.Fields("id a b v c j"), func(name string) string { return row.image[name] }))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
