package sqlserver

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

// withPartitions gives a login with only the planned grants, and the tables parted and plain to follow.
// The tables stage and loaded fit the second partition of parted, and all of plain.
func withPartitions(t *testing.T, kind model.SourceType) (owner, reader fixture) {
	const columns = " (id int PRIMARY KEY, n int NULL"
	owner = onStandIn(t, kind,
		"CREATE PARTITION FUNCTION tens (int) AS RANGE LEFT FOR VALUES (10, 20)",
		"CREATE PARTITION SCHEME by_tens AS PARTITION tens ALL TO ([PRIMARY])",
		"CREATE TABLE parted"+columns+") ON by_tens (id)",
		"CREATE TABLE plain (id int CONSTRAINT pk PRIMARY KEY, n int NULL, INDEX by_n (n))",
		"CREATE TABLE stage"+columns+", CHECK (id > 10 AND id <= 20))", "CREATE TABLE loaded"+columns+", CHECK (id > 10 AND id <= 20))",
		insert("parted", 9, 12), insert("plain", 11, 12), insert("loaded", 11, 12), "ALTER INDEX pk ON plain REBUILD")
	owner.db.Server.AdvanceClock(time.Hour)
	owner.Track("parted")
	owner.Track("plain")
	owner.captureAll()
	reader = owner.asReader()
	reader.grant(nil, []model.TableName{owner.Name("parted"), owner.Name("plain")})
	return owner, reader
}

func TestSwitchesAndWhatLooksLikeThem(t *testing.T) {
	const (
		outOfParted           = "ALTER TABLE parted SWITCH PARTITION 2 TO stage;"
		intoParted            = "ALTER TABLE loaded SWITCH TO parted PARTITION 2;"
		outOfPlain, intoPlain = "ALTER TABLE plain SWITCH TO stage;", "ALTER TABLE loaded SWITCH TO plain;"
		edit, drop            = "UPDATE stage SET n = 1;", "DROP TABLE stage; DROP TABLE loaded;"
		split                 = "ALTER PARTITION FUNCTION tens () SPLIT RANGE (30);"
		backToParted          = "ALTER TABLE stage SWITCH TO parted PARTITION 2;"
		backToPlain, add      = "ALTER TABLE stage SWITCH TO plain;", "ALTER TABLE plain ADD more int;"
		narrow                = "DROP INDEX by_n ON plain; ALTER TABLE plain DROP COLUMN n"
	)
	for name, c := range map[string]struct {
		table, batch string
		// stops is whether it stops an entity that does not rebuild by itself, though the history records no switch.
		stops bool
	}{
		"a partition out":                     {"parted", outOfParted + drop, true},
		"a partition in":                      {"parted", "DELETE parted WHERE id > 10;" + intoParted + drop, true},
		"a partition replaced by as many":     {"parted", outOfParted + intoParted + drop, true},
		"a partition out and back":            {"parted", outOfParted + edit + backToParted, true},
		"a partition out and back, unseen":    {"parted", outOfParted + edit + backToParted + drop, true},
		"a switch into a new partition":       {"parted", "DELETE parted WHERE id > 10;" + split + intoParted, true},
		"a switch out, then a merge":          {"parted", outOfParted + "ALTER PARTITION FUNCTION tens () MERGE RANGE (20)", true},
		"a table out":                         {"plain", outOfPlain + drop, true},
		"a table in":                          {"plain", "DELETE plain;" + intoPlain + drop, true},
		"a table replaced by as many":         {"plain", outOfPlain + intoPlain + drop, true},
		"a table out and back":                {"plain", outOfPlain + edit + backToPlain, true},
		"a table out and back, unseen":        {"plain", outOfPlain + edit + backToPlain + drop, true},
		"a table out and back, both wider":    {"plain", outOfPlain + edit + backToPlain + add + "ALTER TABLE stage ADD more int", false},
		"a table out and back, then wider":    {"plain", outOfPlain + edit + backToPlain + add, false},
		"a table out and back, then narrower": {"plain", outOfPlain + edit + backToPlain + narrow, false},
		"a table out, then rebuilt":           {"plain", outOfPlain + "ALTER INDEX ALL ON plain REBUILD", true},
		"a table replaced, then rebuilt":      {"plain", outOfPlain + intoPlain + drop + "ALTER INDEX ALL ON plain REBUILD", true},
		"the clustered index rebuilt":         {"plain", "ALTER INDEX ALL ON plain REBUILD", true},
		"the clustered index reorganized":     {"plain", "ALTER INDEX pk ON plain REORGANIZE", true},
		"another index rebuilt":               {"plain", "ALTER INDEX by_n ON plain REBUILD", true},
		"an index and a column added":         {"plain", "CREATE INDEX again ON plain (n); ALTER TABLE plain ADD more int", false},
		"columns that are called like it":     {"plain", "ALTER TABLE plain ADD switch int, light_switch int, photo int", false},
		"a column widened":                    {"plain", "DROP INDEX by_n ON plain; ALTER TABLE plain ALTER COLUMN n bigint NULL", false},
		"a column dropped":                    {"plain", narrow, false},
		"a switch of another table":           {"plain", outOfParted, false},
		"ordinary writes to the partitions":   {"parted", "DELETE parted WHERE id > 10; INSERT parted VALUES (25, 1)", false},
	} {
		for _, recorded := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/recorded=", recorded), func(t *testing.T) {
				t.Parallel()
				owner, f := withPartitions(t, byCDC)
				if recorded {
					f.db.Server.RecordSwitches()
				}
				stops := c.stops || recorded && strings.Contains(c.batch, "ALTER TABLE "+c.table+" SWITCH")
				f.judges(owner.Track(c.table, "id"), c.batch, stops || strings.Contains(c.batch, "ALTER TABLE "+c.table), stops)
			})
		}
	}
}

