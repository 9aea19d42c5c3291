package engine

import (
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
	partition []expr
	terms     []expr
	order     func(a, b row) int
	aggregate aggregate
}

func (sc *scope) windowFunction(name string, e *tsql.Expr) expr {
	all := sc.windows
	if all == nil {
		panic(fail(4108, "Windowed functions can only appear in the SELECT or ORDER BY clauses."))
	}
	sc.windows = nil
	defer func() { sc.windows = all }()
	w := window{name: name, partition: sc.compileAll(e.Over.Partition), aggregate: aggregate{typ: bigintType, nullable: true}}
	w.terms, w.order = sc.orderTerms(e.Over.Order)
	switch {
	case name == "ROW_NUMBER" || name == "RANK" || name == "DENSE_RANK":
		if checkArity(name, e.Args, 0, 0); w.terms == nil {
			panic(fail(4112, "The function '%s' must have an OVER clause with ORDER BY.", name))
		}
		sc.volatile = true
	case e.Distinct:
		panic(fail(10759, "Use of DISTINCT is not allowed with the OVER clause."))
	case isAggregate(name) && name != "STRING_AGG":
		w.aggregate = sc.aggregate(name, e)
	default:
		panic(unsupported("the window function %s", name))
	}
	at := len(all.functions)
	all.functions = append(all.functions, w)
	return expr{typ: w.aggregate.typ, nullable: true, eval: func() value.Value { return all.results.row[at] }}
}

// partitionedBy reports whether every window is partitioned by a column.
func (all *windowing) partitionedBy(column expr) bool {
	return !slices.ContainsFunc(all.functions, func(w window) bool {
		return !slices.ContainsFunc(w.partition, func(key expr) bool { return key.rel == column.rel && key.slot == column.slot })
	})
}

// windowRow is one input row, with its sort terms for one window and the results of all.
type windowRow struct {
	input   snapshot
	terms   row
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
				r.terms, partitions[key] = evalAll(w.terms), append(partitions[key], r)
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

// compute appends the function's value to each row of a partition. An aggregate's frame ends with the row's peers.
func (w window) compute(partition []*windowRow, relations []*relation) {
	slices.SortStableFunc(partition, func(a, b *windowRow) int { return w.order(a.terms, b.terms) })
	var running accumulator
	if w.aggregate.start != nil {
		running = w.aggregate.start()
	}
	for start, denseRank := 0, 1; start < len(partition); denseRank++ {
		end := start
		for ; end < len(partition) && w.order(partition[start].terms, partition[end].terms) == 0; end++ {
			if running.add != nil {
				partition[end].input.restore(relations)
				running.add()
			}
		}
		for i, r := range partition[start:end] {
			switch w.name {
			case "ROW_NUMBER":
				r.results = append(r.results, value.FromInt(start+i+1))
			case "RANK":
				r.results = append(r.results, value.FromInt(start+1))
			case "DENSE_RANK":
				r.results = append(r.results, value.FromInt(denseRank))
			default:
				r.results = append(r.results, running.result())
			}
		}
		start = end
	}
}
