package subscribe

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
)

// retainedWarning is how many bytes of WAL an entity's slot may retain before it gets a warning.
const retainedWarning = 1 << 30

func (sub *Subscriber) Health(ctx context.Context, subscription source.Subscription, _ source.Position) (source.Health, error) {
	s, err := sub.ReadSlot(ctx, subscription.EntityID)
	if err != nil {
		return source.Health{}, err
	}
	health := s.health()
	server, relations, err := sub.catalog.InspectCached(ctx, catalog.TableNames(subscription))
	for i, r := range relations {
		if r == nil {
			continue
		}
		health.Warnings = append(health.Warnings, sub.pendingIdentity(server, r.Relation, &subscription.Tables[i])...)
		if r.WriteFailure(s.Name) != "" {
			issue := model.PublicationBlocksWrites.Issue("%s, so the application's updates and deletes fail while it is published",
				r.WriteFailure(s.Name))
			health.Warnings = append(health.Warnings, issue.WithHint("%s", r.WriteFailureHint(s.Name)))
		}
	}
	return health, err
}

// health does not compare the slot with a position, because the caller's position may be older than what the running log has confirmed.
func (s Slot) health() source.Health {
	health := source.Health{RetainedBytes: s.retained, Stalled: s.Gap(s.Confirmed)}
	if s.retained >= retainedWarning {
		health.Warnings = append(health.Warnings, model.WALRetained.Issue("replication slot %s keeps %d GB of WAL on the source", s.Name,
			s.retained>>30))
	}
	if s.headroom != nil && *s.headroom < s.retained/2 {
		health.Warnings = append(health.Warnings,
			model.RetentionRunningOut.Issue("replication slot %s has used over two thirds of max_slot_wal_keep_size, "+
				"past which PostgreSQL gives it up", s.Name))
	}
	return health
}
