package capture

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams"
)

// catalogEvery is how often the source's catalog is asked whether a table has changed.
const catalogEvery = 2 * time.Second

// watchCatalog has the entity set up again when a table that it reads changes.
// Until then an assembler that meets a changed column refuses to read it.
func (c *capture) watchCatalog(ctx context.Context) error {
	for {
		if err := streams.Sleep(ctx, streams.UntilTick(catalogEvery)); err != nil {
			return err
		}
		version, err := c.source.Version(ctx, c.run.Plan.Reads)
		if err != nil {
			// If the source is away, whoever reads it says so.
			c.job.Log.Debug().Err(err).Msg("could not ask the source about its catalog")
		} else if version != c.catalog {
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
