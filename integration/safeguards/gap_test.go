package safeguards_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	retentionExceeded = "RETENTION_EXCEEDED_RESYNC_REQUIRED"
	rebuildRequired   = "REBUILD_REQUIRED"
)

// onStandIn gives a SQL Server whose clock the test can move.
func onStandIn(t *testing.T, orders int) *rig.Source {
	source := rig.SQLServer(t)
	if source.SQLServer.Server == nil {
		t.Skip("moves the server's clock")
	}
	return source.LoadShop(orders)
}

// pass lets time go by, until the capture job has noticed.
func (s *shop) pass(d time.Duration) {
	s.t.Helper()
	s.Source.SQLServer.Server.AdvanceClock(d)
	rig.Until(s.t, "the capture job has run", func() bool {
		return s.Source.Count("SELECT COUNT(*) FROM cdc.lsn_time_mapping WHERE tran_end_time > DATEADD(minute, -10, GETDATE())") > 0
	})
}

func (s *shop) cleanUp() { s.Source.Exec("EXEC sys.sp_cdc_start_job 'cleanup'") }

func TestRetention(t *testing.T) {
	t.Parallel()
	s := newShop(t, onStandIn(t, 50), rig.Orders()).run()
	for range 5 {
		s.pass(24 * time.Hour)
		s.Wait()
		s.cleanUp()
	}
	s.down()
	s.up()
	s.Converge()
	rig.Until(t, "five idle days have left no mark", func() bool {
		status := s.Status(s.entity)
		retained := status.RetentionLeftSeconds != nil && *status.RetentionLeftSeconds > 70*3600
		return status.State == "RUNNING" && len(status.Warnings) == 0 && retained
	})
	equal(t, "alarms", len(s.Notified(retentionExceeded)), 0)
	warnings := len(s.Notified("RETENTION_RUNNING_OUT")) // days have passed between two saves of the position

	s.stop()
	s.down()
	s.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID = 1", "UPDATE CUSTOMERS SET NAME = 'Changed'")
	s.pass(48 * time.Hour)
	s.cleanUp()
	// The log reader would read on for the stopped entity, if a migration did not keep it from the table.
	migration, err := s.Source.SQLServer.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = migration.Rollback() }()
	_, err = migration.Exec("ALTER TABLE ORDERS ADD NOTE int")
	rig.Must(t, err)
	s.up()
	rig.Until(t, "status warns while there is time", func() bool { return s.Status(s.entity).Warns("RETENTION_RUNNING_OUT") })
	if left := *s.Status(s.entity).RetentionLeftSeconds / 3600; left < 23 || left > 25 {
		t.Errorf("%.1f hours are left, want 24", left)
	}
	equal(t, "warnings", len(s.Notified("RETENTION_RUNNING_OUT")), warnings+1)

	s.down()
	rig.Must(t, migration.Rollback())
	s.pass(48 * time.Hour)
	s.cleanUp()
	s.up()
	rig.Until(t, "status tells of the loss before a start", func() bool { return s.Status(s.entity).Warns(retentionExceeded) })
	s.notifiedOnce(retentionExceeded)
	s.Try("start", s.name())
	s.Await(s.entity, "FAILED", retentionExceeded)
	if again := s.Try("start", s.name()); again.Status != 1 || !strings.Contains(again.Err+again.Out, retentionExceeded) {
		t.Errorf("a start from a useless position: %+v", again)
	}
	s.Run("start", s.name(), "--snapshot")
	s.Converge()

	// The same, with the snapshot asked for before anybody knows that it is needed.
	s.stop()
	s.down()
	s.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID = 2")
	s.pass(96 * time.Hour)
	s.cleanUp()
	s.up()
	s.Run("start", s.name(), "--snapshot")
	s.Converge()
}

func TestASnapshotThatOutlastsTheRetention(t *testing.T) {
	t.Parallel()
	s := newShop(t, onStandIn(t, 400), rig.Orders())
	s.Limits["snapshotRowsPerSecond"] = 4
	s.Apply()
	rig.Until(t, "the snapshot is under way", func() bool { return s.documents() > 0 })
	changes := s.Source.Workload(rig.Seed(t), rig.ShopTables()...)
	for day := range 5 {
		changes.Run(40)
		s.pass(24 * time.Hour)
		marker := fmt.Sprintf("day %d", day)
		s.Source.Exec("UPDATE ORDERS SET ORDER_NO = '" + marker + "' WHERE ORDER_ID < 20")
		rig.Until(t, "the day's changes are in the target", func() bool {
			for _, document := range s.Read(s.entity) {
				if strings.Contains(string(document.Body), marker) {
					return true
				}
			}
			return false
		})
		s.cleanUp()
	}
	equal(t, "the state after five days", s.Status(s.entity).State, "SNAPSHOT")
	s.Limits["snapshotRowsPerSecond"] = 0
	s.Apply()
	s.Converge()
	equal(t, "alarms", len(s.Notified(retentionExceeded)), 0)
}

