package changelog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// longestBatch is for how long a transaction goes on taking further edits, while the application may be waiting for the lock.
	longestBatch = 100 * time.Millisecond
	// writePause comes between two of our transactions. SQLite's locks have no queue: without it the application would never get the lock.
	writePause = 50 * time.Millisecond
)

// An editor changes subscriptions and triggers in one transaction, and keeps its inventory in step.
type editor struct {
	*inventory
	follower *Follower
	tx       Tx
	enabled  map[string]bool
	// wrote is set once the present edit has changed something.
	wrote bool
}

func (e *editor) load(ctx context.Context) (err error) {
	if e.inventory, err = e.follower.readInventory(ctx, e.tx); err != nil {
		return err
	}
	e.enabled, err = EnabledTables(ctx, e.tx)
	return err
}

func (e *editor) exec(ctx context.Context, statement string, args ...any) error {
	e.wrote = true
	_, err := e.tx.ExecContext(ctx, statement, args...)
	return err
}

// An edit is one caller's change. It may be rolled back and run again.
type edit func(context.Context, *editor) error

type queuedEdit struct {
	apply edit
	// caller ends when the edit is no longer wanted.
	caller  context.Context
	outcome chan error
}

// An editQueue holds the edits that have not been committed, oldest first.
type editQueue struct {
	mu      sync.Mutex
	waiting []queuedEdit
}

// edit makes changes in order, each of them whole or not at all. They share transactions with those of other callers.
func (f *Follower) edit(ctx context.Context, edits ...edit) error {
	if len(edits) == 0 {
		return nil
	}
	q := &f.edits
	outcomes := make(chan error, len(edits))
	q.mu.Lock()
	if len(q.waiting) == 0 {
		f.spawn(f.writeEdits)
	}
	for _, apply := range edits {
		q.waiting = append(q.waiting, queuedEdit{apply: apply, caller: ctx, outcome: outcomes})
	}
	q.mu.Unlock()
	var first error
	for range edits {
		if err := f.await(ctx, outcomes); first == nil {
			first = err
		}
	}
	return first
}

// writeEdits runs until the queue is empty.
func (f *Follower) writeEdits() {
	for f.writeBatch(f.ctx) && timing.Sleep(f.ctx, writePause) == nil {
	}
}

// writeBatch runs one transaction, and reports whether edits are left.
func (f *Follower) writeBatch(ctx context.Context) bool {
	q := &f.edits
	var outcomes []error
	// spoiled is set if the edit after those in outcomes has failed halfway. It alone is given up, and the others run again.
	var spoiled bool
	err := f.file.Write(ctx, func(tx Tx) error {
		outcomes, spoiled = nil, false
		e := &editor{follower: f, tx: tx}
		if err := e.load(ctx); err != nil {
			return err
		}
		for began := time.Now(); len(outcomes) == 0 || time.Since(began) < longestBatch; {
			next, found := q.at(len(outcomes))
			if !found {
				break
			}
			err := next.caller.Err()
			if err == nil {
				e.wrote = false
				err = next.apply(ctx, e)
				if _, refused := errors.AsType[*model.Error](err); err != nil && (e.wrote || !refused) {
					spoiled = true
					return err
				}
			}
			outcomes = append(outcomes, err)
		}
		return e.recordSchema(ctx)
	})
	f.revision.Add(1)

	q.mu.Lock()
	defer q.mu.Unlock()
	switch done := len(outcomes); {
	case err == nil:
		for i, outcome := range outcomes {
			q.waiting[i].outcome <- outcome
		}
		q.waiting = slices.Delete(q.waiting, 0, done)
	case spoiled:
		q.waiting[done].outcome <- err
		q.waiting = slices.Delete(q.waiting, done, done+1)
	default:
		for _, failed := range q.waiting {
			failed.outcome <- err
		}
		q.waiting = nil
	}
	return len(q.waiting) > 0
}

func (q *editQueue) at(i int) (queuedEdit, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i >= len(q.waiting) {
		return queuedEdit{}, false
	}
	return q.waiting[i], true
}
