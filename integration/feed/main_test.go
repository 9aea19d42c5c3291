// Package feed_test runs Change Tracking and the feed on the built binary.
package feed_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// oneProcess runs all services on an external NATS.
var oneProcess = []string{"capture,deriver,assembler,writer,control"}

// table is a table entity with all of its table's columns.
func table(name string, key ...string) *rig.Entity {
	return &rig.Entity{Name: name, Table: name, Root: rig.Level{Key: key, Query: "SELECT * FROM " + name}}
}

// toFeed describes a pipeline whose documents are the rows that a consumer of its feed has.
func toFeed(t testing.TB, options rig.Options, source *rig.Source, entities ...*rig.Entity) *rig.Pipeline {
	t.Helper()
	return rig.Deploy(t, options).Pipeline(source, feedTarget{t}, entities...)
}

// onStandIn gives a source under Change Tracking, or skips a test that a real server cannot run.
func onStandIn(t testing.TB) *rig.Source {
	t.Helper()
	source := rig.ChangeTracking(t)
	if source.SQLServer.Server == nil {
		t.Skip("needs the stand-in's controls")
	}
	return source
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
