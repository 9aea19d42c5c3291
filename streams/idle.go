package streams

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/streams/timing"
)

// DefaultKeepAwake is the default of Options.KeepAwake.
const DefaultKeepAwake = 16

const (
	// Where more than these multiples of KeepAwake are awake, an entity sleeps as soon as it is idle. The first applies to one that was
	// only copied or swept, and the second to one that has had changes, since those tend to go on.
	crowdAfterCopy    = 2
	crowdAfterChanges = 16
	// mostPatience is the most ack waits for which an entity that keeps being woken has to be idle before it sleeps.
	mostPatience = 16

	// wakesAtOnce and sleepsAtOnce bound the streams that one process has NATS create and delete at a time.
	wakesAtOnce  = 8
	sleepsAtOnce = 2

	// Each sleepersPerPause entities that sleep lengthen the pauses of all of them by one period, up to longestPause.
	sleepersPerPause = 25
	longestPause     = 5 * time.Minute
)

// A roster knows which of the entities that a process captures are awake, and says which of them should sleep.
type roster struct {
	keep    int
	ackWait time.Duration
	// sleepers counts the others.
	sleepers atomic.Int64

	mu    sync.Mutex
	awake map[string]activity
}

// activity is what an entity has done since it woke.
type activity struct {
	last    time.Time
	changes bool
}

// admit counts a new entity as awake, unless as many are awake as are kept so.
func (r *roster) admit(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.awake, id)
	if len(r.awake) >= r.keep {
		return false
	}
	r.awake[id] = activity{last: time.Now()}
	return true
}

// woke counts an entity as awake, unless it is counted already.
func (r *roster) woke(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, counted := r.awake[id]; !counted {
		r.awake[id] = activity{last: time.Now()}
	}
}

func (r *roster) published(id string, changes bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.awake[id] = activity{last: time.Now(), changes: changes || r.awake[id].changes}
}

func (r *roster) remove(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.awake, id)
}

// brief is the shortest time for which an entity is idle before it sleeps. It is a second by default.
func (r *roster) brief() time.Duration { return r.ackWait / 30 }

// due reports whether an entity should sleep now, if its queues are empty. It has to have been idle for at least patience.
func (r *roster) due(id string, patience time.Duration) (due bool, lastActive time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.awake[id]
	crowd := crowdAfterCopy * r.keep
	if own.changes {
		crowd = crowdAfterChanges * r.keep
	}
	needed := r.ackWait
	if len(r.awake) > crowd {
		needed = r.brief()
	}
	if len(r.awake) <= r.keep || time.Since(own.last) < max(needed, patience) {
		return false, own.last
	}
	moreRecent := 0
	for _, other := range r.awake {
		if other.last.After(own.last) {
			moreRecent++
		}
	}
	return moreRecent >= r.keep, own.last
}

// nextPatience doubles the patience with an entity whose sleep was too short to pay.
func (r *roster) nextPatience(patience, slept time.Duration) time.Duration {
	if r.keep == 0 || slept > max(2*r.ackWait, patience) {
		return 0
	}
	return min(max(2*patience, r.ackWait), mostPatience*r.ackWait)
}

// SleepWhenIdle puts the entity to sleep whenever it has no work and enough others are more active, until ctx ends. Call Keep or
// Create first. The entity stays awake while busy reports true. whileAwake runs from each waking until the next sleep, and its error
// ends SleepWhenIdle. Either may be nil.
func (e *Entity) SleepWhenIdle(ctx context.Context, busy func() bool, whileAwake func(context.Context) error) error {
	r := &e.bus.roster
	defer r.remove(e.id)
	if err := e.untilWoken(ctx); err != nil {
		return err
	}
	for patience := time.Duration(0); ; {
		r.woke(e.id)
		if err := e.stayAwake(ctx, patience, busy, whileAwake); err != nil {
			return err
		}
		fell := time.Now()
		if err := e.untilWoken(ctx); err != nil {
			return err
		}
		patience = r.nextPatience(patience, time.Since(fell))
	}
}

// errFellAsleep ends the work that runs while an entity is awake.
var errFellAsleep = errors.New("the entity has fallen asleep")

// stayAwake runs work until the entity has fallen asleep.
func (e *Entity) stayAwake(ctx context.Context, patience time.Duration, busy func() bool, work func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return cmp.Or(e.untilAsleep(ctx, patience, busy), errFellAsleep) })
	if work != nil {
		group.Go(func() error { return work(ctx) })
	}
	if err := group.Wait(); !errors.Is(err, errFellAsleep) {
		return err
	}
	return nil
}

func (e *Entity) untilWoken(ctx context.Context) error {
	state, changed := e.keeper.now()
	if state != asleep {
		return nil
	}
	e.bus.roster.sleepers.Add(1)
	defer e.bus.roster.sleepers.Add(-1)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-changed:
		return nil
	}
}

func (e *Entity) untilAsleep(ctx context.Context, patience time.Duration, busy func() bool) error {
	r := &e.bus.roster
	// Work may stay queued for long, as a held window or a late recheck does. So the streams are looked at less and less often.
	backoff := timing.Backoff{First: r.brief(), Longest: r.ackWait}
	var triedAfter, nextTry time.Time
	for {
		if err := timing.Sleep(ctx, timing.UntilTick(r.brief())); err != nil {
			return err
		}
		due, lastActive := r.due(e.id, patience)
		if !lastActive.Equal(triedAfter) {
			backoff.Reset()
			nextTry = time.Time{}
		}
		if !due || time.Now().Before(nextTry) || busy != nil && busy() {
			continue
		}
		if slept, err := e.sleepIfStillDue(ctx, patience, busy); slept || err != nil {
			return err
		}
		triedAfter, nextTry = lastActive, time.Now().Add(backoff.Next())
	}
}

func (e *Entity) sleepIfStillDue(ctx context.Context, patience time.Duration, busy func() bool) (bool, error) {
	if err := e.bus.fallingAsleep.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer e.bus.fallingAsleep.Release(1)
	if due, _ := e.bus.roster.due(e.id, patience); !due || busy != nil && busy() {
		return false, nil
	}
	return e.fallAsleep(ctx)
}

// Pause waits between two runs of a periodic check. For an entity that is awake it waits for one period. Where many sleep they wait
// longer, so that together they check no more often than a few dozen would. That longer wait ends when the entity wakes.
func (e *Entity) Pause(ctx context.Context, period time.Duration) error {
	if err := timing.Sleep(ctx, period); err != nil {
		return err
	}
	_, changed := e.keeper.now()
	extra := e.ExtraPause(period)
	if extra == 0 {
		return nil
	}
	timer := time.NewTimer(extra)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-changed:
	case <-timer.C:
	}
	return nil
}

// ExtraPause is how much longer than a period Pause would wait now. It varies, which spreads the checks of those that sleep.
func (e *Entity) ExtraPause(period time.Duration) time.Duration {
	most := min(e.bus.roster.sleepers.Load()/sleepersPerPause, int64(longestPause/period)-1)
	if most <= 0 || !e.Asleep() {
		return 0
	}
	return time.Duration(most-rand.Int64N(most/2+1)) * period //nolint:gosec // no secret
}
