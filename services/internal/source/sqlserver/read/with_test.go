package read

import "testing"

func TestSplitWithFindsTheEndOfTheClause(t *testing.T) {
	for _, c := range []struct{ with, rest string }{
		{"", "SELECT a FROM t WITH (NOLOCK)"},
		{"", "/* WITH a AS (x) */ (SELECT 1 AS a) UNION SELECT 2"},
		{"WITH a AS (SELECT 1 AS n)", " SELECT n FROM a"},
		{"-- (\nwith a (n) /* /* ) */ ( */ as (SELECT (1)) -- )\n, b AS (SELECT 2 AS n)", "\n(SELECT n FROM a) UNION (SELECT n FROM b)"},
		{`WITH [a)]]] AS (SELECT ')''(' AS "n)""", N'--' AS m)`, "SELECT * FROM [a)]]]"},
		{"WITH XMLNAMESPACES ('urn:a)' AS a), b AS (SELECT 1 AS n)", " SELECT n FROM b"},
	} {
		want := c.with
		if want != "" {
			want += "\n"
		}
		if with, rest := splitWith(c.with + c.rest); with != want || rest != c.rest {
			t.Errorf("%q is split into %q and %q", c.with+c.rest, with, rest)
		}
	}
}
