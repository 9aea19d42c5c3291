package engine

import (
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// keySet has a bit for each key of a GROUP BY.
type keySet uint32

func (s keySet) has(key int) bool { return key >= 0 && s>>key&1 == 1 }

// leftOut returns the terms that a grouping set does not group by.
func (sc *scope) leftOut(terms, set []*tsql.Expr) (absent keySet) {
	if len(terms) > 32 {
		panic(fail(10706, "Too many expressions are specified in the GROUP BY clause. The maximum number is 32 when grouping sets are supplied."))
	}
	for i, term := range terms {
		if !slices.ContainsFunc(set, func(e *tsql.Expr) bool { return sc.same(term, e) }) {
			absent |= 1 << i
		}
	}
	return absent
}

// isRolledUp reports whether the current group spans all values of a key.
func (g *grouping) isRolledUp(key int) bool {
	return keySet(g.results.row[len(g.aggregates)].N).has(key)
}

// shown returns a key as a group shows it: NULL where it is rolled up.
func (g *grouping) shown(key int, e expr) expr {
	if !slices.ContainsFunc(g.sets, func(absent keySet) bool { return absent.has(key) }) {
		return e
	}
	return expr{typ: e.typ, nullable: true, eval: func() value.Value {
		if g.isRolledUp(key) {
			return value.Null
		}
		return e.eval()
	}}
}

func (sc *scope) groupingFunction(e *tsql.Expr) expr {
	checkArity("GROUPING", e.Args, 1, 1)
	g, key := sc.grouping, sc.groupingKey(e.Args[0])
	if key < 0 {
		panic(fail(8161, "Argument 1 of the GROUPING function does not match any of the expressions in the GROUP BY clause."))
	}
	sc.reads = append(sc.reads, g.results)
	return expr{typ: value.Of(value.TinyInt), eval: func() value.Value { return value.FromBool(g.isRolledUp(key)) }}
}
