package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestASlotThatAStandbyHasSyncedSurvivesItsPromotion(t *testing.T) {
	primary := postgrestest.Private(t, postgrestest.Options{Settings: map[string]string{"hot_standby_feedback": "on"}})
	address := primary.Database(t)
	s := shopAt(t, address, twoTables)
	if s.major() < 17 {
		t.Skip("a standby can keep a copy of a slot from PostgreSQL 17 on")
	}
	cluster, err := primary.Standby()
	s.Must(err)
	t.Cleanup(func() { _ = cluster.Close() })
	standby := shopAt(t, strings.Replace(address, primary.Addr(), cluster.Addr(), 1))
	replayed := func() { standby.until("pg_last_wal_replay_lsn() >= '" + s.ask("pg_current_wal_flush_lsn()") + "'") }

	reader := s.Reader("shop")
	a, ahead := reader.Subscribe("a", s.Track("a", "id")), reader.Subscribe("ahead", s.Track("b", "id"))
	s.Eventually("the standby has the slot", func() bool {
		s.Exec("SELECT pg_log_standby_snapshot()")
		a.Drain()
		ahead.Drain()
		replayed()
		_ = standby.Database.Exec("SELECT pg_sync_replication_slots()") // It fails until the primary has had the standby's feedback.
		return standby.ask("SELECT synced AND NOT temporary"+shopSlot) == "true"
	})
	s.Exec("INSERT INTO a VALUES (1)")
	s.gives(a, "1")
	a.Close()
	s.Exec("INSERT INTO a VALUES (2)")
	replayed()
	_, err = standby.Source.Open(t.Context(), a.Subscription, a.At)
	s.Fails(err, model.SourceUnavailable, false)

	// The old primary takes one more commit, which an entity reads.
	standby.Exec("SELECT pg_promote(wait_seconds => 120)")
	s.Exec("INSERT INTO b VALUES (1)")
	s.gives(ahead, "1")
	standby.Exec("CREATE TABLE filler AS SELECT generate_series(1, 5000)", "INSERT INTO a VALUES (3)")

	promoted := standby.Reader("shop")
	a, ahead = promoted.Adopt(a.Subscription, a.At), promoted.Adopt(ahead.Subscription, ahead.At)
	ahead.Gap(model.RebuildRequired)
	s.Must(a.Open())
	var read []string
	var doubts []error
	s.Eventually("the log has gone on", func() bool {
		changes, window, err := a.Next(t.Context())
		s.Must(err)
		read = append(read, newRows(changes)...)
		if window.Doubt != nil {
			doubts = append(doubts, window.Doubt)
		}
		return slices.Contains(read, "3")
	})
	s.Equal("changes", read, []string{"2", "3"})
	s.Equal("one comparison is asked for", len(doubts) == 1 && errors.Is(doubts[0], source.ErrRewritten), true)

	a.Close()
	standby.Exec("INSERT INTO a VALUES (4)")
	standby.gives(a, "4")
	s.Equal("doubts", a.Doubts, 1)
}
