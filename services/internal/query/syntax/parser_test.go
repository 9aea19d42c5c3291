package syntax

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
)

var dialects = map[string]*Dialect{"tsql": TSQL, "postgres": Postgres, "sqlite": SQLite}

// accepted are statements as people write them, under the dialects that they are in.
var accepted = map[string][]string{
	"tsql postgres sqlite": {
		`SELECT a FROM t`,
		"\uFEFF;select\ta,\r\n b\fFROM t ;; -- end\r\n",
		`SELECT DISTINCT t.a AS "x ""y""", -t.b * (2 + 1.5e-3) c, .5 AS d, 'it''s' AS e FROM s.t`,
		`SELECT a FROM t WHERE ((a+1)*2) > 3 AND NOT (b IS NULL OR c NOT BETWEEN 1 AND 2) AND d NOT LIKE 'x!%' ESCAPE '!'`,
		`SELECT a FROM t WHERE a<-1 AND b<>+2 AND c IN (1, 2) AND d IS NOT DISTINCT FROM e`,
		`SELECT CASE a WHEN 1 THEN 'x' END AS b, CASE WHEN a > 1 THEN 1 WHEN a < 0 THEN 2 ELSE NULL END AS c FROM t`,
		`SELECT a FROM t INNER JOIN u ON t.a = u.a LEFT OUTER JOIN (v JOIN w ON v.a = w.a) ON v.a = t.a CROSS JOIN x, y`,
		`SELECT a, COUNT(*) AS n, COUNT(DISTINCT b) AS m FROM t GROUP BY a HAVING SUM(b) > 0`,
		`SELECT SUM(a) OVER (PARTITION BY b ORDER BY c DESC ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS s FROM t`,
		`SELECT MAX(a) OVER w AS s FROM t WINDOW w AS (PARTITION BY b)`,
		`SELECT a FROM t WHERE EXISTS (SELECT * FROM u WHERE u.a = t.a) AND a NOT IN (SELECT a FROM v)`,
		`SELECT ((SELECT MAX(a) FROM u) + 1) AS a FROM ((SELECT a FROM t) x JOIN u ON u.a = x.a)`,
		`SELECT a FROM t UNION ALL SELECT a FROM u EXCEPT SELECT a FROM v ORDER BY 1`,
		`SELECT CAST(a AS decimal(12, 4)) AS b, COALESCE(a, NULLIF(b, 0)) AS Città, a AS 名前 FROM t`,
	},
	"tsql postgres": {
		`SELECT a /* outer /* inner */ ; DROP TABLE t */ FROM t`,
		`SELECT a FROM t JOIN u JOIN v ON u.a = v.a ON t.a = u.a`,
		`(SELECT a FROM t) UNION (SELECT a FROM u)`,
		`SELECT a FROM t WHERE a = ANY (SELECT a FROM u) AND b > ALL (SELECT b FROM u) AND c IN ((SELECT 1) UNION (SELECT 2))`,
		`SELECT a FROM t ORDER BY a OFFSET 1 ROWS FETCH NEXT 5 ROWS ONLY`,
		`SELECT v.a FROM (VALUES (1, 'x'), (2, 'y')) AS v(a, b)`,
		`SELECT LEFT(a, 1) AS b, TRIM(BOTH 'x' FROM a) AS c FROM t GROUP BY a, ROLLUP(b, c), GROUPING SETS ((a, b), ())`,
	},
	"postgres sqlite": {
		`SELECT a > 1 AS b, a || 'x' AS c, j ->> 'k' AS d, TRUE AS e FROM t JOIN u USING (a, b) WHERE active AND (a, b) = (1, 2)`,
		`SELECT count(*) FILTER (WHERE a NOTNULL) AS n, string_agg(a, ',' ORDER BY b NULLS LAST) AS s FROM t LIMIT 5 OFFSET 2`,
	},
	"tsql": {
		`SELECT TOP (10) PERCENT WITH TIES [a]]b], x = 1, 'y' = N'é', c 'd', $1.50 AS m, 0x AS z FROM db..t ORDER BY a`,
		`SELECT CONVERT(varchar(max), a, 112) AS b, TRY_CAST(a AS int) AS c, IIF(a !< 1, 1, 0) AS d, DATEADD(day, -1, a) AS e FROM t`,
		`SELECT a COLLATE Latin1_General_BIN AS b FROM t WITH (INDEX(ix), NOEXPAND) INNER HASH JOIN u ON t.a = u.a`,
		`SELECT STRING_AGG(a, ',') WITHIN GROUP (ORDER BY b) AS s FROM t`,
		`SELECT STUFF((SELECT ',' + a FROM u FOR XML PATH(''), TYPE).value('.', 'nvarchar(max)'), 1, 1, '') AS s FROM t`,
	},
	"postgres": {
		`SELECT a::numeric(10,2)[], b::timestamp(3) with time zone AS user, c::double precision, t.order FROM t`,
		`SELECT $$it's$$ AS a, $q$ $$ ; $q$ AS b, E'\'; --' AS c, '\' AS d, date '2024-01-01' + interval '1' day AS e`,
		`SELECT extract(year FROM a) AS y, substring(a FROM 1 FOR 2) AS s, position('a' IN b) AS p, a AT TIME ZONE 'UTC' AS z`,
		`SELECT ARRAY[[1], [2]] AS a, b[1:2] AS c, make_interval(days => 1) AS d FROM t WHERE j ? 'k' AND j @> '{}' AND a = ANY (b)`,
		`SELECT DISTINCT ON (a) a FROM t WHERE a ILIKE ANY (ARRAY['x']) AND b SIMILAR TO 'y' AND c IS NOT TRUE ORDER BY a`,
	},
	"sqlite": {
		"SELECT `a``b`, [c d], x'00ff' AS e, a IS b AS f, key, CAST(a AS unsigned big int) g FROM main.t INDEXED BY ix JOIN u",
		`SELECT a /* /* */ FROM t, u ON t.a == u.a WHERE a GLOB 'x*' AND b NOT NULL AND c IN () LIMIT 1, 2`,
	},
}

