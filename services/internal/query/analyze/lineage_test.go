package analyze_test

import (
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	_ "modernc.org/sqlite"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

var models = flag.Uint64("models", 250, "how many models to generate, from -seed on")

// TestRoutesReachEveryChangedDocument runs random transactions under random
// models. The routes must reach each root whose document changed, and each
// root that disappeared must be reached by a change that may remove one.
func TestRoutesReachEveryChangedDocument(t *testing.T) {
	changed, removed := 0, 0
	first := rig.Seed(t)
	for seed := first; seed < first+*models; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := newScenario(t, seed)
			before := s.documents()
			for range 12 {
				changes := s.transaction()
				after, reached := s.documents(), s.derive(changes)
				all := maps.Clone(before)
				maps.Copy(all, after)
				for root := range all {
					if before[root] == after[root] {
						continue
					}
					mayDelete, found := reached[root]
					gone := after[root] == ""
					if !found || gone && !mayDelete {
						t.Fatalf("root %s: reached %t, gone %t\nchanges %+v\nmodel %+v\ntables %q\nbefore\n%s\nafter\n%s", root, found, gone,
							changes, s.entity.Model.Root, s.rows("SELECT sql FROM sqlite_schema WHERE name GLOB 't?'"), before[root], after[root])
					}
					changed++
					if gone {
						removed++
					}
				}
				before = after
			}
		})
	}
	t.Logf("%d documents changed, and %d of them disappeared", changed, removed)
	if removed == 0 || removed == changed {
		t.Error("the transactions prove nothing")
	}
}

type scenario struct {
	*generator
	t      *testing.T
	conn   *sql.DB
	entity *model.Entity
	plan   *query.Plan
}

func newScenario(t *testing.T, seed uint64) *scenario {
	conn, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	conn.SetMaxOpenConns(1)
	t.Cleanup(func() { conn.Close() })
	s := &scenario{generator: &generator{Rand: rand.New(rand.NewPCG(seed, 0))}, t: t, conn: conn}
	whole := typed("INT", model.Integer, "1", "1", "2", "2", "3", "4")
	words := typed("TEXT", model.Text, "'1'", "'1'", "'2'", "'02'", "'a'", "'A'")
	types := pick(s.generator, []columnType{whole}, []columnType{whole, whole, words, words.collated("NOCASE")})
	s.schema(palette{name: "t", types: types, constants: smallNumbers, total: "sum"})
	for _, table := range s.db.tables {
		var columns []string
		for _, c := range table.Columns {
			columns = append(columns, declaration(c.Name, c.Type))
			if c.Computed {
				columns[len(columns)-1] += " AS (v % 3)"
			}
		}
		s.rows(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))",
			table.Name, strings.Join(columns, ", "), strings.Join(table.PrimaryKey, ", ")))
		for range 6 {
			s.insert(table)
		}
	}
	s.entity = s.generator.entity(func(e *model.Entity) bool {
		analysis := s.db.analyze(t, e)
		if analysis.Verdict.Mode == model.ModeNotAssessed {
			t.Fatalf("%+v\n%+v", e.Model.Root, analysis.Issues)
		}
		return analysis.Verdict.Mode == model.ModeCDC
	})
	// What the strict rules follow has the same routes without them.
	strict := s.db.analyze(t, s.entity).Plan
	s.entity.Model.Options.StrictRules = false
	s.plan = s.db.analyze(t, s.entity).Plan
	if difference := cmp.Diff(routesOf(strict), routesOf(s.plan)); difference != "" {
		t.Fatalf("%+v\n(-strict +default):\n%s", s.entity.Model.Root, difference)
	}
	return s
}

func routesOf(plan *query.Plan) (routes []query.Route) {
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			routes = append(routes, node.Route)
		}
	}
	return routes
}

func declaration(name string, t model.Type) string {
	if t.Collation == "" {
		return name + " " + t.Name
	}
	return name + " " + t.Name + " COLLATE " + t.Collation
}

