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

// If a fatal error cannot be stored, the message is tried again. That second try may be stopped halfway.
func TestAnEarlierTryCannotHaveTheMessageDropped(t *testing.T) {
	f := newFixture(t, time.Minute)
	root := messages.Root{Key: "[1]", ID: "1"}
	must(t, f.PublishDocuments(t.Context(), nil, 0, &messages.Documents{Documents: []messages.Document{{Root: root}}}))
	var w countingReporter
	refused := false
	stop := f.background(func(ctx context.Context) error {
		return f.ConsumeDocuments(ctx, 0, &w, func(_ context.Context, delivery *streams.Delivery, _ *messages.Documents) error {
			if !refused {
				refused = true
				delivery.Recheck(root)
				delivery.DoNotRetry()
			}
			return errors.New("not now")
		})
	})
	streamstest.Eventually(t, "the second try has failed", func() bool { return w.failures.Load() >= 2 })
	must(t, stop())
	if f.depth(streams.Docs)+f.depth(streams.Rechecks) == 0 {
		t.Error("the batch was acknowledged, neither written nor rechecked")
	}
}
