// Package requeue sends the work that writers have handed back down the lanes again: deferred deletes and postponed rows.
package requeue

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/fanout"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// Deletes publishes deferred deletes again, this time with permission to delete.
//
// A read sees the source as it is now, so it may find a root gone because of a mass delete that the delete guard has yet to see.
// The writer therefore defers the delete, unless the log showed that the root's own row was deleted. The delete is then published
// behind every change that was committed before that read. If the guard holds a window, the deletes that the window caused wait
// too.
type Deletes struct {
	Job      *supervise.Job
	Run      *store.Run
	Layout   *document.Layout
	Agenda   agenda.Agenda
	Progress *progress.Recorder
	Outbox   *outbox.Outbox
	FanOuts  *fanout.Runner
	// Log is nil for a snapshot-only entity.
	Log *changelog.Follower

	// cleared is the sequence of the last deferred delete for which all changes committed before its read have been published.
	cleared uint64
}

var errNotInLog = errors.New("roots were found gone, and the source's log cannot say how many went at once")

// Consume works on the entity's deferred deletes until ctx ends.
func (d *Deletes) Consume(ctx context.Context) error {
	return d.Job.Streams.ConsumeRechecks(ctx, streams.AfterLog, d.Job.Reporter("deletes"), d.send)
}

func (d *Deletes) send(ctx context.Context, delivery *streams.Delivery, w *messages.Window) error {
	var err error
	switch {
	case w.Generation < d.Run.KeyGeneration:
		// The keys or the target have changed, so these ids mean nothing any more.
	case (w.Origin == messages.FromChanges || w.Origin == messages.FromFanOut) && d.Agenda.ComparisonWillList(d.Progress.Read()):
		// A table rewrite may have removed the roots, so the delete guard has seen no window for them. The pending comparison will
		// count them.
		err = d.noteForSweep(ctx, w.Roots)
	case !d.logHasCause(w):
		err = d.handToSweep(ctx, w.Roots)
	default:
		err = d.sendBehindLog(ctx, delivery, w.Roots)
	}
	if err == nil {
		d.Outbox.DeferredSent(delivery.Sequence())
	}
	return err
}

// handToSweep asks for a sweep in place of the deletes.
func (d *Deletes) handToSweep(ctx context.Context, roots []messages.Root) error {
	if err := d.noteForSweep(ctx, roots); err != nil {
		return err
	}
	return d.Job.Reporter("deletes").Repair(ctx, errNotInLog)
}

// noteForSweep records for the next sweep that these documents belong to the entity. That is needed only if its ids have no prefix.
func (d *Deletes) noteForSweep(ctx context.Context, roots []messages.Root) error {
	if d.Layout.Prefix() != "" {
		return nil
	}
	_, err := d.Job.Env.Store.Deferred.Upsert(ctx, d.Job.View.ID(), func(noted *store.Deferred) error {
		for _, root := range roots {
			noted.Add(d.Run.KeyGeneration, root.ID)
		}
		return nil
	})
	return err
}

// logHasCause reports whether the change that removed the roots is in a window that the delete guard counts. After a truncate or
// a gap it may not be, and a guarded sweep has to count the deletes instead.
func (d *Deletes) logHasCause(w *messages.Window) bool {
	if d.Log == nil {
		return false
	}
	if w.Origin == messages.FromChanges && d.Outbox.Published(w.Header) {
		return true // this session read the change, and has read the log ever since
	}
	view, _ := d.Job.Now()
	now := d.Progress.Read()
	return !d.Run.OwesSweepForGap(now.Done()) && view.Requests.Repair <= now.Swept.Repair
}

func (d *Deletes) sendBehindLog(ctx context.Context, delivery *streams.Delivery, roots []messages.Root) error {
	if delivery.Sequence() > d.cleared {
		// Catching up with the log once is enough for all the messages that are queued by now.
		queued, err := d.Job.Streams.MarkRechecks(ctx)
		if err != nil {
			return err
		}
		if err := d.Log.PublishCommitted(ctx); err != nil {
			return err
		}
		if err := d.FanOuts.Guard(ctx); err != nil {
			return err
		}
		d.cleared = queued.Last
	}
	requests, _, err := d.Job.Env.Store.Requests.GetOrZero(ctx, d.Job.View.ID())
	if err != nil {
		return err
	}
	if agenda.RefreshWillList(requests.Refresh, new(d.Progress.Read())) {
		// The change that asked for the refresh may have removed these roots and many more, and only the refresh counts those.
		return d.noteForSweep(ctx, roots)
	}
	for i := range roots {
		roots[i].MayDelete = true
		roots[i].Defer = false
	}
	_, err = d.Outbox.PublishRoots(ctx, messages.FromDeferred, roots)
	return err
}
