package natskv_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// onCluster gives a target on three servers, with the bucket orders.
func onCluster(t *testing.T) (rig.Cluster, *nats.Conn, target.Target) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	conn := must(nats.Connect(cluster.URL(), nats.Token(rig.NATSToken)))
	t.Cleanup(conn.Close)
	to := must(natskv.Opener(conn)(model.Target{}))
	rig.Until(t, "the bucket is made", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		err := to.Prepare(ctx, specOf("orders"))
		if model.IsFatal(err) {
			t.Fatal(err)
		}
		return err == nil
	})
	return cluster, conn, to
}

func TestOnAClusterOnlyTheLeaderIsRead(t *testing.T) {
	_, conn, to := onCluster(t)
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

func TestANodeThatComesBackCutsNoListingShort(t *testing.T) {
	const documents = 200
	cluster, conn, to := onCluster(t)
	f := targettest.Prepared(t, to, specOf("orders"))
	away := cluster.StopFollower(t, "KV_orders")
	rig.Until(t, "the client is on a server that is up", func() bool { return conn.IsConnected() && conn.Flush() == nil })
	for _, doc := range targettest.Items(documents, "") {
		f.Writes(target.Written, doc)
	}
	away.CountWhileCatchingUp(t, documents, func(ctx context.Context) (listed int, err error) {
		err = f.List(ctx, "", func(ids []string) error { listed += len(ids); return nil })
		return listed, err
	})
}
