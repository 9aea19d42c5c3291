package analyze_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A generator makes schemas and models. Some of its models cannot be followed,
// so that a verdict that is too kind shows too.
type generator struct {
	*rand.Rand
	palette
	db      *database
	aliases int
	levels  int
}

// A palette is column types that a database compares with each other.
type palette struct {
	name  string
	types []columnType
	// constants are what conditions compare columns with, in ascending order.
	constants [3]string
	// total is an aggregate function of all the types.
	total string
}

// A columnType has so few values that rows often join, in spellings that only some comparisons equate.
type columnType struct {
	model.Type
	values []string
}

func typed(name string, family model.Family, values ...string) columnType {
	return columnType{model.Type{Name: name, Family: family}, values}
}

func (c columnType) collated(collation string) columnType {
	c.Collation = collation
	return c
}

var smallNumbers = [3]string{"1", "2", "3"}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// schema makes tables whose names begin with the palette's. A computed column has the first of its types.
func (g *generator) schema(p palette) {
	g.palette, g.db = p, &database{dialect: query.SQLite, Database: query.Database{SnapshotIsolation: true}}
	for i := range 2 + g.IntN(4) {
		table := g.db.add(fmt.Sprint(p.name, i), pick(g, "*id a b v c", "*id a b v c", "*id *a b v c"))
		table.Name.Schema = ""
		keyImagesOnly := g.chance(10)
		for i := range table.Columns {
			c := &table.Columns[i]
			inKey := slices.Contains(table.PrimaryKey, c.Name)
			c.Type, c.Nullable, c.BeforeImage = pick(g, p.types...).Type, !inKey && g.chance(50), inKey || !keyImagesOnly
			if c.Name == "c" && g.chance(20) {
				c.Type, c.Nullable, c.Computed, c.Captured, c.BeforeImage = p.types[0].Type, true, true, false, false
			}
		}
	}
}

// value is a literal for a column.
func (g *generator) value(c model.Column) string {
	if c.Nullable && g.chance(15) {
		return "NULL"
	}
	return pick(g, g.types[slices.IndexFunc(g.types, func(t columnType) bool { return t.Type == c.Type })].values...)
}

type occurrence struct {
	alias string
	table *query.Table
}

func (g *generator) occurrence() occurrence {
	g.aliases++
	return occurrence{fmt.Sprint("x", g.aliases), pick(g, g.db.tables...)}
}

func (o occurrence) String() string { return o.table.Name.Name + " " + o.alias }

func (g *generator) column(among ...occurrence) string {
	return pick(g, among...).alias + "." + pick(g, "id", "id", "a", "a", "b", "v", "c")
}

func (g *generator) equality(a, b []occurrence) string {
	if g.chance(50) {
		a, b = b, a
	}
	return g.column(a...) + " = " + g.column(b...)
}

// from joins up to most tables, and gives the conditions that it leaves to WHERE.
func (g *generator) from(most, depth int) (text string, tables []occurrence, where []string) {
	tables = []occurrence{g.occurrence()}
	text = tables[0].String()
	for range g.IntN(most) {
		added := []occurrence{g.occurrence()}
		right := added[0].String()
		if g.chance(10) {
			added = append(added, g.occurrence())
			right = fmt.Sprintf("(%s %s %s ON %s)", added[0], pick(g, "JOIN", "LEFT JOIN"), added[1], g.equality(added[:1], added[1:]))
		}
		all := slices.Concat(tables, added)
		on := g.equality(added, tables)
		if g.chance(5) {
			on = "1 = 1"
		}
		if g.chance(30) {
			on += " AND " + g.condition(all, depth)
		}
		if kind := pick(g, "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", ","); kind == "," {
			text, where = text+", "+right, append(where, on)
		} else {
			text += " " + kind + " " + right + " ON " + on
		}
		tables = all
	}
	return text, tables, where
}

func (g *generator) condition(tables []occurrence, depth int) string {
	switch n := g.IntN(12); {
	case n < 2:
		return g.column(tables...) + pick(g, " IS NULL", " IS NOT NULL", " <> "+g.constants[0], " < "+g.constants[2])
	case n < 4:
		return g.column(tables...) + pick(g, " = ", " = ", " <> ") + g.column(tables...)
	case n < 5:
		return "(" + g.condition(tables, depth) + " OR " + g.condition(tables, depth) + ")"
	case n < 6:
		return fmt.Sprintf(pick(g, "NOT (%s)", "CASE WHEN %s THEN 0 ELSE 1 END = 1", "(%s) IS NULL"), g.condition(tables, depth))
	case depth == 0:
		return g.column(tables...) + " <> " + g.constants[1]
	}
	return g.subquery(tables, depth-1)
}

