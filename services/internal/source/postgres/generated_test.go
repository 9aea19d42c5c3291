package postgres

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

const (
	withStored = "CREATE TABLE t (id int PRIMARY KEY, link int, twice int GENERATED ALWAYS AS (2 * id) STORED); INSERT INTO t VALUES (1, 1)"
	goFull     = "ALTER TABLE t REPLICA IDENTITY FULL"
	write      = "UPDATE t SET link = link + 1"
)

func newShopFrom(t *testing.T, major int, statements ...string) *shop {
	s := newShop(t)
	if s.major() < major {
		t.Skipf("this came with PostgreSQL %d", major)
	}
	s.Exec(statements...)
	return s
}

func TestFullIdentityWithAStoredGeneratedColumn(t *testing.T) {
	for _, consent := range []bool{true, false} {
		s := newShop(t, withStored).reopened(func(m *model.Source) { m.EnableCapture = consent })
		s.Exec(append(s.Table("t").Capture.Enable, s.Table("t").Capture.BeforeImageCure)...)
		r := s.Subscribe("e", s.Track("t", "link"))
		s.Exec(write, "ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (3 * id) STORED", "DELETE FROM t")
		changes := r.Drain()
		s.Equal("changes", len(changes), 2)
		s.Equal("old links", []string{changes[0].Before, changes[1].Before}, []string{"1", "2"})
		r.Close()
		s.Must(s.Source.Unsubscribe(t.Context(), "ereader"))
	}
}

func TestAGeneratedColumnInThePrimaryKey(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int, twice int GENERATED ALWAYS AS (2 * id) STORED, PRIMARY KEY (id, twice))",
		"INSERT INTO t VALUES (1)")
	r := s.Subscribe("e", s.Track("t", "id"))
	s.Exec("DELETE FROM t")
	s.Equal("changes", r.Drain(), []sourcetest.Change{{Op: source.Delete, Before: "1"}})
}

// Earlier versions of Rootstream made their publications without generated columns.
func TestAPublicationThatSendsNoGeneratedColumns(t *testing.T) {
	t.Run("a DBA's is followed, and the cure alters it first", func(t *testing.T) {
		s := newShopFrom(t, 18, withStored)
		s.Exec("CREATE PUBLICATION " + publication.TableName(s.Name("t")) + " FOR TABLE ONLY t")
		r := s.Subscribe("e", s.Track("t", "id"))
		s.Exec(write)
		s.Equal("changes", afterImages(r.Drain()), []string{"1"})
		for statement := range strings.SplitSeq(strings.TrimSuffix(s.Table("t").Capture.BeforeImageCure, ";"), ";") {
			s.Exec(statement, write)
		}
		s.Equal("the link has its old value", s.Table("t").Columns[1].BeforeImage, true)
	})
	t.Run("a DBA's under FULL is reported with its cure", func(t *testing.T) {
		s := newShopFrom(t, 18, withStored)
		s.Exec("CREATE PUBLICATION " + publication.TableName(s.Name("t")) + " FOR TABLE ONLY t")
		r := s.Subscribe("e", s.Track("t", "id"))
		s.Exec(goFull)
		health, err := s.Source.Health(t.Context(), r.Subscription, r.At)
		s.Must(err)
		s.Equal("warnings", codes(health.Warnings), []model.Code{model.PublicationBlocksWrites})
		s.Exec(statementsIn(t, health.Warnings[0].Hint), write)
	})
	t.Run("the entity's own is mended", func(t *testing.T) {
		s := newShopFrom(t, 18, withStored)
		r := s.Subscribe("e", s.Track("t", "id"))
		s.Exec(disableGuard, "ALTER PUBLICATION rootstream_ereader SET (publish_generated_columns = none)", goFull)
		r.Gap(model.RebuildRequired)
		s.Exec(write)
	})
}

func TestAVirtualColumnUnderFullIdentityIsNeverPublished(t *testing.T) {
	s := newShopFrom(t, 18, withStored, goFull)
	r := s.Subscribe("e", s.Track("t", "id"))
	s.Exec(disableGuard, "ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (3 * id) VIRTUAL")
	r.Gap(model.SourceWithoutBeforeImages)
	s.Exec(write)
	_, err := s.Source.Subscribe(t.Context(), subscription("e", query.Tracked{Name: s.Name("t")}))
	s.Fails(err, model.NotCapturable, true)
	s.Exec(write, "ALTER TABLE t REPLICA IDENTITY DEFAULT")
	s.Equal("cure", s.Table("t").Capture.BeforeImageCure, "")
}

func TestFullIdentityIsNotOfferedWhereAnotherPublicationWouldFailWrites(t *testing.T) {
	for scope, major := range map[string]int{"TABLE t (id)": 15, "TABLE t": 18, "ALL TABLES": 18, "TABLES IN SCHEMA public": 18} {
		t.Run(scope, func(t *testing.T) {
			s := newShopFrom(t, major, withStored, "CREATE SCHEMA other", "CREATE PUBLICATION unrelated FOR TABLES IN SCHEMA other")
			s.Equal("offered at first", s.Table("t").Capture.BeforeImageCure != "", true)
			s.Exec("CREATE PUBLICATION theirs FOR "+scope, write)
			s.Equal("cure", s.Table("t").Capture.BeforeImageCure, "")
			s.Equal("the server fails writes under FULL", s.Database.Exec(goFull, write) != nil, true)
		})
	}
}
