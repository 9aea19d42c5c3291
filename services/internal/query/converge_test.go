package query_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres"
)

var schemaCount = flag.Uint64("schemas", 1, "how many generated schemas converge on PostgreSQL, with six models each")

func TestMain(m *testing.M) { rig.Main(m) }

// TestGeneratedModelsConvergeOnPostgres runs the generator's models on the built binary.
func TestGeneratedModelsConvergeOnPostgres(t *testing.T) {
	first := rig.Seed(t)
	for seed := first; seed < first+*schemaCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			// PostgreSQL does not compare a number with a text.
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), integersOnly: true}
			db := rig.Postgres(t)
			g.createIn(db)
			p := rig.Deploy(t, rig.Options{AckWait: rig.Calm}).Pipeline(db, rig.KV(t))
			follows := g.followsOn(t, db)
			for i := range 6 {
				p.Entities = append(p.Entities, &rig.Entity{
					Name: fmt.Sprint("model", i), Root: rigLevel(g.entity(follows).Model.Root),
					Options: rig.Settings{"maxDepth": 4, "lookupLinks": true, "lanes": 1},
				})
			}
			p.Apply()
			compared := 0
			for range 10 {
				p.Wait()
				for _, e := range p.Entities {
					compared += compare(t, p, e)
				}
				g.commitIn(t, db)
				g.commitIn(t, db)
			}
			if t.Logf("%d documents compared", compared); compared == 0 {
				t.Error("the models prove nothing")
			}
		})
	}
}

func (g *generator) createIn(db *rig.Source) {
	g.schema()
	for _, table := range g.db.tables {
		var columns []string
		full := true
		for _, c := range table.Columns {
			if columns = append(columns, c.Name+" int"); c.Computed {
				columns[len(columns)-1] += " GENERATED ALWAYS AS (v % 3) STORED"
			} else if !c.Nullable {
				columns[len(columns)-1] += " NOT NULL"
			}
			full = full && (c.BeforeImage || c.Computed)
		}
		db.Exec(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", table.Name, strings.Join(columns, ", "), strings.Join(table.PrimaryKey, ", ")))
		if full {
			db.Exec("ALTER TABLE " + table.Name.Name + " REPLICA IDENTITY FULL")
		}
		for range 6 {
			db.Exec(g.insertInto(table))
		}
	}
}

func stored(table *query.Table) []query.TableColumn {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(c query.TableColumn) bool { return c.Computed })
}

func (g *generator) insertInto(table *query.Table) string {
	var values []string
	for _, c := range stored(table) {
		values = append(values, g.value(c.Column))
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%s) ON CONFLICT DO NOTHING", table.Name, strings.Join(values, ", "))
}

// commitIn makes one random transaction, unless that would give two rows one key.
func (g *generator) commitIn(t *testing.T, db *rig.Source) {
	var statements []string
	for range pick(g, 1, 2, 3, 6) {
		table := pick(g, g.db.tables...)
		where := fmt.Sprintf(" WHERE ctid = (SELECT ctid FROM %s ORDER BY id, a OFFSET %d LIMIT 1)", table.Name, g.IntN(4))
		switch column := pick(g, stored(table)...); {
		case g.chance(35):
			statements = append(statements, g.insertInto(table))
		case g.chance(25):
			statements = append(statements, "DELETE FROM "+table.Name.Name+where)
		default:
			statements = append(statements, "UPDATE "+table.Name.Name+" SET "+column.Name+" = "+g.value(column.Column)+where)
		}
	}
	const uniqueViolation = "23505"
	err := db.Commit(statements...)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != uniqueViolation {
		rig.Must(t, err)
	}
}

// followsOn accepts the models that PostgreSQL runs, and whose verdict there is CDC.
func (g *generator) followsOn(t *testing.T, db *rig.Source) func(*model.Entity) bool {
	src, err := postgres.Open(model.Source{Type: model.SourcePostgres, URL: db.URL, EnableCapture: true})
	rig.Must(t, err)
	t.Cleanup(func() { _ = src.Close() })
	return func(e *model.Entity) bool {
		if !keyed(e.Model.Root.Children) || g.db.analyze(t, e).Verdict.Mode != model.ModeCDC {
			return false
		}
		analysis, err := source.Describe(t.Context(), src, e, source.DescribeOptions{EnableCapture: true})
		if _, refused := errors.AsType[*source.LevelError](err); refused {
			return false
		}
		rig.Must(t, err)
		return !model.HasErrors(analysis.Issues)
	}
}

// keyed reports whether the plain columns of each level decide the rest, as they do unless it selects a subquery.
func keyed(levels []model.Level) bool {
	return !slices.ContainsFunc(levels, func(l model.Level) bool { return strings.Contains(l.Query, " AS found") || !keyed(l.Children) })
}

// rigLevel keys a child by all of its plain columns, since the generator makes no key unique.
func rigLevel(l model.Level) rig.Level {
	level := rig.Level{Query: l.Query, Key: l.Key}
	for _, link := range l.ParentLink {
		level.Name, level.Link = l.Name, append(level.Link, link.ChildColumn+"="+link.ParentColumn)
	}
	if level.Link != nil {
		level.Key = slices.Concat(l.Key, []string{"p0", "p1"})
	}
	for _, child := range l.Children {
		level.Children = append(level.Children, rigLevel(child))
	}
	return level
}

// compare demands the right document of each root, and no other. A key that
// different rows share is a data error, and is left out. It counts the documents.
func compare(t *testing.T, p *rig.Pipeline, e *rig.Entity) (compared int) {
	t.Helper()
	key := strings.Join(e.Root.Key, ", ")
	rows, err := p.Source.DB.Query(fmt.Sprintf("SELECT concat_ws('::', %[1]s), count(*) FROM (SELECT DISTINCT * FROM (%s) q) d WHERE (%[1]s) IS NOT NULL GROUP BY %[1]s", key, e.Root.Query))
	rig.Must(t, err)
	defer rows.Close()
	documents := p.Read(e)
	right := p.Right(e, documents)
	for rows.Next() {
		var id string
		var count int
		if rig.Must(t, rows.Scan(&id, &count)); count == 1 {
			if compared++; !slices.Contains(right, id) {
				t.Fatalf("the document %s of %+v is wrong\n%s", id, e.Root, p.Difference(e))
			}
		}
		delete(documents, id)
	}
	if rig.Must(t, rows.Err()); len(documents) > 0 {
		t.Fatalf("%+v has the orphans %q", e.Root, slices.Sorted(maps.Keys(documents)))
	}
	return compared
}
