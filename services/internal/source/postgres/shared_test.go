package postgres

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

const (
	twoTables = "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)"
	shopSlot  = " FROM pg_replication_slots WHERE slot_name = 'rootstream_shop'"
)

func (s *shop) sender() string { return s.ask("SELECT active_pid" + shopSlot) }

func (s *shop) slotNames() string {
	return s.ask("SELECT string_agg(slot_name, ' ' ORDER BY slot_name) FROM pg_replication_slots WHERE database = current_database()")
}

// published lists each publication with its tables.
func (s *shop) published() string {
	return s.ask(`SELECT string_agg(concat_ws(' ', pubname, (SELECT string_agg(prrelid::regclass::text, ' ' ORDER BY prrelid)
		FROM pg_publication_rel WHERE prpubid = p.oid)), ', ' ORDER BY pubname) FROM pg_publication p`)
}

// newRows lists the keys of changes in their order, so that it shows one that is repeated.
func newRows(changes []sourcetest.Change) (keys []string) {
	for _, c := range changes {
		keys = append(keys, c.After)
	}
	return keys
}

func (s *shop) gives(r *sourcetest.Follower, keys ...string) {
	s.T.Helper()
	s.Equal("the changes of "+r.Subscription.EntityID, newRows(r.Drain()), keys)
}

// subscribeLater subscribes beside the test, and returns a function that waits for the outcome.
func (s *shop) subscribeLater(reader *sourcetest.Reader, id string, table query.Tracked) func() *sourcetest.Follower {
	wanted := source.Subscription{ReaderID: reader.ID, EntityID: id, Tables: []query.Tracked{table}}
	var at source.Position
	done := make(chan error, 1)
	go func() {
		var err error
		// A wait for a lock may run out under load.
		for at == "" && !model.IsFatal(err) && s.T.Context().Err() == nil {
			at, err = s.Source.Subscribe(s.T.Context(), wanted)
		}
		done <- err
	}()
	return func() *sourcetest.Follower {
		s.Must(<-done)
		return reader.Adopt(wanted, at)
	}
}

func TestOnlyALogThatHasMissedSomethingRestartsTheStream(t *testing.T) {
	s := newShop(t, twoTables)
	reader := s.Reader("shop")
	a := reader.Subscribe("a", s.Track("a", "id"))
	s.Exec("INSERT INTO a VALUES (1)")
	s.gives(a, "1")
	sender := s.sender()

	b := reader.Subscribe("b", s.Track("b", "id"))
	s.Exec("INSERT INTO a VALUES (2)")
	s.gives(a, "2")
	s.gives(b)
	s.Exec("INSERT INTO b VALUES (1)")
	s.gives(b, "1")
	b.Close()
	s.Exec("INSERT INTO a VALUES (3)")
	s.gives(a, "3")
	s.gives(b)
	s.Equal("the sender after a new log and a reopened one", s.sender(), sender)

	b.Close()
	s.Exec("INSERT INTO b VALUES (2)", "INSERT INTO a VALUES (4)")
	s.gives(a, "4")
	s.Exec("INSERT INTO a VALUES (5)")
	s.gives(b, "2")
	s.gives(a, "5")
	s.Equal("there is another sender", s.sender() != sender, true)
	s.Equal("what the server keeps", []string{s.slotNames(), s.published()}, []string{"rootstream_shop", "rootstream_shop a b"})
}

func TestALogThatIsNotReadHoldsUpNoOtherAndIsNotKeptInMemory(t *testing.T) {
	s := newShop(t, "CREATE TABLE a (id int); ALTER TABLE a REPLICA IDENTITY FULL; CREATE TABLE b (id int PRIMARY KEY)")
	reader := s.Reader("shop")
	unread, b := reader.Subscribe("a", s.Track("a", "id")), reader.Subscribe("b", s.Track("b", "id"))
	s.Must(unread.Open())
	s.gives(b)
	s.Exec(fmt.Sprintf("INSERT INTO a SELECT generate_series(1, %d)", source.WindowChanges), "INSERT INTO a VALUES (0)",
		"INSERT INTO b VALUES (1)")
	s.gives(b, "1")
	s.Equal("commits in memory", len(queued(unread).Commits), 0)

	s.Exec("INSERT INTO b VALUES (2)")
	s.Equal("changes of the unread log", len(unread.Drain()), source.WindowChanges+1)
	s.gives(b, "2")
}

