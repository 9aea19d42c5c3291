package capture

import (
	"context"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// A ledger is the entity's progress, in memory and about once a second in the
// store. Every write is conditional on the last, so a capture that has been
// replaced finds out, and moves nothing back.
type ledger struct {
	job *supervise.Job

	mu       sync.Mutex
	progress store.Progress
	dirty    bool
	changed  chan struct{}

	saving   sync.Mutex
	revision uint64
}

func openLedger(ctx context.Context, job *supervise.Job) (*ledger, error) {
	progress, revision, err := job.Env.Store.Progress.GetOrZero(ctx, job.View.ID())
	if err != nil {
		return nil, err
	}
	l := &ledger{job: job, progress: *progress, revision: revision, dirty: true, changed: make(chan struct{})}
	return l, l.save(ctx)
}

func (l *ledger) read() store.Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress
}

// note changes the progress, which is saved soon. Slices and pointers in it
// are shared with readers, so change replaces them and never writes into them.
func (l *ledger) note(change func(*store.Progress)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.progress)
	l.dirty = true
}

// record changes the progress and saves it at once.
func (l *ledger) record(ctx context.Context, change func(*store.Progress)) error {
	l.note(change)
	err := l.save(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.changed = make(chan struct{})
	return err
}

// recorded gives a channel that is closed by the next record.
func (l *ledger) recorded() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

func (l *ledger) save(ctx context.Context) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	progress, dirty := l.progress, l.dirty
	l.dirty = false
	l.mu.Unlock()
	if !dirty {
		return nil
	}
	// A write that was given up halfway would leave the revision unknown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	revision, err := l.job.Env.Store.Progress.Replace(ctx, l.job.View.ID(), &progress, l.revision)
	if err != nil {
		l.note(func(*store.Progress) {})
		return err
	}
	l.revision = revision
	return nil
}

func (l *ledger) keepSaved(ctx context.Context) error {
	for {
		if err := streams.Sleep(ctx, streams.UntilTick(time.Second)); err != nil {
			return err
		}
		if err := l.save(ctx); err != nil {
			return err
		}
	}
}

func (l *ledger) close(ctx context.Context) { _ = l.save(ctx) } // at worst, work is done again
