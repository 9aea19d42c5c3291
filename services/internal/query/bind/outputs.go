package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file adds columns to a level's statement, where its rows are identified or ordered by something that it does not select.

// A Sorting is one term of a statement's ORDER BY.
type Sorting struct {
	Output     *bound.Output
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
		top.Setting.Text.Change(q.OrderBy.Span, bound.InOrder, bound.Fixed(""))
	}
	if !keep {
		return nil
	}
	for i, term := range q.OrderBy.Terms {
		var o *bound.Output
		if key := top.Ordered[i]; !top.Distinct || top.SelectsAll(key.Uses) {
			top.SpellOutLabels(key)
			o = s.outputFor(key, "")
		}
		if o == nil {
			issue := model.SQLError.Issue("after DISTINCT or a set operation, an order can name only columns that are selected")
			s.binder.suspect(top.Setting.Text, term.Expr.Pos(), issue.WithHint("Select this value, and order by its label."))
			continue
		}
		order = append(order, Sorting{Output: o, Descending: term.Descending, Nulls: term.Nulls})
	}
	return order
}

// outputFor gives the output that a key is, and adds one if there is none. That gets the label if it is free, and otherwise a
// made-up one. The result is nil for a key that only a branch of a set operation has.
func (s *Statement) outputFor(key bound.SortKey, label string) *bound.Output {
	b, top := s.binder, s.Top
	if i := slices.IndexFunc(top.Outputs, func(o *bound.Output) bool { return top.SameKey(o.Key(), key) }); i >= 0 {
		return top.Outputs[i]
	}
	if top.Branches != nil {
		first := top.First()
		i := slices.IndexFunc(first.Outputs, func(o *bound.Output) bool { return o.Column.Source != nil && o.Column == key.Column })
		if i < 0 {
			return nil
		}
		return top.Outputs[i]
	}
	if label == "" || b.byLabel(top.Outputs)[b.Dialect.Fold(label)] != nil {
		label = b.generate()
	}
	o := &bound.Output{
		Label: label, Pos: top.Pos(), Uses: bound.NewUses(), Plain: key.Column.Source != nil, Column: key.Column, Term: top.KeyTerm(key),
		Added: true, Block: top, Expr: key.Expr, SQL: key.SQL,
	}
	o.Uses.Include(key.Uses)
	o.Term.Visit(func(part *bound.Term, _ bool) {
		if part.Kind == bound.ColumnTerm || part.Kind == bound.Element {
			o.Uses.Read(part.Column)
		}
	})
	top.Outputs = append(top.Outputs, o)
	s.Result.AddColumn(label)
	items := top.Query.Select.Items
	top.Setting.Text.Change(syntax.At(items[len(items)-1].End), bound.InItems, func(r *bound.Renderer) string {
		return ", " + top.Write(r, key) + " AS " + b.Dialect.Spell(label)
	})
	return o
}

// Identify gives the outputs that identify the statement's rows together with the known ones, and adds those that it lacks.
// If named is set, an added column keeps its own name where it can. unique is false if rows may still tie in them all.
func (s *Statement) Identify(known []*bound.Output, named bool) (outputs []*bound.Output, unique bool) {
	top := s.Top
	var keys bound.Ordering
	for _, o := range known {
		keys = append(keys, o.Key())
	}
	identified := func() bool {
		return top.IdentifiedBy(func(o *bound.Output) bool { return slices.Contains(known, o) || slices.Contains(outputs, o) })
	}
	// A statement that has one row at most needs nothing to identify it, but its document does need an id.
	single := len(known) == 0 && identified() && top.SelectsFromTable()
	if identified() && !single {
		return nil, true
	}
	var missing bound.Ordering
	switch {
	case single:
		for _, c := range top.Sources[0].PrimaryKey() {
			missing = append(missing, bound.SortKey{Column: c, SQL: c.SQL()})
		}
	case top.DistinctOnKeys != nil:
		missing = slices.DeleteFunc(slices.Clone(top.DistinctOnKeys), func(key bound.SortKey) bool { return top.Has(keys, key) })
	case top.Branches != nil, top.Distinct, top.Multiplies:
		missing = top.DistinctKeys(keys)
	default:
		missing = top.MissingKeys(keys)
	}
	for _, key := range missing {
		label := ""
		if c := key.Column; c.Source != nil && !top.CanOrder(c) {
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
