package engine

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// query is a compiled query. The hints and the order given to plan refer to its
// fields by slot; it may ignore the hints, and says whether it met the order.
type query struct {
	fields []field
	plan   func(hints []hint, order []sortKey) stream
	block  *block // nil unless it is a single SELECT
}

// stream is a planned query. Each returns false if yield stopped it.
type stream struct {
	each    func(yield func(row) bool) bool
	rows    float64
	ordered bool
	hinted  bool // it makes use of hints, so its rows differ from run to run
}

func (st stream) collect() (rows []row) {
	st.each(func(r row) bool {
		rows = append(rows, r)
		return true
	})
	return rows
}

// ordering is a compiled term of ORDER BY: a position in the row, with a direction.
type ordering struct {
	at      int
	desc    bool
	compare func(a, b value.Value) int
}

func orderingOf(at int, t value.Type, desc bool) ordering {
	if !t.Kind.Comparable() {
		panic(incomparable(t))
	}
	return ordering{at, desc, value.Comparer(t)}
}

func incomparable(t value.Type) *value.Error {
	if t.Kind.IsSpatial() {
		return fail(249, "The type %q is not comparable. It cannot be used in the ORDER BY or GROUP BY clause.", t.Kind)
	}
	if t.Kind == value.XML {
		return fail(305, "The XML data type cannot be compared or sorted, except when using the IS NULL operator.")
	}
	return fail(306, "The text, ntext, and image data types cannot be compared or sorted, except when using IS NULL or LIKE operator.")
}

func compareRows(order []ordering) func(a, b row) int {
	return func(a, b row) int {
		for _, term := range order {
			if c := term.compare(a[term.at], b[term.at]); c != 0 {
				return choose(term.desc, -c, c)
			}
		}
		return 0
	}
}

// block is one SELECT, compiled.
type block struct {
	scope    *scope
	source   *joinGroup
	grouping *grouping // nil if it neither groups nor aggregates
	having   []expr
	windows  *windowing
	fields   []field
	outputs  []expr // the select list, then what only ORDER BY needs
	distinct bool
	order    []ordering
	limited  func(stream) stream // nil without TOP and OFFSET
}

func (sc *scope) query(q *tsql.Query) query {
	sc.maxRecursion = cmp.Or(sc.maxRecursion, q.MaxRecursion)
	rows := sc.rowsOf(q)
	switch {
	case q.For == nil:
		return rows
	case q.For.XML:
		return sc.forXML(q, rows)
	}
	return sc.forJSON(q, rows)
}

// rowsOf compiles a query without its FOR clause.
func (sc *scope) rowsOf(q *tsql.Query) query {
	inner := sc.child()
	inner.common = q.With
	if q.SetOp != "" {
		return inner.setOperation(q)
	}
	b := &block{scope: inner, distinct: q.Distinct}
	b.source = inner.from(q.From, nil)
	inner.restrict(b.source, q.Where)
	inner.grouping = inner.newGrouping(q.GroupBy, q.GroupingSets)
	if q.Having != nil {
		b.having = []expr{inner.compile(q.Having)}
	}
	inner.windows = &windowing{results: sc.newRelation("", nil)}
	written := b.selectList(q.Items)
	for _, term := range q.Order {
		at := b.orderPosition(term.Expr, written)
		if at == len(written) {
			written = append(written, term.Expr)
		}
		if slices.ContainsFunc(b.order, func(earlier ordering) bool { return earlier.at == at }) {
			panic(fail(169, "A column has been specified more than once in the order by list. Columns in the order by list must be unique."))
		}
		b.order = append(b.order, orderingOf(at, b.outputs[at].typ, term.Desc))
	}
	b.limited = sc.limiter(q, b.order)
	if orderIsIgnored(q) {
		b.order, b.limited = nil, nil
	}
	if b.windows = inner.windows; q.GroupBy != nil || q.GroupingSets != nil || q.Having != nil || inner.grouping.aggregates != nil {
		b.grouping = inner.grouping
		b.grouping.check()
	}
	if b.distinct {
		checkDistinct(b.fields)
	}
	return query{fields: b.fields, plan: b.plan, block: b}
}

func checkDistinct(fields []field) {
	for _, f := range fields {
		if !f.typ.Kind.Comparable() {
			panic(fail(421, "The %s data type cannot be selected as DISTINCT because it is not comparable.", f.typ.Kind))
		}
	}
}

// selectList compiles the items, and returns the expression of each output; those from a star have none.
func (b *block) selectList(items []tsql.Item) (written []*tsql.Expr) {
	sc := b.scope
	for _, item := range items {
		if item.Expr.Op != tsql.Star {
			masked := sc.masked
			output := sc.compile(item.Expr)
			name := cmp.Or(item.Alias, choose(item.Expr.Op == tsql.Column, item.Expr.Name.Part(0), ""))
			b.addOutput(name, output, sc.masked > masked)
			written = append(written, item.Expr)
			continue
		}
		before := len(written)
		for _, rel := range sc.relations {
			for slot, f := range rel.fields {
				if !f.hidden && sc.answersTo(rel, item.Expr.Name) {
					b.addOutput(f.name, sc.columnAt(rel, slot), false)
					written = append(written, nil)
				}
			}
		}
		if len(written) == before && item.Expr.Name == nil {
			panic(fail(263, "Must specify table to select from."))
		} else if len(written) == before {
			panic(fail(107, "The column prefix '%s' does not match with a table name or alias name used in the query.", item.Expr.Name))
		}
	}
	return written
}

