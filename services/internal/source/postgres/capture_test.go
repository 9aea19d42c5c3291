package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

const (
	things = "CREATE TABLE t (id int PRIMARY KEY, link int NOT NULL DEFAULT 0)"
	parted = things + ` PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100);
		CREATE TABLE high (link int NOT NULL DEFAULT 0, id int NOT NULL);
		ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (100) TO (200)`
)

func TestBeforeImagesFollowEachLeafsIdentity(t *testing.T) {
	s := newShop(t, parted, "ALTER TABLE t REPLICA IDENTITY FULL", "ALTER TABLE low REPLICA IDENTITY FULL",
		"INSERT INTO t VALUES (1, 1), (101, 1)")
	table := s.Table("t")
	s.Equal("before images", []bool{table.Columns[0].BeforeImage, table.Columns[1].BeforeImage}, []bool{true, false})
	s.Equal("cure", table.Capture.BeforeImageCure, `ALTER TABLE "public"."high" REPLICA IDENTITY FULL;`)

	s.Exec("CREATE UNIQUE INDEX linked ON high (id, link)", "ALTER TABLE high REPLICA IDENTITY USING INDEX linked")
	s.Equal("with an identity index", s.Table("t").Columns[1].BeforeImage, true)
	r := s.Subscribe("e", s.Track("t", "link"))
	s.Exec("UPDATE t SET link = 2 WHERE id = 101", "UPDATE t SET id = 102, link = 3 WHERE id = 1")
	s.Equal("a moved child, and a move between partitions", r.Drain(), []sourcetest.Change{
		{Op: source.Update, Before: "1", After: "2", Changed: []string{"link"}}, {Op: source.Delete, Before: "1"},
		{Op: source.Insert, After: "3"},
	})

	r.Close()
	s.Exec("CREATE TABLE later PARTITION OF t DEFAULT", "INSERT INTO t VALUES (201, 4)", "UPDATE t SET link = 5 WHERE id = 201")
	r.Subscription.StopsAtGap = true
	r.Gap(model.RebuildRequired)
}

func TestNewPartitionsNeedNoRebuild(t *testing.T) {
	s := newShop(t, parted)
	r := s.Subscribe("e", s.Track("t", "id"))
	r.Drain()
	s.Exec("CREATE TABLE a PARTITION OF t FOR VALUES FROM (200) TO (300); INSERT INTO t VALUES (201)")
	s.Equal("created", afterImages(r.Drain()), []string{"201"})

	s.Exec("CREATE TABLE b (LIKE t INCLUDING ALL); INSERT INTO b VALUES (301), (302); " +
		"ALTER TABLE t ATTACH PARTITION b FOR VALUES FROM (300) TO (400)")
	s.Equal("attached with rows", afterImages(r.Drain()), []string{"301", "302"})

	r.Close()
	s.Exec("DELETE FROM b WHERE id = 301")
	s.Equal("after a restart", r.Drain(), []sourcetest.Change{{Op: source.Delete, Before: "301"}})
}

func TestWhatTheStreamLeavesOutIsAGap(t *testing.T) {
	s := newShop(t)
	for name, statement := range map[string]string{
		"truncate":              "TRUNCATE t",
		"truncated partition":   "TRUNCATE low",
		"dropped partition":     "DROP TABLE low",
		"detached for a moment": "ALTER TABLE t DETACH PARTITION low; ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (100)",
		"short-lived partition": "CREATE TABLE brief PARTITION OF t DEFAULT; INSERT INTO t VALUES (500); DROP TABLE brief",
		"unpublished for a moment": "ALTER PUBLICATION rootstream_ereader DROP TABLE t; " +
			"ALTER PUBLICATION rootstream_ereader ADD TABLE t",
		"deletes off for a moment": "ALTER PUBLICATION rootstream_ereader SET (publish = 'insert'); " +
			"ALTER PUBLICATION rootstream_ereader SET (publish = 'insert,update,delete,truncate')",
		"dropped publication":       "DROP PUBLICATION rootstream_ereader",
		"recreated table":           "DROP TABLE t; " + things,
		"renamed key, and a change": "ALTER TABLE t RENAME id TO other; INSERT INTO t VALUES (1)",
	} {
		t.Log(name)
		s.Exec("DROP TABLE IF EXISTS t; " + parted)
		r := s.Subscribe("e", s.Track("t", "id"))
		r.Drain()
		s.Exec(statement)
		r.Gap(model.RebuildRequired)
		r.Gap(model.RebuildRequired)
	}
}

func TestNextNoticesALostTableByItself(t *testing.T) {
	s := newShop(t, things)
	r := s.Subscribe("e", s.Track("t", "id"))
	r.Drain()
	s.Exec("ALTER PUBLICATION rootstream_ereader DROP TABLE t")
	var err error
	s.Eventually("Next fails", func() bool {
		_, _, err = r.Next(t.Context())
		return err != nil
	})
	s.Fails(err, model.RebuildRequired, true)
}

