package postgres

import (
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func contractDatabase(t *testing.T, url string) (sourcetest.Database, *sql.DB) {
	app := postgrestest.Open(t, url)
	return sourcetest.Database{
		Open:     Open,
		Settings: model.Source{Type: "postgres", URL: url, EnableCapture: true, Limits: model.Limits{PollInterval: 10 * time.Millisecond}},
		Schema:   "public",
		Exec: func(statements ...string) error {
			_, err := app.Exec(strings.Join(statements, ";\n"))
			return err
		},
		CaselessText:         "text COLLATE caseless",
		Widen:                []string{"ALTER TABLE lines ALTER qty TYPE bigint"},
		Redefine:             "CREATE OR REPLACE",
		EnabledBySubscribing: true,
		Kept: func() (count int, err error) {
			err = app.QueryRow(`SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database())
				+ (SELECT count(*) FROM pg_publication) + (SELECT count(*) FROM pg_event_trigger)`).Scan(&count)
			return count, err
		},
	}, app
}

const caseless = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"

// A shop is a fixture with the application's own connections.
type shop struct {
	*sourcetest.Fixture
	app *sql.DB
}

func newShop(t *testing.T, statements ...string) *shop {
	return shopAt(t, postgrestest.Database(t), statements...)
}

func shopAt(t *testing.T, url string, statements ...string) *shop {
	d, app := contractDatabase(t, url)
	s := &shop{sourcetest.New(t, d), app}
	s.Exec(statements...)
	return s
}

// reopened is the same database under other settings.
func (s *shop) reopened(change func(*model.Source)) *shop {
	d := s.Database
	change(&d.Settings)
	return &shop{sourcetest.New(s.T, d), s.app}
}

func (s *shop) major() int { return postgrestest.Major(s.T, s.Database.Settings.URL) }

func (s *shop) ask(statement string) (answer string) {
	s.T.Helper()
	s.Must(s.app.QueryRow("SELECT coalesce((" + statement + ")::text, '')").Scan(&answer))
	return answer
}

func (s *shop) until(condition string) {
	s.T.Helper()
	s.Eventually(condition, func() bool { return s.ask(condition) == "true" })
}

func TestContract(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Database {
		d, _ := contractDatabase(t, postgrestest.Database(t))
		setUp := caseless
		if !postgrestest.HasICU(t, d.Settings.URL) {
			setUp = "CREATE EXTENSION citext"
			d.CaselessText = "citext"
		}
		if err := d.Exec(setUp); err != nil {
			t.Fatal(err)
		}
		return d
	})
}

