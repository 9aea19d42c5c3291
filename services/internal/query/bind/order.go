package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A sortKey is something that rows are grouped or ordered by. It has an expression, or sql, or both.
type sortKey struct {
	expr syntax.Expr
	// column is set if it is a plain column, and output if it was named as an output.
	column Column
	output *Output
	// sql takes the place of the expression's text.
	sql string
	// uses is what the expression reads. It is set only for a term of ORDER BY that is no output.
	uses Uses
	// optional is set for a term of GROUP BY that only some groups are formed by.
	optional bool
}

type ordering []sortKey

func (o *Output) key() sortKey { return sortKey{output: o, expr: o.expr, column: o.Column, sql: o.sql} }

func (keys ordering) hasColumn(c Column) bool {
	return slices.ContainsFunc(keys, func(key sortKey) bool { return key.column == c })
}

func (b *Block) has(keys ordering, wanted sortKey) bool {
	return slices.ContainsFunc(keys, func(key sortKey) bool { return b.sameKey(key, wanted) })
}

func (b *Block) hasAll(keys, wanted ordering) bool {
	return !slices.ContainsFunc(wanted, func(key sortKey) bool { return !b.has(keys, key) })
}

func (b *Block) sameKey(x, y sortKey) bool {
	switch {
	case x.output != nil && x.output == y.output:
		return true
	case b.Branches != nil, !b.effort.spend(1):
		return false
	case x.column.Source != nil || y.column.Source != nil:
		return x.column == y.column
	case x.expr == nil || y.expr == nil:
		return false
	case x.sql == "" && y.sql == "" && b.setting.text.at(x.expr.Bounds()) == b.setting.text.at(y.expr.Bounds()):
		return true
	}
	return x.expr == y.expr || b.term(x.expr).Same(b.term(y.expr))
}

func (b *Block) keysOf(exprs []syntax.Expr) (keys ordering) {
	for _, e := range exprs {
		key := sortKey{expr: e}
		key.column, _ = b.plain(e)
		keys = append(keys, key)
	}
	return keys
}

// write spells a key as an expression of the block.
func (b *Block) write(r *renderer, key sortKey) string {
	if key.sql != "" {
		return key.sql
	}
	return r.part(b.setting.text, key.expr.Bounds())
}

func (b *Block) writeAll(r *renderer, keys ordering) string {
	terms := make([]string, len(keys))
	for i, key := range keys {
		terms[i] = b.write(r, key)
	}
	return strings.Join(terms, ", ")
}

// tieBreakers gives the keys that make an order of a SELECT's rows total, in a form that the database can sort by. It marks
// their columns as read.
func (b *Block) tieBreakers(known ordering, missing func(ordering) ordering) (keys ordering) {
	for _, key := range missing(known) {
		if c := key.column; c.Source != nil && !b.canOrder(c) {
			if b.dialect != query.Postgres {
				continue
			}
			key.sql = "CAST(" + c.sql() + " AS text)"
		}
		if c := key.column; c.Source != nil && key.sql == "" && b.hidesBehindLabel(c) {
			key.sql = c.sql()
		}
		if key.column.Source != nil {
			b.Uses.read(key.column)
		}
		keys = append(keys, key)
	}
	return keys
}

// hidesBehindLabel reports whether ORDER BY would take a column's bare name for the label of another value.
func (b *Block) hidesBehindLabel(c Column) bool {
	return slices.ContainsFunc(b.Outputs, func(o *Output) bool { return o.Column != c && strings.EqualFold(o.Label, c.Name()) })
}

// canOrder reports whether ORDER BY is sure to accept a column.
func (b *Block) canOrder(c Column) bool {
	switch f := c.Source.Function; {
	case c.Source.Table != nil:
		return b.dialect.Orders(c.Stored().Type)
	case f != nil:
		return b.dialect != query.Postgres || c.Index == f.position || !strings.HasPrefix(f.Name, "json_")
	case c.Output() != nil && !c.Source.Recurs:
		return c.Output().CanOrder()
	}
	return b.dialect != query.Postgres
}

// CanOrder reports whether ORDER BY accepts an output, as far as that can be told without the result's types.
func (o *Output) CanOrder() bool {
	switch {
	case o.Branches != nil:
		return o.Branches[0].CanOrder() && !o.collationsConflict()
	case o.Column.Source != nil:
		return o.block.canOrder(o.Column)
	case o.expr == nil || o.block.dialect != query.Postgres:
		return true
	}
	sql := strings.ToLower(o.block.setting.text.at(o.expr.Bounds()))
	return !strings.Contains(sql, "json") && !strings.Contains(sql, "xml") && !strings.Contains(sql, "->")
}

// rowMissing gives what has to be added to the known keys to order the rows of the block's result.
func (b *Block) rowMissing(known ordering) (added ordering) {
	if b.Branches == nil && !b.Distinct {
		// The rows that a function makes of one row stay in the order of their elements.
		return b.missingKeys(known)
	}
	// After DISTINCT or a set operation, an order can name only outputs.
	for i, o := range b.Outputs {
		if b.effort.isSpent() {
			return nil
		}
		_, isConstant := o.expr.(*syntax.Literal)
		if !b.has(slices.Concat(known, added), o.key()) && !isConstant && o.CanOrder() {
			added = append(added, sortKey{output: o, expr: o.expr, sql: strconv.Itoa(i + 1)})
		}
	}
	return added
}

