package control

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
)

// Statuses says how the selected entities are doing. A selection without a
// pipeline picks every entity of every pipeline.
func (s *Service) Statuses(ctx context.Context, selection Selection) (Statuses, error) {
	views, err := s.selectedOrAll(ctx, selection)
	if err != nil {
		return Statuses{}, err
	}
	statuses, err := inParallel(ctx, views, s.status)
	return Statuses{Entities: statuses}, err
}

// parallelism is how many entities one operation works on at once.
const parallelism = 4

// inParallel maps a list a few items at a time, and stops at the first error.
func inParallel[From, To any](ctx context.Context, items []From, f func(context.Context, From) (To, error)) ([]To, error) {
	results := make([]To, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = f(ctx, item)
			}
			return err
		})
	}
	return results, group.Wait()
}

func (s *Service) status(ctx context.Context, v store.View) (Status, error) {
	stored, err := s.store.Status(ctx, v)
	if err != nil {
		return Status{}, err
	}
	progress, definition := &stored.Progress, &v.Entity.Definition
	status := Status{
		EntityRef: refOf(v), Group: definition.Group, Kind: string(sourceTypeOf(definition)),
		SnapshotOnly: definition.SnapshotOnly, Maintenance: v.Pipeline.Maintenance, ResyncDue: v.Entity.ResyncDue,
		State: stored.State, Counters: progress.Counters, Position: progress.Position,
		LagSeconds: stored.Lag.Seconds(), LatencySeconds: progress.Latency.Seconds(),
		RetainedBytes: progress.Health.RetainedBytes, SkippedRoots: stored.SkippedRoots,
		Sweep:    sweepOf(v, progress, false).State,
		Warnings: listed(each(stored.Warnings, func(issue model.Issue) model.Issue { return about(v, issue) })),
		Queues: listed(each(stored.Depths, func(d streams.Depth) Queue {
			return Queue{Stage: string(d.Stage), Messages: d.Messages, Bytes: d.Bytes, Taken: d.Taken}
		})),
	}
	switch {
	case v.Entity.Deleting:
		status.Error = new(halfDeleted(v))
	case stored.Error != nil:
		status.Error = new(about(v, *stored.Error))
	case v.Entity.Halted != nil:
		status.Error = new(about(v, *v.Entity.Halted))
	}
	discreet := discretionOf(ctx, v.Pipeline)
	status.Error, status.Warnings = discreet.failure(status.Error), listed(each(status.Warnings, discreet.issue))
	if until := progress.Health.RetainedUntil; !until.IsZero() {
		status.RetentionLeftSeconds = new(max(time.Until(until), 0).Seconds())
	}
	if snapshot := progress.Snapshot; !snapshot.Started.IsZero() {
		status.Snapshot = &SnapshotProgress{Roots: snapshot.Roots, Estimate: snapshot.Estimate, Started: snapshot.Started, Finished: snapshot.Finished}
	}
	return status, nil
}

// maxListed is the most items that one page of a list holds.
const maxListed = 1000

// pageSize checks a caller's limit, which is 100 if it is left out.
func pageSize(limit int) (int, error) {
	switch {
	case limit < 0 || limit > maxListed:
		return 0, Refuse(model.InvalidRequest.Issue("limit is %d, and must be from 1 to %d", limit, maxListed))
	case limit == 0:
		return 100, nil
	}
	return limit, nil
}

// SkippedRoots lists the roots of an entity that have a data error, the longest skipped first.
func (s *Service) SkippedRoots(ctx context.Context, pipeline, entity string, limit int) (SkippedRoots, error) {
	limit, err := pageSize(limit)
	if err != nil {
		return SkippedRoots{}, err
	}
	v, err := s.view(ctx, pipeline, entity)
	if err != nil {
		return SkippedRoots{}, err
	}
	mask, err := s.policyMask(ctx, v)
	if err != nil {
		return SkippedRoots{}, err
	}
	skipped, err := s.store.SkippedRoots(ctx, v.ID(), limit)
	return SkippedRoots{Roots: listed(each(skipped, func(root store.Skipped) SkippedRoot {
		key, id := rootKeyOf(root.Key), root.ID
		if mask != nil {
			key, id = mask.identify(root.Key, id)
		}
		return SkippedRoot{RootKey: key, DocumentID: id, Issue: discretionOf(ctx, v.Pipeline).issue(about(v, root.Issue)), At: root.At}
	}))}, err
}

func rootKeyOf(key model.Key) RootKey {
	return listed(each(key.Values(), func(value model.Value) json.RawMessage { return json.RawMessage(value) }))
}
