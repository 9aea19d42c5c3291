// Package supervise follows the entities' records, and starts, restarts and
// stops a service's work on each. It gives that work its connections, and
// turns its failures into status.
package supervise

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/overlap"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams"
)

// An Env is what the services of one process share.
type Env struct {
	Bus   *streams.Bus
	Store *store.Store
	// Mirror is running, and has been synced.
	Mirror      *store.Mirror
	Connections *Connections
	Policies    Policies
	Metrics     *Metrics
	Log         zerolog.Logger
	// Workers limits how many batches the assembler works on at once. The writer has the same limit, counted separately. Zero means
	// one batch for every lane.
	Workers int

	places overlap.Index
}

// A Service is work that is done for each entity.
type Service struct {
	Name string
	// SetsUp is set only for the capture. It makes the run that the other services wait for, and it also has jobs for stopped entities.
	SetsUp bool
	// Work runs until its context ends. It is started again after an error that is not fatal.
	Work func(context.Context, *Job) error
}

// terms are everything that a job depends on. When they change, the job is restarted.
type terms struct {
	revision, start, epoch uint64
	active                 bool
	pipeline               string
	connections            settings
}

func (s Service) terms(v store.View) (terms, bool) {
	if v.Pipeline.Source == nil || v.Pipeline.Target == nil || v.Pipeline.Maintenance || v.Entity.Phase() == lifecycle.Deleting {
		return terms{}, false
	}
	t := terms{
		revision: v.Entity.Revision, start: v.Entity.Starts().Serial, active: v.Active(),
		pipeline: v.Pipeline.Name, connections: settingsOf(v.Pipeline),
	}
	if s.SetsUp {
		return t, t.active || v.Run != nil
	}
	if !t.active || !v.SetUp() {
		return terms{}, false
	}
	t.epoch = v.Run.Epoch
	return t, true
}

type running struct {
	terms terms
	stop  context.CancelFunc
	done  chan struct{}
}

// Follow runs the service until ctx ends, and returns when all its work has stopped.
func Follow(ctx context.Context, env *Env, service Service) error {
	log := env.Log.With().Str("service", service.Name).Logger()
	log.Info().Msg("started")
	f := &follower{env: env, service: service, log: log, jobs: map[string]*running{}, names: map[string]entityName{}}
	if env.Workers > 0 {
		f.slots = make(chan struct{}, env.Workers)
	}
	defer f.all.Wait()
	for cursor := store.Cursor(0); ; {
		changed := env.Mirror.Changed()
		ids, all := env.Mirror.ChangesSince(&cursor)
		if all {
			env.Connections.Follow(env.Mirror.Pipelines())
			ids = slices.AppendSeq(lists.Map(env.Mirror.Views(), store.View.ID), maps.Keys(f.names))
		}
		for _, id := range ids {
			f.reconcile(ctx, id)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

// A follower keeps one service's jobs in step with the entities' records.
type follower struct {
	env     *Env
	service Service
	log     zerolog.Logger
	slots   chan struct{}
	all     sync.WaitGroup
	// jobs has the last job of each entity, also after it was stopped, so that a later job can wait for it to end.
	jobs map[string]*running
	// names has the name that each entity was last seen with.
	names map[string]entityName
}

// reconcile starts, replaces or stops the job of one entity.
func (f *follower) reconcile(ctx context.Context, id string) {
	view, exists := f.env.Mirror.View(id)
	var wanted terms
	var works bool
	var name entityName
	if exists {
		wanted, works = f.service.terms(view)
		name = nameOf(view)
	}
	if was, known := f.names[id]; known && was != name {
		f.env.Metrics.drop(was, id)
		delete(f.names, id)
	}
	if exists {
		f.names[id] = name
	}
	previous := f.jobs[id]
	switch {
	case works && (previous == nil || previous.terms != wanted):
		f.start(ctx, view, wanted, previous)
	case !works && previous != nil:
		previous.stop()
		previous.terms = terms{}
		if !exists {
			f.forget(id)
		}
	}
}

// forget drops the job of a deleted entity, unless it is still stopping. A restore can bring the id back, and its job has to wait.
func (f *follower) forget(id string) {
	select {
	case <-f.jobs[id].done:
		delete(f.jobs, id)
	default:
	}
}

func (f *follower) start(ctx context.Context, view store.View, t terms, previous *running) {
	ctx, stop := context.WithCancel(ctx)
	next := &running{terms: t, stop: stop, done: make(chan struct{})}
	f.jobs[view.ID()] = next
	metrics := f.env.Metrics.entity(view)
	f.all.Add(1)
	ended := func() {
		stop()
		close(next.done)
		f.all.Done()
	}
	go func() {
		if previous != nil {
			previous.stop()
			<-previous.done
		}
		(&Job{Env: f.env, View: view, Metrics: metrics, service: f.service, terms: t, slots: f.slots}).run(ctx, f.log, ended)
	}()
}

// settings are a pipeline's connection settings without the limits, which can change without a restart.
type settings struct {
	source model.Source
	target model.Target
}

func settingsOf(p *model.Pipeline) (s settings) {
	if p.Source != nil {
		s.source = *p.Source
		s.source.Limits = model.Limits{}
	}
	if p.Target != nil {
		s.target = *p.Target
	}
	return s
}
