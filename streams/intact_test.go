package streams_test

import (
	"testing"
	"time"

	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/streamstest"
)

func stillIntact(t *testing.T, e *streams.Entity) bool {
	t.Helper()
	intact, err := e.StillIntact(t.Context())
	must(t, err)
	return intact
}

func TestAPeriodicCheckFindsALostStream(t *testing.T) {
	f := newFixture(t, ackWait)
	if !stillIntact(t, f.Entity) {
		t.Fatal("a stream counts as lost before any is")
	}
	must(t, f.bus.JetStream().DeleteStream(t.Context(), f.StreamName(streams.Roots)))
	streamstest.Eventually(t, "the loss shows", func() bool { return !stillIntact(t, f.Entity) })
}

func TestStreamsThatAreNewerThanTheListingAreNotLost(t *testing.T) {
	f := newFixture(t, time.Hour)
	other := f.bus.Entity("e2")
	if stillIntact(t, other) {
		t.Fatal("an entity without streams is intact")
	}
	must(t, other.Create(t.Context(), "shop/customers"))
	if !stillIntact(t, other) {
		t.Error("its new streams count as lost")
	}
}

func TestACheckThatGetsNoAnswerIsNoLoss(t *testing.T) {
	f := newFixture(t, ackWait)
	f.bus.Conn().Close()
	if _, err := f.StillIntact(t.Context()); err == nil {
		t.Error("it gave a verdict")
	}
}
