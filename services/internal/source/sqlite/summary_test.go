package sqlite

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

// doubts reads all that has been committed, from a log that is opened anew, and reports whether a window had a doubt.
func (f *file) doubts(r *sourcetest.Follower) (doubted bool) {
	f.T.Helper()
	r.Close()
	f.Must(r.Open())
	mark, err := r.Log.Mark(f.T.Context())
	f.Must(err)
	for !r.Log.Reached(r.At, mark) {
		_, window, err := r.Next(f.T.Context())
		f.Must(err)
		doubted = doubted || window.Doubt != nil
	}
	return doubted
}

func TestOnlyWhatWasDoneAndUndoneIsDoubted(t *testing.T) {
	const undone = "CREATE UNIQUE INDEX brief ON t (a); DROP INDEX brief"
	for name, change := range map[string]string{
		"nothing":          "SELECT 1",
		"columns":          "ALTER TABLE t ADD c; ALTER TABLE t ADD d; ALTER TABLE other ADD e; ALTER TABLE other ADD f",
		"indexes":          "CREATE INDEX i ON t (a); CREATE INDEX j ON t (b); DROP INDEX by_x",
		"tables":           "CREATE TABLE u (id INTEGER PRIMARY KEY AUTOINCREMENT, v UNIQUE); CREATE TABLE w (id); CREATE INDEX i ON w (id)",
		"a dropped table":  "DROP VIEW v; DROP TABLE other",
		"a renamed table":  "ALTER TABLE other RENAME TO another",
		"a renamed column": "ALTER TABLE other RENAME x TO y",
		"a redefined view": "DROP VIEW v; CREATE VIEW v AS SELECT 2",
		"statistics":       "ANALYZE",
	} {
		t.Run(name, func(t *testing.T) {
			for ending, want := range map[string]bool{"VACUUM": false, undone: true} {
				f := newFile(t, "wal", things, "CREATE TABLE other (x); CREATE INDEX by_x ON other (x); CREATE VIEW v AS SELECT x FROM other")
				r := f.Subscribe("e", f.Track("t", "id"))
				f.Exec(change, ending)
				f.Equal("a doubt after "+ending, f.doubts(r), want)
				f.Exec("INSERT INTO t (id) VALUES (1)")
				f.Equal("a second doubt", f.doubts(r), false)
			}
		})
	}
}

func TestOtherEntitiesRaiseNoDoubt(t *testing.T) {
	f := newFile(t, "wal", things, "CREATE TABLE other (x)")
	r := f.Subscribe("e", f.Track("t", "id"))
	for _, tracked := range [][]string{{"t", "a", "b"}, {"other", "x"}} {
		f.Subscribe("passing", f.Track(tracked[0], tracked[1:]...))
		f.Must(f.Source.Unsubscribe(t.Context(), "passingreader"))
	}
	f.Equal("a doubt", f.doubts(r), false)
}

func TestAPositionWithoutASchemaRaisesNoDoubt(t *testing.T) {
	f := newFile(t, "wal", things)
	r := f.Subscribe("e", f.Track("t", "id"))
	r.At = f.releasePosition()
	f.Exec("VACUUM", "VACUUM")
	f.Equal("a doubt", f.doubts(r), false)
}

func TestOurTriggersRunFirst(t *testing.T) {
	f := newFile(t, "wal", things, "CREATE TABLE audit (id UNIQUE)", "INSERT INTO audit VALUES (1)")
	r := f.Subscribe("e", f.Track("t", "id"))
	f.Exec("CREATE TRIGGER audited AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (NEW.id); END")
	f.Equal("a doubt", f.doubts(r), false)
	f.Exec("VACUUM")
	f.Equal("the statement fails", transaction(f.app, "INSERT OR FAIL INTO t (id) VALUES (1)") != nil, true)
	f.Equal("rows that it leaves", f.count("t"), 1)
	f.Equal("changes", len(r.Drain()), 1)
}

func TestALargeSchemaIsNotRepeatedInEveryPosition(t *testing.T) {
	f := newFile(t, "wal", append(manyTables(100), things)...)
	r := f.Subscribe("e", f.Track("t", "id"))
	restart := func() { r = sourcetest.New(t, f.Database).Reader("ereader").Adopt(r.Subscription, r.At) }
	for i := range 2 {
		r.Close()
		f.Exec(fmt.Sprintf("ALTER TABLE t%[1]d ADD c; ALTER TABLE t%[1]d ADD d; CREATE TABLE u%[1]d (id)", i))
		restart()
		f.Equal("a doubt after visible changes", f.doubts(r), false)
		f.Equal(fmt.Sprintf("the position of %d bytes is short", len(r.At)), len(r.At) < 200, true)
	}
	r.Close()
	f.Exec("ALTER TABLE t5 ADD c", "CREATE UNIQUE INDEX brief ON t (a); DROP INDEX brief")
	restart()
	f.Equal("a doubt after a change that was undone", f.doubts(r), true)

	r.Close()
	f.Exec("DELETE FROM rootstream_layouts WHERE id < 0", "ALTER TABLE t6 ADD c; ALTER TABLE t6 ADD d")
	restart()
	f.Equal("a doubt when the earlier schema is not known", f.doubts(r), true)
}
