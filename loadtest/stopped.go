package main

import (
	"fmt"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	stoppedRows = 20_000
	// ballastSQL writes about 8 MB of WAL to a table that no entity reads, and leaves nothing on the disk.
	ballastSQL = "INSERT INTO ballast SELECT repeat('x', 2000) FROM generate_series(1, 4000); TRUNCATE ballast"
)

// stoppedEntity stops a pipeline's only entity while the application goes on, and measures the WAL that its slot keeps.
//
// A slot's restart_lsn moves only to a record of the running transactions, which PostgreSQL writes at a checkpoint and otherwise every
// 15 seconds while anything else is written. No checkpoint is forced here. The application goes on with a transaction a second, for
// two such records to pass, and the figure is the most that the slot keeps after that.
func stoppedEntity(b *bench) (figures []figure) {
	from, to := b.stockClusters()
	b.apart(func(t *session) {
		s := newSchema(t, from, to, 1, stoppedRows)
		entity := s.Entities[0]
		s.Source.Exec("CREATE TABLE ballast (filler text)", "ALTER TABLE ballast ALTER filler SET STORAGE PLAIN")
		s.Apply()
		s.await("")
		s.command("stop")
		before := s.Status(entity)

		changes := 0
		change := func() {
			changes++
			s.Source.Exec(fmt.Sprintf(`UPDATE t0 SET name = 'Change %[1]d' WHERE id %% 1000 = %[1]d %% 100;
				DELETE FROM t0 WHERE id = 500 + 1000 * (%[1]d %% 20);
				INSERT INTO t0 VALUES (%[2]d + %[1]d, 'New', 1, '2024-06-01')`, changes, stoppedRows))
		}
		kept := func() float64 {
			return float64(s.Source.Count(`SELECT max(pg_current_wal_lsn() - restart_lsn)::int8 FROM pg_replication_slots
				WHERE database = current_database()`)) / 1e6
		}
		goOn := func(period time.Duration) (most float64) {
			for until := time.Now().Add(period); time.Now().Before(until); time.Sleep(time.Second) {
				change()
				most = max(most, kept())
			}
			return most
		}
		start := s.endOfWAL()
		var written int
		var peak float64
		for written < b.orders*10_000 { // 2 GB at scale 1
			s.Source.Exec(ballastSQL)
			change()
			peak = max(peak, kept())
			written = s.Source.Count("SELECT (pg_current_wal_lsn() - '" + start + "')::int8")
		}
		peak = max(peak, goOn(2*b.watch))
		settled := goOn(b.watch / 4)

		s.command("start")
		s.await("")
		s.checkTables()
		requireNoRebuild(t, before, s.Status(entity))
		figures = []figure{{
			Scenario: "WAL that the slot keeps for a stopped entity", Value: settled, Unit: " MB", AtMost: 100,
			Detail: fmt.Sprintf("of %.0f MB written; at most %.0f MB before it had settled", float64(written)/1e6, peak),
		}}
	})
	return figures
}

// requireNoRebuild ends the run if the entity has taken another snapshot, or has gone through all its rows in some other way.
func requireNoRebuild(t *session, before, after rig.Status) {
	read := after.Counters.Written + after.Counters.Unchanged - before.Counters.Written - before.Counters.Unchanged
	if !after.Snapshot.Started.Equal(before.Snapshot.Started) || read >= stoppedRows {
		t.Fatalf("the entity was rebuilt: it went from %+v to %+v", before, after)
	}
}
