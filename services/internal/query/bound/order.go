package bound

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A SortKey is something that rows are grouped or ordered by. It has an expression, or sql, or both.
type SortKey struct {
	Expr syntax.Expr
	// Column is set if it is a plain column, and output if it was named as an output.
	Column Column
	Output *Output
	// SQL takes the place of the expression's text.
	SQL string
	// Uses is what the expression reads. It is set only for a term of ORDER BY that is no output.
	Uses Uses
	// Optional is set for a term of GROUP BY that only some groups are formed by.
	Optional bool
}

type Ordering []SortKey

func (o *Output) Key() SortKey { return SortKey{Output: o, Expr: o.Expr, Column: o.Column, SQL: o.SQL} }

func (keys Ordering) hasColumn(c Column) bool {
	return slices.ContainsFunc(keys, func(key SortKey) bool { return key.Column == c })
}

func (b *Block) Has(keys Ordering, wanted SortKey) bool {
	return slices.ContainsFunc(keys, func(key SortKey) bool { return b.SameKey(key, wanted) })
}

func (b *Block) hasAll(keys, wanted Ordering) bool {
	return !slices.ContainsFunc(wanted, func(key SortKey) bool { return !b.Has(keys, key) })
}

func (b *Block) SameKey(x, y SortKey) bool {
	switch {
	case x.Output != nil && x.Output == y.Output:
		return true
	case b.Branches != nil, !b.Effort.Spend(1):
		return false
	case x.Column.Source != nil || y.Column.Source != nil:
		return x.Column == y.Column
	case x.Expr == nil || y.Expr == nil:
		return false
	case x.SQL == "" && y.SQL == "" && b.Setting.Text.At(x.Expr.Bounds()) == b.Setting.Text.At(y.Expr.Bounds()):
		return true
	}
	return x.Expr == y.Expr || b.Term(x.Expr).Same(b.Term(y.Expr))
}

func (b *Block) KeysOf(exprs []syntax.Expr) (keys Ordering) {
	for _, e := range exprs {
		key := SortKey{Expr: e}
		key.Column, _ = b.Plain(e)
		keys = append(keys, key)
	}
	return keys
}

// Write spells a key as an expression of the block.
func (b *Block) Write(r *Renderer, key SortKey) string {
	if key.SQL != "" {
		return key.SQL
	}
	return r.Part(b.Setting.Text, key.Expr.Bounds())
}

func (b *Block) WriteAll(r *Renderer, keys Ordering) string {
	terms := make([]string, len(keys))
	for i, key := range keys {
		terms[i] = b.Write(r, key)
	}
	return strings.Join(terms, ", ")
}

// TieBreakers gives the keys that make an order of a SELECT's rows total, in a form that the database can sort by. It marks
// their columns as read.
func (b *Block) TieBreakers(known Ordering, missing func(Ordering) Ordering) (keys Ordering) {
	for _, key := range missing(known) {
		if c := key.Column; c.Source != nil && !b.CanOrder(c) {
			if b.Dialect != query.Postgres {
				continue
			}
			key.SQL = "CAST(" + c.SQL() + " AS text)"
		}
		if c := key.Column; c.Source != nil && key.SQL == "" && b.hidesBehindLabel(c) {
			key.SQL = c.SQL()
		}
		if key.Column.Source != nil {
			b.Uses.Read(key.Column)
		}
		keys = append(keys, key)
	}
	return keys
}

// hidesBehindLabel reports whether ORDER BY would take a column's bare name for the label of another value.
func (b *Block) hidesBehindLabel(c Column) bool {
	return slices.ContainsFunc(b.Outputs, func(o *Output) bool { return o.Column != c && strings.EqualFold(o.Label, c.Name()) })
}

// CanOrder reports whether ORDER BY is sure to accept a column.
func (b *Block) CanOrder(c Column) bool {
	switch f := c.Source.Function; {
	case c.Source.Table != nil:
		return b.Dialect.Orders(c.Stored().Type)
	case f != nil:
		return b.Dialect != query.Postgres || c.Index == f.Position || !f.GivesJSON
	case c.Output() != nil && !c.Source.Recurs:
		return c.Output().CanOrder()
	}
	return b.Dialect != query.Postgres
}

// CanOrder reports whether ORDER BY accepts an output, as far as that can be told without the result's types.
func (o *Output) CanOrder() bool {
	switch {
	case o.Branches != nil:
		return o.Branches[0].CanOrder() && !o.collationsConflict()
	case o.Column.Source != nil:
		return o.Block.CanOrder(o.Column)
	case o.Expr == nil || o.Block.Dialect != query.Postgres:
		return true
	}
	sql := strings.ToLower(o.Block.Setting.Text.At(o.Expr.Bounds()))
	return !strings.Contains(sql, "json") && !strings.Contains(sql, "xml") && !strings.Contains(sql, "->")
}

