// Package changelog reads a source's log, reduces its changes to links, and publishes those as windows. It follows the source's
// clock in the same way.
package changelog

import (
	"context"
	"sync"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// saveEvery is how often a busy entity saves its position, and so bounds how much it replays after a crash. Saving after every
// window would double the disk syncs for no gain, since a replay is harmless.
const saveEvery = time.Second

// quickWindow is how long the follower waits for the last window to reach the target before it reads the next.
const quickWindow = 100 * time.Millisecond

// Config is what a Follower is opened with.
type Config struct {
	Job          *supervise.Job
	Run          *store.Run
	Source       source.Source
	Subscription source.Subscription
	Reader       *assemble.Assembler
	Outbox       *outbox.Outbox
	// Checkpoint has the position to read from, and is where later ones are saved.
	Checkpoint *streams.Checkpoint
	Progress   *progress.Recorder
	// OnNullKeys is called when a change may have added or removed a root row with NULL in its key.
	OnNullKeys func()
	// OnDoubt is called when a window reports that rows may have changed without being logged. The call comes before the window's
	// position is saved.
	OnDoubt func(ctx context.Context, doubt error) error
}

// A Follower reads the source's log into windows.
type Follower struct {
	job      *supervise.Job
	log      source.Log
	progress *progress.Recorder
	out      *outbox.Outbox
	reducer  *reducer
	// clock is nil unless the plan has one.
	clock      *clock
	checkpoint *streams.Checkpoint
	lag        *logLag
	onNullKeys func()
	onDoubt    func(context.Context, error) error
	// unsaved is set when a window has been published since the checkpoint was saved.
	unsaved bool
	// before and last are the barriers of the last two windows that were published.
	before, last uint64

	mu sync.Mutex
	// at is the position before which every window has been published.
	at    source.Position
	moved chan struct{}
	// atEnd is set when the log had no more changes ready after the last window.
	atEnd bool
	// taps are shown each window before it is published.
	taps []*Tap
}

// Open opens the log at the checkpoint.
func Open(ctx context.Context, c Config) (*Follower, error) {
	reducer, err := newReducer(&c.Run.Plan, c.Run.Tables)
	if err != nil {
		return nil, err
	}
	clock, err := openClock(ctx, c.Run.Plan.Clock, c.Reader, c.Checkpoint)
	if err != nil {
		return nil, err
	}
	at := source.Position(c.Checkpoint.Position)
	log, err := c.Source.Open(ctx, c.Subscription, at)
	if err != nil {
		return nil, failure.OfLog(err)
	}
	c.Progress.Note(func(p *store.Progress) { p.Position = log.Label(at) })
	return &Follower{
		job: c.Job, log: log, progress: c.Progress, out: c.Outbox, reducer: reducer, clock: clock, checkpoint: c.Checkpoint,
		at: at, moved: make(chan struct{}), lag: newLogLag(c.Job, c.Progress, clock != nil), onNullKeys: c.OnNullKeys, onDoubt: c.OnDoubt,
	}, nil
}

// Follow publishes the log's windows until ctx ends or the log fails.
func (f *Follower) Follow(ctx context.Context) error {
	// Saving the same position again takes the checkpoint over, so that an earlier capture can no longer move it.
	if err := f.checkpoint.Save(ctx, f.checkpoint.Position); err != nil {
		return err
	}
	var kept backlog
	for {
		window, err := f.log.Next(ctx, f.reducer.add)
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
func (f *Follower) handOn(ctx context.Context, kept *backlog, window source.Window) error {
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
	f.unsaved = f.unsaved || counts.changes > 0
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
	f.advance(window)
	if f.saveDue() {
		if err := f.save(ctx); err != nil {
			return err
		}
	}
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
		f.advance(window)
	}
}

// mayKeep reports whether a window may go into the backlog. It may not for a feed, whose consumers expect the source's own
// windows, nor if it is part of a transaction that was split to save memory.
func (f *Follower) mayKeep(window source.Window) bool {
	return window.More && !window.Partial && !f.job.TargetKind().AppendOnly()
}

func (f *Follower) publish(ctx context.Context, window source.Window, links []messages.Links) (err error) {
	if len(links) > 0 {
		f.show(links)
		f.before = f.last
		f.last, err = f.out.PublishChanges(ctx, links, window.Label, window.Committed)
	}
	return err
}

func (f *Follower) measure(window source.Window, links []messages.Links, counts counts) {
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
// The delete guard counts deletes per window, and a target table's unique indexes need the deletes before the inserts.
func (f *Follower) needsWhole() bool {
	guardCounts := f.reducer.removing && f.job.Definition().Model.Options.DeleteLimit() > 0
	return !f.job.TargetKind().AppendOnly() && (guardCounts || f.job.TargetKind().HoldsRows())
}

func (f *Follower) advance(window source.Window) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at = window.End
	f.atEnd = !window.More
	close(f.moved)
	f.moved = make(chan struct{})
}

// saveDue reports whether it is time to save the position. An idle entity saves too when its position has moved. Otherwise the
// source's log cleanup would overtake the saved position, which looks like a gap although nothing was missed.
func (f *Follower) saveDue() bool {
	every := f.job.Env.Bus.AckWait() / 3
	if f.unsaved {
		every = min(every, saveEvery)
	}
	age := time.Since(f.checkpoint.Saved)
	clockAfter, ticked := f.clock.movedSince(f.checkpoint)
	return string(f.at) != f.checkpoint.Position && age >= every || ticked && age >= clockAfter
}

// save stores the position, and only then tells the source that it may discard the log before that position.
func (f *Follower) save(ctx context.Context) error {
	f.clock.giveTo(f.checkpoint)
	if err := f.checkpoint.Save(ctx, string(f.at)); err != nil {
		return err
	}
	f.unsaved = false
	return nil
}

// pace delays the next read until the last window is in the target. If that window is slow, it waits only for the window before
// it. Changes accumulate meanwhile, so windows grow with the load and queues stay short, which keeps both the cost and the
// latency of a change low. It gives up after about a second, because changes are safer in a queue than in the source's log.
func (f *Follower) pace(ctx context.Context) {
	wait := func(barrier uint64, timeout time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_ = f.out.Await(ctx, barrier) // if the session has ended, the next read notices
	}
	wait(f.last, quickWindow)
	wait(f.before, time.Second)
}

// Close saves the position if it can, so that a clean stop replays nothing, and closes the log.
func (f *Follower) Close(ctx context.Context) {
	if _, ticked := f.clock.movedSince(f.checkpoint); ticked || string(f.at) != f.checkpoint.Position {
		f.clock.giveTo(f.checkpoint)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = f.checkpoint.Save(ctx, string(f.at))
	}
	f.lag.close()
	_ = f.log.Close()
}