// rows runs a statement that gives at most one column.
func (s *scenario) rows(statement string) []string {
	rows, err := s.conn.Query(statement)
	if err != nil {
		s.t.Fatalf("%s\n%v", statement, err)
	}
	defer rows.Close()
	var all []string
	for rows.Next() {
		var row string
		if err := rows.Scan(&row); err != nil {
			s.t.Fatal(err)
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		s.t.Fatalf("%s\n%v", statement, err)
	}
	return all
}

// literals is an expression for the values of some columns, as literals that commas part.
func literals(prefix string, columns []model.Column) string {
	quoted := make([]string, len(columns))
	for i, c := range columns {
		quoted[i] = "quote(" + prefix + c.Name + ")"
	}
	return strings.Join(quoted, " || ',' || ")
}

// documents gives each root's rows, of all levels, each with the rows that it
// hangs on. It runs the model's own statements, and takes only labels from the plan.
func (s *scenario) documents() map[string]string {
	var with, selects []string
	var visit func(level *model.Level, planned *query.Level, from, row string)
	visit = func(level *model.Level, planned *query.Level, from, row string) {
		with = append(with, level.Name+" AS MATERIALIZED ("+level.Query+")")
		row += " || ' " + level.Name + ":' || " + literals(level.Name+".", planned.Columns)
		selects = append(selects, "SELECT "+row+" FROM "+from)
		for i, child := range level.Children {
			var on []string
			for _, link := range child.ParentLink {
				on = append(on, level.Name+"."+link.ParentColumn+" = "+child.Name+"."+link.ChildColumn)
			}
			visit(&child, &planned.Children[i], from+" CROSS JOIN "+child.Name+clause(" ON ", on), row)
		}
	}
	root := &s.entity.Model.Root
	visit(root, &s.plan.Root, root.Name, literals(root.Name+".", s.plan.KeyColumns()))
	rows := s.rows("WITH " + strings.Join(with, ", ") + " " + strings.Join(selects, " UNION ") + " ORDER BY 1")
	documents := map[string]string{}
	for _, row := range rows {
		if key, _, _ := strings.Cut(row, " "); !strings.Contains(key, "NULL") {
			documents[key] += row + "\n"
		}
	}
	return documents
}

// A change has a row's literals by column. An insert has no before, and a delete no after.
type change struct {
	table         string
	before, after map[string]string
}

// image runs a statement in which ROW stands for all of the table's columns.
func (s *scenario) image(table *query.Table, statement string) map[string]string {
	columns := make([]model.Column, len(table.Columns))
	for i, c := range table.Columns {
		columns[i] = c.Column
	}
	rows := s.rows(strings.Replace(statement, "ROW", literals("", columns), 1))
	if rows == nil {
		return nil
	}
	image := map[string]string{}
	for i, value := range strings.Split(rows[0], ",") {
		image[columns[i].Name] = value
	}
	return image
}

func (s *scenario) insert(table *query.Table) map[string]string {
	var values []string
	for _, c := range table.Columns {
		if !c.Computed {
			values = append(values, s.value(c.Column))
		}
	}
	return s.image(table, fmt.Sprintf("INSERT OR IGNORE INTO %s VALUES (%s) RETURNING ROW", table.Name, strings.Join(values, ", ")))
}

func (s *scenario) transaction() []change {
	var changes []change
	for range pick(s.generator, 1, 1, 2, 3, 6) {
		table := pick(s.generator, s.db.tables...)
		c := change{table: table.Name.Name}
		ids := s.rows("SELECT rowid FROM " + c.table + " ORDER BY 1")
		if ids == nil || s.chance(35) {
			c.after = s.insert(table)
			if c.after != nil {
				changes = append(changes, c)
			}
			continue
		}
		where := " WHERE rowid = " + pick(s.generator, ids...)
		c.before = s.image(table, "SELECT ROW FROM "+c.table+where)
		if s.chance(25) {
			s.rows("DELETE FROM " + c.table + where)
			changes = append(changes, c)
			continue
		}
		column := pick(s.generator, slices.DeleteFunc(slices.Clone(table.Columns), func(c query.TableColumn) bool { return c.Computed })...)
		s.rows("UPDATE OR IGNORE " + c.table + " SET " + column.Name + " = " + s.value(column.Column) + where)
		c.after = s.image(table, "SELECT ROW FROM "+c.table+where)
		changes = append(changes, c)
	}
	return changes
}

// derive gives the roots that the changes reach, and for each whether it may be deleted.
func (s *scenario) derive(changes []change) map[string]bool {
	reached := map[string]bool{}
	for _, c := range changes {
		for _, table := range s.plan.Tables {
			if table.Name.Name != c.table {
				continue
			}
			// A log tells only of watched columns, and nothing of computed ones.
			updated := func(names []string) bool {
				return slices.ContainsFunc(names, func(name string) bool {
					return slices.Contains(table.Watch, name) && !s.db.column(c.table, name).Computed && c.before[name] != c.after[name]
				})
			}
			for _, node := range table.Nodes {
				removes := node.Removes.AnyUpdate || updated(node.Removes.Update)
				switch {
				case c.before == nil:
					removes = node.Removes.Insert
				case c.after == nil:
					removes = node.Removes.Delete
				case !node.Opaque && !updated(node.Reads):
					continue
				}
				for _, root := range append(s.follow(table, node.Route, c.before), s.follow(table, node.Route, c.after)...) {
					reached[root] = reached[root] || removes
				}
			}
		}
	}
	return reached
}

// follow puts the link in a table with its types and collations, and joins the hops to that.
func (s *scenario) follow(table query.Tracked, route query.Route, image map[string]string) (roots []string) {
	if image == nil {
		return nil
	}
	var values, declared, out []string
	for i, c := range route.Link {
		if !slices.Contains(table.Carry, c) || !s.db.column(table.Name.Name, c.Name).BeforeImage {
			s.t.Fatalf("the route starts from %s.%s, which a change does not bring", table.Name, c.Name)
		}
		name := fmt.Sprint("k", i)
		values, declared, out = append(values, image[c.Name]), append(declared, declaration(name, c.Type)), append(out, "link."+name)
	}
	if route.Direct {
		roots = []string{strings.Join(values, ",")}
	}
	if route.Hops == nil {
		return roots
	}
	from, key := "link", ""
	for h, hop := range route.Hops {
		alias := fmt.Sprint("h", h)
		var on []string
		for i, in := range hop.In {
			if hop.InFirst[i] {
				on = append(on, alias+"."+in.Name+" = "+out[i])
			} else {
				on = append(on, out[i]+" = "+alias+"."+in.Name)
			}
		}
		from, key, out = from+" JOIN "+hop.Table.Name+" "+alias+clause(" ON ", on), literals(alias+".", hop.Out), nil
		for _, c := range hop.Out {
			out = append(out, alias+"."+c.Name)
		}
	}
	return append(roots, s.rows(fmt.Sprintf("DROP TABLE IF EXISTS link; CREATE TABLE link (%s); INSERT INTO link VALUES (%s); "+
		"SELECT DISTINCT %s FROM %s",
		strings.Join(declared, ", "), strings.Join(values, ", "), key, from))...)
}
