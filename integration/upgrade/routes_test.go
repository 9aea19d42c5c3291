package upgrade_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// A route is a source, a target, and the richest entity of orders that the target holds.
type route struct {
	name   string
	source func(testing.TB) *rig.Source
	target func(testing.TB) rig.Target
	orders func() *rig.Entity
}

var routes = []route{
	{"CDC to Couchbase", rig.SQLServer, rig.Couchbase, rig.Orders},
	{"Change Tracking to SQL Server", rig.ChangeTracking, sqlServerRows, flatOrders},
	{"Change Tracking to a feed", rig.ChangeTracking, feed, func() *rig.Entity { return table("orders", "ORDERS", "ORDER_ID") }},
	{"PostgreSQL to jsonb", rig.Postgres, rig.JSONB, rig.Orders},
	{"PostgreSQL to rows", rig.Postgres, postgresRows, flatOrders},
	{"SQLite to NATS KV", rig.SQLite, rig.KV, rig.Orders},
}

func flatOrders() *rig.Entity {
	orders := rig.Orders()
	orders.Root.Children = nil
	return orders
}

func forEachRoute(t *testing.T, test func(*testing.T, *release, route)) {
	forEachRelease(t, func(t *testing.T, r *release) {
		for _, route := range routes {
			t.Run(route.name, func(t *testing.T) {
				t.Parallel()
				test(t, r, route)
			})
		}
	})
}

func TestPipelinesGoOnWhereTheReleaseWasKilled(t *testing.T) {
	forEachRoute(t, func(t *testing.T, r *release, route route) {
		s := openShop(t, r, route)
		s.queueWork()
		s.noteWhatTheReleaseHas()
		s.kill()
		s.change() // this round is only in the source's log

		s.startToday()
		s.checkQueuedWorkArrives()
		s.checkTheSnapshotGoesOn()
		s.checkDefinitions()
		s.checkTheStoppedEntity()
		s.checkNothingWasCopiedAgain()
		s.checkLanes()
		s.checkStoredFields()

		s.kill()
		s.checkTheBackup()
	})
}

const (
	orderCount    = 400
	customerCount = orderCount / 10
	itemCount     = 1000
)

// A shop is one pipeline on its way through an upgrade.
type shop struct {
	*upgrade
	p *rig.Pipeline
	// When the release is killed, orders and lines have work queued, customers is stopped, and items is in its snapshot.
	orders, lines, customers, items *rig.Entity
	// rounds counts the calls of change.
	rounds int

	// was is what the release had.
	was struct {
		documents      map[*rig.Entity]map[string]rig.Stored
		statuses       map[*rig.Entity]rig.Status
		sweeps         map[*rig.Entity]rig.Sweep
		positions      map[*rig.Entity]message
		work           map[*rig.Entity]map[string][]message
		records        map[string]facts
		answers        map[string]facts
		backup         string
		file, exported string
	}
}

// openShop has the release copy all but the items, follow some changes, and stop the customers.
func openShop(t *testing.T, r *release, route route) *shop {
	source := route.source(t).LoadShop(orderCount)
	target, sku := route.target(t), "VARCHAR(20)"
	if _, toFeed := target.(feedTarget); toFeed {
		sku = "CHAR(9) COLLATE Latin1_General_BIN2" // Any other text key takes an upgrade step, which has a test of its own.
	}
	source.Exec("CREATE TABLE ITEMS (SKU " + sku + " NOT NULL, SIZE INT NOT NULL, PRICE DECIMAL(10,2) NOT NULL, PRIMARY KEY (SKU, SIZE))")
	source.Exec(rig.Inserts("ITEMS", itemCount, func(n int) string { return fmt.Sprintf("'SKU-%05d', %d, 1.25", n/3, n%3) })...)
	if source.SQLServer != nil {
		source.AsReader() // with only what the release's `plan --sql` grants
	}
	s := &shop{
		upgrade: startRelease(t, r), orders: route.orders(),
		lines:     table("lines", "ORDER_LINES", "ORDER_ID", "LINE_NO"),
		customers: table("customers", "CUSTOMERS", "CUSTOMER_ID"),
		items:     table("items", "ITEMS", "SKU", "SIZE"),
	}
	if _, oneLane := target.(feedTarget); !oneLane {
		s.lines.Options = rig.Settings{"lanes": 3}
	}
	s.p = s.pipeline("shop", source, target, s.orders, s.lines, s.customers, s.items)
	s.p.Limits["maxBatchSize"] = 50
	s.p.Save()
	for _, e := range s.copied() {
		s.Run("start", s.p.Of(e))
	}
	awaitRight(t, s.p, s.copied()...)
	s.change()
	awaitRight(t, s.p, s.copied()...)
	s.Run("stop", s.p.Of(s.customers))
	return s
}

