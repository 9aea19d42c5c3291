package setup

import (
	"context"
	"errors"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/sourcewatch"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

// A LogKeeper has an entity's changes read while the entity itself takes none, so that the source need not keep them.
type LogKeeper struct {
	Job    *supervise.Job
	Source source.Source
	Log    *logreader.Reader
	Run    *store.Run
}

// Keep keeps the log of a stopped or failed entity open until ctx ends. A failure is no fault of the entity's, which meets it again when
// it is started. The operators are told of one that will not pass by itself.
func (k LogKeeper) Keep(ctx context.Context) error {
	backoff := timing.Backoff{First: time.Second, Longest: min(k.Job.Env.Bus.AckWait(), 30*time.Second)}
	notified := false
	for {
		began := time.Now()
		err := k.keepUntilFault(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(began) > time.Minute {
			backoff.Reset()
			notified = false
		}
		issue := model.IssueOf(err, model.SourceUnavailable)
		k.Job.Log.Debug().Str("code", string(issue.Code)).Str("error", issue.Message).Msg("could not read the log of a stopped entity")
		known := k.Job.View.Failed() && k.Job.View.Fault.Issue.Code == issue.Code
		if model.IsFatal(err) && !known && !notified {
			k.Job.Notify(ctx, issue, issue.Message)
			notified = true
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// keepUntilFault returns nil at once for an entity that has no log to keep.
func (k LogKeeper) keepUntilFault(ctx context.Context) error {
	if err := (sourcewatch.Identity{Job: k.Job, Source: k.Source, Run: k.Run}).Admit(ctx); err != nil {
		// The position is of no use in another database, and has to be left as it is until a person has decided.
		return errors.New(model.IssueOf(err, model.SourceUnavailable).Message)
	}
	checkpoint, err := k.Job.Streams.Checkpoint(ctx)
	if err != nil {
		return err
	}
	if err := k.claim(ctx, checkpoint); err != nil {
		return err
	}
	if k.Run.Phase() != lifecycle.New && !k.Job.Definition().SnapshotOnly {
		if err := k.Log.EnsureSaved(ctx); err != nil {
			return err
		}
	}
	if !k.hasLog() {
		return nil
	}
	if err := k.Log.Keep(ctx, k.Job.View.ID(), SubscriptionOf(k.Job, k.Run)); err != nil {
		return err
	}
	return k.Log.AwaitFault(ctx, k.Job.View.ID())
}

func (k LogKeeper) hasLog() bool {
	return k.Run.HasPosition() && (len(k.Run.Plan.Tables) > 0 || k.Log.StateOf(k.Job.View.ID()).Position != "")
}

// claim makes the log reader agree with the run about whether the entity has a position. It hands over one that is still in the
// entity's own checkpoint, where the first release kept it.
func (k LogKeeper) claim(ctx context.Context, checkpoint *streams.Checkpoint) error {
	id := k.Job.View.ID()
	if !k.Run.HasPosition() {
		k.Log.Leave(id)
	}
	if checkpoint.Position == "" || checkpoint.Position == setUpMark {
		return nil
	}
	var err error
	if k.Run.HasPosition() {
		err = k.Log.Adopt(ctx, id, SubscriptionOf(k.Job, k.Run), source.Position(checkpoint.Position))
	} else {
		err = failure.OfSource(k.Source.Unsubscribe(ctx, k.Job.View.SubscriptionID()))
	}
	if err != nil {
		return err
	}
	return checkpoint.Save(ctx, setUpMark)
}

// keepReading has the log read while the entity is being set up, or drops a position that the entity has given up. If the log fails,
// the entity finds that out when it opens its cursor.
func (k LogKeeper) keepReading(ctx context.Context) {
	if k.hasLog() {
		_ = k.Log.Keep(ctx, k.Job.View.ID(), SubscriptionOf(k.Job, k.Run))
	} else {
		k.Log.Leave(k.Job.View.ID())
	}
}
