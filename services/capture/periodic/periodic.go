// Package periodic repeats a session's checks. Between its runs a check is only a timer, since a goroutine for each check of a thousand
// entities would take more memory than all else that they hold.
package periodic

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rootstream/rootstream/streams/timing"
)

// ErrFinished is what a check returns when it need not run again.
var ErrFinished = errors.New("there is nothing more to check")

// A Check is run again and again, until it returns an error. Its runs never overlap.
type Check struct {
	Run func(context.Context) error
	// Every is the pause between two runs. While the entity sleeps, runs may be skipped.
	Every time.Duration
	// OnTicks ends each pause at a multiple of Every, so that an idle process wakes once for all its entities.
	OnTicks bool
	// Delayed puts a pause before the first run too.
	Delayed bool
	// Urgent, if it is set, is asked in place of each run that would be skipped. The check runs if it says so.
	Urgent func() bool
}

func (c *Check) pause() time.Duration {
	if c.OnTicks {
		return timing.UntilTick(c.Every)
	}
	return c.Every
}

// A Sleeper is the entity that the checks are for.
type Sleeper interface {
	Asleep() bool
	// ExtraPause says how much longer than a period the entity's checks may pause now.
	ExtraPause(period time.Duration) time.Duration
}

// Start repeats the checks until ctx ends, and calls fail with the error of any that fails. wait returns once ctx has ended and no
// check is running.
func Start(ctx context.Context, entity Sleeper, checks []Check, fail func(error)) (wait func()) {
	var running sync.WaitGroup
	running.Add(len(checks))
	for _, check := range checks {
		r := &repeater{Check: check, ctx: ctx, entity: entity, fail: fail, done: running.Done}
		var first time.Duration
		if check.Delayed {
			first = check.pause()
			r.drawSkips()
		}
		r.schedule(first)
		context.AfterFunc(ctx, r.stop)
	}
	return running.Wait
}

// A repeater is the state of one check.
type repeater struct {
	Check
	ctx    context.Context
	entity Sleeper
	fail   func(error)
	// done is called once, after the last run.
	done func()
	// skips is how many more runs may be skipped.
	skips int64

	mu    sync.Mutex
	timer *time.Timer
}

func (r *repeater) drawSkips() { r.skips = int64(r.entity.ExtraPause(r.Every) / r.Every) }

func (r *repeater) schedule(pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ctx.Err() != nil:
		r.done()
	case r.timer == nil:
		r.timer = time.AfterFunc(pause, r.fire)
	default:
		r.timer.Reset(pause)
	}
}

// stop ends a check that is pausing. One that is running ends by itself, when it comes to schedule its next run.
func (r *repeater) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil && r.timer.Stop() {
		r.done()
	}
}

func (r *repeater) fire() {
	if r.skips > 0 && r.entity.Asleep() && (r.Urgent == nil || !r.Urgent()) {
		r.skips--
		r.schedule(r.pause())
		return
	}
	if err := r.Run(r.ctx); err != nil {
		if !errors.Is(err, ErrFinished) {
			r.fail(err)
		}
		r.done()
		return
	}
	r.drawSkips()
	r.schedule(r.pause())
}
