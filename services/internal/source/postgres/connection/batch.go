package connection

import (
	"context"
	"sync"
)

// A Batch lets concurrent callers share statements. The calls that arrive while one round runs make up the next, so every caller gets
// an answer that was asked for after its call began. The zero value is ready for use.
type Batch[In, Out any] struct {
	mu      sync.Mutex
	running bool
	next    *round[In, Out]
}

type round[In, Out any] struct {
	ctx    context.Context
	cancel context.CancelFunc
	run    func(context.Context, []In) ([]Out, error)
	in     []In
	// callers counts those who still wait for the round.
	callers int
	done    chan struct{}
	out     []Out
	err     error
}

// Do returns the result for one input. The function run gives a result for each input of a round, and must be the same in every call.
// A round is cancelled once all of its callers have given up.
func (b *Batch[In, Out]) Do(ctx context.Context, in In, run func(context.Context, []In) ([]Out, error)) (out Out, err error) {
	if err := ctx.Err(); err != nil {
		return out, Classify(err)
	}
	r, place := b.enter(ctx, in, run)
	select {
	case <-r.done:
		if r.err != nil {
			return out, r.err
		}
		return r.out[place], nil
	case <-ctx.Done():
		b.leave(r)
		return out, Classify(ctx.Err())
	}
}

func (b *Batch[In, Out]) enter(ctx context.Context, in In, run func(context.Context, []In) ([]Out, error)) (_ *round[In, Out], place int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = &round[In, Out]{run: run, done: make(chan struct{})}
		b.next.ctx, b.next.cancel = context.WithCancel(context.WithoutCancel(ctx))
	}
	r := b.next
	r.in = append(r.in, in)
	r.callers++
	if !b.running {
		b.running = true
		go b.runRounds()
	}
	return r, len(r.in) - 1
}

func (b *Batch[In, Out]) leave(r *round[In, Out]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.callers--
	if r.callers > 0 {
		return
	}
	r.cancel()
	if b.next == r {
		b.next = nil
	}
}

func (b *Batch[In, Out]) runRounds() {
	for {
		b.mu.Lock()
		r := b.next
		b.next = nil
		b.running = r != nil
		b.mu.Unlock()
		if r == nil {
			return
		}
		r.out, r.err = r.run(r.ctx, r.in)
		r.cancel()
		close(r.done)
	}
}

// Shared is a Batch whose callers all ask the same.
type Shared[Out any] struct{ batch Batch[struct{}, Out] }

// Do returns the result of a call of run that began after this call.
func (s *Shared[Out]) Do(ctx context.Context, run func(context.Context) (Out, error)) (Out, error) {
	return s.batch.Do(ctx, struct{}{}, func(ctx context.Context, callers []struct{}) ([]Out, error) {
		out, err := run(ctx)
		all := make([]Out, len(callers))
		for i := range all {
			all[i] = out
		}
		return all, err
	})
}
