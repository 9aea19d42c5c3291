package sourcewatch

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	withdrawEvery = 2 * time.Second
	// withdrawRetry is the pause after a source has not answered, or has refused the login.
	withdrawRetry = 15 * time.Second
)

// A WriteProtector keeps the subscription of an entity that is not running from making the application's writes fail. An open
// log does that itself, but the entity's log may have failed.
type WriteProtector struct {
	Job    *supervise.Job
	Source source.Source
	Run    *store.Run
}

// Watch removes a table from the subscription whenever the subscription makes writes to that table fail. It runs until ctx ends.
func (w WriteProtector) Watch(ctx context.Context) error {
	for w.mayHarm() {
		pause := withdrawEvery
		if !w.withdraw(ctx) {
			pause = withdrawRetry
		}
		if err := timing.Sleep(ctx, timing.UntilTick(pause)); err != nil {
			return err
		}
	}
	return nil
}

// ProtectNow does the same once, by the catalog as it is now. It is for an entity that is about to fail, maybe because a table has
// lost its key. The application's writes then work again by the time that status shows the failure.
func (w WriteProtector) ProtectNow(ctx context.Context) {
	if !w.mayHarm() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawRetry)
	defer cancel()
	w.Source.Refresh()
	w.withdraw(ctx)
}

func (w WriteProtector) mayHarm() bool {
	_, withdraws := w.Source.(source.Withdrawer)
	return withdraws && w.Run.Phase() != lifecycle.New
}

// withdraw reports whether the source has answered.
func (w WriteProtector) withdraw(ctx context.Context) bool {
	subscription := source.Subscription{ReaderID: w.Job.View.ReaderID(), EntityID: w.Job.View.SubscriptionID(), Tables: w.Run.Plan.Tables}
	issues, err := w.Source.(source.Withdrawer).Withdraw(ctx, subscription)
	if err != nil {
		// If the writes go on failing, the source's health says so.
		w.Job.Log.Debug().Err(err).Msg("could not withdraw the tables whose writes fail")
	}
	for _, issue := range issues {
		w.Job.Notify(ctx, issue, "")
	}
	return err == nil
}
