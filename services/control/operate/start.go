package operate

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// Start starts the selected entities, all or none. A plain start, which has no options, leaves a running entity alone, and
// is refused if the entity can neither resume from its saved position nor rebuild by itself.
func (s *Service) Start(ctx context.Context, selection api.Selection, o api.StartOptions) (api.Outcome, error) {
	if o.FromNow && (o.Snapshot || o.EmptyFirst) {
		issue := model.InvalidRequest.Issue("a start from now copies nothing, so it cannot take a snapshot or empty the target")
		return api.Outcome{}, api.Refuse(issue.WithHint("Ask for one or the other."))
	}
	views, err := s.Config.SelectedWritable(ctx, selection)
	if err != nil {
		return api.Outcome{}, err
	}
	return s.countAndStart(ctx, views, o)
}

// OneTimeSnapshot copies every root of the selected entities once more. It does
// not make an entity follow changes, so a stopped CDC entity refuses it.
func (s *Service) OneTimeSnapshot(
	ctx context.Context, selection api.Selection, emptyFirst bool, limits api.DeleteLimits,
) (api.Outcome, error) {
	views, err := s.Config.SelectedWritable(ctx, selection)
	if err != nil {
		return api.Outcome{}, err
	}
	for _, v := range views {
		if v.Entity.Phase() != lifecycle.Running && !v.Entity.Definition.SnapshotOnly {
			return api.Outcome{}, api.Refuse(config.NotRunning(v).
				WithHint("Run `rootstream start --snapshot`, which copies and then follows changes."))
		}
	}
	return s.countAndStart(ctx, views, api.StartOptions{Snapshot: true, EmptyFirst: emptyFirst, MaxDeletes: limits})
}

// countAndStart starts entities unless that would delete too much, and reports what it deletes.
func (s *Service) countAndStart(ctx context.Context, views []store.View, o api.StartOptions) (api.Outcome, error) {
	emptied, err := s.checkEmptying(ctx, views, o)
	if err != nil {
		return api.Outcome{}, err
	}
	options := lifecycle.StartOptions{Snapshot: o.Snapshot, EmptyFirst: o.EmptyFirst, FromNow: o.FromNow}
	outcome, err := s.start(ctx, views, options, o.ConfirmSource)
	for i, entity := range outcome.Entities {
		outcome.Entities[i].Emptied = emptied[entity.EntityID]
	}
	return outcome, err
}

func (s *Service) start(ctx context.Context, views []store.View, o lifecycle.StartOptions, confirmSource bool) (api.Outcome, error) {
	newSource, moving, err := s.checkSourceOfStart(ctx, views, o.Snapshot || o.EmptyFirst, confirmSource)
	if err != nil {
		return api.Outcome{}, err
	}
	plain := o == lifecycle.StartOptions{}
	findings, err := config.InParallel(ctx, views, func(ctx context.Context, v store.View) ([]model.Issue, error) {
		return s.checkStart(ctx, v, o), nil
	})
	if err != nil {
		return api.Outcome{}, err
	}
	var issues []model.Issue
	for _, found := range findings {
		issues = append(issues, found...)
	}
	if model.HasErrors(issues) {
		return api.Outcome{}, api.Refuse(issues...)
	}
	outcome, err := s.Config.ChangeIntent(ctx, views, func(v store.View, e *store.Entity) bool {
		if plain && working(v) && !s.sweepHeld(ctx, v) {
			return false
		}
		start := lifecycle.Start{Options: o, At: time.Now()}
		moves := moving[v.ID()] != nil
		if moves && EmptiesForNewSource(v.Pipeline) {
			start.Options.EmptyFirst = true
		}
		if e.Apply(start).Refusal != nil {
			return false
		}
		if moves {
			ConsentToSource(e, newSource)
		}
		return true
	})
	outcome.Issues = lists.OrEmpty(issues)
	return outcome, err
}

func working(v store.View) bool { return v.Active() && !v.Holding() }

func (s *Service) sweepHeld(ctx context.Context, v store.View) bool {
	progress, _, err := s.Store.Progress.GetOrZero(context.WithoutCancel(ctx), v.ID())
	return err == nil && progress.Swept.Held != nil
}

func (s *Service) checkStart(ctx context.Context, v store.View, o lifecycle.StartOptions) []model.Issue {
	// This checks only the definition that the run was planned from. A later definition was checked when it was saved, and is
	// checked again when the capture sets it up.
	if v.Run != nil && v.Run.Revision == v.Entity.Revision && v.Entity.Phase() != lifecycle.Deleting {
		if refusal := supervise.RefuseRespellings(v.Pipeline, &v.Entity.Definition, &v.Run.Plan); refusal != nil {
			return []model.Issue{config.About(v, *refusal)}
		}
	}
	broken := v.State().Setup.Phase() == lifecycle.Broken
	switch {
	case v.Entity.Phase() == lifecycle.Deleting:
		return []model.Issue{config.HalfDeleted(v)}
	case o.FromNow && v.Entity.Definition.SnapshotOnly:
		return []model.Issue{config.About(v, model.InvalidRequest.Issue("%s is snapshot-only, so it has no changes to follow from now", v.Name()).
			WithHint("Start it with a snapshot."))}
	case o.Snapshot && !o.EmptyFirst && v.Pipeline.Target.Kind.AppendOnly() && broken:
		return []model.Issue{config.About(v, model.TargetKeepsRemovedDocuments.
			Issue("changes of %s were lost, so the snapshot begins with a truncate record; a consumer that ignores it keeps stale rows", v.Name()).
			WithHint("See that the feed's consumers drop their rows at that record."))}
	case o != lifecycle.StartOptions{}:
		return nil
	}
	if !working(v) && v.Run != nil {
		if obstacle := s.obstacleTo(ctx, v, o); obstacle != nil {
			return []model.Issue{config.About(v, obstacle.AsError())}
		}
	}
	if v.Entity.ResyncDue() {
		return []model.Issue{config.About(v, model.ResyncDue.Issue("%s has changed since its documents were written", v.Name()))}
	}
	return nil
}

// obstacleTo says why the capture would refuse this start of an entity that has run before, and is nil if the capture would
// accept it.
func (s *Service) obstacleTo(ctx context.Context, v store.View, o lifecycle.StartOptions) *model.Issue {
	started := lifecycle.Next(v.State(), lifecycle.Start{Options: o})
	if started.Refusal != nil {
		return started.Refusal
	}
	setUp := lifecycle.SetUp{Fingerprint: s.fingerprintOf(ctx, v), MayRebuild: v.Entity.Definition.MayRebuild(v.Pipeline.Target.Kind)}
	return lifecycle.Next(started.State, setUp).Refusal
}

// fingerprintOf is the fingerprint that the entity would be set up with. If the source cannot give a new plan, it assumes
// the plan of the last run. The capture checks the fingerprint again later.
func (s *Service) fingerprintOf(ctx context.Context, v store.View) lifecycle.Fingerprint {
	plan := &v.Run.Plan
	if v.Run.Revision != v.Entity.Revision {
		if analysis, err := s.Servers.Analyse(ctx, v); err == nil && !model.HasErrors(analysis.Issues) {
			plan = analysis.Plan
		}
	}
	return store.FingerprintOf(v.Pipeline, &v.Entity.Definition, plan)
}
