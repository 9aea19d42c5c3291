package sqlite

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

// Each case has rows tagged 1 and 2, and a write that removes row 1 without deleting it.
var replacements = []struct{ name, schema, write string }{
	{"primary key", "CREATE TABLE t (tag, id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1, 1), (2, 2)", "REPLACE INTO t VALUES (3, 1)"},
	{"row id", "CREATE TABLE t (tag); INSERT INTO t VALUES (1), (2)", "UPDATE OR REPLACE t SET rowid = 1 WHERE tag = 2"},
	{"shadowed row id", "CREATE TABLE t (tag, rowid); INSERT INTO t VALUES (1, 0), (2, 0)", "REPLACE INTO t (tag, oid) VALUES (3, 1)"},
	{"without row id", "CREATE TABLE t (tag, a, b, PRIMARY KEY (a, b)) WITHOUT ROWID; INSERT INTO t VALUES (1, 1, 1), (2, 1, 2)",
		"UPDATE OR REPLACE t SET b = 1 WHERE tag = 2"},
	{"the constraint's own clause", "CREATE TABLE t (tag, u INT UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES (1, 1), (2, 2)",
		"INSERT INTO t VALUES (3, '1')"},
	{"the index's collation", "CREATE TABLE t (tag, u); CREATE UNIQUE INDEX i ON t (u COLLATE NOCASE DESC); " +
		"INSERT INTO t VALUES (1, 'a'), (2, 'b')", "REPLACE INTO t VALUES (3, 'A')"},
	{"expression", `CREATE TABLE t (tag, "e (mail)", n); CREATE UNIQUE INDEX "i(" ON t (n, /* ) */ replace(lower([e (mail)]), ',', ` +
		`')') ASC); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1)`, `UPDATE OR REPLACE t SET "e (mail)" = 'A' WHERE tag = 2`},
	{"partial", "CREATE TABLE t (tag, u, live); CREATE UNIQUE INDEX i ON t (u) WHERE t.live = 1 -- a comment\n; " +
		"INSERT INTO t VALUES (1, 7, 1), (2, 7, 0)", "UPDATE OR REPLACE t SET live = 1 WHERE tag = 2"},
	{"default in place of NULL", "CREATE TABLE t (tag, u NOT NULL DEFAULT 'x', w NOT NULL DEFAULT word, UNIQUE (u, w)); " +
		"INSERT INTO t VALUES (1, 'x', 'word'), (2, 'y', 'y')", "REPLACE INTO t VALUES (3, NULL, NULL)"},
	{"generated column", "CREATE TABLE t (tag, a, b, g AS (a + b) UNIQUE); INSERT INTO t VALUES (1, 1, 2), (2, 5, 1)",
		"UPDATE OR REPLACE t SET a = 2 WHERE tag = 2"},
}

func TestRowsThatReplaceRemovesAreLogged(t *testing.T) {
	writers := map[string]func(*file, string){
		"this SQLite": func(f *file, statement string) { f.Exec(statement) },
		"the system's SQLite": func(f *file, statement string) {
			shell, err := exec.LookPath("sqlite3")
			if err != nil && os.Getenv("CI") != "true" {
				f.T.Skip("sqlite3 is not installed")
			}
			command := exec.Command(shell, "-cmd", ".timeout 60000", f.path, "PRAGMA trusted_schema = 0; "+statement)
			if out, err := command.CombinedOutput(); err != nil {
				f.T.Fatalf("%v: %s", err, out)
			}
		},
	}
	for writer, write := range writers {
		for _, test := range replacements {
			t.Run(writer+"/"+test.name, func(t *testing.T) {
				f := newFile(t, "wal", test.schema)
				r := f.Subscribe("e", f.Track("t", "tag"))
				write(f, "UPDATE t SET tag = tag")
				write(f, test.write)
				f.Equal("row 1 is left", f.count("t WHERE tag = 1"), 0)
				deletes := slices.DeleteFunc(r.Drain(), func(c sourcetest.Change) bool { return c.Op != source.Delete })
				removed, _ := sourcetest.Images(deletes, 0)
				f.Equal("logged as deleted", removed, []string{"1"})
			})
		}
	}
}