func (g *generator) subquery(outer []occurrence, depth int) string {
	from, tables, where := g.from(2, 0)
	exists := g.chance(50)
	if exists && g.chance(95) || g.chance(15) {
		where = append(where, g.equality(tables, outer))
	}
	if g.chance(50) {
		where = append(where, g.condition(slices.Concat(tables, tables, outer), depth))
	}
	selected, rest := g.column(tables...), " FROM "+from+clause(" WHERE ", where)
	if g.chance(20) {
		rest += " GROUP BY " + pick(g, selected, selected, g.column(tables...)) + " HAVING count(*) " + pick(g, "> 1", "= 1")
	}
	if exists {
		return pick(g, "", "NOT ") + "EXISTS (SELECT 1" + rest + ")"
	}
	return g.column(outer...) + pick(g, " IN", " NOT IN") + " (SELECT " + pick(g, "", "", "DISTINCT ") + selected + rest + ")"
}

func clause(keyword string, conjuncts []string) string {
	if conjuncts == nil {
		return ""
	}
	return keyword + strings.Join(conjuncts, " AND ")
}

// level selects its key or parent link as k0 and k1, and any columns as p0 and p1.
func (g *generator) level(isRoot bool) model.Level {
	g.levels++
	level := model.Level{Name: fmt.Sprint("level", g.levels)}
	from, tables, where := g.from(pick(g, 1, 2, 4), 1)
	anchor := pick(g, tables[0], tables[0], pick(g, tables...))
	names := anchor.table.PrimaryKey
	if !isRoot {
		names = pick(g, []string{"a"}, []string{"b"}, []string{"id"}, []string{"id", "b"})
	}
	var matched, items []string
	for i, name := range names {
		label := fmt.Sprint("k", i)
		matched = append(matched, anchor.alias+"."+name)
		items, level.Key = append(items, matched[i]+" AS "+label), append(level.Key, label)
		if !isRoot {
			level.ParentLink = append(level.ParentLink, model.Link{ChildColumn: label, ParentColumn: pick(g, "k0", "p0", "p1")})
		}
	}
	p0, p1 := g.column(tables...), g.column(tables...)
	items = append(items, p0+" AS p0", p1+" AS p1")
	if g.chance(40) {
		where = append(where, g.condition(tables, 2))
	}
	apart := pick(g, strings.Join(matched, ", "), strings.Join(matched, ", "), strings.Join(matched, ", "), matched[0], p0)
	distinct, rest := "", ""
	switch g.IntN(10) {
	case 0, 1:
		items = append(items, "count(*) AS n", g.total+"("+g.column(tables...)+") AS s")
		rest = " GROUP BY " + apart + pick(g, "", ", "+p1, ", "+p0+", "+p1) + pick(g, "", " HAVING count(*) > 1", " HAVING count("+p0+") < 2")
	case 2:
		items = append(items, "count(*) OVER (PARTITION BY "+apart+") AS n")
	case 3:
		items = append(items, "("+g.subquery(tables, 0)+") AS found")
	case 4:
		distinct = "DISTINCT "
	}
	level.Query = "SELECT " + distinct + strings.Join(items, ", ") + " FROM " + from + clause(" WHERE ", where) + rest
	return level
}

// entity draws each level until the verdict is CDC, up to four steps below the root.
func (g *generator) entity(follows func(*model.Entity) bool) *model.Entity {
	e := &model.Entity{Model: model.Model{Options: model.Options{MaxDepth: 4, LookupLinks: true, StrictRules: true}}}
	for e.Model.Root = g.level(true); !follows(e); {
		e.Model.Root = g.level(true)
	}
	parent := &e.Model.Root
	for range pick(g, 0, 0, 1, 2, 3, 4) {
		for want, tries := pick(g, 1, 1, 2), 0; len(parent.Children) < want && tries < 100; tries++ {
			if parent.Children = append(parent.Children, g.level(false)); !follows(e) {
				parent.Children = parent.Children[:len(parent.Children)-1]
			}
		}
		if len(parent.Children) > 0 {
			parent = &parent.Children[0]
		}
	}
	return e
}
