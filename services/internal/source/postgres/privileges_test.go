package postgres

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// statementsIn gives the SQL that a hint ends with.
func statementsIn(t *testing.T, hint string) string {
	t.Helper()
	found := regexp.MustCompile(`: ((?:GRANT|ALTER|CREATE|SELECT) .*;)$`).FindStringSubmatch(hint)
	if found == nil {
		t.Fatalf("no statement in the hint %q", hint)
	}
	return found[1]
}

func (s *shop) as(user *url.Userinfo) *shop {
	return s.reopened(func(m *model.Source) {
		address, err := url.Parse(m.URL)
		s.Must(err)
		address.User = user
		m.URL = address.String()
	})
}

// refusal demands an error with the server's words, and gives its hint.
func (s *shop) refusal(err error, words string) (hint string) {
	s.T.Helper()
	issue := model.IssueOf(err, model.SourceUnavailable)
	if refused, ok := errors.AsType[*source.SQLError](err); ok {
		issue = refused.Issue()
	} else {
		s.Fails(err, model.AuthenticationFailed, false)
	}
	if !strings.Contains(issue.Message, words) || strings.Contains(issue.Message+issue.Hint, "hunter2") {
		s.T.Fatalf("want %q and no password in %+v", words, issue)
	}
	return issue.Hint
}

// cure demands such an error, and runs the statements of its hint.
func (s *shop) cure(err error, words string) {
	s.T.Helper()
	s.Exec(strings.ReplaceAll(statementsIn(s.T, s.refusal(err, words)), "<password>", "hunter2"))
}

// allow replaces pg_hba.conf with these lines and one for the superuser.
func (s *shop) allow(lines ...string) {
	values := "('host all postgres 127.0.0.1/32 trust')"
	for _, line := range lines {
		values += ", ('" + line + "')"
	}
	loaded := s.ask("pg_conf_load_time()")
	s.Exec("COPY (VALUES "+values+") TO '"+s.ask("current_setting('hba_file')")+"'", "SELECT pg_reload_conf()")
	s.until("pg_conf_load_time() > '" + loaded + "'")
}

func TestEachRefusedLoginHasItsCure(t *testing.T) {
	cluster := postgrestest.Private(t, postgrestest.Options{Settings: map[string]string{"password_encryption": "scram-sha-256"}})
	admin := shopAt(t, cluster.Database(t), things)
	admin.Exec("REVOKE CONNECT ON DATABASE " + admin.ask("current_database()") + " FROM PUBLIC")
	s := admin.as(url.UserPassword(`the "app"`, "hunter2"))
	ping := func() error { return s.Source.Ping(t.Context()) }

	admin.cure(ping(), "does not exist")
	admin.Exec(`ALTER ROLE "the ""app""" NOLOGIN`)
	admin.cure(ping(), "not permitted to log in")
	admin.cure(ping(), "permission denied for database")
	s.Must(ping())

	admin.Exec("CREATE ROLE app LOGIN PASSWORD 'another' IN ROLE postgres")
	s = admin.as(url.UserPassword("app", "hunter2"))
	admin.allow()
	line := strings.Split(admin.refusal(ping(), "no pg_hba.conf entry"), "`")[1]
	// This server has no certificate.
	admin.allow(strings.NewReplacer("hostssl", "host", "<address>", "127.0.0.1/32").Replace(line))
	admin.cure(ping(), "password authentication failed")
	s.Must(ping())

	wanted := subscription("e", s.Track("t", "id"))
	_, err := s.Source.Subscribe(t.Context(), wanted)
	admin.cure(err, "sender")
	s.Subscribe("e", wanted.Tables...)
}

func TestEachMissingPrivilegeHasItsCure(t *testing.T) {
	admin := newShop(t, "DROP ROLE IF EXISTS clerk, keeper, successor",
		"CREATE ROLE clerk LOGIN REPLICATION", "CREATE ROLE keeper", "CREATE ROLE successor LOGIN",
		things, "INSERT INTO t VALUES (1)", "ALTER TABLE t OWNER TO keeper",
		`CREATE SCHEMA "Sales"`, `CREATE TABLE "Sales"."a ""b" (id int, t int)`, "CREATE SCHEMA private", `CREATE TABLE private."a ""b" ()`,
		"CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1'", "REVOKE EXECUTE ON FUNCTION twice FROM PUBLIC")
	s := admin.as(url.User("clerk"))
	describe := func() error {
		_, err := s.Source.ResultColumns(t.Context(), `SELECT twice(id), t FROM "Sales"."a ""b"`)
		return err
	}
	admin.cure(describe(), "permission denied for schema Sales")
	admin.cure(describe(), `permission denied for table a "b`)
	admin.cure(describe(), "permission denied for function twice")
	s.Must(describe())
	s.Equal("tables granted", s.ask("SELECT count(*) FROM information_schema.table_privileges WHERE grantee = 'clerk'"), "1")

	level := admin.Level("SELECT id FROM t", "id")
	_, err := s.TryRows(level, "[1]")
	admin.cure(err, "permission denied for table t")
	s.Equal("rows", s.Rows(level, "[1]"), [][]string{{"1"}})

	wanted := subscription("e", s.Track("t", "id"))
	_, err = s.Source.Subscribe(t.Context(), wanted)
	admin.cure(err, "permission denied for database")
	_, err = s.Source.Subscribe(t.Context(), wanted)
	s.Must(err)

	// Another login deletes the entity.
	s = admin.as(url.User("successor"))
	admin.cure(s.Source.Unsubscribe(t.Context(), "ereader"), "replication slots")
	admin.cure(s.Source.Unsubscribe(t.Context(), "ereader"), "must be owner of publication")
	s.Must(s.Source.Unsubscribe(t.Context(), "ereader"))
}

