package sweep

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// conclude sets the final state of a sweep whose passes have ended, and then reports and records the sweep.
func (s *sweep) conclude(ctx context.Context) error {
	if s.staysOwed() {
		s.state.State = syncstatus.SweepHeld
		if s.state.Issue.Code == model.ReconcileIndexMissing {
			s.state.Issue = new(s.state.Issue.WithHint("Do as the message says. The sweep then runs by itself within %v, "+
				"or at once after `rootstream start`.", s.Agenda.HeldRetry()))
		}
	}
	if s.state.State == syncstatus.SweepRunning {
		s.state.State = syncstatus.SweepCompleted
	}
	if listedAll(s.state) && s.state.Issue == nil && !s.state.DryRun {
		s.Progress.Note(func(p *store.Progress) { p.Swept.Keyspaces = s.Run.KeyGeneration })
	}
	if s.state.Issue != nil {
		s.Job.Notify(ctx, *s.state.Issue, s.occasion())
	}
	s.Job.Log.Info().Str("trigger", string(s.state.Trigger)).Str("state", string(s.state.State)).Bool("dryRun", s.state.DryRun).
		Int64("roots", s.state.Roots).Int64("orphans", s.state.Orphans).Int64("deleted", s.state.Deleted).Msg("sweep ended")
	return s.record(ctx, s.state, s.hold)
}

// occasion names what a sweep's notification is sent once for. Refreshes may follow each other closely, so they share one.
func (s *sweep) occasion() string {
	switch {
	case s.state.Trigger != syncstatus.SweepToRefresh:
		return s.state.Started.String()
	case s.hold != nil:
		return "refresh " + s.hold.ID
	}
	return "refresh"
}

// staysOwed reports whether a sweep that ended with an issue is held, to be tried again. A rebuild is always held. A sweep that
// could not list the target is held if the entity itself may have left orphans there.
func (s *sweep) staysOwed() bool {
	switch {
	case s.state.Issue == nil:
		return false
	case s.state.Trigger == syncstatus.SweepToRebuild:
		return true
	case s.state.Issue.Code != model.ReconcileIndexMissing:
		return false
	case s.state.Trigger == syncstatus.SweepAfterSnapshot:
		return s.Progress.Read().Snapshot.Restarted || s.Run.Snapshot().Serial > 1
	}
	return s.state.Trigger != syncstatus.SweepByHand && s.state.Trigger != syncstatus.SweepOnSchedule
}

// listedAll reports whether a sweep has looked at every id in the target.
func listedAll(ended store.Sweep) bool {
	return ended.State == syncstatus.SweepCompleted && ended.Mode != syncstatus.SweepSourceMembers
}

// record stores a sweep's outcome, and which of the reasons for a sweep it has dealt with.
func (w Sweeper) record(ctx context.Context, ended store.Sweep, hold *store.Hold) error {
	if err := w.endRewrite(ctx, ended); err != nil {
		return err
	}
	ended.Finished = time.Now()
	return w.Progress.Record(ctx, func(p *store.Progress) {
		p.Sweep = ended
		if ended.Trigger == syncstatus.SweepByHand {
			p.Swept.Request = ended.Serial
		}
		if ended.Trigger == syncstatus.SweepToRefresh && ended.State != syncstatus.SweepInterrupted {
			p.Refresh.Ended = ended.Serial
		}
		if w.Agenda.ByHand(ended) {
			p.Swept.ByHand = ended
		}
		switch {
		case ended.Issue != nil && ended.State != syncstatus.SweepHeld && !ended.DryRun:
			p.Swept.Left = ended.Issue
		case listedAll(ended) && (!ended.DryRun || ended.Orphans == 0):
			p.Swept.Left = nil
		}
		switch {
		case ended.State == syncstatus.SweepHeld:
			p.Swept.Held = w.Job.View.NewFault(*ended.Issue)
			p.Swept.Held.Hold = hold
		case ended.State == syncstatus.SweepInterrupted:
		case ended.Trigger == syncstatus.SweepByHand && (ended.DryRun || !listedAll(ended)):
		case ended.Trigger == syncstatus.SweepToRefresh && ended.Mode == syncstatus.SweepSourceMembers:
			w.markAnswered(&p.Swept, ended) // It has looked for no orphans, so another sweep's hold stays.
		default:
			p.Swept.Held = nil // Either the held deletes are gone, or the held sweep will find them again.
			w.markAnswered(&p.Swept, ended)
		}
	})
}

// markAnswered records that the request which triggered a sweep has been dealt with.
func (w Sweeper) markAnswered(swept *store.Swept, ended store.Sweep) {
	switch ended.Trigger {
	case syncstatus.SweepAfterSnapshot:
		swept.Snapshot = ended.Serial
	case syncstatus.SweepToRebuild:
		swept.Rebuild = ended.Serial
	case syncstatus.SweepToRepair:
		swept.Repair = ended.Serial
	case syncstatus.SweepToRefresh:
		swept.Refresh = ended.Serial
	case syncstatus.SweepToCompare:
		swept.Comparison = ended.Serial
	case syncstatus.SweepToRewrite:
		swept.Rewrite = ended.Serial
	case syncstatus.SweepToReplace:
		swept.Replacement = ended.Serial
	case syncstatus.SweepForRespelling:
		swept.Respelling = ended.Serial
		swept.RespellingAfter = ended.Finished.Add(w.Agenda.PauseAfter(ended))
	case syncstatus.SweepOnSchedule:
		swept.Schedule = ended.Finished
		swept.Job = max(swept.Job, ended.Serial)
	}
}

// endRewrite records that the documents now match the entity's definition, unless another definition has been saved meanwhile.
func (w Sweeper) endRewrite(ctx context.Context, ended store.Sweep) error {
	if ended.Trigger != syncstatus.SweepToRewrite || ended.State == syncstatus.SweepHeld || ended.State == syncstatus.SweepInterrupted {
		return nil
	}
	_, err := w.Job.Env.Store.Entities.Update(ctx, w.Job.View.ID(), func(e *store.Entity) error {
		if e.Revision != ended.Serial || !e.ResyncDue() {
			return store.Unchanged
		}
		e.Apply(lifecycle.Rewritten{})
		return nil
	})
	return err
}

// DropRewrite ends a rewrite that was under way when a snapshot, or a start from now, took its place.
func (w Sweeper) DropRewrite(ctx context.Context) error {
	now := w.Progress.Read()
	last := now.Sweep
	if w.Agenda.OwesRewrite(&now) || last.Trigger != syncstatus.SweepToRewrite || last.State != syncstatus.SweepRunning {
		return nil
	}
	last.State = syncstatus.SweepInterrupted
	return w.record(ctx, last, nil)
}

// Interrupt marks the running sweep of a stopped entity as interrupted. It answers a pending request for a sweep in the same way.
func (w Sweeper) Interrupt(ctx context.Context) error {
	view, _ := w.Job.Now()
	now := w.Progress.Read()
	last, request := now.Sweep, view.Requests.Sweep
	begun := last.Trigger == syncstatus.SweepByHand && last.Serial == request.Serial
	if request.Serial > now.Swept.Request && !begun {
		last = agenda.Requested(request)
	} else if last.State != syncstatus.SweepRunning {
		return nil
	}
	last.State = syncstatus.SweepInterrupted
	return w.record(ctx, last, nil)
}
