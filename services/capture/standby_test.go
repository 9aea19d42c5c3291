package capture_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

func TestACaptureThatStandsByHasNoFailures(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	f.start(capture.Run, disguise{})
	f.await("the snapshot is over", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 3 })

	standBy, failed := make(chan struct{}), make(chan struct{})
	second := func(ctx context.Context, job *supervise.Job) error {
		job.Reporter("postponed").Failed(ctx, errors.New("a failure from the time when it had the lease"))
		close(failed)
		select {
		case <-standBy:
		case <-ctx.Done():
		}
		readers := logreader.NewReaders(job.Env)
		defer readers.Close()
		return capture.WorkWith(readers)(ctx, job)
	}
	f.start(func(ctx context.Context, env *supervise.Env) error {
		return supervise.Follow(ctx, env, supervise.Service{Name: "capture", SetsUp: true, Work: second})
	}, disguise{})
	<-failed
	f.await("the failure shows", func(s store.Status) bool { return s.State == syncstatus.StateDegraded })
	close(standBy)
	f.await("the failure is gone", running)
}
