package connection

import (
	"context"
	"encoding/hex"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// localeSQL reads, as one JSON object, the settings that results depend on and that are left to the database. They are what people
// see in their own sessions, and what existing documents were written with.
const localeSQL = `SELECT pg_catalog.json_object_agg(name, pg_catalog.current_setting(name))::text FROM pg_catalog.unnest(ARRAY[
	'lc_time', 'lc_numeric', 'lc_monetary', 'default_text_search_config', 'timezone_abbreviations', 'xmlbinary']) AS name`

const setLocaleSQL = "SELECT pg_catalog.set_config(key, value, false) FROM pg_catalog.json_each_text($1)"

const invalidParameterValue = "22023"

// localeKey is where a connection's custom data has its settings, if they are known.
const localeKey = "locale"

// NewLocale reads the settings that a new session gets. It has to connect for that, since ALTER ROLE and ALTER DATABASE do not
// reach the sessions that are open. Concurrent calls share a connection.
func (p *Pool) NewLocale(ctx context.Context) (string, error) {
	return p.locales.Do(ctx, func(ctx context.Context) (settings string, err error) {
		ctx, cancel := context.WithTimeout(ctx, OwnStatementTimeout)
		defer cancel()
		err = p.Apart(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, localeSQL, pgx.QueryExecModeExec).Scan(&settings)
		})
		return settings, err
	})
}

// UseLocale gives the statement that gives a transaction the settings from NewLocale, or "" if its connection has them already.
// The statement has no parameter and no semicolon.
func UseLocale(conn *pgconn.PgConn, settings string) string {
	if settings == "" || conn.CustomData()[localeKey] == settings {
		return ""
	}
	return "SELECT pg_catalog.set_config(key, value, true) FROM pg_catalog.json_each_text(pg_catalog.convert_from(pg_catalog.decode('" +
		hex.EncodeToString([]byte(settings)) + "', 'hex'), 'UTF8')::pg_catalog.json)"
}

// A locale gives all connections of a pool the settings that its first one had. Otherwise they could differ after a reload of the
// server's configuration, an ALTER ROLE, or a failover.
type locale struct{ first atomic.Pointer[[]byte] }

// apply sets the settings even on the first connection, because a reload overrides those that a session has not set.
func (l *locale) apply(ctx context.Context, conn *pgconn.PgConn) error {
	if l.first.Load() == nil {
		result := conn.ExecParams(ctx, localeSQL, nil, nil, nil, nil).Read()
		if result.Err != nil {
			return result.Err
		}
		l.first.CompareAndSwap(nil, &result.Rows[0][0])
	}
	first := l.first.Load()
	err := conn.ExecParams(ctx, setLocaleSQL, [][]byte{*first}, nil, nil, nil).Read().Err
	if SQLState(err) == invalidParameterValue {
		// This server lacks one of the values, so its own settings take their place.
		l.first.CompareAndSwap(first, nil)
		return nil
	}
	conn.CustomData()[localeKey] = string(*first)
	return err
}
