package connection

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// LocaleSQL reads, as one JSON object, the settings that results depend on and that are left to the database. They are what people
// see in their own sessions, and what existing documents were written with.
const LocaleSQL = `SELECT pg_catalog.json_object_agg(name, pg_catalog.current_setting(name))::text FROM pg_catalog.unnest(ARRAY[
	'lc_time', 'lc_numeric', 'lc_monetary', 'default_text_search_config', 'timezone_abbreviations', 'xmlbinary']) AS name`

const setLocaleSQL = "SELECT pg_catalog.set_config(key, value, false) FROM pg_catalog.json_each_text($1)"

const invalidParameterValue = "22023"

// A locale gives all connections of a pool the settings that its first one had. Otherwise they could differ after a reload of the
// server's configuration, an ALTER ROLE, or a failover.
type locale struct{ first atomic.Pointer[[]byte] }

// apply sets the settings even on the first connection, because a reload overrides those that a session has not set.
func (l *locale) apply(ctx context.Context, conn *pgconn.PgConn) error {
	if l.first.Load() == nil {
		result := conn.ExecParams(ctx, LocaleSQL, nil, nil, nil, nil).Read()
		if result.Err != nil {
			return result.Err
		}
		l.first.CompareAndSwap(nil, &result.Rows[0][0])
	}
	first := l.first.Load()
	err := conn.ExecParams(ctx, setLocaleSQL, [][]byte{*first}, nil, nil, nil).Read().Err
	if SQLState(err) == invalidParameterValue {
		// This server lacks one of the values, so its own settings take their place. Entities notice that when they are next set up.
		l.first.CompareAndSwap(first, nil)
		return nil
	}
	return err
}
