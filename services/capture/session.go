package capture

import (
	"context"
	"sync"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/doubt"
	"github.com/rootstream/rootstream/services/capture/fanout"
	"github.com/rootstream/rootstream/services/capture/listing"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/nullkeys"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/paging"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/replacement"
	"github.com/rootstream/rootstream/services/capture/requeue"
	"github.com/rootstream/rootstream/services/capture/schemawatch"
	"github.com/rootstream/rootstream/services/capture/setup"
	"github.com/rootstream/rootstream/services/capture/snapshot"
	"github.com/rootstream/rootstream/services/capture/sourcewatch"
	"github.com/rootstream/rootstream/services/capture/sweep"
	"github.com/rootstream/rootstream/services/capture/targetwatch"
	"github.com/rootstream/rootstream/services/capture/tasks"
	"github.com/rootstream/rootstream/services/capture/verify"
	"github.com/rootstream/rootstream/services/capture/waits"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// A session runs one entity while this process holds its lease. Its fields are what is opened before the entity is set up. Its
// methods build the parts that work on the entity, and give each part what it needs.
type session struct {
	job       *supervise.Job
	source    source.Source
	logReader *logreader.Reader
	record    *setup.Record
	progress  *progress.Recorder
}

// A part is work that goes on until its context ends, or until it fails and so ends the session.
type part func(context.Context) error

// run sets an active entity up, and runs its parts.
func (s session) run(ctx context.Context) error {
	job := s.job
	lastWrites := s.progress.Read().LastWrites
	steps := setup.Steps{Job: job, Source: s.source, Log: s.logReader, Record: s.record, Progress: s.progress}
	ready, err := steps.Run(ctx)
	if err != nil {
		return err
	}
	run, reader := s.record.Run(), ready.Reader

	doubts := &doubt.Settler{Job: job, Layout: reader.Layout, Tables: run.Tables, Progress: s.progress}
	nullKeys := nullkeys.NewCounter(job, reader, s.progress)
	followsLog := !job.Definition().SnapshotOnly
	if last := s.progress.Read(); followsLog || last.NullKeys+last.UnreadableKeys > 0 {
		nullKeys.Invalidate() // The last session may have ended between a change and its count.
	}
	out, err := outbox.Open(job, run, s.progress)
	if err != nil {
		return err
	}
	defer out.Close()
	var log *changelog.Follower
	if followsLog {
		log, err = changelog.Open(ctx, changelog.Config{
			Job: job, Run: run, Log: s.logReader, Subscription: ready.Subscription, Checkpoint: ready.Checkpoint,
			Reader: reader, Outbox: out, Progress: s.progress, OnNullKeys: nullKeys.Invalidate, OnDoubt: doubts.Settle,
		})
		if err != nil {
			return err
		}
		defer log.Close(ctx)
	}
	job.Log.Debug().Uint64("generation", run.Generation).Uint64("epoch", run.Epoch).Msg("capturing")

	owed := agenda.Agenda{Job: job, Run: run}
	fanOuts := fanout.New(paging.Config{Job: job, Run: run, Reader: reader, Progress: s.progress, Outbox: out})
	deletes := &requeue.Deletes{
		Job: job, Run: run, Layout: reader.Layout, Agenda: owed, Progress: s.progress, Outbox: out, Log: log, FanOuts: fanOuts,
	}
	postponed := &requeue.Postponed{Job: job, Run: run, Agenda: owed, Progress: s.progress, Outbox: out, Log: log}
	schema := schemawatch.Watcher{Job: job, Source: s.source, Run: run, Version: ready.CatalogVersion}
	health := sourcewatch.Health{
		Job: job, Source: s.source, Log: s.logReader, Run: run, Subscription: ready.Subscription, Progress: s.progress,
	}
	marks := &targetwatch.Marks{
		Job: job, Reader: reader, Progress: s.progress, Outbox: out, AtStart: target.Mark(run.TargetMark), Save: s.record.SaveMark,
	}
	targetWatcher := targetwatch.Watcher{
		Marks: marks,
		Sample: &targetwatch.Sample{
			Job: job, Run: run, Reader: reader, Agenda: owed, Progress: s.progress, Outbox: out, Log: log,
			FanOuts: fanOuts, Postponed: postponed, Marks: marks,
		},
		Consumers: s.consumers(reader),
		Restarts: &targetwatch.Restarts{
			Job: job, Run: run, Progress: s.progress, Outbox: out, Doubts: doubts, Marks: marks, AtStart: lastWrites,
		},
	}
	replacements := replacement.NewKeeper(owed, reader.Layout, s.progress)
	answers := waits.Answerer{
		Job: job, Agenda: owed, Progress: s.progress, Outbox: out, Log: log, FanOuts: fanOuts,
		Postponed: postponed, Doubts: doubts, NullKeys: nullKeys, Schema: schema, Target: targetWatcher, Replacements: replacements,
	}

	whileAwake := []part{out.KeepBarriersComing, deletes.Consume}
	if job.TargetKind().MayClash() {
		whileAwake = append(whileAwake, postponed.Consume)
	}
	awake := func(ctx context.Context) error { return s.together(ctx, nil, whileAwake...) }
	sleepWhenIdle := func(ctx context.Context) error { return job.Streams.SleepWhenIdle(ctx, out.AwaitsBarrier, awake) }
	attend := func(ctx context.Context) error { return job.Attend(ctx, answers.Duty(), fanOuts.Duty(), schema.Duty()) }
	checks := append(targetWatcher.Periodic(), health.Periodic(), schema.Periodic(), s.identity().Periodic())
	parts := []part{
		s.progress.KeepSaved, s.tasks(reader, nullKeys, out, log, fanOuts).Run, attend, nullKeys.Watch,
		targetWatcher.Consumers.Watch, targetWatcher.Restarts.Watch, replacements.Run, sleepWhenIdle,
	}
	if followsLog {
		checks = append(checks, log.LagCheck())
		parts = append(parts, log.Follow, log.KeepTicking)
	} else {
		job.Reporter("lease").Succeeded(ctx)
	}
	return schema.Explain(ctx, s.together(ctx, checks, parts...))
}

// rest looks after an entity that is stopped or has failed. Such an entity publishes nothing, but its changes are still read
// into the pipeline's change stream, and it can still be verified.
func (s session) rest(ctx context.Context) error {
	job, run := s.job, s.record.Run()
	reader, err := job.Assembler(&run.Plan)
	if err != nil {
		return err
	}
	if err := job.Streams.Keep(ctx, job.View.Name()); err != nil {
		return err
	}
	job.Reporter("lease").Succeeded(ctx)
	subscription := setup.SubscriptionOf(job, run)
	health := sourcewatch.Health{Job: job, Source: s.source, Log: s.logReader, Run: run, Subscription: subscription, Progress: s.progress}
	protector := sourcewatch.WriteProtector{Job: job, Source: s.source, Run: run}
	runner := s.tasks(reader, nullkeys.NewCounter(job, reader, s.progress), nil, nil, nil)
	replacements := replacement.NewKeeper(agenda.Agenda{Job: job, Run: run}, reader.Layout, s.progress)
	keeper := setup.LogKeeper{Job: job, Source: s.source, Log: s.logReader, Run: run}
	sleepWhenIdle := func(ctx context.Context) error { return job.Streams.SleepWhenIdle(ctx, nil, nil) }
	return s.together(ctx, []periodic.Check{health.Periodic(), s.identity().Periodic()},
		s.progress.KeepSaved, runner.Run, s.consumers(reader).Watch, protector.Watch, keeper.Keep, sleepWhenIdle, replacements.Tidy)
}

// tasks builds the runner of snapshots, sweeps and verifications. out, log and fanOuts are nil for an entity that is not running.
// log is also nil for a snapshot-only entity.
func (s session) tasks(
	reader *assemble.Assembler, nullKeys *nullkeys.Counter, out *outbox.Outbox, log *changelog.Follower, fanOuts *fanout.Runner,
) tasks.Runner {
	job, run := s.job, s.record.Run()
	owed := agenda.Agenda{Job: job, Run: run}
	pages := paging.Config{Job: job, Run: run, Reader: reader, Progress: s.progress, Outbox: out}
	lister := listing.Lister{Job: job, Run: run, Reader: reader, Progress: s.progress}
	sweeper := sweep.Sweeper{
		Job: job, Run: run, Reader: reader, Agenda: owed, Progress: s.progress, Log: log, Pages: pages, Lister: lister, FanOuts: fanOuts,
	}
	return tasks.Runner{
		Job: job, Agenda: owed, Progress: s.progress, Outbox: out, Log: log, NullKeys: nullKeys,
		Snapshot: snapshot.Copier{Job: job, Run: run, Progress: s.progress, Pages: pages, Lister: lister},
		Sweep:    sweeper,
		Verify: verify.Verifier{
			Job: job, Run: run, Reader: reader, Progress: s.progress, Log: log, Pages: pages, Lister: lister,
			FanOuts: fanOuts, Refresh: sweeper.Refresh,
		},
		Skipped: tasks.SkippedRoots{Job: job, Agenda: owed, Progress: s.progress, Outbox: out, Pages: pages},
	}
}

func (s session) identity() sourcewatch.Identity {
	return sourcewatch.Identity{Job: s.job, Source: s.source, Run: s.record.Run()}
}

func (s session) consumers(reader *assemble.Assembler) *targetwatch.Consumers {
	return &targetwatch.Consumers{Job: s.job, Run: s.record.Run(), Layout: reader.Layout, Progress: s.progress}
}

// together runs checks and parts until the first of them fails, and gives its error.
func (s session) together(ctx context.Context, checks []periodic.Check, parts ...part) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first error
	var once sync.Once
	fail := func(err error) {
		once.Do(func() { first = err })
		cancel()
	}
	run := func(p part) {
		if err := p(ctx); err != nil {
			fail(err)
		}
	}
	var running sync.WaitGroup
	for _, p := range parts[1:] {
		running.Go(func() { run(p) })
	}
	awaitChecks := periodic.Start(ctx, s.job.Streams, checks, fail)
	run(parts[0]) // This goroutine would otherwise only wait.
	running.Wait()
	awaitChecks()
	return first
}
