package rig

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
)

// The source types.
const (
	TypeSQLite   = "sqlite"
	TypeCDC      = "sqlserver-cdc"
	TypeCT       = "sqlserver-ct"
	TypePostgres = "postgres"
)

// A Source is a database that a test changes as an application would.
type Source struct {
	Type string
	// URL is what the pipeline connects to. A test may point it at a proxy.
	URL string
	DB  *sql.DB
	// SQLServer is set for both types of SQL Server source.
	SQLServer *sqlservertest.Database

	t         testing.TB
	ungranted bool
}

// SQLite gives an empty file.
func SQLite(t testing.TB) *Source {
	t.Helper()
	dir := t.TempDir()
	// A server that outlives the test may still be reading the file, and make SQLite's side files while the folder is being removed.
	t.Cleanup(func() {
		Until(t, "the SQLite file's folder is removed", func() bool { return os.RemoveAll(dir) == nil })
	})
	path := filepath.Join(dir, "shop.db")
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path}).String()+
		"?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)&_txlock=immediate")
	Must(t, err)
	t.Cleanup(func() { db.Close() })
	Must(t, db.Ping())
	return &Source{Type: TypeSQLite, URL: path, DB: db, t: t}
}

// SQLServer gives an empty database that allows snapshot isolation, to be read by CDC.
func SQLServer(t testing.TB) *Source {
	t.Helper()
	db := sqlservertest.New(t)
	db.Exec("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON")
	db.Exec("EXEC sp_configure 'max text repl size', -1; RECONFIGURE")
	return &Source{Type: TypeCDC, URL: db.URL, DB: db.DB, SQLServer: db, t: t}
}

// ChangeTracking is SQLServer, to be read by Change Tracking.
func ChangeTracking(t testing.TB) *Source {
	t.Helper()
	s := SQLServer(t)
	s.Type = TypeCT
	return s
}

// Postgres gives an empty database, or skips the test.
func Postgres(t testing.TB) *Source {
	t.Helper()
	return PostgresAt(t, postgrestest.Database(t))
}

// PostgresAt is a PostgreSQL database that the test has made itself.
func PostgresAt(t testing.TB, url string) *Source {
	t.Helper()
	return &Source{Type: TypePostgres, URL: url, DB: postgrestest.Open(t, url), t: t}
}

// Exec runs statements, each by itself.
func (s *Source) Exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := s.DB.Exec(statement); err != nil {
			s.t.Fatalf("%v in %.300s", err, statement)
		}
	}
}

// Commit runs statements in one transaction.
func (s *Source) Commit(statements ...string) error {
	tx, err := s.DB.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, statement := range statements {
		if _, err := tx.Exec(statement); err != nil {
			return &statementError{statement, err}
		}
	}
	return tx.Commit()
}

type statementError struct {
	statement string
	err       error
}

func (e *statementError) Error() string { return e.err.Error() + " in " + e.statement }
func (e *statementError) Unwrap() error { return e.err }

// Count gives the one number that a query selects.
func (s *Source) Count(query string) (n int) {
	s.t.Helper()
	Must(s.t, s.DB.QueryRow(query).Scan(&n))
	return n
}