func TestATransactionThatIsTooLargeForAllLogsIsReadInTurns(t *testing.T) {
	const rows = 250
	s := newShop(t, "CREATE TABLE a (id text); ALTER TABLE a REPLICA IDENTITY FULL")
	reader := s.Reader("shop")
	var all []*sourcetest.Follower
	for _, id := range []string{"x", "y", "z"} {
		all = append(all, reader.Subscribe(id, s.Track("a", "id")))
	}
	s.Exec("INSERT INTO a VALUES ('first')")
	for _, r := range all {
		s.Equal("changes at first", len(r.Drain()), 1)
	}
	sender := s.sender()
	s.Exec(fmt.Sprintf("INSERT INTO a SELECT repeat('x', 100000) || n FROM generate_series(1, %d) n", rows))
	counts := make([]int, len(all))
	s.Eventually("every log has the transaction", func() bool {
		for i, r := range all {
			_, err := r.Log.Next(t.Context(), func(*source.Change) { counts[i]++ })
			s.Must(err)
		}
		return slices.Min(counts) > 0
	})
	s.Equal("changes", counts, []int{rows, rows, rows})
	s.Equal("it was read again", s.sender() != sender, true)
}

func TestATransactionThatIsOpenWhileATableIsPublishedEndsBeforeThePosition(t *testing.T) {
	s := newShop(t, twoTables)
	reader := s.Reader("shop")
	a := reader.Subscribe("a", s.Track("a", "id"))
	s.gives(a)
	open, err := s.app.Begin()
	s.Must(err)
	defer func() { _ = open.Rollback() }()
	_, err = open.Exec("INSERT INTO b VALUES (1)")
	s.Must(err)
	subscribed := s.subscribeLater(reader, "b", s.Track("b", "id"))
	s.Eventually("the table is published", func() bool { return s.published() == "rootstream_shop a b" })

	s.Exec("INSERT INTO a VALUES (1)")
	windows, err := a.TryWindows()
	s.Must(err)
	s.Equal("the running entity meanwhile", newRows(slices.Concat(windows...)), []string{"1"})
	_, err = open.Exec("INSERT INTO b VALUES (2)")
	s.Must(err)
	s.Must(open.Commit())

	// Had the position been before the commit, the log would give the second row and not the first.
	b := subscribed()
	s.Exec(append(publication.ForgetTables("rootstream_shop"), "INSERT INTO b VALUES (3); INSERT INTO a VALUES (2)")...)
	s.gives(b, "3")
	s.gives(a, "2")
}

func TestOnlyOldMinorReleasesKeepStaleTables(t *testing.T) {
	for version, want := range map[int]bool{130020: true, 130021: false, 150012: true, 150013: false, 170004: true, 180000: false} {
		if got := publication.KeepsStaleTables(connection.Server{Version: version}); got != want {
			t.Errorf("%d: got %t", version, got)
		}
	}
}

func TestALockedTableHoldsUpNoReadingAndNoOtherSubscription(t *testing.T) {
	s := newShop(t, twoTables, "CREATE TABLE c (id int PRIMARY KEY)").reopened(func(m *model.Source) { m.MaxConnections = 1 })
	reader := s.Reader("shop")
	a := reader.Subscribe("a", s.Track("a", "id"))
	vacuum, err := s.app.Begin()
	s.Must(err)
	defer func() { _ = vacuum.Rollback() }()
	_, err = vacuum.Exec("LOCK TABLE b IN SHARE UPDATE EXCLUSIVE MODE")
	s.Must(err)
	subscribed := s.subscribeLater(reader, "b", s.Track("b", "id"))
	s.until("SELECT count(*) > 0 FROM pg_locks WHERE relation = 'b'::regclass AND NOT granted")

	c := reader.Subscribe("c", s.Track("c", "id"))
	s.Exec("INSERT INTO a VALUES (1); INSERT INTO c VALUES (1)")
	for _, r := range []*sourcetest.Follower{a, c} {
		windows, err := r.TryWindows()
		s.Must(err)
		s.Equal("changes", newRows(slices.Concat(windows...)), []string{"1"})
	}
	s.Must(vacuum.Commit())
	b := subscribed()
	s.Exec("INSERT INTO b VALUES (1)")
	s.gives(b, "1")
}

func TestTheGuardRunsOnlyForATableThatHasLostItsKeyWhileItWasBeingPublished(t *testing.T) {
	s := newShop(t, twoTables, "CREATE TABLE c (id int PRIMARY KEY)")
	reader := s.Reader("shop")
	reader.Subscribe("a", s.Track("a", "id"))
	// Whenever the guard runs, it gives this table an identity.
	s.Exec(publication.SkipGuard + "ALTER TABLE a DROP CONSTRAINT a_pkey")
	reader.Subscribe("b", s.Track("b", "id"))
	s.Equal("after a table with a key was published", s.identities(), "a d, b d, c d")

	tracked := s.Track("c", "id")
	migration, err := s.app.Begin()
	s.Must(err)
	defer func() { _ = migration.Rollback() }()
	_, err = migration.Exec(publication.SkipGuard + "ALTER TABLE c DROP CONSTRAINT c_pkey")
	s.Must(err)
	subscribed := s.subscribeLater(reader, "c", tracked)
	s.until("SELECT count(*) > 0 FROM pg_locks WHERE relation = 'c'::regclass AND NOT granted")
	s.Must(migration.Commit())
	subscribed()
	s.Equal("after one without", s.identities(), "a f, b d, c f")
}