func TestChangedColumnsAreExact(t *testing.T) {
	f := newFile(t, "delete", `CREATE TABLE "it's" (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, v, twice AS (v * 2))`,
		`INSERT INTO "it's" VALUES (1, 'abc', 1)`)
	r := f.Subscribe("e", f.Track("it's", "id", "twice"))
	for _, test := range []struct {
		set, before, after string
		changed            []string
	}{
		{"name = 'ABC'", "1,2", "1,2", []string{"name"}},
		{"name = name, v = v", "1,2", "1,2", nil},
		{"v = 1.0", "1,2", "1,2", []string{"v", "twice"}},
		{"name = CAST(name AS BLOB)", "1,2", "1,2", []string{"name"}},
		{"v = NULL", "1,2", "1,null", []string{"v", "twice"}},
	} {
		f.Exec(`UPDATE "it's" SET ` + test.set)
		f.Equal(test.set, r.Drain(), []sourcetest.Change{{Op: source.Update, Before: test.before, After: test.after, Changed: test.changed}})
	}
}

func TestWideTable(t *testing.T) {
	var columns []string
	for i := range 1500 {
		columns = append(columns, fmt.Sprint("c", i))
	}
	f := newFile(t, "wal", "CREATE TABLE t ("+strings.Join(columns, ",")+")", "INSERT INTO t (c0) VALUES (1)")
	f.Must(f.Source.Enable(t.Context(), []model.TableName{{Name: "t"}}))
	r := f.Subscribe("e", query.Tracked{Name: f.Name("t"), Watch: columns})
	f.Exec("UPDATE t SET c1499 = 1")
	f.Equal("changes", r.Drain(), []sourcetest.Change{{Op: source.Update, Changed: []string{"c1499"}}})
}

const things = "CREATE TABLE t (id INTEGER PRIMARY KEY, a, b)"

func TestApplicationCanAlterWhatNoEntityReads(t *testing.T) {
	f := newFile(t, "wal", things, "CREATE UNIQUE INDEX i ON t (b)")
	tracked := f.Track("t", "id")
	tracked.Watch = []string{"id", "a"}
	r := f.Subscribe("e", tracked)
	r.Drain()
	f.Exec("ALTER TABLE t ADD c", "ALTER TABLE t RENAME c TO d", "ALTER TABLE t DROP d", "CREATE INDEX plain ON t (id, a)",
		"DROP INDEX plain", "DROP INDEX i", "VACUUM")
	r.Drain()
	f.Exec("ALTER TABLE t DROP b")

	r.Close()
	r.Subscription.Tables[0].Watch = []string{"id"}
	r.Drain()
	f.Exec("ALTER TABLE t DROP a", "INSERT INTO t VALUES (1)")
	f.Equal("changes", r.Drain(), []sourcetest.Change{{Op: source.Insert, After: "1"}})
}

func TestUnloggedChangesAreAGap(t *testing.T) {
	for name, statement := range map[string]string{
		"dropped trigger":  "DROP TRIGGER rootstream_delete_t",
		"altered trigger":  "DROP TRIGGER rootstream_insert_t; CREATE TRIGGER rootstream_insert_t AFTER INSERT ON t BEGIN SELECT 1; END",
		"new unique index": "CREATE UNIQUE INDEX i ON t (a)",
		"recreated table":  "DROP TABLE t; " + things,
		"swapped table":    "ALTER TABLE t RENAME TO old; " + things,
		"swapped columns":  "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b",
		"dropped tables":   "DROP TABLE rootstream_subscribers",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFile(t, "wal", things)
			running, stopped := f.Subscribe("running", f.Track("t", "id")), f.Subscribe("stopped", f.Track("t", "id"))
			running.Drain()
			f.Exec(statement)
			_, _, err := running.Next(t.Context())
			f.Eventually("Next fails", func() bool {
				if err == nil {
					_, _, err = running.Next(t.Context())
				}
				return err != nil
			})
			f.Fails(err, model.RebuildRequired, true)
			running.Gap(model.RebuildRequired)

			running = f.Subscribe("running", f.Track("t", "id"))
			f.Exec("INSERT INTO t (id) VALUES (5)")
			f.Equal("changes after a new start", running.Drain(), []sourcetest.Change{{Op: source.Insert, After: "5"}})
			stopped.Gap(model.RebuildRequired)
		})
	}
}

func TestDroppedLogIsMadeAgain(t *testing.T) {
	f := newFile(t, "wal", things)
	r := f.Subscribe("e", f.Track("t", "id"))
	f.Exec("DROP TABLE rootstream_log")
	r.Gap(model.RebuildRequired)
	r = f.Subscribe("e", f.Track("t", "id"))
	f.Equal("rows in the new log", f.count("rootstream_log"), 1)
	f.Exec("INSERT INTO t (id) VALUES (5)")
	f.Equal("changes", r.Drain(), []sourcetest.Change{{Op: source.Insert, After: "5"}})
}

