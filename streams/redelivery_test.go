package streams_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/streamstest"
)

// A world is one document, with a source and a target that are a string each,
// and between them one real lane. Its deriver serves only the rechecks that a
// test names, so each test shows that those alone are enough.
type world struct {
	*fixture
	source, target atomic.Value
	reporter       countingReporter
}

func newWorld(t *testing.T, rechecks ...streams.When) *world {
	w := &world{fixture: newFixture(t, ackWait)}
	w.target.Store("")
	for _, when := range rechecks {
		w.serve(when)
	}
	return w
}

func (w *world) serve(when streams.When) {
	w.background(func(ctx context.Context) error {
		return w.ConsumeRechecks(ctx, when, &w.reporter, func(ctx context.Context, delivery *streams.Delivery, m *messages.Window) error {
			if len(m.Roots) != 1 || m.Roots[0] != (messages.Root{Key: "[1]", ID: "1", MayDelete: true}) || m.Generation != 7 {
				w.t.Errorf("a recheck of %+v", m)
			}
			return w.send(ctx, nil)
		})
	})
}

// send queues the document as the source has it now.
func (w *world) send(ctx context.Context, delivery *streams.Delivery) error {
	d := messages.Document{Root: messages.Root{Key: "[1]", ID: "1"}, Body: []byte(w.source.Load().(string))}
	return w.PublishDocuments(ctx, delivery, 0, &messages.Documents{Header: messages.Header{Generation: 7}, Documents: []messages.Document{d}})
}

func (w *world) change(value string) {
	w.source.Store(value)
	must(w.t, w.send(w.t.Context(), nil))
}

// A hook runs in the middle of a writer's first message.
type hook func(*streams.Delivery) error

// writer starts a worker. For its first message it calls beforeCheck, checks that it holds the delivery, calls
// beforeEffect, writes, and calls afterEffect.
func (w *world) writer(e *streams.Entity, beforeCheck, beforeEffect, afterEffect hook) (stop func() error) {
	var calls int
	return w.background(func(ctx context.Context) error {
		return e.ConsumeDocuments(ctx, 0, &w.reporter, func(ctx context.Context, delivery *streams.Delivery, m *messages.Documents) error {
			calls++
			run := func(h hook) error {
				if h == nil || calls > 1 {
					return nil
				}
				return h(delivery)
			}
			if err := run(beforeCheck); err != nil {
				return err
			}
			if err := delivery.BeginEffect(ctx); err != nil {
				return err
			}
			if err := run(beforeEffect); err != nil {
				return err
			}
			w.target.Store(string(m.Documents[0].Body))
			return run(afterEffect)
		})
	})
}

// pause returns a hook that freezes its worker, a function that waits until it is frozen, and one that resumes it.
func (w *world) pause(r *replica) (h hook, paused, resume func()) {
	reached, release := make(chan struct{}), make(chan struct{})
	resume = sync.OnceFunc(func() {
		if close(release); r != nil {
			r.frozen.Unlock()
		}
	})
	return func(*streams.Delivery) error {
			if r != nil {
				r.frozen.Lock()
			}
			close(reached)
			<-release
			return nil
		}, func() {
			<-reached
			w.t.Cleanup(resume)
		}, resume
}

func (w *world) quietWith(value string) {
	w.t.Helper()
	streamstest.Eventually(w.t, "the lane is empty and the target holds "+value, func() bool {
		before, err := w.MarkRechecks(w.t.Context())
		must(w.t, err)
		empty := w.depth(streams.Docs) == 0
		// A writer may have queued a recheck and left the lane between those two looks.
		after, err := w.MarkRechecks(w.t.Context())
		must(w.t, err)
		return !before.Waiting && empty && after.Last == before.Last && w.target.Load() == value
	})
}

func TestANormalDeliveryQueuesNoRecheck(t *testing.T) {
	w := &world{fixture: newFixture(t, time.Minute)}
	w.writer(w.Entity, nil, nil, nil)
	w.change("v1")
	w.change("v2")
	w.quietWith("v2")
	if n := w.depth(streams.Rechecks); n != 0 {
		t.Errorf("%d rechecks", n)
	}
}

