package periodic_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rootstream/rootstream/services/capture/periodic"
)

// A sleeper skips three runs out of four while it sleeps.
type sleeper struct{ asleep atomic.Bool }

func (s *sleeper) Asleep() bool { return s.asleep.Load() }

func (s *sleeper) ExtraPause(period time.Duration) time.Duration {
	if s.Asleep() {
		return 3 * period
	}
	return 0
}

func TestChecksAreSkippedOnlyWhileTheEntitySleepsAndNothingIsUrgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var entity sleeper
		entity.asleep.Store(true)
		began := time.Now()
		second := func() int { return int(time.Since(began) / time.Second) }
		var runs []int
		wait := periodic.Start(ctx, &entity, []periodic.Check{{
			Every:  time.Second,
			Urgent: func() bool { return second() == 6 },
			Run: func(context.Context) error {
				runs = append(runs, second())
				return nil
			},
		}}, func(err error) { t.Error(err) })
		time.Sleep(11500 * time.Millisecond)
		entity.asleep.Store(false)
		time.Sleep(2 * time.Second)
		stop()
		wait()
		if want := []int{0, 4, 6, 10, 12, 13}; !slices.Equal(runs, want) {
			t.Errorf("it ran at %v, want %v", runs, want)
		}
	})
}

func TestWaitOutlastsEveryRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, fail := context.WithCancelCause(t.Context())
		broken, slowEnded := errors.New("broken"), false
		periodic.Start(ctx, new(sleeper), []periodic.Check{
			{Every: time.Second, Run: func(context.Context) error { return periodic.ErrFinished }},
			{Every: time.Second, Delayed: true, Run: func(context.Context) error { return broken }},
			{Every: time.Hour, Run: func(context.Context) error { return nil }},
			{Every: time.Second, Run: func(context.Context) error {
				time.Sleep(time.Minute)
				slowEnded = true
				return nil
			}},
		}, fail)()
		if cause := context.Cause(ctx); !errors.Is(cause, broken) || !slowEnded {
			t.Errorf("the checks ended with %v, and the slow one's having ended is %v", cause, slowEnded)
		}
	})
}
