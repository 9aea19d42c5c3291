// Package timing has the waits that all parts share: a sleep that a context ends, the next tick of a period, and backoff.
package timing

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits for d, or gives ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}

// UntilTick returns the time until the clock's next multiple of a period. Periodic work waits for that, so that an idle
// process wakes once for all its entities.
func UntilTick(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}

// A Backoff makes each wait about twice as long as the last, from First up to Longest.
type Backoff struct {
	First, Longest time.Duration
	// intervals is nil before the first wait.
	intervals *backoff.ExponentialBackOff
}

// FailureBackoff is for work that failed and is tried until it succeeds.
func FailureBackoff() Backoff {
	return Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second}
}

// Wait sleeps for the next interval, or gives ctx's error.
func (b *Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.Next()) }

// Next gives the next interval, for a caller that does the waiting itself.
func (b *Backoff) Next() time.Duration {
	if b.intervals == nil {
		// The library spreads each wait evenly around its interval. These factors put a wait between 75% and 100% of our
		// interval.
		b.intervals = &backoff.ExponentialBackOff{
			InitialInterval:     min(b.First, b.Longest) * 7 / 8,
			MaxInterval:         b.Longest * 7 / 8,
			RandomizationFactor: 1.0 / 7,
			Multiplier:          2,
		}
	}
	return b.intervals.NextBackOff()
}

// Reset makes the next wait the shortest.
func (b *Backoff) Reset() { b.intervals = nil }

// Since is the time that has passed since a moment, by whichever clock says more. The monotonic clock stands still while a machine
// is suspended, and the wall clock can be set back.
func Since(moment time.Time) time.Duration {
	return max(time.Since(moment), time.Now().Round(0).Sub(moment.Round(0)))
}
