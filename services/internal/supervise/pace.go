package supervise

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/streams/timing"
)

// rateReadEvery is how soon a wait notices that its rate has changed.
const rateReadEvery = time.Second

// Pace waits until snapshotRowsPerSecond allows a number of rows to have been read since a moment.
func (j *Job) Pace(ctx context.Context, since time.Time, rows int) error {
	return pace(ctx, since, rows, func() int { return j.Limits().SnapshotRowsPerSecond })
}

// pace follows a rate that changes meanwhile, since a page can take hours at a low one. The rate 0 is no limit.
func pace(ctx context.Context, since time.Time, rows int, rate func() int) error {
	for {
		var left time.Duration
		if perSecond := rate(); perSecond > 0 {
			left = time.Duration(rows)*time.Second/time.Duration(perSecond) - time.Since(since)
		}
		if left <= 0 {
			return ctx.Err()
		}
		if err := timing.Sleep(ctx, min(left, rateReadEvery)); err != nil {
			return err
		}
	}
}
