package engine

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// PIVOT and UNPIVOT are compiled as the plain queries that they stand for.

func columnNamed(name ...string) *tsql.Expr { return &tsql.Expr{Op: tsql.Column, Name: name} }

// pivotInput binds the operator's input, to learn its columns.
func (sc *scope) pivotInput(p *tsql.Pivot) *scope {
	input := sc.child()
	input.from(p.Input, nil)
	return input
}

func (sc *scope) fieldNamed(name tsql.Name) field {
	_, rel, slot := sc.find(name)
	return rel.fields[slot]
}

// remainingColumns selects all columns but the used ones. None of them may have a name that the operator adds.
func (sc *scope) remainingColumns(operator string, used []*tsql.Expr, added []string) (items []tsql.Item) {
	for _, rel := range sc.relations {
		for _, f := range rel.fields {
			column := columnNamed(rel.alias, f.name)
			if f.hidden || slices.ContainsFunc(used, func(e *tsql.Expr) bool { return sc.same(e, column) }) {
				continue
			}
			if slices.ContainsFunc(added, func(name string) bool { return sc.session.db.sameName(name, f.name) }) {
				panic(fail(265, "The column name %q specified in the %s operator conflicts with the existing column name in the %[2]s argument.",
					f.name, operator))
			}
			items = append(items, tsql.Item{Expr: column})
		}
	}
	return items
}

// pivot groups by every column that the operator does not name, and aggregates once for each listed value.
func (sc *scope) pivot(p *tsql.Pivot) query {
	if name := strings.ToUpper(p.Aggregate.String()); !isAggregate(name) {
		panic(fail(195, "'%s' is not a recognized aggregate function.", p.Aggregate))
	}
	input := sc.pivotInput(p)
	spread, aggregated := columnNamed(p.For...), columnNamed(p.Value...)
	q := &tsql.Query{From: p.Input, Items: input.remainingColumns("PIVOT", []*tsql.Expr{spread, aggregated}, p.In)}
	for _, item := range q.Items {
		if !input.fieldNamed(item.Expr.Name).typ.Kind.Comparable() {
			panic(fail(488, "Pivot grouping columns must be comparable. The type of column %q is not comparable.", item.Expr.Name.Part(0)))
		}
		q.GroupBy = append(q.GroupBy, item.Expr)
	}
	if q.GroupBy == nil {
		q.GroupingSets = [][]*tsql.Expr{nil}
	}
	t := input.fieldNamed(p.For).typ
	for _, heading := range p.In {
		matches := &tsql.Expr{Op: tsql.Compare, Text: "=", Args: []*tsql.Expr{spread, pivotValue(heading, t)}}
		chosen := &tsql.Expr{Op: tsql.Case, Args: []*tsql.Expr{matches, aggregated, {Op: tsql.Literal}}}
		q.Items = append(q.Items, tsql.Item{Alias: heading, Expr: &tsql.Expr{Op: tsql.Call, Name: p.Aggregate, Args: []*tsql.Expr{chosen}}})
	}
	return sc.query(q)
}

func pivotValue(heading string, t value.Type) *tsql.Expr {
	e := &tsql.Expr{Op: tsql.Literal, Type: nameType, Value: value.FromString(heading)}
	if t.Kind.IsString() {
		return e
	}
	if value.Try(func() { e.Type, e.Value = t, value.Cast(nameType, t, value.NoStyle)(e.Value) }) != nil {
		panic(fail(8114, "Error converting data type nvarchar to %s.", t.Kind))
	}
	return e
}

// unpivot gives a row for each listed column that is not NULL.
func (sc *scope) unpivot(p *tsql.Pivot) query {
	if len(p.Value) > 1 || len(p.For) > 1 {
		panic(fail(275, "Prefixes are not allowed in value or pivot columns of an UNPIVOT operator."))
	}
	input := sc.pivotInput(p)
	cells := &tsql.Source{Kind: tsql.ValuesTable, Alias: " cells", Columns: []string{p.Value[0], p.For[0]}}
	first := input.fieldNamed(p.In[:1]).typ
	var used []*tsql.Expr
	for _, name := range p.In {
		f, column := input.fieldNamed(tsql.Name{name}), columnNamed(name)
		if slices.ContainsFunc(used, func(e *tsql.Expr) bool { return input.same(e, column) }) {
			panic(fail(277, "The column %q is specified multiple times in the column list of the UNPIVOT operator.", name))
		}
		if f.typ.String() != first.String() || f.typ.Collation != first.Collation {
			panic(fail(8167, "The type of column %q conflicts with the type of other columns specified in the UNPIVOT list.", name))
		}
		used = append(used, column)
		cells.Rows = append(cells.Rows, []*tsql.Expr{column, pivotValue(f.name, nameType)})
	}
	cell, heading := columnNamed(cells.Alias, p.Value[0]), columnNamed(cells.Alias, p.For[0])
	return sc.query(&tsql.Query{
		Items: append(input.remainingColumns("UNPIVOT", used, cells.Columns), tsql.Item{Expr: cell}, tsql.Item{Expr: heading}),
		From:  &tsql.Source{Kind: tsql.CrossApply, Left: p.Input, Right: cells},
		Where: &tsql.Expr{Op: tsql.Not, Args: []*tsql.Expr{{Op: tsql.IsNull, Args: []*tsql.Expr{cell}}}},
	})
}
