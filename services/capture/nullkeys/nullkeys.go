// Package nullkeys counts the root rows that can have no document.
//
// A row with NULL in its root key cannot be read by key, so it never enters a lane. The same is true of a row whose key has no
// UTF-8 form. The source is asked to count such rows instead, whenever their number may have changed.
package nullkeys

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams/timing"
)

// pauseFactor spaces the counts, since each may scan the table. The pause after a count is this many times the count's duration.
const pauseFactor = 20

// A Counter keeps the recorded number of such rows current.
type Counter struct {
	job      *supervise.Job
	reader   *assemble.Assembler
	progress *progress.Recorder

	stale atomic.Bool
	wake  chan struct{}
	// counting is held during a count, so that a wait request is not answered while a count is under way.
	counting sync.Mutex
	// took is the duration of the last count that succeeded.
	took atomic.Int64
}

// NewCounter returns a counter that trusts the recorded number until Invalidate is called.
func NewCounter(job *supervise.Job, reader *assemble.Assembler, recorder *progress.Recorder) *Counter {
	return &Counter{job: job, reader: reader, progress: recorder, wake: make(chan struct{}, 1)}
}

// Invalidate says that the number may have changed.
func (c *Counter) Invalidate() {
	c.stale.Store(true)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Watch counts again after each Invalidate, with pauses.
func (c *Counter) Watch(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.wake:
		}
		if err := c.Check(ctx); err != nil {
			return err
		}
		took := time.Duration(c.took.Load())
		if err := timing.Sleep(ctx, max(pauseFactor*took, time.Second)); err != nil {
			return err
		}
	}
}

// Check counts again if that is due, and applies the write strategy.
// Its failures are retried here, so that they do not keep the log from being read.
func (c *Counter) Check(ctx context.Context) error {
	return c.job.Reporter("keys").Retry(ctx, func(ctx context.Context) error {
		c.counting.Lock()
		defer c.counting.Unlock()
		if !c.stale.Swap(false) {
			return nil
		}
		err := c.count(ctx)
		if err != nil {
			c.stale.Store(true)
		}
		return err
	})
}

func (c *Counter) count(ctx context.Context) error {
	began := time.Now()
	rows, err := c.reader.NullKeys(ctx)
	if err != nil {
		return failure.OfSource(err)
	}
	unreadable, err := c.reader.UnreadableKeys(ctx)
	if err != nil {
		return failure.OfSource(err)
	}
	c.took.Store(int64(time.Since(began)))
	before := c.progress.Read()
	if rows != before.NullKeys || unreadable != before.UnreadableKeys {
		if err := c.progress.Record(ctx, func(p *store.Progress) { p.NullKeys, p.UnreadableKeys = rows, unreadable }); err != nil {
			return err
		}
	}
	if err := c.applyWriteStrategy(ctx, store.NullKeysWarning(rows), rows, before.NullKeys); err != nil {
		return err
	}
	return c.applyWriteStrategy(ctx, store.UnreadableKeysWarning(unreadable), unreadable, before.UnreadableKeys)
}

// applyWriteStrategy reacts to rows without a usable key. Under model.WriteFail it stops the entity. Otherwise it sends a
// notification when their number rises from zero.
func (c *Counter) applyWriteStrategy(ctx context.Context, issue model.Issue, rows, before int64) error {
	switch {
	case rows > 0 && c.job.Definition().WriteStrategy == model.WriteFail:
		return issue.AsError().Fatal()
	case rows > 0 && before == 0:
		c.job.Notify(ctx, issue, "")
	}
	return nil
}
