package engine

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// windowing is the window functions of a block. Their values for the current row are in results.
type windowing struct {
	functions []window
	results   *relation
}

type window struct {
	name      string
	typ       value.Type
	partition []expr
	terms     []expr
	order     func(a, b row) int
	frame     tsql.Frame
	args      []expr
	aggregate aggregate
}

// windowArity gives the least and the most arguments of the functions that need an OVER clause with an order.
var windowArity = map[string][2]int{
	"ROW_NUMBER": {0, 0}, "RANK": {0, 0}, "DENSE_RANK": {0, 0}, "NTILE": {1, 1},
	"LAG": {1, 3}, "LEAD": {1, 3}, "FIRST_VALUE": {1, 1}, "LAST_VALUE": {1, 1},
}

func isWindowOnly(name string) bool {
	_, ok := windowArity[name]
	return ok
}

func (sc *scope) windowFunction(name string, e *tsql.Expr) expr {
	all := sc.windows
	if all == nil {
		panic(fail(4108, "Windowed functions can only appear in the SELECT or ORDER BY clauses."))
	}
	sc.windows = nil
	defer func() { sc.windows = all }()
	w := window{name: name, typ: bigintType, partition: sc.compileAll(e.Over.Partition)}
	w.frame = *cmp.Or(e.Over.Frame, &tsql.Frame{Start: -tsql.Unbounded})
	w.terms, w.order = sc.orderTerms(e.Over.Order)
	for _, key := range w.partition {
		if !key.typ.Kind.Comparable() {
			panic(incomparable(key.typ))
		}
	}
	switch {
	case e.Distinct:
		panic(fail(10759, "Use of DISTINCT is not allowed with the OVER clause."))
	case isWindowOnly(name):
		sc.windowArguments(&w, e)
		sc.volatile = true
	case name == "STRING_AGG":
		panic(fail(4113, "The function '%s' is not a valid windowing function, and cannot be used with the OVER clause.", name))
	case !isAggregate(name):
		panic(unsupported("the window function %s", name))
	case e.Over.Frame != nil && w.terms == nil:
		panic(fail(10756, "Window frame with ROWS or RANGE must have an ORDER BY clause."))
	default:
		w.aggregate = sc.aggregate(name, e)
		w.typ = w.aggregate.typ
	}
	at := len(all.functions)
	all.functions = append(all.functions, w)
	return expr{typ: w.typ, nullable: true, eval: func() value.Value { return all.results.row[at] }}
}

// windowArguments compiles the arguments of a function that is no aggregate.
func (sc *scope) windowArguments(w *window, e *tsql.Expr) {
	checkArity(w.name, e.Args, windowArity[w.name][0], windowArity[w.name][1])
	if w.terms == nil {
		panic(fail(4112, "The function '%s' must have an OVER clause with ORDER BY.", w.name))
	}
	if e.Over.Frame != nil && w.name != "FIRST_VALUE" && w.name != "LAST_VALUE" {
		panic(fail(10752, "The function '%s' may not have a window frame.", w.name))
	}
	w.args = sc.compileAll(e.Args)
	switch w.name {
	case "NTILE":
		if slices.ContainsFunc(w.args[0].reads, sc.owns) {
			panic(fail(4195, "The reference to a column is not allowed in an argument to the NTILE function."))
		}
		w.args[0] = w.args[0].as(bigintType)
	case "LAG", "LEAD":
		w.typ = w.args[0].typ
		defaults := []expr{constant(bigintType, value.FromInt(1)), constant(w.typ, value.Null)}
		w.args = append(w.args, defaults[len(w.args)-1:]...)
		w.args[1], w.args[2] = w.args[1].as(bigintType), w.args[2].as(w.typ)
	case "FIRST_VALUE", "LAST_VALUE":
		w.typ = w.args[0].typ
	}
}

// partitionedBy reports whether every window is partitioned by a column.
func (all *windowing) partitionedBy(column expr) bool {
	return !slices.ContainsFunc(all.functions, func(w window) bool {
		return !slices.ContainsFunc(w.partition, func(key expr) bool { return key.rel == column.rel && key.slot == column.slot })
	})
}

