package edit

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// commit settles an edit under the lock, and stores it unless that finds an error. It writes record by record, in an
// order that lets a repeat of the edit finish the work if the first attempt is interrupted.
func (s *Service) commit(ctx context.Context, e *edit) error {
	return s.Config.ExclusivelyFor(ctx, len(e.candidates), func(ctx context.Context) error {
		if err := s.checkUnchanged(e); err != nil {
			return err
		}
		e.settle(s.Mirror.Views())
		s.checkSizes(e)
		if v := e.validation(); !v.Valid {
			return api.Refuse(v.Issues...)
		}
		// The entities that the edit stops are written before the pipeline, and all others after it. So an entity is stopped before
		// its connections change, and started only afterwards.
		advance := api.BeginStep(ctx, api.StepSaving, len(e.candidates))
		for _, stopping := range []bool{true, false} {
			if !stopping && !store.Same(e.saved, e.pipeline) {
				if err := s.writePipeline(ctx, e); err != nil {
					return err
				}
			}
			err := config.WriteEach(len(e.candidates), func(i int) error {
				if e.steps[i].change.Stops != stopping {
					return nil
				}
				defer advance()
				return s.write(ctx, e.candidates[i], &e.steps[i])
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// checkUnchanged refuses an edit if its pipeline has been changed or deleted since the edit was examined.
func (s *Service) checkUnchanged(e *edit) error {
	if e.saved != nil {
		if now, exists := s.Config.FindPipeline(e.saved.ID); !exists || !store.Same(now, e.saved) {
			return api.Refuse(api.EditConflict(e.saved.Name))
		}
	}
	return s.checkPipeline(e.pipeline)
}

// checkSizes adds an issue for each record that is too large for NATS, before anything is written. It also measures each
// entity's plan, since the run stores the statements a second time, along with their columns.
func (s *Service) checkSizes(e *edit) {
	limit := int(s.Bus.Conn().MaxPayload()) * 7 / 8
	size := func(record any) int {
		data, _ := json.Marshal(record) // the write reports what cannot be encoded
		return len(data)
	}
	tooLarge := model.LimitExceeded.Issue("the definition is larger than the %d bytes that the NATS server stores in one record", limit).
		WithHint("Make it smaller, or raise max_payload on the NATS server.")
	if 2*size(e.pipeline) > limit {
		e.issues = append(e.issues, tooLarge)
	}
	for i, c := range e.candidates {
		if step := &e.steps[i]; !c.Kept && max(size(step.record), size(c.Plan())) > limit {
			step.issues = append(step.issues, tooLarge)
		}
	}
}

// writePipeline stores the pipeline, after marking the entities that its change outdates. The marks come first because a
// second attempt would find the pipeline already changed, and could not tell that the entities need a resync.
func (s *Service) writePipeline(ctx context.Context, e *edit) error {
	if err := s.rememberSource(ctx, e); err != nil {
		return err
	}
	for i, c := range e.candidates {
		step := &e.steps[i]
		if !step.moved || step.change.Stops {
			continue
		}
		if c.Saved.Entity.ResyncDue() && !step.newSource {
			continue
		}
		marked := *c.Saved.Entity
		marked.Apply(lifecycle.Outdated{})
		if step.newSource {
			// The entity is halted so that it cannot connect to the new source before the consent is stored.
			marked.Apply(lifecycle.Halt{Cause: *e.places.changed[c.Saved.ID()]})
		}
		if err := s.replace(ctx, c, marked); err != nil {
			return err
		}
		c.Saved.Entity = &marked
	}
	return s.Store.Pipelines.Put(ctx, e.pipeline.ID, e.pipeline)
}

// replace writes a candidate's record. The lock is a lease, which a frozen holder can outlive, so the write is conditional too.
func (s *Service) replace(ctx context.Context, c *examine.Candidate, record store.Entity) error {
	was := cmp.Or(c.Saved, &store.View{Entity: &store.Entity{}}).Entity
	_, err := s.Store.Entities.Upsert(ctx, c.Definition.ID, func(stored *store.Entity) error {
		if !store.Same(stored, was) {
			return api.Refuse(api.EditConflict(c.Definition.Name))
		}
		*stored = record
		return nil
	})
	return err
}

func (s *Service) write(ctx context.Context, c *examine.Candidate, step *step) error {
	id := c.Definition.ID
	if c.Saved != nil && store.Same(*c.Saved.Entity, step.record) {
		return nil
	}
	if err := s.replace(ctx, c, step.record); err != nil {
		return err
	}
	step.change.EntityID = id
	if step.change.Stops {
		issue := *step.record.HaltCause()
		issue.Entity = c.Definition.Name
		s.notify(ctx, store.Notification{PipelineID: c.Definition.PipelineID, EntityID: id, Issue: issue})
	}
	return nil
}

// notify stores a notification and returns its id. If that fails, it only logs a warning and returns 0.
func (s *Service) notify(ctx context.Context, n store.Notification) uint64 {
	id, err := s.Store.Notifications.Add(ctx, n, "")
	if err != nil {
		s.Log.Warn().Err(err).Str("code", string(n.Issue.Code)).Msg("a notification was lost")
	}
	return id
}
