package operate

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

// SetMaintenance turns a pipeline's maintenance on or off. Maintenance pauses every entity and makes the pipeline read-only.
// When it ends, the entities that were running resume where they stopped.
func (s *Service) SetMaintenance(ctx context.Context, pipeline string, on bool) (api.Pipeline, error) {
	var p model.Pipeline
	awaitStopped := func(context.Context) {}
	err := s.Config.Exclusively(ctx, func(ctx context.Context) error {
		saved, err := s.Config.Pipeline(ctx, pipeline)
		if err != nil {
			return err
		}
		p = *saved
		if p.Maintenance == on {
			return nil
		}
		p.Maintenance = on
		if on {
			awaitStopped = s.watchCaptures(ctx, s.Config.ViewsOf(&p))
		}
		return s.Store.Pipelines.Put(ctx, p.ID, &p)
	})
	if err == nil {
		awaitStopped(ctx)
	}
	return s.Config.Present(&p), err
}

// Stop pauses the selected entities. Each keeps its position.
func (s *Service) Stop(ctx context.Context, selection api.Selection) (api.Outcome, error) {
	views, err := s.Config.SelectedWritable(ctx, selection)
	if err != nil {
		return api.Outcome{}, err
	}
	awaitStopped := s.watchCaptures(ctx, views)
	outcome, err := s.Config.ChangeIntent(ctx, views, func(_ store.View, e *store.Entity) bool {
		return e.Apply(lifecycle.Stop{}).Has(lifecycle.ReportStop)
	})
	if err == nil {
		awaitStopped(ctx)
	}
	return outcome, err
}

// captureStopTimeout is how long a stop waits for a capture that may have died.
const captureStopTimeout = 5 * time.Second

// watchCaptures notes which captures hold the leases of the active entities now. Call awaitStopped after stopping the
// entities. It waits briefly for those captures to give up their leases, so that the caller can alter the tables straight
// away. It waits for the holder to change rather than for the lease to be free, since the work on a stopped entity takes the
// lease too.
func (s *Service) watchCaptures(ctx context.Context, views []store.View) (awaitStopped func(context.Context)) {
	holders := map[*streams.Entity]string{}
	for _, v := range views {
		if entity := s.Bus.Entity(v.ID()); v.Active() {
			if holder, err := entity.Holder(ctx); err == nil && holder != "" {
				holders[entity] = holder
			}
		}
	}
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, captureStopTimeout)
		defer cancel()
		backoff := timing.Backoff{First: 5 * time.Millisecond, Longest: 100 * time.Millisecond}
		for entity, was := range holders {
			for {
				if holder, err := entity.Holder(ctx); err != nil || holder != was || backoff.Wait(ctx) != nil {
					break
				}
			}
		}
	}
}
