package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func (s *shop) function(name string) query.Function {
	s.T.Helper()
	catalog, err := s.Source.Lookup(s.T.Context(), nil, []query.Name{{Name: name}})
	s.Must(err)
	return catalog.Functions[query.Name{Name: name}]
}

func TestOnlyAPlainViewHasADefinitionAndExpressionsAreIndexed(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, mail text)", "CREATE INDEX ON t (lower(mail), id)",
		"CREATE INDEX ON t (id, upper(mail))", "CREATE INDEX ON t (md5(mail)) WHERE id > 0",
		"CREATE MATERIALIZED VIEW stored AS SELECT id FROM t", "CREATE VIEW one AS SELECT 1 AS n")
	s.Equal("expressions", s.Table("t").IndexedExpressions, []string{"lower(mail)"})
	s.Equal("a materialized view", s.Table("stored").Definition, "")
	s.Equal("a view", s.Table("one").Definition, "SELECT 1 AS n")
}

func TestAnImmutableFunctionIsJudgedByItsBody(t *testing.T) {
	s := newShop(t, "CREATE TABLE rates (n int)", `CREATE TABLE "Odd""s" (n int)`,
		"CREATE FUNCTION peek(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT max(n) FROM rates'",
		"CREATE OPERATOR @-@ (LEFTARG = int, RIGHTARG = int, FUNCTION = peek)",
		"CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1'")
	const inSQL, inPL = "LANGUAGE sql AS $f$ %s $f$", "LANGUAGE plpgsql AS $f$ %s $f$"
	type body struct {
		form, text string
		pure       bool
	}
	bodies := []body{
		{inSQL, "SELECT twice(rates) + length('from rates') -- from rates", true},
		{inSQL, "SELECT extract(year FROM date '2020-01-01' + rates)::int /* from /* rates */ now() */", true},
		{inSQL, "SELECT sum(x)::int FROM unnest(ARRAY[$1, 2]) AS x", true},
		{inPL, "BEGIN IF rates < 1 THEN RETURN 1; END IF; RETURN rates * f3(rates - 1); END", true},
		{inSQL, "SELECT max(n) FROM public.RATES", false},
		{inSQL, `SELECT max(n) FROM unnest(ARRAY[1]) AS x, "Odd""s"`, false},
		{inSQL, "SELECT length(substring('a' FROM (SELECT max(n) FROM rates)))", false},
		{inSQL, `SELECT length(E'\'' || $$'$$) + (TABLE rates) + length('')`, false},
		{inSQL, "SELECT peek /* it lies too */ (1, 2)", false},
		{inSQL, "SELECT 1 @-@ 2", false},
		{inSQL, "SELECT extract(day FROM now())::int", false},
		{inSQL, "SELECT current_date - date '2020-01-01'", false},
		{inSQL, "SELECT 'today'::date - date '2020-01-01'", false},
		{inPL, "DECLARE r int; BEGIN EXECUTE 'SELECT max(n) FROM rates' INTO r; RETURN r; END", false},
		{"LANGUAGE internal AS '%s'", "int4abs", false},
	}
	if s.major() >= 14 {
		bodies = append(bodies, body{"RETURN %s", "rates + 1", true}, body{"BEGIN ATOMIC %s; END", "SELECT max(n) FROM rates", false})
	}
	for i, b := range bodies {
		s.Exec(fmt.Sprintf("CREATE FUNCTION f%d(rates int) RETURNS int IMMUTABLE "+b.form, i, b.text))
		s.Equal(b.text, s.function(fmt.Sprint("f", i)), query.Function{Deterministic: true, ReadsNoTable: b.pure})
	}
}

func TestAFunctionsBodyMayImplyAnOperatorOrACast(t *testing.T) {
	s := newShop(t, "CREATE TABLE rates (n int)", "CREATE TYPE grade AS ENUM ('a')",
		"CREATE FUNCTION peek(int, text) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1 IN (TABLE rates)'",
		"CREATE OPERATOR = (LEFTARG = int, RIGHTARG = text, FUNCTION = peek)",
		"CREATE OPERATOR <> (LEFTARG = int, RIGHTARG = text, FUNCTION = peek)",
		"CREATE FUNCTION rate(grade) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT max(n) FROM rates'",
		"CREATE CAST (grade AS int) WITH FUNCTION rate")
	for i, body := range []string{"$1 > 0", "$1 IN ($2)", "$1 != $2", "nullif($1, $2) > 0", "$3::int > 0", "CAST($3 AS int) > 0"} {
		s.Exec(fmt.Sprintf("CREATE FUNCTION f%d(int, text, grade) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT %s'", i, body))
		s.Equal(body, s.function(fmt.Sprint("f", i)).ReadsNoTable, i == 0)
	}
}

