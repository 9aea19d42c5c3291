package engine

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// aggregate is a compiled aggregate function.
type aggregate struct {
	typ      value.Type
	nullable bool
	reads    []*relation // those of its argument
	start    func() accumulator
}

// accumulator takes in the current row with add, and gives the result so far.
type accumulator struct {
	add    func()
	result func() value.Value
}

// grouping is the GROUP BY and the aggregates of a block. A group is shown
// through its first row, with the aggregates' values in the relation results,
// followed by the keys that its grouping set leaves out.
type grouping struct {
	terms      []*tsql.Expr
	keys       []expr
	sets       []keySet // nil without ROLLUP, CUBE and GROUPING SETS
	aggregates []aggregate
	ordered    []tsql.Order // the WITHIN GROUP of its first STRING_AGG that has one
	results    *relation
	ungrouped  string // the first column used outside the keys and aggregates
}

func (sc *scope) newGrouping(terms []*tsql.Expr, sets [][]*tsql.Expr) *grouping {
	if slices.ContainsFunc(terms, hasSubquery) {
		panic(fail(144, "Cannot use an aggregate or a subquery in an expression used for the group by list of a GROUP BY clause."))
	}
	g := &grouping{terms: terms, keys: sc.compileAll(terms), results: sc.newRelation("", nil)}
	for _, key := range g.keys {
		if !slices.ContainsFunc(key.reads, sc.owns) {
			panic(fail(164, "Each GROUP BY expression must contain at least one column that is not an outer reference."))
		}
		if !key.typ.Kind.Comparable() {
			panic(incomparable(key.typ))
		}
	}
	for _, set := range sets {
		g.sets = append(g.sets, sc.leftOut(terms, set))
	}
	return g
}

func (sc *scope) owns(rel *relation) bool { return slices.Contains(sc.relations, rel) }

func hasSubquery(e *tsql.Expr) bool {
	return e.Query != nil || slices.ContainsFunc(e.Args, hasSubquery)
}

// keyAt returns the position of a column among the keys, or -1.
func (g *grouping) keyAt(rel *relation, slot int) int {
	return slices.IndexFunc(g.keys, func(key expr) bool { return key.rel == rel && key.slot == slot })
}

// groupingKey returns the position of an expression among the terms of GROUP BY, or -1.
func (sc *scope) groupingKey(e *tsql.Expr) int {
	if sc.grouping == nil {
		return -1
	}
	return slices.IndexFunc(sc.grouping.terms, func(term *tsql.Expr) bool { return sc.same(term, e) })
}

func (g *grouping) noteColumn(rel *relation, slot int) {
	if g.ungrouped == "" && g.keyAt(rel, slot) < 0 {
		g.ungrouped = rel.alias + "." + rel.fields[slot].name
	}
}

func (g *grouping) check() {
	if g.ungrouped != "" {
		panic(fail(8120, "Column '%s' is invalid in the select list because it is not contained in either an aggregate function or the "+
			"GROUP BY clause.", g.ungrouped))
	}
}

// over groups the rows of run, once for each grouping set.
func (g *grouping) over(run runner, relations []*relation, sortedBy []expr) runner {
	if g.sets == nil {
		return g.overSet(0, run, relations, sortedBy)
	}
	runs := mapped(g.sets, func(absent keySet) runner { return g.overSet(absent, run, relations, nil) })
	return func(yield func() bool) bool {
		return !slices.ContainsFunc(runs, func(run runner) bool { return !run(yield) })
	}
}

// overSet groups by the keys that are not absent. If the rows come sorted by some of
// the keys, it gives out each batch of groups as soon as those keys change.
func (g *grouping) overSet(absent keySet, run runner, relations []*relation, sortedBy []expr) runner {
	var keys []expr
	for i, key := range g.keys {
		if !absent.has(i) {
			keys = append(keys, key)
		}
	}
	type group struct {
		first        snapshot
		accumulators []accumulator
	}
	open := func() group {
		return group{capture(relations), mapped(g.aggregates, func(a aggregate) accumulator { return a.start() })}
	}
	return func(yield func() bool) bool {
		var groups []group
		byKey, batch := map[string]int{}, ""
		flush := func() bool {
			for _, done := range groups {
				done.first.restore(relations)
				g.results.row = mapped(done.accumulators, func(a accumulator) value.Value { return a.result() })
				g.results.row = append(g.results.row, value.FromInt(int64(absent)))
				if !yield() {
					return false
				}
			}
			groups = groups[:0]
			clear(byKey)
			return true
		}
		if len(g.keys) == 0 && g.sets == nil {
			groups, byKey[""] = []group{open()}, 0
		}
		return run(func() bool {
			if key := keyOf(sortedBy); key != batch {
				current := capture(relations)
				batch = key
				if !flush() {
					return false
				}
				current.restore(relations)
			}
			key := keyOf(keys)
			i, ok := byKey[key]
			if !ok {
				i, byKey[key], groups = len(groups), len(groups), append(groups, open())
			}
			for _, a := range groups[i].accumulators {
				a.add()
			}
			return true
		}) && flush()
	}
}