func TestASlowWorkerKeepsItsMessage(t *testing.T) {
	w := &world{fixture: newFixture(t, 3*time.Second)}
	w.writer(w.Entity, nil, func(*streams.Delivery) error { time.Sleep(2 * w.bus.AckWait()); return nil }, nil)
	w.writer(w.replica().Entity, nil, func(*streams.Delivery) error { time.Sleep(2 * w.bus.AckWait()); return nil }, nil)
	w.change("v1")
	w.quietWith("v1")
	if n := w.reporter.redeliveries.Load(); n != 0 {
		t.Errorf("%d redeliveries", n)
	}
}

func TestAWorkerThatKnowsItHasLostDoesNotAct(t *testing.T) {
	w := newWorld(t)
	zombie := w.replica()
	freeze, frozen, thaw := w.pause(zombie)
	stop := w.writer(zombie.Entity, freeze, nil, nil)
	w.change("v1")
	frozen()
	w.writer(w.Entity, nil, nil, nil)
	w.change("v2")
	streamstest.Eventually(t, "another worker has written both", func() bool { return w.target.Load() == "v2" })

	thaw()
	must(t, stop())
	if got := w.target.Load(); got != "v2" {
		t.Errorf("the target holds %s", got)
	}
}

func TestAWorkerThatActedLateHasItsRootsReadAgain(t *testing.T) {
	w := newWorld(t, streams.Now)
	zombie := w.replica()
	freeze, frozen, thaw := w.pause(zombie)
	recordWrite := make(chan struct{})
	w.writer(zombie.Entity, nil, freeze, func(*streams.Delivery) error { close(recordWrite); return nil })
	w.change("v1")
	frozen()
	w.writer(w.Entity, nil, nil, nil)
	w.change("v2")
	w.quietWith("v2")

	thaw()
	<-recordWrite
	w.quietWith("v2")
}

func TestAWorkerThatActsLateAndDiesIsUndoneByTheDelayedRecheck(t *testing.T) {
	w := newWorld(t, streams.Now)
	zombie := w.replica()
	freeze, frozen, thaw := w.pause(zombie)
	died := make(chan struct{})
	w.writer(zombie.Entity, nil, freeze, func(*streams.Delivery) error { zombie.conn.Close(); close(died); return nil })
	w.change("v1")
	frozen()
	w.writer(w.Entity, nil, nil, nil)
	w.change("v2")
	w.quietWith("v2")

	thaw()
	<-died
	w.quietWith("v1")
	w.serve(streams.Soon)
	w.quietWith("v2")
	if w.reporter.late.Load() == 0 {
		t.Error("no late recheck was queued")
	}
}

// The first worker's late acknowledgement releases the next message while the
// second, which has no reason to doubt, is still about to write the old one.
func TestARedeliveryHasItsRootsReadAgain(t *testing.T) {
	w := newWorld(t, streams.Now)
	w.change("v1")
	stop := w.writer(w.Entity, func(*streams.Delivery) error { return errFatal }, nil, nil)
	streamstest.Eventually(t, "the lane's consumer exists", func() bool { return w.reporter.failures.Load() > 0 })
	_ = stop()
	lane, err := w.bus.JetStream().Consumer(t.Context(), w.StreamName(streams.Docs), "writer-0")
	must(t, err)
	late, err := lane.Next()
	must(t, err)

	hold, held, release := w.pause(nil)
	recordWrite := make(chan struct{})
	w.writer(w.Entity, nil, hold, func(*streams.Delivery) error { close(recordWrite); return nil })
	held()
	must(t, late.Ack())
	w.writer(w.Entity, nil, nil, nil)
	w.change("v2")
	w.quietWith("v2")

	release()
	<-recordWrite
	w.quietWith("v2")
}

