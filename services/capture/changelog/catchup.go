package changelog

import (
	"context"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams"
)

// CatchUp returns when every change committed before the call has been published. That includes the passing of time.
func (f *Follower) CatchUp(ctx context.Context) error {
	if err := f.tick(ctx); err != nil {
		return err
	}
	mark, err := f.log.Mark(ctx)
	if err != nil {
		return failure.OfLog(err)
	}
	return f.await(ctx, func() bool { return f.log.Reached(f.at, mark) })
}

// PublishCommitted is like CatchUp, but also works for a login that may not see how far the source has captured changes. In that
// case it gives the source one ack wait to capture them, and then waits until the log has been read to its end.
func (f *Follower) PublishCommitted(ctx context.Context) error {
	err := f.CatchUp(ctx)
	if !model.HasCode(err, model.ScanNotVisible) {
		return err
	}
	if err := streams.Sleep(ctx, f.job.Env.Bus.AckWait()); err != nil {
		return err
	}
	f.mu.Lock()
	f.atEnd = false
	f.mu.Unlock()
	return f.await(ctx, func() bool { return f.atEnd })
}

// await blocks until holds returns true. It calls holds under the follower's lock, at first and after each move of the position.
func (f *Follower) await(ctx context.Context, holds func() bool) error {
	for {
		f.mu.Lock()
		held, moved := holds(), f.moved
		f.mu.Unlock()
		if held {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-moved:
		}
	}
}
