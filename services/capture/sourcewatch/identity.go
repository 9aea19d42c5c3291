package sourcewatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams/lease"
)

// identifyEvery is how often the source is identified again, and how often the release of an unreachable former source is
// retried.
const identifyEvery = time.Minute

// deadReaderLife is how long after a start an inherited subscription may appear to be in use only because of a dead machine's
// connection. By default, PostgreSQL closes such a connection after a minute.
const deadReaderLife = 5 * time.Minute

// Identity keeps track of which database an entity reads. It also frees what the entity's former sources still keep for it.
type Identity struct {
	Job    *supervise.Job
	Source source.Source
	Run    *store.Run
}

// Admit stops an entity whose source is not the database that its documents came from. If a person has agreed to the change,
// Admit returns a failure.Gap instead, so that the position in the old database is given up.
func (i Identity) Admit(ctx context.Context) error {
	_, change, err := i.record(ctx)
	switch {
	case err != nil:
		return err
	case change != nil:
		return change.Fatal()
	case i.Job.View.Entity.NewSource.Pending(i.Run) && i.Run.HasPosition():
		return &failure.Gap{Cause: model.RebuildRequired.Issue("the source is another database, where the saved position means nothing")}
	}
	return nil
}

// record stores which database the source is. If that is a change which nobody has agreed to, it stores nothing and returns the
// change as an issue.
func (i Identity) record(ctx context.Context) (_ *store.Sources, change *model.Issue, err error) {
	now, err := i.Source.Identify(ctx)
	if err != nil {
		return nil, nil, failure.OfSource(err)
	}
	view := i.Job.View
	view.Run = i.Run
	sources, err := i.Job.Env.Store.Sources.Upsert(ctx, view.ID(), func(stored *store.Sources) error {
		// This function runs again after a write conflict, so reset what it sets.
		view.Sources = nil
		change = nil
		if stored.Current.Settings.Type != "" {
			view.Sources = stored
		}
		used := view.UsedSources()
		if !view.Entity.NewSource.Allows(now, i.Run) {
			change = i.Job.Env.Connections.SourceChange(ctx, used.Current, *view.Pipeline.Source, now)
		}
		used.MoveTo(*view.Pipeline.Source, now)
		if change != nil || store.Same(&used, stored) {
			return store.Unchanged
		}
		*stored = used
		return nil
	})
	return sources, change, err
}

// Periodic regularly identifies the source and releases the entity's former sources.
func (i Identity) Periodic() periodic.Check {
	return periodic.Check{Run: i.check, Every: identifyEvery}
}

func (i Identity) check(ctx context.Context) error {
	sources, change, err := i.record(ctx)
	switch {
	case err != nil:
		// If the source is unreachable, the workers that read it report that.
		i.Job.Log.Debug().Err(err).Msg("could not identify the source")
	case change != nil && i.Job.View.Active():
		return failure.ErrSetUpAgain
	case change == nil:
		if err := i.ReleaseInherited(ctx); err != nil {
			i.Job.Log.Debug().Err(err).Msg("could not free the subscription from before the restore")
		}
		return i.releaseFormer(ctx, sources)
	}
	return nil
}

// ReleaseInherited drops the subscriptions of the deployment whose backup the entity was restored from. Otherwise the source
// would keep changes for them for ever. A subscription that is still being read is left alone, since that deployment is alive.
func (i Identity) ReleaseInherited(ctx context.Context) error {
	id, sources := i.Job.View.ID(), i.Job.Env.Store.Sources
	stored, _, err := sources.GetOrZero(ctx, id)
	if err != nil || len(stored.Current.Inherited) == 0 {
		return err
	}
	inUse, err := source.ReleaseIdle(ctx, i.Source, stored.Current.Inherited)
	if err != nil {
		return failure.OfSource(err)
	}
	if time.Since(i.Job.View.Entity.Starts().At) > deadReaderLife {
		inUse = nil
	}
	_, err = sources.Update(ctx, id, func(stored *store.Sources) error {
		if slices.Equal(stored.Current.Inherited, inUse) {
			return store.Unchanged
		}
		stored.Current.Inherited = inUse
		return nil
	})
	return err
}

func (i Identity) releaseFormer(ctx context.Context, sources *store.Sources) error {
	for at, former := range sources.Former {
		if former.Released {
			continue
		}
		err := i.release(ctx, former)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			i.warnUnreleased(ctx, former, err)
			continue
		}
		_, err = i.Job.Env.Store.Sources.Update(ctx, i.Job.View.ID(), func(stored *store.Sources) error {
			if at >= len(stored.Former) || !store.Same(stored.Former[at], former) {
				return store.Unchanged
			}
			stored.Former[at].Released = true
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (i Identity) release(ctx context.Context, former store.SourceUse) error {
	return i.Job.Env.Connections.Visit(ctx, former, func(old source.Source, found model.Identity) error {
		// The old address may also lead to the present source, whose subscription is in use.
		current, err := i.Source.Identify(ctx)
		if err != nil || current.SameServer(found) && current.SamePlace(found) {
			return err
		}
		if err := lease.Confirm(ctx); err != nil {
			return err
		}
		if _, err := source.ReleaseIdle(ctx, old, former.Inherited); err != nil {
			return err
		}
		if err := old.Release(ctx, i.Job.View.SubscriptionID()); err != nil {
			return err
		}
		if needed, err := i.othersRemainOn(ctx, former); needed || err != nil {
			return err
		}
		return old.Release(ctx, i.Job.View.ReaderID())
	})
}

// othersRemainOn reports whether another entity of the pipeline has yet to leave a former source. It could go on there if the
// pipeline's url were changed back, so the last entity to leave releases the pipeline's reader.
func (i Identity) othersRemainOn(ctx context.Context, former store.SourceUse) (bool, error) {
	mirror := i.Job.Env.Mirror
	if err := mirror.Sync(ctx); err != nil {
		return false, err
	}
	return slices.ContainsFunc(mirror.ViewsOf(i.Job.View.Pipeline.ID), func(v store.View) bool {
		if v.ID() == i.Job.View.ID() || v.Sources == nil || v.Run == nil || !v.Run.HasPosition() || v.Entity.Definition.SnapshotOnly {
			return false
		}
		theirs := v.Sources.Current
		sameDatabase := !former.Identity.Known() || theirs.Identity.Continues(former.Identity)
		return theirs.Settings.URL == former.Settings.URL && sameDatabase
	}), nil
}

// warnUnreleased notifies the operators, once for each start, that a former source could not be released. It sends nothing if
// that source keeps no changes for the entity.
func (i Identity) warnUnreleased(ctx context.Context, former store.SourceUse, cause error) {
	if former.Settings.Kind.Retains == "" || i.Job.Definition().SnapshotOnly {
		return
	}
	issue := model.SourceNotReleased.Issue("the former source, %s, may still keep changes for the entity: %s",
		former.Identity, model.IssueOf(cause, model.SourceUnavailable).Message)
	issue = issue.WithHint("Rootstream keeps trying, and frees them when that server answers at its old address. " +
		"If it is gone for good, nothing needs doing.")
	i.Job.Notify(ctx, issue, fmt.Sprint(former.Identity, i.Run.Start()))
}
