package targetwatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/internal/target"
)

// Marks compares the target's mark with the one in the run.
type Marks struct {
	Job      *supervise.Job
	Reader   *assemble.Assembler
	Progress *progress.Recorder
	Outbox   *outbox.Outbox
	// AtStart is the run's mark when the session began. Save stores a new mark in the run.
	AtStart target.Mark
	Save    func(context.Context, target.Mark) error

	// cleared is a change of the mark that has turned out not to be a loss. The new mark may not be stored yet.
	cleared atomic.Pointer[markChange]
}

// A markChange is a mark and the one that follows it.
type markChange struct{ from, to target.Mark }

func (m *Marks) destination() *LazyDestination {
	return &LazyDestination{Job: m.Job, Layout: m.Reader.Layout}
}

// poll reads the target's mark regularly, and fails with a failure.TargetLoss if it shows a loss. If the mark has changed without a
// loss, poll stores it and goes on, so a snapshot is not interrupted.
func (m *Marks) poll() periodic.Check {
	stored := m.AtStart
	run := func(ctx context.Context) error {
		now, err := m.since(ctx, m.destination(), stored)
		switch {
		case err != nil:
			return err
		case now == "":
			return periodic.ErrFinished // This kind of target has no marks.
		case now == stored:
			return nil
		}
		stored = now
		return m.Save(ctx, now)
	}
	return periodic.Check{Run: run, Every: checkEvery, OnTicks: true}
}

// stored gives the mark that is in the store now.
func (m *Marks) stored(ctx context.Context) (target.Mark, error) {
	run, _, err := m.Job.Env.Store.Runs.GetOrZero(ctx, m.Job.View.ID())
	if err != nil {
		return "", err
	}
	return target.Mark(run.TargetMark), nil
}

// sinceStored calls since with the mark that is in the store now.
func (m *Marks) sinceStored(ctx context.Context, lazy *LazyDestination) (target.Mark, error) {
	stored, err := m.stored(ctx)
	if err != nil {
		return "", err
	}
	return m.since(ctx, lazy, stored)
}

// lost returns the failure.TargetLoss for a loss that another check has found. It reads the mark again, so that the mark does not
// report the same loss a second time.
func (m *Marks) lost(ctx context.Context, reason string) error {
	now, err := m.sinceStored(ctx, m.destination())
	if err != nil {
		return err
	}
	return &failure.TargetLoss{Mark: now, Reason: reason}
}

// since returns the target's mark, and a failure.TargetLoss if that shows a loss since the stored mark. It retries while the
// target is unreachable, so that the session goes on reading the log meanwhile.
func (m *Marks) since(ctx context.Context, lazy *LazyDestination, stored target.Mark) (now target.Mark, err error) {
	earlier := stored
	if cleared := m.cleared.Load(); cleared != nil && cleared.from == stored {
		earlier = cleared.to
	}
	var loss string
	began := time.Now()
	err = m.Job.Reporter("target").Retry(ctx, func(ctx context.Context) (err error) {
		now, loss, err = lazy.Mark(ctx, earlier)
		if model.HasCode(err, model.TargetNotFound) && time.Since(began) < m.Job.Env.Bus.AckWait() {
			// Whoever dropped the destination may be about to create it again.
			return model.IssueOf(err, model.TargetNotFound).Transient()
		}
		if err != nil || loss != target.PossibleLoss {
			return err
		}
		loss, err = m.confirmLoss(ctx)
		if err == nil && loss == "" {
			m.cleared.Store(&markChange{from: stored, to: now})
		}
		return err
	})
	if err == nil && loss != "" {
		err = &failure.TargetLoss{Mark: now, Reason: loss}
	}
	return now, err
}

// confirmLoss dismisses a possible loss if the entity has never had a document in the target, or has no root that needs one.
func (m *Marks) confirmLoss(ctx context.Context) (loss string, err error) {
	neverWrote := func() bool { return m.Progress.Read().Counters == syncstatus.Counters{} }
	if neverWrote() {
		// The counters are behind the writes until a barrier has passed.
		if err := m.Outbox.Settle(ctx); err != nil || neverWrote() {
			return "", err
		}
	}
	keys, err := m.Reader.Keys(ctx, "", 1)
	if err != nil || len(keys) == 0 {
		return "", failure.OfSource(err)
	}
	return target.PossibleLoss, nil
}