func (b *block) addOutput(name string, output expr, masked bool) {
	f := field{mask: choose(masked, "default()", "")}
	if output.rel != nil {
		f = output.rel.fields[output.slot]
	}
	if output.typ.Kind.IsString() && output.typ.Label == value.NoCollation {
		panic(fail(451, "Cannot resolve collation conflict for column %d in SELECT statement.", len(b.fields)+1))
	}
	f.name, f.typ, f.nullable, f.json = name, output.typ, output.nullable, output.json
	b.fields, b.outputs = append(b.fields, f), append(b.outputs, output)
}

// outputPosition resolves a term of ORDER BY that is a position or an output's name, or returns -1.
func (sc *scope) outputPosition(term *tsql.Expr, fields []field) int {
	if term.Op == tsql.Literal && term.Type.Kind == value.Int {
		if term.Value.N < 1 || int(term.Value.N) > len(fields) {
			panic(fail(108, "The ORDER BY position number %d is out of range of the number of items in the select list.", term.Value.N))
		}
		return int(term.Value.N) - 1
	}
	if isConstant(term) {
		panic(fail(408, "A constant expression was encountered in the ORDER BY list."))
	}
	if term.Op == tsql.Variable {
		panic(fail(1008, "The SELECT item identified by the ORDER BY number contains a variable as part of the expression identifying a "+
			"column position. Variables are only allowed when ordering by an expression referencing a column name."))
	}
	found := -1
	for i, f := range fields {
		if term.Op == tsql.Column && len(term.Name) == 1 && sc.session.db.sameName(f.name, term.Name[0]) {
			if found >= 0 {
				panic(fail(209, "Ambiguous column name '%s'.", f.name))
			}
			found = i
		}
	}
	return found
}

// isConstant reports whether an expression is made of literals, operators and casts alone.
func isConstant(e *tsql.Expr) bool {
	folds := slices.Contains([]tsql.Op{tsql.Literal, tsql.Arithmetic, tsql.Cast, tsql.Collate}, e.Op)
	return folds && !slices.ContainsFunc(e.Args, func(arg *tsql.Expr) bool { return !isConstant(arg) })
}

func (b *block) orderPosition(term *tsql.Expr, written []*tsql.Expr) int {
	if at := b.scope.outputPosition(term, b.fields); at >= 0 {
		return at
	}
	compiled := b.scope.compile(term)
	for i, e := range written {
		if e != nil && b.scope.same(e, term) || compiled.rel != nil && compiled.rel == b.outputs[i].rel && compiled.slot == b.outputs[i].slot {
			return i
		}
	}
	if b.distinct {
		panic(fail(145, "ORDER BY items must appear in the select list if SELECT DISTINCT is specified."))
	}
	b.outputs = append(b.outputs, compiled)
	return len(b.outputs) - 1
}

// sourceColumn returns the column of the block's own FROM that an output shows, if there is one.
func (b *block) sourceColumn(at int) (expr, bool) {
	output := b.outputs[at]
	return output, output.rel != nil && !output.rel.optional && slices.Contains(b.scope.relations, output.rel)
}

func (b *block) plan(outerHints []hint, outerOrder []sortKey) stream {
	// Skipping rows early is safe where they cannot affect the rows that are kept.
	var hints []hint
	merges := b.grouping != nil || b.distinct || b.windows.functions != nil
	for _, h := range outerHints {
		column, ok := b.sourceColumn(h.slot)
		if ok && b.limited == nil && b.windows.partitionedBy(column) && (!merges || !h.splits(column.typ)) {
			h.rel, h.slot, h.reads = column.rel, column.slot, nil
			hints = append(hints, h)
		}
	}
	if b.limited != nil {
		outerOrder = mapped(b.order, func(term ordering) sortKey { return sortKey{slot: term.at, desc: term.desc} })
	}
	var order []sortKey
	var orderColumns []expr
	for _, key := range outerOrder {
		column, ok := b.sourceColumn(key.slot)
		if !ok || b.windows.functions != nil || b.grouping != nil && b.grouping.sets != nil {
			order, orderColumns = nil, nil
			break
		}
		order, orderColumns = append(order, sortKey{column.rel, column.slot, key.desc}), append(orderColumns, column)
	}
	source := b.source.plan(hints, order)
	run, relations := source.run, b.scope.relations
	if b.grouping != nil {
		run = filtered(b.grouping.over(run, relations, choose(source.ordered, orderColumns, nil)), b.having)
		relations = append(slices.Clip(relations), b.grouping.results)
	}
	run = b.windows.over(run, relations)
	st := stream{rows: source.rows, ordered: source.ordered, hinted: hints != nil, each: func(yield func(row) bool) bool {
		return run(func() bool { return yield(evalAll(b.outputs)) })
	}}
	if b.distinct {
		st = distinct(st, b.fields)
	}
	if b.order != nil && !source.ordered {
		st = sorted(st, b.order)
	}
	if b.limited != nil {
		st = b.limited(st)
	}
	return st
}

func rowKey(fields []field, r row) string {
	var key []byte
	for i := range fields {
		key = value.AppendKey(key, fields[i].typ, r[i])
	}
	return string(key)
}

func distinct(st stream, fields []field) stream {
	each := st.each
	st.each = func(yield func(row) bool) bool {
		seen := map[string]bool{}
		return each(func(r row) bool {
			key := rowKey(fields, r)
			if seen[key] {
				return true
			}
			seen[key] = true
			return yield(r)
		})
	}
	return st
}

func sorted(st stream, order []ordering) stream {
	return stream{rows: st.rows, each: func(yield func(row) bool) bool {
		rows := st.collect()
		slices.SortFunc(rows, compareRows(order))
		return !slices.ContainsFunc(rows, func(r row) bool { return !yield(r) })
	}}
}
