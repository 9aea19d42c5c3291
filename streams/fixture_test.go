package streams_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/embedded"
	"github.com/rootstream/rootstream/streams/streamstest"
)

const ackWait = time.Second

// A fixture is a server with one entity's streams.
type fixture struct {
	*streams.Entity
	t      *testing.T
	server *embedded.Server
	bus    *streams.Bus
}

func newFixture(t *testing.T, ackWait time.Duration) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{t: t, server: streamstest.Server(t)}
	conn, err := f.server.Connect()
	must(t, err)
	t.Cleanup(conn.Close)
	f.bus, err = streams.New(t.Context(), conn, streams.Options{AckWait: ackWait})
	must(t, err)
	f.Entity = f.bus.Entity("e1")
	must(t, f.Create(t.Context(), "shop/orders"))
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) depth(stage streams.Stage) uint64 {
	depths, err := f.Depths(f.t.Context())
	must(f.t, err)
	for _, depth := range depths {
		if depth.Stage == stage {
			return depth.Messages
		}
	}
	f.t.Fatalf("no stream %s", stage)
	return 0
}

// background runs a loop until stop is called or the test ends.
func (f *fixture) background(loop func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- loop(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-result })
	f.t.Cleanup(func() { _ = stop() })
	return stop
}

// A replica is another process's view of the entity, over a link that the test
// can freeze, as if the process were stopped, or cut, as if it had died.
type replica struct {
	*streams.Entity
	conn   *nats.Conn
	frozen sync.RWMutex
}

func (f *fixture) replica() *replica {
	r := new(replica)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	defer listener.Close()
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		server, err := net.Dial("tcp", strings.TrimPrefix(f.server.URL(), "nats://"))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(gate{r, client}, server) }()
		_, _ = io.Copy(gate{r, server}, client)
	}()
	r.conn, err = nats.Connect(listener.Addr().String(), nats.Token(streamstest.Token), nats.NoReconnect(), nats.Timeout(time.Minute))
	must(f.t, err)
	f.t.Cleanup(r.conn.Close)
	bus, err := streams.New(f.t.Context(), r.conn, streams.Options{AckWait: f.bus.AckWait()})
	must(f.t, err)
	r.Entity = bus.Entity("e1")
	return r
}

type gate struct {
	replica *replica
	to      io.Writer
}

func (g gate) Write(p []byte) (int, error) {
	g.replica.frozen.RLock()
	defer g.replica.frozen.RUnlock()
	return g.to.Write(p)
}

var errFatal = errors.New("fatal")

// A countingReporter counts the calls that a consume loop makes to it.
type countingReporter struct {
	failures, redeliveries, repairs atomic.Int32
	now, soon, late                 atomic.Int32
	failing                         atomic.Bool
}

func (w *countingReporter) Failed(_ context.Context, err error) bool {
	w.failing.Store(true)
	w.failures.Add(1)
	return errors.Is(err, errFatal) || errors.Is(err, messages.ErrTooNew)
}
func (w *countingReporter) Succeeded(context.Context) { w.failing.Store(false) }
func (w *countingReporter) Redelivered()              { w.redeliveries.Add(1) }

func (w *countingReporter) Rechecked(when streams.When, _ int) {
	map[streams.When]*atomic.Int32{streams.Now: &w.now, streams.Soon: &w.soon, streams.Late: &w.late}[when].Add(1)
}

func (w *countingReporter) Repair(context.Context, error) error {
	w.repairs.Add(1)
	return nil
}
