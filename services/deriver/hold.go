package deriver

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/orphan"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
)

// checkMassDelete handles a window that may have removed more roots than the limit. The window passes if few enough of
// them are really gone, or if an operator has released it. Otherwise it is held. The result says which ids may be
// deleted.
func (d *deriver) checkMassDelete(ctx context.Context, delivery *streams.Delivery, w *messages.Window) (idSet, error) {
	view, _ := d.job.Now()
	hold := store.Hold{ID: delivery.ID()}
	if last := store.HoldOf(view.Held); last != nil && last.ID == hold.ID {
		hold = *last
	}
	limit := d.deleteLimit(w)
	if release := view.Requests.Release; release.Covers(&hold) {
		if d.release.Serial == release.Serial {
			// The window was redelivered. Forget what its first delivery released, or the release would cover twice as many.
			d.released = nil
		}
		gone, deletes, err := d.count(ctx, w, hold.ID)
		if err != nil {
			return nil, err
		} else if deletes <= max(limit, release.MaxDeletes) {
			return gone, d.addReleased(ctx, release.Serial, d.orphans)
		}
		hold.Refused = release.Serial
		return nil, d.recount(ctx, delivery, w, hold)
	}

	// A held window is tried every few seconds, so this counts only up to the limit.
	gone, deletes, err := d.findGone(ctx, w, countOptions{limit: limit, except: []idSet{d.released}})
	switch {
	case err != nil:
		return nil, err
	case deletes <= limit:
		return gone, d.renewReleased(ctx, gone)
	case view.Holding() && hold.Deletes > 0:
		return nil, view.Held.Issue.Transient()
	}
	// The exact count can take long, so record the hold first.
	issue := model.MassDeleteHeld.Issue("a window of changes would delete more than %d documents, so none of it is applied", limit)
	hold.Deletes = 0
	if err := d.recordHold(ctx, delivery, issue, hold); err != nil {
		return nil, err
	}
	d.job.Notify(ctx, issue, delivery.ID())
	return nil, d.recount(ctx, delivery, w, hold)
}

// recount counts a hold's documents again and records the result. It returns the error that makes the window be
// retried.
func (d *deriver) recount(ctx context.Context, delivery *streams.Delivery, w *messages.Window, hold store.Hold) (err error) {
	d.orphansFor = ""
	if _, hold.Deletes, err = d.count(ctx, w, hold.ID); err != nil {
		return err
	}
	issue := model.MassDeleteHeld.Issue("%d documents have lost their roots, and the limit is %d, so a window of changes is held",
		hold.Deletes, d.deleteLimit(w))
	if err := d.recordHold(ctx, delivery, issue, hold); err != nil {
		return err
	}
	return issue.Transient()
}

// count returns a window's roots that are gone, and the number of documents that releasing it would delete.
//
// A read sees the source as it is now. So a window that only updated its roots may find them gone because of a later
// mass delete, and so may every other window in the backlog. The hold therefore counts every document that has lost its
// root, so that one release covers all those windows. The list is made once for each hold. Otherwise the ordinary
// deletes that queue behind the hold would raise the count above whatever the operator had confirmed.
func (d *deriver) count(ctx context.Context, w *messages.Window, holdID string) (idSet, int64, error) {
	if d.orphansFor != holdID {
		d.orphans = idSet{}
		if slices.ContainsFunc(w.Links, func(l messages.Links) bool { return len(l.Removing) > len(l.Deleted) }) {
			if err := d.listOrphans(ctx); err != nil {
				return nil, 0, err
			}
		}
		d.orphansFor = holdID
	}
	gone, others, err := d.findGone(ctx, w, countOptions{exact: true, except: []idSet{d.released, d.orphans}})
	return gone, int64(len(d.orphans)) + others, err
}

// listOrphans finds the documents that have no root and have not been released. It finds none in a target that cannot
// list its ids.
func (d *deriver) listOrphans(ctx context.Context) error {
	layout := d.reader.Layout
	destination, err := d.job.Destination(ctx, layout)
	if err != nil {
		return err
	}
	covered := d.job.Overlap.Covered(ctx, &layout.IDs)
	wanted := func(id string) bool {
		_, explained := layout.KeyOfID(id) // a window can only delete ids that a key renders
		return explained && covered(id) && !d.released.has(id)
	}
	finder := orphan.Finder{Reader: d.reader, Destination: destination, Throttle: d.throttle}
	err = finder.Each(ctx, layout.Prefix(), wanted, func(_ int, orphans []assemble.Ref) error {
		for _, ref := range orphans {
			d.orphans.add(ref.ID)
		}
		return nil
	})
	if model.HasCode(err, model.ReconcileIndexMissing) || model.HasCode(err, model.UnsupportedByConnector) {
		return nil
	}
	return err
}

// throttle limits the lookups of roots to the rate that is set for snapshots.
func (d *deriver) throttle(ctx context.Context, roots int) error {
	return d.job.Pace(ctx, time.Now(), roots)
}

func (d *deriver) recordHold(ctx context.Context, delivery *streams.Delivery, issue model.Issue, hold store.Hold) error {
	// A deriver that has lost its delivery must not hold a window that another deriver has already passed.
	if err := delivery.BeginEffect(ctx); err != nil {
		return err
	}
	fault := d.job.View.NewFault(issue)
	fault.Hold = &hold
	d.holding = true
	return d.job.Env.Store.Holds.Put(ctx, d.job.View.ID(), fault)
}

func (d *deriver) endHold(ctx context.Context) error {
	if view, _ := d.job.Now(); view.Held == nil && !d.holding {
		return nil
	}
	if err := d.job.Env.Store.Holds.Delete(ctx, d.job.View.ID()); err != nil {
		return err
	}
	d.holding, d.orphans = false, nil
	d.job.Log.Info().Msg("deletes are no longer held")
	return nil
}
