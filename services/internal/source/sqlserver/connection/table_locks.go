package connection

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/timing"
)

// The catalog is not versioned. While a transaction that has altered a table is open, or an
// index is rebuilt offline, whoever reads that table's catalog rows waits. So a statement
// that serves all entities reads only the rows of named tables, and leaves out the locked ones.

const (
	// BriefLock is how long such a statement waits for a lock.
	BriefLock = 100 * time.Millisecond
	// LockPoll is how often the entities of a locked table look again, and lockReportAfter when they report it.
	LockPoll        = 250 * time.Millisecond
	lockReportAfter = 30 * time.Second
)

// WaitingAtMost shortens the lock timeout of the statement that follows it.
func WaitingAtMost(wait time.Duration) string {
	return fmt.Sprintf("SET LOCK_TIMEOUT %d; ", wait.Milliseconds())
}

// NamedIn returns the FROM clause of a statement for ReadUnlocked. The clause finds each name's row in a catalog view, under the
// alias o. TOP keeps the server from joining by a scan, which would wait for the lock of any table.
func NamedIn(view, columns string) string {
	return "OPENJSON(@p1) AS j CROSS APPLY (SELECT TOP (1) " + columns + " FROM " + view + " WHERE object_id = OBJECT_ID(j.value)) AS o"
}

// NameIndex is the first column of a statement for ReadUnlocked.
const NameIndex = "CAST(j.[key] AS int)"

// TableRows are the rows that a statement gave for each table, and the tables that it could not read.
type TableRows[T any] struct {
	Rows   map[model.TableName][]T
	Locked []model.TableName
}

// A rowReader makes a value of a row's columns after NameIndex.
type rowReader[T any] func(scan func(into ...any) error) (T, error)

// ReadUnlocked runs a statement about tables of this database. If it meets a lock,
// it halves the list until it has found the tables that are locked.
func ReadUnlocked[T any](ctx context.Context, db DB, statement string, tables []model.TableName,
	read rowReader[T],
) (TableRows[T], error) {
	all := TableRows[T]{Rows: map[model.TableName][]T{}}
	var ask func(part []model.TableName, wait time.Duration) error
	ask = func(part []model.TableName, wait time.Duration) error {
		rows, err := readTables(ctx, db, WaitingAtMost(wait)+statement, part, read)
		switch {
		case !RefusedWith(err, LockTimeout):
			maps.Copy(all.Rows, rows)
			return err
		case len(part) == 1:
			all.Locked = append(all.Locked, part[0])
			return nil
		}
		if err := ask(part[:len(part)/2], 0); err != nil {
			return err
		}
		return ask(part[len(part)/2:], 0)
	}
	local := slices.DeleteFunc(slices.Clone(tables), func(table model.TableName) bool { return table.Database != "" })
	if len(local) == 0 {
		return all, nil
	}
	err := ask(local, BriefLock)
	return all, err
}

func readTables[T any](ctx context.Context, db DB, statement string, tables []model.TableName,
	read rowReader[T],
) (map[model.TableName][]T, error) {
	found := map[model.TableName][]T{}
	err := db.Each(ctx, statement, []any{mssql.NVarCharMax(JSONOfNames(tables))}, func(rows *sql.Rows) error {
		var place int
		value, err := read(func(into ...any) error { return rows.Scan(slices.Insert(into, 0, any(&place))...) })
		found[tables[place]] = append(found[tables[place]], value)
		return err
	})
	return found, err
}

// AwaitUnlocked calls look until it finds none of the tables locked. It holds no connection meanwhile.
func AwaitUnlocked(ctx context.Context, tables []model.TableName, look func() (locked []model.TableName, err error)) error {
	for deadline := time.Now().Add(lockReportAfter); ; {
		locked, err := look()
		i := slices.IndexFunc(tables, func(table model.TableName) bool { return slices.Contains(locked, table) })
		if err != nil || i < 0 {
			return err
		}
		if time.Now().After(deadline) {
			return model.SourceUnavailable.Issue("the definition of %s has been locked for %s", tables[i], lockReportAfter).
				WithHint("An open transaction has altered the table, or its index is being rebuilt. The entity goes on when that ends.").
				Transient()
		}
		if err := timing.Sleep(ctx, LockPoll); err != nil {
			return err
		}
	}
}

// JSONOfNames is a JSON list of quoted names, for OPENJSON.
func JSONOfNames(names []model.TableName) string { return JSONList(lists.Map(names, quoteTable)) }

// JSONList is a JSON list of texts, for OPENJSON.
func JSONList(texts []string) string {
	list, _ := json.Marshal(append([]string{}, texts...)) // Strings always marshal.
	return string(list)
}
