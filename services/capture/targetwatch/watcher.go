// Package targetwatch notices a target that has lost documents, even while nothing is written: one that was
// emptied, created anew or rolled back. It ends the session with a failure.TargetLoss.
package targetwatch

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/capture/periodic"
)

// checkEvery is how often the target is asked whether it has lost documents.
const checkEvery = 5 * time.Second

// A Watcher runs all the checks of an active entity's target.
type Watcher struct {
	Marks     *Marks
	Sample    *Sample
	Consumers *Consumers
	Restarts  *Restarts
}

// Periodic gives the checks that every kind of target needs. Consumers and Restarts have a Watch of their own.
func (w Watcher) Periodic() []periodic.Check {
	return []periodic.Check{w.Marks.poll(), w.Sample.poll()}
}

// Check gives a failure.TargetLoss if the target lost documents before the call.
func (w Watcher) Check(ctx context.Context) error {
	lazy := w.Marks.destination()
	if _, err := w.Marks.sinceStored(ctx, lazy); err != nil {
		return err
	}
	if err := w.Sample.check(ctx, lazy); err != nil {
		return err
	}
	w.Restarts.coverWrites(ctx)
	return w.Consumers.check(ctx, lazy)
}
