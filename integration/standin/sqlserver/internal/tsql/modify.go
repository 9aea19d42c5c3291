package tsql

import "github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"

const maxInsertRows = 1000

func (p *parser) modify() *Modify {
	m := &Modify{Verb: p.expectAny("INSERT", "UPDATE", "DELETE", "MERGE"), Top: p.top()}
	switch m.Verb {
	case "INSERT", "MERGE":
		p.accept("INTO")
	case "DELETE":
		p.accept("FROM")
	}
	m.Target = &Source{Name: p.tableName(), Hints: p.hints()}
	action := Action{Verb: m.Verb}
	switch m.Verb {
	case "MERGE":
		p.merge(m)
		return m
	case "INSERT":
		p.insertColumns(&action)
		m.Output = p.output()
		p.insertRows(&action)
	case "UPDATE":
		p.assignments(&action)
		fallthrough
	default:
		m.Output, m.From, m.Where = p.output(), p.from(), p.where()
	}
	m.Actions = []Action{action}
	m.MaxRecursion = p.queryOptions()
	return m
}

func (p *parser) output() []Item {
	if !p.accept("OUTPUT") {
		return nil
	}
	items := list(p, p.item)
	p.refuse("after OUTPUT", "INTO")
	return items
}

func (p *parser) insertColumns(a *Action) {
	for _, column := range p.optionalColumns() {
		a.Columns = append(a.Columns, Name{column})
	}
}

func (p *parser) insertRows(a *Action) {
	p.refuse("as the source of an INSERT", "EXEC", "EXECUTE")
	switch {
	case p.accept("DEFAULT", "VALUES"):
		a.Columns, a.Rows = []Name{}, [][]*Expr{nil}
	case p.accept("VALUES"):
		a.Rows = p.rows(p.scalarOrDefault)
		if len(a.Rows) > maxInsertRows {
			panic(value.Errorf(10738, "The number of row value expressions in the INSERT statement exceeds the maximum allowed "+
				"number of 1000 row values."))
		}
	default:
		a.Query = p.query()
	}
}

func (p *parser) assignments(a *Action) {
	p.expect("SET")
	a.Rows = [][]*Expr{list(p, func() *Expr {
		column := p.name()
		a.Columns = append(a.Columns, column)
		return p.assigned(&Expr{Op: Column, Name: column})
	})}
}

func (p *parser) merge(m *Modify) {
	p.alias(m.Target)
	p.expect("USING")
	m.From = p.joined()
	p.expect("ON")
	m.Where = p.condition()
	for m.Actions == nil || p.at("WHEN") {
		p.expect("WHEN")
		var a Action
		if p.accept("NOT", "MATCHED", "BY", "SOURCE") {
			a.When = NotMatchedBySource
		} else if p.accept("NOT", "MATCHED") {
			a.When = NotMatchedByTarget
			p.accept("BY", "TARGET")
		} else {
			p.expect("MATCHED")
		}
		if p.accept("AND") {
			a.If = p.condition()
		}
		p.expect("THEN")
		if a.When == NotMatchedByTarget {
			a.Verb = p.expectAny("INSERT")
			p.insertColumns(&a)
			p.insertRows(&a)
			if len(a.Rows) != 1 {
				panic(p.unexpected())
			}
		} else {
			a.Verb = p.expectAny("UPDATE", "DELETE")
			if a.Verb == "UPDATE" {
				p.assignments(&a)
			}
		}
		m.Actions = append(m.Actions, a)
	}
	p.refuse("in MERGE", "OUTPUT")
	m.MaxRecursion = p.queryOptions()
	if !p.at(";") {
		panic(value.Errorf(10713, "A MERGE statement must be terminated by a semi-colon (;)."))
	}
}
