package setup

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/doubt"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/schemawatch"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// A planner makes the entity's new plan, and judges how the tables have changed since the last plan.
type planner struct {
	job      *supervise.Job
	source   source.Source
	record   *Record
	progress *progress.Recorder
	position position
}

// planned is a plan that the entity may go on with.
type planned struct {
	plan *query.Plan
	// tables are the shapes of the plan's tables, as of catalogVersion.
	tables         []drift.Table
	catalogVersion string
	surroundings   drift.Surroundings
	fingerprint    lifecycle.Fingerprint
	// withoutSnapshot is set when some of the plan's reads run without snapshot isolation.
	withoutSnapshot bool
	// redefined is set when a view, a function or a setting differs from that under the last plan.
	redefined bool
	// asked holds the options of the pending starts, plus a snapshot if a change of the tables needs one.
	asked lifecycle.StartOptions
}

// plan describes the model again and judges any schema change. The entity then stops, has its definition updated to match
// the table, or goes on with the new plan.
func (p planner) plan(ctx context.Context, asked lifecycle.StartOptions) (planned, error) {
	analysis, version, refusal := p.describe(ctx)
	if refusal != nil && !model.IsFatal(refusal) {
		return planned{}, refusal
	}
	entity, now, err := p.lookUpTables(ctx, analysis)
	if err != nil {
		return planned{}, err
	}
	var tables []drift.Table
	if refusal != nil {
		if err := p.awaitViews(ctx, entity.MissingViews(now)); err != nil {
			return planned{}, err
		}
	} else {
		// The plan and the tables must come from the same catalog version, or a change would be planned before it is judged.
		if p.record.run.Phase() != lifecycle.New {
			if err := schemawatch.CheckVersion(ctx, p.source, analysis.Plan.Reads, version); err != nil {
				return planned{}, err
			}
		}
		tables = drift.Record(entity.Definition, analysis)
		entity = entity.Within(tables).Labelled(analysis)
	}
	restart := p.restart(asked)
	surroundings, err := p.survey(ctx, analysis)
	if err != nil {
		return planned{}, err
	}
	changes := append(entity.Compare(now), entity.CompareSurroundings(p.record.run.Surroundings, surroundings)...).After(restart)
	if err := p.judge(ctx, entity, analysis, now, changes, refusal); err != nil {
		if errors.Is(err, refusal) {
			err = p.gapBehind(ctx, refusal)
		}
		return planned{}, err
	}
	if refusal := supervise.RefuseRespellings(p.job.View.Pipeline, entity.Definition, analysis.Plan); refusal != nil {
		return planned{}, refusal.WithHint("%s Then start the entity.", refusal.Hint).Fatal()
	}

	result := planned{
		plan: analysis.Plan, tables: tables, catalogVersion: version, surroundings: surroundings, asked: asked,
		fingerprint:     store.FingerprintOf(p.job.View.Pipeline, entity.Definition, analysis.Plan),
		withoutSnapshot: analysis.ReadConsistency != query.Snapshot,
		redefined:       changes.Redefinition() != nil,
	}
	if result.redefined {
		p.planForNewRoutes(&result)
	}
	needsSnapshot := changes.Restart() != drift.Resume || entity.Lacks(tables)
	if needsSnapshot && !asked.FromNow && p.record.run.Phase() != lifecycle.Broken && p.mayAddSnapshot(result) {
		result.asked.Snapshot = true
	}
	doubted := entity.Doubt(now).And(drift.Doubt{Whole: result.redefined && !entity.Definition.SnapshotOnly})
	err = p.planForDoubt(ctx, &result, doubted, restart != drift.Resume)
	return result, err
}

// gapBehind returns a failure.Gap if an entity that stops at a gap has lost its position too, and otherwise the refusal. The refusal's
// hint asks for a plain start, which would only lead to another stop.
func (p planner) gapBehind(ctx context.Context, refusal error) error {
	if !p.position.subscription().StopsAtGap {
		return refusal
	}
	if gap, lost := errors.AsType[*failure.Gap](p.position.check(ctx)); lost {
		return gap
	}
	return refusal
}

// mayAddSnapshot reports whether a snapshot may be added that nobody asked for. It may not if the fingerprint has
// changed, since a person has to confirm that.
func (p planner) mayAddSnapshot(result planned) bool {
	return result.fingerprint == p.record.run.Fingerprint()
}

// lookUpTables gives the entity as it was last planned, and its tables as they are now. The analysis may be nil.
func (p planner) lookUpTables(ctx context.Context, analysis *query.Analysis) (entity drift.Entity, now drift.Catalog, err error) {
	entity = drift.Entity{Definition: p.job.Definition(), Target: p.job.TargetKind(), Planned: p.record.run.Tables}
	if entity.Follows() || entity.Definition.Evolves() {
		entity.HiddenColumns, err = p.job.Env.Policies.In(ctx, p.job.View.Pipeline)
		if err != nil {
			return entity, now, err
		}
	}
	now, err = entity.Catalog(analysis, func(names []query.Name) (query.Catalog, error) { return p.source.Lookup(ctx, names, nil) })
	return entity, now, failure.OfSource(err)
}

// restart returns the kind of restart that the start amounts to. A start from now accepts the target as it is, so it covers as
// many schema changes as emptying the target does.
func (p planner) restart(asked lifecycle.StartOptions) drift.Restart {
	switch {
	case asked.EmptyFirst || asked.FromNow:
		return drift.EmptyFirst
	case asked.Snapshot || p.record.run.Phase() == lifecycle.Broken:
		return drift.Snapshot
	}
	return drift.Resume
}

// planForDoubt records the comparison or the resend that a new plan needs. It must run before the run is saved, because the doubt
// can no longer be detected once the run has the new table shapes. restarts is set if every root is about to be written again, or
// if the target is accepted as it is.
func (p planner) planForDoubt(ctx context.Context, result *planned, doubted drift.Doubt, restarts bool) error {
	now := p.progress.Read()
	keepsFeed := p.job.TargetKind().AppendOnly() && !result.asked.FromNow && !result.asked.EmptyFirst
	sweepFollows := result.asked.Snapshot && !p.job.Definition().RefillsTable(p.job.TargetKind())
	switch {
	case keepsFeed && (doubted.Whole || agenda.OwesResend(p.job, now)):
		return p.planResend(ctx, result, doubted.Whole && !restarts)
	case restarts && now.OwesComparison():
		return p.progress.Record(ctx, (*store.Progress).WaiveComparison)
	case !restarts && !sweepFollows && doubted.Any():
		return p.progress.Record(ctx, func(next *store.Progress) { next.AskComparison(doubted) })
	}
	return nil
}

// planResend adds a feed's resend to result.asked, if the resend can begin now. newDoubt is set if the doubt has yet to be
// recorded.
func (p planner) planResend(ctx context.Context, result *planned, newDoubt bool) error {
	if newDoubt {
		if err := doubt.AskResend(ctx, p.job, p.progress, "a change of a key column may have given rows other keys"); err != nil {
			return err
		}
	}
	view, _ := p.job.Now()
	due := agenda.Agenda{Job: p.job, Run: p.record.run}.ResendDue(view, p.progress.Read())
	if result.asked.Snapshot || p.mayAddSnapshot(*result) && due {
		result.asked.Snapshot = true
		result.asked.EmptyFirst = true
	}
	return nil
}
