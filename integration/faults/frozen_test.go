//go:build unix

package faults_test

import (
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/integration/standin/couchbase"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
)

// Emptying is the one change to a target that goes through no lane.
func TestACaptureThatGoesOnEmptyingAfterItWasReplacedHasTheTargetRepaired(t *testing.T) {
	t.Parallel()
	server := couchbasetest.NewStandIn(t, couchbase.Config{VBuckets: 4})
	server.URL += "?kv_timeout=600000"
	toNATS := rig.StartProxy(t, rig.StartNATS(t).URL())
	options := rig.Options{NATS: toNATS.URL, AckWait: 2 * ackWait}
	apart("capture")(nil, &options)
	r := &run{t: t, orders: rig.Orders()}
	r.Pipeline = rig.Deploy(t, options).Pipeline(rig.SQLite(t).LoadShop(50), rig.CouchbaseOn(t, server), r.orders)
	r.copyAll()
	r.awaitRechecks()
	r.command("stop") // A running entity reads a sample of its documents.

	// The capture has listed the documents, and is refused the reads that come before the deletes.
	server.StandIn.Inject(couchbase.Fault{Effect: couchbase.TemporaryFailure, On: couchbase.Read, KeyPrefix: "ORDER::"})
	r.command("start?emptyFirst=true")
	rig.Until(t, "the capture is emptying", func() bool { return server.StandIn.Counts().Faults > 0 })
	zombie := r.Processes[0]
	zombie.Freeze()
	server.StandIn.Heal()
	r.Add("capture")
	r.converge(r.orders)

	// It learns late that its lease is gone.
	deletes := server.StandIn.Counts().Deletes
	toNATS.Slow(ackWait * 2 / 3)
	zombie.Thaw()
	time.Sleep(ackWait / 2)
	toNATS.Heal()
	rig.Until(t, "the capture knows that it was replaced", logged(zombie, "lost the lease"))
	t.Logf("it deleted %d documents out of turn", server.StandIn.Counts().Deletes-deletes)
	r.converge(r.orders)
	if !logged(zombie, "SWEEP_DUE")() {
		t.Error("it asked for no sweep")
	}
}

func TestAWriterThatFreezesBeforeItsCommitLosesItsLocks(t *testing.T) {
	t.Parallel()
	target := rig.JSONB(t).(*rig.JSONBTarget)
	options := rig.Options{AckWait: ackWait}
	apart("writer")(nil, &options)
	r := &run{t: t, orders: rig.Orders()}
	r.Pipeline = rig.Deploy(t, options).Pipeline(rig.SQLite(t).LoadShop(1), target, r.orders)
	r.copyAll()

	// The writer waits for the test's lock on the row, and is frozen when it gets it.
	lock, err := target.DB.BeginTx(t.Context(), nil)
	rig.Must(t, err)
	_, err = lock.Exec("SELECT FROM orders FOR UPDATE")
	rig.Must(t, err)
	r.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'changed'")
	rig.Until(t, "the writer waits", func() (waits bool) {
		waiting := "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
		rig.Must(t, target.DB.QueryRow(waiting).Scan(&waits))
		return waits
	})
	r.Processes[0].Freeze()
	rig.Must(t, lock.Rollback())

	r.Add("writer")
	r.converge(r.orders)
}
