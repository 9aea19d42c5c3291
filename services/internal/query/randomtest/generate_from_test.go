package randomtest

import (
	"fmt"
	"slices"
	"strings"
)

// A relation is an entry of a FROM clause.
type relation struct {
	sql, alias string
	values     []column
	// count is its whole number, if it has one.
	count string
	// table is nil unless it is a table.
	table *table
}

// relationOf makes the relation of a block's rows, under a name or in parentheses. It has no alias yet.
func relationOf(sql string, b block) relation {
	r := relation{sql: sql, count: "n"}
	for i, c := range b.values {
		c.sql = labels[i]
		r.values = append(r.values, c)
	}
	return r
}

func unqualified(sql string) string { return sql[strings.LastIndexByte(sql, '.')+1:] }

// as gives the same rows under an alias.
func (r relation) as(sql, alias string) relation {
	r.sql, r.alias, r.values = sql+" "+alias, alias, slices.Clone(r.values)
	for i, c := range r.values {
		r.values[i].sql = alias + "." + unqualified(c.sql)
	}
	if r.count != "" {
		r.count = alias + ".n"
	}
	return r
}

func (r relation) primaryKey() string {
	return r.alias + "." + strings.Join(r.table.key, ", "+r.alias+".")
}

// A scope is what an expression can read.
type scope struct {
	local, outer []relation
	// depth is how many more queries may be nested in it.
	depth int
}

// A fromClause is a FROM clause with its WHERE.
type fromClause struct {
	scope
	sql   string
	where []string
	// merged is the value that the two sides of a FULL JOIN share.
	merged *column
}

func (f fromClause) String() string { return " FROM " + f.sql + clause(" WHERE ", f.where) }

// onlyTable gives the clause's table if it has nothing else, and otherwise nil.
func (f fromClause) onlyTable() *relation {
	if len(f.local) == 1 && f.local[0].table != nil {
		return &f.local[0]
	}
	return nil
}

func (g *generator) table() relation {
	g.budget--
	t := pick(g.Rand, g.tables...)
	r := relation{table: t}
	for _, c := range t.columns {
		r.values = append(r.values, column{sql: c.name, stored: c.columnType})
	}
	return r.as(t.name, g.name("x"))
}

func (g *generator) aliased(r relation) relation { return r.as(r.sql, g.name("x")) }

func (g *generator) derived(b block) relation { return g.aliased(relationOf("("+b.sql+")", b)) }

func (g *generator) relation(q request) relation {
	switch {
	case g.ctes != nil && g.chance(35):
		return g.aliased(pick(g.Rand, g.ctes...))
	case g.budget > 0 && g.views != nil && g.uses("view", 10):
		g.budget -= 2
		i := g.IntN(len(g.views))
		if i == len(g.views)-1 {
			g.features["view on a view"] = true
		}
		return g.aliased(g.views[i])
	case g.budget > 0 && q.depth > 0 && g.uses("derived table", 22):
		return g.derived(g.query(q.deeper()))
	case g.uses("star", 2):
		inner := g.table()
		rows := "(SELECT " + pick(g.Rand, "*", inner.alias+".*") + " FROM " + inner.sql
		rows += " WHERE " + g.condition(scope{local: []relation{inner}}) + ")"
		inner.table = nil
		return inner.as(rows, g.name("x"))
	}
	return g.table()
}

// from writes a FROM clause, and a WHERE that correlates it if the request asks for that.
func (g *generator) from(q request) (f fromClause) {
	var first relation
	if q.first != nil {
		first = g.aliased(*q.first)
	} else {
		first = g.relation(q)
	}
	f.scope, f.sql = scope{local: []relation{first}, outer: q.outer, depth: q.depth}, first.sql
	switch {
	case g.budget > 0 && g.uses("FULL JOIN", 7):
		g.fullJoin(&f, g.relation(q))
	case g.budget > 0 && g.uses("extreme joined back", 4):
		g.joinExtreme(&f)
	default:
		for joins := pick(g.Rand, 0, 0, 1, 1, 2, 3); joins > 0 && g.budget > 0; joins-- {
			g.join(&f, q)
		}
	}
	if q.outer != nil && g.chance(97) {
		f.where = append(f.where, g.relating(pick(g.Rand, f.local[:1], f.local[:1], f.local), q.outer))
	}
	if g.chance(30) {
		f.where = append(f.where, g.condition(f.scope))
	}
	return f
}

func (g *generator) join(f *fromClause, q request) {
	nests := q.depth > 0
	switch {
	case nests && g.onPostgres() && g.uses("LATERAL", 15):
		r := g.derived(g.query(request{depth: q.depth - 1, outer: slices.Clone(f.local)}))
		f.sql += fmt.Sprintf(pick(g.Rand, " CROSS JOIN LATERAL %s", " LEFT JOIN LATERAL %s ON true"), r.sql)
		f.local = append(f.local, r)
		return
	case g.uses("unnesting", 8):
		r := g.elements(f.local)
		f.sql += fmt.Sprintf(pick(g.Rand, " CROSS JOIN %s", " LEFT JOIN %s ON true"), r.sql)
		f.local = append(f.local, r)
		return
	}
	added := []relation{g.relation(q)}
	right := added[0].sql
	if g.chance(7) {
		added = append(added, g.table())
		right = "(" + right + pick(g.Rand, " JOIN ", " LEFT JOIN ") + added[1].sql + " ON " + g.equality(added[:1], added[1:]) + ")"
	}
	on := g.relating(added, f.local)
	f.local = slices.Concat(f.local, added)
	if g.chance(2) {
		on = "1 = 1"
	}
	if g.chance(22) {
		on += " AND " + g.condition(f.scope)
	}
	if kind := pick(g.Rand, "JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", ""); kind == "" {
		f.sql, f.where = f.sql+" CROSS JOIN "+right, append(f.where, on)
	} else {
		f.sql += " " + kind + " " + right + " ON " + on
	}
}

