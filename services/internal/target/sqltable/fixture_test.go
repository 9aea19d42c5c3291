package sqltable

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// A server is an empty database, as a target and through its own driver.
type server struct {
	target.Target
	settings model.Target
	db       *sql.DB
	t        testing.TB
}

func open(t testing.TB, settings model.Target) target.Target {
	t.Helper()
	to, err := Open(settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = to.Close() })
	return to
}

func newPostgres(t testing.TB) server {
	settings := model.Target{Type: model.TargetPostgres, URL: postgrestest.Database(t)}
	return server{open(t, settings), settings, postgrestest.Open(t, settings.URL), t}
}

func newSQLServer(t testing.TB) server {
	db := sqlservertest.New(t)
	settings := model.Target{Type: model.TargetSQLServer, URL: db.URL}
	return server{open(t, settings), settings, db.DB, t}
}

func onBoth(t *testing.T, test func(t *testing.T, s server)) {
	t.Run("postgres", func(t *testing.T) { test(t, newPostgres(t)) })
	t.Run("sqlserver", func(t *testing.T) { test(t, newSQLServer(t)) })
}

// in gives the server to a subtest.
func (s server) in(t *testing.T) server {
	s.t = t
	return s
}

func (s server) isPostgres() bool { return s.settings.Type == model.TargetPostgres }

// pick chooses the words for this engine.
func (s server) pick(postgres, sqlServer string) string {
	if s.isPostgres() {
		return postgres
	}
	return sqlServer
}

func (s server) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := s.db.ExecContext(s.t.Context(), statement); err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// shows wants a statement of one column to give these rows, joined by "|".
func (s server) shows(statement, want string) {
	s.t.Helper()
	rows, err := s.db.QueryContext(s.t.Context(), statement)
	if err != nil {
		s.t.Fatalf("%s: %v", statement, err)
	}
	defer rows.Close()
	var got []string
	for rows.Next() {
		var value sql.NullString
		if err := rows.Scan(&value); err != nil {
			s.t.Fatal(err)
		}
		got = append(got, value.String)
	}
	if rows.Err() != nil || strings.Join(got, "|") != want {
		s.t.Fatalf("%s gave %q, %v; want %q", statement, strings.Join(got, "|"), rows.Err(), want)
	}
}

func (s server) prepared(spec target.Spec) targettest.Fixture {
	s.t.Helper()
	return targettest.Prepared(s.t, s.Target, spec)
}

// finds wants Check to give exactly these codes, and gives their messages.
func (s server) finds(spec target.Spec, want ...model.Code) string {
	s.t.Helper()
	issues, err := s.Check(s.t.Context(), spec)
	var got []model.Code
	for _, issue := range issues {
		got = append(got, issue.Code)
	}
	if err != nil || !slices.Equal(got, want) {
		s.t.Fatalf("Check gave %v, %v; want %v", issues, err, want)
	}
	return fmt.Sprint(issues)
}

// rejects wants exactly the document at one index to be rejected, with these words in the reason.
func rejects(t testing.TB, f targettest.Fixture, docs []target.Document, index int, words string) {
	t.Helper()
	results, err := f.Write(t.Context(), target.Batch{Documents: docs})
	if err != nil {
		t.Fatal(err)
	}
	for i, result := range results {
		if (result.Outcome == target.Rejected) != (i == index) || i == index && !strings.Contains(result.Reason, words) {
			t.Fatalf("document %d, %.200s, has outcome %d (%s); want document %d rejected for %q", i, docs[i].Body, result.Outcome, result.Reason, index, words)
		}
	}
}

const (
	fromPostgres  = model.SourcePostgres
	fromSQLServer = model.SourceSQLServerCDC
	fromSQLite    = model.SourceSQLite
)

var sqliteTypes = map[string]model.Type{
	"INTEGER": {Family: model.Integer, Precision: 19}, "REAL": {Family: model.Float, Precision: 53}, "TEXT": {Family: model.Text},
	"BLOB": {Family: model.Binary}, "NUMERIC": {Family: model.Decimal}, "DATETIME": {Family: model.Dynamic}, "ANY": {Family: model.Dynamic},
}

// specOf describes an entity by "name type" pairs. The first is its key.
func specOf(source model.SourceType, table string, fields ...string) target.Spec {
	spec := target.Spec{Source: source, Destination: model.Destination{Table: model.TableName{Name: table}}}
	for _, field := range fields {
		name, declared, _ := strings.Cut(field, " ")
		declared, collation, _ := strings.Cut(declared, " COLLATE ")
		kind := sqliteTypes[declared]
		switch {
		case declared == "sql_variant":
			kind.Family = model.Dynamic
		case source == fromPostgres:
			kind = postgresType(declared).Type
		case source == fromSQLServer:
			kind = sqlServerType(declared).Type
		}
		kind.Name, kind.Collation = declared, collation
		spec.Fields = append(spec.Fields, target.Field{Column: model.Column{Name: name, Type: kind, Nullable: len(spec.Fields) > 0}})
	}
	spec.Key = []string{spec.Fields[0].Name}
	return spec
}

func creating(spec target.Spec) target.Spec {
	spec.Destination.CreateTable = true
	return spec
}

// doc is a document with the key k and the field v, both given as JSON.
func doc(k, v any) target.Document {
	return target.Document{ID: gone(k).ID, Body: fmt.Appendf(nil, `{"k":%v,"v":%v}`, k, v)}
}

func gone(k any) target.Document { return target.Document{ID: fmt.Sprintf("[%v]", k)} }

func batch(docs ...target.Document) target.Batch { return target.Batch{Documents: docs} }
