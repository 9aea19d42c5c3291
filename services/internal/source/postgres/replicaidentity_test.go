package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

// identities lists the replica identity of each table that holds rows: a letter, and the index if it has one.
func (s *shop) identities() string {
	return s.ask(`SELECT string_agg(concat_ws(' ', relname, relreplident,
			(SELECT indexrelid::regclass FROM pg_index WHERE indrelid = c.oid AND indisreplident)), ', ' ORDER BY relname)
		FROM pg_class c WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace`)
}

func (s *shop) logOldValues(columns ...string) error {
	tracked := query.Tracked{Name: s.Name("t"), Carry: s.Columns("t", columns...)}
	return s.Source.(source.OldValueLogger).LogOldValues(s.T.Context(), []query.Tracked{tracked})
}

func TestTheLeastIdentityIsSetAndCanBeUndone(t *testing.T) {
	const (
		table     = "CREATE TABLE t (id int PRIMARY KEY, link int NOT NULL, other int NOT NULL, loose int); "
		linked    = "ALTER TABLE t ADD CONSTRAINT linked UNIQUE (link, id); "
		useLinked = "ALTER TABLE t REPLICA IDENTITY USING INDEX linked"
	)
	s := newShop(t)
	for name, c := range map[string]struct{ schema, link, want string }{
		"the key has the link":        {table, "id", "t d"},
		"no index":                    {table, "link", "t f"},
		"the narrowest constraint":    {table + "ALTER TABLE t ADD UNIQUE (id, link, other); " + linked, "link", "t i linked"},
		"a constraint with no key":    {table + "ALTER TABLE t ADD UNIQUE (link, other)", "link", "t f"},
		"a nullable constraint":       {table + "ALTER TABLE t ADD UNIQUE (id, link, loose)", "link", "t f"},
		"a deferrable constraint":     {table + "ALTER TABLE t ADD UNIQUE (id, link) DEFERRABLE", "link", "t f"},
		"an index that can be lost":   {table + "CREATE UNIQUE INDEX ON t (id, link)", "link", "t f"},
		"another subscriber":          {table + linked + "CREATE PUBLICATION theirs FOR TABLE t", "link", "t f"},
		"somebody's identity":         {table + linked + useLinked, "link", "t i linked"},
		"more than somebody's":        {table + linked + useLinked + ", ADD UNIQUE (id, other)", "other", "t f"},
		"already more":                {table + linked + "ALTER TABLE t REPLICA IDENTITY FULL", "link", "t f"},
		"somebody has chosen nothing": {table + "ALTER TABLE t REPLICA IDENTITY NOTHING", "link", "t n"},
		"no key":                      {"CREATE TABLE t (id int)", "id", "t f"},
		"partitions":                  {parted + "; ALTER TABLE low ADD UNIQUE (link, id)", "link", "high f, low i low_link_id_key"},
		"an odd name": {
			table + `ALTER TABLE t ADD CONSTRAINT "a$$ ""b" UNIQUE (link, id)`, "link", `t i "a$$ ""b"`,
		},
	} {
		s.Exec("DROP PUBLICATION IF EXISTS theirs; DROP TABLE IF EXISTS t", c.schema)
		before := s.identities()
		identity := s.Table("t").Capture.ReplicaIdentity
		s.Must(s.logOldValues(c.link))
		s.Equal(name, s.identities(), c.want)
		s.Equal(name+": announced", len(identity.Advise([]string{c.link})) > 0, c.want != before)

		baseline := model.Baseline{Table: s.Name("t"), Settings: identity.Settings}
		leftovers, err := s.Source.Leftovers(t.Context(), source.Departure{Baselines: []model.Baseline{baseline}})
		s.Must(err)
		s.Equal(name+": listed", len(leftovers) > 0, c.want != before)
		for _, leftover := range leftovers {
			s.Exec(slices.Concat(leftover.SQL, leftover.SQL)...)
		}
		s.Equal(name+": undone", s.identities(), before)
	}
}

func TestNoIdentityIsSetThatWouldFailWrites(t *testing.T) {
	s := newShop(t)
	for major, schema := range map[int]string{
		15: things + "; CREATE PUBLICATION theirs FOR TABLE t (id)",
		18: things + "; ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id) VIRTUAL",
	} {
		if s.major() >= major {
			s.Exec("DROP PUBLICATION IF EXISTS theirs; DROP TABLE IF EXISTS t", schema)
			s.Equal("cures", s.Table("t").Capture.CuresBeforeImage, false)
			s.Must(s.logOldValues("link"))
			s.Equal("identities", s.identities(), "t d")
		}
	}
}

