package capture

import (
	"context"
	"errors"
	"time"

	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
)

// catalogEvery is how often the source's catalog is asked whether a table has changed.
const catalogEvery = 2 * time.Second

// watchCatalog has the entity set up again when a table that it reads changes.
// An assembler that meets the change first writes nothing, and asks for that.
func (c *capture) watchCatalog(ctx context.Context) error {
	for answered := uint64(0); ; {
		pause, cancel := context.WithTimeout(ctx, streams.UntilTick(catalogEvery))
		view, err := c.job.Until(pause, func(v store.View) bool { return v.Requests.Catalog > answered })
		cancel()
		var changed bool
		switch {
		case err == nil:
			answered = view.Requests.Catalog
			changed, err = drift.Outdated(c.run.Tables, func(names []query.Name) (query.Catalog, error) { return c.source.Lookup(ctx, names, nil) })
		case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
			var version string
			version, err = c.source.Version(ctx, c.run.Plan.Reads)
			changed = version != c.catalog
		default:
			return err
		}
		if err != nil {
			// If the source is away, whoever reads it says so.
			c.job.Log.Debug().Err(err).Msg("could not ask the source about its catalog")
		} else if changed {
			return errSetUpAgain
		}
	}
}

// checkCatalog gives errSetUpAgain if a change to one of the plan's tables was committed before the call.
func (c *capture) checkCatalog(ctx context.Context, tables []model.TableName) error {
	c.source.Refresh()
	version, err := c.source.Version(ctx, tables)
	if err == nil && version != c.catalog {
		return errSetUpAgain
	}
	return fromSource(err)
}

// explain has a fault of the log that a schema change caused reported as that change.
func (c *capture) explain(ctx context.Context, err error) error {
	if model.HasCode(err, model.SourceWithoutBeforeImages) {
		if changed := c.checkCatalog(ctx, c.run.Plan.Reads); changed != nil {
			return changed
		}
	}
	return err
}
