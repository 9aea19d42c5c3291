package bind

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (b *binder) newBlock(q *syntax.Query, in bound.Setting) *bound.Block {
	return &bound.Block{
		Query: q, Parent: in.Parent, Usage: in.Usage, Effect: in.Effect, Uses: bound.NewUses(), Dialect: b.Dialect, Strict: b.Strict, Setting: in,
		Resolved: map[*syntax.Column]bound.Reference{}, SubquerySources: map[*syntax.Subquery]*bound.Source{},
		Equal: map[bound.Column][]bound.Column{},
		Calls: map[*syntax.Call]query.Function{}, Effort: &b.effort,
	}
}

// bindQuery resolves the names of a query, and adds all that it reads to u.
func (b *binder) bindQuery(q *syntax.Query, in bound.Setting, u bound.Uses) *bound.Block {
	if q.Serialized && in.Usage == bound.AsDerived && !b.Strict {
		q = selecting(q)
	}
	if q.With != nil {
		in.With = b.declareWith(q.With, in)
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
	if b.effort.Spend(len(block.Uses.Columns)) {
		u.Include(block.Uses)
	}
	return block
}

// selecting gives SELECT (q). A derived table with FOR JSON or FOR XML has the same one row and one column as that.
func selecting(q *syntax.Query) *syntax.Query {
	item := syntax.Item{Span: q.Span, Expr: &syntax.Subquery{Span: q.Span, Kind: syntax.Scalar, Query: q}}
	return &syntax.Query{Span: q.Span, BodyEnd: q.End, Select: &syntax.Select{Items: []syntax.Item{item}}}
}

func (b *binder) bindSetOperation(block *bound.Block) {
	q, in := block.Query, block.Setting
	b.Untraceable = b.Strict
	mayReadTables := func(branch *syntax.Query) bool { return branch.Select == nil || branch.Select.From != nil }
	if slices.ContainsFunc(q.Branches, mayReadTables) || in.Usage != bound.AsDerived {
		b.Constructs[query.SetOperation] = true
		b.flagStrict(in.Text, q.Branches[min(1, len(q.Branches)-1)].Start,
			model.SetOperationSnapshotOnly.Issue("changes cannot be followed through UNION, EXCEPT or INTERSECT"))
	}
	block.Distinct = !q.KeepsDuplicates
	block.Erratic = block.Distinct || q.Limit != nil
	if in.Defines != nil {
		in.Defines.Block = block
	}
	in.Parent, in.Effect = block, bound.Keeps
	in.IsBranch, in.Defines = true, nil
	in.TakesFirst, in.Lists = false, false
	for _, branch := range q.Branches {
		block.AddBranch(b.bindQuery(branch, in, block.Uses))
	}
	if block.Recursive {
		block.SpreadUses()
	}
	b.bindOrder(place{block: block, scope: &bound.Scope{Outer: in.Outer, Sources: block.First().Sources}, uses: block.Uses})
}

func (b *binder) bindSelect(block *bound.Block) {
	s, outer := block.Query.Select, block.Setting.Outer
	block.HasRollup = slices.ContainsFunc(s.GroupBy, isRollup)
	if s.From != nil {
		block.From = b.declare(s.From, block)
	}
	block.Scope = &bound.Scope{Outer: outer, Sources: block.Sources}
	at := place{block: block, scope: block.Scope, uses: block.Uses}
	b.bindNamedWindows(s.Windows, at)
	for i := range s.Items {
		b.bindItem(&s.Items[i], at)
	}
	b.expandStars(block)
	if b.Dialect == query.SQLite {
		at.scope = &bound.Scope{Outer: outer, Sources: block.Sources, Labels: b.byLabel(block.Outputs)}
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
	o := &bound.Output{Label: item.Alias, Pos: block.Setting.Text.Position(item.Start), Uses: bound.NewUses(), Block: block, Expr: item.Expr}
	unclaimed := len(b.clocks)
	b.walk(item.Expr, place{block: block, scope: at.scope, uses: o.Uses})
	o.Clock = len(b.clocks) > unclaimed
	b.clocks = b.clocks[:unclaimed]
	at.uses.Include(o.Uses)
	if ref, ok := item.Expr.(*syntax.Column); ok {
		o.Plain, o.Column = true, block.Resolved[ref].Column
		o.Label = cmp.Or(o.Label, ref.Name)
		b.labelRowID(item, o)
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

func (b *binder) byLabel(outputs []*bound.Output) map[string]*bound.Output {
	labels := make(map[string]*bound.Output, len(outputs))
	for _, o := range slices.Backward(outputs) {
		labels[b.Dialect.Fold(o.Label)] = o
	}
	return labels
}

func (b *binder) bindGroups(at place) {
	block := at.block
	s := block.Query.Select
	decided := bound.Clause{Governs: block.Sources, DecidesAll: true, Uses: bound.NewUses()}
	inner := place{block: block, scope: at.scope, uses: decided.Uses}
	terms := inner
	if b.Dialect == query.Postgres && s.GroupBy != nil {
		terms.scope = &bound.Scope{Outer: at.scope.Outer, Sources: block.Sources, Labels: b.byLabel(block.Outputs)}
	}
	for _, term := range s.GroupBy {
		b.Constructs[query.GroupBy] = true
		block.Aggregated = true
		b.walk(term, terms)
		block.AddGrouping(term, false, decided.Uses)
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

// bindOrder binds ORDER BY, and the row limit or DISTINCT ON.
func (b *binder) bindOrder(at place) {
	block, q := at.block, at.block.Query
	if q.OrderBy.Terms == nil && q.Limit == nil {
		return
	}
	labels := b.byLabel(block.Outputs)
	bind := func(term syntax.Expr) bound.SortKey {
		o := block.ByOrdinal(term)
		if ref, ok := term.(*syntax.Column); ok && len(ref.Qualifier) == 0 {
			o = labels[b.Dialect.Fold(ref.Name)]
		}
		if o != nil {
			return bound.SortKey{Output: o, Expr: o.Expr, Column: o.Column, SQL: o.SQL}
		}
		key := bound.SortKey{Expr: term, Uses: bound.NewUses()}
		b.walk(term, place{block: block, scope: at.scope, uses: key.Uses})
		at.uses.Include(key.Uses)
		key.Column, _ = block.Plain(term)
		return key
	}
	for _, term := range q.OrderBy.Terms {
		block.Ordered = append(block.Ordered, bind(term.Expr))
	}
	if q.Limit == nil {
		return
	}
	for _, arg := range q.Limit.Args {
		b.walk(arg, at.asValue())
	}
	for _, term := range q.Limit.DistinctOn {
		block.DistinctOnKeys = append(block.DistinctOnKeys, bind(term))
	}
	block.Limited = q.Limit.Counts
	if partition := block.FirstOfEach(); partition != nil && !b.Strict {
		block.Limited, block.DistinctOnKeys = false, block.KeysOf(partition)
	}
	b.Constructs[query.RowLimit] = true
	b.limited = append(b.limited, block)
}
