package connection

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
)

func TestCallsThatArriveDuringARoundShareTheNext(t *testing.T) {
	var b Batch[int, int]
	var sizes []int
	started, proceed := make(chan struct{}), make(chan struct{})
	double := func(_ context.Context, in []int) (out []int, _ error) {
		sizes = append(sizes, len(in))
		if len(sizes) == 1 {
			close(started)
			<-proceed
		}
		for _, n := range in {
			out = append(out, 2*n)
		}
		return out, nil
	}
	var callers sync.WaitGroup
	for n := range 100 {
		callers.Go(func() {
			if got, err := b.Do(t.Context(), n, double); got != 2*n || err != nil {
				t.Errorf("%d: got %d, %v", n, got, err)
			}
		})
		<-started
	}
	for waiting := 0; waiting < 99; runtime.Gosched() {
		b.mu.Lock()
		if b.next != nil {
			waiting = b.next.callers
		}
		b.mu.Unlock()
	}
	close(proceed)
	callers.Wait()
	if !slices.Equal(sizes, []int{1, 99}) {
		t.Errorf("rounds of %v", sizes)
	}
}

func TestARoundEndsWithItsLastCaller(t *testing.T) {
	var s Shared[int]
	ctx, cancel := context.WithCancel(t.Context())
	_, err := s.Do(ctx, func(ctx context.Context) (int, error) {
		cancel()
		<-ctx.Done()
		return 0, ctx.Err()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if got, err := s.Do(t.Context(), func(context.Context) (int, error) { return 1, nil }); got != 1 || err != nil {
		t.Errorf("the next round gave %d, %v", got, err)
	}
}
