package randomtest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A regression is a model that once went wrong. It runs on the tables t and u. Their columns id, a, b, v and c take the palette's
// types in turn, and only id is the key.
type regression struct {
	name, palette string
	// root is keyed by c0, and child is linked to it by c0. Each selects c0, c1, c2 and n.
	root, child string
	// width is the number of columns in the child's link, if it is not 1.
	width int
	// mayRefuse is set where the verdict need not be CDC, as long as it is true.
	mayRefuse bool
}

const (
	plainRoot = "SELECT t.id AS c0, t.a AS c1, t.b AS c2, 0 AS n FROM t"
	extremes  = "(SELECT id / 4 AS a, min(id) AS least, max(id) AS most FROM u GROUP BY id / 4) g"
)

var regressions = []regression{
	{
		name: "a link to a column of a recursive query", palette: "integers", child: plainRoot,
		root: `WITH RECURSIVE w AS (SELECT id, a FROM t UNION SELECT w.id, t.a FROM w JOIN t ON t.id = w.a)
			SELECT x.id AS c0, x.a AS c1, 0 AS c2, 0 AS n FROM w x`,
	},
	{
		name: "a link from text to an expression", palette: "affinities",
		root:  "SELECT b AS c0, id AS c1, 0 AS c2, 0 AS n FROM t",
		child: "SELECT a + 0 AS c0, id AS c1, 0 AS c2, 0 AS n FROM u",
	},
	{
		name: "a key that the sides of a FULL JOIN spell differently", palette: "collations", mayRefuse: true,
		root: "SELECT coalesce(t.a, u.a) AS c0, t.id AS c1, u.id AS c2, 0 AS n FROM t FULL JOIN u ON t.a = u.a",
	},
	{
		name: "a key that USING merges", palette: "integers",
		root: "SELECT id AS c0, t.a AS c1, u.a AS c2, 0 AS n FROM t FULL JOIN u USING (id)",
	},
	{
		name: "two windows, each partitioned by a part of the link", palette: "integers", root: plainRoot, width: 2,
		child: "SELECT a AS c0, b AS c1, count(*) OVER (PARTITION BY a) AS c2, count(*) OVER (PARTITION BY b) AS n FROM t",
	},
	{
		name: "a link to two extremes", palette: "integers", root: plainRoot, width: 2,
		child: "SELECT least AS c0, most AS c1, a AS c2, 0 AS n FROM " + extremes,
	},
	{
		name: "a join to two extremes", palette: "integers",
		root: "SELECT t.id AS c0, g.a AS c1, 0 AS c2, 0 AS n FROM t JOIN " + extremes + " ON g.least = t.a AND g.most = t.b",
	},
	{
		name: "a range between two extremes", palette: "integers", mayRefuse: true,
		root: "SELECT t.id AS c0, g.a AS c1, 0 AS c2, 0 AS n FROM t JOIN " + extremes + " ON t.a BETWEEN g.least AND g.most",
	},
	{
		name: "into a group by one extreme and out by another", palette: "integers", mayRefuse: true,
		root: "SELECT t.id AS c0, x.v AS c1, 0 AS c2, 0 AS n FROM t JOIN " + extremes + " ON g.least = t.a JOIN t x ON x.id = g.most",
	},
	{
		name: "HAVING counts the rows of an outer join in a derived table", palette: "integers",
		root: `SELECT id AS c0, 0 AS c1, 0 AS c2, count(*) AS n FROM (SELECT t.id FROM t LEFT JOIN u ON u.a = t.id) d
			GROUP BY id HAVING count(*) > 1`,
	},
	{
		name: "a FULL JOIN that converts text to a number", palette: "affinities", mayRefuse: true,
		root: `SELECT coalesce(d.a, u.b) AS c0, u.id AS c1, 0 AS c2, 0 AS n
			FROM (SELECT CAST(a AS INT) AS a FROM t) d FULL JOIN u ON u.b = d.a`,
	},
	{
		name: "a FULL JOIN of a function's text and a column", palette: "collations",
		root: "SELECT coalesce(d.a, u.b) AS c0, u.id AS c1, 0 AS c2, 0 AS n FROM (SELECT lower(a) AS a FROM t) d FULL JOIN u ON u.b = d.a",
	},
	{
		name: "an OR that only the matched rows of an outer join can meet", palette: "integers",
		root: `SELECT x.id AS c0, d.v AS c1, 0 AS c2, 0 AS n
			FROM t x JOIN (SELECT u.b, t.v FROM t LEFT JOIN u ON u.a = t.id) d ON d.b = x.a OR d.b = x.b`,
	},
	{
		name: "a link to the CAST of a column that ignores case", palette: "collations", root: plainRoot,
		child: "SELECT CAST(a AS TEXT) AS c0, id AS c1, 0 AS c2, 0 AS n FROM u",
	},
	{
		name: "a link from a CAST to a number to text", palette: "affinities",
		root:  "SELECT CAST(id AS INTEGER) AS c0, a AS c1, 0 AS c2, 0 AS n FROM t",
		child: "SELECT b AS c0, id AS c1, 0 AS c2, 0 AS n FROM u",
	},
	{
		name: "a link from a CAST in a derived table to text", palette: "affinities",
		root:  "SELECT k AS c0, id AS c1, 0 AS c2, 0 AS n FROM (SELECT id, CAST(b AS UNSIGNED BIG INT) AS k FROM t) d",
		child: "SELECT b AS c0, id AS c1, 0 AS c2, 0 AS n FROM u",
	},
	{
		name: "a link from a CAST to text to an expression", palette: "affinities",
		root:  "SELECT CAST(id AS NATIVE CHARACTER(9)) AS c0, a AS c1, 0 AS c2, 0 AS n FROM t",
		child: "SELECT a + 0 AS c0, id AS c1, 0 AS c2, 0 AS n FROM u",
	},
	{
		name: "a link from a CAST to a group of text", palette: "affinities",
		root:  "SELECT CAST(id AS INTEGER) AS c0, a AS c1, 0 AS c2, 0 AS n FROM t",
		child: "SELECT b AS c0, max(id) AS c1, 0 AS c2, count(*) AS n FROM u GROUP BY b",
	},
	{
		name: "a child without a key whose branches have different collations", palette: "mixed collations", root: plainRoot,
		child: "SELECT id AS c0, a AS c1, 0 AS c2, 0 AS n FROM t UNION ALL SELECT id, c, 0, 0 FROM u",
	},
	{
		name: "a join that also holds for the NULLs of an outer join", palette: "integers", mayRefuse: true,
		root: "SELECT t.id AS c0, x.v AS c1, 0 AS c2, 0 AS n FROM t LEFT JOIN u ON u.a = t.id JOIN t x ON x.id = coalesce(u.b, 1)",
	},
	{
		name: "a child that numbers repeated rows", palette: "integers", root: plainRoot,
		child: "SELECT t.a AS c0, t.id AS c1, 0 AS c2, row_number() OVER (PARTITION BY t.a ORDER BY t.id) AS n FROM t JOIN u ON u.a = t.b",
	},
	{
		name: "a child that is grouped by more than it selects", palette: "integers", root: plainRoot,
		child: "SELECT t.a AS c0, t.id AS c1, 0 AS c2, count(*) AS n FROM t JOIN u ON u.a >= t.b GROUP BY t.a, t.id, u.a",
	},
	{
		name: "a key of a union of several affinities", palette: "affinities",
		root: "SELECT b AS c0, id AS c1, 0 AS c2, 0 AS n FROM t UNION ALL SELECT id, a, 1, 0 FROM u",
	},
	{
		name: "a lone range of any values", palette: "affinities",
		root: "SELECT t.id AS c0, u.id AS c1, 0 AS c2, 0 AS n FROM t LEFT JOIN u ON t.b BETWEEN u.id AND u.a",
	},
	{
		name: "ROWS FROM and ONLY", palette: "widths",
		root: `SELECT t.id AS c0, u.id AS c1, r.place AS c2, r.y AS n FROM ONLY t
			CROSS JOIN ROWS FROM (generate_series(t.id, t.id + 1), unnest(ARRAY[t.id])) WITH ORDINALITY AS r (x, y, place)
			LEFT JOIN ONLY u ON u.id = r.x`,
	},
	{
		name: "a link from text to a partition that ignores case", palette: "citext",
		root:  "SELECT b AS c0, id AS c1, 0 AS c2, 0 AS n FROM t",
		child: "SELECT a AS c0, id AS c1, 0 AS c2, n FROM (SELECT a, id, count(*) OVER (PARTITION BY a) AS n FROM u) d",
	},
}

