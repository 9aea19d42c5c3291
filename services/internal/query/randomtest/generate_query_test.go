package randomtest

import (
	"fmt"
	"slices"
	"strings"
)

// labels are those of every block: three values and a whole number. The first is what the block is best joined or keyed by.
var labels = []string{"c0", "c1", "c2", "n"}

// A block is a generated query.
type block struct {
	sql    string
	values [3]column
	count  string
	// wideKey is set when it takes the first two values to tell its rows apart.
	wideKey bool
}

func (b block) items() string {
	return fmt.Sprintf("%s AS c0, %s AS c1, %s AS c2, %s AS n", b.values[0].sql, b.values[1].sql, b.values[2].sql, b.count)
}

func (b block) hasAnyCase() bool {
	return slices.ContainsFunc(b.values[:], func(c column) bool { return c.anyCase })
}

// A request says what kind of query is wanted.
type request struct {
	// depth is how many more queries may be nested in it.
	depth int
	// outer is what it should be correlated with.
	outer  []relation
	isRoot bool
	// tag is a constant for its second value.
	tag string
	// first is what its FROM clause should begin with, if not nil.
	first *relation
}

func (q request) deeper() request { return request{depth: q.depth - 1} }

// query writes any kind of query.
func (g *generator) query(q request) block {
	switch nests := q.depth > 0 && g.budget > 1; {
	case nests && g.uses("CTE", 9):
		return g.with(q)
	case nests && g.uses("recursive CTE", 7):
		return g.withRecursive(q)
	case nests && !g.mixesAffinities() && g.uses("set operation", 11):
		return g.setOperation(q)
	case q.outer != nil && g.uses("row limit", 30), q.outer == nil && g.uses("uncorrelated row limit", 1):
		return g.limited(q)
	case g.onPostgres() && g.uses("DISTINCT ON", 7):
		return g.distinctOn(q)
	}
	return g.selection(q)
}

// selection writes a SELECT that can be a branch of a set operation.
func (g *generator) selection(q request) block {
	f := g.from(q)
	b := g.projection(f, q)
	switch n := g.IntN(100); {
	case n < 20:
		return g.grouped(f, b, q)
	case n < 30:
		return g.windowed(f, b, q)
	case n < 37:
		g.features["DISTINCT"] = true
		for i := range b.values {
			b.values[i] = g.merged(b.values[i].settled())
		}
		b.sql = "SELECT DISTINCT " + b.items() + f.String()
		return b
	}
	b.sql = "SELECT " + b.items() + f.String()
	return b
}

func (g *generator) projection(f fromClause, q request) (b block) {
	b.values = [3]column{g.key(f, q), g.value(f.scope), g.value(f.scope)}
	b.count = g.number(f.scope)
	switch first := f.local[0]; {
	case q.tag != "":
		b.values[1] = column{sql: q.tag}
	case q.isRoot && first.table != nil && len(first.table.key) > 1:
		b.values[1], b.wideKey = first.values[1], true
	}
	return b
}

// key gives the first value of a block.
func (g *generator) key(f fromClause, q request) column {
	switch {
	case f.merged != nil && g.chance(85):
		return *f.merged
	case g.uses("key by expression", 8):
		return g.expression(f.local)
	case g.chance(15):
		return g.column(f.local)
	case q.isRoot && g.chance(75):
		return f.local[0].values[0]
	}
	return g.column(f.local[:1])
}

// term gives something to group or partition by.
func (g *generator) term(f fromClause) column {
	if g.uses("grouping by expression", 12) {
		return g.expression(f.local)
	}
	return g.column(f.local).settled()
}

