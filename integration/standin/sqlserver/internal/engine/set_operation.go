package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

func (sc *scope) setOperation(q *tsql.Query) query {
	left, right := sc.query(q.Left), sc.query(q.Right)
	if len(left.fields) != len(right.fields) {
		panic(unequalLists())
	}
	fields := make([]field, len(left.fields))
	for i, a := range left.fields {
		b := right.fields[i]
		fields[i] = field{name: a.name, typ: value.Common(a.typ, b.typ), nullable: a.nullable || b.nullable, mask: cmp.Or(a.mask, b.mask)}
		if t := fields[i].typ; t.Kind.IsString() && t.Label == value.NoCollation {
			panic(value.CollationConflict(a.typ, b.typ, q.SetOp))
		} else if q.SetOp != "UNION ALL" && !t.Kind.Comparable() {
			panic(fail(5335, "The data type %s cannot be used as an operand to the UNION, INTERSECT or EXCEPT operators "+
				"because it is not comparable.", t.Kind))
		}
	}
	order := mapped(q.Order, func(term tsql.Order) ordering {
		at := sc.outputPosition(term.Expr, fields)
		if at < 0 && term.Expr.Op == tsql.Column {
			at = sc.outputPosition(&tsql.Expr{Op: tsql.Column, Name: tsql.Name{term.Expr.Name.Part(0)}}, fields)
		}
		if at < 0 {
			panic(fail(104, "ORDER BY items must appear in the select list if the statement contains a UNION, INTERSECT or EXCEPT operator."))
		}
		return orderingOf(at, fields[at].typ, term.Desc)
	})
	limited := sc.limiter(q, order)
	planLeft := left.convertedTo(fields)
	planRight := right.convertedTo(fields)
	return query{fields: fields, plan: func(hints []hint, _ []sortKey) stream {
		if limited != nil {
			hints = nil
		}
		st := combine(q.SetOp, planLeft(hints), planRight(hints), fields)
		if len(order) > 0 {
			st = sorted(st, order)
		}
		if limited != nil {
			st = limited(st)
		}
		return st
	}}
}

func unequalLists() *value.Error {
	return fail(205, "All queries combined using a UNION, INTERSECT or EXCEPT operator must have an equal number of "+
		"expressions in their target lists.")
}

// convertedTo returns a planner of q's rows in the types of other fields.
func (q query) convertedTo(fields []field) func([]hint) stream {
	converters := make([]value.Converter, len(fields))
	for i := range fields {
		converters[i] = value.Coerce(q.fields[i].typ, fields[i].typ)
	}
	return func(hints []hint) stream {
		st := q.plan(slices.DeleteFunc(slices.Clone(hints), func(h hint) bool {
			return q.fields[h.slot].typ != fields[h.slot].typ || h.splits(fields[h.slot].typ)
		}), nil)
		each := st.each
		st.each = func(yield func(row) bool) bool {
			return each(func(r row) bool {
				converted := make(row, len(fields))
				for i, convert := range converters {
					converted[i] = convert(r[i])
				}
				return yield(converted)
			})
		}
		return st
	}
}

func combine(op string, left, right stream, fields []field) stream {
	st := stream{rows: left.rows + right.rows, hinted: left.hinted || right.hinted}
	if strings.HasPrefix(op, "UNION") {
		st.each = func(yield func(row) bool) bool { return left.each(yield) && right.each(yield) }
		return choose(op == "UNION", distinct(st, fields), st)
	}
	st.each = func(yield func(row) bool) bool {
		inRight := map[string]bool{}
		for _, r := range right.collect() {
			inRight[rowKey(fields, r)] = true
		}
		return left.each(func(r row) bool { return inRight[rowKey(fields, r)] != (op == "INTERSECT") || yield(r) })
	}
	return distinct(st, fields)
}
