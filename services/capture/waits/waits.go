// Package waits answers `rootstream wait`: it says when all that was committed before a request is in the target.
package waits

import (
	"cmp"
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/doubt"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/fanout"
	"github.com/rootstream/rootstream/services/capture/nullkeys"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/replacement"
	"github.com/rootstream/rootstream/services/capture/requeue"
	"github.com/rootstream/rootstream/services/capture/schemawatch"
	"github.com/rootstream/rootstream/services/capture/targetwatch"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// An Answerer answers one entity's wait requests. Before it answers, it runs the session's checks once more, so that it never
// reports success after an unnoticed schema change or loss.
type Answerer struct {
	Job      *supervise.Job
	Agenda   agenda.Agenda
	Progress *progress.Recorder
	Outbox   *outbox.Outbox
	// Log is nil for a snapshot-only entity.
	Log       *changelog.Follower
	FanOuts   *fanout.Runner
	Postponed *requeue.Postponed
	Doubts    *doubt.Settler
	NullKeys  *nullkeys.Counter
	Schema    schemawatch.Watcher
	Target    targetwatch.Watcher

	Replacements *replacement.Keeper
}

// Duty answers the requests.
func (a Answerer) Duty() supervise.Duty {
	unanswered := func(v store.View) bool { return v.Requests.Wait > a.Progress.Read().Wait.Serial }
	return supervise.Duty{Due: unanswered, Do: a.answer}
}

func (a Answerer) answer(ctx context.Context, view store.View) error {
	answer := store.Wait{Serial: view.Requests.Wait}
	if err := a.reachTarget(ctx, answer.Serial); model.HasCode(err, model.ScanNotVisible) {
		answer.Issue = new(model.IssueOf(err, model.ScanNotVisible))
	} else if err != nil {
		return err
	}
	answer.Issue = cmp.Or(answer.Issue, a.Progress.Read().Consumers.Error)
	return a.Progress.Record(ctx, func(p *store.Progress) { p.Wait = answer })
}

func (a Answerer) reachTarget(ctx context.Context, serial uint64) error {
	// An entity that follows no log does not need its source to answer, so it ignores an unreachable source here.
	if err := a.Schema.Check(ctx); err != nil && (a.Log != nil || errors.Is(err, failure.ErrSetUpAgain)) {
		return err
	}
	if err := a.Target.Restarts.Judge(ctx); err != nil {
		return err
	}
	if a.Log != nil {
		if err := a.Log.CatchUp(ctx); err != nil {
			return err
		}
	}
	refreshed := a.Progress.Read().Swept.Refresh
	if err := a.FanOuts.Await(ctx); err != nil {
		return err
	}
	view, err := a.awaitWrites(ctx, serial)
	if err != nil {
		return err
	}
	// Later requests for a refresh or for respelled keys concern later changes, and on a busy source there may always be one.
	if asked := view.Requests.Refresh.Serial; asked > refreshed {
		if err := a.awaitSwept(ctx, func(swept store.Swept) bool { return swept.Refresh >= asked }); err != nil {
			return err
		}
		// The refresh may have postponed rows.
		if view, err = a.awaitWrites(ctx, serial); err != nil {
			return err
		}
	}
	if err := a.awaitSwept(ctx, func(swept store.Swept) bool { return swept.Respelling >= view.Requests.Respelling.Serial }); err != nil {
		return err
	}
	if err := a.NullKeys.Check(ctx); err != nil {
		return err
	}
	if err := a.Replacements.Await(ctx); err != nil {
		return err
	}
	if err := a.checkStreams(ctx); err != nil {
		return err
	}
	return a.Target.Check(ctx)
}

// awaitWrites waits until no snapshot or sweep is owed to the wait request with a serial, and the lanes have settled after that.
// It returns the entity's records as they are then.
func (a Answerer) awaitWrites(ctx context.Context, serial uint64) (store.View, error) {
	var repairs doubt.Awaited
	settled := false
	for {
		recorded := a.Progress.Recorded()
		// A worker may have asked for a repair just before its barrier came out.
		view, err := a.Doubts.ViewForWait(ctx, &repairs)
		switch {
		case err != nil:
			return view, err
		case a.Agenda.OwesWritesToWait(view, a.Progress.Read(), serial):
			settled = false // A sweep ends without waiting for the rows that it has postponed.
			select {
			case <-ctx.Done():
				return view, ctx.Err()
			case <-recorded:
			}
		case settled:
			return view, nil
		default:
			if err := a.Outbox.Settle(ctx); err != nil {
				return view, err
			}
			if err := a.Postponed.Await(ctx); err != nil {
				return view, err
			}
			settled = true
		}
	}
}

// awaitSwept returns once the sweeps that have ended meet a condition.
func (a Answerer) awaitSwept(ctx context.Context, met func(store.Swept) bool) error {
	for {
		recorded := a.Progress.Recorded()
		if met(a.Progress.Read().Swept) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-recorded:
		}
	}
}

// checkStreams returns failure.ErrSetUpAgain if queued work may have been lost before the call. Barriers cannot show such a loss,
// since a new barrier still passes.
func (a Answerer) checkStreams(ctx context.Context) error {
	intact, err := a.Job.Streams.Intact(ctx)
	if err != nil {
		return err
	}
	checkpoint, err := a.Job.Streams.Checkpoint(ctx)
	if err == nil && (!intact || checkpoint.Position == "") {
		return failure.ErrSetUpAgain
	}
	return err
}
