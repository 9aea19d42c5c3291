package streams_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/lease"
	"github.com/rootstream/rootstream/streams/streamstest"
)

// Queued messages were put in their lanes by an earlier release, so these must never change.
func TestLanesAreStableAndEven(t *testing.T) {
	for id, want := range map[string]int{"": 25, "ORDER::5001": 9, "é": 28} {
		if got := streams.Lane(id, 64); got != want {
			t.Errorf("Lane(%q, 64) = %d, want %d", id, got, want)
		}
	}
	var counts [4]int
	for i := range 8000 {
		counts[streams.Lane("ORDER::"+strconv.Itoa(i*4), 4)]++
	}
	for lane, n := range counts {
		if n < 1800 || n > 2200 {
			t.Errorf("lane %d has %d of 8000", lane, n)
		}
	}
}

func TestAFullLanePushesBackAndKeepsItsOrder(t *testing.T) {
	f := newFixture(t, time.Minute)
	var published atomic.Uint64
	f.background(func(ctx context.Context) error {
		for n := range uint64(20) {
			if err := f.PublishRoots(ctx, 0, &messages.Roots{Header: messages.Header{Epoch: n}}); err != nil {
				return err
			}
			published.Add(1)
		}
		return nil
	})
	streamstest.Eventually(t, "the lane is full", func() bool { return published.Load() >= 8 })
	must(t, f.PublishRoots(t.Context(), 1, &messages.Roots{}))
	if n := f.depth(streams.Roots); n != 9 {
		t.Fatalf("%d messages, want a full lane of 8 and one in another", n)
	}

	var next atomic.Uint64
	for range 3 {
		f.background(func(ctx context.Context) error {
			return f.ConsumeRoots(ctx, 0, new(countingReporter), func(_ context.Context, _ *streams.Delivery, m *messages.Roots) error {
				if want := next.Add(1) - 1; m.Epoch != want {
					t.Errorf("message %d came in place of %d", m.Epoch, want)
				}
				return nil
			})
		})
	}
	streamstest.Eventually(t, "all have come", func() bool { return next.Load() == 20 })
}

func TestALargeMessageGoesThroughTheObjectStore(t *testing.T) {
	f := newFixture(t, time.Minute)
	body := make([]byte, 10<<20)
	_, _ = rand.Read(body)
	must(t, f.PublishDocuments(t.Context(), nil, 0, &messages.Documents{Documents: []messages.Document{{Body: body}}}))
	var same atomic.Bool
	f.background(func(ctx context.Context) error {
		return f.ConsumeDocuments(ctx, 0, new(countingReporter), func(_ context.Context, _ *streams.Delivery, m *messages.Documents) error {
			same.Store(bytes.Equal(m.Documents[0].Body, body))
			return nil
		})
	})
	streamstest.Eventually(t, "it has come and its object is gone", func() bool {
		objects, err := f.bus.JetStream().Stream(t.Context(), "OBJ_rootstream_spill")
		if must(t, err); objects.CachedInfo().Config.AllowDirect {
			t.Fatal("a replica that is behind could say that an object is gone")
		}
		return same.Load() && objects.CachedInfo().State.Msgs == 0
	})
}

func TestWhatCannotBeRead(t *testing.T) {
	f := newFixture(t, time.Minute)
	lost, err := messages.Encode(&messages.Spill{Object: "e1/gone"})
	must(t, err)
	for _, data := range [][]byte{[]byte("by hand"), lost, []byte("RS\x63W\x00\x80")} {
		_, err := f.bus.JetStream().Publish(t.Context(), "rootstream.e1.windows", data)
		must(t, err)
	}
	var w countingReporter
	err = f.ConsumeWindows(t.Context(), &w, func(context.Context, *streams.Delivery, *messages.Window) error {
		t.Error("the handler was called")
		return nil
	})
	if !errors.Is(err, messages.ErrTooNew) || w.repairs.Load() != 2 || f.depth(streams.Windows) != 1 {
		t.Errorf("ended with %v after %d repairs, leaving %d messages; want two repairs and the newer message kept",
			err, w.repairs.Load(), f.depth(streams.Windows))
	}
}

func TestABatchThatIsNotToBeRetriedIsRecheckedAndAcknowledged(t *testing.T) {
	f := newFixture(t, time.Minute)
	must(t, f.PublishDocuments(t.Context(), nil, 0, &messages.Documents{}))
	var reporter countingReporter
	err := f.ConsumeDocuments(t.Context(), 0, &reporter, func(_ context.Context, delivery *streams.Delivery, _ *messages.Documents) error {
		delivery.Recheck(messages.Root{Key: "[1]", ID: "1"})
		delivery.DoNotRetry()
		return errFatal
	})
	if !errors.Is(err, errFatal) || f.depth(streams.Docs) != 0 || f.depth(streams.Rechecks) != 1 {
		t.Errorf("ended with %v, %d batches and %d rechecks", err, f.depth(streams.Docs), f.depth(streams.Rechecks))
	}
}

