package connection

import (
	"context"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// EndOfWAL gives a point that follows every commit so far, and that a stream is sure to reach.
//
// A stream gives only flushed WAL, and a commit need not wait for the flush. So if some WAL is not flushed yet, a commit of our own
// flushes it. The position that pg_logical_emit_message returns is of no use: on Aurora it can be far from any position in the stream.
func (p *Pool) EndOfWAL(ctx context.Context) (pglogrepl.LSN, error) {
	return p.walEnds.Do(ctx, p.endOfWAL)
}

func (p *Pool) endOfWAL(ctx context.Context) (end pglogrepl.LSN, err error) {
	err = p.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var committed bool
		err := conn.QueryRow(ctx, `SELECT inserted::text, CASE WHEN inserted <= pg_current_wal_flush_lsn() THEN false
				ELSE pg_logical_emit_message(true, 'rootstream', 'mark'::text) IS NOT NULL END
			FROM pg_current_wal_insert_lsn() AS inserted WHERE set_config('synchronous_commit', 'local', true) <> ''`).Scan(&end, &committed)
		if err != nil || !committed {
			return err
		}
		// The flush has now passed that point, unless the server also numbers inserted WAL differently from the stream. Take the lower.
		return conn.QueryRow(ctx, "SELECT least($1::text::pg_lsn, pg_current_wal_flush_lsn())::text", end.String()).Scan(&end)
	})
	return end, err
}
