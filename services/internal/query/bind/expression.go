package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A place is where an expression stands.
type place struct {
	block *Block
	scope *scope
	// uses gathers what the expression reads.
	uses   Uses
	effect Effect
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
			b.flagUnknownAlias(at.block.setting.text, e.Start, e.Qualifier)
		}
	case *syntax.Clock:
		b.clocks = append(b.clocks, at.block.setting.text.position(e.Start))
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
		at.effect, at.unknownIsFalse = Either, true
	case syntax.Field:
		b.checkFieldCall(at.block.setting.text, e.Field)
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
	b.checkNullComparison(at.block.setting.text, e)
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
	block.calls[call] = f
	inner := at
	if f.Aggregate || f.ReturnsSet {
		inner.uses = NewUses()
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
		block.Erratic, block.multiplies = true, true
		block.Clauses = append(block.Clauses, Clause{Governs: block.Sources, DecidesAll: true, Uses: inner.uses})
	}
	if f.Aggregate || f.ReturnsSet {
		at.uses.Include(inner.uses)
	}
}

// owner returns the SELECT that an aggregate belongs to, which is the innermost one whose columns it reads.
func owner(b *Block, u Uses) *Block {
	for candidate := b; candidate != nil; candidate = candidate.Parent {
		for c := range u.Columns {
			if c.Source.Block == candidate {
				return candidate
			}
		}
	}
	return b
}

// A namedWindow is an entry of a WINDOW clause.
type namedWindow struct {
	// clauses holds the entry, and then the entries that it builds on.
	clauses []*syntax.Window
	uses    Uses
}

// windowClauses gives a window and the entries of the WINDOW clause that it builds on.
func (b *binder) windowClauses(w *syntax.Window, block *Block) []*syntax.Window {
	return append([]*syntax.Window{w}, block.namedWindows[b.Dialect.Fold(w.Base)].clauses...)
}

func (b *binder) walkWindow(call *syntax.Call, at place) {
	b.Constructs[query.WindowFunction] = true
	block := at.block
	b.walkAll(at, call.Over.Exprs())
	at.uses.Include(block.namedWindows[b.Dialect.Fold(call.Over.Base)].uses)
	w := Window{Pos: block.setting.text.position(call.Start)}
	for _, clause := range b.windowClauses(call.Over, block) {
		w.partitionBy = append(w.partitionBy, clause.PartitionBy...)
	}
	block.Windows = append(block.Windows, w)
	// Lineage compares each window with the others, and may solve the block once for each.
	b.effort.spend(len(block.Windows) * max(16, len(block.Sources)))
}

// bindNamedWindows binds a WINDOW clause. Each entry may build on those before it.
func (b *binder) bindNamedWindows(windows []*syntax.Window, at place) {
	block := at.block
	block.namedWindows = map[string]namedWindow{}
	for _, entry := range windows {
		if !b.effort.spend(len(block.namedWindows)) {
			return
		}
		w := namedWindow{uses: NewUses(), clauses: b.windowClauses(entry, block)}
		b.walkAll(place{block: block, scope: at.scope, uses: w.uses}, entry.Exprs())
		w.uses.Include(block.namedWindows[b.Dialect.Fold(entry.Base)].uses)
		at.uses.Include(w.uses)
		block.namedWindows[b.Dialect.Fold(entry.Name)] = w
	}
}

// A Subquery is a query in an expression.
type Subquery struct {
	// Source stands for its rows.
	Source *Source
	Kind   syntax.SubqueryKind
	// Left has the values that IN looks for in its rows. Each is nil if it is no Term.
	Left []*Term
	// UnknownIsFalse is set where it makes no difference whether IN is false or NULL.
	UnknownIsFalse bool
	// AfterGrouping is set when Left is not read by an ON or a WHERE.
	AfterGrouping bool

	left []syntax.Expr
}

// Construct names the kind of the subquery.
func (s *Subquery) Construct() query.Construct { return s.Source.Inner.Construct() }

// Construct names what the block is to the one around it.
func (b *Block) Construct() query.Construct {
	switch b.Usage {
	case AsExists:
		return query.Exists
	case AsIn:
		return query.InSubquery
	case AsValue:
		return query.ScalarSubquery
	}
	return query.Lateral
}

func (b *binder) walkSubquery(written *syntax.Subquery, at place) {
	block := at.block
	subquery := &Subquery{Kind: written.Kind, UnknownIsFalse: at.unknownIsFalse}
	if written.Left != nil {
		b.walk(written.Left, at.asValue())
		subquery.left = members(written.Left)
		subquery.AfterGrouping = slices.ContainsFunc(subquery.left, func(e syntax.Expr) bool {
			c, ok := block.plain(e)
			return ok && !c.Source.Block.filtering
		})
	}
	in := block.inside()
	in.outer, in.effect = at.scope, at.effect
	switch written.Kind {
	case syntax.Scalar, syntax.Array:
		in.usage = AsValue
		in.takesFirst = b.Dialect == query.SQLite
		in.lists = written.Kind == syntax.Array || written.Query.Serialized
		b.flagStrict(in.text, written.Start, model.ScalarSubquerySnapshotOnly.Issue("changes cannot be followed through a subquery that gives a value"))
	case syntax.Exists:
		in.usage = AsExists
	case syntax.In:
		in.usage = AsIn
	case syntax.Quantified:
		in.usage, in.effect = AsIn, Either
	}
	inner := b.bindQuery(written.Query, in, at.uses)
	b.Constructs[inner.Construct()] = true
	subquery.Source = b.resultOf(inner, block)
	block.subqueries[written] = subquery.Source
	block.Subqueries = append(block.Subqueries, subquery)
	if slices.ContainsFunc(inner.Outputs, func(o *Output) bool { return o.clock }) {
		b.clocks = append(b.clocks, inner.Pos())
	}
}
