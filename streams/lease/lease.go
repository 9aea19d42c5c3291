package lease

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/timing"
)

// ErrLost means that a lease expired, or that another process took it, while its work was running.
var ErrLost = errors.New("the lease was lost")

// The keys of the leases of entities and of slots begin with these.
const (
	entityLeases = "capture."
	slotLeases   = "slot."
)

// WithEntity waits for an entity's lease and runs work while it holds it. If the lease is lost, work's context ends and the error is
// ErrLost.
func (m *Manager) WithEntity(ctx context.Context, entityID string, work func(context.Context) error) error {
	return m.withLease(ctx, func() []string { return []string{entityLeases + entityID} }, work)
}

// WithReader is like WithEntity for the lease of a pipeline's log reader.
func (m *Manager) WithReader(ctx context.Context, pipelineID string, work func(context.Context) error) error {
	return m.withLease(ctx, func() []string { return []string{"reader." + pipelineID} }, work)
}

// WithSlot is like WithEntity for any one of a pipeline's slots, which limit how many entities copy at once. The number
// of slots is asked for at each try, since it may change during the wait.
func (m *Manager) WithSlot(ctx context.Context, pipelineID string, slots func() int, work func(context.Context) error) error {
	return m.withLease(ctx, func() []string { return slotKeys(pipelineID, slots()) }, work)
}

// WithLock is like WithEntity for a named lock that all processes share.
func (m *Manager) WithLock(ctx context.Context, name string, work func(context.Context) error) error {
	return m.withLease(ctx, func() []string { return []string{"lock." + name} }, work)
}

// SlotsTaken counts how many of a pipeline's slots are held.
func (m *Manager) SlotsTaken(ctx context.Context, pipelineID string, slots int) (int, error) {
	taken := 0
	for _, key := range slotKeys(pipelineID, slots) {
		if holder, err := m.holder(ctx, key); err != nil {
			return 0, err
		} else if holder != "" {
			taken++
		}
	}
	return taken, nil
}

func slotKeys(pipelineID string, slots int) []string {
	keys := make([]string, slots)
	for i := range keys {
		keys[i] = slotLeases + pipelineID + "." + strconv.Itoa(i)
	}
	return keys
}

// EntityHolder returns the id of the acquisition that holds an entity's lease, or "" if nobody holds it.
func (m *Manager) EntityHolder(ctx context.Context, entityID string) (string, error) {
	return m.holder(ctx, entityLeases+entityID)
}

// HeldEntities says in a few requests which entities' leases are held, by entity id.
func (m *Manager) HeldEntities(ctx context.Context) (map[string]bool, error) {
	alive, held := map[string]bool{}, map[string]bool{}
	if err := m.heartbeats.Each(ctx, jetstream.AllKeys, func(heartbeat string, _ []byte) { alive[heartbeat] = true }); err != nil {
		return nil, err
	}
	err := m.leases.Each(ctx, entityLeases+">", func(key string, holder []byte) {
		heartbeat, _, _ := strings.Cut(string(holder), ".")
		held[strings.TrimPrefix(key, entityLeases)] = alive[heartbeat]
	})
	return held, err
}

func (m *Manager) holder(ctx context.Context, key string) (string, error) {
	holder, _, err := m.readLease(ctx, key)
	return holder, err
}

// readLease returns a lease's holder, or "" if it is free. The revision is 0 if the lease has no record.
func (m *Manager) readLease(ctx context.Context, key string) (holder string, revision uint64, err error) {
	entry, err := m.leases.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, fmt.Errorf("read the lease %s: %w", key, err)
	}
	holder = string(entry.Value())
	heartbeat, _, _ := strings.Cut(holder, ".")
	_, err = m.heartbeats.Get(ctx, heartbeat)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return "", entry.Revision(), nil
	} else if err != nil {
		return "", 0, fmt.Errorf("look for the holder of the lease %s: %w", key, err)
	}
	return holder, entry.Revision(), nil
}

