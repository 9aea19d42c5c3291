package targetwatch

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/compare"
	"github.com/rootstream/rootstream/services/capture/fanout"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/requeue"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Sample looks a few roots up in the target, and checks that its server has not gone back in time.
//
// No server has a cheap way to show that all of a table's rows were deleted, or that one prefix of a bucket was purged. So the
// progress keeps a sample of roots that had a document. When documents of the sample are gone, the source is asked about their
// roots, which tells an ordinary delete from a loss.
type Sample struct {
	Job      *supervise.Job
	Run      *store.Run
	Reader   *assemble.Assembler
	Agenda   agenda.Agenda
	Progress *progress.Recorder
	Outbox   *outbox.Outbox
	// Log is nil for a snapshot-only entity.
	Log       *changelog.Follower
	FanOuts   *fanout.Runner
	Postponed *requeue.Postponed
	Marks     *Marks
}

// poll looks at the target once in each ack wait.
func (s *Sample) poll() periodic.Check {
	run := func(ctx context.Context) error {
		// Errors are ignored here, because the workers that read the source and write the target report them.
		limited, cancel := context.WithTimeout(ctx, lookTimeout(s.Job, s.Run))
		defer cancel()
		if loss, _ := s.look(limited, s.Marks.destination()); loss != "" {
			return s.Marks.lost(ctx, loss)
		}
		return nil
	}
	return periodic.Check{Run: run, Every: max(s.Job.Env.Bus.AckWait(), checkEvery), Delayed: true}
}

// lookTimeout returns the time limit for one check of the target. It allows one ack wait for each catch-up with the log, which is
// what a login needs if it cannot see how far the source has captured changes.
func lookTimeout(job *supervise.Job, run *store.Run) time.Duration {
	catchUps := compare.Looks + compare.Rounds(&run.Plan)
	return 30*time.Second + time.Duration(catchUps+1)*job.Env.Bus.AckWait()
}

// check returns a failure.TargetLoss if the sample shows a loss. It retries while the target is unreachable.
func (s *Sample) check(ctx context.Context, lazy *LazyDestination) error {
	var loss string
	err := s.Job.Reporter("target").Retry(ctx, func(ctx context.Context) (err error) {
		loss, err = s.look(ctx, lazy)
		if model.IsFatal(err) {
			return nil // The error concerns a table shape that is being changed. The next write deals with it.
		}
		return err
	})
	if err != nil || loss == "" {
		return err
	}
	return s.Marks.lost(ctx, loss)
}

// look returns a description of the loss if the target has lost documents. Otherwise it updates the sample.
func (s *Sample) look(ctx context.Context, lazy *LazyDestination) (loss string, err error) {
	err = lazy.Use(ctx, func(destination target.Destination) (err error) {
		loss, err = s.update(ctx, destination)
		return err
	})
	return loss, err
}

// fillOf returns a number that rises with every snapshot, rebuild and start from now. What was recorded about the target under an
// earlier number is no longer valid.
func fillOf(job *supervise.Job, run *store.Run) uint64 {
	return run.Snapshot().Serial + run.Rebuild().Serial + job.View.Entity.Starts().FromNow
}

func (s *Sample) update(ctx context.Context, destination target.Destination) (loss string, err error) {
	last := s.Progress.Read()
	state := last.Sample
	writes := last.Counters.Written + last.Counters.Deleted
	if fill := fillOf(s.Job, s.Run); state.Fill != fill {
		state = store.Sample{Fill: fill, Refilled: state.Refilled}
	}
	now, undone, err := PositionSince(ctx, destination, state.Position)
	if err != nil {
		return "", err
	}
	if undone {
		return "its server was restored, has failed over, has lost its last writes or is another one", nil
	}
	if now.History != "" && (state.Position.History == "" || writes != state.Writes) {
		state.Position = store.TargetPosition(now)
	}
	if s.targetShouldBeWhole() {
		roots := sampledRoots{Sample: s, state: &state, comparer: compare.Comparer{Job: s.Job, Reader: s.Reader, Destination: destination}}
		loss, err = roots.renew(ctx, lastPass(&last), writes != state.Writes)
		if err != nil {
			return "", err
		}
		state.Writes = writes
	}
	if store.Same(state, last.Sample) {
		return loss, nil
	}
	return loss, s.Progress.Record(ctx, func(p *store.Progress) { p.Sample = state })
}

// targetShouldBeWhole reports whether documents can be looked up, and none is known to be held back or still to be written.
func (s *Sample) targetShouldBeWhole() bool {
	view, _ := s.Job.Now()
	now := s.Progress.Read()
	return !s.Job.TargetKind().AppendOnly() && !view.Holding() && !s.Agenda.OwesWrites(view, now) && !agenda.OwesRefresh(view, &now)
}

// lastPass returns when the last pass ended. A pass is a snapshot, or a sweep that went through every root.
func lastPass(p *store.Progress) time.Time {
	if p.Sweep.MembersDone && !p.Sweep.DryRun {
		return latest(p.Snapshot.Finished, p.Sweep.Finished)
	}
	return p.Snapshot.Finished
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
