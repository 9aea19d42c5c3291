package changelog

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/timing"
)

// CatchUp returns when every change committed before the call has been published. That includes the passing of time.
func (f *Follower) CatchUp(ctx context.Context) error {
	called := time.Now()
	if err := f.tick(ctx); err != nil {
		return err
	}
	if err := f.cursor.CatchUp(ctx); err != nil {
		return failure.OfLog(err)
	}
	f.lag.reached(called)
	return nil
}

// PublishCommitted is like CatchUp, but also works for a login that may not see how far the source has captured changes. In that
// case it gives the source one ack wait to capture them, and then waits until the log has been read to its end.
func (f *Follower) PublishCommitted(ctx context.Context) error {
	err := f.CatchUp(ctx)
	if !model.HasCode(err, model.ScanNotVisible) {
		return err
	}
	if err := timing.Sleep(ctx, f.job.Env.Bus.AckWait()); err != nil {
		return err
	}
	return failure.OfLog(f.cursor.Drain(ctx))
}
