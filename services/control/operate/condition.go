package operate

import (
	"context"

	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// A condition is the part of an entity's status that a wait reports.
type condition struct {
	State syncstatus.State
	Error *model.Issue
}

func conditionOf(ctx context.Context, survey *store.Survey, v store.View) (condition, error) {
	stored, err := survey.Status(ctx, v)
	if err != nil {
		return condition{}, err
	}
	return condition{State: stored.State, Error: policy.RedactionFor(ctx, v.Pipeline).Failure(ErrorOf(v, stored.Error))}, nil
}

// ErrorOf says what keeps an entity from working, given the error that its workers have reported. It is nil if nothing does.
func ErrorOf(v store.View, reported *model.Issue) *model.Issue {
	switch {
	case v.Entity.Phase() == lifecycle.Deleting:
		return new(config.HalfDeleted(v))
	case reported != nil:
		return new(config.About(v, *reported))
	case v.Entity.Phase() == lifecycle.Halted:
		return new(config.About(v, *v.Entity.HaltCause()))
	}
	return nil
}
