package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/orphan"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// maxSuspects is how many orphans are looked at again before they are reported.
const maxSuspects = 10_000

// deleteOrphans asks for the deletion of the documents whose id belongs to no existing root. A listing cannot be resumed, so
// after a restart this pass begins again. With a limit, nothing is deleted until the whole listing is known to be within it.
func (s *sweep) deleteOrphans(ctx context.Context) error {
	if err := s.loadDeferred(ctx); err != nil {
		return err
	}
	allowed := s.allowance()
	s.state.Listed = 0
	s.state.Orphans = s.state.Deleted
	s.state.Examples = nil
	withheld := map[string]assemble.Ref{}
	// left counts the orphans that are reported but not deleted. suspects holds the first maxSuspects of them.
	var left int64
	var suspects []string
	err := s.Lister.EachOrphan(ctx, s.pager.Throttle, func(listed int, orphans []assemble.Ref) error {
		defer s.Progress.Note(s.note)
		s.state.Listed += int64(listed)
		orphans = slices.DeleteFunc(orphans, func(ref assemble.Ref) bool {
			_, again := withheld[ref.ID]
			return again
		})
		s.state.Orphans += int64(len(orphans))
		s.state.Examples = appendUpTo(slices.Clip(s.state.Examples), listing.IDs(orphans), listing.MaxExamples)
		if s.state.DryRun {
			suspects = appendUpTo(suspects, listing.IDs(orphans), maxSuspects)
			return nil
		}
		own, others, err := s.deletable(ctx, orphans)
		if err != nil {
			return err
		}
		left += int64(len(others))
		suspects = appendUpTo(suspects, listing.IDs(others), maxSuspects)
		if !allowed.limited {
			return s.delete(ctx, own)
		}
		for _, ref := range own {
			if len(withheld) < listing.MaxWithheld {
				withheld[ref.ID] = ref
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if s.state.DryRun {
		return s.discountExpiring(ctx, suspects)
	}
	if len(withheld) > 0 {
		deleted, err := s.deleteWithheld(ctx, allowed, withheld, s.state.Orphans-left-s.state.Deleted)
		if err != nil || !deleted {
			return err
		}
	}
	return s.reportLeft(ctx, left, suspects)
}

// deletable separates the orphans that the sweep may delete from the others. A sweep that a person asked for may delete them all.
func (s *sweep) deletable(ctx context.Context, orphans []assemble.Ref) (own, others []assemble.Ref, err error) {
	if s.Agenda.ByHand(s.state) {
		return orphans, nil, nil
	}
	return s.Lister.Own(ctx, orphans, s.deferred)
}

// reportLeft sets the sweep's issue if it has left orphans undeleted. left is their number, and suspects holds the first of their
// ids.
func (s *sweep) reportLeft(ctx context.Context, left int64, suspects []string) error {
	if left > 0 && left == int64(len(suspects)) {
		lasting, err := s.lasting(ctx, suspects)
		if err != nil {
			return err
		}
		s.state.Orphans -= left - int64(len(lasting))
		s.state.Examples = appendUpTo(nil, lasting, listing.MaxExamples)
		left = int64(len(lasting))
	}
	if left > 0 {
		s.state.Issue = new(model.OrphansFound.
			Issue("%d documents have no root in the source, and were left alone since they may be somebody else's", left))
	}
	return nil
}

// discountExpiring corrects a dry run's count for the roots that the passing of time has just removed, whose deletes are on their way.
// suspects holds the first of the orphans' ids. Nothing is on its way while a window is held.
func (s *sweep) discountExpiring(ctx context.Context, suspects []string) error {
	view, _ := s.Job.Now()
	if s.Run.Plan.Clock == nil || view.Holding() || len(suspects) == 0 || s.state.Orphans > int64(len(suspects)) {
		return nil
	}
	lasting, err := s.lasting(ctx, suspects)
	if err != nil {
		return err
	}
	s.state.Orphans = int64(len(lasting))
	s.state.Examples = appendUpTo(nil, lasting, listing.MaxExamples)
	return nil
}

// appendUpTo appends ids to list until its length reaches most.
func appendUpTo(list, ids []string, most int) []string {
	return append(list, ids[:min(len(ids), most-len(list))]...)
}

// lasting returns the suspects that are still orphans once the changes in flight have reached the target. The other suspects
// belong to rows that have just been deleted, and counting them would hold the rebuild of a busy table for ever.
func (s *sweep) lasting(ctx context.Context, suspects []string) ([]string, error) {
	if s.Log == nil {
		return suspects, nil
	}
	err := s.pager.UnlessStuck(ctx, s.Log.CatchUp)
	if errors.Is(err, paging.ErrStuck) || model.HasCode(err, model.ScanNotVisible) {
		return suspects, nil // catching up is not possible, so all the suspects count
	}
	if err != nil {
		return nil, err
	}
	if err := s.pager.WhileMoving(ctx, s.FanOuts.Await); err != nil {
		return nil, err
	}
	if err := s.pager.Finish(ctx); err != nil {
		return nil, err
	}
	destination, err := s.Job.Destination(ctx, s.Reader.Layout)
	if err != nil {
		return nil, err
	}
	var left []string
	for ids := range slices.Chunk(suspects, s.pager.PageSize()) {
		orphans, err := orphan.Finder{Reader: s.Reader, Destination: destination}.Among(ctx, ids)
		if err != nil {
			return nil, err
		}
		left = append(left, listing.IDs(orphans)...)
	}
	return left, nil
}

func (s *sweep) delete(ctx context.Context, orphans []assemble.Ref) error {
	return s.pager.Delete(ctx, orphans, func(count int) {
		s.state.Deleted += int64(count)
		s.Progress.Note(s.note)
	})
}

// loadDeferred reads which deferred deletes have been handed to the sweep.
func (s *sweep) loadDeferred(ctx context.Context) error {
	if s.Reader.Layout.Prefix() != "" || s.state.DryRun {
		return nil
	}
	switch s.state.Trigger {
	case syncstatus.SweepToRebuild, syncstatus.SweepAfterSnapshot, syncstatus.SweepToCompare, syncstatus.SweepToRefresh:
		// Deferred deletes from before the gap or the listing may still be in the queues, so wait for them.
		if err := s.pager.Finish(ctx); err != nil {
			return err
		}
	}
	noted, _, err := s.Job.Env.Store.Deferred.GetOrZero(ctx, s.Job.View.ID())
	if err == nil && noted.KeyGeneration == s.Run.KeyGeneration {
		s.deferred = noted.IDs
	}
	return err
}

// forgetDeferred removes the deferred deletes that this sweep has dealt with from the store. Somebody else may use their ids from
// now on.
func (s *sweep) forgetDeferred(ctx context.Context) error {
	if len(s.deferred) == 0 {
		return nil
	}
	_, err := s.Job.Env.Store.Deferred.Upsert(ctx, s.Job.View.ID(), func(noted *store.Deferred) error {
		maps.DeleteFunc(noted.IDs, func(id uint64, _ bool) bool { return s.deferred[id] })
		return nil
	})
	return err
}