// A lease keeps two processes from doing the same work. It cannot stop a frozen holder from acting once more, so every
// write made under a lease must be conditional.
//
// Its record is written once, and names the heartbeat of its process. It is held for as long as that heartbeat is renewed.
type lease struct {
	heartbeat *heartbeat
	key       string
	// holder is the heartbeat's id, a dot, and an id of this acquisition.
	holder   string
	revision uint64
	// lose ends the work's context.
	lose context.CancelCauseFunc
}

type heldLease struct{}

// InContext reports whether ctx was started under a lease, which may have been lost since.
func InContext(ctx context.Context) bool { return ctx.Value(heldLease{}) != nil }

// Confirm checks the lease that ctx was started under. Success proves that nobody else has held the lease in the
// meantime. If the lease is lost, the work's context ends at once.
func Confirm(ctx context.Context) error {
	l, ok := ctx.Value(heldLease{}).(*lease)
	if !ok {
		return ErrLost
	}
	if err := l.heartbeat.renewIfDue(ctx); err != nil {
		return err
	}
	return l.check(ctx)
}

// withLease waits for any one of the leases that keys lists, and runs work while it holds it.
func (m *Manager) withLease(ctx context.Context, keys func() []string, work func(context.Context) error) error {
	l, err := m.acquire(ctx, keys)
	if err != nil {
		return err
	}
	defer l.release(context.WithoutCancel(ctx))
	held, cancel := context.WithCancelCause(context.WithValue(ctx, heldLease{}, l))
	defer cancel(nil)
	l.lose = cancel
	l.heartbeat.add(l)
	err = work(held)
	if err != nil && errors.Is(context.Cause(held), ErrLost) {
		return ErrLost
	}
	return err
}

// acquire waits for a lease. Those in one process who want the same leases stand in line, and only the first asks NATS.
func (m *Manager) acquire(ctx context.Context, keys func() []string) (*lease, error) {
	line, leave := m.lines.join(keys())
	defer leave()
	select {
	case line.first <- struct{}{}:
		defer func() { <-line.first }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	backoff := timing.Backoff{First: 20 * time.Millisecond, Longest: min(m.client.AckWait()/4, 2*time.Second)}
	for {
		for _, key := range keys() {
			if l, err := m.tryLease(ctx, key); l != nil || err != nil {
				return l, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-line.released:
		case <-time.After(backoff.Next()):
		}
	}
}

// tryLease takes a lease if it is free, and otherwise returns nil.
func (m *Manager) tryLease(ctx context.Context, key string) (*lease, error) {
	// Do not cancel a request halfway, since it might still take effect.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(m.client.AckWait()/2, broker.RequestTimeout))
	defer cancel()
	holder, revision, err := m.readLease(ctx, key)
	if err != nil || holder != "" {
		return nil, err
	}
	h, err := m.useHeartbeat(ctx)
	if err != nil {
		return nil, fmt.Errorf("take the lease %s: %w", key, err)
	}
	l := &lease{heartbeat: h, key: key, holder: h.id + "." + nuid.Next()}
	if revision == 0 {
		l.revision, err = m.leases.Create(ctx, key, []byte(l.holder))
	} else {
		l.revision, err = m.leases.Update(ctx, key, []byte(l.holder), revision)
	}
	if err == nil {
		return l, nil
	}
	defer h.done()
	if errors.Is(err, jetstream.ErrKeyExists) || broker.IsConflict(err) {
		return nil, nil
	}
	h.abandon(l)
	return nil, fmt.Errorf("take the lease %s: %w", key, err)
}

// check ends the lease's work if its record is gone or names somebody else.
func (l *lease) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	entry, err := l.heartbeat.manager.leases.Get(ctx, l.key)
	if errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && string(entry.Value()) != l.holder {
		l.lose(ErrLost)
		return ErrLost
	}
	return err
}

func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	h := l.heartbeat
	h.remove(l)
	if err := h.manager.leases.Delete(ctx, l.key, jetstream.LastRevision(l.revision)); err != nil && !broker.IsConflict(err) {
		h.abandon(l)
	}
	h.done()
	h.manager.lines.announce(l.key)
}
