package fanout

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// worker is the name under which the passes' failures show in status.
const worker = "fanouts"

// A pass reads the roots of a group of links once.
type pass struct {
	*group
	serial uint64
	// next gives the following page of roots, and stop ends the reading. err is set once next has given its last page.
	next func() ([]model.Key, bool)
	stop func()
	err  error
	// published counts the roots so far.
	published int
}

// A rotation runs several passes at once. They take turns, a page each, so a small one ends early however large the others are.
type rotation struct {
	*Runner
	pager *paging.Pager
	// passes are in the order of their turns.
	passes []*pass
}

// Duty makes the passes that are pending. They take none of the source's slots for snapshots, since a change must not wait for a snapshot
// or a sweep to end. Their failures are retried here, so that they do not keep the log from being read.
func (r *Runner) Duty() supervise.Duty {
	pager := r.pages.NewSlotlessPager(messages.FromFanOut, worker)
	due := func(view store.View) bool {
		// Void links count too, so that they are removed from the record.
		stored := view.Requests.FanOuts
		return stored.Len() > 0 && stored.Generation <= r.run.Generation
	}
	drain := func(ctx context.Context) error { return (&rotation{Runner: r, pager: pager}).drain(ctx) }
	return supervise.Duty{Due: due, Do: func(ctx context.Context, _ store.View) error { return r.job.Reporter(worker).Retry(ctx, drain) }}
}

// drain makes passes until no fan-out is pending. After a failure, the passes that were running begin again.
func (r *rotation) drain(ctx context.Context) error {
	defer func() {
		for _, p := range r.passes {
			p.stop()
		}
	}()
	for {
		if view, _ := r.job.Now(); len(r.passes) == 0 || len(r.due(r.of(view))) > 0 {
			if err := r.begin(ctx); err != nil {
				return err
			}
		}
		if len(r.passes) == 0 {
			return r.job.Env.Mirror.Sync(ctx) // or Duty would find the fan-outs that have just ended
		}
		if err := r.turn(ctx); err != nil {
			return err
		}
	}
}

func (r *rotation) due(pending store.FanOuts) []*group {
	return nextGroups(pending, lists.Map(r.passes, func(p *pass) *group { return p.group }))
}

// begin adds the passes that are due. A change that comes after they have been stored gets another.
func (r *rotation) begin(ctx context.Context) error {
	var begun []*pass
	err := r.update(ctx, func(pending *store.FanOuts) bool {
		begun = lists.Map(r.due(*pending), func(g *group) *pass { return &pass{group: g, serial: pending.Begin(g.links)} })
		return len(begun) > 0
	})
	if err != nil {
		return err
	}
	for _, p := range begun {
		p.next, p.stop = iter.Pull(r.pagesOf(ctx, p))
		r.passes = append(r.passes, p)
		r.job.Metrics.FanoutPasses.Inc()
	}
	return nil
}

func (r *rotation) update(ctx context.Context, change func(*store.FanOuts) bool) error {
	return r.job.Env.Store.UpdateFanOuts(ctx, r.job.View.ID(), r.run.Generation, change)
}

var errStopped = errors.New("the pass has been stopped")

// pagesOf follows the links of a pass, and yields their roots a page at a time.
func (r *rotation) pagesOf(ctx context.Context, p *pass) iter.Seq[[]model.Key] {
	links := lists.Map(p.links, func(link store.FanOutLink) string { return link.Link })
	return func(yield func([]model.Key) bool) {
		p.err = r.reader.Linked(ctx, p.route, links, func(keys []model.Key) error {
			for len(keys) > 0 {
				size := min(r.pager.PageSize(), len(keys))
				if !yield(keys[:size]) {
					return errStopped
				}
				keys = keys[size:]
			}
			return nil
		})
	}
}

// turn publishes a page of the pass whose turn it is, or ends that pass.
func (r *rotation) turn(ctx context.Context) error {
	p := r.passes[0]
	keys, more := p.next()
	r.passes = r.passes[1:]
	if !more {
		return r.end(ctx, p)
	}
	r.passes = append(r.passes, p)
	if err := r.pager.Throttle(ctx, len(keys)); err != nil {
		return err
	}
	roots := lists.Map(keys, func(key model.Key) messages.Root {
		root := messages.Root{Key: string(key), ID: r.reader.Layout.ID(key)}
		// A deferred delete is sent only after Guard has counted the fan-out as a whole.
		root.Defer = p.removing && r.guarded()
		root.MayDelete = p.removing && !r.guarded()
		return root
	})
	p.published += len(roots)
	r.job.Metrics.AffectedRoots.Add(float64(len(roots)))
	for {
		// A pass has no slot to give up, so it keeps its place for as long as the lanes are stuck.
		if err := r.pager.Publish(ctx, roots); !errors.Is(err, paging.ErrStuck) {
			return err
		}
	}
}

// end waits until the pages of a pass are in the target, and stores that it has ended.
func (r *rotation) end(ctx context.Context, p *pass) error {
	if errors.Is(p.err, source.ErrSearchFailed) {
		if err := r.refreshInstead(ctx, p); err != nil {
			return err
		}
	} else if p.err != nil {
		return failure.OfSource(p.err)
	}
	if err := r.outbox.AwaitPublished(ctx); err != nil {
		return err
	}
	if p.removing && r.guarded() {
		// Guard counts only pending links, so it has to do that now if deletes of this pass may still be queued.
		queued, err := r.job.Streams.MarkRechecks(ctx)
		if err == nil && (queued.Deferred || queued.Waiting) {
			err = r.Guard(ctx)
		}
		if err != nil {
			return err
		}
	}
	r.job.Metrics.Latency.Observe(time.Since(p.since).Seconds())
	r.job.NoteFanOut(ctx, p.published, fmt.Sprint("pass ", p.serial))
	return r.update(ctx, func(pending *store.FanOuts) bool {
		pending.End(p.serial)
		return true
	})
}

// refreshInstead asks for every document to be read again, because the links of a pass could not be followed to their roots.
func (r *rotation) refreshInstead(ctx context.Context, p *pass) error {
	if err := r.job.Env.Store.AskRefresh(ctx, r.job.View.ID(), p.since, p.removing); err != nil {
		return err
	}
	r.job.Notify(ctx, model.SearchFailed.Issue("every document is read again, because %v", p.err), fmt.Sprint(r.run.Epoch))
	return nil
}