func TestADBAsPublicationsComeAndGoOneByOne(t *testing.T) {
	s := newShop(t, twoTables).reopened(func(m *model.Source) { m.EnableCapture = false })
	reader := s.Reader("shop")
	s.Exec(s.Table("a").Capture.Enable...)
	a := reader.Subscribe("a", s.Track("a", "id"))
	// The slot stays before this change, at which the second publication does not exist.
	s.Exec("INSERT INTO a VALUES (1)")
	s.Exec(s.Table("b").Capture.Enable...)
	b := reader.Subscribe("b", s.Track("b", "id"))
	s.Exec("INSERT INTO b VALUES (1)", "INSERT INTO a VALUES (2)")
	s.Must(a.Open())
	s.gives(b, "1")
	s.gives(a, "1", "2")

	s.Exec("DROP PUBLICATION "+publication.TableName(s.Name("b")), "INSERT INTO a VALUES (3)")
	s.gives(a, "3")
	b.Gap(model.RebuildRequired)
	s.Exec("INSERT INTO a VALUES (4)")
	s.Exec(s.Table("b").Capture.Enable...)
	b = reader.Subscribe("b", s.Track("b", "id"))
	s.Exec("INSERT INTO b VALUES (2)")
	s.gives(b, "2")
	s.gives(a, "4")
}

func TestAGapBelongsToTheEntitiesOfItsTable(t *testing.T) {
	const others = `CREATE TABLE u (id int PRIMARY KEY, other text) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF u DEFAULT`
	s := newShop(t)
	for name, statement := range map[string]string{
		"truncate":              "TRUNCATE low",
		"short-lived partition": "CREATE TABLE brief PARTITION OF t DEFAULT; INSERT INTO t VALUES (500); DROP TABLE brief",
		"dropped table":         "INSERT INTO t VALUES (1); DROP TABLE t",
		"lost identity":         disableGuard + "; ALTER TABLE t DROP CONSTRAINT t_pkey",
	} {
		t.Log(name)
		s.Exec("DROP TABLE IF EXISTS t, u; " + parted + "; " + others)
		reader := s.Reader("shop")
		first, second := reader.Subscribe("first", s.Track("t", "id")), reader.Subscribe("second", s.Track("t", "id"))
		sound := reader.Subscribe("sound", s.Track("u", "id"))
		s.gives(first)
		s.gives(sound)
		s.Exec("INSERT INTO u VALUES (1); " + statement + "; INSERT INTO u VALUES (2)")
		s.gives(sound, "1", "2")
		for _, r := range []*sourcetest.Follower{first, second} {
			_, err := r.TryWindows()
			s.Equal(fmt.Sprint("a gap, in ", err), model.IsFatal(err), true)
			reader.Remove(r)
		}
		s.Equal("published", s.published(), "rootstream_shop u")
		s.Exec("INSERT INTO u VALUES (3)")
		s.gives(sound, "3")
		reader.Remove(sound)
		s.Equal("what remains", s.slotNames()+s.published(), "")
	}
}

func TestALostSlotIsAGapForAllAlsoOnceItIsReplaced(t *testing.T) {
	s := newShop(t, twoTables)
	reader := s.Reader("shop")
	a, b := reader.Subscribe("a", s.Track("a", "id")), reader.Subscribe("b", s.Track("b", "id"))
	s.Exec("INSERT INTO b VALUES (1)", "SELECT pg_drop_replication_slot('rootstream_shop')")
	a.Gap(model.RebuildRequired)
	a = reader.Subscribe("a", s.Track("a", "id"))
	s.Exec("INSERT INTO a VALUES (1)")
	s.gives(a, "1")
	b.Gap(model.RebuildRequired)
	a.Close()
	s.reopened(func(*model.Source) {}).Reader("shop").Adopt(b.Subscription, b.At).Gap(model.RebuildRequired)
}

func TestTheSlotWaitsForTheLeastSavedPosition(t *testing.T) {
	s := newShop(t, twoTables)
	reader := s.Reader("shop")
	a, b := reader.Subscribe("a", s.Track("a", "id")), reader.Subscribe("b", s.Track("b", "id"))
	s.gives(b)
	b.Close()
	s.Exec("INSERT INTO b VALUES (1)", "INSERT INTO a VALUES (1)")
	passed := "SELECT confirmed_flush_lsn >= '" + s.ask("pg_current_wal_lsn()") + "'" + shopSlot
	s.gives(a, "1")
	a.Close() // The stream reports what it has been told before it ends.
	s.until("SELECT NOT active" + shopSlot)
	s.Equal("the slot has passed the closed log's change", s.ask(passed), "false")
	s.gives(b, "1")
	s.gives(a)
	s.Eventually("the slot moves", func() bool {
		a.Drain()
		b.Drain()
		return s.ask(passed) == "true"
	})
}
