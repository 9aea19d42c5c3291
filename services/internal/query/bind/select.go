package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (b *binder) newBlock(q *syntax.Query, in setting) *Block {
	return &Block{
		Query: q, Parent: in.parent, Usage: in.usage, Effect: in.effect, Uses: NewUses(), dialect: b.Dialect, strict: b.Strict, setting: in,
		resolved: map[*syntax.Column]reference{}, subqueries: map[*syntax.Subquery]*Source{}, equal: map[Column][]Column{},
		calls: map[*syntax.Call]query.Function{}, effort: &b.effort,
	}
}

// bindQuery resolves the names of a query, and adds all that it reads to u.
func (b *binder) bindQuery(q *syntax.Query, in setting, u Uses) *Block {
	if q.Serialized && in.usage == AsDerived && !b.Strict {
		q = selecting(q)
	}
	if q.With != nil {
		in.with = b.declareWith(q.With, in)
	}
	block := b.newBlock(q, in)
	unclaimed := len(b.clocks)
	if q.Select != nil {
		b.bindSelect(block)
	} else {
		b.bindSetOperation(block)
	}
	b.refuseClocks(unclaimed)
	b.settleOrders(block)
	if q.Serialized && len(block.Outputs) > 0 {
		block.Outputs[0].Uses.Include(block.Uses)
	}
	if b.effort.spend(len(block.Uses.Columns)) {
		u.Include(block.Uses)
	}
	return block
}

// selecting gives SELECT (q). A derived table with FOR JSON or FOR XML has the same one row and one column as that.
func selecting(q *syntax.Query) *syntax.Query {
	item := syntax.Item{Span: q.Span, Expr: &syntax.Subquery{Span: q.Span, Kind: syntax.Scalar, Query: q}}
	return &syntax.Query{Span: q.Span, BodyEnd: q.End, Select: &syntax.Select{Items: []syntax.Item{item}}}
}

func (b *binder) bindSetOperation(block *Block) {
	q, in := block.Query, block.setting
	b.Untraceable = b.Strict
	mayReadTables := func(branch *syntax.Query) bool { return branch.Select == nil || branch.Select.From != nil }
	if slices.ContainsFunc(q.Branches, mayReadTables) || in.usage != AsDerived {
		b.Constructs[query.SetOperation] = true
		b.flagStrict(in.text, q.Branches[min(1, len(q.Branches)-1)].Start,
			model.SetOperationSnapshotOnly.Issue("changes cannot be followed through UNION, EXCEPT or INTERSECT"))
	}
	block.Distinct = !q.KeepsDuplicates
	block.Erratic = block.Distinct || q.Limit != nil
	if in.defines != nil {
		in.defines.block = block
	}
	in.parent, in.effect = block, Keeps
	in.isBranch, in.defines = true, nil
	in.takesFirst, in.lists = false, false
	for _, branch := range q.Branches {
		block.addBranch(b.bindQuery(branch, in, block.Uses))
	}
	if block.Recursive {
		block.spreadUses()
	}
	b.bindOrder(place{block: block, scope: &scope{outer: in.outer, sources: block.First().Sources}, uses: block.Uses})
}

// addBranch adds a branch to a set operation, whose columns are named by the first.
func (b *Block) addBranch(branch *Block) {
	if b.Branches == nil {
		for _, o := range branch.Outputs {
			b.Outputs = append(b.Outputs, &Output{Label: o.Label, Pos: o.Pos, Uses: NewUses(), Plain: o.Plain, Column: o.Column, block: b})
		}
	}
	b.Branches = append(b.Branches, branch)
	b.Incomplete = b.Incomplete || branch.Incomplete
	for i, o := range branch.Outputs[:min(len(branch.Outputs), len(b.Outputs))] {
		b.Outputs[i].Branches = append(b.Outputs[i].Branches, o)
		b.Outputs[i].Uses.Include(o.Uses)
	}
}