func TestAStalledCaptureJobShows(t *testing.T) {
	t.Parallel()
	s := newShop(t, onStandIn(t, 10), rig.Orders()).run()
	s.Source.Exec("EXEC sys.sp_cdc_stop_job 'capture'", "UPDATE CUSTOMERS SET NAME = 'Changed'")
	equal(t, "the exit status of wait", s.Try("wait", s.name(), "--timeout", "1s").Status, 1)
	s.Source.SQLServer.Server.AdvanceClock(20 * time.Minute)
	s.Await(s.entity, "DEGRADED", "CAPTURE_STALLED")
	s.notifiedOnce("CAPTURE_STALLED")
	s.Source.Exec("EXEC sys.sp_cdc_start_job 'capture'")
	s.Converge()
	s.Await(s.entity, "RUNNING", "")
}

func TestASecondCaptureInstanceLeavesNoGap(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLServer(t).LoadShop(50), rig.Orders()).run()
	changes := s.Source.Workload(rig.Seed(t), rig.ShopTables()...)
	s.down()
	changes.Run(50)
	s.Source.Exec(
		"EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = 'ORDERS', @role_name = NULL, @capture_instance = 'second'",
	)
	changes.Run(50)
	s.up()
	s.Converge()
	s.Source.Exec("EXEC sys.sp_cdc_disable_table 'dbo', 'ORDERS', 'dbo_ORDERS'")
	changes.Run(50)
	s.Converge()
	equal(t, "alarms", len(s.Notified(retentionExceeded))+len(s.Notified(rebuildRequired)), 0)
}

// Each of these loses a delete and an update, or makes them impossible to follow.
var gaps = map[string]struct {
	source func(testing.TB) *rig.Source
	cause  func(s *shop)
}{
	"a truncate under recreated capture": {rig.SQLServer, func(s *shop) {
		s.Source.Exec("EXEC sys.sp_cdc_disable_table 'dbo', 'ORDERS', 'all'", "TRUNCATE TABLE ORDERS")
		s.Source.Exec(orderRows(15)...)
		s.Source.Exec("EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = 'ORDERS', @role_name = NULL")
	}},
	"a restored database": {rig.SQLServer, func(s *shop) {
		db := s.Source.SQLServer
		if db.Server == nil {
			s.t.Skip("restores a database")
		}
		s.Source.Exec(
			"BACKUP DATABASE "+db.Name+" TO DISK = 'shop.bak'",
			"INSERT INTO ORDERS VALUES (99, 'SO-99', 1)",
			"UPDATE CUSTOMERS SET NAME = 'Undone'",
		)
		s.up()
		s.Converge()
		s.down()
		s.Source.Exec(fmt.Sprintf("USE master; ALTER DATABASE %[1]s SET SINGLE_USER WITH ROLLBACK IMMEDIATE; "+
			"RESTORE DATABASE %[1]s FROM DISK = 'shop.bak' WITH REPLACE; ALTER DATABASE %[1]s SET MULTI_USER; USE %[1]s", db.Name))
		for range 10 { // until the log is past where it was
			s.Source.Exec("UPDATE SHIPMENTS SET CARRIER = CARRIER + '.'")
		}
	}},
	"a missing trigger": {rig.SQLite, func(s *shop) {
		s.Source.Exec("DROP TRIGGER rootstream_delete_ORDERS", "DELETE FROM ORDERS WHERE ORDER_ID > 15")
	}},
	"a lost stream": {rig.SQLite, func(s *shop) {
		s.up()
		id := s.Status(s.entity).EntityID
		s.stop()
		s.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID > 15")
		js := s.JetStream()
		defer js.Conn().Close()
		rig.Must(s.t, js.DeleteStream(s.t.Context(), "RS_"+id+"_DOCS"))
		s.Run("start", s.name())
		rig.Until(s.t, "the loss is noticed", func() bool { return len(s.Notified(rebuildRequired)) > 0 })
		s.down()
	}},
	"a truncate on PostgreSQL": {rig.Postgres, func(s *shop) {
		rig.Must(s.t, s.Source.Commit(append([]string{"TRUNCATE ORDERS"}, orderRows(15)...)...))
	}},
}

func TestAGapIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, gap := range gaps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, gap.source(t).LoadShop(20), rig.Orders()).run()
			s.down()
			gap.cause(s)
			s.up()
			s.Converge()
			s.notifiedOnce(rebuildRequired)
			equal(t, "the last sweep", s.LastSweep(s.entity).Trigger, "REBUILD")
			s.Source.Exec("DELETE FROM ORDERS WHERE ORDER_ID = 3")
			s.Converge()
			s.Await(s.entity, "RUNNING", "")
		})
	}
}

func TestWithoutAutoRebuildAGapStopsTheEntity(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t).LoadShop(20), rig.Orders())
	s.entity.Options["autoRebuild"], s.entity.Options["maxDeletesPerWindow"] = false, 2
	s.run()
	gaps["a missing trigger"].cause(s)
	s.Await(s.entity, "FAILED", rebuildRequired)
	equal(t, "the exit status of start", s.Try("start", s.name()).Status, 1)
	equal(t, "documents", s.documents(), 20)

	s.Run("reconcile", s.name(), "--yes") // by hand, so past the guard
	s.Converge()
	s.Await(s.entity, "RUNNING", "")
}

func TestARebuildIsGuarded(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t).LoadShop(20), rig.Orders())
	s.entity.Options["maxDeletesPerWindow"] = 4
	s.run()
	gaps["a missing trigger"].cause(s)
	s.Await(s.entity, "HELD", massDeleteHeld)
	equal(t, "the sweep", s.LastSweep(s.entity).State, "HELD")
	equal(t, "documents", s.documents(), 20)

	s.entity.Options["maxDeletesPerWindow"] = 5
	s.Apply()
	s.Converge()
}

// A table entity's snapshot must neither hide the deletes that the rebuild had found, nor get them past the guard.
func TestASnapshotInPlaceOfARebuildIsGuardedToo(t *testing.T) {
	t.Parallel()
	orders := flat("")
	orders.Table = "ORDERS"
	orders.Options = rig.Settings{"maxDeletesPerWindow": 4}
	orders.Root.Query = "SELECT ORDER_ID, ORDER_NO, CUSTOMER_ID FROM ORDERS"
	s := newShop(t, rig.SQLite(t).LoadShop(20), orders).run()
	gaps["a missing trigger"].cause(s)
	s.Await(s.entity, "HELD", massDeleteHeld)
	s.Run("start", s.name(), "--snapshot")
	rig.Until(t, "the snapshot's sweep is held", func() bool {
		sweep := s.LastSweep(s.entity)
		return sweep.Trigger == "SNAPSHOT" && sweep.State == "HELD"
	})
	equal(t, "documents", s.documents(), 20)
}

func TestATransactionOfOverAMillionRowsIsRebuilt(t *testing.T) {
	t.Parallel()
	source := withOrders(rig.Postgres(t), 5)
	s := newShop(t, source, flat("WHERE o.ORDER_ID < 10")).run()
	rig.Must(t, source.Commit("ALTER TABLE ORDERS SET (autovacuum_enabled = off)", "DROP INDEX ORDERS_CUSTOMER"))
	rig.Must(t, source.Commit(
		"DELETE FROM ORDERS WHERE ORDER_ID = 1",
		"INSERT INTO ORDERS SELECT n, '', 1 FROM generate_series(6, 1000005) n",
	))
	s.Converge()
	s.notifiedOnce(rebuildRequired)
}

func TestAModelThatCanNoLongerBeFollowedStopsAlone(t *testing.T) {
	t.Parallel()
	other := flat("")
	other.Name = "plain"
	s := newShop(t, rig.SQLServer(t).LoadShop(20), rig.Orders())
	s.Entities = append(s.Entities, other)
	s.run()
	s.Limits["enableCapture"] = false
	s.Apply()
	s.stop()
	s.Source.Exec("EXEC sys.sp_cdc_disable_table 'dbo', 'SHIPMENTS', 'all'")
	s.Run("start", s.name())
	if status := s.Await(s.entity, "FAILED", "MODEL_NO_LONGER_DERIVABLE"); !strings.Contains(status.Error.Message, "SHIPMENTS") {
		t.Errorf("the cause is not named: %+v", status.Error)
	}
	s.notifiedOnce("MODEL_NO_LONGER_DERIVABLE")

	s.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'still followed'")
	s.Run("wait", s.Of(other))
	equal(t, "the other entity", s.Difference(other), "")
}
