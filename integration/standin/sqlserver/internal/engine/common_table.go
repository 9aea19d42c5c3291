package engine

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

const defaultMaxRecursion = 100

// commonTable compiles the common table expression of this name, if there is one.
func (sc *scope) commonTable(name tsql.Name) (query, bool) {
	for owner := sc; owner != nil && len(name) == 1; owner = owner.parent {
		for i, table := range owner.common {
			if !sc.session.db.sameName(table.Name, name[0]) {
				continue
			}
			if table.Query == nil {
				sc.reads = append(sc.reads, owner.previous)
				return listed(owner.previous.fields, func() []row { return []row{owner.previous.row} }).driving(), true
			}
			definition := owner.seeing(nil)
			definition.common = append(slices.Clone(owner.common[:i]), tsql.CommonTable{Name: table.Name})
			if sc.references(table.Query, table.Name) != nil {
				return definition.recursive(table), true
			}
			q := definition.query(table.Query)
			q.fields = sc.labelled(q.fields, table.Columns, table.Name)
			return q, true
		}
	}
	return query{}, false
}

// references lists the places where a query reads the common table of this name.
func (sc *scope) references(q *tsql.Query, name string) []*tsql.Source {
	found := slices.DeleteFunc(q.Parts().Sources, func(s *tsql.Source) bool {
		return s.Kind != tsql.NamedTable || len(s.Name) != 1 || !sc.session.db.sameName(s.Name[0], name)
	})
	return choose(len(found) == 0, nil, found)
}

// members splits a recursive definition into its anchor and the members that read the table itself.
func (sc *scope) members(table tsql.CommonTable) (anchor *tsql.Query, steps []*tsql.Query) {
	if table.Query.SetOp != "UNION ALL" {
		panic(fail(252, "Recursive common table expression '%s' does not contain a top-level UNION ALL operator.", table.Name))
	}
	if table.Query.Offset != nil {
		panic(notInRecursivePart(461, "The TOP or OFFSET operator is", table.Name))
	}
	for anchor = table.Query; sc.references(anchor, table.Name) != nil; anchor = anchor.Left {
		switch {
		case anchor.SetOp == "":
			panic(fail(246, "No anchor member was specified for recursive query %q.", table.Name))
		case anchor.SetOp != "UNION ALL":
			panic(notInRecursivePart(466, "UNION operator is", table.Name))
		case sc.references(anchor.Right, table.Name) == nil:
			panic(fail(247, "An anchor member was found in the recursive part of recursive query %q.", table.Name))
		}
		sc.checkRecursiveMember(anchor.Right, table.Name)
		steps = slices.Insert(steps, 0, anchor.Right)
	}
	return anchor, steps
}

func notInRecursivePart(number int, what, table string) *value.Error {
	return fail(number, "%s not allowed in the recursive part of a recursive common table expression '%s'.", what, table)
}

// checkRecursiveMember applies the restrictions on a recursive member, which reach into its subqueries and derived tables.
func (sc *scope) checkRecursiveMember(member *tsql.Query, name string) {
	const aggregates = "GROUP BY, HAVING, or aggregate functions are"
	parts := member.Parts()
	for _, e := range parts.Exprs {
		if e.Query != nil && sc.references(e.Query, name) != nil {
			panic(fail(465, "Recursive references are not allowed in subqueries."))
		}
		if e.Op == tsql.Call && e.Over == nil && isAggregate(strings.ToUpper(e.Name.String())) {
			panic(notInRecursivePart(467, aggregates, name))
		}
	}
	if references := sc.references(member, name); len(references) > 1 {
		panic(fail(253, "Recursive member of a common table expression '%s' has multiple recursive references.", name))
	} else if references[0].Hints != nil {
		panic(fail(4150, "Hints are not allowed on recursive common table expression (CTE) references. "+
			"Consider removing hint from recursive CTE reference '%s'.", name))
	}
	for _, q := range parts.Queries {
		switch {
		case q.Distinct:
			panic(notInRecursivePart(460, "DISTINCT operator is", name))
		case q.Top != nil || q.Offset != nil:
			panic(notInRecursivePart(461, "The TOP or OFFSET operator is", name))
		case q.SetOp == "UNION":
			panic(notInRecursivePart(466, "UNION operator is", name))
		case q.GroupBy != nil || q.Having != nil:
			panic(notInRecursivePart(467, aggregates, name))
		}
	}
	for _, s := range parts.Sources {
		switch s.Kind {
		case tsql.LeftJoin, tsql.RightJoin, tsql.FullJoin:
			panic(notInRecursivePart(462, "Outer join is", name))
		case tsql.PivotTable:
			panic(notInRecursivePart(4190, "PIVOT operator is", name))
		}
	}
}

// recursive compiles a common table that reads itself.
func (sc *scope) recursive(table tsql.CommonTable) query {
	first, rest := sc.members(table)
	anchor := sc.query(first)
	fields := mapped(sc.labelled(anchor.fields, table.Columns, table.Name), func(f field) field {
		return field{name: f.name, typ: f.typ, nullable: true, mask: f.mask}
	})
	previous := sc.newRelation("", fields)
	sc.previous = previous
	steps := mapped(rest, sc.query)
	for _, step := range steps {
		if len(step.fields) != len(fields) {
			panic(unequalLists())
		}
		for i, f := range fields {
			if t := step.fields[i].typ; t.String() != f.typ.String() || t.Collation != f.typ.Collation {
				panic(fail(240, "Types don't match between the anchor and the recursive part in column %q of recursive query %q.",
					f.name, table.Name))
			}
		}
	}
	return query{fields: fields, plan: func([]hint, []sortKey) stream {
		return sc.recursion(anchor.plan(nil, nil), mapped(steps, func(step query) stream { return step.plan(nil, nil) }), previous)
	}}
}

// recursion runs the steps for one previous row at a time, the newest first, as SQL Server does.
func (sc *scope) recursion(anchor stream, steps []stream, previous *relation) stream {
	type pending struct {
		row   row
		depth int
	}
	return stream{rows: anchor.rows + scanOverhead, each: func(yield func(row) bool) bool {
		limit := defaultMaxRecursion
		if sc.maxRecursion != nil {
			limit = *sc.maxRecursion
		}
		var stack []pending
		depth := 0
		emit := func(r row) bool {
			if limit > 0 && depth > limit {
				panic(fail(530, "The statement terminated. The maximum recursion %d has been exhausted before statement completion.", limit))
			}
			stack = append(stack, pending{r, depth})
			return yield(r)
		}
		wanted := anchor.each(emit)
		for wanted && len(stack) > 0 {
			sc.session.poll()
			top := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			previous.row, depth = top.row, top.depth+1
			wanted = !slices.ContainsFunc(steps, func(step stream) bool { return !step.each(emit) })
		}
		return wanted
	}}
}
