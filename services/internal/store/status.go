package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/streams"
)

// A Status is everything that is known about how an entity is doing.
type Status struct {
	State syncstatus.State
	// Error explains a state of DEGRADED, HELD or FAILED, or why a stopped entity cannot go on.
	Error    *model.Issue
	Warnings []model.Issue
	// Lag is the time since the target was last known to be current, or nil if that is unknown.
	Lag      *time.Duration
	Progress Progress
	Depths   []streams.Depth
	// SkippedRoots counts the listed skipped roots, plus the root rows that have no usable key.
	SkippedRoots int
}

// Status works out an entity's status from its records and its streams.
func (s *Store) Status(ctx context.Context, v View) (Status, error) {
	return s.Survey(ctx, 1).Status(ctx, v)
}

// Status is like Store.Status.
func (s *Survey) Status(ctx context.Context, v View) (Status, error) {
	entity := s.store.bus.Entity(v.ID())
	progress, err := s.progressOf(ctx, v.ID())
	if err != nil {
		return Status{}, err
	}
	status := Status{Progress: *progress, Warnings: slices.Clone(progress.Health.Warnings)}
	if fault := progress.Health.LogFault; fault != nil && !v.Active() {
		status.Warnings = append(status.Warnings, fault.AsWarning())
	}
	status.Lag = v.lag(progress)
	if mayHaveStreams := v.Run != nil || v.Entity.Starts().Serial > 0; mayHaveStreams {
		if status.Depths, err = s.streams.Depths(ctx, entity); err != nil {
			return Status{}, err
		}
	}
	skipped, warnings, err := s.skipped(ctx, v.ID())
	if err != nil {
		return Status{}, err
	}
	status.SkippedRoots = skipped + int(progress.NullKeys+progress.UnreadableKeys)
	status.Warnings = append(status.Warnings, warnings...)
	if progress.NullKeys > 0 {
		status.Warnings = append(status.Warnings, NullKeysWarning(progress.NullKeys))
	}
	if progress.UnreadableKeys > 0 {
		status.Warnings = append(status.Warnings, UnreadableKeysWarning(progress.UnreadableKeys))
	}
	if v.Pipeline.Target != nil && v.Pipeline.Target.Kind.MayClash() && slices.ContainsFunc(status.Depths, hasRechecks) {
		queued, err := entity.MarkRechecks(ctx)
		if err != nil {
			return Status{}, err
		}
		if queued.Postponed {
			status.Warnings = append(status.Warnings, model.TargetRowsWaiting.Issue("some rows wait for others to give up a unique value"))
		}
	}
	if warning := progress.Consumers.Warning; warning != nil {
		status.Warnings = append(status.Warnings, *warning)
	}
	if v.Entity.ResyncDue() {
		status.Warnings = append(status.Warnings, model.ResyncDue.Issue("the entity has changed since its documents were written"))
	}
	if v.Requests.Repair > progress.Swept.Repair {
		status.Warnings = append(status.Warnings, model.SweepDue.Issue("documents may be missing or old until a full sweep has ended"))
	}
	if progress.OwesComparison() {
		issue := model.SweepDue.Issue("values may have changed with no change in the log, so documents may be old until a sweep has ended")
		status.Warnings = append(status.Warnings, issue)
	}
	if progress.Swept.Left != nil {
		warning := *progress.Swept.Left
		warning.Severity = model.SeverityWarning
		status.Warnings = append(status.Warnings, warning)
	}
	status.State, status.Error = v.settledState(progress)
	if status.State != "" {
		return status, nil
	}
	if status.Error, err = s.degradedBy(ctx, v, &status); err != nil {
		return Status{}, err
	}
	switch {
	case status.Error != nil:
		status.State = syncstatus.StateDegraded
	case v.Copying(progress):
		status.State = syncstatus.StateSnapshot
	case v.Entity.Definition.SnapshotOnly:
		status.State = syncstatus.StateCompleted
	default:
		status.State = syncstatus.StateRunning
	}
	return status, nil
}

