package deriver

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// releaseLife is how many ack waits a release stays valid after its last use. It normally ends sooner, when the
// deferred deletes of the released window arrive.
const releaseLife = 10

// reviewReleased ends a release that is used up or has expired. Otherwise it removes from the release the roots that
// this window has brought back, so that the release cannot cover a second mass delete of them.
func (d *deriver) reviewReleased(ctx context.Context, w *messages.Window) error {
	if err := d.loadReleased(ctx); err != nil || d.release.Version == "" {
		return err
	}
	// Deferred deletes are queued behind the mass delete, so when they arrive the release is used up.
	if w.Origin == messages.FromDeferred || time.Now().After(d.release.Until) {
		return d.saveReleased(ctx, store.Released{}, nil)
	}
	back := idSet{}
	findLive := func(keys []model.Key) error {
		var refs []assemble.Ref
		for _, key := range keys {
			if id := d.reader.Layout.ID(key); d.released.has(id) {
				refs = append(refs, assemble.Ref{Key: key, ID: id})
			}
		}
		found, err := d.reader.Find(ctx, refs)
		for i := range found {
			if found[i] != "" {
				back.add(refs[i].ID)
			}
		}
		return model.Blame(model.SourceUnavailable, err)
	}
	for _, links := range w.Links {
		if err := d.follow(ctx, links.Route, slices.Concat(links.Keeping, links.Removing), false, findLive); err != nil {
			return err
		}
	}
	if len(back) == 0 {
		return nil
	}
	left := maps.Clone(d.released)
	for hash := range back {
		delete(left, hash)
	}
	return d.saveReleased(ctx, d.release, left)
}

// loadReleased refreshes the cached release, since another deriver may have handled the last window.
func (d *deriver) loadReleased(ctx context.Context) error {
	view, _ := d.job.Now()
	if view.Held == nil && view.Requests.Released.Version == "" && d.release.Version == "" {
		return nil
	}
	records := d.job.Env.Store
	requests, _, err := records.Requests.GetOrZero(ctx, view.ID()) // The view may be a moment behind.
	if err != nil {
		return err
	}
	if requests.Released.Version != d.release.Version {
		var ids []uint64
		if requests.Released.Version != "" {
			if ids, err = records.LoadReleased(ctx, view.ID()); err != nil {
				return err
			}
		}
		d.released = make(idSet, len(ids))
		for _, hash := range ids {
			d.released[hash] = struct{}{}
		}
	}
	d.release = requests.Released
	return nil
}

// addReleased lets later windows delete the documents that a release has counted.
func (d *deriver) addReleased(ctx context.Context, serial uint64, counted idSet) error {
	if len(counted) == 0 {
		return nil
	}
	all := maps.Clone(counted)
	maps.Copy(all, d.released)
	return d.saveReleased(ctx, store.Released{Serial: serial, Until: d.releaseEnd()}, all)
}

// renewReleased extends the release if it covered any of the gone roots of a window that has just passed.
func (d *deriver) renewReleased(ctx context.Context, gone idSet) error {
	for hash := range gone {
		if _, used := d.released[hash]; used {
			renewed := d.release
			renewed.Until = d.releaseEnd()
			return d.recordRelease(ctx, renewed)
		}
	}
	return nil
}

func (d *deriver) releaseEnd() time.Time {
	return time.Now().Add(releaseLife * d.job.Env.Bus.AckWait())
}

// saveReleased stores the documents that a release covers. With none, the release ends.
func (d *deriver) saveReleased(ctx context.Context, release store.Released, ids idSet) error {
	if err := d.job.Env.Store.SaveReleased(ctx, d.job.View.ID(), slices.Collect(maps.Keys(ids))); err != nil {
		return err
	}
	release.Version = store.NewID()
	if len(ids) == 0 {
		release = store.Released{}
	}
	if err := d.recordRelease(ctx, release); err != nil {
		return err
	}
	d.released = ids
	return nil
}

func (d *deriver) recordRelease(ctx context.Context, release store.Released) error {
	_, err := d.job.Env.Store.Requests.Upsert(ctx, d.job.View.ID(), func(r *store.Requests) error {
		r.Released = release
		return nil
	})
	if err == nil {
		d.release = release
	}
	return err
}
