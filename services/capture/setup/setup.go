// Package setup updates an entity's run to match its definition and its last start. The other services then work under that run.
//
// It makes the plan and judges changes of the tables, asks the package lifecycle which phase follows, and does that phase's work.
// Each step is stored in the run before the next begins, so whoever holds the lease next goes on from there.
package setup

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/schemawatch"
	"github.com/rootstream/rootstream/services/capture/sourcewatch"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// setUpMark is what an entity's checkpoint holds in place of a position, which is the log reader's to keep. A missing checkpoint
// shows that the entity's streams were lost.
const setUpMark = "{}"

// Steps sets one entity up.
type Steps struct {
	Job      *supervise.Job
	Source   source.Source
	Log      *logreader.Reader
	Record   *Record
	Progress *progress.Recorder
}

// Ready is what a session needs of an entity that is set up, besides its run.
type Ready struct {
	Reader       *assemble.Assembler
	Subscription source.Subscription
	// Checkpoint has the last reading of the source's clock.
	Checkpoint *streams.Checkpoint
	// CatalogVersion is the version of the source's catalog from which the plan was made.
	CatalogVersion string
}

// Run takes the entity to the phase lifecycle.Following.
func (s Steps) Run(ctx context.Context) (Ready, error) {
	// A broken entity that this setup cannot repair stops here, before the source is contacted.
	resume := lifecycle.SetUp{Fingerprint: s.Record.run.Fingerprint(), MayRebuild: s.Job.Definition().MayRebuild(s.Job.TargetKind())}
	if refusal := s.Record.next(resume).Refusal; refusal != nil {
		return Ready{}, refusal.Fatal()
	}
	checkpoint, err := s.openStreams(ctx)
	if err != nil {
		return Ready{}, err
	}
	if err := s.identity().Admit(ctx); err != nil {
		return Ready{}, err
	}
	if err := s.keeper().claim(ctx, checkpoint); err != nil {
		return Ready{}, err
	}
	ready, err := s.advance(ctx, checkpoint)
	if err != nil && ctx.Err() == nil && !errors.Is(err, failure.ErrSetUpAgain) {
		s.keeper().keepReading(ctx) // The entity may be stuck here for long.
	}
	return ready, err
}

// advance makes the plan, and does the work of each phase.
func (s Steps) advance(ctx context.Context, checkpoint *streams.Checkpoint) (Ready, error) {
	if err := s.requirePrimary(ctx); err != nil {
		return Ready{}, err
	}
	position := position{job: s.Job, source: s.Source, log: s.Log, record: s.Record, checkpoint: checkpoint}
	planner := planner{job: s.Job, source: s.Source, record: s.Record, progress: s.Progress, position: position}
	planned, err := planner.plan(ctx, s.asked())
	if err != nil {
		return Ready{}, err
	}
	position.withoutSnapshot = planned.withoutSnapshot
	reader, err := s.Job.Assembler(planned.plan)
	if err != nil {
		return Ready{}, err
	}
	reader.Reads = drift.Reads(planned.tables)
	reader.Settings = planned.surroundings.Settings

	activation := activation{job: s.Job, record: s.Record, progress: s.Progress, layout: reader.Layout, position: position}
	if err := activation.activate(ctx, planned); err != nil {
		return Ready{}, err
	}
	if s.Record.run.AwaitsDrain() {
		s.keeper().keepReading(ctx)
		schema := schemawatch.Watcher{Job: s.Job, Source: s.Source, Run: s.Record.run, Version: planned.catalogVersion}
		drainer := drainer{job: s.Job, record: s.Record, progress: s.Progress, layout: reader.Layout, schema: schema}
		if err := drainer.drain(ctx); err != nil {
			return Ready{}, err
		}
	}
	if s.Record.run.Phase() == lifecycle.Subscribing {
		// Release inherited subscriptions before subscribing, since the source may have no room for another replication slot.
		if err := s.identity().ReleaseInherited(ctx); err != nil {
			return Ready{}, err
		}
		if err := position.subscribe(ctx); err != nil {
			return Ready{}, err
		}
	}
	return Ready{Reader: reader, Subscription: position.subscription(), Checkpoint: checkpoint, CatalogVersion: planned.catalogVersion}, nil
}

func (s Steps) identity() sourcewatch.Identity {
	return sourcewatch.Identity{Job: s.Job, Source: s.Source, Run: s.Record.run}
}

func (s Steps) keeper() LogKeeper {
	return LogKeeper{Job: s.Job, Source: s.Source, Log: s.Log, Run: s.Record.run}
}

// openStreams creates the entity's streams if need be, and gives their checkpoint.
func (s Steps) openStreams(ctx context.Context) (*streams.Checkpoint, error) {
	if err := s.Job.Streams.Create(ctx, s.Job.View.Name()); err != nil {
		return nil, err
	}
	checkpoint, err := s.Job.Streams.Checkpoint(ctx)
	if err == nil && s.Record.run.HasPosition() && checkpoint.Position == "" {
		cause := model.RebuildRequired.Issue("the entity's streams were lost, and with them its queued changes")
		return nil, &failure.Gap{Cause: cause}
	}
	return checkpoint, err
}

// requirePrimary makes an entity that follows changes wait while its source is a read-only replica, as it
// is for a while after a failover. A replica's catalog may be behind, so nothing is judged by it.
func (s Steps) requirePrimary(ctx context.Context) error {
	if s.Job.Definition().SnapshotOnly {
		return nil
	}
	catalog, err := s.Source.Lookup(ctx, nil, nil)
	if err == nil && catalog.Database.Replica {
		return model.ReadReplicaLag.Issue("the source is read-only or a replica, where changes cannot be followed").Transient()
	}
	return failure.OfSource(err)
}

// asked returns the combined options of the starts that have not been set up yet. If the entity refills its target table, a
// snapshot also empties the table first.
func (s Steps) asked() lifecycle.StartOptions {
	asked := s.Record.state().Asked()
	if asked.Snapshot && s.Job.Definition().RefillsTable(s.Job.TargetKind()) {
		asked.EmptyFirst = true
	}
	return asked
}
