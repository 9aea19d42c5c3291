package stream

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
)

const (
	// memberBytes, with source.WindowChanges, bounds what is decoded ahead for one member, and readingBytes does for all together.
	// Past them the stream is not read, and the backlog stays on the server as WAL.
	memberBytes  = 16 << 20
	readingBytes = 32 << 20
	// patience is how long a full queue may hold up the other members.
	patience = 2 * time.Second
)

// advance records that the WAL holds no further commit before a point.
func (r *Reading) advance(s *stream, to pglogrepl.LSN) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reach(s, to, position.CommitID{})
}

// reach moves the stream to a point, which may be the end of the given commit. The caller holds the lock.
func (r *Reading) reach(s *stream, point pglogrepl.LSN, latest position.CommitID) {
	s.reached = max(s.reached, point)
	if s.reached < s.due {
		return
	}
	s.due = never
	for m := range r.members {
		if m.tap != nil {
			r.review(m, latest)
		}
	}
}

// review does what is due for a member that has a tap. The caller holds the lock.
func (r *Reading) review(m *Member, latest position.CommitID) {
	reached := m.needs()
	if m.overlap.open {
		if !m.overlap.reach(reached, latest) {
			r.failRestored(m)
			return
		}
		if m.overlap.open {
			// Nothing else is due before the overlap ends.
			m.tap.stream.due = min(m.tap.stream.due, m.overlap.due())
			return
		}
		r.checked[m.subscription.EntityID] = true
	}
	for _, wanted := range [...]*pglogrepl.LSN{&m.wantedMark, &m.wantedEnd} {
		if *wanted != 0 && reached >= *wanted {
			*wanted = 0
			wake(m.filled)
		}
	}
	r.remind(m)
}

// remind has the stream review a member when something is due for it. The caller holds the lock.
func (r *Reading) remind(m *Member) {
	if m.tap != nil {
		m.tap.stream.due = min(m.tap.stream.due, m.due())
	}
}

// deliver gives out a transaction that has committed. The taps are those whose tables it changed.
func (r *Reading) deliver(s *stream, whole *Commit, taps []*tap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reach(s, whole.start, position.CommitID{})
	for _, t := range taps {
		m, c := t.member, t.open
		switch {
		case m.tap != t:
		case c == nil && whole.End > m.overlap.last.End:
			r.failRestored(m)
		case c != nil:
			c.End = whole.End
			m.commits = append(m.commits, c)
			m.changes += c.Changes
			m.bytes += c.size()
			r.queued += c.size()
			if m.full() {
				r.full[m] = true
			}
			if m.wantedEnd == 0 {
				wake(m.filled)
			}
		}
	}
	r.reach(s, whole.End, whole.ID())
}

// unqueue removes a member's first commits. The caller holds the lock.
func (r *Reading) unqueue(m *Member, count int) {
	for _, c := range m.commits[:count] {
		m.changes -= c.Changes
		m.bytes -= c.size()
		r.queued -= c.size()
	}
	// The caller of Peek may still be using them, so the rest is copied.
	m.commits = append([]*Commit(nil), m.commits[count:]...)
	if !m.full() {
		delete(r.full, m)
	}
	wake(r.drained)
}

// awaitRoom waits while the queues are full. It sets aside the members that hold up the others for too long.
func (r *Reading) awaitRoom(ctx context.Context, s *stream) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasRoom() {
		return nil
	}
	s.blocked.Store(true)
	defer s.blocked.Store(false)
	for m := range r.members {
		if m.full() || len(m.commits) > 0 && r.queued >= readingBytes {
			wake(m.filled)
		}
	}
	for since := time.Now(); !r.hasRoom() && ctx.Err() == nil; {
		r.mu.Unlock()
		select {
		case <-r.drained:
		case <-time.After(patience / 4):
		case <-ctx.Done():
		}
		r.mu.Lock()
		if time.Since(since) > patience && r.someoneStarves(since) {
			r.makeRoom()
		}
	}
	// The server was not silent, but unheard.
	s.heard.Store(int64(time.Since(s.opened)))
	return context.Cause(ctx)
}

func (r *Reading) hasRoom() bool { return len(r.full) == 0 && r.queued < readingBytes }

// someoneStarves reports whether a member has asked for commits since a moment, and has none.
func (r *Reading) someoneStarves(since time.Time) bool {
	for m := range r.members {
		if m.err == nil && len(m.commits) == 0 && m.asked.After(since) {
			return true
		}
	}
	return false
}

// makeRoom sets aside the members with the longest queues. Each reads its commits again when it next asks for some.
func (r *Reading) makeRoom() {
	longestFirst := slices.SortedFunc(maps.Keys(r.members), func(a, b *Member) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, m := range longestFirst {
		if len(m.commits) > 0 && (m.full() || r.queued >= readingBytes/2) {
			r.detach(m)
			delete(r.waiting, m)
			m.cursor = m.commits[0].start
			r.unqueue(m, len(m.commits))
		}
	}
}
