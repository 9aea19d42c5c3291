// Package snapshot copies every root of an entity, beside its live changes.
package snapshot

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// A Copier takes one entity's snapshots.
type Copier struct {
	Job      *supervise.Job
	Run      *store.Run
	Progress *progress.Recorder
	Pages    paging.Config
	Lister   listing.Lister
}

// Copy publishes every root key, page by page. A published page is durable, so after a crash Copy resumes behind the last page
// that it saved in the progress.
func (c Copier) Copy(ctx context.Context) error {
	state := c.Progress.Read().Snapshot
	if state.Serial != c.Run.Snapshot().Serial {
		state = c.begin(ctx)
	}
	note := func(p *store.Progress) { p.Snapshot = state }
	if err := c.Progress.Record(ctx, note); err != nil {
		return err
	}
	pager := c.Pages.NewPager(messages.FromSnapshot)
	err := pager.EachPage(ctx, state.After, func(keys []model.Key) error {
		if err := pager.Rewrite(ctx, keys); err != nil {
			return err
		}
		state.After = keys[len(keys)-1]
		state.Roots += int64(len(keys))
		c.Progress.Note(note)
		return nil
	})
	if err != nil {
		return err
	}
	if err := pager.Finish(ctx); err != nil {
		return err
	}
	if err := c.Job.Env.Store.Skipped.Revisited(ctx, c.Job.View.ID(), state.Started); err != nil {
		return err
	}
	state.After = ""
	state.Finished = time.Now()
	took := state.Finished.Sub(state.Started).Round(time.Millisecond)
	c.Job.Log.Info().Int64("roots", state.Roots).Stringer("took", took).Msg("snapshot finished")
	return c.Progress.Record(ctx, func(p *store.Progress) {
		p.Snapshot = state
		if !c.needsSweep(state) {
			p.Swept.Snapshot = state.Serial
			p.Swept.Held = nil
		}
	})
}

func (c Copier) begin(ctx context.Context) store.Snapshot {
	state := store.Snapshot{Serial: c.Run.Snapshot().Serial, Estimate: c.Run.Plan.Rows, Started: time.Now()}
	// The target of a table entity may hold rows which the source has lost.
	state.OverDocuments = c.Job.Definition().Table != nil && !c.Job.TargetKind().AppendOnly() && c.Lister.MayHaveDocuments(ctx)
	state.Restarted = c.Job.View.Entity.Starts().Serial > 1 // A restored entity counts as started once.
	c.Job.Log.Info().Msg("snapshot started")
	return state
}

// needsSweep reports whether a sweep must follow the snapshot. A Query entity needs one unless the snapshot has emptied its
// target. A table entity needs one after a gap, or if its target already held documents, but never on a feed.
func (c Copier) needsSweep(ended store.Snapshot) bool {
	if c.Job.Definition().Table != nil {
		return (c.Run.Snapshot().AfterGap || ended.OverDocuments) && !c.Job.TargetKind().AppendOnly()
	}
	// A snapshot that the entity takes by itself does not empty the table.
	return !c.Job.TargetKind().RefillsTables || c.Run.Snapshot().AfterGap
}
