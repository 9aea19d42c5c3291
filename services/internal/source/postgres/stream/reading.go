package stream

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/postgres/slot"
)

// A member joins the running stream if it has missed nothing. Otherwise the stream has to start again, further back or with more
// publications. The other members skip what they have had already.
const (
	// A stream runs for restartPause before it is replaced, so that members who come together cause one restart. If it took longer
	// to get back to where the last one was, it goes on for that long again, up to longestRestartPause.
	restartPause        = 200 * time.Millisecond
	longestRestartPause = 5 * time.Second
	// waitingPoll is how often the members without a tap are looked at.
	waitingPoll = 20 * time.Millisecond
)

// A Database is what readings need of their source.
type Database struct {
	Pool   *connection.Pool
	Slots  *slot.Slots
	Types  *datatype.Cache
	Leaves *Leaves
}

// A Reading reads one replication slot for its members, through one connection at a time.
type Reading struct {
	Database
	slot string
	// demanded and drained each hold at most one wake-up.
	demanded, drained chan struct{}

	mu      sync.Mutex
	members map[*Member]bool
	// waiting has the members that need a tap. full has those whose queues are full, and queued is the size of all queues.
	waiting, full map[*Member]bool
	queued        int
	// checked has the ids of the entities whose positions are known to be in this server's WAL.
	checked map[string]bool
	stream  *stream
	// stop ends the goroutine that runs the streams, and is nil while there is none. stopped is closed when the last one has ended.
	stop    context.CancelFunc
	stopped chan struct{}
}

// NewReading does not connect until a member asks for commits.
func NewReading(database Database, slotName string) *Reading {
	return &Reading{
		Database: database, slot: slotName, demanded: make(chan struct{}, 1), drained: make(chan struct{}, 1),
		members: map[*Member]bool{}, waiting: map[*Member]bool{}, full: map[*Member]bool{}, checked: map[string]bool{},
	}
}

// Join adds a member at a position. The slot has been confirmed up to the given point, which is not past the position.
func (r *Reading) Join(subscription source.Subscription, at position.Position, confirmed pglogrepl.LSN) *Member {
	m := &Member{
		reading: r, subscription: subscription, opened: at, filled: make(chan struct{}, 1),
		cursor: max(confirmed, at.Since), overlap: newOverlap(at),
	}
	m.overlap.skipTo(m.cursor)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[m] = true
	r.waiting[m] = true
	delete(r.checked, subscription.EntityID)
	wake(r.demanded)
	return m
}

// Leave ends a member. With the last one the connection is closed.
func (m *Member) Leave() {
	r := m.reading
	r.mu.Lock()
	r.fail(m, errStopped)
	r.unqueue(m, len(m.commits))
	delete(r.members, m)
	stopped := r.stopped
	last := len(r.members) == 0 && r.stop != nil
	if last {
		r.stop()
		r.stop = nil
	}
	r.mu.Unlock()
	if last {
		<-stopped
	}
}

// A Hold is a saved position that the slot must not pass.
type Hold struct {
	EntityID string
	// The WAL from Since to LSN has been read from this slot.
	Since, LSN pglogrepl.LSN
}

// Confirm lets the server drop the WAL that none of the holds needs. A position that has yet to be checked against the server's WAL
// keeps the slot where it is, so that it still can be.
func (r *Reading) Confirm(holds []Hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stream == nil || len(holds) == 0 {
		return
	}
	least := r.stream.reached
	for _, hold := range holds {
		if r.checked[hold.EntityID] {
			least = min(least, hold.LSN)
		} else {
			least = min(least, hold.Since)
		}
	}
	r.stream.confirm(least)
}

// System identifies the server of the running stream, if there is one.
func (r *Reading) System() (system System, running bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stream == nil {
		return System{}, false
	}
	return r.stream.server.System, true
}

