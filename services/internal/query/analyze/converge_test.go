package analyze_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres"
)

var databases = flag.Uint64(
	"databases",
	1,
	"how many PostgreSQL databases to generate, from -seed on, with a model for each palette of types",
)

func TestMain(m *testing.M) { rig.Main(m) }

// postgresPalettes hold the comparisons that are not one of bytes, or that convert a side first.
func postgresPalettes() []palette {
	var (
		small   = typed("smallint", model.Integer, "1", "1", "2", "2", "3", "4464")
		whole   = typed("integer", model.Integer, "1", "1", "2", "2", "3", "70000") // 4464, if it wraps
		big     = typed("bigint", model.Integer, "1", "1", "2", "2", "70000", "4294967297")
		cents   = typed("numeric(8,2)", model.Decimal, "1", "1", "2", "2", "1.5", "0.1")
		unsized = typed("numeric", model.Decimal, "1", "1.0", "2", "2.000", "1.50", "1.004", "0.1")
		double  = typed("double precision", model.Float, "1", "1", "2", "1.5", "0.1")
		single  = typed("real", model.Float, "1", "1", "2", "1.5", "0.1")

		words   = []string{"'a'", "'a'", "'A'", "'a '", "'b'", "'b'", "'B'", "'c'"}
		text    = typed("text", model.Text, words...)
		varying = typed("varchar(3)", model.Text, words...)
		padded  = typed("char(3)", model.Text, words...)
		short   = typed("char(2)", model.Text, words...)
		citext  = typed("citext", model.Text, words...)
		letters = [3]string{"'a'", "'b'", "'c'"}

		guid  = func(last string) string { return "'00000000-0000-4000-8000-00000000000" + last + "'" }
		uuid  = typed("uuid", model.UUID, guid("a"), guid("A"), guid("b"), guid("b"), guid("c"), guid("d"))
		days  = [3]string{"'2024-02-28'", "'2024-02-29'", "'2024-03-01'"}
		date  = typed("date", model.Date, days[0], days[0], days[1], days[1], days[2], "'infinity'")
		local = typed("timestamp", model.DateTime, days[0], days[0], days[1], days[1], "'2024-02-28 00:00:00.5'", "'infinity'")
		zoned = typed("timestamptz", model.DateTimeOffset, days[0], "'2024-02-28 02:00+02'", days[1], days[1], "'2024-02-28 00:00:00.5'")
	)
	return []palette{
		{"widths", []columnType{big, whole, small}, smallNumbers, "sum"},
		{"scales", []columnType{unsized, cents, whole}, smallNumbers, "sum"},
		{"floats", []columnType{double, single, cents, whole}, smallNumbers, "max"},
		{"padding", []columnType{text, varying, padded, short}, letters, "count"},
		{
			"collations",
			[]columnType{text, text.collated("nocase"), varying.collated("nocase"), padded.collated("nocase"), text.collated(`"C"`)},
			letters,
			"count",
		},
		{"citext", []columnType{citext, citext, text, varying}, letters, "count"},
		{"uuids", []columnType{uuid}, [3]string{guid("a"), guid("b"), guid("c")}, "count"},
		{"dates", []columnType{date, date, local, zoned}, days, "max"},
	}
}

// TestGeneratedModelsConvergeOnPostgres runs the generator's models on the built binary.
func TestGeneratedModelsConvergeOnPostgres(t *testing.T) {
	first := rig.Seed(t)
	for seed := first; seed < first+*databases; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			db := rig.Postgres(t)
			// Compiling the oracle's joins would take far longer than running them.
			db.DB = postgrestest.Open(t, db.URL+"&jit=off")
			db.Exec("CREATE EXTENSION citext", "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
			src, err := postgres.Open(model.Source{Type: "postgres", URL: db.URL, EnableCapture: true})
			rig.Must(t, err)
			defer src.Close()
			src = &remembering{Source: src, tables: map[query.Name]*query.Table{}, results: map[string][]model.Column{}}
			p := rig.Deploy(t, rig.Options{AckWait: rig.Calm}).Pipeline(db, rig.KV(t))
			var trials []*trial
			for i, palette := range postgresPalettes() {
				r := &trial{generator: &generator{Rand: rand.New(rand.NewPCG(seed, uint64(i)))}, t: t, source: db}
				r.create(palette)
				r.root = r.entity(func(e *model.Entity) bool { return r.follows(src, e) }).Model.Root
				p.Entities = append(p.Entities, &rig.Entity{
					Name: palette.name, Root: rigLevel(r.root), Options: rig.Settings{"maxDepth": 4, "lookupLinks": true, "lanes": 1},
				})
				trials = append(trials, r)
			}
			p.Apply()
			compared := 0
			for range 10 {
				p.Wait()
				for i, r := range trials {
					compared += r.compare(p.Read(p.Entities[i]))
				}
				for _, r := range trials {
					r.history = nil
					r.commit()
					r.commit()
				}
			}
			t.Logf("%d documents compared", compared)
			if compared == 0 {
				t.Error("the models prove nothing")
			}
		})
	}
}

// remembering asks only once about each table and statement, since most models that are drawn are thrown away.
type remembering struct {
	source.Source
	tables  map[query.Name]*query.Table
	results map[string][]model.Column
}

func (r *remembering) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	unknown := slices.DeleteFunc(slices.Clone(tables), func(name query.Name) bool { return r.tables[name] != nil })
	catalog, err := r.Source.Lookup(ctx, unknown, functions)
	maps.Copy(r.tables, catalog.Tables)
	catalog.Tables = r.tables
	return catalog, err
}

