package supervise

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/overlap"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams"
)

// A Job is one service's work on one entity. It is stopped and replaced when the entity's definition or run changes.
type Job struct {
	Env *Env
	// View is the entity's records as they were when the job began.
	View    store.View
	Log     zerolog.Logger
	Streams *streams.Entity
	Metrics *EntityMetrics
	// Overlap checks the destination against other entities and the source.
	Overlap *overlap.Checker

	service   Service
	terms     terms
	slots     chan struct{}
	stopped   <-chan struct{}
	mu        sync.Mutex
	reporters map[string]*ErrorReporter
}

// run does the job, and then calls ended. It may return before that, while the entity sleeps.
func (j *Job) run(ctx context.Context, log zerolog.Logger, ended func()) {
	j.Log = log.With().Str("entity", j.View.Name()).Logger()
	j.Streams = j.Env.Bus.Entity(j.View.ID())
	j.Overlap = overlap.NewChecker(j.View, j.Env.Mirror, &j.Env.places, j.Env.Connections)
	j.stopped = ctx.Done()
	work := func(ctx context.Context) error {
		defer j.ClearFailures(context.WithoutCancel(ctx))
		return j.Reporter("").Retry(ctx, func(ctx context.Context) error { return j.service.Work(ctx, j) })
	}
	if j.service.SetsUp {
		_ = work(ctx)
		ended()
		return
	}
	j.Streams.WhileAwake(ctx, j.Reporter("streams"), work, func() {
		j.ClearFailures(context.WithoutCancel(ctx))
		ended()
	})
}

// Definition is the entity's definition.
func (j *Job) Definition() *model.Entity { return &j.View.Entity.Definition }

// TargetKind says what the pipeline's target can do.
func (j *Job) TargetKind() *model.TargetKind { return j.View.Pipeline.Target.Kind }

// Source gives the pipeline's source, which its other entities share.
func (j *Job) Source() (source.Source, error) { return j.Env.Connections.Source(j.View.Pipeline) }

// Target gives the pipeline's target, which its other entities share.
func (j *Job) Target() (target.Target, error) { return j.Env.Connections.Target(j.View.Pipeline) }

// Layout gives the form of the entity's documents under a plan.
func (j *Job) Layout(plan *query.Plan) *document.Layout {
	return document.NewLayout(j.Definition(), plan, j.View.Pipeline.Target.Kind)
}

// Assembler gives the reader of the entity's roots under a plan.
func (j *Job) Assembler(plan *query.Plan) (*assemble.Assembler, error) {
	src, err := j.Source()
	entity := j.Definition()
	reader := &assemble.Assembler{Source: src, Layout: j.Layout(plan), Options: entity.Model.Options, AnyReplica: entity.SnapshotOnly}
	if j.View.Run != nil {
		reader.Reads = drift.Reads(j.View.Run.Tables)
		reader.Settings = j.View.Run.Surroundings.Settings
	}
	return reader, err
}

// Destination opens the place in the target where the entity's documents are.
func (j *Job) Destination(ctx context.Context, layout *document.Layout) (target.Destination, error) {
	t, err := j.Target()
	if err != nil {
		return nil, err
	}
	if view, _ := j.Now(); view.SetUp() {
		if err := j.Overlap.ProtectSource(ctx, &view.Run.Plan); err != nil {
			return nil, err
		}
	}
	if err := j.Overlap.CheckNeighbours(ctx); err != nil {
		return nil, err
	}
	destination, err := t.Open(ctx, SpecOf(j.View.Pipeline, j.Definition(), layout))
	return destination, model.Blame(model.TargetUnavailable, err)
}

// Now gives the entity's records as they are now. It reports false if they have
// changed so that this job is about to be stopped.
func (j *Job) Now() (store.View, bool) {
	view, ok := j.Env.Mirror.View(j.View.ID())
	if !ok {
		return j.View, false
	}
	terms, ok := j.service.terms(view)
	return view, ok && terms == j.terms
}

// Limits are the source's limits as they are now.
func (j *Job) Limits() model.Limits {
	if view, _ := j.Now(); view.Pipeline.Source != nil {
		return view.Pipeline.Source.WithDefaults()
	}
	return j.View.Pipeline.Source.WithDefaults()
}

// ErrStopped is returned by a wait that ends because its job is being stopped.
var ErrStopped = errors.New("the entity's work is being stopped")

