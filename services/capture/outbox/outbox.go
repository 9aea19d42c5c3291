// Package outbox publishes a session's windows, and knows when they have reached the target.
package outbox

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

// resendAfter is how long the outbox waits for a barrier before it sends another, in case a writer's report was lost.
const resendAfter = 3 * time.Second

// An Outbox publishes windows, each followed by a barrier. The writers' reports of the barriers tell it which windows are in the
// target.
type Outbox struct {
	job      *supervise.Job
	progress *progress.Recorder
	header   messages.Header
	barriers *streams.Barriers
	opened   time.Time
	// deferredSent is the sequence of the last message of deferred deletes that has been dealt with.
	deferredSent atomic.Uint64
	windows      atomic.Uint64

	// publishing is a lock that is held while a window is published, which keeps barriers in order.
	publishing chan struct{}
	// sent tells KeepBarriersComing that there is a barrier to wait for.
	sent chan struct{}

	mu          sync.Mutex
	lastBarrier time.Time
	lastChange  time.Time
	// underWay lists the windows of changes whose barrier has not yet come out of all lanes.
	underWay []queuedWindow
	// keptSince is the time of the oldest commit in the follower's backlog, or zero if the backlog is empty.
	keptSince time.Time
}

type queuedWindow struct {
	barrier uint64
	// committed is the time of its oldest commit.
	committed time.Time
}

// Open begins to listen for the barriers of a run's lanes.
func Open(job *supervise.Job, run *store.Run, recorder *progress.Recorder) (*Outbox, error) {
	o := &Outbox{
		job: job, progress: recorder, opened: time.Now(), publishing: make(chan struct{}, 1), sent: make(chan struct{}, 1),
		header: messages.Header{Generation: run.Generation, Epoch: run.Epoch},
	}
	if since := recorder.Read().BehindSince; !since.IsZero() && job.Streams.Asleep() {
		o.noteLag(0) // The last session ended before it could note that its windows had arrived.
	} else if !since.IsZero() {
		o.underWay = []queuedWindow{{barrier: 1, committed: since}} // what the last session left queued
	}
	var err error
	o.barriers, err = job.Streams.Barriers(run.Lanes, o.count)
	return o, err
}

// Close stops listening for barriers.
func (o *Outbox) Close() { o.barriers.Close() }

// Opened is when the outbox was opened.
func (o *Outbox) Opened() time.Time { return o.opened }

// count adds a writer's report to the counters, and updates the lag. passed is the last barrier that has come out of all lanes.
func (o *Outbox) count(r *messages.Report, passed uint64) {
	if r.Written+r.Unchanged+r.Deleted+r.Skipped > 0 {
		o.progress.Note(func(p *store.Progress) {
			p.Counters.Written += r.Written
			p.Counters.Unchanged += r.Unchanged
			p.Counters.Deleted += r.Deleted
			p.Counters.Skipped += r.Skipped
		})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.underWay) > 0 && o.underWay[0].barrier <= passed {
		latency := time.Since(o.underWay[0].committed)
		o.job.Metrics.Latency.Observe(latency.Seconds())
		o.underWay = o.underWay[1:]
		o.noteLag(latency)
	}
}

func (o *Outbox) noteLag(latency time.Duration) {
	since := o.keptSince
	if len(o.underWay) > 0 && (since.IsZero() || o.underWay[0].committed.Before(since)) {
		since = o.underWay[0].committed
	}
	o.progress.Note(func(p *store.Progress) {
		p.BehindSince = since
		if latency > 0 {
			p.Latency = latency
		}
	})
}

// PublishChanges publishes a window of changes, and returns the number of its barrier. committed is the commit time of the
// window's first transaction.
func (o *Outbox) PublishChanges(ctx context.Context, links []messages.Links, position string, committed time.Time) (uint64, error) {
	if now := time.Now(); committed.IsZero() || committed.After(now) {
		committed = now
	}
	w := &messages.Window{Links: links}
	w.Origin = messages.FromChanges
	w.Position = position
	o.progress.Note(func(p *store.Progress) { p.Position = position })
	return o.send(ctx, w, committed)
}

// PublishTick publishes the links of a tick of the source's clock. They count as changes that were committed at the tick before.
func (o *Outbox) PublishTick(ctx context.Context, links []messages.Links, lastTick time.Time) error {
	w := o.page(messages.FromChanges, nil)
	w.Links = links
	_, err := o.send(ctx, w, lastTick)
	return err
}

// PublishRoots publishes a page of roots, and gives its barrier's number.
func (o *Outbox) PublishRoots(ctx context.Context, origin messages.Origin, roots []messages.Root) (uint64, error) {
	return o.send(ctx, o.page(origin, roots), time.Time{})
}