// A role and a setting imitate RDS. Only Amazon's own server lets the role's members replicate.
func TestAmazonGetsItsOwnStatements(t *testing.T) {
	cluster := postgrestest.Private(t, postgrestest.Options{Settings: map[string]string{"wal_level": "replica"}})
	admin := shopAt(t, cluster.Database(t), things, "CREATE ROLE rds_replication", "CREATE ROLE app LOGIN",
		"CREATE ROLE master LOGIN CREATEROLE", "GRANT rds_replication TO master WITH ADMIN OPTION")
	lastGrant := func(s *shop) string {
		tables := []model.TableName{s.Name("t")}
		grants, err := s.Source.Grants(t.Context(), source.Needs{Read: tables, Tracked: tables})
		s.Must(err)
		return grants[len(grants)-1]
	}
	s := admin.as(url.User("app"))
	plain := lastGrant(s)
	s.Equal("with the role alone, as after a restore elsewhere", plain, `ALTER ROLE "app" REPLICATION;`)

	withSetting := s.reopened(func(m *model.Source) { m.URL += "&rds.logical_replication=0" })
	s.Equal("with the setting", lastGrant(withSetting), `GRANT rds_replication TO "app";`)
	admin.Exec("CREATE DATABASE rdsadmin")
	s.Equal("with the database", lastGrant(s), `GRANT rds_replication TO "app";`)

	master := postgrestest.Open(t, admin.as(url.User("master")).Database.Settings.URL)
	_, err := master.Exec(plain)
	s.Equal("a master user is refused the usual statement", connection.SQLState(err), connection.InsufficientPrivilege)
	_, err = master.Exec(lastGrant(s))
	s.Must(err)

	_, err = s.Source.(*database).pool.ReplicationConn(t.Context())
	s.Equal("the cure of a refused stream", statementsIn(t, s.refusal(err, "sender")), lastGrant(s))
	obstacle := s.Table("t").Capture.Obstacle
	s.Equal(obstacle, strings.Contains(obstacle, "rds.logical_replication") && !strings.Contains(obstacle, "ALTER SYSTEM"), true)
}

// Functions ahead of the server's own in the search path behave as Aurora's are reported to.
func TestAurorasWALFunctions(t *testing.T) {
	s := newShop(t, things, "CREATE SCHEMA aurora",
		`CREATE FUNCTION aurora.pg_last_wal_replay_lsn() RETURNS pg_lsn LANGUAGE plpgsql AS 'BEGIN RAISE feature_not_supported; END'`,
		`CREATE FUNCTION aurora.pg_logical_emit_message(boolean, text, text) RETURNS pg_lsn LANGUAGE sql
			AS 'SELECT pg_catalog.pg_logical_emit_message($1, $2, $3); SELECT pg_lsn ''B0234/7C794C04'''`)
	s = s.reopened(func(m *model.Source) { m.URL += "&search_path=aurora,pg_catalog,public" })
	s.Must(s.Source.Ping(t.Context()))
	r := s.Subscribe("e", query.Tracked{Name: s.Name("t"), Carry: s.Columns("t", "id")})
	s.Must(r.Open())
	// An open transaction leaves WAL that is not flushed, so each mark has to commit.
	open, err := s.app.Begin()
	s.Must(err)
	defer func() { _ = open.Rollback() }()
	for range 5 {
		_, err = open.Exec("INSERT INTO t SELECT coalesce(max(id), 0) + 1 FROM t")
		s.Must(err)
		mark, err := r.Log.Mark(t.Context())
		s.Must(err)
		s.Equal("the mark is within the WAL", s.ask("'"+r.Log.Label(mark)+"' <= pg_current_wal_flush_lsn()"), "true")
	}
	s.Must(open.Commit())
	s.Equal("changes", len(r.Drain()), 5)
}
