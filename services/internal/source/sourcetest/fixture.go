// Package sourcetest is the test suite that every source must pass. It also has fixtures with which a connector can write its own tests.
package sourcetest

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// patience is how long a test waits for something that must happen.
const patience = 2 * time.Minute

// A Database is an empty database, made for one test.
type Database struct {
	Open source.Opener
	// Settings should have a short poll interval.
	Settings model.Source
	// Schema is where an unqualified table goes, as a model.TableName spells it.
	Schema string
	// Exec runs statements as the application would, in one transaction if there are several.
	Exec func(statements ...string) error
	// CaselessText declares a text column, fit for a key, under which 'a' equals 'A'.
	CaselessText string
	// Widen changes column qty of table lines from int to bigint, keeping its rows.
	Widen []string
	// Redefine goes before VIEW in a statement that changes a view in place. It is empty if the database has no such statement.
	Redefine string
	// BreakLines leaves a gap in the changes of table lines, and of no other. If it is empty, the table is truncated.
	BreakLines string
	// Kept counts what the database keeps for readers, such as slots, triggers and rows of a log. It is nil if it keeps nothing for them.
	Kept func() (int, error)
	// VagueUpdates is set if Change.Changed can be nil for a plain update.
	VagueUpdates bool
	// EnabledBySubscribing is set if, under these settings, capture needs nothing before Subscribe.
	EnabledBySubscribing bool
}

// A Fixture is a source opened on a database. Its methods end the test on any error.
type Fixture struct {
	T        *testing.T
	Database Database
	Source   source.Source
}

// New opens the source until the test ends.
func New(t *testing.T, d Database) *Fixture {
	t.Helper()
	opened, err := d.Open(d.Settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return &Fixture{T: t, Database: d, Source: opened}
}

// Must ends the test if there is an error.
func (f *Fixture) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// Equal fails the test unless the values are equal. Nil and empty count as equal.
func (f *Fixture) Equal(what string, got, want any) {
	f.T.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Fails fails the test unless err has the code, and is fatal or not as given.
func (f *Fixture) Fails(err error, code model.Code, fatal bool) {
	f.T.Helper()
	if !model.HasCode(err, code) || model.IsFatal(err) != fatal {
		f.T.Fatalf("got error %v (fatal: %t), want %s (fatal: %t)", err, model.IsFatal(err), code, fatal)
	}
}

// Eventually waits for a condition.
func (f *Fixture) Eventually(what string, holds func() bool) {
	f.T.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.T.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Exec runs each statement in a transaction of its own.
func (f *Fixture) Exec(statements ...string) {
	f.T.Helper()
	for _, statement := range statements {
		if err := f.Database.Exec(statement); err != nil {
			f.T.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// Name is the full name of a table in the default schema.
func (f *Fixture) Name(table string) model.TableName {
	return model.TableName{Schema: f.Database.Schema, Name: table}
}

// Table looks up a table that exists.
func (f *Fixture) Table(name string) *query.Table {
	f.T.Helper()
	catalog, err := f.Source.Lookup(f.T.Context(), []query.Name{{Name: name}}, nil)
	f.Must(err)
	table := catalog.Tables[query.Name{Name: name}]
	if table == nil {
		f.T.Fatalf("the catalog has no table %s", name)
	}
	return table
}

// Columns returns the named columns of a table.
func (f *Fixture) Columns(table string, names ...string) []model.Column {
	f.T.Helper()
	var all []model.Column
	for _, column := range f.Table(table).Columns {
		all = append(all, column.Column)
	}
	return f.pick(all, names)
}

func (f *Fixture) pick(columns []model.Column, names []string) []model.Column {
	f.T.Helper()
	picked := make([]model.Column, len(names))
	for i, name := range names {
		at := slices.IndexFunc(columns, func(c model.Column) bool { return c.Name == name })
		if at < 0 {
			f.T.Fatalf("no column %q in %v", name, columns)
		}
		picked[i] = columns[at]
	}
	return picked
}

// Level plans a statement whose rows are asked for by the given labels, which are also its key.
func (f *Fixture) Level(statement string, match ...string) *query.Level {
	f.T.Helper()
	columns, err := f.Source.ResultColumns(f.T.Context(), statement)
	f.Must(err)
	level := &query.Level{Name: model.RootName, SQL: statement, Columns: columns, Key: match}
	for _, column := range f.pick(columns, match) {
		level.Match = append(level.Match, query.Match{Column: column, Given: column})
	}
	return level
}

// Options are the read options of a model that sets none.
var Options = source.OptionsOf(model.Options{})

// TryRows gives, for each key, its rows with their values joined by commas.
func (f *Fixture) TryRows(level *query.Level, keys ...model.Key) (rows [][]string, err error) {
	err = f.Source.Read(f.T.Context(), Options, func(tx source.Tx) error {
		rows, err = rowsIn(f.T.Context(), tx, level, keys...)
		return err
	})
	return rows, err
}

// Rows is TryRows for a read that must work.
func (f *Fixture) Rows(level *query.Level, keys ...model.Key) [][]string {
	f.T.Helper()
	rows, err := f.TryRows(level, keys...)
	f.Must(err)
	return rows
}

func rowsIn(ctx context.Context, tx source.Tx, level *query.Level, keys ...model.Key) ([][]string, error) {
	rows := make([][]string, len(keys))
	err := tx.Rows(ctx, level, keys, func(index int, values [][]byte) error {
		rows[index] = append(rows[index], joined(values))
		return nil
	})
	return rows, err
}

func joined(values [][]byte) string { return string(bytes.Join(values, []byte(","))) }

// Keys pages through all of a level's keys.
func (f *Fixture) Keys(level *query.Level, pageSize int) []model.Key {
	f.T.Helper()
	return f.pages(pageSize, func(after model.Key) ([]model.Key, error) {
		return f.Source.Keys(f.T.Context(), Options, level, after, pageSize)
	})
}

// Follow pages, two at a time, through the root keys that a route reaches.
func (f *Fixture) Follow(route *query.Route, links ...model.Key) []model.Key {
	f.T.Helper()
	return f.pages(2, func(after model.Key) ([]model.Key, error) {
		return f.Source.Follow(f.T.Context(), Options, route, links, after, 2)
	})
}

func (f *Fixture) pages(size int, next func(after model.Key) ([]model.Key, error)) (all []model.Key) {
	f.T.Helper()
	for after := model.Key(""); ; after = all[len(all)-1] {
		page, err := next(after)
		f.Must(err)
		if len(page) == 0 {
			return all
		}
		if len(page) > size || slices.Contains(all, page[0]) {
			f.T.Fatalf("the page of at most %d keys after %s is %v", size, after, page)
		}
		all = append(all, page...)
	}
}
