package syntax

import (
	"cmp"

	"github.com/rootstream/rootstream/services/internal/model"
)

// query parses set operations over SELECTs, and the clauses that follow them.
func (p *parser) query(outermost bool) *Query {
	start := p.peek().Start
	with := p.with()
	enclosed := p.is("(")
	query := p.branch(outermost)
	if !enclosed {
		p.orderBranch(query)
	}
	if p.isSetOperator() {
		query, enclosed = p.setOperation(query), false
	}
	if with != nil && query.With != nil {
		p.fail(query.With.Span, model.ParseError.Issue("this query has two WITH clauses"))
	}
	query.With = cmp.Or(with, query.With)
	if query.OrderBy.Terms == nil && p.is("ORDER") {
		if query.Limit != nil && enclosed {
			p.expected("the order of a row limit inside its parentheses")
		}
		query.OrderBy = p.orderBy()
	}
	p.limit(query)
	p.forClause(query, outermost)
	if at := p.peek().Start; p.d == TSQL && (p.strict || p.inView || p.depth > 0) && p.accept("OPTION") {
		p.skipParentheses()
		issue := model.DirtyReadHint.Issue("a level cannot have an OPTION clause").
			WithHint("Remove the clause. The statement runs inside another, where it is not allowed.")
		if !p.strict {
			issue = model.ParseError.Issue("OPTION can only end a statement").WithHint("Move the clause to the end of the statement.")
		}
		p.record(Fault{Span: p.since(at), Removable: true, Issue: issue})
	}
	query.Span = p.since(start)
	return query
}

// orderBranch parses the ORDER BY of a SELECT with TOP. Inside another query, T-SQL lets each branch of a set operation have its own.
func (p *parser) orderBranch(branch *Query) {
	isNested := p.depth > 0 || p.inView
	if p.d != TSQL || p.strict || !isNested || branch.Limit == nil || !p.is("ORDER") {
		return
	}
	branch.OrderBy = p.orderBy()
	branch.End = branch.OrderBy.End
}

func (p *parser) isSetOperator() bool { return p.is("UNION") || p.is("EXCEPT") || p.is("INTERSECT") }

func (p *parser) setOperation(first *Query) *Query {
	query := &Query{Branches: []*Query{first}, KeepsDuplicates: true}
	for p.isSetOperator() {
		isUnion := p.take().keyword == "UNION"
		all := p.accept("ALL")
		if !all && p.d == Postgres {
			p.accept("DISTINCT")
		}
		query.KeepsDuplicates = query.KeepsDuplicates && isUnion && all
		query.HasAll = query.HasAll || all
		enclosed := p.is("(")
		branch := p.branch(false)
		query.Branches, query.BodyEnd = append(query.Branches, branch), p.token(p.at-1).End
		if enclosed {
			continue
		}
		p.orderBranch(branch)
		if p.is("OFFSET") || p.is("FOR") {
			// The order before these is that of the whole query.
			query.OrderBy, branch.OrderBy, branch.End = branch.OrderBy, Order{}, query.BodyEnd
		} else {
			query.BodyEnd = p.token(p.at - 1).End
		}
	}
	return query
}

// with parses a WITH clause, or gives nil if none comes next.
func (p *parser) with() *With {
	if !p.is("WITH") {
		return nil
	}
	word := p.take()
	if p.strict {
		p.fail(word.Span, model.CTENotSupported.Issue("a level cannot have a WITH clause"))
	}
	declared := p.d != TSQL && p.accept("RECURSIVE")
	with := &With{Recursive: declared || p.d != Postgres, Entries: list(p, p.cte)}
	with.Span = p.since(word.Start)
	p.refuseOtherStatement()
	return with
}

func (p *parser) cte() *CTE {
	cte := &CTE{Name: p.name()}
	afterName := p.token(p.at - 1).End
	if p.is("(") {
		cte.Columns = enclosed(p, p.name)
	}
	p.expect("AS")
	if p.d != TSQL && !p.accept("MATERIALIZED") {
		p.accept("NOT", "MATERIALIZED")
	}
	p.open()
	cte.Head = p.since(afterName)
	p.refuseOtherStatement()
	cte.Query = p.query(false)
	p.close()
	return cte
}

// refuseOtherStatement fails if a statement that is not a query comes next, as it may in and after a WITH clause.
func (p *parser) refuseOtherStatement() {
	if t := p.peek(); statementWords[t.keyword] && t.keyword != "SELECT" && t.keyword != "VALUES" {
		p.fail(t.Span, model.NotASelect.Issue("the statement has %s, and a level is one SELECT", t.keyword))
	}
}

func (p *parser) branch(outermost bool) *Query {
	switch {
	case p.is("WITH") && p.strict:
		p.with()
	case p.is("(") && p.d != SQLite:
		p.open()
		query := p.query(outermost)
		p.close()
		return query
	case p.is("VALUES") && !outermost:
		return p.values()
	}
	return p.selectQuery()
}

func (p *parser) subquery() *Query {
	p.open()
	query := p.query(false)
	p.close()
	return query
}

// values reads VALUES as the union of its rows.
func (p *parser) values() *Query {
	start := p.take().Start
	rows := list(p, func() *Query {
		start := p.peek().Start
		items := enclosed(p, func() Item {
			at := p.peek().Start
			return Item{Expr: p.value(), Span: p.since(at)}
		})
		return &Query{Span: p.since(start), Select: &Select{Span: p.since(start), Items: items}}
	})
	return &Query{Span: p.since(start), Branches: rows, KeepsDuplicates: true, BodyEnd: p.token(p.at - 1).End}
}

