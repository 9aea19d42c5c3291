package changelog

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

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
	follower     *Follower
	reader       *reader
	subscription source.Subscription
	// share is the log's part in the reading of its slot, and opened is the position at which that began.
	share    atomic.Pointer[stream.Member]
	opened   atomic.Pointer[position.Position]
	unpacker source.Unpacker
	// takeover is nil unless the log is being moved to another slot.
	takeover *takeover
	// at is replaced and never changed, since Mark reads it while Next runs.
	at atomic.Pointer[position.Position]
	// empty is the window that ends at emptyAt, which an idle log gives again and again. encodedRest is its End after the LSN, or is
	// empty if more than the LSN has changed since.
	empty       source.Window
	emptyAt     *position.Position
	encodedRest string
	// mark is the LSN of the latest mark.
	mark atomic.Uint64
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

func (l *Log) member() *stream.Member { return l.share.Load() }

// Queued gives the commits that the stream has decoded and Next has yet to hand on.
func (l *Log) Queued() stream.Queued { return l.member().Peek() }

func (l *Log) lastMark() pglogrepl.LSN { return pglogrepl.LSN(l.mark.Load()) }

// join makes the log a member of the reading of a position's slot.
func (l *Log) join(ctx context.Context, at position.Position) error {
	s, err := l.follower.slots.Read(ctx, at.Slot)
	if err == nil {
		err = cmp.Or(s.Check(at.LSN), l.reader.checkCurrent(l.subscription.EntityID, at))
	}
	if err != nil {
		return err
	}
	l.opened.Store(&at)
	l.moveTo(at)
	l.share.Store(l.reader.reading(at.Slot).Join(l.subscription, at, s.Confirmed))
	return nil
}

// errPromoted is the doubt after a failover. The log has lost nothing. But a document may have been read from the old primary together
// with later commits, which never reached the standby.
var errPromoted error = promotion{}

type promotion struct{}

func (promotion) Error() string {
	return "the source has failed over, which may have undone commits that were read"
}

func (promotion) Unwrap() error { return source.ErrRewritten }

func (l *Log) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	if err := ctx.Err(); err != nil {
		return source.Window{}, err
	}
	inserted, err := l.watch(ctx, l.marked.Swap(false), emit)
	if err == nil && inserted == 0 && l.doubt == nil {
		inserted, err = l.takeOver(ctx, emit)
	}
	if err != nil || inserted > 0 || l.doubt != nil {
		return l.window(), err
	}

	interval := min(time.Duration(l.follower.pollInterval.Load()), source.IdleWait)
	wait := l.follower.idleWait()
	if l.current().LSN < l.backlogEnd {
		wait = interval
	}
	if err := l.member().Await(ctx, wait, l.backlogEnd); err != nil {
		return source.Window{}, err
	}
	queued := l.Queued()
	if at := l.current(); queued.Reached != 0 && queued.Timeline != at.Timeline {
		at.Timeline = queued.Timeline
		l.moveTo(at)
		l.doubt = errPromoted
	}
	if len(queued.Commits) == 0 {
		l.advance(queued.Reached)
		return l.window(), queued.Err
	}
	return l.take(ctx, queued, interval, emit)
}

