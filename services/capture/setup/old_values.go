package setup

import (
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// logOldValues has the source log the old values that a plan's routes lack. If any were lacking, the model has to be analysed again,
// since it may now have better routes.
func (p planner) logOldValues(ctx context.Context, analysis *query.Analysis) (lacked bool, err error) {
	logger, able := p.source.(source.OldValueLogger)
	if !able || analysis.Plan == nil || model.HasErrors(analysis.Issues) {
		return false, nil
	}
	var lacking []query.Tracked
	var baselines []model.Baseline
	for _, report := range analysis.Tables {
		i := slices.IndexFunc(analysis.Plan.Tables, func(t query.Tracked) bool { return t.Name == report.Name })
		if i < 0 || !report.Table.Capture.CuresBeforeImage {
			continue
		}
		tracked := analysis.Plan.Tables[i]
		identity := report.Table.Capture.ReplicaIdentity
		// A table is made safe before it is published. If it is published already, the open log does that, and the entity need not wait.
		awaitsFull := identity.KeptFull && identity.Unguarded != nil && !identity.Published
		if report.NeedsOldValues || awaitsFull {
			lacking = append(lacking, tracked)
		}
		if report.NeedsOldValues || identity.KeptFull || linksBeyondKey(tracked, report.Key) {
			baselines = append(baselines, model.Baseline{Table: report.Name, Settings: identity.Settings, At: time.Now()})
		}
	}
	if len(baselines) == 0 {
		return false, nil
	}
	// The baselines are stored first, so that no alteration goes unrecorded.
	if err := p.job.Env.Store.KeepBaselines(ctx, p.job.View.ID(), baselines); err != nil || len(lacking) == 0 {
		return false, err
	}
	err = logger.LogOldValues(ctx, lacking)
	p.source.Refresh()
	return true, failure.OfSource(err)
}

// tablesLinkedBeyondKey names the tables of a run whose old values the log has to keep. A table that is kept FULL counts as one.
func tablesLinkedBeyondKey(run *store.Run) (names []model.TableName) {
	for _, table := range run.Tables {
		beyond := func(t query.Tracked) bool { return t.Name == table.Name && linksBeyondKey(t, table.PrimaryKey) }
		if table.KeptFull || slices.ContainsFunc(run.Plan.Tables, beyond) {
			names = append(names, table.Name)
		}
	}
	return names
}

func linksBeyondKey(table query.Tracked, primaryKey []string) bool {
	return slices.ContainsFunc(table.Carry, func(c model.Column) bool { return !slices.Contains(primaryKey, c.Name) })
}
