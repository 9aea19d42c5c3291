package inspect

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/operate"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
)

// Statuses says how the selected entities are doing. A selection without a
// pipeline picks every entity of every pipeline.
func (s *Service) Statuses(ctx context.Context, selection api.Selection) (api.Statuses, error) {
	views, err := s.Config.SelectedOrAll(ctx, selection)
	if err != nil {
		return api.Statuses{}, err
	}
	survey := s.Store.Survey(ctx, len(views))
	statuses, err := config.InParallel(ctx, views, func(ctx context.Context, v store.View) (api.Status, error) {
		return statusOf(ctx, survey, v)
	})
	return api.Statuses{Entities: statuses}, err
}

func statusOf(ctx context.Context, survey *store.Survey, v store.View) (api.Status, error) {
	stored, err := survey.Status(ctx, v)
	if err != nil {
		return api.Status{}, err
	}
	progress, definition := &stored.Progress, &v.Entity.Definition
	status := api.Status{
		EntityRef: config.RefOf(v), Group: definition.Group, Kind: string(api.KindInSource(definition)),
		SnapshotOnly: definition.SnapshotOnly, Maintenance: v.Pipeline.Maintenance, ResyncDue: v.Entity.ResyncDue(),
		State: stored.State, Counters: progress.Counters, Position: progress.Position,
		LatencySeconds: progress.Latency.Seconds(),
		RetainedBytes:  progress.Health.RetainedBytes, BacklogBytes: progress.Health.BacklogBytes, SkippedRoots: stored.SkippedRoots,
		FanOuts:  v.FanOuts().Len(),
		Sweep:    operate.SweepOf(v, progress, false).State,
		Warnings: lists.OrEmpty(lists.Map(stored.Warnings, func(issue model.Issue) model.Issue { return config.About(v, issue) })),
		Queues: lists.OrEmpty(lists.Map(stored.Depths, func(d streams.Depth) api.Queue {
			return api.Queue{Stage: string(d.Stage), Messages: d.Messages, Bytes: d.Bytes, Taken: d.Taken}
		})),
	}
	if stored.Lag != nil {
		status.LagSeconds = new(stored.Lag.Seconds())
	}
	redaction := policy.RedactionFor(ctx, v.Pipeline)
	status.Error = redaction.Failure(operate.ErrorOf(v, stored.Error))
	status.Warnings = lists.OrEmpty(lists.Map(status.Warnings, redaction.Issue))
	if until := progress.Health.RetainedUntil; !until.IsZero() {
		status.RetentionLeftSeconds = new(max(time.Until(until), 0).Seconds())
	}
	if snapshot := progress.Snapshot; !snapshot.Started.IsZero() {
		status.Snapshot = &api.SnapshotProgress{
			Roots: snapshot.Roots, Estimate: snapshot.Estimate, Started: snapshot.Started, Finished: snapshot.Finished,
		}
	}
	return status, nil
}
