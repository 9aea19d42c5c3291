package supervise

import (
	"context"
	"sync"

	"github.com/rootstream/rootstream/services/internal/store"
)

// A Duty is work that an entity's records ask for now and then.
type Duty struct {
	// Due is asked after each change of the records, and after each call of Do. It is never asked while Do runs.
	Due func(store.View) bool
	Do  func(context.Context, store.View) error
}

// Attend does each duty whenever it is due, until one fails or the job ends. The duties run beside each other, and have no goroutine
// while they are not due.
func (j *Job) Attend(ctx context.Context, duties ...Duty) error {
	type outcome struct {
		duty int
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	var all sync.WaitGroup
	defer all.Wait()
	defer cancel()
	running, ended := make([]bool, len(duties)), make(chan outcome, len(duties))
	startDue := func() {
		view, current := j.Now()
		for i, duty := range duties {
			if current && !running[i] && duty.Due(view) {
				running[i] = true
				all.Go(func() { ended <- outcome{i, duty.Do(ctx, view)} })
			}
		}
	}
	for {
		changed := j.Env.Mirror.ChangedFor(j.View.ID())
		startDue()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-j.stopped:
			return ErrStopped
		case <-changed:
		case done := <-ended:
			if done.err != nil {
				return done.err
			}
			running[done.duty] = false
		}
	}
}
