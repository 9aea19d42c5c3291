// Package progress keeps an entity's progress record for the capture's other parts.
package progress

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams/timing"
)

// ThisProcess identifies this process in store.LastWrites. It is random, so it also changes with every restart.
var ThisProcess = rand.Text()

// A Recorder keeps the entity's progress in memory, and saves it to the store about once a second. Every write is conditional on
// the revision of the previous one, so a capture that has been replaced gets an error and cannot overwrite newer progress.
type Recorder struct {
	table    store.Table[store.Progress]
	entityID string

	mu       sync.Mutex
	progress store.Progress
	dirty    bool
	changed  chan struct{}
	// noted tells KeepSaved that there is something to save.
	noted chan struct{}

	saving   sync.Mutex
	revision uint64
}

// Open reads an entity's progress and writes it back, so that an earlier capture can no longer write it.
func Open(ctx context.Context, table store.Table[store.Progress], entityID string) (*Recorder, error) {
	stored, revision, err := table.GetOrZero(ctx, entityID)
	if err != nil {
		return nil, err
	}
	r := &Recorder{table: table, entityID: entityID, progress: *stored, revision: revision, dirty: true, changed: make(chan struct{})}
	r.noted = make(chan struct{}, 1)
	return r, r.save(ctx)
}

// Read gives the progress as it is now.
func (r *Recorder) Read() store.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// Done says which snapshot and which rebuild were the last to end.
func (r *Recorder) Done() lifecycle.Done {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.Done()
}

// Note changes the progress in memory, to be saved soon. Slices and pointers in the progress are shared with readers, so the
// change function must replace them and never write into them.
func (r *Recorder) Note(change func(*store.Progress)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.progress)
	r.dirty = true
	select {
	case r.noted <- struct{}{}:
	default:
	}
}

// Record changes the progress and saves it at once.
func (r *Recorder) Record(ctx context.Context, change func(*store.Progress)) error {
	r.Note(change)
	err := r.save(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.changed)
	r.changed = make(chan struct{})
	return err
}

// Recorded gives a channel that is closed by the next Record.
func (r *Recorder) Recorded() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *Recorder) save(ctx context.Context) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	current, dirty := r.progress, r.dirty
	r.dirty = false
	r.mu.Unlock()
	if !dirty {
		return nil
	}
	// The write ignores the cancellation of ctx, because an abandoned write would leave the revision unknown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	revision, err := r.table.Replace(ctx, r.entityID, &current, r.revision)
	if err != nil {
		r.Note(func(*store.Progress) {}) // Mark the progress as unsaved again.
		return err
	}
	r.revision = revision
	return nil
}

// KeepSaved saves what has been noted, until ctx ends or a write fails.
func (r *Recorder) KeepSaved(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.noted:
		}
		if err := timing.Sleep(ctx, timing.UntilTick(time.Second)); err != nil {
			return err
		}
		if err := r.save(ctx); err != nil {
			return err
		}
	}
}

// Close saves what has been noted, if it can. At worst, work is done again.
func (r *Recorder) Close(ctx context.Context) { _ = r.save(ctx) }
