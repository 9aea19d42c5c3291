package randomtest

import (
	"fmt"
	"slices"
	"strings"
)

// column picks a value of one of the relations. It prefers those that they are keyed or linked by.
func (g *generator) column(among []relation) column {
	r := pick(g.Rand, among...)
	if len(r.values) <= 3 {
		return r.values[pick(g.Rand, 0, 0, 0, 0, 0, 1, 2)%len(r.values)]
	}
	return r.values[pick(g.Rand, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4)]
}

func (g *generator) typedAsFirst(literal string) string {
	if g.onPostgres() {
		return "CAST(" + literal + " AS " + g.types[0].declaration + ")"
	}
	return literal
}

func (g *generator) constant(i int) string { return g.typedAsFirst(g.constants[i]) }
func (g *generator) null() string          { return g.typedAsFirst("NULL") }

// expression computes a value from those of one relation, or now and then of several.
func (g *generator) expression(among []relation) column {
	if g.chance(80) {
		among = []relation{pick(g.Rand, among...)}
	}
	a, b := g.column(among).settled().sql, g.column(among).settled().sql
	switch g.IntN(8) {
	case 0:
		return column{sql: "coalesce(" + a + ", " + pick(g.Rand, b, g.constant(0)) + ")"}
	case 1:
		return column{sql: "CASE WHEN " + g.test(among) + " THEN " + a + pick(g.Rand, "", " ELSE "+b, " ELSE "+g.constant(1)) + " END"}
	case 2:
		return column{sql: "nullif(" + a + ", " + g.constant(0) + ")"}
	}
	return column{sql: fmt.Sprintf(pick(g.Rand, g.functions...), a)}
}

func (g *generator) nests(in scope) bool { return in.depth > 0 && g.budget > 0 }

func (g *generator) value(in scope) column {
	switch {
	case g.nests(in) && g.uses("scalar subquery", 10):
		return g.scalar(in)
	case g.uses("expression", 8):
		return g.expression(in.local)
	}
	return g.column(in.local)
}

// correlated writes the FROM clause of a subquery.
func (g *generator) correlated(in scope) fromClause {
	outer := slices.Clone(in.local)
	if in.outer != nil && g.chance(15) {
		outer = in.outer
	}
	return g.from(request{depth: in.depth - 1, outer: outer})
}

func (g *generator) scalar(in scope) column {
	f := g.correlated(in)
	if g.chance(45) && g.hasExtremes() {
		c := g.extreme(f.local)
		return column{sql: "(SELECT " + c.sql + f.String() + ")", anyCase: c.anyCase}
	}
	g.features["latest row"] = true
	c := g.column(f.local).settled()
	rows := "SELECT " + c.sql + f.String() + " ORDER BY " + g.column(f.local).settled().sql + pick(g.Rand, "", " DESC")
	if only := f.onlyTable(); only != nil {
		rows += forOracle(", " + only.primaryKey())
	} else {
		rows, c = rows+", 1", g.merged(c)
	}
	if g.onPostgres() && g.uses("ARRAY", 20) {
		return column{sql: "(ARRAY(" + rows + "))[1]", anyCase: c.anyCase}
	}
	return column{sql: "(" + rows + " LIMIT 1)", anyCase: c.anyCase}
}

// hasExtremes reports whether the database has min and max for the palette.
func (g *generator) hasExtremes() bool { return g.types[0].declaration != "uuid" }

func (g *generator) extreme(among []relation) column { return g.extremeOf(g.column(among)) }

func (g *generator) extremeOf(c column) column {
	c, name := g.merged(c.settled()), pick(g.Rand, "min", "max")
	if !g.hasExtremes() {
		return column{sql: "CAST(" + name + "(CAST(" + c.sql + " AS text)) AS uuid)"}
	}
	return column{sql: name + "(" + c.sql + ")", anyCase: c.anyCase}
}

// counted writes an aggregate whose value is a whole number.
func (g *generator) counted(f fromClause) string {
	c := g.column(f.local).settled().sql
	if only := f.onlyTable(); only != nil && g.uses("ordered aggregate", 35) {
		order := forOracle(" ORDER BY " + only.primaryKey())
		if g.chance(60) {
			order = " ORDER BY " + g.column(f.local).sql + pick(g.Rand, "", " DESC") + forOracle(", "+only.primaryKey())
		}
		// The first and the last letter tell the order.
		list := "string_agg(CAST(" + c + " AS text), ','" + order + ")"
		if g.onPostgres() {
			return "ascii(md5(" + list + "))"
		}
		return "(unicode(" + list + ") + 1000 * length(" + list + "))"
	}
	return pick(g.Rand, "count(*)", "count(*)", "count("+c+")", "count(DISTINCT "+c+")")
}

