// Package verify compares every document with the source, reports those that differ, and has them repaired if that is asked.
package verify

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/compare"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/fanout"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// suspectsAtOnce is how many differences gather before they are looked at again.
const suspectsAtOnce = 5_000

// A Verifier runs one entity's verifications.
type Verifier struct {
	Job      *supervise.Job
	Run      *store.Run
	Reader   *assemble.Assembler
	Progress *progress.Recorder
	// Log is nil for an entity that follows no changes.
	Log    *changelog.Follower
	Pages  paging.Config
	Lister listing.Lister
	// FanOuts is nil for an entity that is not running.
	FanOuts *fanout.Runner
	// Refresh runs the refresh that is owed.
	Refresh func(context.Context) error
}

// A verification holds the state of one running verification. It works on one page of roots at a time.
type verification struct {
	Verifier
	pager    *paging.Pager
	comparer compare.Comparer
	state    store.Verification
	// suspects are the documents that differed at their last comparison. Their updates may simply not have arrived yet.
	suspects []compare.Finding
	// If maxDeletes is set, a repair collects the orphans in withheld, and deletes none until it knows their number.
	maxDeletes *int64
	withheld   []assemble.Ref
	// refreshes counts the refreshes that the verification has paused for.
	refreshes int
	// fanOutPauses counts how often it has paused for pending fan-outs.
	fanOutPauses int
}

// Verify runs the requested verification. After a restart it begins again, since its counts must come from a single pass.
func (r Verifier) Verify(ctx context.Context, request store.VerifyRequest) error {
	v := &verification{
		Verifier: r, pager: r.Pages.NewPager(messages.FromSweep),
		state: store.Verification{Serial: request.Serial, Repair: request.Repair && r.Pages.CanPublish(), Started: time.Now()},
	}
	if v.state.Repair {
		v.maxDeletes = request.MaxDeletes
	}
	if last := r.Progress.Read().Verify; last.Serial == request.Serial {
		v.state.Deleted = last.Deleted // a restart does not renew the limit
	}
	if err := r.Progress.Record(ctx, v.note); err != nil {
		return err
	}
	// A verification itself changes nothing, so an error that would otherwise stop the entity only ends the verification.
	if err := v.makePasses(ctx); model.IsFatal(err) || failure.EndsTask(err) {
		v.state.Issue = new(model.IssueOf(err, model.Retrying))
	} else if err != nil {
		return err
	}
	v.state.Finished = time.Now()
	return r.Progress.Record(ctx, v.note)
}

func (v *verification) note(p *store.Progress) { p.Verify = v.state }

func (v *verification) makePasses(ctx context.Context) error {
	if !v.Pages.CanPublish() && v.Run.Revision != v.Job.View.Entity.Revision {
		return model.ResyncDue.Issue("the entity has changed since it last ran, so there is no plan to compare by").
			WithHint("Start it, and verify again.").Fatal()
	}
	destination, err := v.Job.Destination(ctx, v.Reader.Layout)
	if err != nil {
		return err
	}
	v.comparer = compare.Comparer{Job: v.Job, Reader: v.Reader, Destination: destination}
	if err := v.countKeyless(ctx); err != nil {
		return err
	}
	if err := v.compareRoots(ctx); err != nil {
		return err
	}
	if err := v.findOrphans(ctx); err != nil {
		return err
	}
	if v.maxDeletes != nil {
		if err := v.deleteOrphans(ctx); err != nil {
			return err
		}
	}
	if v.state.Repair {
		return v.pager.Finish(ctx)
	}
	return nil
}

// countKeyless counts the rows without a usable key, which appear in no page.
func (v *verification) countKeyless(ctx context.Context) (err error) {
	v.state.Unbuildable, err = v.Reader.NullKeys(ctx)
	if err != nil {
		return failure.OfSource(err)
	}
	unreadable, err := v.Reader.UnreadableKeys(ctx)
	if err != nil {
		return failure.OfSource(err)
	}
	v.state.Unbuildable += unreadable
	v.state.Checked = v.state.Unbuildable
	return nil
}

// compareRoots finds the documents that are missing or stale.
func (v *verification) compareRoots(ctx context.Context) error {
	err := v.pager.EachPage(ctx, "", func(keys []model.Key) error {
		refs := lists.Map(keys, func(key model.Key) assemble.Ref { return assemble.Ref{Key: key, ID: v.Reader.Layout.ID(key)} })
		findings, unbuildable, err := v.comparer.Look(ctx, refs)
		if err != nil {
			return err
		}
		v.state.Checked += int64(len(keys))
		v.state.Unbuildable += int64(unbuildable)
		// If a root was deleted after its key was read, findOrphans deals with its document.
		return v.suspect(ctx, slices.DeleteFunc(findings, func(f compare.Finding) bool { return f.Kind == syncstatus.Orphaned }))
	})
	if err != nil {
		return err
	}
	return v.judge(ctx)
}

func (v *verification) findOrphans(ctx context.Context) error {
	orphaned := func(ref assemble.Ref) compare.Finding { return compare.Finding{Ref: ref, Kind: syncstatus.Orphaned} }
	err := v.Lister.EachOrphan(ctx, v.pager.Throttle, func(_ int, orphans []assemble.Ref) error {
		return v.suspect(ctx, lists.Map(orphans, orphaned))
	})
	if err != nil {
		return err
	}
	return v.judge(ctx)
}
