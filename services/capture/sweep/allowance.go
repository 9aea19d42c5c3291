package sweep

import (
	"context"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// An allowance is how many documents a sweep may delete.
type allowance struct {
	limited bool
	most    int64
	// confirmed is set when a person gave the number, which then covers the whole sweep. The delete guard's limit covers one listing.
	confirmed bool
	// release is the serial of the release that granted this allowance, or 0.
	release uint64
}

func (s *sweep) allowance() allowance {
	view, _ := s.Job.Now()
	released := agenda.Released(view, new(s.Progress.Read()))
	if s.Agenda.ByHand(s.state) {
		most := view.Requests.RebuildDeletes
		if s.state.Trigger == syncstatus.SweepByHand {
			most = view.Requests.Sweep.MaxDeletes
		}
		if most == nil {
			return allowance{}
		}
		if s.state.Trigger == syncstatus.SweepByHand || !released {
			return allowance{limited: true, most: *most, confirmed: true}
		}
	}
	if released {
		release := view.Requests.Release
		return allowance{limited: true, most: release.MaxDeletes, confirmed: true, release: release.Serial}
	}
	limit := int64(s.Reader.Options.DeleteLimit())
	return allowance{limited: limit > 0, most: limit}
}

// refuse ends a sweep that would delete more documents than it is allowed to. A sweep that a person started with a sweep request
// fails. Any other sweep, including a rebuild, is held.
func (s *sweep) refuse(allowed allowance, deletes int64) {
	if s.state.Trigger == syncstatus.SweepByHand {
		s.state.State = syncstatus.SweepFailed
		s.state.Issue = new(listing.TooManyDeletes("sweep", deletes, allowed.most, s.state.Deleted))
		return
	}
	hold := store.Hold{ID: store.NewID()}
	if last := store.HoldOf(s.Progress.Read().Swept.Held); last != nil {
		hold = *last
	}
	hold.Deletes = deletes
	hold.Refused = max(hold.Refused, allowed.release)
	s.hold = &hold
	s.state.State = syncstatus.SweepHeld
	s.state.Issue = new(model.MassDeleteHeld.Issue("a sweep would delete %d documents, and the limit is %d, so it is held",
		deletes, allowed.most))
}

// deleteWithheld deletes the orphans of a whole listing if the allowance covers them, and reports whether it did. found is their
// number, and withheld holds up to listing.MaxWithheld of them.
func (s *sweep) deleteWithheld(ctx context.Context, allowed allowance, withheld map[string]assemble.Ref, found int64) (bool, error) {
	room := allowed.most
	if allowed.confirmed {
		room -= s.state.Deleted
	}
	whole := found == int64(len(withheld))
	if found > room && whole && (s.Agenda.ByHand(s.state) || s.state.Trigger == syncstatus.SweepToRefresh) {
		// On a busy source, some orphans belong to rows that were deleted a moment ago. The log's changes will remove them, so
		// they do not count.
		lasting, err := s.lasting(ctx, slices.Collect(maps.Keys(withheld)))
		if err != nil {
			return false, err
		}
		all := withheld
		withheld = map[string]assemble.Ref{}
		for _, id := range lasting {
			withheld[id] = all[id]
		}
		s.state.Orphans -= found - int64(len(lasting))
		found = int64(len(lasting))
	}
	if found > room {
		s.refuse(allowed, s.state.Deleted+found)
		return false, nil
	}
	if found > 0 && s.Log != nil {
		// These orphans may be the first part of a mass delete. Publish the log first, so that their deletes queue behind its
		// window.
		if err := s.pager.UnlessStuck(ctx, s.Log.PublishCommitted); err != nil {
			return false, err
		}
		if err := s.pager.WhileMoving(ctx, s.FanOuts.Guard); err != nil {
			return false, err
		}
	}
	if whole {
		return true, s.delete(ctx, slices.Collect(maps.Values(withheld)))
	}
	// The orphans were too many to keep in memory, so list them again.
	quota := listing.Quota{Left: room}
	err := s.Lister.EachOrphan(ctx, s.pager.Throttle, func(_ int, orphans []assemble.Ref) error {
		own, _, err := s.deletable(ctx, orphans)
		if err != nil {
			return err
		}
		return s.delete(ctx, quota.Take(own))
	})
	if quota.Beyond > 0 {
		s.refuse(allowed, s.state.Deleted+quota.Beyond)
	}
	return quota.Beyond == 0, err
}
