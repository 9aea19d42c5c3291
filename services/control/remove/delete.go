package remove

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// Entities removes entities that are not running, with their streams and what the source keeps for them. Their documents
// stay. With force, they are removed even if the source cannot be reached. The outcome lists what remains in each source
// database that the entities have used.
func (s *Service) Entities(
	ctx context.Context, selection api.Selection, force bool, confirmed api.ConfirmedIDs,
) (api.Outcome, error) {
	if len(selection.Entities)+len(selection.Groups) == 0 {
		return api.Outcome{}, api.Refuse(model.InvalidRequest.Issue("no entity is named").WithHint("Name each entity to delete."))
	}
	views, err := s.Config.SelectedWritable(ctx, selection)
	if err == nil {
		err = cmp.Or(s.Policy.CheckDeletable(ctx, views), CheckConfirmed(confirmed, views))
	}
	if err != nil {
		return api.Outcome{}, err
	}
	return s.deleteIdle(ctx, views, force)
}

// Pipeline removes a pipeline, and removes its entities as Entities does. It is refused if one of the entities is not confirmed.
func (s *Service) Pipeline(ctx context.Context, pipeline string, force bool, confirmed api.ConfirmedIDs) (api.Outcome, error) {
	p, err := s.Config.Writable(ctx, pipeline)
	if err != nil {
		return api.Outcome{}, err
	}
	views := s.Config.ViewsOf(p)
	if err := cmp.Or(s.Policy.CheckDeletable(ctx, views), CheckConfirmed(confirmed, views)); err != nil {
		return api.Outcome{}, err
	}
	outcome, err := s.deleteIdle(ctx, views, force)
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome, s.Config.Exclusively(ctx, func(ctx context.Context) error {
		if len(s.Config.ViewsOf(p)) > 0 {
			return api.Refuse(api.EditConflict(p.Name))
		}
		return s.Store.Pipelines.Delete(ctx, p.ID)
	})
}

// Prune removes the entities that a pipeline file no longer has, even if they are running. The caller passes the result to
// CleanUpSources only after saving the file's other entities, so that their tables count as in use.
func (s *Service) Prune(ctx context.Context, views []store.View) (FormerSources, error) {
	if err := s.checkReleasable(ctx, views); err != nil {
		return nil, err
	}
	_, err := s.Config.ChangeIntent(ctx, views, func(_ store.View, entity *store.Entity) bool {
		entity.Apply(lifecycle.Delete{})
		return true
	})
	if err != nil {
		return nil, err
	}
	var gone FormerSources
	if _, err := s.removeAll(ctx, views, false, &gone); err != nil {
		return nil, err
	}
	return gone, nil
}

func (s *Service) deleteIdle(ctx context.Context, views []store.View, force bool) (api.Outcome, error) {
	var running []model.Issue
	survey := s.Store.Survey(ctx, len(views))
	for _, v := range views {
		status, err := survey.Status(ctx, v)
		if err != nil {
			return api.Outcome{}, err
		}
		if v.Active() && status.State != syncstatus.StateCompleted {
			running = append(running, api.StillRunning(config.RefOf(v)))
		}
	}
	if len(running) > 0 {
		return api.Outcome{}, api.Refuse(running...)
	}
	if !force {
		if err := s.checkReleasable(ctx, views); err != nil {
			return api.Outcome{}, err
		}
	}
	starts := map[string]uint64{}
	for _, v := range views {
		starts[v.ID()] = v.Entity.Starts().Serial
	}
	outcome, err := s.Config.ChangeIntent(ctx, views, func(v store.View, e *store.Entity) bool {
		if e.Starts().Serial != starts[v.ID()] {
			return false
		}
		e.Apply(lifecycle.Delete{})
		return true
	})
	if err != nil {
		return api.Outcome{}, err
	}
	var marked []store.View
	for i, v := range views {
		if outcome.Entities[i].Changed {
			marked = append(marked, v)
		} else {
			running = append(running, config.About(v, model.EntityRunning.Issue("%s has just been started, and was not deleted", v.Name())))
		}
	}
	var gone FormerSources
	left, err := s.removeAll(ctx, marked, force, &gone)
	if err != nil {
		return api.Outcome{}, err
	}
	outcome.Issues = append(outcome.Issues, left...)
	outcome.Leftovers = s.CleanUpSources(ctx, gone)
	if len(running) > 0 {
		return api.Outcome{}, api.Refuse(running...)
	}
	return outcome, nil
}

