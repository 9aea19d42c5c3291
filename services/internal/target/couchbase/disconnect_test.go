//go:build !race

package couchbase_test

import (
	"context"
	"testing"
	"time"

	standin "github.com/rootstream/rootstream/integration/standin/couchbase"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// The race detector would report the very fault of gocbcore that the scanner
// survives: it uses a scan's connection while the connection is being dropped.
func TestAScanSurvivesDisconnectsAtAnyMoment(t *testing.T) {
	t.Parallel()
	s := couchbasetest.NewStandIn(t, standin.Config{VBuckets: 256})
	settings := settingsOf(s)
	settings.URL += "?server_wait_backoff=10"
	f := prepared(t, settings, s.NewCollection(t))
	docs := targettest.Items(1000, "a")
	f.Writes(target.Written, docs...)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for next := 1; ctx.Err() == nil; time.Sleep(100 * time.Microsecond) {
			if scans := s.StandIn.Counts().Scans; scans >= next {
				s.StandIn.Disconnect()
				next = scans + 10
			}
		}
	}()
	f.Lists("", docs...)
}
