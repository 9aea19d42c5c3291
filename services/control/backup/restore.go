package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/edit"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// A restoration is what a backup adds to one pipeline.
type restoration struct {
	pipeline *model.Pipeline
	created  bool
	entities []*store.Entity
	// sources has, by id, the database that each entity's documents came from, if it had been started.
	sources map[string]*store.SourceUse
}

// Restore adds what the backup has and the deployment lacks, all or nothing,
// and changes nothing that exists. It asks no source and no target. A restored
// entity is stopped and has no position, so its next start takes a snapshot.
func (s *Service) Restore(ctx context.Context, backup api.Backup, records AccessRecords) (api.Restored, error) {
	contents, err := s.open(backup)
	if err != nil {
		return api.Restored{}, err
	}
	restored := api.Restored{Pipelines: []string{}, Entities: []api.EntityRef{}}
	entities := 0
	for _, p := range contents.Pipelines {
		entities += len(p.Entities)
	}
	err = s.Config.ExclusivelyFor(ctx, entities, func(ctx context.Context) (err error) {
		var restorations []restoration
		var issues []model.Issue
		for _, backedUp := range contents.Pipelines {
			r, found := s.restorationOf(backedUp)
			restorations = append(restorations, r)
			issues = append(issues, found...)
		}
		if model.HasErrors(issues) {
			return api.Refuse(issues...)
		}
		// Policies come first, so that no pipeline is ever without them.
		restored.RestoredAccess, err = records.Load(ctx, []byte(contents.Access), func() error { return s.writeAll(ctx, restorations) })
		restored.Issues = lists.OrEmpty(append(issues, restored.Issues...))
		for _, r := range restorations {
			if r.created {
				restored.Pipelines = append(restored.Pipelines, r.pipeline.Name)
			}
			for _, entity := range r.entities {
				restored.Entities = append(restored.Entities, config.RefOf(store.View{Pipeline: r.pipeline, Entity: entity}))
			}
		}
		return err
	})
	if err != nil {
		return api.Restored{}, err
	}
	return restored, nil
}

func (s *Service) restorationOf(backedUp backupPipeline) (r restoration, issues []model.Issue) {
	was := &backedUp.Pipeline
	was.Maintenance = false
	saved, exists := s.Config.FindPipeline(was.ID)
	if !exists {
		saved, exists = s.Config.FindPipeline(was.Name)
	}
	r = restoration{pipeline: was, created: true}
	if exists {
		r = restoration{pipeline: saved}
		if !edit.SameConnections(was, saved) {
			issues = append(issues, model.NotRestored.Issue("the pipeline %q exists with other connections, and keeps them", saved.Name))
		}
	}
	r.sources = map[string]*store.SourceUse{}
	views := s.Config.ViewsOf(r.pipeline)
	for _, entity := range backedUp.Entities {
		definition := entity.Definition
		v, exists := s.Mirror.View(definition.ID)
		if !exists {
			v, exists = config.FindEntity(views, definition.Name)
		}
		definition.PipelineID = r.pipeline.ID
		if !exists {
			r.entities = append(r.entities, entity.record(definition))
			r.sources[definition.ID] = entity.used
			if used := entity.used; used != nil {
				// A backup of this very deployment names the reader that the pipeline has now.
				used.Inherited = slices.DeleteFunc(used.Inherited, func(id string) bool { return id == s.Store.ReaderID(r.pipeline.ID) })
			}
			continue
		}
		definition.ID = v.ID()
		if !store.Same(definition, v.Entity.Definition) {
			issues = append(issues, config.About(v, model.NotRestored.Issue("%s exists with another definition, and keeps it", v.Name())))
		}
	}
	switch {
	case len(r.entities) == 0:
		return r, issues
	case r.pipeline.Maintenance:
		return r, append(issues, api.InMaintenance(r.pipeline.Name))
	case !hasTypesOf(r.pipeline, was):
		const message = "the pipeline %q exists with another type of source or target, so its entities do not fit it"
		return r, append(issues, model.AlreadyExists.Issue(message, r.pipeline.Name).
			WithHint("Rename or delete that pipeline, and restore again."))
	}
	return r, append(issues, s.Edit.CheckAdding(saved, r.pipeline, r.entities)...)
}

// hasTypesOf reports whether a pipeline has a source and a target of the same types as the backed-up one.
func hasTypesOf(p, backedUp *model.Pipeline) bool {
	if p.Source == nil || p.Target == nil {
		return false
	}
	return p.Source.Type == backedUp.Source.Type && p.Target.Type == backedUp.Target.Type
}

// record builds the stored form of a restored entity. The entity keeps its id but gets a new subscription, since the
// deployment that made the backup may still be reading the old subscription.
func (e backupEntity) record(definition model.Entity) *store.Entity {
	record := &store.Entity{
		Definition: definition, Revision: 1, Columns: e.Columns, Schedules: e.Schedules, Subscription: store.NewID(),
	}
	if definition.Table != nil && e.Columns == nil {
		record.Columns = definition.Table.Columns
	}
	for i := range record.Schedules {
		record.Schedules[i].Since = time.Now()
	}
	record.Apply(lifecycle.Restore{Started: e.Started, At: time.Now()})
	return record
}

// writeAll stores the restored records, and removes them again if a write fails. Each pipeline is written after its
// entities, which are ignored until it exists. So after a crash the same restore can be run again to add the rest.
func (s *Service) writeAll(ctx context.Context, restorations []restoration) (err error) {
	var undo []func() error
	defer func() {
		if err == nil {
			return
		}
		for _, step := range slices.Backward(undo) {
			err = errors.Join(err, step())
		}
	}()
	for _, r := range restorations {
		for _, entity := range r.entities {
			if used := r.sources[entity.Definition.ID]; used != nil {
				undo = append(undo, func() error { return s.Store.Sources.Delete(ctx, entity.Definition.ID) })
				if err := s.Store.Sources.Put(ctx, entity.Definition.ID, &store.Sources{Current: *used}); err != nil {
					return err
				}
			}
			undo = append(undo, func() error { return s.Store.Entities.Delete(ctx, entity.Definition.ID) })
			if err := s.Store.Entities.Put(ctx, entity.Definition.ID, entity); err != nil {
				return err
			}
		}
	}
	for _, r := range restorations {
		if r.created {
			undo = append(undo, func() error { return s.Store.Pipelines.Delete(ctx, r.pipeline.ID) })
			if err := s.Store.Pipelines.Put(ctx, r.pipeline.ID, r.pipeline); err != nil {
				return err
			}
		}
	}
	return nil
}
