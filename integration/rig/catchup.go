package rig

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Count reads something in full, and says how much there was.
type Count func(context.Context) (int, error)

// StopFollower stops a server that leads neither the stream nor the cluster, so there is no election.
func (c Cluster) StopFollower(t testing.TB, stream string) *NATS {
	t.Helper()
	js := connect(t, c.URL())
	defer js.Conn().Close()
	found, err := js.Stream(t.Context(), stream)
	Must(t, err)
	followers := found.CachedInfo().Cluster.Replicas
	away := c[followers[slices.IndexFunc(followers, func(p *jetstream.PeerInfo) bool { return !c[p.Name].server.JetStreamIsLeader() })].Name]
	away.Stop()
	return away
}

// CountWhileCatchingUp starts a stopped server, and counts again and again until that has caught up.
// NATS puts a reader on any server that is up. A count may fail meanwhile, but must not be short.
func (n *NATS) CountWhileCatchingUp(t testing.TB, want int, count Count) {
	t.Helper()
	caughtUp := make(chan struct{})
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for right := false; t.Context().Err() == nil && !t.Failed(); {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				got, err := count(ctx)
				if cancel(); err == nil && got != want {
					t.Errorf("counted %d of %d", got, want)
				}
				select {
				case <-caughtUp:
					if right = right || err == nil; right {
						return
					}
				default:
				}
			}
		})
	}
	defer readers.Wait()
	defer close(caughtUp)
	n.Start()
	Until(t, "the server has caught up", func() bool { return n.server.Healthz(nil).Error == "" })
}