func TestAnAmbiguousWriteGetsEveryRecheckOnce(t *testing.T) {
	w := &world{fixture: newFixture(t, time.Minute)}
	var tries int
	w.background(func(ctx context.Context) error {
		return w.ConsumeDocuments(ctx, 0, &w.reporter, func(ctx context.Context, delivery *streams.Delivery, _ *messages.Documents) error {
			if err := delivery.BeginEffect(ctx); err != nil {
				return err
			}
			if tries++; tries > 1 && w.reporter.soon.Load() == 0 {
				t.Error("tried again before the delayed recheck was queued")
			}
			if tries <= 3 {
				delivery.MarkAmbiguous()
				return errors.New("no answer")
			}
			return nil
		})
	})
	w.change("v1")
	streamstest.Eventually(t, "the batch is acknowledged", func() bool { return w.depth(streams.Docs) == 0 })
	now, soon, late := w.reporter.now.Load(), w.reporter.soon.Load(), w.reporter.late.Load()
	if now != 1 || soon != 1 || late != 1 || w.depth(streams.Rechecks) != 3 {
		t.Errorf("%d, %d and %d rechecks, want one of each", now, soon, late)
	}
}

func TestAWriteThatLandsAfterItsTimeoutIsUndone(t *testing.T) {
	w := newWorld(t, streams.Now)
	w.writer(w.Entity, nil, func(delivery *streams.Delivery) error { delivery.MarkAmbiguous(); return errors.New("no answer") }, nil)
	w.change("v1")
	w.change("v2")
	w.quietWith("v2")

	w.target.Store("v1")
	w.serve(streams.Soon)
	w.quietWith("v2")
}

// An assembler's effect is its publish, so an old read can reach the writer after a newer one.
func TestAnAssemblerThatHasLostPublishesNothing(t *testing.T) {
	w := newWorld(t)
	w.writer(w.Entity, nil, nil, nil)
	assembler := func(e *streams.Entity, afterRead hook) func() error {
		return w.background(func(ctx context.Context) error {
			return e.ConsumeRoots(ctx, 0, &w.reporter, func(ctx context.Context, delivery *streams.Delivery, _ *messages.Roots) error {
				d := messages.Document{Body: []byte(w.source.Load().(string))}
				if h := afterRead; h != nil {
					afterRead = nil
					_ = h(delivery)
				}
				return e.PublishDocuments(context.WithoutCancel(ctx), delivery, 0, &messages.Documents{Documents: []messages.Document{d}})
			})
		})
	}
	change := func(value string) {
		w.source.Store(value)
		must(t, w.PublishRoots(t.Context(), 0, &messages.Roots{Roots: []messages.Root{{Key: "[1]", ID: "1"}}}))
	}
	zombie := w.replica()
	freeze, frozen, thaw := w.pause(zombie)
	stop := assembler(zombie.Entity, freeze)
	change("v1")
	frozen()
	assembler(w.Entity, nil)
	change("v2")
	streamstest.Eventually(t, "another worker has read both", func() bool { return w.depth(streams.Roots) == 0 && w.target.Load() == "v2" })

	thaw()
	must(t, stop())
	streamstest.Eventually(t, "the writer is idle", func() bool { return w.depth(streams.Docs) == 0 })
	if got := w.target.Load(); got != "v2" {
		t.Errorf("the target holds %s", got)
	}
}

func TestAWorkerThatReconnectedHasItsRootsReadAgain(t *testing.T) {
	w := &world{fixture: newFixture(t, time.Minute)}
	conn, err := broker.Connect(t.Context(), broker.ConnectOptions{URL: w.server.URL(), Token: streamstest.Token})
	must(t, err)
	t.Cleanup(conn.Close)
	bus, err := streams.New(t.Context(), conn, streams.Options{AckWait: time.Minute})
	must(t, err)
	hold, held, release := w.pause(nil)
	w.writer(bus.Entity("e1"), nil, hold, nil)
	w.change("v1")
	held()
	must(t, conn.ForceReconnect())
	streamstest.Eventually(t, "it has reconnected", func() bool { return conn.IsConnected() && conn.Stats().Reconnects > 0 })
	release()
	streamstest.Eventually(t, "the batch is acknowledged", func() bool { return w.depth(streams.Docs) == 0 })
	if n := w.reporter.now.Load(); n != 1 {
		t.Errorf("%d immediate rechecks", n)
	}
}