// demand sees to it that a member gets a tap. The caller holds the lock.
func (r *Reading) demand(m *Member) {
	if m.tap != nil || m.err != nil {
		return
	}
	if !r.waiting[m] {
		r.waiting[m] = true
		wake(r.demanded)
	}
	if r.stop != nil {
		return
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	previous, stopped := r.stopped, make(chan struct{})
	r.stopped = stopped
	go func() {
		defer close(stopped)
		if previous != nil {
			<-previous
		}
		r.run(ctx)
	}()
}

// detach takes a member off the stream. The caller holds the lock.
func (r *Reading) detach(m *Member) {
	if m.tap != nil {
		m.cursor = m.needs()
		m.tap.gone.Store(true)
		m.tap = nil
	}
}

// fail ends a member, unless it has ended. The caller holds the lock.
func (r *Reading) fail(m *Member, err error) {
	r.detach(m)
	delete(r.waiting, m)
	if m.err == nil {
		m.err = err
	}
	wake(m.filled)
}

// failAll ends every member. The caller holds the lock.
func (r *Reading) failAll(err error) {
	for m := range r.members {
		r.fail(m, err)
	}
	clear(r.checked)
}

func (r *Reading) waitingMembers() []*Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.waiting))
}

// run keeps a stream running for the members, until ctx ends.
func (r *Reading) run(ctx context.Context) {
	var reached pglogrepl.LSN
	for ctx.Err() == nil {
		if len(r.waitingMembers()) == 0 {
			select {
			case <-r.demanded:
			case <-ctx.Done():
			}
			continue
		}
		began := time.Now()
		s, err := r.start(ctx)
		if s != nil {
			r.serve(s, began, reached)
			s.running.Wait()
			reached = s.reached
			err = context.Cause(s.ctx)
		}
		r.ended(ctx, s, err)
	}
}

// serve gives taps to the members that come while a stream runs, and stops the stream when one of them needs another. The last stream
// had reached the given point. serve returns when this one has ended.
func (r *Reading) serve(s *stream, began time.Time, before pglogrepl.LSN) {
	var replaceable time.Time
	for s.ctx.Err() == nil {
		for _, m := range r.waitingMembers() {
			r.attach(s, m)
		}
		r.mu.Lock()
		waiting, caughtUp, idle := len(r.waiting) > 0, s.reached >= before, r.noneAttached()
		behind := slices.ContainsFunc(slices.Collect(maps.Keys(r.waiting)), func(m *Member) bool { return m.cursor <= s.reached })
		r.mu.Unlock()
		if caughtUp && replaceable.IsZero() {
			replaceable = time.Now().Add(min(max(time.Since(began), restartPause), longestRestartPause))
		}
		// A member that is ahead of the stream would not be served by a new one either.
		if waiting && idle || behind && caughtUp && time.Now().After(replaceable) {
			s.stopSoon()
			<-s.ctx.Done()
		}
		var poll <-chan time.Time
		if waiting || !caughtUp {
			poll = time.After(waitingPoll)
		}
		select {
		case <-r.demanded:
		case <-poll:
		case <-s.ctx.Done():
		}
	}
}

func (r *Reading) noneAttached() bool {
	for m := range r.members {
		if m.tap != nil {
			return false
		}
	}
	return true
}

var publicationNames = regexp.MustCompile(publication.Prefix + "[a-z0-9_]+")

// ended deals with the end of a stream, or with a failure to start one. The stream is nil in that case.
func (r *Reading) ended(ctx context.Context, s *stream, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stream = nil
	missing, unpublished := errors.AsType[*missingPublication](err)
	switch {
	case ctx.Err() != nil:
		// The last member has left. Any that have come since are for the next goroutine.
		clear(r.checked)
	case unpublished:
		// Only the entities that read the publication have a gap. A stream without publications names the slot in place of one.
		name := publicationNames.FindString(missing.message)
		version, named := s.publications[name]
		readsIt := func(t position.Table) bool {
			return named && t.Publication == name && t.PublicationVersion() == version
		}
		unexplained := !named && len(s.publications) > 0
		for m := range r.members {
			if slices.ContainsFunc(m.opened.Tables, readsIt) || unexplained && m.tap != nil {
				r.fail(m, model.RebuildRequired.Issue("the stream cannot be decoded: %s", missing.message).Fatal())
			}
		}
	case err != nil && !errors.Is(err, errStopped):
		r.failAll(connection.Classify(err))
	}
	for m := range r.members {
		if m.tap != nil {
			r.detach(m)
			r.waiting[m] = true
		}
	}
}
