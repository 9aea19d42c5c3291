package subscribe

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/streams/timing"
)

func (sub *Subscriber) Health(ctx context.Context, subscription source.Subscription, at source.Position) (source.Health, error) {
	name := publication.OwnName(subscription.ReaderID)
	if p, err := position.ParseFor(subscription.EntityID, at); err == nil {
		name = p.Slot
	}
	s, err := sub.slots.Read(ctx, name)
	if err != nil {
		return source.Health{}, err
	}
	health := s.Health()
	server, relations, err := sub.catalog.InspectCached(ctx, catalog.TableNames(subscription))
	for i, r := range relations {
		if r == nil {
			continue
		}
		health.Warnings = append(health.Warnings, sub.pendingIdentity(server, r.Relation, &subscription.Tables[i])...)
		if own, fails := failingPublication(subscription, r.Relation); fails {
			issue := model.PublicationBlocksWrites.Issue("%s, so the application's updates and deletes fail while it is published",
				r.WriteFailure(own))
			health.Warnings = append(health.Warnings, issue.WithHint("%s", r.WriteFailureHint(own)))
		}
	}
	return health, err
}

// restartTime is ample for a reader to replace its stream by another.
const restartTime = 2 * time.Second

// InUse reports whether a process reads the slot of a reader, or of an entity from before pipelines had readers.
func (sub *Subscriber) InUse(ctx context.Context, id string) (bool, error) {
	for began := time.Now(); ; {
		s, err := sub.slots.Read(ctx, publication.OwnName(id))
		if err != nil || !s.Exists || s.InUse() || time.Since(began) > restartTime {
			return s.InUse(), err
		}
		if err := timing.Sleep(ctx, timing.UntilTick(restartTime/10)); err != nil {
			return false, err
		}
	}
}