func isAggregate(name string) bool {
	return slices.Contains([]string{"COUNT", "COUNT_BIG", "SUM", "AVG", "MIN", "MAX", "STRING_AGG"}, name)
}

func (sc *scope) groupAggregate(name string, e *tsql.Expr) expr {
	g := sc.grouping
	if g == nil {
		panic(fail(147, "An aggregate may not appear here: only in a select list, a HAVING clause or an "+
			"ORDER BY clause, and not inside another aggregate."))
	}
	if slices.ContainsFunc(e.Args, hasSubquery) {
		panic(fail(130, "Cannot perform an aggregate function on an expression containing an aggregate or a subquery."))
	}
	sc.checkWithinGroup(e.Order)
	reads := sc.watch()
	a := sc.seeing(sc.relations).aggregate(name, e)
	at := len(g.aggregates)
	if read := reads(); read != nil && !slices.ContainsFunc(read, sc.owns) {
		panic(unsupported("aggregates of outer references"))
	}
	// A definition was checked when it was made. In its place, the arguments of an inline function may be outer columns.
	if sc.nesting == 0 && slices.ContainsFunc(a.reads, func(rel *relation) bool { return !sc.owns(rel) }) {
		panic(fail(8124, "Multiple columns are specified in an aggregated expression containing an outer reference. If an expression being "+
			"aggregated contains an outer reference, then that outer reference must be the only column referenced in the expression."))
	}
	g.aggregates = append(g.aggregates, a)
	sc.reads = append(sc.reads, g.results)
	return expr{typ: a.typ, nullable: a.nullable, eval: func() value.Value { return g.results.row[at] }}
}

// checkWithinGroup refuses two orders among the aggregates of one block.
func (sc *scope) checkWithinGroup(order []tsql.Order) {
	g := sc.grouping
	same := func(a, b tsql.Order) bool { return a.Desc == b.Desc && sc.same(a.Expr, b.Expr) }
	if g.ordered == nil {
		g.ordered = order
	} else if order != nil && !slices.EqualFunc(g.ordered, order, same) {
		panic(fail(8711, "Multiple ordered aggregate functions in the same scope have mutually incompatible orderings."))
	}
}

func (sc *scope) aggregate(name string, e *tsql.Expr) aggregate {
	if name == "STRING_AGG" {
		return sc.stringAggregate(e)
	}
	checkArity(name, e.Args, 1, 1)
	counts := strings.HasPrefix(name, "COUNT")
	arg := constant(intType, holds)
	if !counts || e.Args[0].Op != tsql.Star {
		arg = sc.compile(e.Args[0])
	}
	kind := arg.typ.Kind
	onlyCountable := kind == value.Bit || kind == value.XML || kind.IsSpatial()
	adds := name == "SUM" || name == "AVG"
	unfit := !counts && onlyCountable || adds && !kind.IsNumber()
	if kind == value.Untyped || kind.IsLegacyLOB() || unfit {
		panic(fail(8117, "Operand data type %s is invalid for %s operator.", kind, strings.ToLower(name)))
	}
	t, step, finish := folding(name, arg.typ)
	widen := value.Same
	if !counts {
		widen = value.Coerce(arg.typ, choose(name == "AVG", sumType(arg.typ), t))
	}
	return aggregate{typ: t, nullable: true, reads: arg.reads, start: func() accumulator {
		var total value.Value
		var count int64
		var seen map[string]bool
		if e.Distinct {
			seen = map[string]bool{}
		}
		return accumulator{
			add: func() {
				v := arg.eval()
				if !v.Valid {
					return
				}
				if seen != nil {
					key := string(value.AppendKey(nil, arg.typ, v))
					if seen[key] {
						return
					}
					seen[key] = true
				}
				count++
				if count == 1 {
					total = widen(v)
				} else {
					total = step(total, widen(v))
				}
			},
			result: func() value.Value { return finish(total, count) },
		}
	}}
}