// array gives the array of one of the relations, or else one that is made of their values.
func (g *generator) array(among []relation) string {
	if r := pick(g.Rand, among...); r.table != nil && g.chance(80) {
		return r.alias + "." + arrayColumn
	}
	values := g.column(among).settled().sql + ", " + g.column(among).settled().sql
	if g.onPostgres() {
		return "ARRAY[" + values + "]"
	}
	return "json_array(" + values + ")"
}

func (g *generator) elements(among []relation) relation {
	r := relation{values: []column{{sql: "value"}}}
	if !g.onPostgres() {
		return r.as("json_each("+g.array(among)+")", g.name("x"))
	}
	if g.chance(30) {
		r.count = "n"
		r = r.as("unnest("+g.array(among)+") WITH ORDINALITY", g.name("x"))
		r.sql += "(value, n)"
		return r
	}
	r = r.as("unnest("+g.array(among)+")", g.name("x"))
	r.sql += "(value)"
	return r
}

func (g *generator) fullJoin(f *fromClause, right relation) {
	left, i := f.local[0], pick(g.Rand, 0, 0, 1)
	a, b := left.values[i], right.values[pick(g.Rand, i, i, 0, 2)]
	f.local = append(f.local, right)
	// On PostgreSQL the merged value keeps its collation, so either spelling finds its root.
	anyCase := g.onPostgres() && g.ignoresCase()
	if name := unqualified(a.sql); name == unqualified(b.sql) && !a.anyCase && !b.anyCase && g.uses("USING", 60) {
		f.sql += " FULL JOIN " + right.sql + " USING (" + name + ")"
		f.merged = &column{sql: name, anyCase: anyCase}
		return
	}
	f.sql += " FULL JOIN " + right.sql + " ON " + g.equal(a, b)
	f.merged = &column{sql: "coalesce(" + a.settled().sql + ", " + b.settled().sql + ")", anyCase: anyCase}
}

// joinExtreme joins the least or greatest value of each group, and then the rows that have it.
func (g *generator) joinExtreme(f *fromClause) {
	inner := g.table()
	by, of := pick(g.Rand, 1, 2), pick(g.Rand, 0, 3)
	b := block{count: "count(*)"}
	b.values = [3]column{g.merged(inner.values[by]), g.extremeOf(inner.values[of]), g.extreme([]relation{inner})}
	b.sql = "SELECT " + b.items() + " FROM " + inner.sql + " GROUP BY " + b.values[0].sql
	groups, rows := g.derived(b), inner.as(inner.table.name, g.name("x"))
	on := g.equal(rows.values[of], groups.values[1])
	if g.chance(60) {
		on += " AND " + g.equal(rows.values[by], groups.values[0])
	}
	kind := pick(g.Rand, " JOIN ", " LEFT JOIN ")
	f.sql += kind + groups.sql + " ON " + g.equal(groups.values[0], g.column(f.local)) + kind + rows.sql + " ON " + on
	f.local = append(f.local, groups, rows)
}

// relating writes a condition that relates a row of one side to one of the other.
func (g *generator) relating(a, b []relation) string {
	of := func(side []relation) string { return g.column(side).settled().sql }
	switch {
	case g.uses("join by expression", 8):
		return g.equal(g.expression(a), pick(g.Rand, g.expression(b), g.column(b)))
	case g.uses("join by range", 5):
		a, b = g.swapped(a, b)
		one := []relation{pick(g.Rand, b...)}
		return pick(g.Rand, of(a)+" BETWEEN "+of(one)+" AND "+of(one), of(a)+" < "+of(b), of(a)+" >= "+of(b))
	case g.uses("join by OR", 5):
		return "(" + g.equality(a, b) + " OR " + g.equality(a, b) + ")"
	case g.uses("join by coalesce", 5):
		a, b = g.swapped(a, b)
		return of(a) + " = coalesce(" + of(b) + ", " + pick(g.Rand, of(b), g.constant(0)) + ")"
	case g.uses("join on NULL too", 2):
		return of(a) + " IS NOT DISTINCT FROM " + of(b)
	case g.uses("join by array", 3):
		a, b = g.swapped(a, b)
		if g.onPostgres() {
			return of(a) + " = ANY (" + g.array(b) + ")"
		}
		return of(a) + " IN (SELECT value FROM json_each(" + g.array(b) + "))"
	case g.budget > 0 && g.uses("join by subquery", 3):
		return g.equal(g.column(a), g.scalar(scope{local: b, depth: 1}))
	}
	return g.equality(a, b)
}

func (g *generator) swapped(a, b []relation) (_, _ []relation) {
	if g.chance(50) {
		return b, a
	}
	return a, b
}

func (g *generator) equality(a, b []relation) string { return g.equal(g.column(a), g.column(b)) }

// equal compares two values, in either order. The spelling of a group may take part only where the comparison ignores it.
func (g *generator) equal(a, b column) string {
	if !a.ignoresCase() || !b.ignoresCase() {
		a, b = a.settled(), b.settled()
	}
	if g.chance(50) {
		a, b = b, a
	}
	return a.sql + " = " + b.sql
}
