package changelog

import (
	"context"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
)

// OwnTables are the tables that Rootstream adds to the file.
var OwnTables = []string{"rootstream_log", "rootstream_layouts", "rootstream_subscribers", "rootstream_tables"}

// EnableStatements record the consent to follow a table. The triggers are installed only with the
// table's first subscriber, since until then nobody would prune the log.
//
// AUTOINCREMENT keeps the log from using an id twice. The random stamp tells a
// row from the one that gets its id after the file is restored from a copy.
func EnableStatements(table string) []string {
	return []string{
		"CREATE TABLE IF NOT EXISTS rootstream_log " +
			"(id INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER DEFAULT (random()), layout INTEGER, op INTEGER, changed TEXT);",
		"CREATE TABLE IF NOT EXISTS rootstream_layouts " +
			"(id INTEGER PRIMARY KEY AUTOINCREMENT, table_name TEXT COLLATE NOCASE, installed INTEGER, definition TEXT);",
		"CREATE TABLE IF NOT EXISTS rootstream_subscribers (entity TEXT PRIMARY KEY, confirmed INTEGER, needs TEXT);",
		"CREATE TABLE IF NOT EXISTS rootstream_tables (name TEXT PRIMARY KEY COLLATE NOCASE);",
		"INSERT OR IGNORE INTO rootstream_tables VALUES (" + literal(table) + ");",
	}
}

// prepared reports whether the file has all of our tables.
func prepared(ctx context.Context, tx Tx) (bool, error) {
	for _, name := range OwnTables {
		if found, err := hasTable(ctx, tx, name); !found {
			return false, err
		}
	}
	return true, nil
}

// hasTable looks a name up in the parsed schema. A query of sqlite_schema would scan it.
func hasTable(ctx context.Context, tx Tx, name string) (found bool, err error) {
	err = tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM pragma_table_info(?))", name).Scan(&found)
	return found, err
}

// EnabledTables gives the case-folded names of the tables that may be followed.
func EnabledTables(ctx context.Context, tx Tx) (map[string]bool, error) {
	enabled := map[string]bool{}
	if prepared, err := prepared(ctx, tx); !prepared {
		return enabled, err
	}
	names, err := column[string](ctx, tx, "SELECT name FROM rootstream_tables")
	for _, name := range names {
		enabled[sqltext.Fold(name)] = true
	}
	return enabled, err
}

// Obstacle says why triggers cannot follow the table, if they cannot.
func Obstacle(t *schema.Table) string {
	switch name := sqltext.Fold(t.Name); {
	case t.Kind == "view":
		return "it is a view"
	case t.Kind != "table":
		return "triggers cannot follow a virtual table or its storage"
	case strings.HasPrefix(name, "sqlite_") || slices.Contains(OwnTables, name):
		return "it belongs to SQLite or to Rootstream"
	}
	return ""
}

// capturable reads the definition of a table that triggers can follow.
func (e *editor) capturable(ctx context.Context, name string) (*schema.Table, error) {
	t, err := e.table(ctx, e.tx, name)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, model.NotCapturable.Issue("table %s does not exist", name).Fatal()
	case Obstacle(t) != "":
		return nil, model.NotCapturable.Issue("%s cannot be followed: %s", name, Obstacle(t)).Fatal()
	}
	return t, nil
}

// Enable implements source.Capturer.
func (f *Follower) Enable(ctx context.Context, tables []model.TableName) error {
	return f.edit(ctx, func(ctx context.Context, e *editor) error {
		var statements []string
		for _, name := range tables {
			t, err := e.capturable(ctx, name.Name)
			if err != nil {
				return err
			}
			statements = append(statements, EnableStatements(t.Name)...)
		}
		for _, statement := range statements {
			if err := e.exec(ctx, statement); err != nil {
				return err
			}
		}
		if !e.prepared {
			return e.load(ctx)
		}
		for _, name := range tables {
			e.enabled[sqltext.Fold(name.Name)] = true
		}
		return nil
	})
}
