package streams_test

import (
	"context"
	"testing"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
)

// Dropped, the message would hold its queue up for a whole ack wait.
func TestAMessageOnItsWayAtAStopIsNotDropped(t *testing.T) {
	f := newFixture(t, 10*time.Minute)
	worker := f.replica()
	stopped, stop := context.WithCancel(t.Context())
	defer stop()
	ended := f.background(func(context.Context) error {
		return worker.ConsumeWindows(stopped, new(countingReporter), func(context.Context, *streams.Delivery, *messages.Window) error {
			return nil
		})
	})
	queue := func() (waiting, pending int) {
		consumer, err := f.bus.JetStream().Consumer(t.Context(), f.StreamName(streams.Windows), "deriver")
		if err != nil {
			return 0, 0
		}
		return consumer.CachedInfo().NumWaiting, consumer.CachedInfo().NumAckPending
	}
	streamstest.Eventually(t, "the worker is asking", func() bool { waiting, _ := queue(); return waiting > 0 })
	worker.frozen.Lock()
	must(t, f.PublishWindow(t.Context(), &messages.Window{}))
	streamstest.Eventually(t, "the message is on its way", func() bool { _, pending := queue(); return pending > 0 })
	stop()
	time.AfterFunc(50*time.Millisecond, worker.frozen.Unlock)
	must(t, ended())
	streamstest.Eventually(t, "the message is done", func() bool { return f.depth(streams.Windows) == 0 })
}