// windowRow is one input row, with its sort terms and arguments for one window, and the results of all.
type windowRow struct {
	input   snapshot
	terms   row
	args    row
	results row
}

func (all *windowing) over(run runner, relations []*relation) runner {
	if all.functions == nil {
		return run
	}
	return func(yield func() bool) bool {
		var rows []*windowRow
		run(func() bool {
			rows = append(rows, &windowRow{input: capture(relations)})
			return true
		})
		for _, w := range all.functions {
			partitions := map[string][]*windowRow{}
			for _, r := range rows {
				r.input.restore(relations)
				key := keyOf(w.partition)
				r.terms, r.args = evalAll(w.terms), evalAll(w.args)
				partitions[key] = append(partitions[key], r)
			}
			for _, partition := range partitions {
				w.compute(partition, relations)
			}
		}
		for _, r := range rows {
			r.input.restore(relations)
			if all.results.row = r.results; !yield() {
				return false
			}
		}
		return true
	}
}

// place is where a row lies in its sorted partition. Its peers are the rows that tie with it.
type place struct{ at, firstPeer, lastPeer, denseRank int }

// compute appends the function's value to each row of a partition.
func (w window) compute(partition []*windowRow, relations []*relation) {
	slices.SortStableFunc(partition, func(a, b *windowRow) int { return w.order(a.terms, b.terms) })
	aggregateOf := w.frameAggregator(partition, relations)
	p := place{lastPeer: -1}
	for at, r := range partition {
		p.at = at
		if at > p.lastPeer {
			p.firstPeer = at
			p.denseRank++
			for p.lastPeer+1 < len(partition) && w.order(r.terms, partition[p.lastPeer+1].terms) == 0 {
				p.lastPeer++
			}
		}
		if w.aggregate.start != nil {
			r.results = append(r.results, aggregateOf(w.frameAt(p, len(partition))))
		} else {
			r.results = append(r.results, w.valueAt(p, partition))
		}
	}
}

// frameAt returns the rows of a frame, from one up to another. A RANGE takes in the row's peers.
func (w window) frameAt(p place, size int) (from, to int) {
	from = choose(w.frame.Rows, p.at, p.firstPeer) + w.frame.Start
	to = choose(w.frame.Rows, p.at, p.lastPeer) + w.frame.End + 1
	return max(from, 0), min(to, size)
}

// frameAggregator aggregates frames that only move forward. It starts anew when a frame's first row changes.
func (w window) frameAggregator(partition []*windowRow, relations []*relation) func(from, to int) value.Value {
	var running accumulator
	first, next := -1, 0
	return func(from, to int) value.Value {
		if from != first {
			running, first, next = w.aggregate.start(), from, from
		}
		for ; next < to; next++ {
			partition[next].input.restore(relations)
			running.add()
		}
		return running.result()
	}
}

func (w window) valueAt(p place, partition []*windowRow) value.Value {
	args := partition[p.at].args
	switch w.name {
	case "ROW_NUMBER":
		return value.FromInt(p.at + 1)
	case "RANK":
		return value.FromInt(p.firstPeer + 1)
	case "DENSE_RANK":
		return value.FromInt(p.denseRank)
	case "NTILE":
		return value.FromInt(tile(p.at, len(partition), int(args[0].N)))
	case "LAG", "LEAD":
		if !args[1].Valid {
			return value.Null
		} else if args[1].N < 0 {
			panic(fail(8730, "Offset parameter for Lag and Lead functions cannot be a negative value."))
		}
		if at := p.at + choose(w.name == "LAG", -1, 1)*int(args[1].N); at >= 0 && at < len(partition) {
			return partition[at].args[0]
		}
		return args[2]
	}
	from, to := w.frameAt(p, len(partition))
	if from >= to {
		return value.Null
	}
	return partition[choose(w.name == "FIRST_VALUE", from, to-1)].args[0]
}

// tile numbers the group of a row. Where the rows do not divide evenly, the larger groups come first.
func tile(at, rows, tiles int) int {
	if tiles < 1 {
		panic(fail(4116, "The function 'ntile' takes only a positive int or bigint expression as its input."))
	}
	size, larger := rows/tiles, rows%tiles
	if at < larger*(size+1) {
		return at/(size+1) + 1
	}
	return (at-larger)/size + 1
}
