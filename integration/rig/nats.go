package rig

import (
	"math"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// A NATS is a server inside the test's process, which the product takes for an external one.
type NATS struct {
	t       testing.TB
	options server.Options
	server  *server.Server
}

// StartNATS starts a single server on a free loopback port.
func StartNATS(t testing.TB) *NATS {
	t.Helper()
	n := &NATS{t: t, options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: NATSToken, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: 1 << 30,
	}}
	n.Start()
	t.Cleanup(n.Stop)
	return n
}

// Start starts a stopped server, on its port and with its store.
func (n *NATS) Start() {
	n.t.Helper()
	var err error
	n.server, err = server.NewServer(n.options.Clone())
	Must(n.t, err)
	if n.server.Start(); !n.server.ReadyForConnections(Patience) {
		n.t.Fatal("NATS did not start")
	}
	n.options.Port = n.server.Addr().(*net.TCPAddr).Port
}

// Stop shuts the server down.
func (n *NATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// URL is where clients connect.
func (n *NATS) URL() string { return n.server.ClientURL() }