// take makes a window of the first commits that are queued.
func (l *Log) take(ctx context.Context, queued stream.Queued, interval time.Duration, emit func(*source.Change)) (source.Window, error) {
	commits, reached := queued.Commits, queued.Reached
	fitting := fitInWindow(commits)
	taken, err := l.visible(ctx, commits[:fitting], interval)
	if err != nil || len(taken) == 0 {
		return l.window(), err
	}
	last := taken[len(taken)-1]
	if len(taken) < len(commits) {
		reached = last.End
	}
	l.member().DropThrough(reached)
	for _, c := range taken {
		if err := l.addPartitions(ctx, c.NewPartitions, emit); err != nil {
			return source.Window{}, err
		}
		if err := l.unpacker.Each(c.Packed, emit); err != nil {
			return source.Window{}, err
		}
		// Such a doubt asks for a full sweep, which also settles that of an audit.
		l.doubt = cmp.Or(c.Doubt, l.doubt)
	}
	at := l.current()
	at.LSN = max(at.LSN, reached)
	at.Last = last.ID()
	l.moveTo(at)
	behind := reached < l.backlogEnd
	if !behind && reached+backlogWAL < l.flushed {
		l.backlogEnd = l.flushed - backlogWAL
	}
	// A full queue may be one large commit with nothing after it, and Next would then wait out an interval.
	heldBack := queued.Full && reached < l.backlogEnd
	coming := behind || fitting < len(commits) || heldBack
	window := l.window()
	window.Committed = taken[0].At
	window.More = len(taken) == fitting && coming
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

// snapshotLife is how long the logs share a snapshot. It is too short for the server to be replaced by one that uses the same ids again.
const snapshotLife = 250 * time.Millisecond

// A recentSnapshot is a snapshot that was taken after a moment.
type recentSnapshot struct {
	connection.Snapshot
	asked time.Time
}

// visible returns the leading commits that readers can see. It waits up to about one interval for the first to become visible.
func (l *Log) visible(ctx context.Context, commits []*stream.Commit, interval time.Duration) ([]*stream.Commit, error) {
	began := time.Now()
	count := 0
	look := func(s connection.Snapshot) {
		count = slices.IndexFunc(commits, func(c *stream.Commit) bool { return !s.Sees(c.XID) })
		if count < 0 {
			count = len(commits)
		}
		l.flushed = s.Flushed
	}
	if recent := l.reader.snapshot.Load(); recent != nil && began.Sub(recent.asked) < snapshotLife {
		look(recent.Snapshot)
	}
	var err error
	if count < len(commits) {
		err = l.follower.pool.AwaitSnapshot(ctx, func(s connection.Snapshot) bool {
			look(s)
			l.reader.snapshot.Store(&recentSnapshot{Snapshot: s, asked: began})
			return count > 0 || time.Since(began) > interval
		})
	}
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

func (l *Log) moveTo(at position.Position) {
	l.at.Store(&at)
	l.encodedRest = ""
}

// advance moves the position past WAL that has nothing for the entity.
func (l *Log) advance(lsn pglogrepl.LSN) {
	if lsn > l.at.Load().LSN {
		at := l.current()
		at.LSN = lsn
		l.at.Store(&at)
	}
}

func (l *Log) window() source.Window {
	if at := l.at.Load(); at != l.emptyAt {
		if l.encodedRest == "" {
			_, l.encodedRest, _ = position.Split(at.Encode())
		}
		l.empty = source.Window{End: position.Join(at.LSN, l.encodedRest), Label: at.LSN.String()}
		l.emptyAt = at
	}
	window := l.empty
	window.CurrentAt, window.Stalled = l.caughtUpAt()
	window.Doubt = l.doubt
	l.doubt = nil
	return window
}

// Mark runs the same audit as Next, and fails if it finds a gap. Otherwise the mark could count as reached before Next noticed the gap.
func (l *Log) Mark(ctx context.Context) (source.Position, error) {
	mark := l.current()
	found, err := l.follower.audit(ctx, l.subscription, mark)
	if err != nil && l.current().Slot != mark.Slot {
		return l.Mark(ctx) // The log has been taken over meanwhile, and its old publication may be gone.
	}
	if err != nil {
		return "", err
	}
	if mark.LSN, err = l.follower.pool.EndOfWAL(ctx); err != nil {
		return "", err
	}
	if found.doubt != nil {
		mark.Reshapes++ // Next has yet to report it.
	}
	mark.Tables = found.tables
	if !l.current().Covers(position.Position{Tables: mark.Tables, Reshapes: mark.Reshapes}) {
		l.marked.Store(true)
	}
	l.mark.Store(uint64(mark.LSN))
	l.member().Want(mark.LSN)
	return mark.Encode(), nil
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
	if l.takeover != nil {
		l.takeover.stop()
		<-l.takeover.done
	}
	l.member().Leave()
	l.reader.remove(l)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = l.follower.audit(ctx, l.subscription, l.current())
	return nil
}
