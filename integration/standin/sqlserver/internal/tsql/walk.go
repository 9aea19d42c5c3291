package tsql

import "slices"

// Parts is all that is written inside a query, at any depth, with the query itself.
type Parts struct {
	Queries []*Query
	Sources []*Source
	Exprs   []*Expr
}

// Parts lists the parts of a query, without its WITH clause.
func (q *Query) Parts() Parts {
	var parts Parts
	parts.addQuery(q)
	return parts
}

func (parts *Parts) addQuery(q *Query) {
	if q == nil {
		return
	}
	parts.Queries = append(parts.Queries, q)
	parts.addQuery(q.Left)
	parts.addQuery(q.Right)
	parts.addSource(q.From)
	for _, item := range q.Items {
		parts.addExprs(item.Expr)
	}
	parts.addExprs(q.Top, q.Where, q.Having, q.Offset, q.Fetch)
	parts.addExprs(q.GroupBy...)
	parts.addOrder(q.Order)
}

func (parts *Parts) addSource(s *Source) {
	if s == nil {
		return
	}
	parts.Sources = append(parts.Sources, s)
	parts.addSource(s.Left)
	parts.addSource(s.Right)
	parts.addQuery(s.Query)
	parts.addExprs(s.On)
	parts.addExprs(s.Args...)
	parts.addExprs(slices.Concat(s.Rows...)...)
	if s.Pivot != nil {
		parts.addSource(s.Pivot.Input)
	}
}

func (parts *Parts) addOrder(terms []Order) {
	for _, term := range terms {
		parts.addExprs(term.Expr)
	}
}

func (parts *Parts) addExprs(exprs ...*Expr) {
	for _, e := range exprs {
		if e == nil {
			continue
		}
		parts.Exprs = append(parts.Exprs, e)
		parts.addExprs(e.Args...)
		parts.addQuery(e.Query)
		parts.addOrder(e.Order)
		if e.Over != nil {
			parts.addExprs(e.Over.Partition...)
			parts.addOrder(e.Over.Order)
		}
	}
}
