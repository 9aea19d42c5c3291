package syntax

import (
	"strings"
	"testing"
)

type dialectCase struct{ dialects, statement string }

// composed are statements of the syntax that only the strict rules refuse.
var composed = []dialectCase{
	{"tsql postgres sqlite", `WITH x (a) AS (SELECT a FROM t), y AS (SELECT a FROM x) SELECT x.a FROM x JOIN y ON y.a = x.a`},
	{"tsql postgres sqlite", `SELECT a FROM t WHERE b > CURRENT_TIMESTAMP`},
	{"postgres sqlite", `WITH RECURSIVE r (a) AS (SELECT 1 UNION ALL SELECT t.a FROM t JOIN r ON t.b = r.a) SELECT a FROM r`},
	{"postgres sqlite", `SELECT a FROM t WHERE a IN (WITH x AS NOT MATERIALIZED (SELECT 1 AS a) SELECT a FROM x)`},
	{"postgres sqlite", `SELECT * FROM t NATURAL JOIN u`},
	{"postgres", `SELECT x.a FROM t LEFT JOIN LATERAL (SELECT a FROM u WHERE u.b = t.b ORDER BY c LIMIT 1) x ON true`},
	{"postgres", `SELECT e.v FROM t, LATERAL unnest(t.a) WITH ORDINALITY AS e (v, n)`},
	{"tsql", `;WITH r AS (SELECT a FROM t UNION ALL SELECT t.a FROM t JOIN r ON t.b = r.a) SELECT a FROM r;`},
	{"tsql", `SELECT x.a FROM t OUTER APPLY (SELECT TOP 1 a FROM u WHERE u.b = t.b ORDER BY c DESC) x`},
	{"tsql", `SELECT j.a FROM t CROSS APPLY OPENJSON(t.b, '$.c') WITH (a int '$.a', d nvarchar(max) AS JSON) j`},
	{"tsql", `SELECT a, [1], [2] FROM (SELECT a, b, c FROM t) s PIVOT (SUM(c) FOR b IN ([1], [2])) AS p`},
	{"tsql", `SELECT a, k, v FROM t UNPIVOT (v FOR k IN (b, c)) AS p`},
	{"tsql", `SELECT a FROM t WITH (NOLOCK FORCESEEK (ix (a))) JOIN u (NOLOCK) ON 1 = 1 OPTION (USE HINT ('x'), MAXRECURSION 9)`},
	{"tsql", `SELECT a FROM (SELECT TOP 1 a FROM t ORDER BY b UNION ALL SELECT TOP 1 a FROM u ORDER BY c) x`},
	{"postgres", `SELECT r.a FROM ONLY t, ROWS FROM (unnest(t.a), f(t.b) AS (c int)) WITH ORDINALITY r (a)`},
	{"postgres", `SELECT a OPERATOR(s.+) OPERATOR(-) b AS c FROM t`},
	{"sqlite", `SELECT coalesce(a, "") AS b FROM t`},
}

// writing are statements that a WITH clause leads to more than reading.
var writing = []dialectCase{
	{"tsql postgres sqlite", `WITH x AS (DELETE FROM t RETURNING a) SELECT a FROM x`},
	{"tsql postgres sqlite", `WITH x AS (SELECT 1 AS a), y AS MATERIALIZED (UPDATE t SET a = 1 RETURNING a) SELECT a FROM x`},
	{"tsql postgres sqlite", `WITH x AS (INSERT INTO t SELECT a FROM u RETURNING a) SELECT a FROM x`},
	{"tsql postgres sqlite", `WITH x AS (MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN DELETE RETURNING t.a) SELECT a FROM x`},
	{"tsql postgres sqlite", `WITH x AS (WITH y AS (SELECT 1 AS a) DELETE FROM t RETURNING a) SELECT a FROM x`},
	{"tsql postgres sqlite", `SELECT a FROM (WITH x AS (DELETE FROM t RETURNING a) SELECT a FROM x) y`},
	{"tsql postgres sqlite", `WITH x AS (SELECT a FROM t) DELETE FROM x`},
	{"tsql postgres sqlite", `WITH x AS (SELECT a FROM t) UPDATE x SET a = 1`},
	{"tsql postgres sqlite", `WITH x AS (SELECT a FROM t) INSERT INTO u SELECT a FROM x`},
	{"tsql postgres sqlite", `WITH x AS (SELECT a FROM t) SELECT a INTO u FROM x`},
	{"postgres", `WITH x AS (SELECT a FROM t FOR UPDATE) SELECT a FROM x`},
}

func TestComposedStatementsAreAcceptedUnlessTheRulesAreStrict(t *testing.T) {
	for _, c := range composed {
		for name := range strings.FieldsSeq(c.dialects) {
			_, faults := Parse(dialects[name], c.statement)
			_, strictFaults := ParseStrict(dialects[name], c.statement)
			if faults != nil || strictFaults == nil {
				t.Errorf("%s: %s\nfaults %+v, and under the strict rules %+v", name, c.statement, faults, strictFaults)
			}
		}
	}
}

func TestAWithClauseCannotWrite(t *testing.T) {
	for _, c := range writing {
		for name := range strings.FieldsSeq(c.dialects) {
			_, faults := Parse(dialects[name], c.statement)
			_, viewFaults := ParseView(dialects[name], "CREATE VIEW v AS "+c.statement)
			if faults == nil || viewFaults == nil {
				t.Errorf("%s accepts %s", name, c.statement)
			}
		}
	}
}
