package supervise

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
)

// Policies reads the data access policies that hold in a pipeline, whichever roles they bind.
type Policies func(context.Context, *model.Pipeline) (drift.Guarded, error)

// In gives what they guard there. Nil Policies guard nothing.
func (p Policies) In(ctx context.Context, pipeline *model.Pipeline) (drift.Guarded, error) {
	if p == nil {
		return nil, nil
	}
	return p(ctx, pipeline)
}
