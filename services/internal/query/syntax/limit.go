package syntax

func (p *parser) orderBy() Order {
	start := p.peek().Start
	p.expect("ORDER")
	p.expect("BY")
	terms := list(p, func() OrderTerm {
		term := OrderTerm{Expr: p.value()}
		term.Descending = p.is("DESC")
		p.acceptOne("ASC", "DESC")
		if p.d != TSQL && p.accept("NULLS") {
			term.Nulls = p.peek().keyword
			p.expectOne("FIRST", "LAST")
		}
		return term
	})
	return Order{Span: p.since(start), Terms: terms}
}

func (p *parser) top() *Limit {
	start := p.take().Start
	limit := &Limit{Counts: true}
	all := p.peek().text == "100" || p.is("(") && p.ahead(1).text == "100" && p.ahead(2).keyword == ")"
	switch {
	case p.peek().kind == number:
		limit.One = p.take().text == "1"
	case p.is("("):
		limit.Args = []Expr{p.asValue(p.parenthesized())}
		limit.One = isOne(limit.Args[0])
	default:
		p.expected("a number of rows")
	}
	percent := p.accept("PERCENT")
	limit.Counts = !percent || !all
	limit.WithTies = p.accept("WITH", "TIES")
	limit.First = limit.One && !percent && limit.WithTies
	limit.One = limit.One && !percent && !limit.WithTies
	limit.Span = p.since(start)
	return limit
}

func isOne(e Expr) bool {
	literal, ok := e.(*Literal)
	return ok && literal.Text == "1"
}

// limit parses LIMIT, OFFSET and FETCH, and merges them with the limit that the query already has.
func (p *parser) limit(query *Query) {
	start := p.peek().Start
	limit := &Limit{Counts: p.strict}
	limited := p.limitClause(limit)
	switch p.d {
	case SQLite:
		if limited && p.accept("OFFSET") {
			p.offset(limit)
		} else if limited && p.accept(",") {
			limit.One = isOne(p.rowCount(limit))
		}
	case TSQL:
		if query.OrderBy.Terms != nil && p.accept("OFFSET") {
			p.offset(limit)
			p.expectOne("ROWS", "ROW")
			p.fetch(limit)
		}
	default:
		if p.accept("OFFSET") {
			p.offset(limit)
			p.acceptOne("ROWS", "ROW")
		}
		if !limited && !p.limitClause(limit) {
			p.fetch(limit)
		}
	}
	if p.peek().Start == start {
		return
	}
	limit.Span = p.since(start)
	if first := query.Limit; first != nil {
		limit.Args = append(first.Args, limit.Args...)
		limit.DistinctOn = first.DistinctOn
		limit.Counts = limit.Counts || first.Counts
		limit.WithTies = false
	}
	query.Limit = limit
}

func (p *parser) limitClause(limit *Limit) bool {
	if p.d == TSQL || !p.accept("LIMIT") {
		return false
	}
	if p.d != SQLite && p.accept("ALL") {
		return true
	}
	first, negative := p.at, p.is("-") && p.ahead(1).text == "1"
	limit.One = isOne(p.rowCount(limit))
	if p.d == SQLite && !p.strict && negative && p.at == first+2 {
		limit.Counts = false // LIMIT -1 is SQLite's LIMIT ALL.
	}
	return true
}

func (p *parser) rowCount(limit *Limit) Expr {
	count := p.value()
	limit.Args = append(limit.Args, count)
	limit.Counts = true
	return count
}

// offset parses the number of rows to skip. People write OFFSET 0 to be allowed an ORDER BY, or to steer a planner.
func (p *parser) offset(limit *Limit) {
	counts := limit.Counts
	if literal, ok := p.rowCount(limit).(*Literal); ok && literal.Text == "0" {
		limit.Counts = counts
	}
}

func (p *parser) fetch(limit *Limit) {
	if !p.accept("FETCH") {
		return
	}
	p.expectOne("FIRST", "NEXT")
	limit.One, limit.Counts = true, true
	if p.d == TSQL || !p.is("ROW") && !p.is("ROWS") {
		limit.One = isOne(p.rowCount(limit))
	}
	p.expectOne("ROWS", "ROW")
	// WITH TIES makes the limit deterministic only without an OFFSET, which can still split rows that tie at the start.
	if p.d == Postgres && p.accept("WITH", "TIES") {
		limit.WithTies = len(limit.Args) < 2
		limit.One = false
		return
	}
	p.expect("ONLY")
}
