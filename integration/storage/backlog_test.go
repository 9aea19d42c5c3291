package storage_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// A pair is two entities of one pipeline, each on a table of its own. The first is stopped.
type pair struct {
	*rig.Pipeline
	t                *testing.T
	stopped, running *rig.Entity
}

func newPair(t *testing.T, source *rig.Source, maxBacklogBytes string) pair {
	t.Helper()
	entity := func(name string) *rig.Entity {
		source.Exec(fmt.Sprintf("CREATE TABLE %s (id varchar(40) NOT NULL PRIMARY KEY, name varchar(40), note varchar(40))", name))
		source.Exec(rig.Inserts(name, 20, func(n int) string { return fmt.Sprintf("'%d', 'old', 'old'", n) })...)
		root := rig.Level{Key: []string{"id"}, Query: "SELECT id, name FROM " + name}
		return &rig.Entity{Name: name, Prefix: strings.ToUpper(name), Root: root, Options: rig.Settings{"maxDeletesPerWindow": 5}}
	}
	p := pair{t: t, stopped: entity("items"), running: entity("users")}
	p.Pipeline = rig.Deploy(t, rig.Options{}).Pipeline(source, rig.JSONB(t), p.stopped, p.running)
	p.Limits["maxBacklogBytes"] = maxBacklogBytes
	p.Apply()
	p.Converge()
	p.Run("stop", p.Of(p.stopped))
	return p
}

// change commits statements, and waits until the change stream has grown by them.
func (p pair) change(statements ...string) {
	p.t.Helper()
	before := p.Status(p.stopped).BacklogBytes
	p.Source.Exec(statements...)
	rig.Until(p.t, "the changes wait in the change stream", func() bool { return p.Status(p.stopped).BacklogBytes > before })
}

// randomRows gives the statements that insert rows whose keys take about 30 bytes each, however they are compressed.
func randomRows(table string, count int) []string {
	return rig.Inserts(table, count, func(int) string { return "'" + rand.Text() + "', 'new', 'new'" })
}

func (p pair) rebuilt() (entities []string) {
	for _, issue := range p.Notified(rebuildRequired) {
		entities = append(entities, issue.Entity)
	}
	return entities
}

func TestAStoppedEntityFindsItsChangesInTheChangeStream(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *rig.Source{
		"PostgreSQL": rig.Postgres, "SQLite": rig.SQLite, "CDC": rig.SQLServer, "Change Tracking": rig.ChangeTracking,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, open(t), "1MiB")
			p.change("UPDATE items SET name = 'new' WHERE id = '1'", "INSERT INTO items VALUES ('21', 'new', 'new')")
			p.change("DELETE FROM items WHERE id LIKE '1_'")
			p.Processes[0].Kill()
			p.Processes[0].Start()

			// The guard sees the whole transaction, although it has been through the stream.
			p.Run("start", p.Of(p.stopped))
			p.Await(p.stopped, "HELD", "DATA_MODEL_MASS_DELETE_HELD")
			if stored := len(p.Read(p.stopped)); stored < 20 {
				t.Fatalf("only %d documents are left", stored)
			}
			p.Run("release", p.Of(p.stopped), "--yes")
			p.Converge()
			rig.Until(t, "the backlog is gone", func() bool { return p.Status(p.stopped).BacklogBytes == 0 })
			if rebuilt := p.rebuilt(); rebuilt != nil {
				t.Errorf("%s were rebuilt", rebuilt)
			}
		})
	}
}

func TestAnEntityPastMaxBacklogBytesAloneRebuilds(t *testing.T) {
	t.Parallel()
	p := newPair(t, rig.Postgres(t), "64KiB")
	p.change(randomRows("items", 1400)...)
	rig.Until(t, "status warns", func() bool { return p.Status(p.stopped).Warns("RETENTION_RUNNING_OUT") })
	p.Source.Exec(randomRows("items", 1400)...)
	rig.Until(t, "status says that the changes were dropped", func() bool { return p.Status(p.stopped).Warns(rebuildRequired) })
	p.Source.Exec("UPDATE users SET name = 'new'")

	p.Run("start", p.Of(p.stopped))
	p.Converge()
	if rebuilt := strings.Join(p.rebuilt(), " "); !strings.Contains(rebuilt, "items") || strings.Contains(rebuilt, "users") {
		t.Errorf("rebuilt: %s", rebuilt)
	}
	if warnings := p.Status(p.stopped).Warnings; len(warnings) > 0 {
		t.Errorf("status still warns: %+v", warnings)
	}
}

func TestALostChangeStreamHasEveryEntityRebuilt(t *testing.T) {
	t.Parallel()
	p := newPair(t, rig.SQLite(t), "1MiB")
	p.change("UPDATE items SET name = 'new'")
	js := p.JetStream()
	defer js.Conn().Close()
	for name := range js.StreamNames(t.Context()).Name() {
		if strings.HasSuffix(name, "_CHANGES") {
			rig.Must(t, js.DeleteStream(t.Context(), name))
		}
	}
	p.Run("start", p.Of(p.stopped))
	p.Source.Exec("UPDATE users SET name = 'new'")
	p.Converge()
	rig.Until(t, "both have been rebuilt", func() bool {
		rebuilt := strings.Join(p.rebuilt(), " ")
		return strings.Contains(rebuilt, "items") && strings.Contains(rebuilt, "users")
	})
	p.Source.Exec("UPDATE users SET name = 'newer'", "UPDATE items SET name = 'newer'")
	p.Converge()
}
