package sqlite

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

// releasePosition is the end of the log, in the format of the first release.
func (f *file) releasePosition() source.Position {
	var id, stamp int64
	f.Must(f.app.QueryRow("SELECT id, stamp FROM rootstream_log ORDER BY id DESC LIMIT 1").Scan(&id, &stamp))
	return source.Position(fmt.Sprintf(`{"v":1,"id":%d,"stamp":"%d"}`, id, stamp))
}

// subscribeAlone leaves the file as the first release did, where an entity had one row with its needs and its position.
func (f *file) subscribeAlone(entityID string, tables ...query.Tracked) (source.Subscription, source.Position) {
	r := f.Reader("before").Subscribe(entityID, tables...)
	f.Exec("DELETE FROM rootstream_subscribers WHERE entity = 'before/'", fmt.Sprintf(`UPDATE rootstream_subscribers
		SET entity = '%[1]s', confirmed = (SELECT max(id) FROM rootstream_log) WHERE entity = 'before/%[1]s'`, entityID))
	return r.Subscription, f.releasePosition()
}

func (f *file) subscribers() (keys string) {
	f.Must(f.app.QueryRow("SELECT coalesce(group_concat(entity, ' ' ORDER BY entity), '') FROM rootstream_subscribers").Scan(&keys))
	return keys
}

func TestTheReleasesEntitiesAreTakenOverOneByOne(t *testing.T) {
	f := newFile(t, "wal", things, "CREATE TABLE u (id INTEGER PRIMARY KEY)")
	late, lateAt := f.subscribeAlone("late", f.Track("t", "id"), f.Track("u", "id"))
	early, earlyAt := f.subscribeAlone("early", f.Track("t", "id"))
	f.subscribeAlone("deleted", f.Track("u", "id"))
	f.Exec("INSERT INTO t (id) VALUES (1)", "INSERT INTO u VALUES (2)")
	layouts := f.count("rootstream_layouts")

	// This process is killed after it has opened a log, and before its reader has saved the position.
	killed := sourcetest.New(t, f.Database)
	_, err := killed.Reader("shop").Adopt(late, lateAt).TryWindows()
	f.Must(err)
	f.Must(killed.Source.Close())

	reader := sourcetest.New(t, f.Database).Reader("shop")
	first := reader.Adopt(early, earlyAt)
	f.Equal("the first to be taken over", first.Drain(), []sourcetest.Change{{Op: source.Insert, After: "1"}})
	f.Equal("subscribers", f.subscribers(), "deleted late shop/ shop/early")
	f.Must(f.Source.Unsubscribe(t.Context(), "early"))
	f.Must(f.Source.Release(t.Context(), "deleted"))
	f.Eventually("the reader's position is written", func() bool {
		return f.count("rootstream_subscribers WHERE entity = 'shop/' AND confirmed = (SELECT max(id) FROM rootstream_log)") == 1
	})

	second := reader.Adopt(late, lateAt)
	reader.Retain()
	f.Equal("subscribers", f.subscribers(), "shop/ shop/early shop/late")
	f.Exec("INSERT INTO t (id) VALUES (3)")
	f.Equal("the first goes on", first.Drain(), []sourcetest.Change{{Op: source.Insert, After: "3"}})
	f.Equal("the second to be taken over", second.Drain(),
		[]sourcetest.Change{{Op: source.Insert, After: "1"}, {Table: 1, Op: source.Insert, After: "2"}, {Op: source.Insert, After: "3"}})
	f.Equal("doubts, and versions of the triggers", []int{first.Doubts + second.Doubts, f.count("rootstream_layouts")}, []int{0, layouts})
	f.Eventually("the log is pruned", func() bool { return f.count("rootstream_log") == 1 })

	reader.Remove(second)
	f.Equal("triggers of the table that nobody follows", f.count("sqlite_schema WHERE type = 'trigger' AND tbl_name = 'u'"), 0)
}

func TestSubscribingAgainReplacesTheReleasesRow(t *testing.T) {
	f := newFile(t, "wal", things)
	f.subscribeAlone("e", f.Track("t", "id"))
	f.Reader("shop").Subscribe("e", f.Track("t", "id"))
	f.Equal("subscribers", f.subscribers(), "shop/ shop/e")
}

func TestTheScriptForAFileThatCannotBeAskedFreesAReader(t *testing.T) {
	f := newFile(t, "wal", things)
	f.subscribeAlone("old", f.Track("t", "id"))
	f.Reader("shop").Subscribe("e", f.Track("t", "id"))
	f.Reader("shop2").Subscribe("e", f.Track("t", "id"))
	for _, leftover := range f.Source.PossibleLeftovers(source.Departure{Subscribed: []string{"old", "shop"}}) {
		f.Exec(leftover.SQL...)
	}
	f.Equal("subscribers", f.subscribers(), "shop2/ shop2/e")
}
