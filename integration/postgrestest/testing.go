package postgrestest

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver of Open

	"github.com/rootstream/rootstream/integration/testserver"
)

var shared = sync.OnceValues(func() (*Cluster, error) { return Launch(Options{}) })

// Database returns the connection string of an empty database in the cluster
// that all tests of this binary share. The database and its replication slots
// are dropped when the test ends. Roles and slot names are cluster-wide.
func Database(tb testing.TB) string {
	tb.Helper()
	cluster, err := shared()
	testserver.Require(tb, err)
	url := cluster.Database(tb)
	tb.Cleanup(func() {
		if err := cluster.drop(url); err != nil {
			tb.Errorf("dropping the test's database: %v", err)
		}
	})
	return url
}

// Private returns a cluster that the test may configure, stop and restart.
func Private(tb testing.TB, options Options) *Cluster {
	tb.Helper()
	cluster, err := Launch(options)
	testserver.Require(tb, err)
	testserver.CloseAtEnd(tb, cluster)
	return cluster
}

// Database returns the connection string of a new, empty database.
func (c *Cluster) Database(tb testing.TB) string {
	tb.Helper()
	url, err := c.CreateDatabase(tb.Context())
	testserver.Require(tb, err)
	return url
}

// Major is the major version of the server that a connection string leads to.
func Major(tb testing.TB, url string) (major int) {
	tb.Helper()
	const statement = "SELECT current_setting('server_version_num')::int / 10000"
	testserver.Require(tb, Open(tb, url).QueryRowContext(tb.Context(), statement).Scan(&major))
	return major
}

// HasICU reports whether that server is built with ICU's collations.
func HasICU(tb testing.TB, url string) (has bool) {
	tb.Helper()
	const statement = "SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')"
	testserver.Require(tb, Open(tb, url).QueryRowContext(tb.Context(), statement).Scan(&has))
	return has
}

// Open connects to a database for the length of the test.
func Open(tb testing.TB, url string) *sql.DB {
	tb.Helper()
	db, err := sql.Open("pgx", url)
	testserver.Require(tb, err)
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

// drop removes a database. An active slot refuses that, so its reader is ended first.
func (c *Cluster) drop(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, c.URL("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "ALTER DATABASE "+config.Database+" ALLOW_CONNECTIONS false")
	if err == nil {
		err = endSlotReaders(ctx, conn, config.Database)
	}
	if err == nil {
		_, err = conn.Exec(ctx, "DROP DATABASE "+config.Database+" WITH (FORCE)")
	}
	return errors.Join(err, conn.Close(ctx))
}

// endSlotReaders returns once no slot of the database is active. PostgreSQL 13 cannot wait for that itself.
func endSlotReaders(ctx context.Context, conn *pgx.Conn, database string) error {
	const statement = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = $1 AND active"
	for {
		ended, err := conn.Exec(ctx, statement, database)
		if err != nil || ended.RowsAffected() == 0 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