// PublishPostponed publishes postponed roots as one batch, to be tried again. settled says that all other changes have
// reached the target.
func (o *Outbox) PublishPostponed(ctx context.Context, roots []messages.Root, settled bool) error {
	w := o.page(messages.FromPostponed, roots)
	w.Settled = settled
	_, err := o.send(ctx, w, time.Time{})
	return err
}

func (o *Outbox) page(origin messages.Origin, roots []messages.Root) *messages.Window {
	w := &messages.Window{Roots: roots}
	w.Origin = origin
	w.Position = o.progress.Read().Position
	return w
}

func (o *Outbox) send(ctx context.Context, w *messages.Window, committed time.Time) (uint64, error) {
	select {
	case o.publishing <- struct{}{}:
		defer func() { <-o.publishing }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	w.Generation = o.header.Generation
	w.Epoch = o.header.Epoch
	w.Committed = committed
	w.Barrier = o.barriers.Next()
	w.Window = w.Barrier.Sender + "-" + strconv.FormatUint(w.Barrier.Number, 10)
	o.mu.Lock()
	o.lastBarrier = time.Now()
	if !committed.IsZero() {
		o.lastChange = o.lastBarrier
		o.underWay = append(o.underWay, queuedWindow{barrier: w.Barrier.Number, committed: committed})
		o.noteLag(0)
	}
	o.mu.Unlock()
	select {
	case o.sent <- struct{}{}:
	default:
	}
	if err := o.job.Streams.PublishWindow(ctx, w); err != nil || len(w.Links)+len(w.Roots) == 0 {
		return w.Barrier.Number, err
	}
	o.windows.Add(1)
	return w.Barrier.Number, o.noteWrites(ctx)
}

// noteWrites records in the progress that a window has been published, before the source may discard its changes. This is needed
// only for a target whose server can lose its last writes: see targetwatch.Restarts.
func (o *Outbox) noteWrites(ctx context.Context) error {
	if last := o.progress.Read().LastWrites; last.Server == "" || last.Process != "" {
		return nil
	}
	return o.progress.Record(ctx, func(p *store.Progress) { p.LastWrites.Process = progress.ThisProcess })
}

// Windows returns how many windows with links or roots have been published.
func (o *Outbox) Windows() uint64 { return o.windows.Load() }

// Published reports whether a message derives from a window that this outbox has published.
func (o *Outbox) Published(h messages.Header) bool {
	return strings.HasPrefix(h.Window, o.barriers.Sender())
}

// KeepingBack tells the outbox the time of the oldest commit in the follower's backlog, so that the lag includes it. The zero
// time means that the backlog is empty.
func (o *Outbox) KeepingBack(committed time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.keptSince = committed
	if !committed.IsZero() {
		o.noteLag(0)
	}
}

// ChangedAt is when a window of the log was last published, if ever.
func (o *Outbox) ChangedAt() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lastChange
}

// Await returns when a barrier has come out of all lanes.
func (o *Outbox) Await(ctx context.Context, barrier uint64) error {
	return o.barriers.Wait(ctx, barrier)
}

// Flush returns when all that was published before the call has been through its lane. It does not wake an entity that sleeps.
func (o *Outbox) Flush(ctx context.Context) error {
	if !o.AwaitsBarrier() && o.job.Streams.Asleep() {
		return nil
	}
	barrier, err := o.PublishRoots(ctx, "", nil)
	if err != nil {
		return err
	}
	return o.Await(ctx, barrier)
}

// AwaitsBarrier reports whether a barrier has yet to come out of some lane.
func (o *Outbox) AwaitsBarrier() bool {
	issued, passed := o.barriers.Progress()
	o.mu.Lock()
	defer o.mu.Unlock()
	return issued > passed || len(o.underWay) > 0
}

// KeepBarriersComing sends another barrier whenever the last one is overdue, until ctx ends. It sends none while windows are
// still queued, so that barriers do not pile up in a queue that is stuck.
func (o *Outbox) KeepBarriersComing(ctx context.Context) error {
	for {
		if !o.AwaitsBarrier() {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-o.sent:
			}
		}
		if err := timing.Sleep(ctx, timing.UntilTick(time.Second)); err != nil {
			return err
		}
		o.mu.Lock()
		overdue := time.Since(o.lastBarrier) >= resendAfter
		o.mu.Unlock()
		if !overdue || !o.AwaitsBarrier() {
			continue
		}
		queued, err := o.job.Streams.QueuedWindows(ctx)
		if err == nil && queued == 0 {
			_, err = o.PublishRoots(ctx, "", nil)
		}
		if err != nil {
			return err
		}
	}
}
