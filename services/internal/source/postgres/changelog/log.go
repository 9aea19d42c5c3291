package changelog

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/stream"
)

// invisibleAfter is how long a commit may stay invisible before that shows in status.
const invisibleAfter = 30 * time.Second

// backlogWAL is how far the stream must be behind the server to count as a backlog.
const backlogWAL = 1 << 20

// A Log is the source.Log of one entity.
type Log struct {
	// Queue holds the commits that the stream has decoded and Next has yet to hand on.
	Queue *stream.Queue

	follower     *Follower
	subscription source.Subscription
	stream       *stream.Stream
	replayer     stream.Replayer
	// at is replaced and never changed, since Mark reads it while Next runs.
	at atomic.Pointer[position.Position]
	// empty is the window that ends at emptyAt, which an idle log gives again and again.
	empty   source.Window
	emptyAt *position.Position
	// audited is the catalog version that last passed an audit. Mark sets marked to make Next audit at once.
	audited string
	marked  atomic.Bool
	// auditAgain, unless it is zero, is when an audit is due although the catalog has not changed.
	auditAgain time.Time
	// doubt holds the doubt that an audit or the stream has found, until a window reports it.
	doubt error
	// invisibleSince is when the first queued commit was first found invisible.
	invisibleSince time.Time
	// flushed is where the server's WAL was last seen to end. backlogEnd is a little before where the WAL ended when a backlog
	// was noticed. It stays fixed during that backlog, so a busy server cannot prolong the backlog.
	flushed, backlogEnd pglogrepl.LSN
	// target is the end of the WAL that the position has yet to reach. currentAt is the time of the last target that it has reached.
	target    *catalog.WALEnd
	currentAt time.Time
}

func (l *Log) current() position.Position { return *l.at.Load() }

func (l *Log) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	if err := ctx.Err(); err != nil {
		return source.Window{}, err
	}
	inserted, err := l.watch(ctx, l.marked.Swap(false), emit)
	if err != nil || inserted > 0 || l.doubt != nil {
		return l.window(), err
	}

	interval := time.Duration(l.follower.pollInterval.Load())
	if l.current().LSN < l.backlogEnd {
		err = l.Queue.AwaitFull(ctx, l.backlogEnd, interval)
	} else {
		err = l.Queue.AwaitAny(ctx, interval)
	}
	if err != nil {
		return source.Window{}, err
	}
	commits, reached, failure := l.Queue.Peek()
	if len(commits) == 0 {
		l.moveTo(reached)
		return l.window(), failure
	}

	fitting := fitInWindow(commits)
	taken, err := l.visible(ctx, commits[:fitting], interval)
	if err != nil || len(taken) == 0 {
		return l.window(), err
	}
	for _, c := range taken {
		if err := l.addPartitions(ctx, c.NewPartitions, emit); err != nil {
			return source.Window{}, err
		}
		l.replayer.Replay(c, emit)
		// Such a doubt asks for a full sweep, which also settles that of an audit.
		l.doubt = cmp.Or(c.Doubt, l.doubt)
	}
	if len(taken) < len(commits) {
		reached = taken[len(taken)-1].End
	}
	at := l.current()
	at.LSN = max(at.LSN, reached)
	at.Last = taken[len(taken)-1].ID()
	l.at.Store(&at)
	behind := reached < l.backlogEnd
	if !behind && reached+backlogWAL < l.flushed {
		l.backlogEnd = l.flushed - backlogWAL
	}
	// A full queue may be one large commit with nothing after it, and Next would then wait out an interval.
	heldBack := l.Queue.Full() && reached < l.backlogEnd
	coming := behind || fitting < len(commits) || heldBack
	window := l.window()
	window.Committed = taken[0].At
	window.More = len(taken) == fitting && coming
	l.Queue.Drop(len(taken))
	return window, nil
}

// fitInWindow counts the first commits that one window has room for. The first always fits.
func fitInWindow(commits []*stream.Commit) int {
	changes := 0
	for i, c := range commits {
		changes += c.Changes
		if i > 0 && changes > source.WindowChanges {
			return i
		}
	}
	return len(commits)
}