func TestAccepted(t *testing.T) {
	for names, statements := range accepted {
		for name := range strings.FieldsSeq(names) {
			for _, statement := range statements {
				if query, faults := Parse(dialects[name], statement); query == nil || faults != nil {
					t.Errorf("%s: %s\n%+v", name, statement, faults)
				}
			}
		}
	}
}

// In a refused statement, ‸ stands before the place of the first fault.
var refused = []struct {
	dialects  string
	code      model.Code
	statement string
}{
	{"tsql postgres sqlite", model.ParseError, "‸"},
	{"tsql postgres sqlite", model.ParseError, "‸SELEC a FROM t"},
	{"tsql postgres sqlite", model.ParseError, "SELECT a, ‸FROM t"},
	{"tsql postgres sqlite", model.ParseError, "SELECT a FROM t WHERE b = ‸'open"},
	{"tsql postgres sqlite", model.ParseError, `SELECT ‸"open FROM t`},
	{"tsql postgres sqlite", model.ParseError, `SELECT ‸"" FROM t`},
	{"tsql postgres sqlite", model.ParseError, "SELECT a FROM t ‸/* open"},
	{"tsql postgres sqlite", model.ParseError, "SELECT a FROM t‸) q --"},
	{"tsql postgres sqlite", model.ParseError, "SELECT a FROM t ‸-- x\rDELETE FROM t"},
	{"tsql postgres sqlite", model.ParseError, "SELECT a FROM t -- ‸\x00"},
	{"tsql postgres sqlite", model.ParseError, "SELECT '‸\xff'"},
	{"tsql postgres sqlite", model.ParseError, "SELECT a‸\u00a0FROM t"},
	{"tsql postgres sqlite", model.ParseError, "SELECT ‸1delete FROM t"},
	{"tsql postgres sqlite", model.ParseError, "SELECT ‸1e FROM t"},
	{"tsql postgres sqlite", model.ParseError, "‸ſelect a FROM t"},
	{"tsql sqlite", model.ParseError, "SELECT a FROM t WHERE a IN (‸DELETE FROM t)"},
	{"tsql postgres", model.ParseError, "SELECT a FROM t JOIN u‸"},
	{"tsql postgres", model.ParseError, "SELECT a ‸/* /* */ FROM t"},
	{"tsql sqlite", model.ParseError, "SELECT a FROM t WHERE a = ‸@p1"},
	{"postgres sqlite", model.ParseError, "SELECT a FROM t WHERE a = ‸$1"},
	{"postgres sqlite", model.ParseError, "SELECT a FROM t ‸NATURAL JOIN u"},
	{"sqlite", model.ParseError, "SELECT a FROM t WHERE a = ‸?"},
	{"sqlite", model.ParseError, "SELECT a FROM t WHERE a = ‸:a"},
	{"sqlite", model.ParseError, "SELECT [a]‸] FROM t"},
	{"sqlite", model.ParseError, "SELECT a FROM t WHERE a IN ‸u"},
	{"postgres", model.ParseError, "SELECT ‸$a$ open $b$"},
	{"postgres", model.ParseError, `SELECT ‸E'\'`},
	{"postgres", model.ParseError, `SELECT ‸U&"d\0061t" FROM t`},
	{"postgres", model.ParseError, "SELECT a ‸=== b FROM t"},
	{"postgres", model.ParseError, "SELECT E'a'\n‸'\\' FROM t"},
	{"tsql", model.ParseError, "SELECT a FROM t WHERE a‸"},
	{"tsql", model.ParseError, "SELECT (‸a = 1) + 1 AS b FROM t"},
	{"tsql", model.ParseError, "SELECT a FROM ‸#t"},
	{"tsql", model.ParseError, "SELECT a FROM t x‸: RETURN"},
	{"tsql", model.ParseError, "SELECT t.‸Key FROM t"},
	{"tsql", model.ParseError, "SELECT a FROM t, u WHERE t.a *‸= u.a"},

	{"tsql postgres sqlite", model.NotASelect, "/* x */ ‸DELETE FROM t WHERE a = 'open"},
	{"tsql postgres sqlite", model.NotASelect, "‸pragma writable_schema = 1"},
	{"tsql postgres sqlite", model.NotASelect, "SELECT a ‸INTO u FROM t"},
	{"tsql", model.NotASelect, "SELECT a FROM t ‸FOR JSON PATH, ROOT('x')"},
	{"tsql postgres sqlite", model.MultipleStatements, "SELECT a FROM t; ‸x"},
	{"tsql postgres sqlite", model.MultipleStatements, "SELECT a FROM t ‸DELETE FROM t"},
	{"tsql", model.MultipleStatements, "SELECT 1 ‸SHUTDOWN"},
	{"tsql", model.MultipleStatements, "SELECT a FROM t\n‸GO"},
	{"sqlite", model.MultipleStatements, "SELECT a /* /* */; ‸DROP TABLE t --*/"},
	{"tsql sqlite", model.MultipleStatements, `SELECT '\'; ‸DROP TABLE t --'`},
	{"tsql postgres sqlite", model.CTENotSupported, ";‸WITH x AS (DELETE FROM t RETURNING a) SELECT a FROM x"},
	{"postgres sqlite", model.CTENotSupported, "SELECT a FROM t WHERE a IN (‸WITH x AS (SELECT 1) SELECT 1)"},
	{"tsql", model.ApplyNotSupported, "SELECT a FROM t ‸OUTER APPLY f(t.a) x"},
	{"postgres", model.ApplyNotSupported, "SELECT a FROM t, ‸LATERAL (SELECT t.a) x"},
	{"tsql", model.DirtyReadHint, "SELECT a FROM t ‸(NOLOCK)"},
	{"tsql", model.DirtyReadHint, "SELECT a FROM t x ‸WITH (INDEX = ix, XLOCK ROWLOCK)"},
	{"tsql", model.DirtyReadHint, "SELECT a FROM t ‸OPTION (MAXDOP 1)"},
	{"postgres", model.DirtyReadHint, "SELECT a FROM t WHERE a IN (SELECT a FROM u ‸FOR NO KEY UPDATE OF u SKIP LOCKED)"},
	{"tsql", model.RemoteSourceNotAllowed, "SELECT a FROM ‸s.d..t"},
	{"tsql", model.RemoteSourceNotAllowed, "SELECT a FROM ‸OPENROWSET(BULK 'f', SINGLE_CLOB) x"},
	{"postgres", model.RemoteSourceNotAllowed, "SELECT a FROM ‸dblink('x', 'y') AS r(a int)"},
	{"tsql postgres sqlite", model.NonDeterministicQuery, "SELECT ‸current_timestamp AS a"},
	{"tsql postgres", model.NonDeterministicQuery, "SELECT a FROM t ‸TABLESAMPLE SYSTEM (1)"},
	{"tsql", model.NonDeterministicQuery, "SELECT ‸NEXT VALUE FOR s AS a"},
	{"tsql", model.NonDeterministicQuery, "SELECT a ‸AT TIME ZONE 'UTC' AS b FROM t"},
	{"postgres", model.LimitExceeded, "SELECT 1 AS ‸" + strings.Repeat("a", 64)},
}