func (r *remembering) ResultColumns(ctx context.Context, statement string) (_ []model.Column, err error) {
	if r.results[statement] == nil {
		r.results[statement], err = r.Source.ResultColumns(ctx, statement)
	}
	return slices.Clone(r.results[statement]), err
}

// A trial is one model, on tables of its own.
type trial struct {
	*generator
	t      *testing.T
	source *rig.Source
	root   model.Level
	// tables and history are the statements that a failure is explained by.
	tables, history []string
}

func (r *trial) create(p palette) {
	r.schema(p)
	for _, table := range r.db.tables {
		var columns []string
		full := true
		for _, c := range table.Columns {
			columns = append(columns, declaration(c.Name, c.Type))
			if c.Computed {
				columns[len(columns)-1] += " GENERATED ALWAYS AS (v) STORED"
				if c.Type.Family == model.Date { // The date of an instant depends on the time zone.
					columns[len(columns)-1] = fmt.Sprintf("c date GENERATED ALWAYS AS (CASE WHEN v IS NULL THEN %s::date ELSE %s::date END) STORED",
						r.constants[0], r.constants[1])
				}
			} else if !c.Nullable {
				columns[len(columns)-1] += " NOT NULL"
			}
			full = full && (c.BeforeImage || c.Computed)
		}
		create := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))",
			table.Name, strings.Join(columns, ", "), strings.Join(table.PrimaryKey, ", "))
		if full {
			create += "; ALTER TABLE " + table.Name.Name + " REPLICA IDENTITY FULL"
		}
		r.tables = append(r.tables, create)
		for range 6 {
			create += "; " + r.insertInto(table)
		}
		r.source.Exec(create)
	}
}

func stored(table *query.Table) []query.TableColumn {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(c query.TableColumn) bool { return c.Computed })
}

func (r *trial) insertInto(table *query.Table) string {
	var values []string
	for _, c := range stored(table) {
		values = append(values, r.value(c.Column))
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%s) ON CONFLICT DO NOTHING", table.Name, strings.Join(values, ", "))
}

// commit makes one random transaction, unless that would give two rows one key.
func (r *trial) commit() {
	g := r.generator
	var statements []string
	for range pick(g, 1, 2, 3, 6) {
		table := pick(g, g.db.tables...)
		where := fmt.Sprintf(" WHERE ctid = (SELECT ctid FROM %s ORDER BY id, a OFFSET %d LIMIT 1)", table.Name, g.IntN(4))
		switch column := pick(g, stored(table)...); {
		case g.chance(35):
			statements = append(statements, r.insertInto(table))
		case g.chance(25):
			statements = append(statements, "DELETE FROM "+table.Name.Name+where)
		default:
			statements = append(statements, "UPDATE "+table.Name.Name+" SET "+column.Name+" = "+g.value(column.Column)+where)
		}
	}
	const uniqueViolation = "23505"
	err := r.source.Commit(statements...)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != uniqueViolation {
		rig.Must(r.t, err)
		r.history = append(r.history, statements...)
	}
}

// follows accepts the models that PostgreSQL runs, that have one right result, and whose verdict there is CDC.
func (r *trial) follows(src source.Source, e *model.Entity) bool {
	if !keyed(e.Model.Root.Children) || r.db.analyze(r.t, e).Verdict.Mode != model.ModeCDC {
		return false
	}
	analysis, err := source.Describe(r.t.Context(), src, e, source.DescribeOptions{EnableCapture: true})
	if _, refused := errors.AsType[*source.LevelError](err); refused {
		return false
	}
	rig.Must(r.t, err)
	if model.HasErrors(analysis.Issues) || !spelled(&e.Model.Root, &analysis.Plan.Root) {
		return false
	}
	// Two collations conflict only once a row is compared.
	const indeterminateCollation = "42P22"
	_, err = r.source.DB.Exec(pathsStatement(&e.Model.Root))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == indeterminateCollation {
		return false
	}
	rig.Must(r.t, err)
	return true
}

// keyed reports whether the plain columns of each level decide the rest, as they do unless it selects a subquery.
func keyed(levels []model.Level) bool {
	return !slices.ContainsFunc(levels, func(l model.Level) bool { return strings.Contains(l.Query, " AS found") || !keyed(l.Children) })
}

// merges reports whether a level gives one row for several, which may then have the spelling of any.
func merges(l *model.Level) bool {
	return strings.HasPrefix(l.Query, "SELECT DISTINCT") || strings.Contains(l.Query, " AS s FROM")
}

// spelled reports whether no id and no link depends on which of several spellings a level gives.
func spelled(l *model.Level, planned *query.Level) bool {
	loose := slices.ContainsFunc(planned.Columns, func(c model.Column) bool { return c.Type.Name == "citext" || c.Type.Collation == "nocase" })
	if loose && merges(l) && (l.ParentLink == nil || l.Children != nil) {
		return false
	}
	for i := range l.Children {
		if !spelled(&l.Children[i], &planned.Children[i]) {
			return false
		}
	}
	return true
}

// rigLevel keys a child by all of its plain columns, since the generator makes no key unique.
func rigLevel(l model.Level) rig.Level {
	level := rig.Level{Query: l.Query, Key: l.Key}
	for _, link := range l.ParentLink {
		level.Name = l.Name
		level.Link = append(level.Link, link.ChildColumn+"="+link.ParentColumn)
	}
	if level.Link != nil {
		level.Key = slices.Concat(l.Key, []string{"p0", "p1"})
	}
	for _, child := range l.Children {
		level.Children = append(level.Children, rigLevel(child))
	}
	return level
}
