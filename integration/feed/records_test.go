package feed_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/integration/rig"
)

// items runs a feed of a table with the rows 1 and 2.
func items(t *testing.T, options rig.Options, source *rig.Source) (*rig.Pipeline, *rig.Entity) {
	t.Helper()
	source.Exec("CREATE TABLE items (id INT PRIMARY KEY, name NVARCHAR(20))", "INSERT INTO items VALUES (1, 'Kettle'), (2, 'Pot')")
	p := toFeed(t, options, source, table("items", "id"))
	p.Apply()
	p.Converge()
	return p, p.Entities[0]
}

func version(source *rig.Source) string {
	return fmt.Sprint(source.Count("SELECT CHANGE_TRACKING_CURRENT_VERSION()"))
}

func TestMetadata(t *testing.T) {
	t.Parallel()
	p, e := items(t, rig.Options{AckWait: rig.Calm}, rig.ChangeTracking(t))
	seen := 0
	expect := func(what string, want ...string) {
		t.Helper()
		p.Converge()
		c := consume(t, p.Deployment, e)
		for i := range want {
			want[i] = strings.Replace(want[i], "now", version(p.Source), 1)
		}
		// Change Tracking may give a row in two windows, the first of them with an earlier position.
		got := c.history(seen)
		equal(t, what, got[max(len(got)-len(want), 0):], want)
		seen = len(c.records)
	}
	expect("the snapshot", "UPSERT 1 at now copied", "UPSERT 2 at now copied")
	p.Source.Exec("INSERT items VALUES (3, 'Pan')")
	expect("an insert", "UPSERT 3 at now")
	p.Source.Exec("UPDATE items SET name = NULL WHERE id = 1")
	expect("an update", "UPSERT 1 at now")
	p.Source.Exec("UPDATE items SET id = 0 WHERE id = 2")
	expect("a change of key", "DELETE 2 at now", "UPSERT 0 at now")
	p.Source.Exec("DELETE items WHERE id = 3")
	expect("a delete", "DELETE 3 at now")
	p.Run("start", p.Of(e), "--snapshot")
	expect("a second snapshot", "UPSERT 0 at now copied", "UPSERT 1 at now copied")
	equal(t, "records", seen, 9)
}

func TestAFullStreamHoldsTheFeedBackAndARecheckKeepsItsPosition(t *testing.T) {
	t.Parallel()
	p, e := items(t, rig.Options{Processes: oneProcess}, rig.ChangeTracking(t))
	limit := func(full bool) {
		js := p.JetStream()
		defer js.Conn().Close()
		stream, err := js.Stream(t.Context(), feedStream)
		rig.Must(t, err)
		info := stream.CachedInfo()
		info.Config.MaxBytes = -1
		if full {
			info.Config.MaxBytes = int64(info.State.Bytes) + 1
		}
		_, err = js.UpdateStream(t.Context(), info.Config)
		rig.Must(t, err)
	}
	limit(true)
	rig.Must(t, p.Source.Commit("DELETE items WHERE id = 1", "INSERT items VALUES (3, 'Pan')"))
	p.Await(e, "DEGRADED", "TARGET_UNAVAILABLE")
	p.Processes[0].Kill()
	p.Processes[0].Start()
	limit(false)
	p.Converge()

	if p.Processes[0].Metric("rootstream_rechecks_total") == 0 {
		t.Error("the batch that was delivered again had no recheck")
	}
	at := " at " + version(p.Source)
	live := slices.DeleteFunc(consume(t, p.Deployment, e).history(0), func(line string) bool { return !strings.HasSuffix(line, at) })
	if len(live) < 4 {
		t.Errorf("the batch and its recheck gave %q", live)
	}
	slices.Sort(live)
	equal(t, "the records", slices.Compact(live), []string{"DELETE 1" + at, "UPSERT 3" + at})
}

func TestTheDDLRecordHasSnowflakesTypes(t *testing.T) {
	t.Parallel()
	source, e := rig.ChangeTracking(t), table("kinds", "id")
	source.Exec(`CREATE TABLE kinds (id BIGINT PRIMARY KEY, yes BIT NOT NULL, price DECIMAL(12,3), cash MONEY, ratio FLOAT, raw VARBINARY(4),
		day DATE, clock TIME(3), seen DATETIME2(6), zoned DATETIMEOFFSET(2), uid UNIQUEIDENTIFIER, note NVARCHAR(MAX))`,
		`INSERT kinds VALUES (9007199254740993, 1, 1.250, 2.5, 0.25, 0x0102, '2024-02-29', '13:05:00.25', '2024-02-29T13:05:00.25',
		'2024-02-29T13:05:00.25+01:00', '6f9619ff-8b86-d011-b42d-00c04fc964ff', N'Zoë')`)
	p := toFeed(t, rig.Options{}, source, e)
	p.Apply()
	p.Wait()
	c := consume(t, p.Deployment, e)
	var got []string
	for _, column := range c.shapes[0].Columns {
		kind := column.Type
		if column.Precision != nil {
			kind += fmt.Sprint(" p", *column.Precision)
		}
		if column.Scale != nil {
			kind += fmt.Sprint(" s", *column.Scale)
		}
		if !column.Nullable {
			kind += " required"
		}
		got = append(got, kind+": "+string(c.rows["9007199254740993"][column.Name]))
	}
	equal(t, "types and values", got, []string{
		"NUMBER p19 s0 required: 9007199254740993",
		"BOOLEAN required: true",
		"NUMBER p12 s3: 1.25",
		"NUMBER p19 s4: 2.5",
		"FLOAT: 0.25",
		`BINARY: "AQI="`,
		`DATE: "2024-02-29"`,
		`TIME s3: "13:05:00.25"`,
		`TIMESTAMP_NTZ s6: "2024-02-29T13:05:00.25"`,
		`TIMESTAMP_TZ s2: "2024-02-29T13:05:00.25+01:00"`,
		`TEXT: "6F9619FF-8B86-D011-B42D-00C04FC964FF"`, `TEXT: "Zoë"`,
	})
}