// keysOfEachSource gives an order that keeps the rows of each source together, from the first that is selected to the last.
// FOR JSON AUTO nests them in that order, and repeats a parent whose rows are apart.
func (b *Block) keysOfEachSource(known ordering) (added ordering) {
	var seen []*Source
	for _, o := range b.Outputs {
		s := o.Column.Source
		if s == nil || s.Block != b || slices.Contains(seen, s) {
			continue
		}
		seen = append(seen, s)
		for _, c := range s.identity() {
			if !known.hasColumn(c) {
				added = append(added, sortKey{column: c, sql: c.sql()})
			}
		}
	}
	return added
}

// settleOrders deals with the orders that a block's result depends on. The strict rules judge them, and otherwise their ties
// are broken by keys, so that two reads of the same rows give the same document.
func (b *binder) settleOrders(block *Block) {
	if b.Strict {
		b.checkSequences(block)
		return
	}
	if b.Catalog == nil || block.Incomplete && block.Usage != AsExists {
		return
	}
	for _, s := range block.sequences {
		b.breakSequenceTies(s, block)
	}
	q, in := block.Query, block.setting
	if in.takesFirst && !block.IdentifiedBy(func(*Output) bool { return false }) {
		block.Limited = true
	}
	picks := block.Limited || block.distinctOn != nil
	// An aggregate around a derived table may list its rows in their order.
	mayBeListed := in.lists || block.Usage == AsDerived && q.OrderBy.Terms != nil && !in.isBranch && b.Dialect != query.TSQL
	switch {
	case block.Usage == AsExists && !in.isBranch, block.Recursive, q.Limit != nil && q.Limit.WithTies:
	case q.OrderBy.Terms == nil && (block.onlyUnnests() || block.passesOrderOn()):
	case picks || mayBeListed:
		block.breakTies()
	}
}

// onlyUnnests reports whether the block's rows come from functions alone. They then come in the order of their elements.
func (b *Block) onlyUnnests() bool {
	return b.Branches == nil && !b.Distinct && !b.Aggregated && !slices.ContainsFunc(b.Sources, func(s *Source) bool { return s.Function == nil })
}

// readsOrderedRows reports whether the block's only source gives its rows in an order of its own. People rely on that order, so
// no other is put in its place.
func (b *Block) readsOrderedRows() bool {
	if len(b.Sources) != 1 {
		return false
	}
	switch s := b.Sources[0]; {
	case b.dialect == query.TSQL && b.grouping != nil:
		// SQL Server sorts the rows into groups without regard to their order.
		return false
	case s.Function != nil:
		return s.Function.position < 0
	case s.Inner == nil, s.Recurs:
		return false
	case s.Inner.Query.OrderBy.Terms == nil:
		return s.Inner.passesOrderOn()
	default:
		// SQL Server ignores an ORDER BY that picks no rows.
		return b.dialect != query.TSQL || s.Inner.Limited
	}
}

// passesOrderOn reports whether the block's rows come in the order of its only source, or in that of a list such as VALUES.
func (b *Block) passesOrderOn() bool {
	if b.Branches != nil {
		readsRows := func(branch *Block) bool { return branch.Branches != nil || branch.Sources != nil }
		return !b.Distinct && !slices.ContainsFunc(b.Branches, readsRows)
	}
	reorders := b.Aggregated || b.Distinct || b.distinctOn != nil || b.Windows != nil || b.pivots
	return !reorders && b.readsOrderedRows()
}

// breakTies completes the block's ORDER BY, or gives it one.
func (b *Block) breakTies() {
	// DISTINCT ON has to lead the order.
	keys := slices.DeleteFunc(slices.Clone(b.distinctOn), func(key sortKey) bool { return b.has(b.ordered, key) })
	if b.Query.NestsTables && b.Branches == nil && !b.Distinct && !b.Aggregated {
		keys = b.tieBreakers(b.ordered, b.keysOfEachSource)
	}
	keys = append(keys, b.tieBreakers(slices.Concat(b.ordered, keys), b.rowMissing)...)
	if len(keys) == 0 {
		return
	}
	q, lead, at := b.Query, ", ", b.Query.OrderBy.End
	if q.OrderBy.Terms == nil {
		lead, at = " ORDER BY ", q.BodyEnd
	}
	t := b.setting.text
	t.change(syntax.At(at), inOrder, func(r *renderer) string { return lead + b.writeAll(r, keys) })
	if b.setting.isBranch && q.OrderBy.Terms == nil {
		// Without parentheses the order would be that of the whole set operation.
		t.change(syntax.At(q.Start), inItems, fixed("("))
		t.change(syntax.At(q.End), inOrder, fixed(")"))
	}
}

// OrdersBy reports whether ORDER BY names an output.
func (b *Block) OrdersBy(o *Output) bool {
	return slices.ContainsFunc(b.ordered, func(key sortKey) bool { return key.output == o })
}

// MayOrderByAny reports whether the block's order may depend on outputs that OrdersBy does not know of. SQLite reads a label or
// a position even under COLLATE or a sign, and a function that multiplies rows puts them in the order of its elements.
func (b *Block) MayOrderByAny() bool {
	return slices.ContainsFunc(b.ordered, func(key sortKey) bool {
		_, isCall := key.expr.(*syntax.Call)
		return b.multiplies || b.dialect == query.SQLite && key.output == nil && key.column.Source == nil && !isCall
	})
}
