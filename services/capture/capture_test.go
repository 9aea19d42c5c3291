package capture_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/assembler"
	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/deriver"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
	"github.com/rootstream/rootstream/services/writer"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
)

// A fixture is one entity from SQLite to NATS KV, with every service but the capture running.
type fixture struct {
	t       *testing.T
	env     supervise.Env
	db      *sql.DB
	running sync.WaitGroup
}

func newFixture(t *testing.T, start lifecycle.StartOptions) *fixture {
	t.Helper()
	t.Parallel()
	f, ctx := &fixture{t: t}, t.Context()
	path := filepath.Join(t.TempDir(), "shop.db")
	var err error
	f.db, err = sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	f.must(err)
	t.Cleanup(func() { _ = f.db.Close() })
	f.exec("CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1), (2), (3)")

	f.env.Bus, err = streams.New(ctx, streamstest.Start(t), streams.Options{AckWait: 3 * time.Second})
	f.must(err)
	f.env.Store, err = store.Open(ctx, f.env.Bus, "a secret key for the tests", connectors.All)
	f.must(err)
	f.must(f.env.Store.Pipelines.Put(ctx, "p", &model.Pipeline{
		ID: "p", Name: "shop",
		Source: &model.Source{Type: "sqlite", URL: path, EnableCapture: true},
		Target: &model.Target{Type: "nats-kv"},
	}))
	entity := &store.Entity{Revision: 1, Definition: model.Entity{
		ID: "e", PipelineID: "p", Name: "items",
		Model: model.Model{
			Root:    model.Level{Name: model.RootName, Query: "SELECT id FROM item", Key: []string{"id"}},
			Options: model.Options{Lanes: 1},
		},
		Destination: model.Destination{Bucket: "items", KeyMapping: model.KeyMapping{Prefix: "I", Separator: "::"}},
	}}
	entity.Apply(lifecycle.Start{Options: start, At: time.Now()})
	f.must(f.env.Store.Entities.Put(ctx, "e", entity))

	f.env.Mirror, f.env.Metrics, f.env.Log = f.env.Store.NewMirror(), supervise.NewMetrics(prometheus.NewRegistry()), zerolog.Nop()
	t.Cleanup(f.running.Wait)
	f.running.Go(func() { _ = f.env.Mirror.Run(ctx) })
	f.must(f.env.Mirror.Sync(ctx))
	for _, service := range []func(context.Context, *supervise.Env) error{deriver.Run, assembler.Run, writer.Run} {
		f.start(service, disguise{})
	}
	return f
}

// A disguise changes how one replica sees the source or the target.
type disguise struct {
	source func(source.Source) source.Source
	target func(target.Target) target.Target
}

// start runs a replica of a service until the test ends or it is stopped.
func (f *fixture) start(service func(context.Context, *supervise.Env) error, as disguise) (stop func()) {
	env := supervise.Env{Bus: f.env.Bus, Store: f.env.Store, Mirror: f.env.Mirror, Metrics: f.env.Metrics, Log: f.env.Log}
	env.Connections = supervise.NewConnections(func(settings model.Source) (source.Source, error) {
		s, err := sqlite.Open(settings)
		if as.source != nil {
			s = as.source(s)
		}
		return s, err
	}, func(settings model.Target) (target.Target, error) {
		t, err := natskv.Opener(env.Bus.Conn())(settings)
		if as.target != nil {
			t = as.target(t)
		}
		return t, err
	})
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan struct{})
	f.running.Go(func() {
		defer close(ended)
		_ = service(ctx, &env)
		_ = env.Connections.Close()
	})
	return func() { cancel(); <-ended }
}

// replaceCapture starts a second capture, and gives it the lease of the first.
func (f *fixture) replaceCapture() {
	f.start(capture.Run, disguise{})
	leases, err := f.env.Bus.JetStream().KeyValue(f.t.Context(), "rootstream_leases")
	f.must(err)
	f.must(leases.Delete(f.t.Context(), "reader.p"))
	f.must(leases.Delete(f.t.Context(), "capture.e"))
}

func (f *fixture) exec(statement string) {
	f.t.Helper()
	_, err := f.db.ExecContext(f.t.Context(), statement)
	f.must(err)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) await(what string, holds func(store.Status) bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		view, _ := f.env.Mirror.View("e")
		status, err := f.env.Store.Status(f.t.Context(), view)
		if f.must(err); holds(status) {
			return
		} else if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting until %s: %s, %+v", what, status.State, status.Error)
		}
	}
}

func running(s store.Status) bool { return s.State == syncstatus.StateRunning }

// frozen is a target whose replica stands still just before it empties it.
type frozen struct {
	target.Target
	freeze func()
}

func (t frozen) Open(ctx context.Context, spec target.Spec) (target.Destination, error) {
	destination, err := t.Target.Open(ctx, spec)
	return frozenDestination{destination, t.freeze}, err
}

type frozenDestination struct {
	target.Destination
	freeze func()
}

func (d frozenDestination) Empty(ctx context.Context, prefix string, ours func(string) bool) error {
	d.freeze()
	return d.Destination.Empty(context.WithoutCancel(ctx), prefix, ours)
}

func TestACaptureThatEmptiesTheTargetLateHasItFilledAgain(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{EmptyFirst: true})
	stillFrozen, thaw := context.WithCancel(t.Context())
	defer thaw()
	reached := make(chan struct{})
	freeze := sync.OnceFunc(func() { close(reached); <-stillFrozen.Done() })
	f.start(capture.Run, disguise{target: func(t target.Target) target.Target { return frozen{t, freeze} }})
	<-reached
	f.replaceCapture()
	f.await("the snapshot is over", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 3 })
	thaw()
	f.await("every document is written again", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 6 })
}