// overhear gives a function that lists all that has been published on a subject of the
// deployment's NATS since, with Rootstream's own messages unpacked.
func overhear(t *testing.T, d *rig.Deployment, subject string) func() []*nats.Msg {
	conn := d.JetStream().Conn()
	t.Cleanup(conn.Close)
	subscription, err := conn.SubscribeSync(subject)
	rig.Must(t, err)
	rig.Must(t, subscription.SetPendingLimits(-1, -1))
	rig.Must(t, conn.FlushTimeout(rig.Patience))
	return func() []*nats.Msg {
		rig.Must(t, conn.FlushTimeout(rig.Patience))
		pending, _, err := subscription.Pending()
		rig.Must(t, err)
		heard := make([]*nats.Msg, pending)
		for i := range heard {
			heard[i], err = subscription.NextMsg(rig.Patience)
			rig.Must(t, err)
			if data := heard[i].Data; len(data) > 5 && bytes.HasPrefix(data, []byte("RS")) && data[4] == 1 {
				heard[i].Data, err = s2.Decode(nil, data[5:])
				rig.Must(t, err)
			}
		}
		return heard
	}
}

func TestAnExcludedColumnNeverReachesNATS(t *testing.T) {
	t.Parallel()
	const kept, secret = "kept-value", "hidden-value"
	for name, create := range map[string]func(testing.TB) *rig.Source{rig.TypeCT: rig.ChangeTracking, rig.TypeCDC: rig.SQLServer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, e := create(t), table("people", "id")
			source.Exec("CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(40), card VARCHAR(40), tax_no VARCHAR(40))")
			source.Exec(rig.Inserts("people", 300, func(n int) string {
				return fmt.Sprintf("%d, '%s %[1]d', '%[3]s', '%[3]s'", n, kept, secret)
			})...)
			e.Root.Query = "SELECT id, name FROM people"
			e.Settings = rig.Settings{"columnFilter": rig.Settings{"exclude": []string{"id", "CARD", "tax_*"}}}
			p := toFeed(t, rig.Options{}, source, e)
			heard := overhear(t, p.Deployment, ">")
			p.Apply()
			p.Converge()
			source.Exec("UPDATE people SET card = card + '!', name = name + '!'", "DELETE people WHERE id < 9",
				"ALTER TABLE people ADD tax_class VARCHAR(40), town VARCHAR(40)", "UPDATE people SET town = 'Oslo', tax_class = '"+secret+"'")
			e.Root.Query = "SELECT id, name, town FROM people"
			p.Converge()

			var inDocuments, inStore bool
			for _, msg := range heard() {
				if bytes.Contains(msg.Data, []byte(secret)) {
					t.Fatalf("an excluded value was published on %s", msg.Subject)
				}
				inDocuments = inDocuments || strings.Contains(msg.Subject, ".docs.") && bytes.Count(msg.Data, []byte(kept)) > 100
			}
			p.Processes[0].Stop()
			rig.Must(t, filepath.WalkDir(p.DataDir(), func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.Type().IsRegular() {
					return err
				}
				data, err := os.ReadFile(path)
				inStore = inStore || bytes.Contains(data, []byte(kept))
				if bytes.Contains(data, []byte(secret)) {
					t.Errorf("an excluded value is in %s", path)
				}
				return err
			}))
			equal(t, "a kept value is found in the lanes and on disk", []bool{inDocuments, inStore}, []bool{true, true})
		})
	}
}

func TestWhatAFeedRefuses(t *testing.T) {
	t.Parallel()
	p, e := items(t, rig.Options{}, rig.ChangeTracking(t).LoadShop(1))
	refused := func(args ...string) {
		t.Helper()
		if result := p.Try(args...); result.Status != 1 || !strings.Contains(result.Out+result.Err, "UNSUPPORTED_BY_CONNECTOR") {
			t.Errorf("%s: %+v", args[0], result)
		}
	}
	refused("verify", p.Of(e))
	refused("reconcile", p.Of(e), "--yes")
	refused("get", p.Of(e), "1")
	e.Options = rig.Settings{"reconcileEveryMinutes": 5}
	refused("apply", "-f", p.File())
	e.Options, p.Entities = nil, append(p.Entities, rig.Orders())
	refused("apply", "-f", p.File())
}

func TestAFeedHasNoDeleteGuard(t *testing.T) {
	t.Parallel()
	p, e := items(t, rig.Options{}, rig.ChangeTracking(t))
	e.Options = rig.Settings{"maxDeletesPerWindow": 1}
	p.Apply()
	p.Source.Exec("DELETE items")
	p.Converge()
}
