package setup

import (
	"context"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// A Record holds an entity's run, and is its only writer. Every write is conditional on the revision of the previous one, so a
// capture that has been replaced gets an error. A Record is not safe for concurrent use.
type Record struct {
	job      *supervise.Job
	run      *store.Run
	revision uint64
}

// LoadRecord reads an entity's run, which is in the phase lifecycle.New if there is none.
func LoadRecord(ctx context.Context, job *supervise.Job) (*Record, error) {
	run, revision, err := job.Env.Store.Runs.GetOrZero(ctx, job.View.ID())
	return &Record{job: job, run: run, revision: revision}, err
}

// Run returns the run. Once the entity is set up, the returned value is not modified while the session's parts are running.
func (r *Record) Run() *store.Run { return r.run }

// SaveMark stores a new mark of the target, without recording a loss.
func (r *Record) SaveMark(ctx context.Context, mark target.Mark) error {
	r.run = new(*r.run) // The session's other parts go on reading the old one.
	r.run.TargetMark = string(mark)
	return r.save(ctx)
}

// ChangesLost stores a gap. The next setup decides between a rebuild and a stop.
func (r *Record) ChangesLost(ctx context.Context, gap *failure.Gap) error {
	cause := gap.Cause
	if cause.Code == model.RebuildRequired && !r.job.Definition().MayRebuild(r.job.TargetKind()) {
		// The entity stops before its model is described again, and what caused the gap may also keep the model from running.
		cause.Hint = "See that `rootstream plan` passes. " + cause.Hint
	}
	return r.advance(ctx, lifecycle.Gap{Cause: r.lossCause(cause)})
}

// TargetLost stores the target's new mark and, in the same write, the rebuild or the stop that its loss calls for.
func (r *Record) TargetLost(ctx context.Context, loss *failure.TargetLoss, done lifecycle.Done) error {
	r.run.TargetMark = string(loss.Mark)
	cause := r.lossCause(model.RebuildRequired.Issue("the target has lost documents: %s", loss.Reason))
	mayRebuild := r.job.Definition().MayRebuild(r.job.TargetKind())
	return r.advance(ctx, lifecycle.TargetLost{Cause: cause, MayRebuild: mayRebuild, Done: done})
}

// lossCause adds the entity's name to an issue about lost changes or documents. For a feed it also adds a hint on how to recover.
func (r *Record) lossCause(issue model.Issue) model.Issue {
	issue.Entity = r.job.Definition().Name
	if r.job.TargetKind().AppendOnly() {
		issue.Hint = "See that `rootstream plan` passes. " +
			"Then `rootstream start --snapshot --empty-first` tells the feed's consumers to drop their rows, and sends all again."
	}
	return issue
}

// current reports whether the run was set up for this job's revision of the entity and its latest start.
func (r *Record) current() bool {
	entity := r.job.View.Entity
	return r.run.Revision == entity.Revision && r.run.Start() == entity.Starts().Serial
}

func (r *Record) state() lifecycle.State {
	return lifecycle.State{Intent: r.job.View.Entity.Intent, Setup: r.run.Setup}
}

// next returns the transition that an event would cause, without storing it.
func (r *Record) next(event lifecycle.Event) lifecycle.Transition {
	return lifecycle.Next(r.state(), event)
}

// advance applies an event, and stores the resulting state.
func (r *Record) advance(ctx context.Context, event lifecycle.Event) error {
	return r.commit(ctx, r.next(event))
}

// commit stores the state that a transition leads to, with the run's other fields as they are now.
func (r *Record) commit(ctx context.Context, next lifecycle.Transition) error {
	if next.Refusal != nil {
		return next.Refusal.Fatal()
	}
	r.run.Setup = next.State.Setup
	if err := r.save(ctx); err != nil {
		return err
	}
	if next.Has(lifecycle.AnnounceRebuild) {
		r.job.Metrics.Escalations.Inc()
		r.job.Notify(ctx, r.run.Rebuild().Notice(), "")
	}
	return nil
}

func (r *Record) save(ctx context.Context) (err error) {
	r.revision, err = r.job.Env.Store.Runs.Replace(ctx, r.job.View.ID(), r.run, r.revision)
	return err
}

// replaced reports whether another capture has written the run since this one did.
func (r *Record) replaced(ctx context.Context) (bool, error) {
	_, revision, err := r.job.Env.Store.Runs.GetOrZero(ctx, r.job.View.ID())
	return revision != r.revision, err
}
