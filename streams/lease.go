package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// ErrLeaseLost means that a lease expired, or that another process took it, while its work was running.
var ErrLeaseLost = errors.New("the lease was lost")

// The keys of the leases of entities and of slots begin with these.
const (
	entityLeases = "capture."
	slotLeases   = "slot."
)

// WithLease waits for the entity's lease and runs work while it holds it. If
// the lease is lost, work's context ends and the error is ErrLeaseLost.
func (e *Entity) WithLease(ctx context.Context, work func(context.Context) error) error {
	return e.bus.withLease(ctx, func() []string { return []string{e.leaseKey()} }, work)
}

// Leased reports whether somebody holds the entity's lease.
func (e *Entity) Leased(ctx context.Context) (bool, error) {
	holder, err := e.Holder(ctx)
	return holder != "", err
}

// Holder returns the id of the session that holds the entity's lease, or "" if nobody holds it. Each acquisition of the
// lease has a new id.
func (e *Entity) Holder(ctx context.Context) (string, error) { return e.bus.holder(ctx, e.leaseKey()) }

func (e *Entity) leaseKey() string { return entityLeases + e.id }

// WithSlot is like WithLease for any one of a pipeline's slots, which limit how many entities copy at once. The number
// of slots is asked for at each try, since it may change during the wait.
func (b *Bus) WithSlot(ctx context.Context, pipelineID string, slots func() int, work func(context.Context) error) error {
	return b.withLease(ctx, func() []string { return slotKeys(pipelineID, slots()) }, work)
}

// WithLock is like WithLease for a named lock that all processes share.
func (b *Bus) WithLock(ctx context.Context, name string, work func(context.Context) error) error {
	return b.withLease(ctx, func() []string { return []string{"lock." + name} }, work)
}

// SlotsTaken counts how many of a pipeline's slots are held.
func (b *Bus) SlotsTaken(ctx context.Context, pipelineID string, slots int) (int, error) {
	taken := 0
	for _, key := range slotKeys(pipelineID, slots) {
		if holder, err := b.holder(ctx, key); err != nil {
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

func (b *Bus) holder(ctx context.Context, key string) (string, error) {
	holder, _, err := b.readLease(ctx, key)
	return holder, err
}

// readLease returns a lease's holder, or "" if it is free. The revision is 0 if the lease has no record.
func (b *Bus) readLease(ctx context.Context, key string) (holder string, revision uint64, err error) {
	entry, err := b.leases.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, fmt.Errorf("read the lease %s: %w", key, err)
	}
	holder = string(entry.Value())
	heartbeat, _, _ := strings.Cut(holder, ".")
	_, err = b.heartbeats.Get(ctx, heartbeat)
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

// ConfirmLease checks the lease that ctx was started under. Success proves that nobody else has held the lease in the
// meantime. If the lease is lost, the work's context ends at once.
func ConfirmLease(ctx context.Context) error {
	l, ok := ctx.Value(heldLease{}).(*lease)
	if !ok {
		return ErrLeaseLost
	}
	if err := l.heartbeat.renewIfDue(ctx); err != nil {
		return err
	}
	return l.check(ctx)
}

// withLease waits for any one of the leases that keys lists, and runs work while it holds it.
func (b *Bus) withLease(ctx context.Context, keys func() []string, work func(context.Context) error) error {
	l, err := b.acquire(ctx, keys)
	if err != nil {
		return err
	}
	defer l.release(context.WithoutCancel(ctx))
	held, cancel := context.WithCancelCause(context.WithValue(ctx, heldLease{}, l))
	defer cancel(nil)
	l.lose = cancel
	l.heartbeat.add(l)
	err = work(held)
	if err != nil && errors.Is(context.Cause(held), ErrLeaseLost) {
		return ErrLeaseLost
	}
	return err
}

// acquire waits for a lease. Those in one process who want the same leases stand in line, and only the first asks NATS.
func (b *Bus) acquire(ctx context.Context, keys func() []string) (*lease, error) {
	line, leave := b.lines.join(keys())
	defer leave()
	select {
	case line.first <- struct{}{}:
		defer func() { <-line.first }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	backoff := Backoff{First: 20 * time.Millisecond, Longest: min(b.ackWait/4, 2*time.Second)}
	for {
		for _, key := range keys() {
			if l, err := b.tryLease(ctx, key); l != nil || err != nil {
				return l, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-line.released:
		case <-time.After(backoff.next()):
		}
	}
}

// tryLease takes a lease if it is free, and otherwise returns nil.
func (b *Bus) tryLease(ctx context.Context, key string) (*lease, error) {
	// Do not cancel a request halfway, since it might still take effect.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(b.ackWait/2, requestTimeout))
	defer cancel()
	holder, revision, err := b.readLease(ctx, key)
	if err != nil || holder != "" {
		return nil, err
	}
	h, err := b.useHeartbeat(ctx)
	if err != nil {
		return nil, fmt.Errorf("take the lease %s: %w", key, err)
	}
	l := &lease{heartbeat: h, key: key, holder: h.id + "." + nuid.Next()}
	if revision == 0 {
		l.revision, err = b.leases.Create(ctx, key, []byte(l.holder))
	} else {
		l.revision, err = b.leases.Update(ctx, key, []byte(l.holder), revision)
	}
	if err == nil {
		return l, nil
	}
	defer h.done()
	if errors.Is(err, jetstream.ErrKeyExists) || IsConflict(err) {
		return nil, nil
	}
	h.abandon(l)
	return nil, fmt.Errorf("take the lease %s: %w", key, err)
}

// check ends the lease's work if its record is gone or names somebody else.
func (l *lease) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	entry, err := l.heartbeat.bus.leases.Get(ctx, l.key)
	if errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && string(entry.Value()) != l.holder {
		l.lose(ErrLeaseLost)
		return ErrLeaseLost
	}
	return err
}

func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	h := l.heartbeat
	h.remove(l)
	if err := h.bus.leases.Delete(ctx, l.key, jetstream.LastRevision(l.revision)); err != nil && !IsConflict(err) {
		h.abandon(l)
	}
	h.done()
	h.bus.lines.announce(l.key)
}