func TestRechecksWithNoRoomBecomeASweep(t *testing.T) {
	f := newFixture(t, time.Minute)
	stream, err := f.bus.JetStream().Stream(t.Context(), f.StreamName(streams.Rechecks))
	must(t, err)
	config := stream.CachedInfo().Config
	config.MaxBytes = 10
	_, err = f.bus.JetStream().UpdateStream(t.Context(), config)
	must(t, err)

	must(t, f.PublishRoots(t.Context(), 0, &messages.Roots{}))
	var w countingReporter
	f.background(func(ctx context.Context) error {
		return f.ConsumeRoots(ctx, 0, &w, func(_ context.Context, delivery *streams.Delivery, _ *messages.Roots) error {
			delivery.Recheck(messages.Root{Key: "[1]", ID: "1"})
			return nil
		})
	})
	streamstest.Eventually(t, "the batch is acknowledged", func() bool { return f.depth(streams.Roots) == 0 })
	if w.repairs.Load() != 1 {
		t.Errorf("%d repairs", w.repairs.Load())
	}
}

func TestACaptureThatWasTakenOverCannotMoveTheCheckpoint(t *testing.T) {
	f := newFixture(t, time.Minute)
	read := func() *streams.Checkpoint {
		c, err := f.Checkpoint(t.Context())
		must(t, err)
		return c
	}
	old := read()
	must(t, old.Save(t.Context(), "1"))
	must(t, f.PublishWindow(t.Context(), &messages.Window{}))
	must(t, old.Save(t.Context(), "2"))
	must(t, read().Save(t.Context(), "2"))
	if err := old.Save(t.Context(), "3"); !errors.Is(err, streams.ErrTakenOver) || read().Position != "2" || f.depth(streams.Windows) != 1 {
		t.Errorf("got %v, with the checkpoint at %s and %d windows", err, read().Position, f.depth(streams.Windows))
	}

	must(t, f.Create(t.Context(), ""))
	if read().Position != "2" {
		t.Error("intact streams lost their checkpoint")
	}
	must(t, f.bus.JetStream().DeleteStream(t.Context(), f.StreamName(streams.Docs)))
	must(t, f.Create(t.Context(), ""))
	if read().Position != "" {
		t.Error("the checkpoint outlived a stream")
	}

	must(t, f.Delete(t.Context()))
	if _, err := f.bus.JetStream().Stream(t.Context(), f.StreamName(streams.Windows)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("after Delete: %v", err)
	}
}

func TestALeaseChangesHands(t *testing.T) {
	f := newFixture(t, 2*time.Second)
	first := f.replica()
	holding, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- first.WithLease(t.Context(), func(ctx context.Context) error {
			close(holding)
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	<-holding
	short, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	if err := f.WithLease(short, func(context.Context) error { return nil }); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("taking a lease that is being renewed: %v", err)
	}

	first.frozen.Lock()
	must(t, f.WithLease(t.Context(), func(context.Context) error {
		first.frozen.Unlock()
		if err := <-ended; !errors.Is(err, lease.ErrLost) {
			t.Errorf("the first holder ended with %v", err)
		}
		return nil
	}))
	if leased, err := f.Leased(t.Context()); err != nil || leased {
		t.Errorf("after the work, leased is %v, %v", leased, err)
	}
}

func TestABarrierPassesWhenEveryLaneReportsIt(t *testing.T) {
	f := newFixture(t, time.Minute)
	var reports atomic.Int32
	barriers, err := f.Barriers(2, func(*messages.Report, uint64) { reports.Add(1) })
	must(t, err)
	defer barriers.Close()
	for lane := range 2 {
		f.background(func(ctx context.Context) error {
			var reporter countingReporter
			return f.ConsumeDocuments(ctx, lane, &reporter, func(_ context.Context, delivery *streams.Delivery, m *messages.Documents) error {
				delivery.Report(&messages.Report{Lane: lane, Barrier: m.Barrier})
				return nil
			})
		})
	}
	send := func(lane int, b *messages.Barrier) {
		must(t, f.PublishDocuments(t.Context(), nil, lane, &messages.Documents{Header: messages.Header{Barrier: b}}))
	}
	first, second := barriers.Next(), barriers.Next()
	send(0, first)
	send(1, &messages.Barrier{Sender: "an earlier capture", Number: 99})
	streamstest.Eventually(t, "both are reported", func() bool { return reports.Load() == 2 })
	if _, passed := barriers.Progress(); passed != 0 {
		t.Fatalf("barrier %d has passed", passed)
	}
	send(1, second)
	must(t, barriers.Wait(t.Context(), first.Number))
	if _, passed := barriers.Progress(); passed != first.Number {
		t.Errorf("barrier %d has passed", passed)
	}
}