// NullKeysWarning returns the warning about that many rows with NULL in their root key.
func NullKeysWarning(rows int64) model.Issue {
	issue := model.RootKeyNull.Issue("rows with NULL in their key are not replicated, and the source has %d", rows)
	issue.Severity = model.SeverityWarning
	return issue
}

// UnreadableKeysWarning returns the warning about that many rows whose root key cannot be converted to UTF-8.
func UnreadableKeysWarning(rows int64) model.Issue {
	issue := model.ValueNotUTF8.Issue("rows whose key has a byte with no UTF-8 form are not replicated, and the source has %d", rows).
		WithHint("Mend those keys in the source.")
	issue.Severity = model.SeverityWarning
	return issue
}

func hasRechecks(d streams.Depth) bool { return d.Stage == streams.Rechecks && d.Messages > 0 }

// settledState returns the state of an entity that waits for an operator: stopped, failed or held. Otherwise it is
// empty.
func (v View) settledState(progress *Progress) (syncstatus.State, *model.Issue) {
	switch {
	case v.Entity.Phase() != lifecycle.Running || v.Pipeline.Maintenance:
		if v.Run != nil {
			return syncstatus.StateStopped, v.Run.BreakCause()
		}
		return syncstatus.StateStopped, nil
	case v.Failed():
		return syncstatus.StateFailed, &v.Fault.Issue
	case v.Holding():
		return syncstatus.StateHeld, &v.Held.Issue
	case v.Current(progress.Swept.Held):
		return syncstatus.StateHeld, &progress.Swept.Held.Issue
	}
	return "", nil
}

// lag returns the value of Status.Lag. It is nil if the entity is not following changes, and while a snapshot or a rebuild is unfinished.
func (v View) lag(progress *Progress) *time.Duration {
	follows := v.Active() && v.Run != nil && !v.Entity.Definition.SnapshotOnly
	if !follows || v.Copying(progress) || v.Run.OwesRebuild(progress.Done()) {
		return nil
	}
	var lag time.Duration
	causes := []time.Time{progress.BehindSince, progress.UnreadSince, progress.Health.StalledSince, v.unrefreshedSince(progress)}
	causes = append(causes, v.FanOuts().Oldest().Since)
	for _, since := range causes {
		if !since.IsZero() {
			lag = max(lag, time.Since(since))
		}
	}
	return &lag
}

// Copying reports whether a snapshot, or the sweep that ends it, is running or about to.
func (v View) Copying(progress *Progress) bool {
	state := v.State()
	return state.Asked().Snapshot || state.Setup.OwesSnapshot(progress.Done())
}

// degradedBy returns the first problem that makes an active entity DEGRADED, or nil.
func (s *Survey) degradedBy(ctx context.Context, v View, status *Status) (*model.Issue, error) {
	if err := s.store.bus.Unwritable(); err != nil {
		return new(model.StoreUnwritable.Issue("%v", err)), nil
	}
	if failure, err := s.failure(ctx, v.ID()); err != nil || failure != nil {
		return failure, err
	}
	if stalled := cmp.Or(status.Progress.Health.Stalled, status.Progress.LogStalled); stalled != nil {
		return stalled, nil
	}
	if v.Run != nil && v.Run.OwesRebuild(status.Progress.Done()) {
		return new(v.Run.Rebuild().Notice()), nil
	}
	if lost := status.Progress.Consumers.Error; lost != nil {
		return lost, nil
	}
	services := map[streams.Stage]string{streams.Windows: "deriver", streams.Roots: "assembler", streams.Docs: "writer"}
	for _, depth := range slices.Backward(status.Depths) {
		if depth.Unattended && v.SetUp() {
			return new(model.ServiceMissing.Issue("no %s is taking the entity's work", services[depth.Stage])), nil
		}
	}
	if leased, err := s.streams.Leased(ctx, s.store.bus.Entity(v.ID())); err != nil || leased {
		return nil, err
	}
	// A capture takes a moment to pick up an entity that has just been started.
	if time.Since(v.Entity.Starts().At) < 5*time.Second {
		return nil, nil
	}
	status.Lag = nil
	return new(model.ServiceMissing.Issue("no capture holds the entity")), nil
}
