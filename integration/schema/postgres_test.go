package schema_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// TestPostgresPitfalls has what is known to go wrong silently for readers of PostgreSQL's log.
func TestPostgresPitfalls(t *testing.T) {
	play(t,
		scenario{"a slot that was made again", recreateSlot, on(postgres)},
		scenario{"an idle slot", leaveIdle, on(postgres)},
		scenario{"a large value that an update leaves alone", keepLargeValue, on(postgres)},
		scenario{"keys that a collation orders unlike their bytes", pageCollated, on(postgres)},
		scenario{"a snapshot of a table that cannot be followed", snapshotOnly, on(postgres)},
	)
}

const ownSlots = " FROM pg_replication_slots WHERE database = current_database()"

func recreateSlot(l *live) {
	l.run()
	l.pause()
	slot := l.rows(l.Source, "SELECT slot_name"+ownSlots)[0]
	rig.Until(l.t, "the slot is dropped", func() bool {
		l.Source.Exec("SELECT pg_terminate_backend(active_pid)" + ownSlots)
		return l.Source.Commit("SELECT pg_drop_replication_slot('"+slot+"')") == nil
	})
	l.Source.Exec("DELETE FROM accounts WHERE id = -2", "UPDATE accounts SET name = 'missed' WHERE id = -1",
		"SELECT pg_create_logical_replication_slot('"+slot+"', 'pgoutput')")
	l.start()
	l.Await(l.accounts, "HELD", "ORPHANS_FOUND") // the table may have rows that are not the entity's
	l.holds("name", "missed")
	l.Run("reconcile", l.Of(l.accounts), "--yes")
	l.proves(columns)
	equal(l.t, "notifications of the gap", len(l.Notified("REBUILD_REQUIRED")), 1)
}

func leaveIdle(l *live) {
	l.create()
	l.Apply()
	l.Wait()
	l.Source.Exec("CREATE TABLE filler AS SELECT generate_series(1, 10000) AS n")
	written := l.rows(l.Source, "SELECT pg_current_wal_lsn()::text")[0]
	rig.Until(l.t, "the slot has let go of that WAL", func() bool {
		return l.Source.Count("SELECT count(*)"+ownSlots+" AND confirmed_flush_lsn >= '"+written+"'") == 1
	})
}

func keepLargeValue(l *live) {
	l.create()
	l.both("ALTER TABLE accounts ADD essay text")
	l.Source.Exec("ALTER TABLE accounts ALTER essay SET STORAGE EXTERNAL", "UPDATE accounts SET essay = repeat(md5(id::text), 300)")
	l.begin()
	l.Source.Exec("UPDATE accounts SET level = 9 WHERE id = -1", "UPDATE accounts SET id = -7 WHERE id = -2")
	l.proves(columns + ", essay")
	l.holds("length(essay)", "9600")
}

func pageCollated(l *live) {
	letters := "{Y,y,é,Z}"
	if postgrestest.HasICU(l.t, l.Source.URL) {
		l.both(`CREATE TABLE accounts (code text COLLATE "en-x-icu" PRIMARY KEY)`)
	} else {
		letters = "{Y,x,a,Z}"
		l.both("CREATE EXTENSION citext", "CREATE TABLE accounts (code citext PRIMARY KEY)")
	}
	l.Source.Exec(
		"INSERT INTO accounts SELECT concat(a, b, n) FROM unnest('" + letters +
			"'::text[]) a, unnest('{-1,1-,_,1}'::text[]) b, generate_series(1, 4) n",
	)
	l.Limits["fetchSize"], l.Limits["maxBatchSize"] = 3, 3
	l.Apply()
	l.Wait()
	l.same("accounts", "code")
}

// Nothing that only a log would need may hold its rows back.
func snapshotOnly(l *live) {
	l.key = ""
	l.create()
	l.Source.Exec("ALTER TABLE accounts REPLICA IDENTITY NOTHING")
	l.set("key", "id")
	l.accounts.Settings["snapshotOnly"] = true
	l.Apply()
	l.Wait()
	l.same("accounts", columns)
	equal(l.t, "slots and publications", l.slots(), 0)
}

func TestASnapshotOfPostgresGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	l := newLive(t, rig.Deploy(t, rig.Options{}), postgres)
	l.create()
	l.Source.Exec("INSERT INTO accounts SELECT n, 0, 'copied' FROM generate_series(1001, 1400) n")
	l.Limits["snapshotRowsPerSecond"] = 40
	l.Apply()
	rig.Until(t, "the snapshot is under way", func() bool { return l.Status(l.accounts).Snapshot.Roots >= 120 })
	l.Processes[0].Kill()
	l.Processes[0].Start()
	l.Limits["snapshotRowsPerSecond"] = 0
	l.Apply()
	l.Wait()
	l.same("accounts", columns)
	if again := l.Processes[0].Metric("rootstream_documents_total"); again >= 400 || again == 0 {
		t.Errorf("%v rows went through after the crash", again)
	}
}

// The backlog is several windows long, and its rows are changed, deleted and inserted again all through it.
func TestABacklogBehindARejectedRowSurvivesACrash(t *testing.T) {
	t.Parallel()
	l := newLive(t, rig.Deploy(t, rig.Options{}), postgres)
	l.accounts.Options = rig.Settings{"maxDeletesPerWindow": 0}
	l.create()
	l.Source.Exec("INSERT INTO accounts SELECT n, 0, 'copied' FROM generate_series(1001, 6000) n")
	l.Apply()
	l.Wait()
	l.replica.Exec("ALTER TABLE accounts ADD CONSTRAINT modest CHECK (level < 1000)")
	l.Source.Exec("UPDATE accounts SET level = 5000 WHERE id = -1")
	l.stops("TARGET_REJECTED_ROW", "modest")

	const rounds = 40
	for round := range rounds {
		// Some rows change in this round alone, so a window that is lost shows.
		l.Source.Exec(
			fmt.Sprintf("UPDATE accounts SET level = %d WHERE id > 2000 OR id > 1000 AND id %% %d = %[1]d", round, rounds),
			fmt.Sprintf("DELETE FROM accounts WHERE id IN (3000 + %d, 4000 + %[1]d)", round),
			fmt.Sprintf("INSERT INTO accounts VALUES (2999 + %d, 1, 'again'), (7000 + %[1]d, 1, 'new') ON CONFLICT DO NOTHING", round),
		)
	}
	l.replica.Exec("ALTER TABLE accounts DROP CONSTRAINT modest")
	read := func() float64 { return l.Processes[0].Metric("rootstream_datamodel_window_changes_total") }
	before := read()
	l.start()
	rig.Until(t, "some of the backlog is read", func() bool { return read() > before+10_000 })
	l.Processes[0].Kill()
	l.Processes[0].Start()
	l.Wait()
	l.same("accounts", columns)
	equal(t, "notifications of a gap", len(l.Notified("REBUILD_REQUIRED")), 0)
}