func TestConnectionErrorsKeepThePasswordOut(t *testing.T) {
	for _, url := range []string{"", "postgres://app:hunter2@127.0.0.1:port/shop", "hunter2"} {
		if _, err := Open(model.Source{URL: url}); !model.HasCode(err, model.ConnectionInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", url, err)
		}
	}
	s := newShop(t)
	for code, change := range map[model.Code]*strings.Replacer{
		model.AuthenticationFailed: strings.NewReplacer("postgres@", "nobody:hunter2@"),
		model.SourceUnavailable:    strings.NewReplacer("postgres@", "postgres:hunter2@", "/test_", "/absent_"),
	} {
		err := s.reopened(func(m *model.Source) { m.URL = change.Replace(m.URL) }).Source.Ping(t.Context())
		s.Fails(err, code, false)
		s.Equal("the error holds the password", strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestGrantsAreEnough(t *testing.T) {
	for login, consent := range map[string]bool{"reader": false, "publisher": true} {
		t.Run(login, func(t *testing.T) {
			admin := newShop(t, "DROP ROLE IF EXISTS "+login+", "+login+"_owner", "CREATE ROLE "+login+" LOGIN", "CREATE ROLE "+login+"_owner",
				"CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)", "ALTER TABLE t OWNER TO "+login+"_owner")
			s := admin.reopened(func(m *model.Source) {
				m.URL = strings.Replace(m.URL, "postgres@", login+"@", 1)
				m.EnableCapture = consent
			})
			_, err := s.Source.ResultColumns(t.Context(), "SELECT id FROM t")
			s.Equal("reading is refused at first", sqlStateOf(err), connection.InsufficientPrivilege)

			tracked := query.Tracked{Name: s.Name("t"), Carry: s.Columns("t", "id")}
			s.Equal("enabled at first", s.Table("t").Capture.Enabled, consent)
			if !consent {
				_, err := s.Source.Subscribe(t.Context(), subscription("e", tracked))
				s.Fails(err, model.CaptureNotEnabled, true)
			}
			grants, err := s.Source.Grants(t.Context(), source.Needs{Read: []model.TableName{tracked.Name},
				Tracked: []model.TableName{tracked.Name}})
			s.Must(err)
			admin.Exec(append(grants, s.Table("t").Capture.Enable...)...)

			r := s.Subscribe("e", tracked)
			admin.Exec("CREATE TABLE p (id int PRIMARY KEY)", "INSERT INTO p VALUES (1)", "ALTER TABLE t ATTACH PARTITION p DEFAULT",
				"INSERT INTO t VALUES (2)")
			s.Equal("changes", afterImages(r.Drain()), []string{"1", "2"})
			s.Equal("keys", s.Keys(s.Level("SELECT id FROM t", "id"), 5), []model.Key{"[1]", "[2]"})

			s.Must(s.Source.Unsubscribe(t.Context(), "ereader"))
			s.Equal("slots left", s.ask("SELECT count(*) FROM pg_replication_slots"), "0")
			s.Equal("a publication is left", s.ask("SELECT count(*) FROM pg_publication") != "0", !consent)
		})
	}
}

func TestVolatilityComesFromTheCatalog(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, at timestamptz)", "CREATE EXTENSION citext",
		"CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1'",
		"CREATE FUNCTION peek(int) RETURNS int STABLE LANGUAGE sql AS 'SELECT max(id) FROM t'",
		"CREATE FUNCTION lower(int) RETURNS int LANGUAGE sql AS 'SELECT 1'",
		"CREATE VIEW plain AS SELECT twice(id), concat(id, 'a'), at::date FROM t", "CREATE VIEW recent AS SELECT id FROM t WHERE at > now()",
		"CREATE VIEW nested AS SELECT id FROM recent", "CREATE VIEW today AS SELECT current_date",
		"CREATE MATERIALIZED VIEW stored AS SELECT now()")
	for view, want := range map[string]bool{"plain": true, "stored": true, "recent": false, "nested": false, "today": false} {
		s.Equal(view, s.Table(view).Deterministic, want)
	}
	for name, want := range map[string]query.Function{
		"twice": {Deterministic: true, ReadsNoTable: true}, "peek": {}, "lower": {},
		"to_char": {BuiltIn: true, Deterministic: true}, "replace": {BuiltIn: true, Deterministic: true},
		"now": {BuiltIn: true}, "nextval": {BuiltIn: true}, "current_setting": {BuiltIn: true}, "table_to_xml": {BuiltIn: true},
		"bit_or": {BuiltIn: true, Deterministic: true, Aggregate: true}, "unnest": {BuiltIn: true, Deterministic: true, ReturnsSet: true},
	} {
		catalog, err := s.Source.Lookup(t.Context(), nil, []query.Name{{Name: name}})
		s.Must(err)
		s.Equal(name, catalog.Functions, map[query.Name]query.Function{{Name: name}: want})
	}
}

func sqlStateOf(err error) string {
	if refusal, ok := errors.AsType[*source.SQLError](err); ok {
		return refusal.SQLState
	}
	return ""
}

func subscription(entityID string, tables ...query.Tracked) source.Subscription {
	return source.Subscription{ReaderID: entityID + "reader", EntityID: entityID, Tables: tables}
}

func afterImages(changes []sourcetest.Change) []string {
	_, after := sourcetest.Images(changes, 0)
	return after
}

func TestATableThatWasNeverAnalysedHasARowEstimate(t *testing.T) {
	s := newShop(t, "CREATE TABLE fresh (id int PRIMARY KEY) WITH (autovacuum_enabled = off)",
		"INSERT INTO fresh SELECT generate_series(1, 40)")
	// A session reports its statistics at the latest when it ends.
	s.app.SetMaxIdleConns(0)
	s.Eventually("the estimate is there", func() bool { return s.Table("fresh").Rows == 40 })
}
