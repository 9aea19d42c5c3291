package verify

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/compare"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// suspect collects findings, and judges them once there are suspectsAtOnce of them.
func (v *verification) suspect(ctx context.Context, findings []compare.Finding) error {
	v.Progress.Note(v.note)
	v.suspects = append(v.suspects, findings...)
	if len(v.suspects) < suspectsAtOnce {
		return nil
	}
	return v.judge(ctx)
}

// judge reports the suspects that really differ. While changes flow, a document may differ only because its update is still on
// its way. So judge flushes the lanes and compares the document again. A difference counts only if the log shows no change to the
// root from before the flush until after that comparison. Getting the same result twice would not be enough, since a value can
// change and change back.
func (v *verification) judge(ctx context.Context) error {
	suspects := v.suspects
	v.suspects = nil
	if view, _ := v.Job.Now(); !v.Pages.CanPublish() || view.Holding() {
		return v.report(ctx, suspects) // nothing is on its way to the target
	}
	for range compare.Looks {
		if len(suspects) == 0 {
			return nil
		}
		if err := v.letRefreshPass(ctx); err != nil {
			return err
		}
		certain, changed, err := v.lookAgain(ctx, suspects)
		if err != nil {
			return err
		}
		if err := v.report(ctx, certain); err != nil {
			return err
		}
		suspects = changed
	}
	v.state.Unsettled += int64(len(suspects))
	return nil
}

// letRefreshPass runs a refresh that has been asked for, since no difference is certain until that has ended. It does so only a few
// times, so that a verification also ends while such requests keep coming.
func (v *verification) letRefreshPass(ctx context.Context) error {
	if err := v.Job.Env.Mirror.Sync(ctx); err != nil {
		return err
	}
	view, _ := v.Job.Now()
	if view.Requests.Refresh.Serial <= v.Progress.Read().Refresh.Ended || v.refreshes == compare.Looks {
		return nil
	}
	v.refreshes++
	return v.Refresh(ctx)
}

// lookAgain flushes the lanes, and returns the suspects that still differ. It separates the certain differences from those whose
// roots have changed meanwhile.
func (v *verification) lookAgain(ctx context.Context, suspects []compare.Finding) (certain, changed []compare.Finding, err error) {
	changes, stop := compare.WatchChanges(v.Log, v.Reader, &v.Run.Plan)
	defer stop()
	if v.Log != nil {
		if err := v.Log.CatchUp(ctx); err != nil {
			return nil, nil, err
		}
	}
	if err := v.pager.WhileMoving(ctx, func(ctx context.Context) error { return v.allowForFanOuts(ctx, changes) }); err != nil {
		return nil, nil, err
	}
	if err := v.pager.Finish(ctx); err != nil {
		return nil, nil, err
	}
	findings, _, err := v.comparer.Look(ctx, compare.Refs(suspects))
	if err != nil {
		return nil, nil, err
	}
	return changes.Part(ctx, findings)
}

// allowForFanOuts waits for the pending fan-outs. It does so only a few times, so that a verification also ends while their rows keep
// changing. After that it counts their roots as changed.
func (v *verification) allowForFanOuts(ctx context.Context, changes *compare.Changes) error {
	pending, err := v.FanOuts.Pending(ctx)
	switch {
	case err != nil || pending.Len() == 0:
		return err
	case v.fanOutPauses == compare.Looks:
		changes.AddFanOuts(pending)
		return nil
	}
	v.fanOutPauses++
	return v.FanOuts.Await(ctx)
}

// report counts differences that are certain, and has them repaired if that was asked.
func (v *verification) report(ctx context.Context, findings []compare.Finding) error {
	var roots []messages.Root
	for _, f := range findings {
		v.count(f)
		if f.Kind != syncstatus.Orphaned || v.maxDeletes == nil {
			roots = append(roots, messages.Root{Key: string(f.Key), ID: f.ID, MayDelete: f.Kind == syncstatus.Orphaned})
		} else if len(v.withheld) < listing.MaxWithheld {
			v.withheld = append(v.withheld, f.Ref)
		}
	}
	v.Progress.Note(v.note)
	if !v.state.Repair || len(roots) == 0 {
		return nil
	}
	return v.pager.Publish(ctx, roots)
}

// count adds a difference to the result, and keeps the first few of each kind as examples.
func (v *verification) count(f compare.Finding) {
	switch f.Kind {
	case syncstatus.Missing:
		v.state.Missing++
	case syncstatus.Stale:
		v.state.Stale++
	case syncstatus.Orphaned:
		v.state.Orphaned++
	}
	shown := 0
	for _, example := range v.state.Examples {
		if example.Kind == f.Kind {
			shown++
		}
	}
	if shown < listing.MaxExamples {
		v.state.Examples = append(slices.Clip(v.state.Examples), syncstatus.Difference{Kind: f.Kind, ID: f.ID, Fields: f.Fields})
	}
}

// deleteOrphans ends a repair with a limit. It deletes the orphans that were found, unless they are too many.
func (v *verification) deleteOrphans(ctx context.Context) (err error) {
	sent := func(count int) {
		v.state.Deleted += int64(count)
		v.Progress.Note(v.note)
	}
	quota := listing.Quota{Left: *v.maxDeletes - v.state.Deleted}
	switch {
	case v.state.Orphaned > quota.Left:
		quota.Beyond = v.state.Orphaned
	case v.state.Orphaned > int64(len(v.withheld)):
		// The orphans were too many to keep in memory, so list them again.
		err = v.Lister.EachOrphan(ctx, v.pager.Throttle, func(_ int, orphans []assemble.Ref) error {
			return v.pager.Delete(ctx, quota.Take(orphans), sent)
		})
	default:
		err = v.pager.Delete(ctx, v.withheld, sent)
	}
	if quota.Beyond > 0 {
		v.state.Issue = new(listing.TooManyDeletes("repair", v.state.Deleted+quota.Beyond, *v.maxDeletes, v.state.Deleted))
	}
	return err
}
