package lease

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/timing"
)

// entityLeasesChecked is how many leases of entities are read back after each renewal. They take turns.
const entityLeasesChecked = 16

// A heartbeat keeps all the leases of one process in force, with one write. It is a key that expires after an ack wait. Once it has
// expired it is never written again, so whoever finds it gone may take the leases that name it.
type heartbeat struct {
	manager *Manager
	id      string
	// alive ends when the heartbeat is lost, or is no longer needed.
	alive context.Context
	end   context.CancelFunc
	// users counts the leases that are held or being taken. The lock of the manager's currentHeartbeat guards it.
	users int
	// uptime is that of NATS when the heartbeat began, if it is known.
	uptime string

	renewing sync.Mutex
	revision uint64
	renewed  time.Time

	mu sync.Mutex
	// held says of each lease when it was last read back.
	held map[*lease]time.Time
	// abandoned are the leases that nobody uses, and whose records may still be there. Each has the time of its failed request.
	abandoned map[*lease]time.Time
}

// currentHeartbeat is the heartbeat that new leases name. There is none while the process holds no lease.
type currentHeartbeat struct {
	mu sync.Mutex
	is *heartbeat
}

// useHeartbeat returns the process's heartbeat, and starts one if need be. Call its done afterwards.
func (m *Manager) useHeartbeat(ctx context.Context) (*heartbeat, error) {
	for {
		h, err := m.joinHeartbeat(ctx)
		if err != nil {
			return nil, err
		}
		// A process that was frozen may not have noticed yet that its heartbeat has expired.
		if err = h.renewIfDue(ctx); err == nil {
			return h, nil
		}
		h.done()
		if !errors.Is(err, ErrLost) {
			return nil, err
		}
	}
}

func (m *Manager) joinHeartbeat(ctx context.Context) (*heartbeat, error) {
	m.heartbeat.mu.Lock()
	defer m.heartbeat.mu.Unlock()
	h := m.heartbeat.is
	if h == nil || h.alive.Err() != nil {
		h = &heartbeat{manager: m, id: nuid.Next(), renewed: time.Now(), held: map[*lease]time.Time{}, abandoned: map[*lease]time.Time{}}
		var err error
		if h.revision, err = m.heartbeats.Put(ctx, h.id, nil); err != nil {
			return nil, err
		}
		h.uptime, _ = m.client.Uptime(ctx) // the capture reports this failure
		h.alive, h.end = context.WithCancel(context.Background())
		m.heartbeat.is = h
		go h.every(func() { _ = h.renew(h.alive, 0) }) // a failure that lasts ends the heartbeat
		go h.every(h.tidy)
	}
	h.users++
	return h, nil
}

// done ends one use of the heartbeat. After the last, the heartbeat is removed.
func (h *heartbeat) done() {
	h.manager.heartbeat.mu.Lock()
	h.users--
	last := h.users == 0
	if last {
		h.end()
	}
	h.manager.heartbeat.mu.Unlock()
	if last {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = h.manager.heartbeats.Delete(ctx, h.id) // if this fails, the key expires
	}
}

// every repeats a step three times in each ack wait, for as long as the heartbeat lives.
func (h *heartbeat) every(step func()) {
	for timing.Sleep(h.alive, timing.UntilTick(h.manager.client.AckWait()/3)) == nil {
		step()
	}
}

// renewIfDue makes sure that the heartbeat lasts for at least half an ack wait.
func (h *heartbeat) renewIfDue(ctx context.Context) error {
	return h.renew(ctx, h.manager.client.AckWait()/2)
}

// renew writes the heartbeat again, unless it is younger than age.
func (h *heartbeat) renew(ctx context.Context, age time.Duration) error {
	h.renewing.Lock()
	defer h.renewing.Unlock()
	if h.alive.Err() != nil {
		return ErrLost
	}
	if timing.Since(h.renewed) < age {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(h.manager.client.AckWait()/2, broker.RequestTimeout))
	defer cancel()
	started := time.Now()
	revision, err := h.manager.heartbeats.Update(ctx, h.id, nil, h.revision)
	if broker.IsConflict(err) {
		// An earlier renewal may have been stored although its answer was lost.
		if entry, getErr := h.manager.heartbeats.Get(ctx, h.id); getErr == nil {
			revision, err = h.manager.heartbeats.Update(ctx, h.id, nil, entry.Revision())
		}
	}
	switch {
	case err == nil:
		h.revision, h.renewed = revision, started
	case broker.IsConflict(err) || time.Since(h.renewed) > h.manager.client.AckWait():
		h.loseAll()
		return ErrLost
	}
	return err
}

func (h *heartbeat) loseAll() {
	h.end()
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.held {
		l.lose(ErrLost)
	}
}

func (h *heartbeat) add(l *lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held[l] = time.Now()
	if h.alive.Err() != nil {
		l.lose(ErrLost)
	}
}

func (h *heartbeat) remove(l *lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.held, l)
}

// abandon has a lease's record removed later. Otherwise it would stay in force for as long as the heartbeat does.
func (h *heartbeat) abandon(l *lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.abandoned[l] = time.Now()
}

// tidy notices the leases whose records were lost or removed by hand, and removes the records of abandoned leases.
func (h *heartbeat) tidy() {
	if uptime, err := h.manager.client.Uptime(h.alive); err == nil && uptime != h.uptime {
		h.loseAll() // The restart may have undone the release of a lease, which nobody would then remove.
		return
	}
	for _, l := range h.dueForCheck() {
		if err := l.check(h.alive); err != nil && !errors.Is(err, ErrLost) {
			return
		}
	}
	h.mu.Lock()
	abandoned := maps.Clone(h.abandoned)
	h.mu.Unlock()
	for l, failed := range abandoned {
		// A write that timed out may still arrive, so its record is looked for again for a while.
		if h.removeRecord(l) == nil && time.Since(failed) > 4*h.manager.client.AckWait() {
			h.mu.Lock()
			delete(h.abandoned, l)
			h.mu.Unlock()
		}
	}
}

func (h *heartbeat) dueForCheck() (due []*lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	entities := 0
	for _, l := range slices.SortedFunc(maps.Keys(h.held), func(a, m *lease) int { return h.held[a].Compare(h.held[m]) }) {
		if strings.HasPrefix(l.key, entityLeases) {
			entities++
			if entities > entityLeasesChecked {
				continue
			}
		}
		h.held[l] = time.Now()
		due = append(due, l)
	}
	return due
}

func (h *heartbeat) removeRecord(l *lease) error {
	ctx, cancel := context.WithTimeout(h.alive, broker.RequestTimeout)
	defer cancel()
	entry, err := h.manager.leases.Get(ctx, l.key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil
	} else if err != nil || string(entry.Value()) != l.holder {
		return err
	}
	return h.manager.leases.Delete(ctx, l.key, jetstream.LastRevision(entry.Revision()))
}
