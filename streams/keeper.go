package streams

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nuid"
)

// A sleepState is what a capture's session knows of its entity's streams.
type sleepState int

const (
	awake sleepState = iota
	asleep
	// inBetween means that falling asleep or waking is under way, or has failed. Waking mends that.
	inBetween
)

// A keeper is the state of an Entity that a capture's session uses. For any other user, the entity is always awake.
type keeper struct {
	// lock is held while the entity falls asleep or wakes. It guards the fields up to users.
	lock  chan struct{}
	id    string
	title string
	// wakes counts how often the entity has woken. Each time, its checkpoint gets a new sequence.
	wakes uint64
	// lastRecheck is the last sequence that the stream of rechecks had when the entity fell asleep.
	lastRecheck uint64
	// users counts the calls that need the streams now. It rises only under the lock.
	users atomic.Int32

	mu    sync.Mutex
	state sleepState
	// changed is closed at the next change of state.
	changed chan struct{}
}

func (k *keeper) acquire(ctx context.Context) error {
	select {
	case k.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *keeper) release() { <-k.lock }

func (k *keeper) now() (sleepState, <-chan struct{}) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.changed == nil {
		k.changed = make(chan struct{})
	}
	return k.state, k.changed
}

func (k *keeper) is(state sleepState) bool {
	now, _ := k.now()
	return now == state
}

func (k *keeper) set(state sleepState) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.state = state
	if k.changed != nil {
		close(k.changed)
		k.changed = nil
	}
}

// Asleep reports whether the entity sleeps, so that none of its work is queued. Only the capture's session knows that: see Keep.
func (e *Entity) Asleep() bool { return e.keeper.is(asleep) }

// Keep makes this Entity the one that puts the entity to sleep and wakes it, so that no earlier capture can. Call it under the entity's
// lease, at the start of each session. It leaves an entity asleep. The title describes the streams to whoever lists them.
func (e *Entity) Keep(ctx context.Context, title string) error {
	if err := e.keeper.acquire(ctx); err != nil {
		return err
	}
	defer e.keeper.release()
	return e.keep(ctx, title)
}

func (e *Entity) keep(ctx context.Context, title string) error {
	record, revision, err := e.readSleep(ctx)
	if err != nil {
		return err
	}
	uptime, err := e.bus.Uptime(ctx)
	if err != nil {
		return err
	}
	if !record.holdsIn(uptime) {
		record.Asleep, record.Checkpoint = false, nil // Its missing streams now count as lost.
	}
	e.keeper.id, e.keeper.title, e.keeper.lastRecheck = nuid.Next(), title, record.Last[Rechecks]
	record.Keeper, record.Uptime = e.keeper.id, uptime
	if err := e.writeSleep(ctx, record, revision); err != nil {
		return err
	}
	if !record.Asleep {
		e.keeper.set(awake)
		return nil
	}
	// The stream of rechecks is deleted last and created first. If it is there, the last capture ended halfway, and work may be queued.
	e.keeper.set(inBetween)
	if halfway, err := e.exists(ctx, Rechecks); err != nil {
		return err
	} else if halfway {
		return e.wake(ctx)
	}
	e.keeper.set(asleep)
	return nil
}

// beginAsleep records that an entity with no streams and no checkpoint sleeps.
func (e *Entity) beginAsleep(ctx context.Context) error {
	record, revision, err := e.readOwnSleep(ctx)
	if err != nil {
		return err
	}
	record.Asleep, record.Checkpoint = true, nil
	if err := e.writeSleep(ctx, record, revision); err != nil {
		return err
	}
	e.keeper.set(asleep)
	return nil
}

// use wakes the entity, and keeps it awake until done is called. Even if it fails, the entity no longer counts as asleep. So whatever
// makes up for a window that could not be published is running.
func (e *Entity) use(ctx context.Context) (done func(), err error) {
	e.keeper.lock <- struct{}{}
	defer e.keeper.release()
	if !e.keeper.is(awake) {
		if err := e.wake(ctx); err != nil {
			return nil, err
		}
	}
	e.keeper.users.Add(1)
	return func() { e.keeper.users.Add(-1) }, nil
}

// visit runs one of two functions, depending on whether the entity sleeps. It neither wakes nor falls asleep meanwhile. ifAwake is
// given the number of times that it has woken.
func (e *Entity) visit(ctx context.Context, ifAwake func(wakes uint64) error, ifAsleep func() error) error {
	k := &e.keeper
	if err := k.acquire(ctx); err != nil {
		return err
	}
	if k.is(asleep) {
		defer k.release()
		return ifAsleep()
	}
	if k.is(inBetween) {
		if err := e.wake(ctx); err != nil {
			k.release()
			return err
		}
	}
	wakes := k.wakes
	k.users.Add(1)
	defer k.users.Add(-1)
	k.release()
	return ifAwake(wakes)
}
