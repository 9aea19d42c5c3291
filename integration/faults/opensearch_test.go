//go:build unix

package faults_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/integration/opensearchtest"
	"github.com/rootstream/rootstream/integration/rig"
)

var searchRuns = flag.Int("opensearch-runs", 4, "how many seeds to run on OpenSearch, from -seed on; 49 have each feature under each fault")

const serverKilled = "target-killed"

// searchFaults are the faults that bear on a target, or on a change of mapping. The seeds 1 to 7 change the mapping under each.
var searchFaults = []fault{
	{name: serverKilled, strike: killOpenSearch},
	{name: "target-cut", strike: func(r *run) strike { return cut(r, r.target) }},
	frozen("writer"),
	killed("capture"),
	frozen("capture"),
	{name: "target-slow", strike: func(r *run) strike { return slow(r, r.target) }},
	{name: "target-lost", strike: emptyIndex, losesDocuments: true},
}

func TestFaultsOfOpenSearch(t *testing.T) {
	opensearchtest.Require(t)
	playAll(t, *searchRuns, searchScenarioOf, "-opensearch-runs")
}

// searchScenarioOf is like scenarioOf, with one feature more.
func searchScenarioOf(seed uint64) scenario {
	all := slices.Concat([]feature{{"remap", remap}}, features)
	count := uint64(len(searchFaults))
	n := seed + count*uint64(len(all)) - 1
	s := scenario{seed: seed, fault: searchFaults[n%count], feature: all[n/count%uint64(len(all))]}
	s.route = []route{
		{name: "postgres-opensearch", source: rig.Postgres},
		{name: "sqlite-opensearch", source: rig.SQLite, sourceIsFile: true},
		{name: "sqlserver-opensearch", source: rig.SQLServer},
	}[n%3]
	s.route.target = func(t testing.TB) (rig.Target, link) {
		var server *opensearchtest.Server
		if s.fault.name == serverKilled {
			server = opensearchtest.Private(t, opensearchtest.Options{})
		} else {
			server = opensearchtest.Shared(t)
		}
		target := rig.OpenSearchOn(t, server)
		proxy := rig.StartProxy(t, target.URL)
		target.URL = proxy.URL
		return target, proxy
	}
	return s
}

// remap changes the mapping under a reader, who must always find every bulk order.
func remap(r *run) {
	target := r.Target.(*rig.SearchTarget)
	r.copyAll()
	stopReading := func() {}
	if !r.fault.losesDocuments {
		bulkOnly := fmt.Sprintf(`{"range":{"ORDER_ID":{"gt":%d}}}`, bulk)
		if r.Source.Type == "postgres" {
			bulkOnly = fmt.Sprintf(`{"range":{"order_id":{"gt":%d}}}`, bulk)
		}
		stopReading = target.KeepSearching(r.orders, bulkOnly, bulkOrders, r.fault.name == serverKilled)
	}
	r.startWrites()
	r.orders.Target = rig.Settings{"mappings": rig.Settings{"properties": rig.Settings{"lines": rig.Settings{"type": "object"}}}}
	r.limitRate(slowRate)
	r.underWay = func(s status) bool { return s.Sweep == "RUNNING" }
	r.await("the sweep has begun", r.underWay)
	r.after = func() {
		r.converge(r.orders)
		// Without a nested query, this finds nothing under the earlier mapping.
		if target.Count(r.orders, `{"exists":{"field":"lines"}}`) == 0 {
			r.t.Error("readers still have the earlier mapping")
		}
		rig.Until(r.t, "one index is left", func() bool { return len(target.Indexes(r.orders)) == 1 })
		stopReading()
	}
}

// killOpenSearch ends the server as a crash would, and starts it again on its files.
func killOpenSearch(r *run) strike {
	server := r.Target.(*rig.SearchTarget).Server
	rig.Must(r.t, server.Kill())
	return strike{heal: func() { rig.Must(r.t, server.Restart()) }, felt: func() bool {
		r.await("status shows the outage", func(s status) bool {
			return s.State == "HELD" || s.State == "DEGRADED" && s.Error.Code == "TARGET_UNAVAILABLE"
		})
		return true
	}}
}

// emptyIndex puts an empty index in the place of the one that readers use.
func emptyIndex(r *run) strike {
	target := r.Target.(*rig.SearchTarget)
	rig.Until(r.t, "there are documents to lose", func() bool { return len(r.Read(r.orders)) > 0 })
	name := target.Index(r.orders)
	empty := name + ".00000000-00000000" // Rootstream takes this for an index of its own, with another mapping.
	target.Server.Do(r.t, http.MethodPut, "/"+empty, `{"mappings":{"dynamic":false}}`)
	for live := range rig.Decode[map[string]struct{}](r.t, target.Server.Do(r.t, http.MethodGet, "/_alias/"+name, "")) {
		swap := fmt.Sprintf(`{"actions":[{"remove_index":{"index":%q}},{"add":{"index":%q,"alias":%q}}]}`, live, empty, name)
		target.Server.Do(r.t, http.MethodPost, "/_aliases", swap)
	}
	return strike{heal: func() {}, felt: func() bool { return true }}
}
