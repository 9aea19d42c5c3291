package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file adds columns to a level's statement, where its rows are identified or ordered by something that it does not select.

// A Sorting is one term of a statement's ORDER BY.
type Sorting struct {
	Output     *Output
	Descending bool
	Nulls      string
}

// TakeOrder removes the statement's ORDER BY, unless a row limit needs it, since a derived table has no order. With keep set
// it gives the terms, and adds an output for each that is none.
func (s *Statement) TakeOrder(keep bool) (order []Sorting) {
	top, q := s.Top, s.Top.Query
	if q.OrderBy.Terms == nil {
		return nil
	}
	if q.Limit == nil {
		top.setting.text.change(q.OrderBy.Span, inOrder, fixed(""))
	}
	if !keep {
		return nil
	}
	for i, term := range q.OrderBy.Terms {
		var o *Output
		if key := top.ordered[i]; !top.Distinct || top.selectsAll(key.uses) {
			top.spellOutLabels(key)
			o = s.outputFor(key, "")
		}
		if o == nil {
			issue := model.SQLError.Issue("after DISTINCT or a set operation, an order can name only columns that are selected")
			s.binder.suspect(top.setting.text, term.Expr.Pos(), issue.WithHint("Select this value, and order by its label."))
			continue
		}
		order = append(order, Sorting{Output: o, Descending: term.Descending, Nulls: term.Nulls})
	}
	return order
}

// selectsAll reports whether the select list reads every column of the block's sources that is among these.
func (b *Block) selectsAll(u Uses) bool {
	for c := range u.Columns {
		if c.Source.Block == b && !slices.ContainsFunc(b.Outputs, func(o *Output) bool { return o.Uses.Columns[c] }) {
			return false
		}
	}
	return true
}

// spellOutLabels replaces the labels and the position in a term of ORDER BY by their expressions. SQLite allows both inside a
// term, as in lower(name) or 2 COLLATE NOCASE, but not in the select list that the term is copied to.
func (b *Block) spellOutLabels(key sortKey) {
	if key.output != nil || b.dialect != query.SQLite || b.Branches != nil {
		return
	}
	replace := func(span syntax.Span, o *Output) {
		b.setting.text.adapt(span, func(r *renderer) string { return "(" + b.write(r, o.key()) + ")" })
	}
	if collate, ok := key.expr.(*syntax.Operation); ok && collate.Op == syntax.Collate {
		if o := b.byOrdinal(collate.Args[0]); o != nil {
			replace(collate.Args[0].Bounds(), o)
		}
	}
	term := key.expr.Bounds()
	for ref, found := range b.resolved {
		if found.output != nil && term.Start <= ref.Start && ref.End <= term.End {
			replace(ref.Span, found.output)
		}
	}
}

// outputFor gives the output that a key is, and adds one if there is none. That gets the label if it is free, and otherwise a
// made-up one. The result is nil for a key that only a branch of a set operation has.
func (s *Statement) outputFor(key sortKey, label string) *Output {
	b, top := s.binder, s.Top
	if i := slices.IndexFunc(top.Outputs, func(o *Output) bool { return top.sameKey(o.key(), key) }); i >= 0 {
		return top.Outputs[i]
	}
	if top.Branches != nil {
		first := top.First()
		i := slices.IndexFunc(first.Outputs, func(o *Output) bool { return o.Column.Source != nil && o.Column == key.column })
		if i < 0 {
			return nil
		}
		return top.Outputs[i]
	}
	if label == "" || b.byLabel(top.Outputs)[b.Dialect.Fold(label)] != nil {
		label = b.generate()
	}
	o := &Output{
		Label: label, Pos: top.Pos(), Uses: NewUses(), Plain: key.column.Source != nil, Column: key.column, Term: top.keyTerm(key),
		Added: true, block: top, expr: key.expr, sql: key.sql,
	}
	o.Uses.Include(key.uses)
	o.Term.Visit(func(part *Term, _ bool) {
		if part.Kind == ColumnTerm || part.Kind == Element {
			o.Uses.read(part.Column)
		}
	})
	top.Outputs = append(top.Outputs, o)
	s.Result.addColumn(label)
	items := top.Query.Select.Items
	top.setting.text.change(syntax.At(items[len(items)-1].End), inItems, func(r *renderer) string {
		return ", " + top.write(r, key) + " AS " + b.Dialect.Spell(label)
	})
	return o
}

// Identify gives the outputs that identify the statement's rows together with the known ones, and adds those that it lacks.
// If named is set, an added column keeps its own name where it can. unique is false if rows may still tie in them all.
func (s *Statement) Identify(known []*Output, named bool) (outputs []*Output, unique bool) {
	top := s.Top
	var keys ordering
	for _, o := range known {
		keys = append(keys, o.key())
	}
	identified := func() bool {
		return top.IdentifiedBy(func(o *Output) bool { return slices.Contains(known, o) || slices.Contains(outputs, o) })
	}
	// A statement that has one row at most needs nothing to identify it, but its document does need an id.
	single := len(known) == 0 && identified() && top.selectsFromTable()
	if identified() && !single {
		return nil, true
	}
	var missing ordering
	switch {
	case single:
		for _, c := range top.Sources[0].PrimaryKey() {
			missing = append(missing, sortKey{column: c, sql: c.sql()})
		}
	case top.distinctOn != nil:
		missing = slices.DeleteFunc(slices.Clone(top.distinctOn), func(key sortKey) bool { return top.has(keys, key) })
	case top.Branches != nil, top.Distinct, top.multiplies:
		missing = top.distinctKeys(keys)
	default:
		missing = top.missingKeys(keys)
	}
	for _, key := range missing {
		label := ""
		if c := key.column; c.Source != nil && !top.canOrder(c) {
			continue
		} else if c.Source != nil && named {
			label = c.Name()
		}
		if o := s.outputFor(key, label); o != nil {
			outputs = append(outputs, o)
		}
	}
	return outputs, identified()
}

// selectsFromTable reports whether each row of the block has one row of its first source, which is a table.
func (b *Block) selectsFromTable() bool {
	return len(b.Sources) > 0 && b.Sources[0].IsTable() && !b.Sources[0].Optional && !b.Aggregated && !b.Distinct
}

// distinctKeys gives the outputs that identify the rows of a block that can have no more outputs.
func (b *Block) distinctKeys(known ordering) (keys ordering) {
	if b.Branches == nil && !b.multiplies {
		selected := func(key sortKey) bool {
			return slices.ContainsFunc(b.Outputs, func(o *Output) bool { return b.sameKey(o.key(), key) })
		}
		if keys = b.missingKeys(known); !slices.ContainsFunc(keys, func(key sortKey) bool { return !selected(key) }) {
			return keys
		}
	}
	keys = nil
	for _, o := range b.Outputs {
		if !b.has(known, o.key()) && o.CanOrder() {
			keys = append(keys, o.key())
		}
	}
	return keys
}
