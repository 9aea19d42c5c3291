//go:build unix

package faults_test

import (
	"flag"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rootstream/rootstream/integration/mongotest"
	"github.com/rootstream/rootstream/integration/rig"
)

var mongoRuns = flag.Int("mongodb-runs", 3, "how many seeds to run on MongoDB, from -seed on; 36 have each feature under each fault")

// mongoFaults are the faults that bear on a target, each with the server that it needs. The seeds 1 to 3 take the first three.
var mongoFaults = []struct {
	fault
	server func(testing.TB) *mongotest.Server
}{
	{fault{name: "target-killed", strike: killMongoDB}, privateMongoDB(1)},
	{fault{name: "primary-stepped-down", strike: stepDown}, privateMongoDB(3)},
	{fault{name: "target-cut", strike: func(r *run) strike { return cut(r, r.target) }}, mongotest.Shared},
	{fault{name: "target-slow", strike: func(r *run) strike { return slow(r, r.target) }}, mongotest.Shared},
	{fault{name: "target-lost", strike: loseTarget, losesDocuments: true}, mongotest.Shared},
	{frozen("writer"), mongotest.Shared},
}

func privateMongoDB(members int) func(testing.TB) *mongotest.Server {
	return func(t testing.TB) *mongotest.Server { return mongotest.Private(t, mongotest.Options{Members: members}) }
}

func TestFaultsOfMongoDB(t *testing.T) {
	mongotest.Require(t)
	playAll(t, *mongoRuns, mongoScenarioOf, "-mongodb-runs")
}

// mongoScenarioOf is like scenarioOf. The source changes from one round to the next.
func mongoScenarioOf(seed uint64) scenario {
	count := uint64(len(mongoFaults))
	n := seed + count*uint64(len(features)) - 1
	round, i := n/count, n%count
	s := scenario{seed: seed, fault: mongoFaults[i].fault, feature: features[(round+i)%uint64(len(features))]}
	s.route = []route{
		{name: "postgres-mongodb", source: rig.Postgres},
		{name: "sqlite-mongodb", source: rig.SQLite, sourceIsFile: true},
		{name: "sqlserver-mongodb", source: rig.SQLServer},
	}[round%3]
	s.route.target = func(t testing.TB) (rig.Target, link) {
		target := rig.MongoOn(t, mongoFaults[i].server(t))
		if target.Server.Members() > 1 {
			return target, nil // A client learns the members' addresses from the server, and would go round a proxy.
		}
		proxy := rig.StartProxy(t, target.URL)
		target.URL = proxy.URL
		return target, proxy
	}
	return s
}

// killMongoDB ends the server as a crash would, and starts it again on its files.
func killMongoDB(r *run) strike {
	server := r.Target.(*rig.MongoTarget).Server
	rig.Must(r.t, server.Kill())
	return strike{heal: func() { rig.Must(r.t, server.Restart()) }, felt: func() bool {
		r.await("status shows the outage", func(s status) bool {
			return s.State == "HELD" || s.State == "DEGRADED" && s.Error.Code == "TARGET_UNAVAILABLE"
		})
		return true
	}}
}

// stepDown makes another member the primary. The old one stays a secondary, so the product has to follow to write at all.
func stepDown(r *run) strike {
	rig.Must(r.t, r.Target.(*rig.MongoTarget).Server.StepDown())
	return strike{heal: func() {}, felt: func() bool { return true }}
}

// loseCollection deletes every document, or puts an empty collection in the place of the entity's.
func loseCollection(r *run, target *rig.MongoTarget) {
	ctx, orders := r.t.Context(), target.Collection(r.orders)
	if r.coin() {
		_, err := orders.DeleteMany(ctx, bson.D{})
		rig.Must(r.t, err)
		return
	}
	rig.Must(r.t, target.DB.CreateCollection(ctx, "anew"))
	prefix := target.DB.Name() + "."
	rename := bson.D{
		{Key: "renameCollection", Value: prefix + "anew"}, {Key: "to", Value: prefix + orders.Name()}, {Key: "dropTarget", Value: true},
	}
	rig.Must(r.t, target.Server.Client.Database("admin").RunCommand(ctx, rename).Err())
}
