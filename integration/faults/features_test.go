//go:build unix

package faults_test

import (
	"fmt"
	"time"
)

// A feature begins its work and the random writes, and knows nothing of the fault to come.
type feature struct {
	name  string
	begin func(*run)
}

var features = []feature{
	{"snapshot", snapshot},
	{"cdc", cdc},
	{"fan-out", fanOut},
	{"guard", guard},
	{"sweep", sweep},
	{"resync", resync},
}

// slowRate makes a pass over the roots take some nine seconds.
const slowRate = 40

func (r *run) copyAll() {
	r.apply()
	r.converge(r.orders)
}

func copying(s status) bool { return s.State == "SNAPSHOT" }

func snapshot(r *run) {
	r.startWrites()
	r.limitRate(slowRate)
	r.await("the snapshot has begun", func(s status) bool { return s.Snapshot != nil })
	r.underWay = copying
}

// cdc slows the target a little, so that changes are in the queues and not only passing through.
func cdc(r *run) {
	r.copyAll()
	r.slowTarget(30 * time.Millisecond)
	r.startWrites()
	r.underWay = func(s status) bool { return s.queued("WINDOWS", "ROOTS", "DOCS") > 0 }
	r.await("changes are flowing", r.underWay)
}

func (r *run) slowTarget(latency time.Duration) {
	if r.target != nil {
		r.target.Slow(latency)
		r.after = r.target.Heal
	}
}

// fanOut changes the one row that all the bulk orders show. In small batches,
// its pass is still running long after the change was set aside. The row may
// change once more meanwhile, which takes a second pass.
func fanOut(r *run) {
	r.copyAll()
	r.Limits["maxBatchSize"] = 3
	r.apply()
	r.slowTarget(20 * time.Millisecond)
	r.limitRate(bulkOrders / 2)
	r.startWrites()
	rename := func(name string) {
		r.Source.Exec(fmt.Sprintf("UPDATE CUSTOMERS SET NAME = '%s' WHERE CUSTOMER_ID = %d", name, bulk))
	}
	rename("Renamed")
	r.underWay = func(s status) bool { return s.FanOuts > 0 && s.queued("ROOTS", "DOCS") > 0 }
	r.await("a pass is running", r.underWay)
	if r.coin() {
		rename("Renamed again")
	}
}

// guard deletes every bulk order in one transaction, before the fault or during
// it. None of their documents may go until the rows are back or the limit is raised.
func guard(r *run) {
	r.orders.Options["maxDeletesPerWindow"] = bulkOrders - 1
	r.copyAll()
	r.slowTarget(30 * time.Millisecond)
	r.startWrites()
	massDelete := func() { r.Source.Exec(fmt.Sprintf("DELETE FROM ORDERS WHERE ORDER_ID > %d", bulk)) }
	if r.coin() && !r.fault.needsLanes {
		massDelete()
		r.underWay = func(s status) bool { return s.State == "HELD" }
	} else {
		r.during = massDelete
		r.underWay = func(s status) bool { return s.queued("WINDOWS", "ROOTS", "DOCS") > 0 }
	}
	r.await("the guard has work", r.underWay)
	r.after = func() {
		if r.target != nil {
			r.target.Heal()
		}
		if r.fault.losesDocuments {
			r.orders.Options["maxDeletesPerWindow"] = 10 * bulkOrders
			r.apply()
			r.await("no hold is left", func(s status) bool { return s.State != "HELD" && r.wait(r.orders) == "" })
			return
		}
		r.await("it is held and the lanes are empty", func(s status) bool { return s.State == "HELD" && s.queued("ROOTS", "DOCS") == 0 })
		stored := r.Read(r.orders)
		for n := 1; n <= bulkOrders; n++ {
			if _, kept := stored[fmt.Sprintf("ORDER::%d", bulk+n)]; !kept {
				r.t.Fatalf("bulk order %d was deleted past the guard", n)
			}
		}
		if r.coin() {
			r.Source.Exec(insertBulk(0, bulkOrders-20)...)
		} else {
			r.orders.Options["maxDeletesPerWindow"] = 10 * bulkOrders
			r.apply()
		}
		// A sweep that stands in for rechecks may have been held too, and is tried again a little later.
		r.await("no hold is left", func(s status) bool { return s.State != "HELD" && r.wait(r.orders) == "" })
	}
}

// sweep makes missing, stale and orphaned documents that no change will repair.
// The sweep is asked for by hand, or follows from the loss of a stream.
func sweep(r *run) {
	r.copyAll()
	r.command("stop?entity=orders")
	js := r.jetStream()
	r.limitRate(slowRate)
	r.Source.Exec(
		fmt.Sprintf("DELETE FROM ORDERS WHERE ORDER_ID > %d AND ORDER_ID %% 5 = 0", bulk),
		fmt.Sprintf("UPDATE ORDERS SET ORDER_NO = 'drifted' WHERE ORDER_ID > %d", bulk),
	)
	r.Source.Exec(insertBulk(bulkOrders, bulkOrders+30)...)
	if r.coin() {
		r.command("start?entity=orders&fromNow=true")
		r.wait(r.orders)
		r.command("reconcile?entityId=" + r.entityID)
	} else {
		r.loseStream(js, []string{"WINDOWS", "ROOTS", "DOCS"}[r.random.IntN(3)])
		r.command("start?entity=orders")
	}
	r.startWrites()
	r.underWay = func(s status) bool { return s.Sweep == "RUNNING" }
	r.await("the sweep has begun", r.underWay)
}

// resync changes a running entity so that every document has to be written again.
func resync(r *run) {
	r.copyAll()
	r.startWrites()
	r.limitRate(slowRate)
	switch root := &r.orders.Root; r.random.IntN(3) {
	case 0:
		r.command("start?entity=orders&emptyFirst=true")
	case 1: // another column, and another number of lanes
		root.Query = "SELECT o.ORDER_ID, o.ORDER_NO, c.NAME AS CUSTOMER_NAME, o.CUSTOMER_ID FROM ORDERS o " +
			"INNER JOIN CUSTOMERS c ON c.CUSTOMER_ID = o.CUSTOMER_ID"
		r.orders.Options["lanes"] = 3
		r.apply()
	case 2: // other tables, and so a new generation; the filter leaves orphans for its sweep
		root.Query = root.Query + fmt.Sprintf(" WHERE o.ORDER_ID < %d", bulk+bulkOrders/2)
		root.Children = root.Children[:1]
		r.apply()
	}
	r.underWay = copying
}