// rowMissing gives what has to be added to the known keys to order the rows of the block's result.
func (b *Block) rowMissing(known Ordering) (added Ordering) {
	if b.Branches == nil && !b.Distinct {
		// The rows that a function makes of one row stay in the order of their elements.
		return b.MissingKeys(known)
	}
	// After DISTINCT or a set operation, an order can name only outputs.
	for i, o := range b.Outputs {
		if b.Effort.IsSpent() {
			return nil
		}
		_, isConstant := o.Expr.(*syntax.Literal)
		if !b.Has(slices.Concat(known, added), o.Key()) && !isConstant && o.CanOrder() {
			added = append(added, SortKey{Output: o, Expr: o.Expr, SQL: strconv.Itoa(i + 1)})
		}
	}
	return added
}

// keysOfEachSource gives an order that keeps the rows of each source together, from the first that is selected to the last.
// FOR JSON AUTO nests them in that order, and repeats a parent whose rows are apart.
func (b *Block) keysOfEachSource(known Ordering) (added Ordering) {
	var seen []*Source
	for _, o := range b.Outputs {
		s := o.Column.Source
		if s == nil || s.Block != b || slices.Contains(seen, s) {
			continue
		}
		seen = append(seen, s)
		for _, c := range s.identity() {
			if !known.hasColumn(c) {
				added = append(added, SortKey{Column: c, SQL: c.SQL()})
			}
		}
	}
	return added
}

// OnlyUnnests reports whether the block's rows come from functions alone. They then come in the order of their elements.
func (b *Block) OnlyUnnests() bool {
	readsTable := slices.ContainsFunc(b.Sources, func(s *Source) bool { return s.Function == nil })
	return b.Branches == nil && !b.Distinct && !b.Aggregated && !readsTable
}

// ReadsOrderedRows reports whether the block's only source gives its rows in an order of its own. People rely on that order, so
// no other is put in its place.
func (b *Block) ReadsOrderedRows() bool {
	if len(b.Sources) != 1 {
		return false
	}
	switch s := b.Sources[0]; {
	case b.Dialect == query.TSQL && b.Grouping != nil:
		// SQL Server sorts the rows into groups without regard to their order.
		return false
	case s.Function != nil:
		return s.Function.Position < 0
	case s.Inner == nil, s.Recurs:
		return false
	case s.Inner.Query.OrderBy.Terms == nil:
		return s.Inner.PassesOrderOn()
	default:
		// SQL Server ignores an ORDER BY that picks no rows.
		return b.Dialect != query.TSQL || s.Inner.Limited
	}
}

// PassesOrderOn reports whether the block's rows come in the order of its only source, or in that of a list such as VALUES.
func (b *Block) PassesOrderOn() bool {
	if b.Branches != nil {
		readsRows := func(branch *Block) bool { return branch.Branches != nil || branch.Sources != nil }
		return !b.Distinct && !slices.ContainsFunc(b.Branches, readsRows)
	}
	reorders := b.Aggregated || b.Distinct || b.DistinctOnKeys != nil || b.Windows != nil || b.Pivots
	return !reorders && b.ReadsOrderedRows()
}

// BreakTies completes the block's ORDER BY, or gives it one.
func (b *Block) BreakTies() {
	// DISTINCT ON has to lead the order.
	keys := slices.DeleteFunc(slices.Clone(b.DistinctOnKeys), func(key SortKey) bool { return b.Has(b.Ordered, key) })
	if b.Query.NestsTables && b.Branches == nil && !b.Distinct && !b.Aggregated {
		keys = b.TieBreakers(b.Ordered, b.keysOfEachSource)
	}
	keys = append(keys, b.TieBreakers(slices.Concat(b.Ordered, keys), b.rowMissing)...)
	if len(keys) == 0 {
		return
	}
	q, lead, at := b.Query, ", ", b.Query.OrderBy.End
	if q.OrderBy.Terms == nil {
		lead, at = " ORDER BY ", q.BodyEnd
	}
	t := b.Setting.Text
	t.Change(syntax.At(at), InOrder, func(r *Renderer) string { return lead + b.WriteAll(r, keys) })
	if b.Setting.IsBranch && q.OrderBy.Terms == nil {
		// Without parentheses the order would be that of the whole set operation.
		t.Change(syntax.At(q.Start), InItems, Fixed("("))
		t.Change(syntax.At(q.End), InOrder, Fixed(")"))
	}
}

// OrdersBy reports whether ORDER BY names an output.
func (b *Block) OrdersBy(o *Output) bool {
	return slices.ContainsFunc(b.Ordered, func(key SortKey) bool { return key.Output == o })
}

// MayOrderByAny reports whether the block's order may depend on outputs that OrdersBy does not know of. SQLite reads a label or
// a position even under COLLATE or a sign, and a function that multiplies rows puts them in the order of its elements.
func (b *Block) MayOrderByAny() bool {
	return slices.ContainsFunc(b.Ordered, func(key SortKey) bool {
		_, isCall := key.Expr.(*syntax.Call)
		return b.Multiplies || b.Dialect == query.SQLite && key.Output == nil && key.Column.Source == nil && !isCall
	})
}