// spreadUses completes what the columns of a recursive query are made of, since a value may move from one to another in
// each round.
func (b *Block) spreadUses() {
	for grew := true; grew; {
		grew = false
		for _, o := range b.Outputs {
			before := len(o.Uses.Columns)
			for c := range o.Uses.Columns {
				if c.Source.Recurs && c.Output() != nil {
					o.Uses.Include(c.Output().Uses)
				}
			}
			grew = grew || len(o.Uses.Columns) > before
		}
	}
}

func (b *binder) bindSelect(block *Block) {
	s, outer := block.Query.Select, block.setting.outer
	block.HasRollup = slices.ContainsFunc(s.GroupBy, isRollup)
	if s.From != nil {
		block.From = b.declare(s.From, block)
	}
	block.scope = &scope{outer: outer, sources: block.Sources}
	at := place{block: block, scope: block.scope, uses: block.Uses}
	b.bindNamedWindows(s.Windows, at)
	for i := range s.Items {
		b.bindItem(&s.Items[i], at)
	}
	b.expandStars(block)
	if b.Dialect == query.SQLite {
		at.scope = &scope{outer: outer, sources: block.Sources, labels: b.byLabel(block.Outputs)}
	}
	b.bindFilters(at)
	b.bindGroups(at)
	b.bindOrder(at)
	if s.Distinct {
		b.Constructs[query.Distinct] = true
		block.Distinct = true
	}
	if block.Parent != nil && (block.Aggregated || block.Query.Limit != nil || block.Windows != nil) {
		block.Erratic = true
	}
	b.makeTerms(block)
}

func isRollup(e syntax.Expr) bool {
	operation, ok := e.(*syntax.Operation)
	return ok && operation.Op == syntax.Rollup
}

func (b *binder) bindItem(item *syntax.Item, at place) {
	block := at.block
	if item.Expr == nil {
		b.bindStar(item, at)
		return
	}
	o := &Output{Label: item.Alias, Pos: block.setting.text.position(item.Start), Uses: NewUses(), block: block, expr: item.Expr}
	unclaimed := len(b.clocks)
	b.walk(item.Expr, place{block: block, scope: at.scope, uses: o.Uses})
	o.clock = len(b.clocks) > unclaimed
	b.clocks = b.clocks[:unclaimed]
	at.uses.Include(o.Uses)
	if ref, ok := item.Expr.(*syntax.Column); ok {
		o.Plain, o.Column = true, block.resolved[ref].column
		o.Label = cmp.Or(o.Label, ref.Name)
	}
	if o.Label == "" && b.Dialect == query.Postgres && !b.Strict {
		o.Label = implicitLabel(item.Expr)
	}
	block.Outputs = append(block.Outputs, o)
}

// implicitLabel is the name that PostgreSQL gives a call, or the cast of a column. It is empty for other expressions.
func implicitLabel(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Column:
		return e.Name
	case *syntax.Call:
		return e.Name[len(e.Name)-1]
	case *syntax.Operation:
		if e.Op == syntax.Field {
			return e.Field.Name
		}
		if e.Op == syntax.Cast || e.Op == syntax.Collate {
			return implicitLabel(e.Args[0])
		}
	}
	return ""
}

func (b *binder) byLabel(outputs []*Output) map[string]*Output {
	labels := make(map[string]*Output, len(outputs))
	for _, o := range slices.Backward(outputs) {
		labels[b.Dialect.Fold(o.Label)] = o
	}
	return labels
}

func (b *binder) bindGroups(at place) {
	block := at.block
	s := block.Query.Select
	decided := Clause{Governs: block.Sources, DecidesAll: true, Uses: NewUses()}
	inner := place{block: block, scope: at.scope, uses: decided.Uses}
	terms := inner
	if b.Dialect == query.Postgres && s.GroupBy != nil {
		terms.scope = &scope{outer: at.scope.outer, sources: block.Sources, labels: b.byLabel(block.Outputs)}
	}
	for _, term := range s.GroupBy {
		b.Constructs[query.GroupBy] = true
		block.Aggregated = true
		b.walk(term, terms)
		block.addGrouping(term, false, decided.Uses)
	}
	if s.Having != nil {
		b.Constructs[query.Having] = true
		block.Aggregated = true
		block.Erratic = true
		inner.unknownIsFalse = true
		b.walk(s.Having, inner)
		block.Clauses = append(block.Clauses, decided)
	}
	at.uses.Include(decided.Uses)
}