func TestAnOverloadIsJudgedWhereItIsUsed(t *testing.T) {
	const reads = " IMMUTABLE LANGUAGE sql AS 'SELECT max(n) FROM rates'"
	s := newShop(t, "CREATE EXTENSION citext", "CREATE SCHEMA far", "CREATE TABLE rates (n int)", "CREATE TYPE grade AS ENUM ('a')",
		"CREATE TABLE t (id int PRIMARY KEY, name text, mail citext, g grade)", "CREATE TABLE u (code int PRIMARY KEY, g grade)",
		"CREATE FUNCTION peek(int, text) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1 IN (TABLE rates)'",
		"CREATE FUNCTION rate(grade) RETURNS int"+reads, "CREATE CAST (grade AS int) WITH FUNCTION rate AS IMPLICIT",
		"CREATE FUNCTION lower(grade) RETURNS int"+reads,
		"CREATE FUNCTION step(int, grade) RETURNS int"+reads, "CREATE AGGREGATE sum(grade) (SFUNC = step, STYPE = int)",
		"CREATE FUNCTION pad(int, text) RETURNS text LANGUAGE sql AS 'SELECT lpad($2, $1)'")
	s.Exec("CREATE FUNCTION alike(grade, grade) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT EXISTS (TABLE rates)'",
		"CREATE OPERATOR = (LEFTARG = grade, RIGHTARG = grade, FUNCTION = alike)")
	for _, operator := range []string{"=", ">=", "<=", "~~", "far.+"} {
		s.Exec("CREATE OPERATOR " + operator + " (LEFTARG = int, RIGHTARG = text, FUNCTION = peek)")
	}
	s.Exec("CREATE OPERATOR * (LEFTARG = int, RIGHTARG = text, FUNCTION = pad)",
		"CREATE VIEW inner_view AS SELECT id, id = name AS x FROM t", "CREATE VIEW outer_view AS SELECT * FROM inner_view")
	describe := func(statement string) *query.Analysis {
		entity := &model.Entity{Name: "e", Model: model.Model{Root: model.Level{Query: statement, Key: []string{"id"}}}}
		analysis, err := source.Describe(t.Context(), s.Source, entity, source.DescribeOptions{EnableCapture: true})
		s.Must(err)
		return analysis
	}
	stale := []string{"SELECT id, x FROM outer_view", "SELECT t.id FROM t JOIN u USING (g)", "SELECT id, sum(g) AS x FROM t GROUP BY id"}
	for _, value := range []string{
		"id = name", "id OPERATOR(far.+) name", "id IN (name)", "id IN (SELECT name)", "id = ANY (ARRAY[name])", "id BETWEEN name AND name",
		"id LIKE name", "CASE id WHEN name THEN 1 END", "nullif(id, name)", "id IS DISTINCT FROM name",
		"g::int", "g + 1", "lower(g)",
	} {
		stale = append(stale, "SELECT id, "+value+" AS x FROM t")
	}
	for _, statement := range stale {
		reasons := describe(statement).Verdict.Reasons
		s.Equal(statement, slices.ContainsFunc(reasons, func(i model.Issue) bool { return i.Code == model.UserFunctionDependency }), true)
	}
	ordinary := describe("SELECT id, lower(name) AS x, id OPERATOR(pg_catalog.+) 1 AS y FROM t WHERE mail = 'a' AND id IN (1, 2)")
	s.Equal("a statement that uses none", ordinary.Verdict.Mode, model.ModeCDC)

	// An implicit cast is taken to be in the body of every function.
	s.Exec("DROP CAST (grade AS int)")
	lax := describe("SELECT id, id * name AS x FROM t").Verdict.Reasons
	s.Equal("an operator that accepts NULL", len(lax) == 1 && strings.Contains(lax[0].Hint, "STRICT"), true)
	s.Exec("ALTER FUNCTION pad STRICT")
	pure := describe("SELECT id, id * name AS x FROM t")
	s.Equal("an operator that reads no table", pure.Verdict.Mode, model.ModeCDC)
	s.Equal("the functions to watch", pure.Called, []query.Name{{Schema: "public", Name: "pad"}})
}

