package safeguards_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/integration/standin/couchbase"
)

const massDeleteHeld = "DATA_MODEL_MASS_DELETE_HELD"

func orderRows(count int) []string {
	return rig.Inserts("ORDERS", count, func(n int) string { return fmt.Sprintf("%d, 'SO-%d', 1", n, n) })
}

func withOrders(source *rig.Source, count int) *rig.Source {
	source.LoadShop(0).Exec(orderRows(count)...)
	source.Exec("INSERT INTO CUSTOMERS VALUES (1, 'Anna', NULL)")
	return source
}

func TestAMassDeleteDeletesNothing(t *testing.T) {
	t.Parallel()
	const roots = 10_020
	s := newShop(t, withOrders(rig.SQLServer(t), roots), flat("")).run()
	standIn := s.bucket.StandIn
	held := func(when string) {
		t.Helper()
		s.Await(s.entity, "HELD", massDeleteHeld)
		equal(t, "the exit status of wait "+when, s.Try("wait", s.name()).Status, 1)
		rig.Until(t, "all that was queued before it is done", func() bool { return s.Status(s.entity).Queued("ROOTS", "DOCS") == 0 })
		equal(t, "deletes "+when, standIn.Counts().Deletes, 0)
	}
	reload := func() {
		t.Helper()
		rig.Must(t, s.Source.Commit(orderRows(10_001)...))
		rig.Until(t, "the window has passed", func() bool { return s.Status(s.entity).State != "HELD" })
		s.Converge()
		equal(t, "deletes after the reload", standIn.Counts().Deletes, 0)
	}
	const massDelete = "DELETE FROM ORDERS WHERE ORDER_ID <= 10001"

	s.Source.Exec(massDelete)
	held("by itself")
	s.notifiedOnce(massDeleteHeld)
	reload()

	// With the target refusing writes, updates of the same roots are still queued when they are deleted.
	s.Limits["maxBatchSize"] = 100
	s.Apply()
	standIn.Inject(couchbase.Fault{Effect: couchbase.TemporaryFailure, On: couchbase.Write})
	s.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'changed'")
	rig.Until(t, "the lanes are full", func() bool { return s.Status(s.entity).Queued("ROOTS") >= 8 })
	s.Source.Exec(massDelete)
	standIn.Heal()
	held("behind a backlog")
	reload()

	s.Source.Exec("UPDATE ORDERS SET CUSTOMER_ID = 2") // which the model does not read
	s.Limits["snapshotRowsPerSecond"] = 1000
	s.Apply()
	s.Run("start", s.name(), "--snapshot")
	rig.Until(t, "the snapshot is under way", func() bool {
		status := s.Status(s.entity)
		return status.State == "SNAPSHOT" && status.Snapshot.Roots > 0 && status.Snapshot.Roots < roots/2
	})
	s.Source.Exec(massDelete)
	s.Limits["snapshotRowsPerSecond"] = 0
	held("in mid-snapshot")

	s.entity.Options["maxDeletesPerWindow"] = 10_001
	s.Apply()
	s.Converge()
	equal(t, "documents once the limit is raised", s.documents(), 19)
}

func TestRootsThatAFilterKeepsOutHoldNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, withOrders(rig.SQLServer(t), 50_010), flat("WHERE o.CUSTOMER_ID = 7"))
	s.Source.Exec("UPDATE ORDERS SET CUSTOMER_ID = 7 WHERE ORDER_ID <= 10")
	s.run()
	// The filter's own column changes, in 50,000 rows that it keeps out and in 3 that it let in.
	s.Source.Exec("UPDATE ORDERS SET CUSTOMER_ID = 2 WHERE ORDER_ID > 7")
	s.Converge()
	equal(t, "documents", s.documents(), 7)
	equal(t, "holds", len(s.Notified(massDeleteHeld)), 0)
}

func TestTheGuardCountsRootsThatLeaveThroughAJoin(t *testing.T) {
	t.Parallel()
	s := newShop(t, withOrders(rig.SQLite(t), 30), rig.Orders())
	s.entity.Options["maxDeletesPerWindow"] = 29
	s.run()
	s.Source.Exec("DELETE FROM CUSTOMERS")
	s.Await(s.entity, "HELD", massDeleteHeld)
	s.Processes[0].Kill()
	s.up()
	s.Await(s.entity, "HELD", massDeleteHeld)
	equal(t, "documents", s.documents(), 30)
	s.sweep("&dryRun=true", "COMPLETED: 0 roots, 30 orphans, 0 deleted")

	s.entity.Options["maxDeletesPerWindow"] = 0
	s.Apply()
	s.Converge()
	equal(t, "documents with the guard off", s.documents(), 0)
}

func TestALargeFanOutIsReadInPagesAndNotified(t *testing.T) {
	t.Parallel()
	source := withOrders(rig.SQLite(t), 0)
	source.Exec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200001) INSERT INTO ORDERS SELECT i, 'SO', 1 FROM n")
	orders := rig.Orders()
	orders.Root.Query, orders.Root.Children = orders.Root.Query+" WHERE o.ORDER_ID % 1000 = 1", nil
	s := newShop(t, source, orders).run()
	source.Exec("UPDATE CUSTOMERS SET NAME = 'Berta'")
	s.Converge()
	equal(t, "documents", s.documents(), 201)
	s.notifiedOnce("DATA_MODEL_FANOUT_LARGE")
}
