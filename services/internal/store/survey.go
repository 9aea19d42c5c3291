package store

import (
	"context"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams"
)

const (
	// surveyFrom is the number of entities from which reading the records of all together is the cheaper way.
	surveyFrom = 30
	// surveyTimeout ends a listing that has fallen silent, as it does when its server goes away.
	surveyTimeout = 4 * time.Second
)

// A Survey gives the statuses of entities. One of many entities has read beforehand all that it needs for those that sleep and are
// well, so that they cost no request each. It is for use at once, and is safe for concurrent use.
type Survey struct {
	store   *Store
	streams streams.Survey
	// progress has the records that were listed.
	progress map[string]*Progress
	// failing has the entities that may have a failure. It is nil if that is not known.
	failing     map[string]bool
	noneSkipped bool
}

// Survey prepares for the statuses of that many entities. If a listing fails, the survey asks about each entity instead.
func (s *Store) Survey(ctx context.Context, entities int) *Survey {
	survey := &Survey{store: s}
	if entities < surveyFrom {
		return survey
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	survey.streams, _ = s.bus.Survey(ctx)
	survey.progress, _ = s.Progress.List(ctx)
	survey.failing, _ = s.Failures.entities(ctx)
	if skipped, err := s.bus.JetStream().Stream(ctx, skippedStream.Name); err == nil {
		survey.noneSkipped = skipped.CachedInfo().State.Msgs == 0
	}
	return survey
}

func (s *Survey) progressOf(ctx context.Context, entityID string) (*Progress, error) {
	if progress := s.progress[entityID]; progress != nil {
		return progress, nil
	}
	progress, _, err := s.store.Progress.GetOrZero(ctx, entityID)
	return progress, err
}

func (s *Survey) skipped(ctx context.Context, entityID string) (int, []model.Issue, error) {
	if s.noneSkipped {
		return 0, nil, nil
	}
	return s.store.Skipped.status(ctx, entityID)
}

func (s *Survey) failure(ctx context.Context, entityID string) (*model.Issue, error) {
	if s.failing != nil && !s.failing[entityID] {
		return nil, nil
	}
	return s.store.Failures.Any(ctx, entityID)
}

// entities gives the ids of the entities that have a failure, or had one lately.
func (f *Failures) entities(ctx context.Context) (map[string]bool, error) {
	prefix := "$KV." + failureBucket + "." + f.table.key("")
	subjects, err := subjectsOf(ctx, f.bus, "KV_"+failureBucket, prefix+">")
	if err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for subject := range subjects {
		id, _, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
		ids[id] = true
	}
	return ids, nil
}
