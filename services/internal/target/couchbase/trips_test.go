package couchbase_test

import (
	"testing"

	standin "github.com/rootstream/rootstream/integration/standin/couchbase"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// The protocol has no request for several documents, so what is bounded is the requests for each.
func TestRequestsForEachDocument(t *testing.T) {
	t.Parallel()
	s := couchbasetest.NewStandIn(t, standin.Config{})
	f := prepared(t, settingsOf(s), s.NewCollection(t))
	all := targettest.Items(1110, "a")
	takes := func(what string, outcome target.Outcome, docs []target.Document, reads, writes int) {
		t.Helper()
		before := s.StandIn.Counts()
		f.Writes(outcome, docs...)
		after := s.StandIn.Counts()
		if got, want := [2]int{after.Reads - before.Reads, after.Writes - before.Writes}, [2]int{reads, writes}; got != want {
			t.Errorf("%d %s documents took %v reads and writes, want %v", len(docs), what, got, want)
		}
	}
	f.Writes(target.Written, all[:100]...)
	takes("new", target.Written, all[100:110], 0, 10)
	takes("new", target.Written, all[110:], 0, 1000)
	// These are first taken for new ones too, and must not be written over.
	takes("unchanged", target.Unchanged, all, len(all), 0)
	takes("changed", target.Written, targettest.Items(len(all), "b"), len(all), len(all))
}
