package streams_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/streamstest"
)

func busOn(t *testing.T, url string, o streams.Options) *streams.Bus {
	t.Helper()
	conn, err := broker.Connect(t.Context(), broker.ConnectOptions{URL: url})
	must(t, err)
	t.Cleanup(conn.Close)
	bus, err := streams.New(t.Context(), conn, o)
	must(t, err)
	return bus
}

// Each backlog is larger than the default max_pending, past which the server cuts a connection.
func TestABacklogOnManyLanesDoesNotCutTheConnection(t *testing.T) {
	const entities = 4
	for name, c := range map[string]struct{ lanes, bytes int }{"in the streams": {25, 1000 << 10}, "in the object store": {12, 2500 << 10}} {
		t.Run(name, func(t *testing.T) {
			server := rig.NATSWith(t, "", "")
			o := streams.Options{AckWait: time.Minute}
			publisher := busOn(t, server.URL(), o)
			noise := make([]byte, c.bytes) // which does not compress
			_, _ = rand.Read(noise)
			for e := range entities {
				entity := publisher.Entity(fmt.Sprint("e", e))
				must(t, entity.Create(t.Context(), "shop/orders"))
				for lane := range c.lanes {
					must(t, entity.PublishDocuments(t.Context(), nil, lane, &messages.Documents{Documents: []messages.Document{{Body: noise}}}))
				}
			}

			proxy := rig.StartProxy(t, server.URL())
			worker := busOn(t, proxy.URL, o)
			proxy.Slow(time.Millisecond)
			ctx, stop := context.WithCancel(t.Context())
			var loops sync.WaitGroup
			defer loops.Wait()
			defer stop()
			var handled atomic.Int64
			w := new(countingReporter)
			for i := range entities * c.lanes {
				loops.Go(func() {
					_ = worker.Entity(fmt.Sprint("e", i/c.lanes)).ConsumeDocuments(ctx, i%c.lanes, w,
						func(context.Context, *streams.Delivery, *messages.Documents) error { handled.Add(1); return nil })
				})
			}
			streamstest.Eventually(t, "every lane is done", func() bool {
				return handled.Load() >= int64(entities*c.lanes) || server.SlowConsumers() > 0
			})
			if cut, again := server.SlowConsumers(), w.redeliveries.Load(); cut > 0 || again > 0 {
				t.Fatalf("the server cut the connection %d times, and delivered %d messages again", cut, again)
			}
		})
	}
}

func TestAClusterDeliversSmallAndLargeMessagesOnce(t *testing.T) {
	t.Parallel()
	conn, err := broker.Connect(t.Context(), broker.ConnectOptions{URL: rig.StartCluster(t).URL(), Token: rig.NATSToken})
	must(t, err)
	defer conn.Close()
	bus, err := streams.New(t.Context(), conn, streams.Options{AckWait: 10 * time.Minute})
	must(t, err)
	f := &fixture{t: t, bus: bus, Entity: bus.Entity("e1")}
	must(t, f.Create(t.Context(), "shop/orders"))
	sizes := []int{10, 200 << 10, 10, 200 << 10}
	for _, size := range sizes {
		noise := make([]byte, size)
		_, _ = rand.Read(noise)
		must(t, f.PublishDocuments(t.Context(), nil, 0, &messages.Documents{Documents: []messages.Document{{Body: noise}}}))
	}
	var handled atomic.Int64
	w := new(countingReporter)
	stop := f.background(func(ctx context.Context) error {
		return f.ConsumeDocuments(ctx, 0, w, func(context.Context, *streams.Delivery, *messages.Documents) error { handled.Add(1); return nil })
	})
	streamstest.Eventually(t, "every message is handled, long before its ack wait", func() bool { return handled.Load() == int64(len(sizes)) })
	must(t, stop())
	if again := w.redeliveries.Load(); again > 0 {
		t.Errorf("%d messages were delivered again", again)
	}
}

func TestALeafNodeIsNotACluster(t *testing.T) {
	t.Parallel()
	_, leaf := rig.HubAndLeaf(t)
	conn, err := nats.Connect(leaf.URL(), nats.Token(rig.NATSToken))
	must(t, err)
	defer conn.Close()
	if conn.ConnectedClusterName() == "" {
		t.Fatal("the leaf node has no cluster name, so this test shows nothing")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for range 2 {
		bus, err := streams.New(ctx, conn, streams.Options{})
		must(t, err)
		must(t, bus.Entity("e1").Create(ctx, "shop/orders"))
	}
	if _, err := streams.New(ctx, conn, streams.Options{Replicas: 3}); err == nil {
		t.Error("three replicas were asked for, and one was given in silence")
	}
}
