// Package tasks runs an entity's snapshots, sweeps and verifications, one at a time and within the source's limit on them.
package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/nullkeys"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/snapshot"
	"github.com/rootstream/rootstream/services/capture/sweep"
	"github.com/rootstream/rootstream/services/capture/verify"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// A Runner runs each task when the agenda says that it is due.
type Runner struct {
	Job      *supervise.Job
	Agenda   agenda.Agenda
	Progress *progress.Recorder
	// Outbox is nil for an entity that is not running, which can only be verified. Log is nil for an entity that follows no
	// changes.
	Outbox   *outbox.Outbox
	Log      *changelog.Follower
	NullKeys *nullkeys.Counter

	Snapshot snapshot.Copier
	Sweep    sweep.Sweeper
	Verify   verify.Verifier
	Skipped  SkippedRoots
}

type task func(context.Context) error

// Run runs tasks until ctx ends. Their failures are retried here, so that they do not keep the log from being read.
func (r Runner) Run(ctx context.Context) error {
	if err := r.begin(ctx); err != nil {
		return err
	}
	for {
		changed, recorded := r.Job.Env.Mirror.ChangedFor(r.Job.View.ID()), r.Progress.Recorded()
		if err := r.beginResend(ctx); err != nil {
			return err
		}
		view, current := r.Job.Now()
		due, later := r.next(view)
		if due != nil && current {
			r.NullKeys.Invalidate() // A task may find unlogged changes, so count the rows without a usable key again too.
			err := r.Job.Reporter("task").Retry(ctx, func(ctx context.Context) error {
				due, _ := r.next(view) // a retry goes on from what the last try recorded
				return r.runInSlot(ctx, due)
			})
			if err != nil {
				return err
			}
			continue
		}
		r.Job.Reporter("task").Succeeded(ctx) // the task that failed may no longer be due
		var timer <-chan time.Time
		if !later.IsZero() {
			timer = time.After(time.Until(later))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-recorded:
		case <-timer:
		}
	}
}

// begin tidies up after the last stop, start or save. If the entity is not running it interrupts the sweep, and otherwise it
// retries the skipped roots.
func (r Runner) begin(ctx context.Context) error {
	if err := r.Skipped.beginCounting(ctx); err != nil {
		return err
	}
	if r.Outbox == nil {
		return r.Sweep.Interrupt(ctx)
	}
	if err := r.Sweep.DropRewrite(ctx); err != nil {
		return err
	}
	return r.Job.Reporter("task").Retry(ctx, r.Skipped.retry)
}

// beginResend gives failure.ErrSetUpAgain if a feed's resend is due.
// It reads the log to its end first, so that a gap there still stops the feed.
func (r Runner) beginResend(ctx context.Context) error {
	view, _ := r.Job.Now()
	if r.Log == nil || !r.Agenda.ResendDue(view, r.Progress.Read()) {
		return nil
	}
	if err := r.Log.CatchUp(ctx); err != nil && !model.HasCode(err, model.ScanNotVisible) {
		return err
	}
	return failure.ErrSetUpAgain
}

// next gives the task that is due now. If there is none, it gives the time when one will be, or zero.
func (r Runner) next(view store.View) (due task, later time.Time) {
	now := r.Progress.Read()
	if r.Outbox != nil {
		due, later = r.nextWrites(view, &now)
		if due != nil {
			return due, later
		}
	}
	request := view.Requests.Verify
	unfinished := now.Verify.Serial > 0 && now.Verify.Finished.IsZero()
	if request.Serial > now.Verify.Serial || unfinished {
		return func(ctx context.Context) error { return r.Verify.Verify(ctx, request) }, later
	}
	// A refresh comes last, or a steady stream of them would keep every other task from running.
	notBefore, owed := r.Agenda.RefreshDue(view, &now)
	switch {
	case !owed || r.Outbox == nil:
	case !time.Now().Before(notBefore):
		due = r.Sweep.Refresh
	case later.IsZero() || notBefore.Before(later):
		later = notBefore
	}
	return due, later
}

// nextWrites is like next, but considers only snapshots, and sweeps other than refreshes.
func (r Runner) nextWrites(view store.View, p *store.Progress) (due task, later time.Time) {
	if r.Agenda.SnapshotDue(p) {
		return r.Snapshot.Copy, later
	}
	owed, later := r.Agenda.NextSweep(view, p)
	if owed != nil {
		return func(ctx context.Context) error { return r.Sweep.Sweep(ctx, *owed) }, later
	}
	notBefore, respelled := r.Agenda.RespellingDue(view, p)
	switch {
	case !respelled:
	case !time.Now().Before(notBefore):
		due = func(ctx context.Context) error { return r.Sweep.SweepRespelled(ctx, view.Requests.Respelling.Serial) }
	case later.IsZero() || notBefore.Before(later):
		later = notBefore
	}
	return due, later
}

// runInSlot runs a task, if there is one. If the task's lanes are stuck, it frees its slot for another entity and waits until the
// lanes move.
func (r Runner) runInSlot(ctx context.Context, due task) error {
	if due == nil {
		return nil
	}
	err := withSlot(ctx, r.Job, due)
	if errors.Is(err, paging.ErrStuck) {
		return r.Outbox.Flush(ctx)
	}
	return err
}

// withSlot runs work within the source's limit on concurrent snapshots.
func withSlot(ctx context.Context, job *supervise.Job, work task) error {
	slots := func() int { return job.Limits().MaxConcurrentSnapshots }
	return job.Env.Bus.Leases.WithSlot(ctx, job.View.Pipeline.ID, slots, work)
}
