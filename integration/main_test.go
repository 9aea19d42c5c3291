// Package integration_test runs the built binary from source to target.
package integration_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A route is a kind of source and a kind of target.
type route struct {
	name   string
	source func(testing.TB) *rig.Source
	target func(testing.TB) rig.Target
}

var (
	sqlServerToCouchbase = route{"SQL Server to Couchbase", rig.SQLServerAsReader, rig.Couchbase}
	sqliteToKV           = route{"SQLite to NATS KV", rig.SQLite, rig.KV}
	postgresToCouchbase  = route{"PostgreSQL to Couchbase", rig.Postgres, rig.Couchbase}
	postgresToJSONB      = route{"PostgreSQL to jsonb", rig.Postgres, rig.JSONB}
)

func onEach(t *testing.T, test func(*testing.T, route), routes ...route) {
	t.Parallel()
	for _, r := range routes {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}
