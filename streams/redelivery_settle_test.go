package streams_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
)

func (w *world) wantEveryRecheckOnce() {
	w.t.Helper()
	if now, soon, late := w.reporter.now.Load(), w.reporter.soon.Load(), w.reporter.late.Load(); now != 1 || soon != 1 || late != 1 {
		w.t.Errorf("%d, %d and %d rechecks, want one of each", now, soon, late)
	}
}

func TestAnAmbiguousWriteThatIsNeverTriedAgainGetsItsRechecks(t *testing.T) {
	w := &world{fixture: newFixture(t, time.Minute)}
	w.writer(w.Entity, nil, func(delivery *streams.Delivery) error {
		delivery.MarkAmbiguous()
		delivery.DoNotRetry()
		return errFatal
	}, nil)
	w.change("v1")
	streamstest.Eventually(t, "the batch is acknowledged", func() bool { return w.depth(streams.Docs) == 0 })
	w.wantEveryRecheckOnce()
}

// The publish may yet be stored, behind the documents of a later read.
func TestAnAssemblerWhosePublishGetsNoAnswerHasItsRootsReadAgain(t *testing.T) {
	w := &world{fixture: newFixture(t, time.Minute)}
	w.source.Store("v1")
	tries := 0
	w.background(func(ctx context.Context) error {
		return w.ConsumeRoots(ctx, 0, &w.reporter, func(ctx context.Context, delivery *streams.Delivery, _ *messages.Roots) error {
			if tries++; tries == 1 {
				expired, cancel := context.WithTimeout(ctx, 0)
				defer cancel()
				return w.send(expired, delivery)
			}
			return w.send(ctx, delivery)
		})
	})
	must(t, w.PublishRoots(t.Context(), 0, &messages.Roots{Roots: []messages.Root{{Key: "[1]", ID: "1"}}}))
	streamstest.Eventually(t, "the batch is acknowledged", func() bool { return w.depth(streams.Roots) == 0 })
	w.wantEveryRecheckOnce()
}

// JetStream would take the acknowledgement, and release the next message too early.
func TestAWorkerThatKnowsItHasLostDoesNotAcknowledge(t *testing.T) {
	w := newWorld(t)
	zombie := w.replica()
	freeze, frozen, thaw := w.pause(zombie)
	knows := make(chan struct{})
	stop := w.writer(zombie.Entity, nil, freeze, func(delivery *streams.Delivery) error {
		defer close(knows)
		streamstest.Eventually(t, "the loss is known", func() bool { return errors.Is(delivery.BeginEffect(t.Context()), streams.ErrLost) })
		return nil
	})
	w.change("v1")
	frozen()
	hold, held, _ := w.pause(nil)
	w.writer(w.Entity, hold, nil, nil)
	held()

	thaw()
	<-knows
	must(t, stop())
	lane, err := w.bus.JetStream().Consumer(t.Context(), w.StreamName(streams.Docs), "writer-0")
	must(t, err)
	if lane.CachedInfo().AckFloor.Stream != 0 {
		t.Error("the message was acknowledged while its new worker had it")
	}
}