func TestRestoredFileIsAGap(t *testing.T) {
	for name, restore := range map[string]func(copied, path string) error{
		"renamed over it": os.Rename,
		"copied over it": func(copied, path string) error {
			content, err := os.ReadFile(copied)
			if err != nil {
				return err
			}
			return os.WriteFile(path, content, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFile(t, "delete", things)
			r := f.Subscribe("e", f.Track("t", "id"))
			copied := f.path + ".copy"
			f.Exec("VACUUM INTO "+literal(copied), "INSERT INTO t (id) VALUES (1)")
			_, err := r.TryWindows()
			f.Must(err)
			// The copy's log grows past the position, so only the stamps differ.
			other := application(t, copied, "delete")
			f.Must(transaction(other, "INSERT INTO t (id) VALUES (2), (3)"))
			f.Must(other.Close())
			f.Must(restore(copied, f.path))
			r.Gap(model.RebuildRequired)
		})
	}
}

func TestAMarkIsNotReachedInAnOlderCopy(t *testing.T) {
	f := newFile(t, "delete", things)
	r := f.Subscribe("e", f.Track("t", "id"))
	copied := f.path + ".copy"
	f.Exec("VACUUM INTO "+literal(copied), "INSERT INTO t (id) VALUES (1)")
	r.Drain()
	f.Must(os.Rename(copied, f.path))
	_, err := r.Log.Mark(t.Context())
	f.Fails(err, model.RebuildRequired, true)
}

func TestLogIsPrunedToTheSlowestEntity(t *testing.T) {
	f := newFile(t, "wal", things)
	tracked := f.Track("t", "id")
	f.Equal("triggers before anybody subscribes", f.count("sqlite_schema WHERE type = 'trigger'"), 0)
	reader := f.Reader("shop")
	quick, slow := reader.Subscribe("quick", tracked), reader.Subscribe("slow", tracked)
	start := slow.At
	f.Exec("INSERT INTO t (id) VALUES (1), (2), (3)")
	quick.Drain()
	f.Eventually("the slow one's position is kept", func() bool { return f.count("rootstream_log") == 4 })
	health, err := f.Source.Health(t.Context(), slow.Subscription, slow.At)
	f.Must(err)
	f.Equal("retained", health.RetainedBytes, int64(3*32))
	health, err = f.Source.Health(t.Context(), quick.Subscription, quick.At)
	f.Must(err)
	f.Equal("retained after the quick one", health.RetainedBytes, int64(0))
	f.Equal("the slow one's changes", len(slow.Drain()), 3)
	f.Eventually("the log is pruned", func() bool { return f.count("rootstream_log") == 1 })

	slow.Close()
	slow.At = start
	slow.Gap(model.RebuildRequired)

	f.Must(f.Source.Unsubscribe(t.Context(), reader.ID))
	f.Exec("INSERT INTO t (id) VALUES (4)")
	f.Equal("triggers and log rows left", []int{f.count("sqlite_schema WHERE type = 'trigger'"), f.count("rootstream_log")}, []int{0, 0})
}

func TestSubscribingNeedsConsent(t *testing.T) {
	f := newFile(t, "wal", things)
	_, err := f.Source.Subscribe(t.Context(), source.Subscription{EntityID: "e", Tables: []query.Tracked{{Name: f.Name("t")}}})
	f.Fails(err, model.CaptureNotEnabled, true)
	f.Must(f.Source.Unsubscribe(t.Context(), "e"))
	f.Equal("objects in the file", f.count("sqlite_schema"), 1)
}

func TestWindowsEndBetweenTransactions(t *testing.T) {
	f := newFile(t, "wal", "CREATE TABLE t (id)")
	r := f.Subscribe("e", f.Track("t"))
	f.Must(r.Open())
	for _, rows := range []int{2000, 3000, source.WindowChanges + 1, 1} {
		f.Exec(fmt.Sprintf("INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n LIMIT %d) SELECT i FROM n", rows))
		_, err := r.Log.Mark(t.Context())
		f.Must(err)
	}
	windows, err := r.TryWindows()
	f.Must(err)
	var sizes []int
	for _, window := range windows {
		sizes = append(sizes, len(window))
	}
	f.Equal("windows", sizes, []int{5000, source.WindowChanges + 1, 1})
}

func TestReadingWaitsForTheApplicationsLock(t *testing.T) {
	f := newFile(t, "delete", things)
	r := f.Subscribe("e", f.Track("t", "id"))
	f.Exec("BEGIN EXCLUSIVE", "INSERT INTO t (id) VALUES (1)")
	opened := make(chan error)
	go func() { opened <- r.Open() }()
	f.Eventually("the source tries to read", func() bool { return f.Source.(*database).readers.Stats().OpenConnections > 0 })
	f.Exec("COMMIT")
	f.Must(<-opened)
	f.Equal("changes", len(r.Drain()), 1)
}