func (g *generator) grouped(f fromClause, b block, q request) block {
	g.features["GROUP BY"] = true
	b.values[0] = g.merged(b.values[0].settled())
	terms := []string{b.values[0].sql}
	switch {
	case q.tag != "":
	case b.wideKey:
		b.values[1] = g.merged(b.values[1])
		terms = append(terms, b.values[1].sql)
	case g.chance(35):
		b.values[1], b.wideKey = g.merged(g.term(f)), g.chance(70)
		terms = append(terms, b.values[1].sql)
	default:
		b.values[1] = g.extreme(f.local)
	}
	b.values[2], b.count = g.extreme(f.local), g.counted(f)
	if g.chance(10) {
		terms = append(terms, g.term(f).sql)
	}
	if g.onPostgres() && g.uses("ROLLUP", 20) {
		from := pick(g.Rand, 0, len(terms)-1, len(terms)-1)
		terms = append(terms[:from:from], pick(g.Rand, "ROLLUP", "CUBE")+" ("+strings.Join(terms[from:], ", ")+")")
	} else if g.chance(20) {
		terms[0] = "1"
	}
	if g.uses("window over groups", 6) {
		b.count = "rank() OVER (PARTITION BY " + b.values[0].sql + " ORDER BY count(*))"
	}
	having := pick(g.Rand, "", "", "", " HAVING count(*) > 1", " HAVING count("+g.column(f.local).sql+") < 2")
	b.sql = "SELECT " + b.items() + f.String() + " GROUP BY " + strings.Join(terms, ", ") + having
	return b
}

func (g *generator) windowed(f fromClause, b block, q request) block {
	g.features["window"] = true
	// An order by all that is selected leaves ties only between rows that look the same.
	var selected []string
	for i := range b.values {
		if i == 1 && q.tag != "" {
			continue
		}
		if i > 0 && !b.wideKey {
			b.values[i] = g.column(f.local)
		}
		b.values[i] = b.values[i].settled()
		selected = append(selected, b.values[i].sql)
	}
	window := "PARTITION BY " + pick(g.Rand, selected[0], selected[0], selected[0]+", "+g.term(f).sql, g.term(f).sql)
	order := " ORDER BY " + g.column(f.local).settled().sql + pick(g.Rand, "", " DESC")
	switch n := g.IntN(10); {
	case n < 3 || g.simple:
		b.count = "count(*) OVER (" + window + ")"
	case n < 5:
		b.count = pick(g.Rand, "rank()", "dense_rank()", "count(*)") + " OVER (" + window + order + ")"
	case n < 6:
		b.count = "count(*) OVER (" + window + ") + 10 * rank() OVER (PARTITION BY " + g.term(f).sql + order + ")"
	case f.onlyTable() != nil:
		g.features["broken tie"] = true
		over := " OVER (" + window + order + forOracle(", "+f.onlyTable().primaryKey()) + ")"
		b.count = "row_number()" + over
		b.values[2] = column{sql: pick(g.Rand, "lag(", "lead(", "first_value(") + b.values[2].sql + ")" + over}
	default:
		b.count = "row_number() OVER (" + window + order + ", " + strings.Join(selected, ", ") + ")"
		b = g.tied(b)
	}
	b.sql = "SELECT " + b.items() + f.String()
	return b
}

// tied marks the values of a block that picks among rows which tie in them all.
func (g *generator) tied(b block) block {
	for i := range b.values {
		b.values[i] = g.merged(b.values[i])
	}
	return b
}

// firstRows gives the values of a block that keeps only its first rows, and an order that decides which those are.
func (g *generator) firstRows(f fromClause, q request) (b block, order string) {
	b = g.projection(f, q)
	for i := range b.values {
		b.values[i] = b.values[i].settled()
	}
	order = g.column(f.local).settled().sql + pick(g.Rand, "", " DESC")
	if only := f.onlyTable(); only != nil {
		g.features["broken tie"] = true
		return b, order + forOracle(", "+only.primaryKey())
	}
	return g.tied(b), order + ", 1, 2, 3, 4"
}

func (g *generator) limited(q request) block {
	f := g.from(q)
	b, order := g.firstRows(f, q)
	b.sql = "SELECT " + b.items() + f.String() + " ORDER BY " + order + pick(g.Rand, " LIMIT 1", " LIMIT 2", " LIMIT 1 OFFSET 1")
	return b
}

func (g *generator) distinctOn(q request) block {
	f := g.from(q)
	b, order := g.firstRows(f, q)
	on := pick(g.Rand, b.values[0].sql, b.values[0].sql, g.term(f).sql)
	b.sql = "SELECT DISTINCT ON (" + on + ") " + b.items() + f.String() + " ORDER BY " + on + ", " + order
	return b
}

