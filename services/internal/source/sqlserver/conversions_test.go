package sqlserver

import (
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestWhatMayHaveConvertedValuesIsJudgedOnce(t *testing.T) {
	const narrow, widen = "ALTER TABLE prices ALTER COLUMN v decimal(9,1);", "ALTER TABLE prices ALTER COLUMN v decimal(9,3);"
	for name, c := range map[string]struct {
		kind  model.SourceType
		batch string
		want  int
	}{
		"tracking: there and back":       {byTracking, narrow + widen, 1},
		"tracking: and a new column":     {byTracking, narrow + widen + "ALTER TABLE prices ADD more int", 1},
		"tracking: all indexes rebuilt":  {byTracking, "ALTER INDEX ALL ON prices REBUILD", 1},
		"tracking: one index rebuilt":    {byTracking, "ALTER INDEX by_n ON prices REBUILD", 1},
		"tracking: and a new index":      {byTracking, narrow + widen + "CREATE INDEX by_v ON prices (v)", 1},
		"tracking: rows alone":           {byTracking, "UPDATE prices SET n = 2", 0},
		"cdc: there and back":            {byCDC, narrow + widen, 1},
		"cdc: one change, which is seen": {byCDC, narrow, 0},
		"cdc: all indexes rebuilt":       {byCDC, "ALTER INDEX ALL ON prices REBUILD", 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := onStandIn(t, c.kind, "CREATE TABLE prices (id int PRIMARY KEY, n int, v decimal(9,3))", "CREATE INDEX by_n ON prices (n)")
			if c.kind == byCDC { // With switches ruled out, no sweep covers the ALTER.
				f.Exec("ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON", "ALTER TABLE prices ENABLE CHANGE_TRACKING")
			}
			tracked := f.Track("prices", "id")
			tracked.Watch = []string{"id", "n", "v"}
			f.Exec("INSERT prices VALUES (1, 1, 1.234)")
			entity := f.Subscribe("entity", tracked)
			feed := f.Subscribe("feed", tracked)
			feed.Subscription.StopsAtGap = true
			feed.Subscription.WriteOnly = true
			keys := f.Subscribe("keys", onlyKey(tracked))
			entity.Drain()
			f.db.Server.AdvanceClock(time.Second)
			f.Exec(c.batch)
			ofKeys := 0
			if c.kind == byCDC {
				ofKeys = c.want
			}
			for r, want := range map[*sourcetest.Follower]int{entity: c.want, feed: c.want, keys: ofKeys} {
				r.Drain()
				r.Close()
				r.Drain()
				f.Equal("comparisons of "+r.Subscription.EntityID, r.Conversions, want)
				f.Equal("sweeps", r.Doubts, 0)
			}
		})
	}
}

func onlyKey(tracked query.Tracked) query.Tracked {
	tracked.Watch = []string{"id"}
	return tracked
}
