// Package capture reads each entity's source and publishes windows: its log
// reduced to links, and pages of root keys for snapshots and sweeps.
//
// One process at a time reads a pipeline's log, and holds the leases of its entities. It also sets each entity up for the other
// services, and does all the work that outlives a request. This package takes the leases and wires the jobs together. Each job has
// a package below it.
package capture

import (
	"cmp"
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/setup"
	"github.com/rootstream/rootstream/services/capture/sourcewatch"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams/lease"
)

// Run captures for every pipeline whose lease it gets, until ctx ends.
func Run(ctx context.Context, env *supervise.Env) error {
	readers := logreader.NewReaders(env)
	defer readers.Close()
	return supervise.Follow(ctx, env, supervise.Service{Name: "capture", SetsUp: true, Work: workWith(readers)})
}

// workWith gives the work on one entity. It waits for the pipeline's log reader and the entity's lease, and runs sessions for as long
// as it has both.
func workWith(readers *logreader.Readers) func(context.Context, *supervise.Job) error {
	return func(ctx context.Context, job *supervise.Job) error {
		for {
			// This process may wait for the leases indefinitely. Once NATS has answered, its earlier failures are out of date, so
			// clear them before waiting.
			if _, err := job.Streams.Leased(ctx); err != nil {
				return err
			}
			job.ClearFailures(ctx)
			err := readers.With(ctx, job, func(ctx context.Context, log *logreader.Reader) error {
				return job.Streams.WithLease(ctx, func(ctx context.Context) error { return runSessions(ctx, job, log) })
			})
			if !errors.Is(err, lease.ErrLost) {
				return err
			}
			job.Log.Info().Msg("lost the lease")
		}
	}
}

func runSessions(ctx context.Context, job *supervise.Job, log *logreader.Reader) error {
	return job.Reporter("lease").Retry(ctx, func(ctx context.Context) error {
		for {
			if err := runSession(ctx, job, log); !errors.Is(err, failure.ErrSetUpAgain) {
				return err
			}
		}
	})
}

// runSession runs one entity while this process holds its lease. It ends at the first error.
func runSession(ctx context.Context, job *supervise.Job, log *logreader.Reader) error {
	// The last holder may have seen a later definition than this process has.
	if err := job.Env.Mirror.Sync(ctx); err != nil {
		return err
	}
	if _, err := job.Until(ctx, func(store.View) bool { return true }); err != nil {
		return err
	}
	src, err := job.Source()
	if err != nil {
		return err
	}
	record, err := setup.LoadRecord(ctx, job)
	if err != nil {
		return err
	}
	recorder, err := progress.Open(ctx, job.Env.Store.Progress, job.View.ID())
	if err != nil {
		return err
	}
	defer recorder.Close(ctx)

	s := session{job: job, source: src, logReader: log, record: record, progress: recorder}
	if !job.View.Active() {
		return s.rest(ctx)
	}
	err = s.recordLoss(ctx, s.run(ctx))
	if model.IsFatal(err) {
		sourcewatch.WriteProtector{Job: job, Source: src, Run: record.Run()}.ProtectNow(ctx)
	}
	return err
}

// recordLoss handles the error that has ended an active session. If the error reports lost changes or lost documents, recordLoss
// stores the loss and returns failure.ErrSetUpAgain. It returns any other error unchanged.
func (s session) recordLoss(ctx context.Context, ended error) error {
	if loss, ok := errors.AsType[*failure.TargetLoss](ended); ok {
		return cmp.Or(s.record.TargetLost(ctx, loss, s.progress.Done()), failure.ErrSetUpAgain)
	}
	gap, lost := errors.AsType[*failure.Gap](ended)
	if lost || model.IsFatal(ended) {
		// If this capture was frozen and has lost its lease, its successor may have let the source discard the log that it was
		// reading. That is no real gap.
		if err := lease.Confirm(ctx); err != nil {
			return err
		}
	}
	if lost {
		return cmp.Or(s.record.ChangesLost(ctx, gap), failure.ErrSetUpAgain)
	}
	return ended
}
