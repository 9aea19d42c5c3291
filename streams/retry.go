package streams

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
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
func (b *Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.next()) }

func (b *Backoff) next() time.Duration {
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

// unreachable reports whether err says only that no server answered.
func unreachable(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, nats.ErrNoServers) || errors.Is(err, nats.ErrTimeout) || errors.Is(err, io.EOF)
}