func TestNoIdentityIsSetWithoutConsentOrRights(t *testing.T) {
	admin := newShop(t, parted, "DROP ROLE IF EXISTS partial_owner", "CREATE ROLE partial_owner LOGIN",
		"ALTER TABLE t OWNER TO partial_owner", "ALTER TABLE low OWNER TO partial_owner")
	for name, change := range map[string]func(*model.Source){
		"no consent":          func(m *model.Source) { m.EnableCapture = false },
		"another's partition": func(m *model.Source) { m.URL = strings.Replace(m.URL, "postgres@", "partial_owner@", 1) },
	} {
		s := admin.reopened(change)
		capture := s.Table("t").Capture
		s.Equal(name+": cures", capture.CuresBeforeImage, false)
		s.Equal(name+": warning", capture.ReplicaIdentity.Advise([]string{"link"})[0].Code, model.NewPartitionsNeedIdentity)
		s.Equal(name+": warnings for the key", len(capture.ReplicaIdentity.Advise([]string{"id"})), 0)
		s.Must(s.logOldValues("link"))
		s.Equal(name, s.identities(), "high d, low d")
	}
}

// hold keeps a lock on a table, as a long report does, and returns the function that lets it go.
func (s *shop) hold(table string) (process string, release func()) {
	tx, err := s.app.Begin()
	s.Must(err)
	s.T.Cleanup(func() { _ = tx.Rollback() })
	var pid int
	s.Must(tx.QueryRow("SELECT pg_backend_pid() FROM (SELECT count(*) FROM " + table + ") AS report").Scan(&pid))
	return fmt.Sprint("process ", pid), func() { s.Must(tx.Commit()) }
}

func TestTheApplicationQueuesOnlyOnceBehindALongReport(t *testing.T) {
	// A sequence counts the attempts, since it is not rolled back with them.
	s := newShop(t, things, "CREATE SEQUENCE attempts",
		"CREATE FUNCTION count_attempt() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('attempts'); END $$",
		"CREATE EVENT TRIGGER counter ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION count_attempt()")
	process, release := s.hold("t")
	err := s.logOldValues("link")
	s.Fails(err, model.ReplicaIdentityPending, false)
	s.Equal("names "+process, strings.Contains(err.Error(), process), true)

	first := s.ask("SELECT now()")
	s.Eventually("the first pause has passed", func() bool {
		passed := s.ask("SELECT now() > timestamptz '"+first+"' + interval '1.1 s'") == "true"
		s.Fails(s.logOldValues("link"), model.ReplicaIdentityPending, false)
		return passed
	})
	s.Equal("attempts", s.ask("SELECT last_value FROM attempts"), "1")

	release()
	s.Eventually("the identity is set", func() bool { return s.logOldValues("link") == nil })
	s.Equal("identities", s.identities(), "t f")
}

func TestAnOpenLogSetsTheIdentityOfNewPartitions(t *testing.T) {
	s := newShop(t, parted)
	s.Must(s.logOldValues("link"))
	r := s.Subscribe("e", s.Track("t", "link"))
	r.Subscription.OldValues = []model.TableName{s.Name("t")}
	r.Drain()

	s.Exec("CREATE TABLE a PARTITION OF t FOR VALUES FROM (200) TO (300); INSERT INTO t VALUES (201, 1)")
	r.Drain()
	s.Exec("UPDATE t SET link = 2")
	s.Equal("in time", r.Drain(), []sourcetest.Change{{Op: source.Update, Before: "1", After: "2", Changed: []string{"link"}}})
	s.Equal("doubts", r.Doubts, 0)

	s.Exec("CREATE TABLE b PARTITION OF t FOR VALUES FROM (300) TO (400); INSERT INTO t VALUES (301, 1)")
	_, release := s.hold("b")
	r.Drain()
	s.Exec("DELETE FROM t WHERE id = 301")
	r.Drain()
	s.Equal("doubts about a partition in use", r.Doubts, 1)
	health, err := s.Source.Health(t.Context(), r.Subscription, r.At)
	s.Must(err)
	s.Equal("warning", health.Warnings[0].Code, model.ReplicaIdentityPending)

	release()
	s.Eventually("the log sets it by itself", func() bool {
		_, _, err := r.Next(t.Context())
		s.Must(err)
		return s.identities() == "a f, b f, high f, low f"
	})
	health, err = s.Source.Health(t.Context(), r.Subscription, r.At)
	s.Must(err)
	s.Equal("warnings", len(health.Warnings), 0)
}

func TestANewPartitionWithoutAKeyStaysPublished(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int) PARTITION BY RANGE (id)", "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100)")
	s.Must(s.logOldValues("id"))
	r := s.Subscribe("e", s.Track("t", "id"))
	r.Subscription.OldValues = []model.TableName{s.Name("t")}
	s.Exec("CREATE TABLE later PARTITION OF t DEFAULT", "INSERT INTO t VALUES (100)")
	r.Drain()
	s.Exec("DELETE FROM t")
	s.Equal("changes", r.Drain(), []sourcetest.Change{{Op: source.Delete, Before: "100"}})
}
