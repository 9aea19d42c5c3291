package connection

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// A Server holds the settings that bear on capture.
type Server struct {
	Version             int
	Database, Login     string
	WALLevel            string
	Replica             bool
	SynchronousStandbys string
	// amazon is set on Amazon RDS and Aurora, where nobody is a superuser.
	amazon bool
	// SenderTimeout is how long the server waits for a message from a stream's reader, or 0 if it has no limit.
	SenderTimeout time.Duration
	// commitState changes whenever a transaction that wrote has ended.
	commitState string
}

// Aurora refuses the functions that tell how far a standby has replayed, and a standby's snapshot
// does not show each commit. So on a standby every reading is a new state.
//
// A server that was restored from a dump of RDS has Amazon's roles, but neither its database nor its settings.
const serverSQL = `SELECT current_setting('server_version_num')::int, current_database(), current_user,
  current_setting('wal_level'), pg_is_in_recovery(), current_setting('synchronous_standby_names'),
  (extract(epoch FROM current_setting('wal_sender_timeout')::interval) * 1e9)::int8,
  concat_ws(' ', pg_current_snapshot(), pg_postmaster_start_time(), CASE WHEN pg_is_in_recovery() THEN clock_timestamp() END),
  CASE WHEN to_regrole('rds_replication') IS NULL THEN false
    WHEN EXISTS (SELECT FROM pg_database WHERE datname = 'rdsadmin') THEN true
    ELSE current_setting('rds.logical_replication', true) IS NOT NULL END,
  CASE WHEN pg_is_in_recovery() THEN '0/0' ELSE pg_current_wal_flush_lsn()::text END`

// ReadServer reads the settings of the server behind a connection.
func ReadServer(ctx context.Context, conn *pgx.Conn) (Server, error) {
	s, _, err := ReadServerAndWAL(ctx, conn)
	return s, err
}

// ReadServerAndWAL also gives how far the WAL is flushed.
func ReadServerAndWAL(ctx context.Context, conn *pgx.Conn) (s Server, flushed pglogrepl.LSN, err error) {
	err = conn.QueryRow(ctx, serverSQL).Scan(&s.Version, &s.Database, &s.Login, &s.WALLevel, &s.Replica, &s.SynchronousStandbys,
		(*int64)(&s.SenderTimeout), &s.commitState, &s.amazon, &flushed)
	return s, flushed, err
}

// Settings leaves out what changes with each commit.
func (s Server) Settings() Server {
	s.commitState = ""
	return s
}

// WALLevelCure says how to turn logical decoding on.
func (s Server) WALLevelCure() string {
	if s.amazon {
		return "set rds.logical_replication to 1 in the instance's parameter group, or on Aurora in the cluster's, and reboot"
	}
	return "run ALTER SYSTEM SET wal_level = logical, and restart PostgreSQL"
}