func TestOpeningWithOtherTables(t *testing.T) {
	s := newShop(t, things, "CREATE TABLE u (id int PRIMARY KEY)", "CREATE TABLE v (id int PRIMARY KEY)")
	r := s.Subscribe("e", s.Track("u", "id"), s.Track("t", "id"))
	s.Exec("INSERT INTO u VALUES (1); TRUNCATE u; INSERT INTO t VALUES (2)")
	r.Subscription.Tables = r.Subscription.Tables[1:]
	s.Equal("with fewer", r.Drain(), []sourcetest.Change{{Op: source.Insert, After: "2"}})
	r.Close()
	r.Subscription.Tables = append(r.Subscription.Tables, s.Track("v", "id"))
	r.Gap(model.RebuildRequired)
}

func TestPublishingNeverBreaksTheApplicationsUpdates(t *testing.T) {
	s := newShop(t)
	for _, definition := range []string{
		"CREATE TABLE t (id int)",
		"CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)",
		things + "; ALTER TABLE t REPLICA IDENTITY NOTHING",
		things + "; CREATE UNIQUE INDEX i ON t (link); ALTER TABLE t REPLICA IDENTITY USING INDEX i; DROP INDEX i",
		"CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t DEFAULT; ALTER TABLE t REPLICA IDENTITY FULL",
	} {
		s.Exec("DROP TABLE IF EXISTS t; " + definition)
		capture := s.Table("t").Capture
		if !strings.Contains(capture.Obstacle, capture.BeforeImageCure) || capture.Enabled || capture.Keyless {
			t.Errorf("%s: %+v", definition, capture)
		}
		_, err := s.Source.Subscribe(t.Context(), subscription("e", query.Tracked{Name: s.Name("t")}))
		s.Fails(err, model.NotCapturable, true)
		s.Exec("INSERT INTO t VALUES (1)", "UPDATE t SET id = 2", capture.BeforeImageCure)

		r := s.Subscribe("e", s.Track("t", "id"))
		s.Exec("DELETE FROM t")
		s.Equal("once cured", r.Drain(), []sourcetest.Change{{Op: source.Delete, Before: "2"}})
		r.Close()
	}
}

// disableGuard leaves a publication as it is for a login that may not install the guard.
const disableGuard = "ALTER EVENT TRIGGER rootstream_guard DISABLE"

func TestTableThatLosesItsKeyIsWithdrawn(t *testing.T) {
	s := newShop(t, things, "INSERT INTO t VALUES (1)")
	r := s.Subscribe("e", s.Track("t", "id"))
	s.Exec(disableGuard, "ALTER TABLE t DROP CONSTRAINT t_pkey")
	health, err := s.Source.Health(t.Context(), r.Subscription, r.At)
	s.Must(err)
	s.Equal("warnings", codes(health.Warnings), []model.Code{model.PublicationBlocksWrites})

	r.Gap(model.SourceWithoutBeforeImages)
	s.Exec("UPDATE t SET link = 1", "ALTER TABLE t REPLICA IDENTITY FULL")
	r.Gap(model.RebuildRequired)
}

func codes(issues []model.Issue) (all []model.Code) {
	for _, issue := range issues {
		all = append(all, issue.Code)
	}
	return all
}

func TestTablesWithoutALog(t *testing.T) {
	s := newShop(t, "CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)", things, "CREATE TABLE heir () INHERITS (t)")
	for _, table := range []string{"scratch", "t"} {
		s.Fails(s.Source.Enable(t.Context(), []model.TableName{s.Name(table)}), model.NotCapturable, true)
	}
}

func TestUnchangedLargeValuesAreNotNull(t *testing.T) {
	large := strings.Repeat("x", 2500)
	for identity, changed := range map[string][]string{"DEFAULT": {"body", "n", "twice"}, "FULL": {"n", "twice"}} {
		s := newShop(t, "CREATE TABLE t (id text PRIMARY KEY, body text, n int, twice int GENERATED ALWAYS AS (2 * n) STORED)",
			"ALTER TABLE t ALTER id SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY "+identity,
			fmt.Sprintf("INSERT INTO t VALUES ('%s', repeat('y', 9000), 1)", large))
		r := s.Subscribe(strings.ToLower(identity), s.Track("t", "id"))
		s.Exec("UPDATE t SET n = 2")
		key := `"` + large + `"`
		s.Equal(identity, r.Drain(), []sourcetest.Change{{Op: source.Update, Before: key, After: key, Changed: changed}})
	}
}

func TestAnUpdateSaysWhetherItChangedTheIdentity(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id numeric PRIMARY KEY, n int)", "INSERT INTO t VALUES (1.0, 1)")
	r := s.Subscribe("shop", s.Track("t", "id"))
	s.Exec("UPDATE t SET n = 2, id = id", "UPDATE t SET id = 1.00")
	s.Equal("changes", r.Drain(), []sourcetest.Change{
		{Op: source.Update, After: "1.0", Changed: []string{"n"}},
		{Op: source.Update, Before: "1.0", After: "1.00", Changed: []string{"id", "n"}},
	})
}
