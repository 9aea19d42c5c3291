package config

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// The writes of one operation may take writeTimeout, and timeoutPerEntity for each entity that it writes.
const (
	writeTimeout     = 2 * time.Minute
	timeoutPerEntity = time.Second
)

// Exclusively runs write while no other replica changes the configuration, with the mirror up to date. Once write has begun,
// cancelling ctx does not interrupt it. write must not wait for a source or a target.
func (s *Saved) Exclusively(ctx context.Context, write func(context.Context) error) error {
	return s.ExclusivelyFor(ctx, 0, write)
}

// ExclusivelyFor is Exclusively with time for writing that many entities.
func (s *Saved) ExclusivelyFor(ctx context.Context, entities int, write func(context.Context) error) error {
	select {
	case s.writer <- struct{}{}:
		defer func() { <-s.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.bus.Leases.WithLock(ctx, "configuration", func(ctx context.Context) error {
		if err := s.mirror.Sync(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout+time.Duration(entities)*timeoutPerEntity)
		defer cancel()
		if err := write(ctx); err != nil {
			return err
		}
		return s.mirror.Sync(ctx)
	})
}

// ChangeIntent applies change to the record of each entity that the caller has checked. It refuses them all if one has been
// saved or deleted since the check, or is now in maintenance. change reports whether it changed anything, and is called
// for several entities at once.
func (s *Saved) ChangeIntent(ctx context.Context, checked []store.View, change func(store.View, *store.Entity) bool) (api.Outcome, error) {
	outcome := api.Outcome{Entities: []api.Commanded{}, Issues: []model.Issue{}}
	err := s.ExclusivelyFor(ctx, len(checked), func(ctx context.Context) error {
		views := make([]store.View, len(checked))
		for i, was := range checked {
			v, exists := s.mirror.View(was.ID())
			switch {
			case !exists || editedSince(was.Entity, v.Entity):
				return api.Refuse(About(was, api.EditConflict(was.Name())))
			case v.Pipeline.Maintenance:
				return api.Refuse(api.InMaintenance(v.Pipeline.Name))
			}
			views[i] = v
		}
		advance := api.BeginStep(ctx, api.StepSaving, len(views))
		outcome.Entities = make([]api.Commanded, len(views))
		return WriteEach(len(views), func(i int) error {
			defer advance()
			v, done := views[i], &outcome.Entities[i]
			done.EntityRef = RefOf(v)
			_, err := s.store.Entities.Update(ctx, v.ID(), func(e *store.Entity) error {
				done.Changed = change(v, e)
				if !done.Changed {
					return store.Unchanged
				}
				return nil
			})
			return err
		})
	})
	return outcome, err
}

// editedSince reports whether somebody has saved an entity, or begun to delete it, between two looks at it.
func editedSince(was, now *store.Entity) bool {
	deleted := now.Phase() == lifecycle.Deleting && was.Phase() != lifecycle.Deleting
	return deleted || now.Saves() != was.Saves()
}
