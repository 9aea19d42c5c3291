package assemble

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Clock reads the source's clock.
func (a *Assembler) Clock(ctx context.Context, clock *query.Clock) (model.Value, error) {
	options := a.readOptions()
	options.Reads = nil // No table is read, so none needs to be checked.
	return a.Source.Clock(ctx, options, clock)
}
