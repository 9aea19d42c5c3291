// Package connection connects to a PostgreSQL source, reads the server's settings and snapshots,
// and gives its errors their issue codes and hints.
package connection

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/rootstream/rootstream/services/internal/model"
)

// ApplicationName is how the server lists our sessions.
const ApplicationName = "rootstream"

// sessionSettings fix how values are printed, both in results and in the stream. They also make the server read string
// literals as our parser does, and make it fail a read that row-level security would filter.
var sessionSettings = map[string]string{
	"application_name":            ApplicationName,
	"client_encoding":             "UTF8",
	"standard_conforming_strings": "on",
	"datestyle":                   "ISO, MDY",
	"intervalstyle":               "iso_8601",
	"timezone":                    "UTC",
	"extra_float_digits":          "3",
	"bytea_output":                "hex",
	"array_nulls":                 "on",
	"row_security":                "off",
	"jit":                         "off",
}

// plannerSettings tell the planner that the data is in memory, which is true of rows that have just changed.
// Under the server's defaults a batch of 2,000 keys scans and hashes any table of up to some 300,000 rows, at ten
// times the cost of seeking. The source's url may override these settings.
var plannerSettings = map[string]string{
	"seq_page_cost":    "0.1",
	"random_page_cost": "0.1",
	"cpu_tuple_cost":   "0.03",
	// The planner guesses that a share of a table's rows meets a condition that it cannot judge. On a large table it would start
	// workers for a few rows, which takes many times longer than reading them.
	"max_parallel_workers_per_gather": "0",
}

// OwnStatementTimeout bounds our own statements, with their wait for a connection.
const OwnStatementTimeout = 2 * time.Minute

// A Pool holds the connections to one database.
type Pool struct {
	// Config is what replication connections are opened with. The pool has a copy.
	Config *pgx.ConnConfig
	// DB is a database/sql pool, because the size limit of such a pool can be changed while it is in use. Statements go through pgx.
	DB *sql.DB

	snapshots Shared[Snapshot]
	walEnds   Shared[pglogrepl.LSN]
	locales   Shared[string]
}

// NewPool reads a connection string. It does not connect yet.
func NewPool(url string) (*Pool, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || strings.TrimSpace(url) == "" {
		// The driver's own words quote the string, and with it perhaps the password.
		return nil, model.ConnectionInvalid.Issue("the source's url is not a PostgreSQL connection string, or names a file that cannot be read").
			WithHint("Write it as postgres://user:password@host:5432/database, with special characters percent-encoded.").Fatal()
	}
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool {
		return sessionSettings[strings.ToLower(name)] != "" || name == "replication"
	})
	maps.Copy(config.RuntimeParams, sessionSettings)
	for name, value := range plannerSettings {
		config.RuntimeParams[name] = cmp.Or(config.RuntimeParams[name], value)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 15 * time.Second
	}
	pooled := config.Copy()
	var shared locale
	pooled.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if err := requireOwnSession(ctx, conn); err != nil {
			return err
		}
		return shared.apply(ctx, conn)
	}
	return &Pool{Config: config, DB: stdlib.OpenDB(*pooled)}, nil
}

// With runs statements of our own on a connection of the pool.
func (p *Pool) With(ctx context.Context, fn func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, OwnStatementTimeout)
	defer cancel()
	conn, err := p.DB.Conn(ctx)
	if err != nil {
		return Classify(err)
	}
	defer conn.Close()
	return Classify(Raw(conn, func(conn *pgx.Conn) error { return fn(ctx, conn) }))
}

// Apart is like With, on a connection of its own. It is for a statement that may wait for long, and must hold up no reads meanwhile.
func (p *Pool) Apart(ctx context.Context, fn func(context.Context, *pgx.Conn) error) error {
	conn, err := pgx.ConnectConfig(ctx, p.Config)
	if err != nil {
		return Classify(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	return Classify(fn(ctx, conn))
}

// Raw runs fn on the pgx connection that underlies a connection of the pool.
func Raw(conn *sql.Conn, fn func(*pgx.Conn) error) error {
	return conn.Raw(func(driverConn any) error { return fn(driverConn.(*stdlib.Conn).Conn()) })
}

// ReplicationConn opens a connection outside the pool.
func (p *Pool) ReplicationConn(ctx context.Context) (*pgconn.PgConn, error) {
	config := p.Config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	// This turns conversion off. The server would fail on a byte with no UTF-8 form, even in a column that nobody reads.
	config.RuntimeParams["client_encoding"] = "SQL_ASCII"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if SQLState(err) == tooManyConnections {
		return nil, model.ReplicationSlotsExhausted.Issue("PostgreSQL takes no further replication connection: %s",
			ServerMessage(err)).Transient()
	}
	if SQLState(err) == InsufficientPrivilege {
		return nil, p.deniedReplication(ctx, err)
	}
	return conn, Classify(err)
}

// InTransaction reports whether a transaction is open on a connection.
func InTransaction(conn *pgconn.PgConn) bool { return conn.TxStatus() != 'I' }
