package connection

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/streams/timing"
)

// A commit is in the stream before readers can see it: for a moment always, and
// for as long as it takes while it waits for a synchronous standby. A document
// read in between would stay stale, so no change is handed on before its commit
// is visible. WAL positions cannot tell. Only a snapshot can.

// A Snapshot says which transactions had ended when it was taken. Its ids have 64 bits.
type Snapshot struct {
	// No transaction with an id of xmax or higher had ended. running lists the lower ids that had not ended either.
	xmax    int64
	running []int64
	// Flushed is where the WAL ended.
	Flushed pglogrepl.LSN
}

// Snapshot gives a snapshot that was taken after the call began.
func (p *Pool) Snapshot(ctx context.Context) (Snapshot, error) {
	return p.snapshots.Do(ctx, p.takeSnapshot)
}

func (p *Pool) takeSnapshot(ctx context.Context) (s Snapshot, err error) {
	err = p.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_snapshot_xmax(s)::text::int8, ARRAY(SELECT pg_snapshot_xip(s)::text::int8),
			pg_current_wal_flush_lsn()::text FROM pg_current_snapshot() AS s`).Scan(&s.xmax, &s.running, &s.Flushed)
	})
	return s, err
}

// Sees reports whether a commit is visible. The stream has only the low 32 bits
// of its id, so the id meant is the one nearest to xmax.
func (s Snapshot) Sees(xid uint32) bool {
	full := s.xmax + int64(int32(xid-uint32(s.xmax)))
	return full < s.xmax && !slices.Contains(s.running, full)
}

// Horizon is the id before which every transaction had ended.
func (s Snapshot) Horizon() uint32 { return uint32(slices.Min(append([]int64{s.xmax}, s.running...))) }

// Precedes reports whether one transaction id is older than another. Ids have 32 bits, and wrap around.
func Precedes(xid, other uint32) bool { return int32(xid-other) < 0 }

// AwaitSnapshot waits for a snapshot that meets a condition.
func (p *Pool) AwaitSnapshot(ctx context.Context, holds func(Snapshot) bool) error {
	backoff := timing.Backoff{First: time.Millisecond, Longest: 200 * time.Millisecond}
	for {
		s, err := p.Snapshot(ctx)
		if err != nil || holds(s) {
			return err
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// AwaitWriters returns once every transaction that has written so far has ended.
func (p *Pool) AwaitWriters(ctx context.Context) error {
	var newest int64
	err := p.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_current_xact_id()::text::int8").Scan(&newest)
	})
	if err != nil {
		return err
	}
	return p.AwaitSnapshot(ctx, func(s Snapshot) bool {
		return s.xmax > newest && !slices.ContainsFunc(s.running, func(xid int64) bool { return xid < newest })
	})
}