// copied are the entities whose snapshot the release has finished.
func (s *shop) copied() []*rig.Entity { return []*rig.Entity{s.orders, s.lines, s.customers} }

// following are the entities that have changes queued.
func (s *shop) following() []*rig.Entity { return []*rig.Entity{s.orders, s.lines} }

// change commits one round of every kind of change. No two rounds touch the same
// document, so a round that the upgrade loses is not made good by a later one.
func (s *shop) change() {
	s.t.Helper()
	s.rounds++
	// These orders have one customer, and the customer that is renamed has none of any round's.
	order := func(n int) int { return s.rounds + n*customerCount }
	renamed := s.rounds + customerCount/2
	rig.Must(s.t, s.p.Source.Commit(
		fmt.Sprintf("UPDATE ORDERS SET ORDER_NO = 'changed' WHERE ORDER_ID IN (%d, %d, %d)", order(0), order(6), order(7)),
		fmt.Sprintf("DELETE FROM ORDERS WHERE ORDER_ID = %d", order(1)),
		fmt.Sprintf("INSERT INTO ORDERS VALUES (%d, 'new', 1)", order(10)),
		fmt.Sprintf("UPDATE ORDER_LINES SET QTY = 2 WHERE ORDER_ID IN (%d, %d)", order(2), order(3)),
		fmt.Sprintf("DELETE FROM ORDER_LINES WHERE ORDER_ID = %d AND LINE_NO = 1", order(4)),
		fmt.Sprintf("INSERT INTO ORDER_LINES VALUES (%d, 3, 'new', 1, 0.5)", order(5)),
		fmt.Sprintf("UPDATE CUSTOMERS SET NAME = 'Renamed' WHERE CUSTOMER_ID = %d", renamed),
	))
}

// queueWork leaves a round of changes in each of DOCS, ROOTS and WINDOWS, and some pages of the items' snapshot.
func (s *shop) queueWork() {
	s.t.Helper()
	s.workers.Stop()
	s.Run("start", s.p.Of(s.items))
	following := []queues{s.queuesOf(s.p, s.orders), s.queuesOf(s.p, s.lines)}
	for _, stage := range []string{docs, roots, windows} {
		s.change()
		s.advance(stage, following)
	}
	rig.Until(s.t, "the snapshot has begun", func() bool { return s.p.Status(s.items).Snapshot.Roots > 0 })
}

func (s *shop) noteWhatTheReleaseHas() {
	s.t.Helper()
	was := &s.was
	was.statuses, was.sweeps = map[*rig.Entity]rig.Status{}, map[*rig.Entity]rig.Sweep{}
	was.documents = map[*rig.Entity]map[string]rig.Stored{}
	was.positions, was.work = map[*rig.Entity]message{}, map[*rig.Entity]map[string][]message{}
	for _, e := range s.p.Entities {
		was.statuses[e] = s.p.Status(e)
	}
	if snapshot := was.statuses[s.items].Snapshot; !snapshot.Finished.IsZero() {
		s.t.Fatalf("the snapshot of the items is not half done: %+v", snapshot)
	}
	for _, e := range s.copied() {
		was.documents[e], was.sweeps[e] = s.p.Read(e), s.p.LastSweep(e)
		was.positions[e] = s.queuesOf(s.p, e).position()
	}
	for _, e := range s.following() {
		q := s.queuesOf(s.p, e)
		was.work[e] = map[string][]message{}
		for _, stage := range []string{windows, roots, docs} {
			if was.work[e][stage] = q.work(stage); len(was.work[e][stage]) == 0 {
				s.t.Fatalf("%s has no work in %s", e.Name, stage)
			}
		}
	}
	was.answers = s.answers("/pipelines", "/pipelines/shop/agents", "/pipelines/shop/entities", "/pipelines/shop/file")
	was.backup, was.file, was.exported = s.backup(), s.p.File(), s.export(s.p)
	was.records = s.records()
}

func (s *shop) checkQueuedWorkArrives() {
	s.t.Helper()
	for stage, queued := range s.was.work[s.orders] {
		largest := slices.MaxFunc(queued, func(a, b message) int { return len(a.data) - len(b.data) })
		s.checkDecoding("a message in "+stage, largest)
	}
	s.checkDecoding("the position", s.was.positions[s.orders])
	awaitRight(s.t, s.p, s.following()...)
}

func (s *shop) checkTheSnapshotGoesOn() {
	s.t.Helper()
	awaitRight(s.t, s.p, s.items)
	was, is := s.was.statuses[s.items].Snapshot, s.p.Status(s.items).Snapshot
	if !is.Started.Equal(was.Started) || is.Roots != itemCount {
		s.t.Errorf("the snapshot of %d items did not go on from %+v, and ended as %+v", itemCount, was, is)
	}
}

