package stream

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/streams/timing"
)

// A Member is one entity's share of a Reading: the commits of its tables after its position.
type Member struct {
	reading      *Reading
	subscription source.Subscription
	// opened is the position that the member began at.
	opened position.Position
	// filled holds at most one wake-up for Await.
	filled chan struct{}

	// The reading's lock guards the rest.

	// tap is the member's place in the running stream. It is nil while the member waits for one, is set aside, or has failed.
	tap *tap
	// cursor is the point before which the member needs no commit. The stream of a tap may be further.
	cursor  pglogrepl.LSN
	overlap overlap
	// server is the one that the member's commits have come from, or nil before its first stream.
	server *server

	commits        []*Commit
	changes, bytes int
	// wanted has the points whose reach wakes Await, even if there is no commit: the latest mark, and the end of a backlog.
	wantedMark, wantedEnd pglogrepl.LSN
	// asked is when Await was last called.
	asked time.Time
	// err has ended the member. It comes after the commits.
	err error
}

// Queued is what a member has been given.
type Queued struct {
	Commits []*Commit
	// Reached is the point before which every commit has been queued. It is 0 until the WAL is known to be the one that was followed.
	Reached pglogrepl.LSN
	// Timeline is that of the server, once Reached is not 0.
	Timeline int32
	// Full is set if the stream has had to wait for this or another queue.
	Full bool
	Err  error
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// needs is the point from which a stream has to go on for the member.
func (m *Member) needs() pglogrepl.LSN {
	if m.tap != nil {
		return max(m.cursor, m.tap.stream.reached)
	}
	return m.cursor
}

func (m *Member) full() bool { return m.changes >= source.WindowChanges || m.bytes >= memberBytes }

// Await waits until there is something to Peek at, for about the given time at most. While the stream is before backlogEnd it waits
// for a whole window, or until the stream gets there. The first call has the stream started.
func (m *Member) Await(ctx context.Context, wait time.Duration, backlogEnd pglogrepl.LSN) error {
	r := m.reading
	r.mu.Lock()
	m.asked = time.Now()
	r.demand(m)
	m.wantedEnd = 0
	if m.needs() < backlogEnd {
		m.wantedEnd = backlogEnd
		r.remind(m)
	} else {
		wait = timing.UntilTick(wait)
	}
	ready := m.err != nil || len(m.commits) > 0 && (m.wantedEnd == 0 || m.full() || r.queued >= readingBytes)
	r.mu.Unlock()
	if ready {
		return nil
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-m.filled:
	case <-timer.C:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Want asks for a wake-up when the stream reaches a mark.
func (m *Member) Want(mark pglogrepl.LSN) {
	r := m.reading
	r.mu.Lock()
	defer r.mu.Unlock()
	if !m.overlap.open && m.needs() >= mark {
		wake(m.filled)
		return
	}
	m.wantedMark = max(m.wantedMark, mark)
	r.remind(m)
}

// Peek gives what is queued. The commits stay until they are dropped.
func (m *Member) Peek() Queued {
	r := m.reading
	r.mu.Lock()
	defer r.mu.Unlock()
	queued := Queued{Commits: m.commits, Full: m.full() || r.queued >= readingBytes, Err: m.err}
	if m.server != nil && !m.overlap.open {
		queued.Reached = m.needs()
		queued.Timeline = m.server.Timeline
	}
	return queued
}

// DropThrough removes the commits up to a point that Peek has given, or the end of one of its commits.
func (m *Member) DropThrough(end pglogrepl.LSN) {
	r := m.reading
	r.mu.Lock()
	defer r.mu.Unlock()
	// The member may have been set aside since Peek, and have lost its queue.
	m.cursor = max(m.cursor, end)
	count := 0
	for count < len(m.commits) && m.commits[count].End <= end {
		count++
	}
	r.unqueue(m, count)
}

// Silence is how long the server has sent nothing although the stream was ready for it, and which of its processes is sending.
func (m *Member) Silence() (silence time.Duration, sender uint32) {
	r := m.reading
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stream == nil || r.stream.blocked.Load() {
		return 0, 0
	}
	return r.stream.silentFor(), r.stream.conn.PID()
}

// due is the next point at which the stream has to look at the member, although it has no commit for it.
func (m *Member) due() pglogrepl.LSN {
	due := never
	for _, point := range [...]pglogrepl.LSN{m.overlap.due(), m.wantedMark, m.wantedEnd} {
		if point != 0 {
			due = min(due, point)
		}
	}
	return due
}

// never is past every point in the WAL.
const never = ^pglogrepl.LSN(0)
