package sources_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const ownSlots = " FROM pg_replication_slots WHERE database = current_database()"

// A schema is a pipeline with an entity for each of some tables.
type schema struct {
	*rig.Pipeline
	t *testing.T
}

func newSchema(t *testing.T, o rig.Options, tables ...string) schema {
	t.Helper()
	s := schema{rig.Deploy(t, o).Pipeline(rig.Postgres(t), rig.KV(t)), t}
	for _, table := range tables {
		s.add(table)
	}
	s.Apply()
	s.Converge()
	return s
}

func (s schema) add(table string) *rig.Entity {
	s.Source.Exec(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, note text); INSERT INTO %[1]s VALUES (0, 'first')", table))
	e := &rig.Entity{Name: table, Prefix: table, Root: rig.Level{Key: []string{"id"}, Query: "SELECT id FROM " + table}}
	s.Entities = append(s.Entities, e)
	return e
}

func (s schema) text(query string) (text string) {
	s.t.Helper()
	rig.Must(s.t, s.Source.DB.QueryRow("SELECT coalesce(("+query+")::text, '')").Scan(&text))
	return text
}

// keeps wants the source to have so many slots, and to publish these tables.
func (s schema) keeps(slots int, tables string) {
	s.t.Helper()
	got := s.text("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables")
	if count := s.Source.Count("SELECT count(*)" + ownSlots); count != slots || got != tables {
		s.t.Fatalf("the source has %d slots and publishes %q, want %d and %q", count, got, slots, tables)
	}
}

func TestWhatHappensToOneEntityDisturbsNoOther(t *testing.T) {
	t.Parallel()
	s := newSchema(t, rig.Options{}, "steady")
	steady := s.Entities[0]
	copied, swept := s.Status(steady).Snapshot, s.LastSweep(steady)
	var other *rig.Entity
	for i, step := range []func(){
		func() { other = s.add("other"); s.Apply() },
		func() { other.Root.Query = "SELECT id, note FROM other"; s.Save("--resync", "--yes") },
		func() {
			s.Run("stop", s.Of(other))
			s.Source.Exec("INSERT INTO other VALUES (1, 'while stopped')")
			s.Run("start", s.Of(other))
		},
		func() { s.Source.Exec("TRUNCATE other; INSERT INTO other VALUES (0, 'again'), (1, 'again')") },
	} {
		s.Source.Exec(fmt.Sprintf("INSERT INTO steady VALUES (%d, 'before')", 2*i+1))
		step()
		s.Source.Exec(fmt.Sprintf("INSERT INTO steady VALUES (%d, 'after')", 2*i+2))
		s.Converge()
		s.keeps(1, "other steady")
	}
	if now := s.Status(steady).Snapshot; !now.Started.Equal(copied.Started) || fmt.Sprint(s.LastSweep(steady)) != fmt.Sprint(swept) {
		t.Errorf("the steady entity was copied again: %+v, %+v", now, s.LastSweep(steady))
	}
	rebuilt := s.Notified(rebuildRequired)
	if len(rebuilt) == 0 || slices.ContainsFunc(rebuilt, func(issue rig.Issue) bool { return strings.Contains(issue.Entity, "steady") }) {
		t.Errorf("only the truncated table's entity should be rebuilt: %+v", rebuilt)
	}
}

func TestAStoppedEntityKeepsNoWAL(t *testing.T) {
	t.Parallel()
	s := newSchema(t, rig.Options{}, "stopped")
	s.Run("stop", s.Name)
	s.Source.Exec("INSERT INTO stopped VALUES (1)", "CREATE TABLE filler AS SELECT generate_series(1, 20000)")
	written := s.text("pg_current_wal_lsn()")
	rig.Until(t, "the slot has passed that WAL", func() bool {
		return s.Source.Count("SELECT count(*)"+ownSlots+" AND confirmed_flush_lsn >= '"+written+"'") == 1
	})
	s.Run("start", s.Name)
	s.Converge()
	if rebuilt := s.Notified(rebuildRequired); len(rebuilt) > 0 {
		t.Errorf("the entity was rebuilt: %+v", rebuilt)
	}
}

func TestADeleteLeavesOnlyWhatTheOtherEntitiesNeed(t *testing.T) {
	t.Parallel()
	for name, captureRuns := range map[string]bool{"while a capture runs": true, "while none runs": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSchema(t, rig.Options{Processes: []string{"control,deriver,assembler,writer", "capture"}}, "first", "last")
			capture := s.Processes[1]
			remove := func() {
				s.Run("stop", s.Of(s.Entities[0]))
				if !captureRuns {
					capture.Stop()
				}
				s.Run("delete", s.Of(s.Entities[0]), "--yes")
				s.Entities = s.Entities[1:]
			}
			remove()
			s.keeps(1, "last")
			if !captureRuns {
				capture.Start()
			}
			s.Source.Exec("INSERT INTO last VALUES (1)")
			s.Converge()

			remove()
			s.keeps(0, "")
			if left := s.Source.Count("SELECT count(*) FROM pg_publication") + s.Source.Count(guardObjects); left > 0 {
				t.Errorf("%d publications and parts of the guard are left", left)
			}
			for name := range s.JetStream().StreamNames(t.Context()).Name() {
				if strings.HasSuffix(name, "_CHANGES") {
					t.Errorf("the stream %s is left", name)
				}
			}
			if rebuilt := s.Notified(rebuildRequired); len(rebuilt) > 0 {
				t.Errorf("an entity was rebuilt: %+v", rebuilt)
			}
		})
	}
}
