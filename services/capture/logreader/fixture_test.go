package logreader

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/changestream"
	"github.com/rootstream/rootstream/streams/streamstest"
)

// A fakeSource has a log of inserts, whose positions are their numbers. It forgets what Retain lets it.
type fakeSource struct {
	source.Source

	mu sync.Mutex
	// commits holds the table and the keys of each transaction.
	commits   []fakeCommit
	committed chan struct{}
	forgotten int
	retained  map[string]source.Position
	// unsubscribed is the last id that Unsubscribe was called with.
	unsubscribed string
	// failures holds the error that the log of an entity is to give.
	failures map[string]error
}

type fakeCommit struct {
	table string
	keys  []string
}

func (s *fakeSource) commit(table string, keys ...string) {
	s.update(func() { s.commits = append(s.commits, fakeCommit{table, keys}) })
}

func (s *fakeSource) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.committed)
	s.committed = make(chan struct{})
}

func (s *fakeSource) end() source.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return source.Position(strconv.Itoa(len(s.commits)))
}

func numberOf(at source.Position) int {
	n, _ := strconv.Atoi(string(at))
	return n
}

func (s *fakeSource) Subscribe(context.Context, source.Subscription) (source.Position, error) {
	return s.end(), nil
}

func (s *fakeSource) Unsubscribe(_ context.Context, id string) error {
	s.update(func() { s.unsubscribed = id })
	return nil
}

func (s *fakeSource) Health(_ context.Context, _ source.Subscription, at source.Position) (source.Health, error) {
	return source.Health{RetainedBytes: int64(numberOf(s.end())-numberOf(at)) << 20}, nil
}

func (s *fakeSource) Retain(_ context.Context, _ string, saved map[string]source.Position) error {
	s.update(func() {
		s.retained = maps.Clone(saved)
		least := len(s.commits)
		for _, at := range saved {
			least = min(least, numberOf(at))
		}
		s.forgotten = max(s.forgotten, least)
	})
	return nil
}

func (s *fakeSource) Open(_ context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	return &fakeLog{source: s, subscription: subscription, at: numberOf(after)}, nil
}

type fakeLog struct {
	source       *fakeSource
	subscription source.Subscription
	at           int
}

// Next gives one transaction.
func (l *fakeLog) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	s := l.source
	s.mu.Lock()
	commits, committed, forgotten, failure := s.commits, s.committed, s.forgotten, s.failures[l.subscription.EntityID]
	s.mu.Unlock()
	switch {
	case failure != nil:
		return source.Window{}, failure
	case l.at < forgotten:
		return source.Window{}, model.RebuildRequired.Issue("the source has forgotten the position").Fatal()
	case l.at == len(commits):
		select {
		case <-committed:
		case <-ctx.Done():
			return source.Window{}, ctx.Err()
		}
	default:
		if commit := commits[l.at]; commit.table == l.subscription.Tables[0].Name.Name {
			for _, key := range commit.keys {
				emit(&source.Change{Op: source.Insert, After: [][]byte{[]byte(key)}})
			}
		}
		l.at++
	}
	return source.Window{End: source.Position(strconv.Itoa(l.at)), Label: strconv.Itoa(l.at), More: l.at < len(commits)}, nil
}

func (l *fakeLog) Mark(context.Context) (source.Position, error) { return l.source.end(), nil }
func (l *fakeLog) Reached(at, mark source.Position) bool         { return numberOf(at) >= numberOf(mark) }
func (l *fakeLog) Label(at source.Position) string               { return string(at) }
func (l *fakeLog) Close() error                                  { return nil }

// A fixture is a pipeline whose entities a and b each follow a table of the same name.
type fixture struct {
	*Reader
	t      *testing.T
	env    *supervise.Env
	source *fakeSource
	// end stops the reader, and waits for it.
	end func()
}

func newFixture(t *testing.T, maxBacklogBytes int64) *fixture {
	t.Helper()
	t.Parallel()
	f, ctx := &fixture{t: t, env: &supervise.Env{Log: zerolog.Nop()}}, t.Context()
	f.source = &fakeSource{committed: make(chan struct{}), failures: map[string]error{}}
	var err error
	f.env.Bus, err = streams.New(ctx, streamstest.Start(t), streams.Options{AckWait: 6 * time.Second})
	f.must(err)
	f.env.Store, err = store.Open(ctx, f.env.Bus, "a secret key for the tests", connectors.All)
	f.must(err)
	settings := &model.Source{Type: "sqlite", URL: "unused.db", Limits: model.Limits{MaxBacklogBytes: maxBacklogBytes}}
	f.must(f.env.Store.Pipelines.Put(ctx, "p", &model.Pipeline{ID: "p", Name: "shop", Source: settings}))
	for _, id := range []string{"a", "b"} {
		f.must(f.env.Store.Entities.Put(ctx, id, &store.Entity{Definition: model.Entity{ID: id, PipelineID: "p", Name: id}}))
	}
	f.env.Mirror = f.env.Store.NewMirror()
	var mirroring sync.WaitGroup
	t.Cleanup(mirroring.Wait)
	mirroring.Go(func() { _ = f.env.Mirror.Run(ctx) })

	f.start()
	for _, id := range []string{"a", "b"} {
		f.must(f.Subscribe(ctx, id, subscriptionOf(id)))
		f.must(f.Keep(ctx, id, subscriptionOf(id)))
	}
	return f
}

func subscriptionOf(id string) source.Subscription {
	table := query.Tracked{Name: model.TableName{Name: id}, Carry: []model.Column{{Name: "id"}}}
	return source.Subscription{ReaderID: "p", EntityID: id, Tables: []query.Tracked{table}}
}

// start runs a reader as a new process would.
func (f *fixture) start() {
	f.t.Helper()
	readers, key := NewReaders(f.env), readerKey{pipelineID: "p", readerID: "p", source: f.source}
	shared := readers.use(key)
	f.end = readers.Close
	f.t.Cleanup(readers.Close)
	select {
	case <-shared.loaded:
		f.Reader = shared.reader
	case <-shared.ctx.Done():
		f.t.Fatal(context.Cause(shared.ctx))
	}
}

// crash ends the reader without letting it save anything more, and starts another.
func (f *fixture) crash() {
	f.t.Helper()
	for usurper := changestream.Of(f.env.Bus, "p"); ; {
		saved, err := usurper.Load(f.t.Context())
		f.must(err)
		if _, err := usurper.Save(f.t.Context(), saved); err == nil {
			break
		}
	}
	f.end()
	f.start()
}

func (f *fixture) open(id string) *Cursor {
	f.t.Helper()
	cursor, err := f.Open(f.t.Context(), id, subscriptionOf(id))
	f.must(err)
	return cursor
}

// next gives the keys of a cursor's next window that has any.
func (f *fixture) next(cursor *Cursor) (keys []string, window Window, err error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	for len(keys) == 0 && err == nil {
		window, err = cursor.Next(ctx, func(c *source.Change) { keys = append(keys, string(c.After[0])) })
	}
	return keys, window, err
}

// awaitForgotten returns once the source has been told that it may forget its whole log.
func (f *fixture) awaitForgotten() {
	f.t.Helper()
	f.until("the source may forget its log", func() bool {
		f.source.mu.Lock()
		defer f.source.mu.Unlock()
		return f.source.forgotten == len(f.source.commits)
	})
}

func (f *fixture) until(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}