func TestRegressions(t *testing.T) {
	palettes := slices.Concat(sqlitePalettes(), postgresPalettes())
	for _, c := range regressions {
		t.Run(c.name, func(t *testing.T) {
			p := palettes[slices.IndexFunc(palettes, func(p palette) bool { return p.name == c.palette })]
			if p.dialect == query.SQLite {
				c.run(newTestbed(t, openSQLite(t), p, rand.New(rand.NewPCG(0, 0))))
			} else {
				c.run(newTestbed(t, openPostgres(t, postgrestest.Database(t)), p, rand.New(rand.NewPCG(0, 0))))
			}
		})
	}
}

func (c regression) run(b *testbed) {
	for _, name := range []string{"t", "u"} {
		t := &table{name: name, key: []string{"id"}}
		for i, name := range strings.Fields("id a b v c") {
			t.columns = append(t.columns, tableColumn{columnType: b.types[i%len(b.types)], name: name, nullable: i > 0})
		}
		b.create(t)
	}
	root := &level{name: "root", block: block{sql: c.root}, key: labels[:1]}
	if link := labels[:cmp.Or(c.width, 1)]; c.child != "" {
		root.children = []*level{{name: "child", block: block{sql: c.child}, own: link, given: link}}
	}
	e := &model.Entity{Name: "e", Model: model.Model{Root: root.definition()}}
	outline, err := b.outline(e)
	rig.Must(b.t, err)
	if c.mayRefuse && outline.Verdict.Mode == model.ModeSnapshotOnly {
		return
	}
	r := &trial{oracle: oracle{testbed: b, levels: root.all()}, name: "case", entity: e, tally: newTally(), choices: b.random}
	b.run([]*trial{r}, 120)
	if !b.t.Failed() && r.tally.changed == 0 {
		b.t.Error("no document changed")
	}
}
