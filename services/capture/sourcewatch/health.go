// Package sourcewatch watches an entity's source, even while the entity is stopped. It checks that the position is safe, that the
// source is still the same database, and that nothing which Rootstream has created there does harm.
package sourcewatch

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// Health looks for problems that would otherwise go unnoticed: lost streams, a source that has stopped capturing changes, and
// unread changes that are about to be dropped, by the source's cleanup or from the change stream.
type Health struct {
	Job          *supervise.Job
	Source       source.Source
	Log          *logreader.Reader
	Run          *store.Run
	Subscription source.Subscription
	Progress     *progress.Recorder
}

// Periodic checks the health three times in each ack wait. For an entity that sleeps, it may ask NATS and the source less often, for as
// long as the log reader has no news.
func (h Health) Periodic() periodic.Check {
	var state logreader.State
	tidied := time.Now()
	run := func(ctx context.Context) error {
		if err := h.checkStreams(ctx); err != nil {
			return err
		}
		state = h.logState()
		if err := h.checkLog(ctx, state); err != nil || time.Since(tidied) < time.Hour || h.Job.Streams.Asleep() {
			return err
		}
		tidied = time.Now()
		return h.Job.Streams.RemoveStraySpills(ctx)
	}
	urgent := func() bool { return !quiet(state, h.logState()) }
	return periodic.Check{Run: run, Every: h.Job.Env.Bus.AckWait() / 3, OnTicks: true, Urgent: urgent}
}

// quiet reports whether the log reader had nothing to say of an entity at either of two times.
func quiet(before, now logreader.State) bool {
	untroubled := func(s logreader.State) bool { return s.Fault == nil && s.Stalled == nil && s.Warning == nil }
	return before.Backlog == now.Backlog && untroubled(before) && untroubled(now)
}

// checkStreams returns failure.ErrSetUpAgain if a running entity has lost queued work.
func (h Health) checkStreams(ctx context.Context) error {
	if !h.Job.View.Active() {
		return nil
	}
	checkpoint, err := h.Job.Streams.Checkpoint(ctx)
	if err != nil {
		return err
	}
	intact, err := h.Job.Streams.StillIntact(ctx)
	if err == nil && (!intact || checkpoint.Position == "") {
		return failure.ErrSetUpAgain
	}
	return err
}

func (h Health) logState() logreader.State {
	if len(h.Run.Plan.Tables) == 0 || !h.Run.HasPosition() {
		return logreader.State{}
	}
	return h.Log.StateOf(h.Job.View.ID())
}

// checkLog notes how the entity stands with its source and its log reader. It returns a lasting fault of a running entity's log, since
// an entity that is held or stuck would not come to it.
func (h Health) checkLog(ctx context.Context, state logreader.State) error {
	if state.Fault != nil && h.Job.View.Active() {
		return failure.OfLog(state.Fault)
	}
	health, err := h.ask(ctx, state.Position)
	if err != nil {
		// If the source is unreachable, the workers that read it report that.
		h.Job.Log.Debug().Err(err).Msg("could not ask the source about its health")
		return nil
	}
	health.BacklogBytes = state.Backlog
	health.Stalled = cmp.Or(health.Stalled, state.Stalled)
	if state.Warning != nil {
		health.Warnings = append(slices.Clip(health.Warnings), *state.Warning)
	}
	if model.IsFatal(state.Fault) && !h.Job.View.Failed() {
		health.LogFault = new(model.IssueOf(state.Fault, model.RebuildRequired))
	}
	h.note(ctx, health)
	return nil
}

// ask asks the source how safe a position is. It returns the zero value for an entity that has no position to resume from.
func (h Health) ask(ctx context.Context, position source.Position) (store.Health, error) {
	if position == "" {
		return store.Health{}, nil
	}
	outlook, err := h.Source.Health(ctx, h.Subscription, position)
	if err != nil {
		return store.Health{}, err
	}
	health := store.Health{Stalled: outlook.Stalled, RetainedBytes: outlook.RetainedBytes, Warnings: outlook.Warnings}
	if outlook.StalledFor > 0 {
		health.StalledSince = cmp.Or(h.Progress.Read().Health.StalledSince, time.Now().Add(-outlook.StalledFor))
	}
	if left := outlook.RetentionLeft; left != nil {
		health.RetainedUntil = time.Now().Add(*left).Truncate(time.Minute)
		// Warn once half of the retention has passed, which leaves as much time again to act, or when less than an hour is left.
		if *left < max(outlook.Age, time.Hour) {
			until := health.RetainedUntil.UTC().Format("2006-01-02 15:04 MST")
			warning := model.RetentionRunningOut.Issue("the source's cleanup may remove changes that have not been read from %s on", until)
			health.Warnings = append(slices.Clip(health.Warnings), warning)
		}
	}
	return health, nil
}

// note sends a notification for each new issue, and stores the health in the progress if it has changed.
func (h Health) note(ctx context.Context, health store.Health) {
	old := h.Progress.Read().Health
	known := issuesOf(old)
	for _, issue := range issuesOf(health) {
		if !slices.ContainsFunc(known, func(k model.Issue) bool { return k.Code == issue.Code }) {
			h.Job.Notify(ctx, issue, "")
		}
	}
	if old.RetainedUntil.Equal(health.RetainedUntil) {
		old.RetainedUntil = health.RetainedUntil // A stored time differs in form from the same time in memory.
	}
	if nearlySame(old.RetainedBytes, health.RetainedBytes) {
		old.RetainedBytes = health.RetainedBytes
	}
	if !reflect.DeepEqual(old, health) {
		h.Progress.Note(func(p *store.Progress) { p.Health = health })
	}
}

// nearlySame reports whether two sizes of a source's log are too close to be worth a write for each of its entities.
func nearlySame(was, now int64) bool {
	return (was == 0) == (now == 0) && max(was-now, now-was) < max(1<<20, was/4)
}

func issuesOf(h store.Health) []model.Issue {
	if h.Stalled == nil {
		return h.Warnings
	}
	return append(slices.Clip(h.Warnings), *h.Stalled)
}
