package randomtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A generator writes statements that each have one right result. Some cannot be followed, so that a verdict that is too kind shows too.
type generator struct {
	*rand.Rand
	palette
	tables []*table
	// views and ctes are what a FROM clause can name besides tables.
	views, ctes []relation
	// simple keeps to the constructs that the strict rules know. timeless leaves the clock out.
	simple, timeless bool
	// budget is how many more tables the statement should name.
	budget int
	// features gathers what the statement uses.
	features map[string]bool
	names    int
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// uses decides on a feature that the strict rules do not know, and notes it.
func (g *generator) uses(feature string, percent int) bool {
	if g.simple || !g.chance(percent) {
		return false
	}
	g.features[feature] = true
	return true
}

func (g *generator) onPostgres() bool { return g.dialect == query.Postgres }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) begin(budget int) {
	g.budget, g.features = budget, map[string]bool{}
}

// A column is a value of the palette.
type column struct {
	sql string
	// stored is the type of the table's column that it passes on unchanged, or nil.
	stored *columnType
	// anyCase is set if the database may give it in either case, as it may the value of a group of 'a' and 'A'.
	anyCase bool
}

// settled is the column, or a function of it, with one right value.
func (c column) settled() column {
	if c.anyCase {
		return column{sql: "lower(" + c.sql + ")"}
	}
	return c
}

func (c column) ignoresCase() bool { return c.stored != nil && c.stored.ignoresCase }

// merged is the column as it is after rows that tie in it have become one.
func (g *generator) merged(c column) column {
	c.anyCase = c.anyCase || c.ignoresCase() || c.stored == nil && g.ignoresCase()
	return c
}

// forOracle writes text that only the oracle's statement has. It spells out what the product has to add by itself.
func forOracle(sql string) string { return " /*<" + sql + ">*/" }

var revealed = strings.NewReplacer("/*<", "", ">*/", "")

func clause(keyword string, conjuncts []string) string {
	if conjuncts == nil {
		return ""
	}
	return keyword + strings.Join(conjuncts, " AND ")
}

// A level is a level of a model, with what the oracle has to know of it.
type level struct {
	name string
	block
	// key is empty if the product has to find one. own and given are the two sides of a child's link.
	key, own, given []string
	// ordered is set when the statement has an ORDER BY, whose value the oracle selects as o.
	ordered  bool
	children []*level
}

func (l *level) definition() model.Level {
	defined := model.Level{Name: l.name, Query: l.sql, Key: l.key}
	for i, own := range l.own {
		defined.ParentLink = append(defined.ParentLink, model.Link{ChildColumn: own, ParentColumn: l.given[i]})
	}
	for _, child := range l.children {
		defined.Children = append(defined.Children, child.definition())
	}
	return defined
}

// all lists the level and those below it, each before its children.
func (l *level) all() []*level {
	levels := []*level{l}
	for _, child := range l.children {
		levels = append(levels, child.all()...)
	}
	return levels
}

func (g *generator) root() *level {
	g.begin(pick(g.Rand, 2, 4, 6))
	l := &level{name: g.name("level"), key: labels[:1]}
	if g.uses("missing key", 4) {
		l.block, l.key = g.withoutKey(), nil
		return l
	}
	l.block = g.statement(true)
	if l.wideKey || g.uses("wide key", 12) {
		l.key = labels[:2]
	}
	return l
}

// withoutKey selects from a table, but not its primary key.
func (g *generator) withoutKey() block {
	r := g.table()
	in := scope{local: []relation{r}, depth: 1}
	b := block{count: g.number(in)}
	for i, name := range []string{"b", "v", "c"} {
		b.values[i] = column{sql: r.alias + "." + name}
	}
	var key string
	for _, name := range r.table.key {
		key += ", " + r.alias + "." + name
	}
	b.sql = "SELECT " + b.items() + forOracle(key) + " FROM " + r.sql + " WHERE " + g.condition(in)
	return b
}

func (g *generator) statement(isRoot bool) block {
	b := g.query(request{depth: 2, isRoot: isRoot})
	if g.uses("star", 5) {
		b.sql = "SELECT " + pick(g.Rand, "*", "whole.*") + " FROM (" + b.sql + ") whole"
	}
	return b
}

// child gives nil if its link would depend on a spelling that the database chooses.
func (g *generator) child(parent *level) *level {
	g.begin(pick(g.Rand, 1, 3, 5))
	l := &level{name: g.name("level")}
	if g.uses("child order", 8) {
		l.block, l.ordered = g.orderedRows(), true
	} else {
		l.block = g.statement(false)
	}
	for i := range pick(g.Rand, 1, 1, 1, 1, 2) {
		from := pick(g.Rand, 0, 0, 1, 2)
		own, given := l.values[i], parent.values[from]
		if (own.anyCase || given.anyCase) && (!own.ignoresCase() || !given.ignoresCase()) {
			return nil
		}
		if g.mixesAffinities() && given.stored == nil {
			return nil // The value of an expression is sent without the affinity that a CAST gives it.
		}
		l.own, l.given = append(l.own, labels[i]), append(l.given, labels[from])
	}
	if g.simple {
		l.key = labels[:3]
	}
	return l
}

// orderedRows is a child's statement that is ordered by something which it need not select.
func (g *generator) orderedRows() block {
	f := g.from(request{depth: 1})
	b, order := g.projection(f, request{}), g.column(f.local).settled().sql
	b.sql = "SELECT " + b.items() + forOracle(", "+order+" AS o") + f.String() + " ORDER BY " + order + pick(g.Rand, "", " DESC")
	return b
}

// model draws each level until the product accepts it, up to four steps below the root.
func (g *generator) model(accepts func(root, drawn *level) bool) *level {
	root := g.root()
	for !accepts(root, root) {
		root = g.root()
	}
	parent := root
	for range pick(g.Rand, 0, 0, 0, 0, 1, 1, 1, 2, pick(g.Rand, 2, 3, 4)) {
		for want, tries := pick(g.Rand, 1, 1, 1, 2), 0; len(parent.children) < want && tries < 20; tries++ {
			known, drawn := slices.Clip(parent.children), g.child(parent)
			if drawn == nil {
				continue
			}
			parent.children = append(known, drawn)
			if !accepts(root, drawn) {
				parent.children = known
			}
		}
		if len(parent.children) > 0 {
			parent = parent.children[0]
		}
	}
	return root
}