func (s *shop) checkTheStoppedEntity() {
	s.t.Helper()
	if status := s.p.Status(s.customers); status.State != "STOPPED" || status.Error != nil {
		s.t.Fatalf("the stopped entity is %s, with the error %+v", status.State, status.Error)
	}
	sameVersion := func(a, b rig.Stored) bool { return a.Version == b.Version }
	if !maps.EqualFunc(s.p.Read(s.customers), s.was.documents[s.customers], sameVersion) || s.p.Difference(s.customers) == "" {
		s.t.Fatal("the stopped entity has written")
	}
	s.Run("start", s.p.Of(s.customers))
	awaitRight(s.t, s.p, s.customers)
}

func (s *shop) checkNothingWasCopiedAgain() {
	s.t.Helper()
	for _, e := range s.copied() {
		s.checkNoSnapshotOrSweep(s.p, e, s.was.statuses[e], s.was.sweeps[e])
		// A document that is copied again unchanged keeps its version, but is counted.
		documents := s.was.documents[e]
		handled := s.Processes[0].Metric("rootstream_documents_total", `entity="`+e.Name+`"`)
		if handled == 0 || int(handled) >= len(documents) {
			s.t.Errorf("%s has %d documents, few of which changed, and its writer was given %v", e.Name, len(documents), handled)
		}
		s.checkVersions(e)
	}
}

// checkVersions expects each document that has not changed to have the version that the release gave it.
func (s *shop) checkVersions(e *rig.Entity) {
	s.t.Helper()
	was, now := s.was.documents[e], s.p.Read(e)
	var untouched int
	for id, document := range was {
		if bytes.Equal(now[id].Body, document.Body) && now[id].Version == document.Version {
			untouched++
		}
	}
	if right := len(s.p.Right(e, was)); untouched != right || right == 0 {
		s.t.Errorf("%d of the release's documents of %s were still right, and %d were left alone", right, e.Name, untouched)
	}
}

// checkLanes expects each document to keep its lane. Otherwise a new one could overtake an old one that is queued.
func (s *shop) checkLanes() {
	s.t.Helper()
	for _, e := range s.following() {
		was := lanes(append(s.was.work[e][roots], s.was.work[e][docs]...))
		is := lanes(s.queuesOf(s.p, e).overhear(func() {
			rig.Must(s.t, s.p.Source.Commit(
				"UPDATE ORDER_LINES SET QTY = QTY + 1 WHERE QTY > 1",
				fmt.Sprintf("UPDATE ORDERS SET ORDER_NO = '%s' WHERE ORDER_NO NOT LIKE 'SO-%%'", e.Name),
			))
			awaitRight(s.t, s.p, e)
		}))
		maps.DeleteFunc(was, func(id, _ string) bool { return is[id] == "" })
		if len(was) < 4 {
			s.t.Errorf("too few documents of %s went down a lane both before and after: %v", e.Name, was)
		}
		s.checkKept("the lane of", was, is)
	}
}

func (s *shop) checkDefinitions() {
	s.t.Helper()
	s.checkAnswers(s.was.answers)
	s.checkUnchanged(s.was.file, s.was.exported)
}

func (s *shop) checkStoredFields() {
	s.t.Helper()
	for _, e := range s.copied() {
		was, q := s.was.positions[e].Position, s.queuesOf(s.p, e)
		rig.Until(s.t, "the position has moved", func() bool { return !slices.Contains([]string{"", was}, q.readersPosition()) })
		s.checkFields("the position", factsOf(s.t, []byte(was)), factsOf(s.t, []byte(q.readersPosition())))
	}
	s.rewriteRecords(s.p)
	s.checkRecords(s.was.records)
	if log := s.Processes[0].Log(); strings.Contains(log, `"snapshot started"`) {
		s.t.Error("a snapshot was started")
	}
}

// checkTheBackup restores the release's backup elsewhere. No row is deleted meanwhile, since a restore leaves orphans.
func (s *shop) checkTheBackup() {
	s.t.Helper()
	s.p.Source.Exec("UPDATE CUSTOMERS SET NAME = 'Restored' WHERE CUSTOMER_ID = 1")
	s.restoreToday(s.was.backup)
	s.checkUnchanged(s.was.file)
	for _, e := range s.p.Entities {
		if was, is := s.was.statuses[e].EntityID, s.p.Await(e, "STOPPED", "ENTITY_RESTORED").EntityID; is != was {
			s.t.Errorf("%s had the id %s, and was restored with %s", e.Name, was, is)
		}
	}
	s.Run("start", s.p.Name, "--yes")
	s.p.Converge()
}
