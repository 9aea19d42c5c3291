package connect

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// A Destination is the place in the target that holds an entity's documents, together with the layout of those documents.
type Destination struct {
	target.Destination
	Layout *document.Layout
}

// WithDestination opens a saved entity's destination. It needs the source only
// if the entity has not been set up as it is now defined.
func (s *Servers) WithDestination(ctx context.Context, v store.View, use func(Destination) error) error {
	definition := &v.Entity.Definition
	var plan *query.Plan
	if v.Run != nil && v.Run.Revision == v.Entity.Revision {
		plan = &v.Run.Plan
	} else {
		analysis, err := s.Analyse(ctx, v)
		if err != nil {
			return err
		}
		if analysis.Plan == nil {
			return api.Refuse(analysis.Issues...)
		}
		plan = analysis.Plan
	}
	layout := document.NewLayout(definition, plan, v.Pipeline.Target.Kind)
	t, err := s.Connections.Target(v.Pipeline)
	var opened target.Destination
	if err == nil {
		opened, err = t.Open(ctx, supervise.SpecOf(v.Pipeline, definition, layout))
	}
	if err == nil {
		err = use(Destination{opened, layout})
	}
	if _, refused := errors.AsType[*api.Refusal](err); err != nil && !refused {
		return api.Refuse(config.About(v, Unreachable(err, model.TargetUnavailable, "target")))
	}
	return err
}