// judges runs a batch under a running entity, a stopped one, a feed, and one that does not rebuild by itself.
func (f fixture) judges(tracked query.Tracked, batch string, swept, stops bool) {
	f.T.Helper()
	running := f.Subscribe("running", tracked)
	stopped := f.Subscribe("stopped", tracked)
	feed := f.Subscribe("feed", tracked)
	feed.Subscription.StopsAtGap = true
	feed.Subscription.WriteOnly = true
	manual := f.Subscribe("manual", tracked)
	manual.Subscription.StopsAtGap = true
	running.Drain()
	f.db.Server.AdvanceClock(time.Second)
	f.Exec(batch)
	f.db.Server.AdvanceClock(time.Second)
	running.Drain() // This waits for the capture job, which may record a switch.
	if stops {
		manual.Gap(model.RebuildRequired)
		manual = f.Subscribe("again", tracked)
	}
	for r, sweeps := range map[*sourcetest.Follower]bool{running: swept, stopped: swept, feed: swept, manual: swept && !stops} {
		r.Drain()
		f.Equal("a sweep of "+r.Subscription.EntityID, r.Doubts > 0, sweeps)
		r.Close()
		r.Doubts = 0
		r.Drain()
		f.Equal("sweeps once it is opened again", r.Doubts, 0)
	}
}

func TestNoChangeOfColumnsHidesRows(t *testing.T) {
	for name, batch := range map[string]string{
		"a switch": "ALTER TABLE plain SWITCH TO stage; UPDATE stage SET n = 1; ALTER TABLE stage SWITCH TO plain;" +
			"DROP TABLE stage; ALTER TABLE plain ADD more int",
		"a type changed back": "DROP INDEX by_n ON plain; ALTER TABLE plain ALTER COLUMN n smallint NULL;" +
			"ALTER TABLE plain ALTER COLUMN n int NULL; ALTER TABLE plain ADD more int",
	} {
		t.Run(name, func(t *testing.T) {
			owner, f := withPartitions(t, byCDC)
			f.judges(owner.Track("plain", "id"), batch, true, false)
		})
	}
}

// The catalog shows only the new column, and the capture job records the switch a while later.
func TestASwitchThatIsRecordedLateIsDoubtedOnce(t *testing.T) {
	owner, f := withPartitions(t, byCDC)
	f.db.Server.RecordSwitches()
	r := f.Subscribe("e", owner.Track("plain", "id"))
	r.Subscription.StopsAtGap = true
	r.Subscription.WriteOnly = true
	f.db.Server.AdvanceClock(time.Second)
	f.Exec("EXEC sys.sp_cdc_stop_job")
	f.Exec("ALTER TABLE plain SWITCH TO stage; UPDATE stage SET n = 1; ALTER TABLE stage SWITCH TO plain;" +
		"DROP TABLE stage; ALTER TABLE plain ADD more int")
	f.Must(r.Open())
	_, _, err := r.Next(t.Context())
	f.Must(err)
	f.Equal("sweeps before it is recorded", r.Doubts, 1)
	r.Close()
	f.Exec("EXEC sys.sp_cdc_start_job")
	r.Drain()
	f.Equal("sweeps", r.Doubts, 1)
}

func TestChangeTrackingRulesASwitchOutWhileItStaysOn(t *testing.T) {
	const (
		write      = "INSERT plain VALUES (13, 1);"
		rebuild    = "ALTER INDEX ALL ON plain REBUILD; ALTER INDEX pk ON plain REORGANIZE"
		outAndBack = "ALTER TABLE plain DISABLE CHANGE_TRACKING; ALTER TABLE plain SWITCH TO stage; UPDATE stage SET n = 1;" +
			"ALTER TABLE stage SWITCH TO plain; DROP TABLE stage; ALTER TABLE plain ENABLE CHANGE_TRACKING"
	)
	for name, c := range map[string]struct {
		before, batch    string
		asOwner, doubted bool
	}{
		"maintenance":                          {write, rebuild, false, false},
		"maintenance, as the owner":            {"", rebuild, true, false},
		"a switch":                             {write, outAndBack, false, true},
		"a switch with no write":               {"", outAndBack, false, true},
		"a switch with no write, as the owner": {"", outAndBack, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner, f := withPartitions(t, byCDC)
			f.Exec("ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON")
			f.Exec("ALTER TABLE plain ENABLE CHANGE_TRACKING;" + c.before)
			if c.asOwner {
				f = owner
			}
			f.judges(owner.Track("plain", "id"), c.batch, c.doubted, c.doubted)
		})
	}
}

