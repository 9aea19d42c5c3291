package upgrade_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// The release has a slot for each entity. Its ten entities use up the slots and WAL senders that PostgreSQL has by default.
func TestTheReleasesSlotsBecomeOne(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		for name, enableCapture := range map[string]bool{"own publications": true, "a DBA's publications": false} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				takeOverSlots(t, r, enableCapture)
			})
		}
	})
}

func takeOverSlots(t *testing.T, r *release, enableCapture bool) {
	const (
		count = 10
		slots = "SELECT count(*) FROM pg_replication_slots"
		// publications changes if a publication is altered, dropped or made.
		publications = "SELECT sum(xmin::text::int8) FROM pg_publication"
	)
	limits := map[string]string{"max_replication_slots": fmt.Sprint(count), "max_wal_senders": fmt.Sprint(count)}
	source := rig.PostgresAt(t, postgrestest.Private(t, postgrestest.Options{Settings: limits}).Database(t))
	var entities []*rig.Entity
	for i := range count {
		name := fmt.Sprint("t", i)
		source.Exec("CREATE TABLE " + name + " (id int PRIMARY KEY); INSERT INTO " + name + " VALUES (0)")
		entities = append(entities, &rig.Entity{Name: name, Prefix: name, Root: rig.Level{Key: []string{"id"}, Query: "SELECT id FROM " + name}})
	}
	// Each round adds a row of its own, so no later change makes up for one that is lost.
	rounds := 0
	change := func() {
		rounds++
		for _, e := range entities {
			source.Exec(fmt.Sprintf("INSERT INTO %s VALUES (%d)", e.Name, rounds))
		}
	}

	u := startRelease(t, r)
	p := u.pipeline("shop", source, rig.KV(t), entities...)
	p.Limits["enableCapture"] = enableCapture
	if !enableCapture {
		source.Exec(p.Run("plan", "-f", p.File(), "--sql"))
	}
	p.Apply()
	p.Converge()
	statuses, sweeps := map[*rig.Entity]rig.Status{}, map[*rig.Entity]rig.Sweep{}
	for _, e := range entities {
		statuses[e], sweeps[e] = p.Status(e), p.LastSweep(e)
	}
	stopped := entities[0]
	p.Run("stop", p.Of(stopped))
	source.Exec("INSERT INTO t0 SELECT generate_series(1000, 1500)")
	change()
	if got := source.Count(slots); got != count {
		t.Fatalf("the release has %d slots", got)
	}
	published := source.Count(publications)
	u.kill()

	change()
	u.startToday()
	rig.Until(t, "the first of the release's slots is gone", func() bool {
		return source.Count(slots+" WHERE length(slot_name) = length('rootstream_"+statuses[stopped].EntityID+"')") < count
	})
	change()
	u.Processes[0].Kill()
	change()
	u.Processes[0].Start()
	rig.Until(t, "one slot is left", func() bool { return source.Count(slots) == 1 })
	if enableCapture {
		rig.Until(t, "one publication is left", func() bool { return source.Count("SELECT count(*) FROM pg_publication") == 1 })
	} else if source.Count(publications) != published {
		t.Error("the DBA's publications have changed")
	}

	change()
	p.Run("start", p.Of(stopped))
	p.Converge()
	for _, e := range entities {
		u.checkNoSnapshotOrSweep(p, e, statuses[e], sweeps[e])
	}
	if rebuilt := p.Notified("REBUILD_REQUIRED"); len(rebuilt) > 0 {
		t.Errorf("entities were rebuilt: %+v", rebuilt)
	}
}
