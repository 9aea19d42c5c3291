package streams_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
	"github.com/rootstream/rootstream/streams/timing"
)

func (f *fixture) unattended() bool {
	depths, err := f.Depths(f.t.Context())
	must(f.t, err)
	return slices.ContainsFunc(depths, func(d streams.Depth) bool { return d.Unattended })
}

// A message stays pending for as long as nobody asks for it again, so that alone shows no worker.
func TestAQueueIsUnattendedOnceItsOnlyWorkerDiesWithAMessage(t *testing.T) {
	f := newFixture(t, 3*time.Second)
	worker, taken := f.replica(), make(chan struct{}, 1)
	f.background(func(ctx context.Context) error {
		return worker.ConsumeWindows(ctx, new(countingReporter), func(ctx context.Context, _ *streams.Delivery, _ *messages.Window) error {
			select {
			case taken <- struct{}{}:
			default:
			}
			<-ctx.Done()
			return ctx.Err()
		})
	})
	must(t, f.PublishWindow(t.Context(), &messages.Window{}))
	<-taken
	must(t, timing.Sleep(t.Context(), f.bus.AckWait()*5/4))
	streamstest.Eventually(t, "the slow worker counts", func() bool { return !f.unattended() })
	worker.conn.Close()
	streamstest.Eventually(t, "the queue is unattended", f.unattended)
}