// A switch is no commit of the log, so the position is already where the mark is.
func TestAMarkIsNotReachedPastASwitch(t *testing.T) {
	owner, f := withPartitions(t, byCDC)
	r := f.Subscribe("e", owner.Track("parted", "id"))
	r.Drain()
	f.Exec("ALTER TABLE parted SWITCH PARTITION 2 TO stage")
	mark, err := r.Log.Mark(t.Context())
	f.Must(err)
	f.Equal("reached", r.Log.Reached(r.At, mark), false)

	// The caller has yet to ask for the sweep when Next returns.
	_, window, err := r.Next(t.Context())
	f.Must(err)
	f.Equal("a doubt, and reached", []bool{window.Doubt != nil, r.Log.Reached(r.At, mark)}, []bool{true, false})
}

// A sweep would never end if each switch began it again, so the log has to go on.
func TestChangesAroundASwitchAreStillGiven(t *testing.T) {
	owner, f := withPartitions(t, byCDC)
	r := f.Subscribe("e", owner.Track("parted", "id"))
	f.Exec(insert("parted", 1, 1), "ALTER TABLE parted SWITCH PARTITION 2 TO stage", insert("parted", 2, 2))
	f.Equal("changes", after(r.Drain()), []string{"1", "2"})
	f.Equal("sweeps", r.Doubts, 1)
}

func TestATableThatForbidsSwitchesIsNeverRebuiltForThem(t *testing.T) {
	owner, f := withPartitions(t, byCDC)
	owner.disable("parted")
	f.Exec("EXEC sys.sp_cdc_enable_table 'dbo', 'parted', @role_name = NULL, @allow_partition_switch = 0")
	f.grant(nil, []model.TableName{owner.Name("parted")})
	r := f.Subscribe("e", owner.Track("parted", "id"))
	f.Exec("ALTER INDEX ALL ON parted REBUILD", "ALTER PARTITION FUNCTION tens () SPLIT RANGE (11)", insert("parted", 1, 1))
	f.Equal("changes", after(r.Drain()), []string{"1"})
	f.Equal("sweeps", r.Doubts, 0)
}

func TestPartitionsUnderTracking(t *testing.T) {
	owner, f := withPartitions(t, byTracking)
	tracked := owner.Track("parted", "id")
	r := f.Subscribe("e", tracked)
	f.Exec(insert("parted", 1, 1))
	r.Drain()
	f.Exec("ALTER INDEX ALL ON parted REBUILD", "ALTER PARTITION FUNCTION tens () SPLIT RANGE (5)",
		"ALTER PARTITION FUNCTION tens () MERGE RANGE (5)")
	f.Equal("changes of maintenance", r.Drain(), []sourcetest.Change{})

	// The server refuses a switch while the table is tracked.
	f.Exec("ALTER TABLE parted DISABLE CHANGE_TRACKING", "ALTER TABLE parted SWITCH PARTITION 2 TO stage",
		"ALTER TABLE parted ENABLE CHANGE_TRACKING")
	r.Gap(model.RebuildRequired)

	r = f.Subscribe("e", tracked)
	f.Exec("TRUNCATE TABLE parted WITH (PARTITIONS (1))")
	r.Gap(model.RebuildRequired)
}

func TestAPositionOfFormat1(t *testing.T) {
	// As the first release wrote it. The ids and times are those of this test's database.
	const stored = `{"v":1,"type":"sqlserver-cdc","commit":"%s","time":"%s","fork":"%s",` +
		`"pins":{"[dbo].[parted]":{"table":%d,"store":%d,"began":%d}}}`
	owner, f := withPartitions(t, byCDC)
	tracked := owner.Track("parted", "id")
	r := f.Subscribe("e", tracked)
	late := f.Subscribe("late", tracked)
	var p struct {
		Commit, Time, Fork string
		Tables             map[string]struct{ Table, Store, Began int64 } `json:"pins"`
	}
	f.Must(json.Unmarshal([]byte(r.At), &p))
	id := p.Tables["[dbo].[parted]"]
	r.At = source.Position(fmt.Sprintf(stored, p.Commit, p.Time, p.Fork, id.Table, id.Store, id.Began))
	late.At = r.At

	f.Exec(insert("parted", 1, 1))
	f.Equal("changes", after(r.Drain()), []string{"1"})
	f.Equal("sweeps for the upgrade", r.Doubts, 0)
	f.db.Server.AdvanceClock(time.Second)
	f.Exec("ALTER TABLE parted SWITCH PARTITION 2 TO stage")
	r.Drain()
	late.Drain()
	f.Equal("sweeps", []int{r.Doubts, late.Doubts}, []int{1, 1})
}
