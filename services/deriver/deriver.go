// Package deriver turns windows into root keys, and sends each down its lane.
package deriver

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// Run derives the root keys of every running entity until ctx ends.
func Run(ctx context.Context, env *supervise.Env) error {
	return supervise.Follow(ctx, env, supervise.Service{Name: "deriver", Work: work})
}

// A deriver works on the windows and rechecks of one entity.
type deriver struct {
	job    *supervise.Job
	reader *assemble.Assembler
	// holding is set from the time when this deriver holds a window until a window passes the delete guard.
	holding bool
	// orphans are the documents without a root that a hold has counted, in addition to those of the held window. orphansFor is
	// the id of that hold.
	orphans    idSet
	orphansFor string
	// released are the documents whose deletion an operator has confirmed, so that later windows do not count them again. It is a
	// cache of the stored list, and the field release describes that list.
	released idSet
	release  store.Released
	// failed belongs to the window whose links are being followed. Rechecks have no links, and so never touch it.
	failed failedSearch
	// toldOfSearch is set once the operators have been notified of a failed search.
	toldOfSearch bool
	// direct says, for the JSON of each route that a window has had, whether the route is direct.
	direct map[string]bool
}

func work(ctx context.Context, job *supervise.Job) error {
	reader, err := job.Assembler(&job.View.Run.Plan)
	if err != nil {
		return err
	}
	d := &deriver{job: job, reader: reader, direct: map[string]bool{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return job.Streams.ConsumeWindows(ctx, job.Reporter("windows"), d.window)
	})
	for _, when := range streams.Whens {
		group.Go(func() error {
			return job.Streams.ConsumeRechecks(ctx, when, job.Reporter(string(when)), d.recheck)
		})
	}
	return group.Wait()
}

func (d *deriver) window(ctx context.Context, delivery *streams.Delivery, w *messages.Window) error {
	started := time.Now()
	d.failed = failedSearch{}
	roots, err := d.derive(ctx, delivery, w)
	if err != nil {
		return err
	}
	if len(w.Links) > 0 {
		d.job.Metrics.AffectedRoots.Add(float64(roots))
		d.job.Metrics.Derivation.Observe(time.Since(started).Seconds())
		d.job.NoteFanOut(ctx, roots, delivery.ID())
	}
	return nil
}

// recheck handles a batch of rechecks. It waits while the lanes are being drained. It also waits while the delete guard
// holds a window, because a recheck could apply a part of that window.
func (d *deriver) recheck(ctx context.Context, delivery *streams.Delivery, w *messages.Window) error {
	if _, err := d.job.Until(ctx, func(v store.View) bool { return v.Held == nil && !v.Run.AwaitsDrain() }); err != nil {
		return err
	}
	_, err := d.derive(ctx, delivery, w)
	return err
}

// derive publishes a window's roots and then its barrier. It returns the number of roots.
func (d *deriver) derive(ctx context.Context, delivery *streams.Delivery, w *messages.Window) (int, error) {
	admitted, err := d.job.Admit(ctx, w.Header)
	if err != nil {
		return 0, err
	}
	if !admitted {
		w = &messages.Window{Header: w.Header}
	}
	links := d.linksOf(w)
	passed, err := d.guard(ctx, delivery, links.rest)
	if err == nil && w.Origin == messages.FromFanOut && len(w.Links) > 0 {
		err = d.takeBack(ctx, delivery, w)
	}
	if err != nil {
		return 0, err
	}
	out := newLaneBatcher(d.job, &d.reader.Layout.IDs, w)
	if watch := d.watchSpellings(w); watch != nil {
		out.inspect = watch.inspect
	}
	linked := rootCollector{next: func(key model.Key, p permission) error {
		return out.add(ctx, p.grant(messages.Root{Key: string(key), ID: d.reader.Layout.ID(key)}))
	}}
	err = links.collect(ctx, passed, &linked)
	if err == nil {
		err = linked.flush()
	}
	if err == nil && len(w.Links) > 0 {
		err = d.refreshInstead(ctx)
	}
	for _, root := range w.Roots {
		if root.MayDelete && w.Origin == messages.FromRecheck && d.guarded() {
			root = deleteLater.grant(root) // the root may be gone because of a mass delete that the guard has not seen yet
		}
		if err == nil {
			err = out.add(ctx, root)
		}
	}
	if err != nil {
		return 0, err
	}
	return out.count, out.finish(ctx)
}

// removing calls page with the roots that the window's changes may have removed.
func (d *deriver) removing(ctx context.Context, w *messages.Window, page func([]model.Key) error) error {
	for _, links := range w.Links {
		if err := d.follow(ctx, links.Route, links.Removing, true, page); err != nil {
			return err
		}
	}
	return nil
}

// follow calls page with the roots that links lead to. removing says whether their changes may have removed roots. A search that
// fails is no error here: it is left for refreshInstead.
func (d *deriver) follow(ctx context.Context, route string, links []string, removing bool, page func([]model.Key) error) error {
	var pageErr error
	err := d.reader.Linked(ctx, route, links, func(keys []model.Key) error {
		pageErr = page(keys)
		return pageErr
	})
	if pageErr != nil {
		return pageErr
	}
	if errors.Is(err, source.ErrSearchFailed) {
		d.failed = failedSearch{err: err, removing: removing || d.failed.removing}
		return nil
	}
	return model.Blame(model.SourceUnavailable, err)
}