// number writes a whole number.
func (g *generator) number(in scope) string {
	switch r := pick(g.Rand, in.local...); {
	case r.count != "" && g.chance(80):
		return r.count
	case g.nests(in) && g.uses("scalar subquery", 18):
		f := g.correlated(in)
		return "(SELECT " + g.counted(f) + f.String() + ")"
	case g.chance(20):
		condition := g.condition(in)
		return "CASE WHEN " + condition + " THEN 1" + pick(g.Rand, "", " WHEN NOT ("+condition+") THEN 2") + " ELSE 0 END"
	}
	return "0"
}

// test writes a condition without a subquery.
func (g *generator) test(among []relation) string {
	c := g.column(among).settled().sql
	if g.chance(30) {
		return c + pick(g.Rand, " = ", " <> ", " <> ") + g.column(among).settled().sql
	}
	return c + pick(g.Rand, " IS NULL", " IS NOT NULL", " <> "+g.constant(0), " <> "+g.constant(1), " < "+g.constant(2))
}

func (g *generator) condition(in scope) string {
	switch n, r := g.IntN(20), pick(g.Rand, in.local...); {
	case !g.timeless && g.clocks != nil && g.uses("clock", 10):
		return g.clockTest(in.local)
	case r.count != "" && g.chance(50):
		return r.count + pick(g.Rand, " = 1", " > 1", " <= 2")
	case n < 2:
		return "(" + g.condition(in) + " OR " + g.condition(in) + ")"
	case n < 4:
		return fmt.Sprintf(pick(g.Rand, "NOT (%s)", "CASE WHEN %s THEN 0 ELSE 1 END = 1", "(%s) IS NULL"), g.condition(in))
	case n < 9 || in.depth <= 0 || g.budget < -1:
		return g.test(slices.Concat(in.local, in.local, in.local, in.outer))
	case n < 13:
		g.features["EXISTS"] = true
		return pick(g.Rand, "", "NOT ") + "EXISTS (" + g.candidates(g.correlated(in), pick(g.Rand, "1", "*")) + ")"
	case n < 15 && g.uses("subquery in a filter", 100):
		if g.chance(50) {
			return g.column(in.local).settled().sql + pick(g.Rand, " = ", " < ", " <> ") + g.scalar(in).settled().sql
		}
		f := g.correlated(in)
		return "(SELECT " + g.counted(f) + f.String() + pick(g.Rand, ") = 0", ") = 1", ") > 1")
	}
	return g.membership(in)
}

func (g *generator) membership(in scope) string {
	var f fromClause
	if g.chance(20) {
		f = g.correlated(in)
	} else {
		f = g.from(request{depth: in.depth - 1})
	}
	operator := pick(g.Rand, "IN", "NOT IN")
	g.features[operator] = true
	if g.onPostgres() && g.uses("ANY and ALL", 15) {
		operator = pick(g.Rand, "= ANY", "<> ALL", "> ANY", ">= ALL")
	}
	left, selected := g.column(in.local).settled().sql, g.column(f.local).settled().sql
	if strings.HasSuffix(operator, "IN") && g.uses("row IN", 10) {
		left, selected = "("+left+", "+g.column(in.local).settled().sql+")", selected+", "+g.column(f.local).settled().sql
		return left + " " + operator + " (SELECT " + selected + f.String() + ")"
	}
	return left + " " + operator + " (" + g.candidates(f, selected) + ")"
}

// candidates writes the query of an EXISTS or an IN.
func (g *generator) candidates(f fromClause, selected string) string {
	if !g.chance(20) || selected == "*" {
		return "SELECT " + selected + f.String()
	}
	by := g.column(f.local).settled().sql
	if selected != "1" {
		selected = g.merged(column{sql: selected}).settled().sql
		by = pick(g.Rand, selected, selected, selected+", "+by)
	}
	return "SELECT " + selected + f.String() + " GROUP BY " + by + " HAVING count(*) " + pick(g.Rand, "> 1", "= 1")
}

func (g *generator) clockTest(among []relation) string {
	one := []relation{pick(g.Rand, among...)}
	now, a, b := pick(g.Rand, g.clocks...), g.column(one).settled().sql, g.column(one).settled().sql
	return pick(g.Rand,
		a+" < "+now, a+" >= "+now, now+" > "+a, a+" = "+now, a+" <> "+now, now+" BETWEEN "+a+" AND "+b,
		"("+a+" IS NULL OR "+a+" > "+now+")", "coalesce("+a+", "+now+") >= "+now, "coalesce("+a+", "+b+") <= "+now,
	)
}