func (g *generator) setOperation(q request) (b block) {
	tagged := g.uses("constant in a key", 35)
	q.depth--
	var branches []block
	for i := range pick(g.Rand, 2, 2, 2, 3) {
		if tagged {
			q.tag = g.constant(i)
		}
		branches = append(branches, g.selection(q))
	}
	operators := []string{"UNION ALL"}
	if !slices.ContainsFunc(branches, block.hasAnyCase) {
		operators = append(operators, "UNION ALL", "UNION", "UNION", "EXCEPT", "INTERSECT")
	}
	b, b.wideKey = branches[0], tagged
	for _, branch := range branches[1:] {
		operator := pick(g.Rand, operators...)
		g.features[operator] = true
		for i, c := range branch.values {
			if c.stored != b.values[i].stored {
				b.values[i].stored = nil
			}
			b.values[i].anyCase = b.values[i].anyCase || c.anyCase
		}
		if operator == "EXCEPT" || operator == "INTERSECT" {
			return g.compared(b, operator, q)
		}
		b.sql += " " + operator + " " + branch.sql
		if operator != "UNION ALL" {
			b = g.tied(b)
			if b.hasAnyCase() {
				operators = operators[:1]
			}
		}
	}
	return b
}

// compared writes an EXCEPT or an INTERSECT of first values alone, since two rows would hardly ever be the same in all columns.
func (g *generator) compared(left block, operator string, q request) block {
	f := g.from(request{outer: q.outer})
	right := block{values: [3]column{g.key(f, q).settled(), {sql: "NULL"}, {sql: "NULL"}}, count: "0"}
	sql := "SELECT c0, " + g.null() + " AS c1, " + g.null() + " AS c2, 0 AS n FROM (" + left.sql + ") " + g.name("x")
	return block{sql: sql + " " + operator + " SELECT " + right.items() + f.String(), values: [3]column{g.merged(column{})}}
}

func (g *generator) with(q request) block {
	name, defined := g.name("w"), g.query(q.deeper())
	return g.naming(relationOf(name, defined), "WITH "+name+" AS ("+defined.sql+") ", q)
}

// naming writes a query that reads a CTE once or more.
func (g *generator) naming(cte relation, with string, q request) block {
	known := g.ctes
	defer func() { g.ctes = known }()
	g.ctes = append(slices.Clip(known), cte)
	if g.chance(60) {
		q.first = &cte
	}
	q.depth--
	b := g.selection(q)
	if strings.Count(b.sql, " "+cte.sql+" ") > 1 {
		g.features["CTE named twice"] = true
	}
	b.sql = with + b.sql
	return b
}

// withRecursive follows a link between the rows of a table. Its first value is the row that it has reached, or the one it began with.
func (g *generator) withRecursive(q request) block {
	start := g.table()
	next, name := start.as(start.table.name, g.name("x")), g.name("w")
	at, by := 0, pick(g.Rand, 1, 2)
	if g.chance(50) {
		at, by = by, at
	}
	b := block{values: [3]column{start.values[at], start.values[pick(g.Rand, 0, at)], start.values[3]}, count: "0"}
	step := block{count: "0"}
	step.values = [3]column{next.values[at], {sql: name + ".c1"}, pick(g.Rand, next.values[3], column{sql: name + ".c2"})}
	on := g.equal(next.values[by], column{sql: name + ".c0"})
	if g.uses("recursion keyed by its start", 50) {
		b.values[0], b.values[1] = b.values[1], b.values[0]
		step.values[0], step.values[1] = column{sql: name + ".c0"}, step.values[0]
		on = g.equal(next.values[by], column{sql: name + ".c1"})
	}
	operator, where := " UNION ", []string(nil)
	if g.ignoresCase() || g.chance(50) {
		operator, step.count, where = " UNION ALL ", name+".n + 1", []string{name + ".n < 2"}
	}
	from := name + " JOIN " + next.sql + " ON " + on
	if g.chance(20) {
		other := g.table()
		from += pick(g.Rand, " JOIN ", " LEFT JOIN ") + other.sql + " ON " + g.equality([]relation{other}, []relation{next})
	}
	if g.chance(25) {
		where = append(where, g.condition(scope{local: []relation{next}, depth: 1}))
	}
	first := "SELECT " + b.items() + " FROM " + start.sql
	if g.chance(50) {
		first += " WHERE " + g.condition(scope{local: []relation{start}, depth: 1})
	}
	step.sql = "SELECT " + step.items() + " FROM " + from + clause(" WHERE ", where)
	with := "WITH RECURSIVE " + name + " AS (" + first + operator + step.sql + ") "
	return g.naming(relationOf(name, b), with, q)
}
