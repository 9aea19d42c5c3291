package config

import (
	"cmp"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// find picks the item with that id, or else with that name.
func find[T any](items []T, ref string, idAndName func(T) (string, string)) (found T, ok bool) {
	for _, item := range items {
		switch id, name := idAndName(item); ref {
		case id:
			return item, true
		case name:
			found, ok = item, true
		}
	}
	return found, ok
}

// FindPipeline finds a pipeline by id or name, without waiting for the mirror to catch up.
func (s *Saved) FindPipeline(ref string) (*model.Pipeline, bool) {
	return find(s.mirror.Pipelines(), ref, func(p *model.Pipeline) (string, string) { return p.ID, p.Name })
}

// FindEntity finds an entity by id or name.
func FindEntity(views []store.View, ref string) (store.View, bool) {
	return find(views, ref, func(v store.View) (string, string) { return v.ID(), v.Entity.Definition.Name })
}

// Pipeline gives a pipeline as it is stored now. It is shared: never change it.
func (s *Saved) Pipeline(ctx context.Context, ref string) (*model.Pipeline, error) {
	if err := s.mirror.Sync(ctx); err != nil {
		return nil, err
	}
	p, ok := s.FindPipeline(ref)
	if !ok {
		return nil, api.Refuse(model.NotFound.Issue("there is no pipeline %.130q", ref))
	}
	return p, nil
}

// Writable is like Pipeline, but refuses a pipeline that is in maintenance.
func (s *Saved) Writable(ctx context.Context, ref string) (*model.Pipeline, error) {
	p, err := s.Pipeline(ctx, ref)
	if err == nil && p.Maintenance {
		return nil, api.Refuse(api.InMaintenance(p.Name))
	}
	return p, err
}

// ViewsOf gives a pipeline's entities, without waiting for the mirror to catch up.
func (s *Saved) ViewsOf(p *model.Pipeline) []store.View {
	return s.mirror.ViewsOf(p.ID)
}

// Selected gives the entities of a selection, each once.
func (s *Saved) Selected(ctx context.Context, selection api.Selection) ([]store.View, error) {
	p, err := s.Pipeline(ctx, selection.Pipeline)
	if err != nil {
		return nil, err
	}
	views := s.ViewsOf(p)
	if len(selection.Entities)+len(selection.Groups) == 0 {
		return views, nil
	}
	picked := map[string]bool{}
	byRef := make(map[string]store.View, 2*len(views))
	for _, v := range views {
		byRef[v.Entity.Definition.Name] = v
	}
	for _, v := range views {
		byRef[v.ID()] = v // An id wins over a name, as in FindEntity.
	}
	for _, ref := range selection.Entities {
		v, ok := byRef[ref]
		if !ok {
			return nil, api.Refuse(api.NoEntity(p, ref))
		}
		picked[v.ID()] = true
	}
	for _, group := range selection.Groups {
		members := 0
		for _, v := range views {
			if GroupOf(v) == group {
				picked[v.ID()] = true
				members++
			}
		}
		if members == 0 {
			return nil, api.Refuse(model.NotFound.Issue("the pipeline %q has no group %.130q", p.Name, group))
		}
	}
	return slices.DeleteFunc(views, func(v store.View) bool { return !picked[v.ID()] }), nil
}

// SelectedOrAll is like Selected, except that a selection without a pipeline picks every entity of every pipeline.
func (s *Saved) SelectedOrAll(ctx context.Context, selection api.Selection) ([]store.View, error) {
	if selection.Pipeline != "" {
		return s.Selected(ctx, selection)
	}
	err := s.mirror.Sync(ctx)
	return s.mirror.Views(), err
}

// SelectedWritable is like Selected, but refuses a pipeline that is in maintenance.
func (s *Saved) SelectedWritable(ctx context.Context, selection api.Selection) ([]store.View, error) {
	if _, err := s.Writable(ctx, selection.Pipeline); err != nil {
		return nil, err
	}
	return s.Selected(ctx, selection)
}

// View gives one entity as it is stored now.
func (s *Saved) View(ctx context.Context, pipeline, entity string) (store.View, error) {
	views, err := s.Selected(ctx, api.Selection{Pipeline: pipeline, Entities: []string{entity}})
	if err != nil {
		return store.View{}, err
	}
	return views[0], nil
}

// GroupOf gives the name of an entity's group.
func GroupOf(v store.View) string { return cmp.Or(v.Entity.Definition.Group, model.DefaultGroup) }
