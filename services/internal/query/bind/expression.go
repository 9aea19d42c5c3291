package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A place is where an expression stands.
type place struct {
	block *bound.Block
	scope *bound.Scope
	// uses gathers what the expression reads.
	uses   bound.Uses
	effect bound.Effect
	// unknownIsFalse is set where it makes no difference whether a condition is false or NULL.
	unknownIsFalse bool
}

func (at place) asValue() place { return place{block: at.block, scope: at.scope, uses: at.uses} }

func (b *binder) walk(e syntax.Expr, at place) {
	switch e := e.(type) {
	case *syntax.Column:
		b.resolve(e, at)
		b.resolveAsElement(e, at)
		b.noteLookalikes(e, at)
	case *syntax.WholeRow:
		if !b.readWholeRow(e.Span, e.Qualifier, at) {
			b.flagUnknownAlias(at.block.Setting.Text, e.Start, e.Qualifier)
		}
	case *syntax.Clock:
		b.clocks = append(b.clocks, at.block.Setting.Text.Position(e.Start))
	case *syntax.Call:
		b.walkCall(e, at)
	case *syntax.Subquery:
		b.walkSubquery(e, at)
	case *syntax.Operation:
		b.walkOperation(e, at)
	}
}

func (b *binder) walkOperation(e *syntax.Operation, at place) {
	switch e.Op {
	case syntax.And, syntax.Or:
	case syntax.Not:
		at.effect, at.unknownIsFalse = -at.effect, false
	case syntax.When:
		at.effect, at.unknownIsFalse = bound.Either, true
	case syntax.Field:
		b.checkFieldCall(at.block.Setting.Text, e.Field)
		at = at.asValue()
	default:
		at = at.asValue()
	}
	unclaimed := len(b.clocks)
	for _, arg := range e.Args {
		b.walk(arg, at)
	}
	b.claimClocks(e, at.block, unclaimed)
	if b.Dialect == query.Postgres {
		b.checkClockLiterals(at.block, e, e.Args)
	}
	b.checkNullComparison(at.block.Setting.Text, e)
}

// walkAll walks expressions that stand as values.
func (b *binder) walkAll(at place, lists ...[]syntax.Expr) {
	for _, list := range lists {
		for _, e := range list {
			b.walk(e, at.asValue())
		}
	}
}

func (b *binder) walkCall(call *syntax.Call, at place) {
	block, f := at.block, b.function(at.block, call)
	block.Calls[call] = f
	inner := at
	if f.Aggregate || f.ReturnsSet {
		inner.uses = bound.NewUses()
	}
	b.walkAll(inner, call.Args, call.Clauses())
	if b.Dialect == query.Postgres {
		b.checkClockLiterals(block, call, call.Args)
	}
	b.noteSequence(call, f, block)
	switch {
	case call.Over != nil:
		b.walkWindow(call, at)
	case f.Aggregate:
		b.Constructs[query.Aggregate] = true
		owner(block, inner.uses).Aggregated = true
	case f.ReturnsSet:
		// A row leaves the result if the function returns an empty set for it.
		block.Erratic, block.Multiplies = true, true
		block.Clauses = append(block.Clauses, bound.Clause{Governs: block.Sources, DecidesAll: true, Uses: inner.uses})
	}
	if f.Aggregate || f.ReturnsSet {
		at.uses.Include(inner.uses)
	}
}

// owner returns the SELECT that an aggregate belongs to, which is the innermost one whose columns it reads.
func owner(b *bound.Block, u bound.Uses) *bound.Block {
	for candidate := b; candidate != nil; candidate = candidate.Parent {
		for c := range u.Columns {
			if c.Source.Block == candidate {
				return candidate
			}
		}
	}
	return b
}

// windowClauses gives a window and the entries of the WINDOW clause that it builds on.
func (b *binder) windowClauses(w *syntax.Window, block *bound.Block) []*syntax.Window {
	return append([]*syntax.Window{w}, block.NamedWindows[b.Dialect.Fold(w.Base)].Clauses...)
}

func (b *binder) walkWindow(call *syntax.Call, at place) {
	b.Constructs[query.WindowFunction] = true
	block := at.block
	b.walkAll(at, call.Over.Exprs())
	at.uses.Include(block.NamedWindows[b.Dialect.Fold(call.Over.Base)].Uses)
	w := bound.Window{Pos: block.Setting.Text.Position(call.Start)}
	for _, clause := range b.windowClauses(call.Over, block) {
		w.PartitionBy = append(w.PartitionBy, clause.PartitionBy...)
	}
	block.Windows = append(block.Windows, w)
	// Lineage compares each window with the others, and may solve the block once for each.
	b.effort.Spend(len(block.Windows) * max(16, len(block.Sources)))
}

// bindNamedWindows binds a WINDOW clause. Each entry may build on those before it.
func (b *binder) bindNamedWindows(windows []*syntax.Window, at place) {
	block := at.block
	block.NamedWindows = map[string]bound.NamedWindow{}
	for _, entry := range windows {
		if !b.effort.Spend(len(block.NamedWindows)) {
			return
		}
		w := bound.NamedWindow{Uses: bound.NewUses(), Clauses: b.windowClauses(entry, block)}
		b.walkAll(place{block: block, scope: at.scope, uses: w.Uses}, entry.Exprs())
		w.Uses.Include(block.NamedWindows[b.Dialect.Fold(entry.Base)].Uses)
		at.uses.Include(w.Uses)
		block.NamedWindows[b.Dialect.Fold(entry.Name)] = w
	}
}

func (b *binder) walkSubquery(written *syntax.Subquery, at place) {
	block := at.block
	subquery := &bound.Subquery{Kind: written.Kind, UnknownIsFalse: at.unknownIsFalse}
	if written.Left != nil {
		b.walk(written.Left, at.asValue())
		subquery.LeftExprs = bound.Members(written.Left)
		subquery.AfterGrouping = slices.ContainsFunc(subquery.LeftExprs, func(e syntax.Expr) bool {
			c, ok := block.Plain(e)
			return ok && !c.Source.Block.Filtering
		})
	}
	in := block.Inside()
	in.Outer, in.Effect = at.scope, at.effect
	switch written.Kind {
	case syntax.Scalar, syntax.Array:
		in.Usage = bound.AsValue
		in.TakesFirst = b.Dialect == query.SQLite
		in.Lists = written.Kind == syntax.Array || written.Query.Serialized
		b.flagStrict(in.Text, written.Start,
			model.ScalarSubquerySnapshotOnly.Issue("changes cannot be followed through a subquery that gives a value"))
	case syntax.Exists:
		in.Usage = bound.AsExists
	case syntax.In:
		in.Usage = bound.AsIn
	case syntax.Quantified:
		in.Usage, in.Effect = bound.AsIn, bound.Either
	}
	inner := b.bindQuery(written.Query, in, at.uses)
	b.Constructs[inner.Construct()] = true
	subquery.Source = b.resultOf(inner, block)
	block.SubquerySources[written] = subquery.Source
	block.Subqueries = append(block.Subqueries, subquery)
	if slices.ContainsFunc(inner.Outputs, func(o *bound.Output) bool { return o.Clock }) {
		b.clocks = append(b.clocks, inner.Pos())
	}
}
