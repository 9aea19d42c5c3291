package upgrade_test

import (
	"reflect"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestEntitiesThatReadAViewAreNotCopiedAgain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		for name, open := range map[string]func(testing.TB) *rig.Source{"PostgreSQL": rig.Postgres, "CDC": rig.SQLServer, "SQLite": rig.SQLite} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				upgradeViews(t, r, open(t))
			})
		}
	})
}

func upgradeViews(t *testing.T, r *release, source *rig.Source) {
	view := "CREATE VIEW labels AS SELECT id, label FROM kinds"
	if source.SQLServer != nil {
		view = "CREATE VIEW labels WITH SCHEMABINDING AS SELECT id, label FROM dbo.kinds"
	}
	source.Exec("CREATE TABLE things (id int PRIMARY KEY, kind int)", "CREATE TABLE kinds (id int PRIMARY KEY, label varchar(9))",
		"INSERT INTO things VALUES (1, 1), (2, 1)", "INSERT INTO kinds VALUES (1, 'one')", view)
	entity := func(name, statement string, settings rig.Settings) *rig.Entity {
		return &rig.Entity{Name: name, Prefix: name, Root: rig.Level{Key: []string{"id"}, Query: statement}, Settings: settings}
	}
	untracked := entity("untracked", "SELECT t.id, t.kind, l.label FROM things t LEFT JOIN labels l ON l.id = t.kind",
		rig.Settings{"untrackedTables": []string{"labels"}})
	u := startRelease(t, r)
	p := u.pipeline("shop", source, rig.KV(t), untracked, entity("once", "SELECT id, label FROM labels", rig.Settings{"snapshotOnly": true}))
	p.Apply()
	p.Converge()
	status, sweep := p.Status(untracked), p.LastSweep(untracked)
	once := p.Read(p.Entities[1])
	u.kill()

	source.Exec("UPDATE things SET kind = 2 WHERE id = 1")
	u.startToday()
	p.Converge()
	u.checkNoSnapshotOrSweep(p, untracked, status, sweep)
	if now := p.Read(p.Entities[1]); !reflect.DeepEqual(now, once) {
		t.Errorf("the snapshot-only entity had %+v, and has %+v", once, now)
	}
	plan := rig.Decode[struct {
		Entities []struct{ Name, Action, Resync string }
	}](t, p.Run("plan", "-f", p.File(), "--json"))
	for _, e := range plan.Entities {
		if e.Action != "UNCHANGED" || e.Resync != "NONE" {
			t.Errorf("the plan says %+v", e)
		}
	}
	if notified := p.Notified("SCHEMA_CHANGED"); len(notified) > 0 {
		t.Errorf("notified of %+v", notified)
	}
}