func TestAnAggregateIsJudgedByItsSupportFunctions(t *testing.T) {
	s := newShop(t, "CREATE TABLE words (w text)")
	const join = "SELECT CASE WHEN $2 IS NULL THEN $1 WHEN $1 IS NULL THEN $2 ELSE $1 || ', ' || $2 END"
	for name, c := range map[string]struct {
		volatility, body string
		want             query.Function
	}{
		"group_concat": {"IMMUTABLE", join, query.Function{Deterministic: true, ReadsNoTable: true}},
		"undeclared":   {"", join, query.Function{Deterministic: true, ReadsNoTable: true}},
		"lying":        {"IMMUTABLE", "SELECT max(w) FROM words", query.Function{Deterministic: true}},
		"lucky":        {"", "SELECT $1 || random()", query.Function{}},
	} {
		s.Exec(fmt.Sprintf("CREATE FUNCTION _%s(text, text) RETURNS text %s LANGUAGE sql AS $$%s$$", name, c.volatility, c.body),
			fmt.Sprintf("CREATE AGGREGATE %[1]s(text) (SFUNC = _%[1]s, STYPE = text)", name))
		c.want.Aggregate = true
		s.Equal(name, s.function(name), c.want)
	}
}

func TestAFunctionsTextChangesWithAllThatItCalls(t *testing.T) {
	const step = "CREATE OR REPLACE FUNCTION step(int) RETURNS int IMMUTABLE LANGUAGE sql AS "
	s := newShop(t, step+"'SELECT $1 + 1'", "CREATE FUNCTION add(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + STEP($2)'",
		"CREATE AGGREGATE total(int) (SFUNC = add, STYPE = int)", "CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'")
	texts := func() []string {
		texts, err := s.Source.(source.Surveyor).FunctionTexts(t.Context(), []query.Name{{Name: "total"}, {Schema: "public", Name: "one"}})
		s.Must(err)
		return texts
	}
	before := texts()
	s.Exec(step + "'SELECT $1 + 1'")
	s.Equal("after the same definition again", texts(), before)
	s.Exec(step + "'SELECT $1 + 2'")
	after := texts()
	s.Equal("which have changed", []bool{after[0] != before[0], after[1] != before[1]}, []bool{true, false})
}

func TestAReadHasTheLocaleThatItNamesOrElseThatOfTheFirstConnection(t *testing.T) {
	s := newShop(t, "CREATE TABLE one (id int PRIMARY KEY)", "INSERT INTO one VALUES (1)")
	settings := func() string {
		text, err := s.Source.(source.Surveyor).SessionSettings(t.Context())
		s.Must(err)
		return text
	}
	level := s.Level("SELECT id, current_setting('xmlbinary') AS form FROM one", "id")
	read := func(of *shop, settings string) (form string) {
		options := source.OptionsOf(model.Options{})
		options.Settings = settings
		s.Must(of.Source.Read(t.Context(), options, func(tx source.Tx) error {
			key, _ := model.NewKey([]byte("1"))
			return tx.Rows(t.Context(), level, []model.Key{key}, func(_ int, values [][]byte) error {
				form = strings.Trim(string(values[1]), `"`)
				return nil
			})
		}))
		return form
	}
	before := settings()
	s.Exec("ALTER DATABASE " + s.ask("SELECT current_database()") + " SET xmlbinary = hex")
	s.Equal("with the settings of a new session", read(s, settings()), "hex")
	s.Equal("with none, afterwards", read(s, ""), "base64")
	s.Source.(*database).pool.DB.SetMaxIdleConns(0)
	s.Equal("with none, on a new connection", read(s, ""), "base64")
	restarted := s.reopened(func(*model.Source) {})
	s.Equal("in another process", []string{read(restarted, before), read(restarted, "")}, []string{"base64", "hex"})
}
