package streams_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
)

func TestAFailureToReadIsOverOnceAMessageArrives(t *testing.T) {
	f := newFixture(t, time.Minute)
	var w countingReporter
	// A work queue allows only one consumer of a subject, so this one keeps the loop from making its own.
	windows := f.StreamName(streams.Windows)
	_, err := f.bus.JetStream().CreateConsumer(t.Context(), windows, jetstream.ConsumerConfig{Durable: "rival"})
	must(t, err)
	// Each pull is a third of the ack wait, so none ends empty before the message comes.
	taken := make(chan bool, 1)
	f.background(func(ctx context.Context) error {
		return f.ConsumeWindows(ctx, &w, func(context.Context, *streams.Delivery, *messages.Window) error {
			taken <- w.failing.Load()
			return nil
		})
	})
	streamstest.Eventually(t, "reading has failed", w.failing.Load)
	must(t, f.bus.JetStream().DeleteConsumer(t.Context(), windows, "rival"))
	must(t, f.PublishWindow(t.Context(), &messages.Window{}))
	if <-taken {
		t.Error("the failure still shows while the message is worked on")
	}
}