// visible returns the leading commits that readers can see. It waits up to about one interval for the first to become visible.
func (l *Log) visible(ctx context.Context, commits []*stream.Commit, interval time.Duration) ([]*stream.Commit, error) {
	began := time.Now()
	count := 0
	err := l.follower.pool.AwaitSnapshot(ctx, func(s connection.Snapshot) bool {
		count = slices.IndexFunc(commits, func(c *stream.Commit) bool { return !s.Sees(c.XID) })
		if count < 0 {
			count = len(commits)
		}
		l.flushed = s.Flushed
		return count > 0 || time.Since(began) > interval
	})
	switch {
	case err != nil:
		return nil, err
	case count > 0:
		l.invisibleSince = time.Time{}
	case l.invisibleSince.IsZero():
		l.invisibleSince = began
	case time.Since(l.invisibleSince) > invisibleAfter:
		return nil, model.SourceUnavailable.Issue("a commit has been in the log for %s and is still not visible to readers", invisibleAfter).
			WithHint("It waits for a synchronous standby. Check synchronous_standby_names and pg_stat_replication.").Transient()
	}
	return commits[:count], nil
}

// addPartitions takes new partitions into the position before their changes are handed on, so that their loss will be noticed.
func (l *Log) addPartitions(ctx context.Context, leaves []uint32, emit func(*source.Change)) error {
	unknown := func(oid uint32) bool { return !l.current().KnowsLeaf(oid) }
	if !slices.ContainsFunc(leaves, unknown) {
		return nil
	}
	if _, err := l.watch(ctx, true, emit); err != nil || !slices.ContainsFunc(leaves, unknown) {
		return err
	}
	return model.RebuildRequired.Issue("a partition was changed and then detached or dropped").Fatal()
}

func (l *Log) moveTo(lsn pglogrepl.LSN) {
	if at := l.current(); lsn > at.LSN {
		at.LSN = lsn
		l.at.Store(&at)
	}
}

func (l *Log) window() source.Window {
	if at := l.at.Load(); at != l.emptyAt {
		l.empty = source.Window{End: at.Encode(), Label: at.LSN.String()}
		l.emptyAt = at
	}
	window := l.empty
	window.CurrentAt, window.Stalled = l.caughtUpAt()
	window.Doubt = l.doubt
	l.doubt = nil
	return window
}

func (l *Log) Confirm(_ context.Context, saved source.Position) error {
	at, err := position.Parse(saved)
	if err == nil {
		l.stream.Confirm(at.LSN)
	}
	return err
}

// Mark runs the same audit as Next, and fails if it finds a gap. Otherwise the mark could count as reached before Next noticed the gap.
func (l *Log) Mark(ctx context.Context) (source.Position, error) {
	mark := l.current()
	found, err := l.follower.audit(ctx, l.subscription, mark)
	if err != nil {
		return "", err
	}
	if mark.LSN, err = l.follower.endOfWAL(ctx); err != nil {
		return "", err
	}
	if found.doubt != nil {
		mark.Reshapes++ // Next has yet to report it.
	}
	mark.Tables = found.tables
	if !l.current().Covers(position.Position{Tables: mark.Tables, Reshapes: mark.Reshapes}) {
		l.marked.Store(true)
	}
	l.Queue.Want(mark.LSN)
	return mark.Encode(), nil
}

// endOfWAL gives a point that follows every commit so far, and that the stream is sure to reach.
//
// The stream gives only flushed WAL, and a commit need not wait for the flush. So if some WAL is not flushed yet, a commit of our own
// flushes it. The position that pg_logical_emit_message returns is of no use: on Aurora it can be far from any position in the stream.
func (f *Follower) endOfWAL(ctx context.Context) (end pglogrepl.LSN, err error) {
	err = f.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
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

func (l *Log) Reached(at, mark source.Position) bool {
	a, errAt := position.Parse(at)
	m, errMark := position.Parse(mark)
	return errAt == nil && errMark == nil && a.Covers(m)
}

func (l *Log) Label(at source.Position) string {
	p, _ := position.Parse(at) // It has been read before.
	return p.LSN.String()
}

// Close audits once more. The entity may be stopping because a table has lost
// its key, and then nobody else would take that table out of the publication.
func (l *Log) Close() error {
	l.stream.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = l.follower.audit(ctx, l.subscription, l.current())
	return nil
}
