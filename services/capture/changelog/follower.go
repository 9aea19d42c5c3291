// Package changelog takes an entity's changes from the log reader, reduces them to links, and publishes those as windows.
// It follows the source's clock in the same way.
package changelog

import (
	"context"
	"sync"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// quickWindow is how long the follower waits for the last window to reach the target before it reads the next.
const quickWindow = 100 * time.Millisecond

// Config is what a Follower is opened with.
type Config struct {
	Job          *supervise.Job
	Run          *store.Run
	Log          *logreader.Reader
	Subscription source.Subscription
	Reader       *assemble.Assembler
	Outbox       *outbox.Outbox
	// Checkpoint has the last reading of the source's clock, and is where later ones are saved.
	Checkpoint *streams.Checkpoint
	Progress   *progress.Recorder
	// OnNullKeys is called when a change may have added or removed a root row with NULL in its key.
	OnNullKeys func()
	// OnDoubt is called when a window reports that rows may have changed without being logged. The call comes before the window's
	// position is saved.
	OnDoubt func(ctx context.Context, doubt error) error
}

// A Follower turns an entity's changes into windows.
type Follower struct {
	job      *supervise.Job
	cursor   *logreader.Cursor
	progress *progress.Recorder
	out      *outbox.Outbox
	reducer  *reducer
	// clock is nil unless the plan has one.
	clock      *clock
	lag        *logLag
	onNullKeys func()
	onDoubt    func(context.Context, error) error
	// before and last are the barriers of the last two windows that were published.
	before, last uint64

	mu sync.Mutex
	// taps are shown each window before it is published.
	taps []*Tap
}

// Open opens the entity's cursor.
func Open(ctx context.Context, c Config) (*Follower, error) {
	reducer, err := newReducer(&c.Run.Plan, c.Run.Tables)
	if err != nil {
		return nil, err
	}
	clock, err := openClock(ctx, c.Run.Plan.Clock, c.Reader, c.Checkpoint)
	if err != nil {
		return nil, err
	}
	cursor, err := c.Log.Open(ctx, c.Job.View.ID(), c.Subscription)
	if err != nil {
		return nil, failure.OfLog(err)
	}
	c.Progress.Note(func(p *store.Progress) { p.Position = cursor.Label() })
	return &Follower{
		job: c.Job, cursor: cursor, progress: c.Progress, out: c.Outbox, reducer: reducer, clock: clock,
		lag: newLogLag(c.Job, c.Progress, clock != nil), onNullKeys: c.OnNullKeys, onDoubt: c.OnDoubt,
	}, nil
}

// Follow publishes the log's windows until ctx ends or the log fails.
func (f *Follower) Follow(ctx context.Context) error {
	var kept backlog
	for {
		window, err := f.cursor.Next(ctx, f.reducer.add)
		if err != nil {
			f.releaseAfterFault(ctx, &kept)
			return failure.OfLog(err)
		}
		if window.Doubt != nil {
			if err := f.onDoubt(ctx, window.Doubt); err != nil {
				return err
			}
		}
		f.job.Reporter("lease").Succeeded(ctx)
		if window.Partial && f.needsWhole() {
			continue
		}
		if err := f.handOn(ctx, &kept, window); err != nil {
			return err
		}
	}
}

// handOn publishes the window that has just been read, or adds it to the backlog while the log has more changes ready.
func (f *Follower) handOn(ctx context.Context, kept *backlog, window logreader.Window) error {
	links, counts := f.reducer.take()
	f.measure(window, links, counts)
	if counts.nullKeys {
		f.onNullKeys()
	}
	if window.Committed.IsZero() && counts.changes > 0 {
		window.Committed = f.lag.overdueSince()
	}
	if counts.refresh != noRefresh {
		// The request is durable before any link of the window is published, and so before the position moves past the change.
		if err := f.job.Env.Store.AskRefresh(ctx, f.job.View.ID(), window.Committed, counts.refresh == refreshRoots); err != nil {
			return err
		}
	}
	if f.mayKeep(window) && !kept.full() {
		// The position must not advance past links that have not been published.
		links = kept.keep(window, links)
		f.out.KeepingBack(kept.window.Committed)
		return f.publish(ctx, window, links)
	}
	window, links = kept.release(window, links)
	f.out.KeepingBack(time.Time{})
	if err := f.publish(ctx, window, links); err != nil {
		return err
	}
	f.lag.passed(window)
	f.cursor.Published(window)
	f.lag.reached(f.cursor.CurrentAt())
	if len(links) > 0 && !window.More {
		f.pace(ctx)
	}
	return nil
}

// releaseAfterFault publishes the backlog after a read of the log has failed, so that the earlier changes reach the target
// however long the failure lasts.
func (f *Follower) releaseAfterFault(ctx context.Context, kept *backlog) {
	if kept.empty() || ctx.Err() != nil {
		return
	}
	window, links := kept.release(kept.window, nil)
	if f.publish(ctx, window, links) == nil {
		f.cursor.Published(window)
	}
}

// mayKeep reports whether a window may go into the backlog. It may not for a feed, whose consumers expect the source's own
// windows, nor if it is part of a transaction that was split to save memory.
func (f *Follower) mayKeep(window logreader.Window) bool {
	return window.More && !window.Partial && !f.job.TargetKind().AppendOnly()
}

func (f *Follower) publish(ctx context.Context, window logreader.Window, links []messages.Links) (err error) {
	if len(links) > 0 {
		f.show(links)
		f.before = f.last
		f.last, err = f.out.PublishChanges(ctx, links, window.Label, window.Committed)
	}
	return err
}

func (f *Follower) measure(window logreader.Window, links []messages.Links, counts counts) {
	if counts.changes == 0 {
		return
	}
	f.job.Metrics.WindowChanges.Add(float64(counts.changes))
	f.job.Metrics.IrrelevantUpdates.Add(float64(counts.irrelevant))
	f.job.Metrics.DroppedRows.Add(float64(counts.dropped))
	summary := store.Window{
		Position: window.Label, Committed: window.Committed, Read: time.Now(),
		Changes: counts.changes, Irrelevant: counts.irrelevant, Dropped: counts.dropped,
	}
	for _, route := range links {
		summary.Links += len(route.Keeping) + len(route.Removing)
	}
	f.progress.Note(func(p *store.Progress) { p.AddWindow(summary) })
}

// needsWhole reports whether the rest of a large transaction must go into the same window as the part that has been read.
// The delete guard counts deletes per window, and a target's unique indexes need the deletes before the inserts.
func (f *Follower) needsWhole() bool {
	guardCounts := f.reducer.removing && f.job.Definition().Model.Options.DeleteLimit() > 0
	return !f.job.TargetKind().AppendOnly() && (guardCounts || f.job.TargetKind().MayClash())
}

// pace delays the next read until the last window is in the target. If that window is slow, it waits only for the window before
// it. Changes accumulate meanwhile, so windows grow with the load and queues stay short, which keeps both the cost and the
// latency of a change low. It gives up after about a second, so that a stuck target does not keep changes from their queue.
func (f *Follower) pace(ctx context.Context) {
	wait := func(barrier uint64, timeout time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_ = f.out.Await(ctx, barrier) // if the session has ended, the next read notices
	}
	wait(f.last, quickWindow)
	wait(f.before, time.Second)
}

// Close saves the reading of the source's clock if it can, so that a clean stop searches nothing again.
func (f *Follower) Close(ctx context.Context) {
	if f.clock != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = f.clock.saveIfOlder(ctx, 0, 0)
	}
	f.lag.close()
}