func (p *parser) selectQuery() *Query {
	start := p.peek().Start
	// PostgreSQL needs no select list, which is of use only in EXISTS.
	bare := p.d == Postgres && !p.strict && p.at >= 2 && p.token(p.at-2).keyword == "EXISTS" && p.is("SELECT", "FROM")
	p.expect("SELECT")
	s := &Select{}
	query := &Query{Select: s}
	switch at := p.peek().Start; {
	case p.d == Postgres && p.accept("DISTINCT", "ON"):
		query.Limit = &Limit{DistinctOn: enclosed(p, p.value), Span: p.since(at)}
	case p.accept("DISTINCT"):
		s.Distinct = true
	default:
		p.accept("ALL")
	}
	if p.d == TSQL && p.is("TOP") {
		query.Limit = p.top()
	}
	if !bare {
		s.Items = list(p, p.item)
	}
	if len(s.Items) > MaxColumns {
		p.fail(s.Items[MaxColumns].Span, model.LimitExceeded.Issue("the statement selects more than %d columns", MaxColumns))
	}
	if p.is("INTO") {
		p.fail(p.peek().Span, model.NotASelect.Issue("SELECT with INTO writes a table"))
	}
	if p.accept("FROM") {
		s.From = p.from()
	}
	s.WhereSpan = At(p.token(p.at - 1).End)
	if p.accept("WHERE") {
		at := p.peek().Start
		s.Where = p.condition()
		s.WhereSpan = p.since(at)
	}
	if p.accept("GROUP") {
		p.expect("BY")
		s.GroupBy = list(p, p.grouping)
	}
	if p.accept("HAVING") {
		s.Having = p.condition()
	}
	if p.accept("WINDOW") {
		s.Windows = list(p, p.namedWindow)
	}
	s.Span = p.since(start)
	query.Span, query.BodyEnd = s.Span, s.End
	return query
}

func (p *parser) item() Item {
	start := p.peek().Start
	if qualifier, ok := p.star(); ok {
		return Item{Span: p.since(start), Qualifier: qualifier}
	}
	var item Item
	if p.d == TSQL && p.ahead(1).keyword == "=" && (p.isName() || p.peek().kind == str) {
		item.Alias = p.columnAlias()
		p.take()
		item.Expr = p.value()
	} else {
		item.Expr = p.value()
		if p.accept("AS") || p.isBareAlias() || p.peek().kind == str && p.d != Postgres {
			item.Alias = p.columnAlias()
		}
	}
	item.Span = p.since(start)
	return item
}

// star takes * or table.*, if that comes next.
func (p *parser) star() (qualifier []string, ok bool) {
	if p.accept("*") {
		return nil, true
	}
	for n := 1; n < 7 && p.ahead(n).keyword == "."; n += 2 {
		if p.ahead(n+1).keyword == "*" {
			qualifier = p.dottedName()
			p.expect(".")
			p.expect("*")
			return qualifier, true
		}
	}
	return nil, false
}

func (p *parser) columnAlias() string {
	if t := p.peek(); t.kind == str && p.d != Postgres && t.text != "" && !t.prefixed {
		return p.take().text
	}
	return p.label()
}

func (p *parser) grouping() Expr {
	start := p.peek().Start
	switch {
	case p.d == SQLite:
	case p.accept("(", ")"):
		return &Operation{Op: Rollup, Span: p.since(start)}
	case p.accept("GROUPING", "SETS"), p.ahead(1).keyword == "(" && p.acceptOne("ROLLUP", "CUBE"):
		return &Operation{Op: Rollup, Args: enclosed(p, p.groupingSet), Span: p.since(start)}
	}
	return p.value()
}

func (p *parser) groupingSet() Expr {
	if start := p.peek().Start; p.is("(") && !p.is("(", ")") {
		return &Operation{Op: Rollup, Args: enclosed(p, p.value), Span: p.since(start)}
	}
	return p.grouping()
}

// forClause reads PostgreSQL's row locks, and T-SQL's FOR XML and FOR JSON, by
// which a subquery gives one value.
func (p *parser) forClause(query *Query, outermost bool) {
	start := p.peek().Start
	switch {
	case p.d == Postgres && p.accept("FOR"):
		if !p.acceptOne("UPDATE", "SHARE") && !p.accept("NO", "KEY", "UPDATE") && !p.accept("KEY", "SHARE") {
			p.expected("UPDATE or SHARE")
		}
		if p.accept("OF") {
			list(p, p.dottedName)
		}
		_ = p.accept("NOWAIT") || p.accept("SKIP", "LOCKED")
		p.record(Fault{Span: p.since(start), Removable: true, Issue: model.DirtyReadHint.Issue("a level cannot lock rows")})
	case p.d == TSQL && p.accept("FOR"):
		p.expectOne("XML", "JSON")
		query.NestsTables = p.is("AUTO")
		list(p, p.serialization)
		query.Serialized = true
		if outermost {
			p.record(Fault{Span: p.since(start), Removable: true, Issue: model.NotASelect.Issue("a level gives rows, not XML or JSON").
				WithHint("Remove the FOR clause. The document is made from the rows.")})
		}
	}
}

func (p *parser) serialization() struct{} {
	p.expectOne("PATH", "AUTO", "RAW", "ROOT", "TYPE", "ELEMENTS", "INCLUDE_NULL_VALUES", "WITHOUT_ARRAY_WRAPPER")
	if p.is("(") && p.ahead(1).kind == str && p.ahead(2).keyword == ")" {
		p.at += 3
	}
	return struct{}{}
}

// skipParentheses skips a pair of parentheses and their content. It is used only in clauses that never reach a database.
func (p *parser) skipParentheses() {
	closer, found := p.closers[p.at]
	if !found {
		p.expect("(")
		p.at = len(p.tokens) - 1
		p.expected(")")
	}
	p.at = closer + 1
}