// addGrouping adds a term of GROUP BY, or those inside it. inRollup is set if some groups are formed without it.
func (b *Block) addGrouping(e syntax.Expr, inRollup bool, u Uses) {
	if operation, ok := e.(*syntax.Operation); ok && (operation.Op == syntax.Rollup || operation.Op == syntax.Row) {
		for _, arg := range operation.Args {
			b.addGrouping(arg, inRollup || operation.Op == syntax.Rollup, u)
		}
		return
	}
	key := sortKey{expr: e, optional: inRollup}
	key.column, _ = b.plain(e)
	ref, _ := e.(*syntax.Column)
	if o := cmp.Or(b.byOrdinal(e), b.resolved[ref].output); o != nil {
		key.expr, key.column, key.sql = o.expr, o.Column, o.sql
		u.Include(o.Uses)
	}
	b.grouping = append(b.grouping, key)
}

// byOrdinal gives the output that a term such as 2 stands for, or nil.
func (b *Block) byOrdinal(term syntax.Expr) *Output {
	if literal, ok := term.(*syntax.Literal); ok && !literal.IsString {
		if n, err := strconv.Atoi(literal.Text); err == nil && 0 < n && n <= len(b.Outputs) {
			return b.Outputs[n-1]
		}
	}
	return nil
}

// bindOrder binds ORDER BY, and the row limit or DISTINCT ON.
func (b *binder) bindOrder(at place) {
	block, q := at.block, at.block.Query
	if q.OrderBy.Terms == nil && q.Limit == nil {
		return
	}
	labels := b.byLabel(block.Outputs)
	bind := func(term syntax.Expr) sortKey {
		o := block.byOrdinal(term)
		if ref, ok := term.(*syntax.Column); ok && len(ref.Qualifier) == 0 {
			o = labels[b.Dialect.Fold(ref.Name)]
		}
		if o != nil {
			return sortKey{output: o, expr: o.expr, column: o.Column, sql: o.sql}
		}
		key := sortKey{expr: term, uses: NewUses()}
		b.walk(term, place{block: block, scope: at.scope, uses: key.uses})
		at.uses.Include(key.uses)
		key.column, _ = block.plain(term)
		return key
	}
	for _, term := range q.OrderBy.Terms {
		block.ordered = append(block.ordered, bind(term.Expr))
	}
	if q.Limit == nil {
		return
	}
	for _, arg := range q.Limit.Args {
		b.walk(arg, at.asValue())
	}
	for _, term := range q.Limit.DistinctOn {
		block.distinctOn = append(block.distinctOn, bind(term))
	}
	block.Limited = q.Limit.Counts
	if partition := block.firstOfEach(); partition != nil && !b.Strict {
		block.Limited, block.distinctOn = false, block.keysOf(partition)
	}
	b.Constructs[query.RowLimit] = true
	b.limited = append(b.limited, block)
}

// firstOfEach gives the partition of TOP 1 WITH TIES … ORDER BY ROW_NUMBER() OVER (PARTITION BY …), which is how T-SQL spells
// DISTINCT ON. It is nil for any other limit.
func (b *Block) firstOfEach() []syntax.Expr {
	q := b.Query
	if !q.Limit.First || q.Select == nil || q.Select.Distinct || len(b.ordered) != 1 || q.OrderBy.Terms[0].Descending {
		return nil
	}
	if call, ok := b.ordered[0].expr.(*syntax.Call); ok && call.Over != nil && calleeOf(call) == "row_number" {
		return call.Over.PartitionBy
	}
	return nil
}

// calleeOf is the name of a call's function, in lower case and without its schema.
func calleeOf(call *syntax.Call) string { return strings.ToLower(call.Name[len(call.Name)-1]) }
