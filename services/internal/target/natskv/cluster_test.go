package natskv_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

func startCluster(t *testing.T) *nats.Conn {
	var reserved []net.Listener
	var routes []string
	for i := range 3 {
		reserved = append(reserved, must(net.Listen("tcp", "127.0.0.1:0")))
		routes = append(routes, "nats://"+reserved[i].Addr().String())
	}
	var node *server.Server
	for i, listener := range reserved {
		node = must(server.NewServer(&server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port},
			Routes:  server.RoutesFromStr(strings.Join(routes, ",")),
		}))
		listener.Close()
		node.Start()
		t.Cleanup(node.WaitForShutdown)
		t.Cleanup(node.Shutdown)
	}
	if !node.ReadyForConnections(time.Minute) {
		t.Fatal("the cluster did not start")
	}
	conn := must(nats.Connect(node.ClientURL()))
	t.Cleanup(conn.Close)
	return conn
}

func TestOnAClusterOnlyTheLeaderIsRead(t *testing.T) {
	t.Parallel()
	conn := startCluster(t)
	to := must(natskv.Opener(conn)(model.Target{}))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		err := to.Prepare(ctx, specOf("orders"))
		if cancel(); err == nil {
			break
		}
		if model.IsFatal(err) || time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	if replicas := must(must(jetstream.New(conn)).Stream(t.Context(), "KV_orders")).CachedInfo().Config.Replicas; replicas != 3 {
		t.Errorf("the bucket has %d replicas", replicas)
	}
	var direct atomic.Int64
	must(conn.Subscribe("$JS.API.DIRECT.>", func(*nats.Msg) { direct.Add(1) }))
	f := targettest.Prepared(t, to, specOf("orders"))
	// A follower that is one write behind would call each of these unchanged.
	for round := range 20 {
		f.Writes(target.Written, targettest.Items(50, fmt.Sprint(round%2))...)
	}
	f.Holds(targettest.Items(50, "1")...)
	f.Lists("", targettest.Items(50, "")...)
	if direct.Load() > 0 {
		t.Error("a read could have been answered by any replica")
	}
}