// checkReleasable refuses a delete before it begins if the source keeps something for the entities and cannot be reached.
func (s *Service) checkReleasable(ctx context.Context, views []store.View) error {
	if i := slices.IndexFunc(views, subscribed); i >= 0 {
		if err := s.Servers.PingSource(ctx, views[i].Pipeline); err != nil {
			return api.Refuse(stillSubscribed(views[i], err))
		}
	}
	return nil
}

func subscribed(v store.View) bool {
	return v.Entity.Starts().Serial > 0 && v.Pipeline.Source.Kind.Retains != ""
}

// removeAll clears away entities that are marked as being deleted, and notes their sources in gone. It returns an issue for each
// source that could not be released, if force is set, and for each replacement that may be left in a target.
func (s *Service) removeAll(ctx context.Context, views []store.View, force bool, gone *FormerSources) (left []model.Issue, err error) {
	byPipeline := map[string][]store.View{}
	for _, v := range views {
		byPipeline[v.Pipeline.ID] = append(byPipeline[v.Pipeline.ID], v)
	}
	advance := api.BeginStep(ctx, api.StepDeleting, len(views))
	for _, id := range slices.Sorted(maps.Keys(byPipeline)) {
		views := byPipeline[id]
		reader := &readerRelease{Service: s, view: views[len(views)-1], force: force, subscribed: slices.ContainsFunc(views, subscribed)}
		for _, v := range views {
			if err := s.remove(ctx, v, reader); err != nil {
				return nil, err
			}
			advance()
		}
		left = append(left, s.abandonReplacements(ctx, views)...)
		for _, v := range views {
			gone.add(v, reader.sourceErr == nil)
		}
		if v := reader.view; reader.sourceErr != nil {
			left = append(left, config.About(v, model.SourceNotReleased.Issue("the source may still keep %s for the log reader with the id %s: %s",
				v.Pipeline.Source.Kind.Retains, v.ReaderID(), api.Reason(reader.sourceErr))))
		}
	}
	return left, nil
}

// remove clears away one entity. The pipeline's reader is released with the last that is deleted, whose job is the last to end. If
// remove fails the entity's mark stays, and deleting it again finishes the job.
func (s *Service) remove(ctx context.Context, v store.View, reader *readerRelease) error {
	// The lease of a capture that has died runs out after the ack wait.
	patience := 2*s.Bus.AckWait() + time.Minute
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*patience)
	defer cancel()
	entity := s.Bus.Entity(v.ID())
	err := entity.WithLease(ctx, func(ctx context.Context) error {
		if subscribed(v) && !reader.sourceDown {
			// The first release kept changes under the entity's own id.
			reader.sourceErr = s.onSource(ctx, v, func(ctx context.Context, src source.Source) error {
				return src.Unsubscribe(ctx, v.SubscriptionID())
			})
			reader.sourceDown = reader.sourceErr != nil
		}
		if v.ID() == reader.view.ID() && (reader.force || reader.sourceErr == nil) {
			releasing, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if err := reader.run(releasing); err != nil {
				return err
			}
		}
		if reader.sourceErr != nil && !reader.force {
			return api.Refuse(stillSubscribed(v, reader.sourceErr))
		}
		if err := entity.Delete(ctx); err != nil {
			return err
		}
		return s.Store.Forget(ctx, v.ID())
	})
	return errors.Join(err, s.Mirror.Sync(ctx))
}

func stillSubscribed(v store.View, err error) model.Issue {
	return config.About(v, model.SourceUnavailable.
		Issue("the source could not be told to free %s: %s", v.Pipeline.Source.Kind.Retains, api.Reason(err)).
		WithHint("Delete again when the source is back. With force the entity is deleted all the same, and you clear the source by hand."))
}