func sumType(t value.Type) value.Type {
	switch {
	case t.Kind.IsDecimal():
		t.Precision = 38
	case t.Kind.IsFloat():
		return floatType
	case t.Kind.IsMoney():
		return value.Of(value.Money)
	case t.Kind != value.BigInt:
		return intType
	}
	return t
}

// folding returns an aggregate's type, how it combines two values, and how it makes its result.
func folding(
	name string,
	arg value.Type,
) (value.Type, func(total, v value.Value) value.Value, func(total value.Value, count int64) value.Value) {
	total := func(total value.Value, _ int64) value.Value { return total }
	switch name {
	case "MIN", "MAX":
		order := value.Comparer(arg)
		return arg, func(best, v value.Value) value.Value {
			return choose(order(v, best) == choose(name == "MIN", -1, 1), v, best)
		}, total
	case "SUM", "AVG":
		t := sumType(arg)
		_, add := value.Arithmetic('+', t, t)
		if name == "SUM" {
			return t, add, total
		}
		divisor := choose(t.Kind.IsDecimal(), bigintType, intType)
		quotient, divide := value.Arithmetic('/', t, divisor)
		return quotient, add, func(sum value.Value, count int64) value.Value {
			if count == 0 {
				return value.Null
			}
			return divide(sum, value.FromInt(count))
		}
	}
	return choose(name == "COUNT", intType, bigintType), func(v, _ value.Value) value.Value { return v },
		func(_ value.Value, count int64) value.Value { return value.FromInt(count) }
}

// orderTerms compiles an ORDER BY inside a function, for rows that begin with its terms.
func (sc *scope) orderTerms(terms []tsql.Order) (exprs []expr, compare func(a, b row) int) {
	var order []ordering
	for i, term := range terms {
		if term.Expr.Op == tsql.Literal && term.Expr.Type.Kind == value.Int {
			panic(fail(5308, "Windowed functions, aggregates and NEXT VALUE FOR functions do not support integer indices as ORDER BY "+
				"clause expressions."))
		} else if isConstant(term.Expr) {
			panic(fail(5309, "Windowed functions, aggregates and NEXT VALUE FOR functions do not support constants as ORDER BY "+
				"clause expressions."))
		}
		exprs = append(exprs, sc.compile(term.Expr))
		order = append(order, orderingOf(i, exprs[i].typ, term.Desc))
	}
	return exprs, compareRows(order)
}

func (sc *scope) stringAggregate(e *tsql.Expr) aggregate {
	checkArity("STRING_AGG", e.Args, 2, 2)
	if e.Distinct {
		panic(fail(102, "Incorrect syntax near ','."))
	}
	text := sc.compile(e.Args[0])
	if text.typ.Kind.IsLegacyLOB() {
		panic(fail(8116, "Argument data type %s is invalid for argument 1 of string_agg function.", text.typ.Kind))
	} else if !text.typ.Kind.IsString() {
		text = text.as(sc.session.db.collated(value.Sized(value.NVarChar, 4000)))
	}
	separator := sc.asString(sc.seeing(nil).compile(e.Args[1]))
	columns, order := sc.orderTerms(e.Order)
	columns = append(columns, text)
	t := longest(text.typ)
	return aggregate{typ: t, nullable: true, reads: text.reads, start: func() accumulator {
		var rows []row
		return accumulator{
			add: func() {
				if r := evalAll(columns); r[len(r)-1].Valid {
					rows = append(rows, r)
				}
			},
			result: func() value.Value {
				slices.SortStableFunc(rows, order)
				joined := strings.Join(mapped(rows, func(r row) string { return r[len(r)-1].S }), separator.eval().S)
				if t.Length != value.Max && value.Units(joined) > t.Length {
					panic(fail(9829, "STRING_AGG aggregation result exceeded the limit of 8000 bytes. Use LOB types to avoid result truncation."))
				}
				return value.Value{S: joined, Valid: rows != nil}
			},
		}
	}}
}
