package storage_test

import (
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestAStoppedEntityDoesNotKeepASQLiteFilesLogGrowing(t *testing.T) {
	t.Parallel()
	p := newPair(t, rig.SQLite(t), "1MiB")
	p.Run("stop", p.Of(p.running))
	for range 2 {
		p.change(randomRows("items", 1500)...)
		rig.Until(t, "the log is pruned", func() bool { return p.Source.Count("SELECT count(*) FROM rootstream_log") < 1000 })
	}
	p.Run("start", p.Of(p.stopped))
	p.Run("start", p.Of(p.running))
	p.Converge()
	if rebuilt := p.rebuilt(); rebuilt != nil {
		t.Errorf("%s were rebuilt", rebuilt)
	}
}

func TestAStoppedEntitySurvivesSQLServersCleanup(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]struct {
		open    func(testing.TB) *rig.Source
		cleanUp func(*rig.Source)
		// kept counts those of the first two changes that the server still has.
		kept string
	}{
		"CDC": {
			rig.SQLServer, func(s *rig.Source) { s.Exec("EXEC sys.sp_cdc_start_job 'cleanup'") },
			"SELECT COUNT(*) FROM cdc.dbo_items_CT WHERE id IN ('1', '2')",
		},
		"Change Tracking": {
			rig.ChangeTracking, func(s *rig.Source) { rig.Must(t, s.SQLServer.Server.CleanUpChangeTracking(s.SQLServer.Name)) },
			"SELECT COUNT(*) FROM CHANGETABLE(CHANGES items, NULL) AS c WHERE c.id IN ('1', '2')",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := kind.open(t)
			if source.SQLServer.Server == nil {
				t.Skip("moves the server's clock")
			}
			p := newPair(t, source, "1MiB")
			p.change("UPDATE items SET name = 'new' WHERE id = '1'")
			p.change("DELETE FROM items WHERE id = '2'")
			if source.Count(kind.kept) == 0 {
				t.Fatal("the server has no changes to clean up")
			}
			// The server keeps changes for three days, and CDC counts those back from its newest commit.
			source.SQLServer.Server.AdvanceClock(4 * 24 * time.Hour)
			p.change("INSERT INTO items VALUES ('21', 'new', 'new')")
			rig.Until(t, "the server has cleaned up", func() bool {
				kind.cleanUp(source)
				return source.Count(kind.kept) == 0
			})
			p.Run("start", p.Of(p.stopped))
			p.Converge()
			if alarms := len(p.rebuilt()) + len(p.Notified("RETENTION_EXCEEDED_RESYNC_REQUIRED")); alarms > 0 {
				t.Errorf("%d alarms", alarms)
			}
		})
	}
}
