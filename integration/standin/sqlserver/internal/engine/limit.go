package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// limiter compiles TOP, or OFFSET and FETCH.
func (sc *scope) limiter(q *tsql.Query, order []ordering) func(stream) stream {
	if q.Top == nil && q.Offset == nil {
		return nil
	}
	if q.Percent || q.WithTies {
		return sc.topShare(q, order)
	}
	offset, count := sc.rowCount(q.Offset, 0), sc.rowCount(cmp.Or(q.Top, q.Fetch), math.MaxInt64)
	return func(st stream) stream {
		return stream{rows: st.rows, each: func(yield func(row) bool) bool {
			skip, left, wanted := offset(), count(), true
			if left == 0 && q.Fetch != nil {
				panic(fail(10744, "The number of rows provided for a FETCH clause must be greater then zero."))
			}
			if left > 0 {
				st.each(func(r row) bool {
					if skip--; skip < 0 {
						left--
						wanted = yield(r)
					}
					return wanted && left > 0
				})
			}
			return wanted
		}}
	}
}

func (sc *scope) rowCount(e *tsql.Expr, otherwise int64) func() int64 {
	if e == nil {
		return func() int64 { return otherwise }
	}
	count := sc.compile(e)
	if t := count.typ; !t.Kind.IsInteger() && (!t.Kind.IsDecimal() || t.Scale > 0) {
		panic(fail(1060, "The number of rows provided for a TOP or FETCH clauses row count parameter must be an integer."))
	}
	return func() int64 {
		n := count.eval()
		if !n.Valid || n.N < 0 {
			panic(fail(1014, "A TOP or FETCH clause contains an invalid value."))
		}
		return n.N
	}
}

// topShare compiles a TOP with PERCENT or WITH TIES.
func (sc *scope) topShare(q *tsql.Query, order []ordering) func(stream) stream {
	if q.WithTies && order == nil {
		panic(fail(1062, "The TOP N WITH TIES clause is not allowed without a corresponding ORDER BY clause."))
	}
	wanted, compare := sc.topCount(q), compareRows(order)
	return func(st stream) stream {
		return stream{rows: st.rows, each: func(yield func(row) bool) bool {
			rows := st.collect()
			n := min(wanted(len(rows)), len(rows))
			for q.WithTies && n > 0 && n < len(rows) && compare(rows[n-1], rows[n]) == 0 {
				n++
			}
			return !slices.ContainsFunc(rows[:n], func(r row) bool { return !yield(r) })
		}}
	}
}

// topCount returns how many of all the rows a TOP asks for. A percentage is rounded up.
func (sc *scope) topCount(q *tsql.Query) func(all int) int {
	if !q.Percent {
		count := sc.rowCount(q.Top, 0)
		return func(int) int { return int(count()) }
	}
	percent := sc.compile(q.Top).as(floatType)
	return func(all int) int {
		v := percent.eval()
		if !v.Valid || v.Float() < 0 || v.Float() > 100 {
			panic(fail(1031, "Percent values must be between 0 and 100."))
		}
		return int(math.Ceil(float64(all) * v.Float() / 100))
	}
}

// orderIsIgnored reports whether a query is a TOP 100 PERCENT inside another, whose ORDER BY SQL Server drops.
func orderIsIgnored(q *tsql.Query) bool {
	return q.Nested && q.For == nil && q.Percent && q.Top.Op == tsql.Literal && q.Top.Type.Kind == value.Int && q.Top.Value.N == 100
}
