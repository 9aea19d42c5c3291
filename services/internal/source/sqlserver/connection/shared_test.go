package connection

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rootstream/rootstream/streams/timing"
)

func TestSharedValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Shared[int]{Fetch: func(ctx context.Context, before int) (int, error) {
			return before + 1, timing.Sleep(ctx, time.Second)
		}}
		impatient, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		var callers sync.WaitGroup
		callers.Go(func() {
			if _, err := s.Within(impatient, time.Minute); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the caller who gave up got %v", err)
			}
		})
		synctest.Wait()
		for range 50 {
			callers.Go(func() {
				if got, err := s.Within(t.Context(), time.Minute); got != 1 || err != nil {
					t.Errorf("got %d, %v; want the one fetch that completed", got, err)
				}
			})
		}
		time.Sleep(time.Second)
		if got, _ := s.Fresh(t.Context()); got != 2 {
			t.Errorf("a fresh value came from fetch %d, which began before the call", got)
		}
		callers.Wait()
	})
}