func TestRefused(t *testing.T) {
	for _, c := range refused {
		for name := range strings.FieldsSeq(c.dialects) {
			_, faults := ParseStrict(dialects[name], strings.Replace(c.statement, "‸", "", 1))
			if len(faults) == 0 || faults[0].Issue.Code != c.code || faults[0].Start != strings.Index(c.statement, "‸") {
				t.Errorf("%s: %q\nwant %s, got %+v", name, c.statement, c.code, faults)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	r := strings.Repeat
	for name, c := range map[string]struct {
		most int
		text func(n int) string
	}{
		"bytes":       {MaxBytes, func(n int) string { return "SELECT 1" + r(" ", n-8) }},
		"tables":      {MaxTables, func(n int) string { return "SELECT 1 FROM t" + r(", t", n-1) }},
		"columns":     {MaxColumns, func(n int) string { return "SELECT a" + r(", a", n-1) }},
		"parentheses": {MaxNesting, func(n int) string { return "SELECT " + r("(", n) + "1" + r(")", n) }},
		"subqueries":  {MaxNesting, func(n int) string { return r("SELECT (", n) + "1" + r(")", n) }},
		"queries":     {MaxNesting, func(n int) string { return r("(", n) + "SELECT 1" + r(")", n) }},
		"joins":       {MaxNesting, func(n int) string { return "SELECT 1 FROM " + r("(", n) + "t CROSS JOIN u" + r(")", n) }},
		"calls":       {MaxNesting, func(n int) string { return "SELECT " + r("f(", n) + "1" + r(")", n) }},
		"cases":       {MaxNesting, func(n int) string { return "SELECT " + r("CASE WHEN ", n) + "a" + r(" THEN 1 END", n) }},
		"negations":   {MaxNesting, func(n int) string { return "SELECT " + r("NOT ", n) + "a" }},
		"signs":       {MaxNesting, func(n int) string { return "SELECT " + r("- ", n) + "a" }},
		"casts":       {MaxNesting, func(n int) string { return "SELECT a" + r("::t", n) }},
		"tests":       {MaxNesting, func(n int) string { return "SELECT a" + r(" IS NULL", n+1) }},
		"arrays":      {MaxNesting, func(n int) string { return "SELECT ARRAY" + r("[", n) + r("]", n) }},
	} {
		if _, faults := Parse(Postgres, c.text(c.most)); faults != nil {
			t.Errorf("%s at the limit: %+v", name, faults)
		}
		for _, n := range []int{c.most + 1, c.most + 10_000} {
			if _, faults := Parse(Postgres, c.text(n)); len(faults) != 1 || faults[0].Issue.Code != model.LimitExceeded {
				t.Errorf("%d %s: %+v", n, name, faults)
			}
		}
	}
}

func TestChainsAreWide(t *testing.T) {
	const n = 10_000
	query, faults := Parse(TSQL, "SELECT 1"+strings.Repeat("+1*2", n)+" WHERE a=1"+strings.Repeat(" OR a=1", n))
	if faults != nil {
		t.Fatal(faults)
	}
	sum := query.Select.Items[0].Expr.(*Operation)
	or := query.Select.Where.(*Operation)
	if len(sum.Args) != 2*n+1 || len(or.Args) != n+1 {
		t.Errorf("%d operands and %d alternatives", len(sum.Args), len(or.Args))
	}
}

func TestSpanLeavesOutWhatCannotBeWrapped(t *testing.T) {
	text := "; /* a */ SELECT a -- b\nFROM t; -- c"
	query, _ := Parse(TSQL, text)
	if got := text[query.Start:query.End]; got != "SELECT a -- b\nFROM t" {
		t.Errorf("got %q", got)
	}
}

func TestRedact(t *testing.T) {
	for _, c := range []struct {
		d          *Dialect
		text, want string
	}{
		{
			TSQL,
			"SELECT [a'1], t2.b/* 7 /* x */ */FROM t WHERE a = N'x''y' AND b IN (1.5e3, 0xFF, $2) -- z",
			"SELECT [a'1], t2.b FROM t WHERE a = ? AND b IN (?, ?, ?)",
		},
		{Postgres, `SELECT $k$a'b$k$, E'\'c', x'ff', "d"`, `SELECT ?, ?, ?, "d"`},
		{SQLite, "SELECT a WHERE b = 'never closed", "SELECT a WHERE b = ?"},
		{SQLite, "SELECT 4111x1111 FROM t", "SELECT ?"},
	} {
		if got := Redact(c.d, c.text); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestFaultsRepeatNoLiteral(t *testing.T) {
	for _, statement := range []string{"SELECT a FROM 'secret'", "SELECT a FROM t 4111", "SELECT 'secret", "SELECT 4111x"} {
		_, faults := Parse(TSQL, statement)
		if message := faults[0].Issue.Message; strings.Contains(message, "secret") || strings.Contains(message, "4111") {
			t.Errorf("%s: %s", statement, message)
		}
	}
}
