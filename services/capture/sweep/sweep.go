// Package sweep reconciles a target with its source: it has every root written again, and the orphans deleted.
// It changes no document itself. It publishes roots, which are read again before anything is written or deleted.
package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/compare"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/fanout"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// A Sweeper runs one entity's sweeps.
type Sweeper struct {
	Job      *supervise.Job
	Run      *store.Run
	Reader   *assemble.Assembler
	Agenda   agenda.Agenda
	Progress *progress.Recorder
	// Log is nil for an entity that follows no changes.
	Log    *changelog.Follower
	Pages  paging.Config
	Lister listing.Lister
	// FanOuts is nil for an entity that is not running.
	FanOuts *fanout.Runner
}

// A sweep holds the state of one running sweep.
type sweep struct {
	Sweeper
	pager *paging.Pager
	state store.Sweep
	// hold is set if the sweep is held because it would delete too many documents.
	hold *store.Hold
	// deferred has the hashed ids whose deletes were handed to the sweep.
	deferred map[uint64]bool
}

// errSuperseded ends a comparison because a later one, which covers it, has been asked for.
var errSuperseded = errors.New("another comparison has been asked for")

// Sweep runs a new sweep, or goes on with one that has been begun.
func (w Sweeper) Sweep(ctx context.Context, state store.Sweep) error {
	if state.Started.IsZero() {
		state.Started = time.Now()
		state.Generation = w.Run.Generation
	}
	state.State = syncstatus.SweepRunning
	state.Issue = nil
	state.Finished = time.Time{}
	s := &sweep{Sweeper: w, pager: w.Pages.NewPager(messages.FromSweep), state: state}
	if err := w.Progress.Record(ctx, s.note); err != nil {
		return err
	}
	err := s.makePasses(ctx)
	switch {
	case errors.Is(err, errSuperseded):
		s.state.State = syncstatus.SweepInterrupted
	case failure.EndsTask(err):
		s.state.State = syncstatus.SweepFailed
		s.state.Issue = new(model.IssueOf(err, model.Retrying))
	case err != nil:
		return err
	}
	return s.conclude(ctx)
}

// SweepRespelled deletes the documents that are stored under the old spellings of keys, and so answers the respelling requests up
// to serial. It first waits for the work under way to reach the target, since that work may still write an old id.
func (w Sweeper) SweepRespelled(ctx context.Context, serial uint64) error {
	if err := w.Pages.NewPager(messages.FromSweep).Finish(ctx); err != nil {
		return err
	}
	return w.Sweep(ctx, store.Sweep{Trigger: syncstatus.SweepForRespelling, Serial: serial, Mode: syncstatus.SweepTargetIDs})
}

func (s *sweep) note(p *store.Progress) { p.Sweep = s.state }

// makePasses makes the passes that the sweep's mode has, and waits for their pages to be in the target.
func (s *sweep) makePasses(ctx context.Context) error {
	if s.state.Mode != syncstatus.SweepTargetIDs && !s.state.MembersDone {
		if err := s.rewriteRoots(ctx); err != nil {
			return err
		}
	}
	if s.state.Mode != syncstatus.SweepSourceMembers {
		if err := s.deleteOrphans(ctx); err != nil {
			return err
		}
	}
	if s.state.Trigger == syncstatus.SweepForRespelling && s.state.State == syncstatus.SweepRunning && s.state.Deleted > 0 {
		// List the target again. If a key went back to its old spelling during the first pass, its old document was still there,
		// so the deriver asked for no further sweep.
		s.state.Issue = nil
		if err := s.pager.Finish(ctx); err != nil {
			return err
		}
		if err := s.deleteOrphans(ctx); err != nil {
			return err
		}
	}
	if s.state.DryRun {
		return nil // A dry run has published nothing, and must be able to end while a window is held.
	}
	if err := s.pager.Finish(ctx); err != nil {
		return err
	}
	if s.state.State == syncstatus.SweepRunning {
		if err := s.forgetDeferred(ctx); err != nil {
			return err
		}
	}
	if s.state.MembersDone && s.state.Trigger != syncstatus.SweepToCompare {
		return s.Job.Env.Store.Skipped.Revisited(ctx, s.Job.View.ID(), s.state.Started)
	}
	return nil
}

// rewriteRoots publishes the source's roots to be written again. A comparison publishes only the roots whose documents differ.
func (s *sweep) rewriteRoots(ctx context.Context) error {
	if s.state.Trigger == syncstatus.SweepToCompare {
		// A document that was read before the table's rewrite must not arrive after it has been compared.
		if err := s.pager.Finish(ctx); err != nil {
			return err
		}
	}
	err := s.pager.EachPage(ctx, s.state.After, func(keys []model.Key) error {
		roots, err := s.toRewrite(ctx, keys)
		if err != nil {
			return err
		}
		if !s.state.DryRun && len(roots) > 0 {
			if err := s.pager.Rewrite(ctx, roots); err != nil {
				return err
			}
		}
		s.state.After = keys[len(keys)-1]
		s.state.Roots += int64(len(roots))
		s.Progress.Note(s.note)
		return nil
	})
	if err != nil {
		return err
	}
	s.state.After = ""
	s.state.MembersDone = true
	return s.Progress.Record(ctx, s.note)
}

// toRewrite picks the roots of a page that the sweep has to write again. Most sweeps take them all. A comparison, which looks for
// values that a table rewrite changed without logging them, takes only the roots that differ. A feed cannot be read back, so it
// gets all roots in a comparison too.
func (s *sweep) toRewrite(ctx context.Context, keys []model.Key) ([]model.Key, error) {
	if s.state.Trigger != syncstatus.SweepToCompare {
		return keys, nil
	}
	comparison := s.Progress.Read().Comparison
	if comparison.Serial != s.state.Serial {
		return nil, errSuperseded
	}
	if s.Job.TargetKind().AppendOnly() {
		return keys, nil
	}
	destination, err := s.Job.Destination(ctx, s.Reader.Layout)
	if err != nil {
		return nil, err
	}
	return compare.Comparer{Job: s.Job, Reader: s.Reader, Destination: destination}.Differing(ctx, comparison.Doubt, keys)
}