// Until waits for the entity's records to meet a condition, and gives them.
func (j *Job) Until(ctx context.Context, met func(store.View) bool) (store.View, error) {
	for {
		changed := j.Env.Mirror.ChangedFor(j.View.ID())
		if view, current := j.Now(); current && met(view) {
			return view, nil
		}
		select {
		case <-ctx.Done():
			return store.View{}, ctx.Err()
		case <-j.stopped:
			return store.View{}, ErrStopped
		case <-changed:
		}
	}
}

// Admit reports whether a message still needs work. A message needs work if it is of the present generation, or if it is a recheck
// and the entity's key and target have not changed since. A message of a later epoch is meant for the job that will replace this
// one. For such a message, Admit waits until this job is stopped, and returns an error.
func (j *Job) Admit(ctx context.Context, h messages.Header) (bool, error) {
	run := j.View.Run
	if h.Epoch > run.Epoch {
		_, err := j.Until(ctx, func(store.View) bool { return false })
		return false, err
	}
	return h.Generation == run.Generation || h.Origin == messages.FromRecheck && h.Generation >= run.KeyGeneration, nil
}

// Stamp returns a copy of a header with this job's generation and epoch.
func (j *Job) Stamp(h messages.Header) messages.Header {
	h.Generation, h.Epoch = j.View.Run.Generation, j.View.Run.Epoch
	return h
}

// EachLane runs consume for each of the entity's lanes, until one fails.
func (j *Job) EachLane(ctx context.Context, consume func(ctx context.Context, lane int, w *ErrorReporter) error) error {
	j.Reporter("").Succeeded(ctx)
	group, ctx := errgroup.WithContext(ctx)
	for lane := range j.View.Run.Lanes {
		group.Go(func() error { return consume(ctx, lane, j.Reporter(strconv.Itoa(lane))) })
	}
	return group.Wait()
}

// Occupy waits for one of the service's worker slots (see Env.Workers), and holds it until release is called.
func (j *Job) Occupy(ctx context.Context) (release func(), err error) {
	if j.slots == nil {
		return func() {}, nil
	}
	select {
	case j.slots <- struct{}{}:
		return func() { <-j.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Notify logs an issue and stores a notification for the operators. If dedupeKey is not empty, repeats with that key
// and code are not stored.
func (j *Job) Notify(ctx context.Context, issue model.Issue, dedupeKey string) {
	issue.Entity = j.Definition().Name
	issue.Detail = ""
	level := zerolog.WarnLevel
	if issue.Severity == model.SeverityError {
		level = zerolog.ErrorLevel
	}
	j.Log.WithLevel(level).Str("code", string(issue.Code)).Str("hint", issue.Hint).Msg(issue.Message)
	if dedupeKey != "" {
		dedupeKey = j.View.ID() + " " + string(issue.Code) + " " + dedupeKey
	}
	notification := store.Notification{PipelineID: j.View.Pipeline.ID, EntityID: j.View.ID(), Issue: issue}
	if _, err := j.Env.Store.Notifications.Add(ctx, notification, dedupeKey); err != nil && ctx.Err() == nil {
		j.Log.Warn().Err(err).Msg("could not store the notification")
	}
}

// fail stops the entity by storing a fault. If several faults occur under one start, the first is kept. The notification is sent
// before the fault is stored, since storing it ends this job.
func (j *Job) fail(ctx context.Context, issue model.Issue) error {
	fault := j.View.NewFault(issue)
	if _, current := j.Now(); current {
		j.Notify(ctx, fault.Issue, fmt.Sprint(fault.Revision, fault.Start))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, err := j.Env.Store.Faults.Upsert(ctx, j.View.ID(), func(stored *store.Fault) error {
		if stored.Revision >= fault.Revision && stored.Start >= fault.Start {
			return store.Unchanged
		}
		*stored = *fault
		return nil
	})
	return err
}

// SpecOf describes to a target what an entity writes.
func SpecOf(pipeline *model.Pipeline, entity *model.Entity, layout *document.Layout) target.Spec {
	spec := target.Spec{
		Pipeline:    pipeline.Name,
		Entity:      entity.Name,
		EntityID:    entity.ID,
		Destination: entity.Destination,
		Source:      query.DialectOf(pipeline.Source.Kind),
		Body:        layout.Outline(),
		Key:         layout.KeyFields,
		Evolve:      entity.Evolves(),
	}
	spec.Destination.Own = pipeline.Target.Kind.OwnDestination().WithDefaults(entity.Destination.Own)
	for _, field := range layout.Fields {
		spec.Fields = append(spec.Fields, target.Field{Column: field.Column, TargetType: field.TargetType, Nested: field.Nested})
	}
	return spec
}
