package syntax

// special parses the forms that have a grammar of their own, or gives nil.
func (p *parser) special() Expr {
	t := p.peek()
	if p.d == Postgres {
		if e := p.postgresForm(); e != nil {
			return e
		}
	}
	if p.ahead(1).keyword != "(" {
		return nil
	}
	e := &Operation{Op: Transform}
	switch keyword := t.keyword; {
	case keyword == "CAST", keyword == "TRY_CAST" && p.d == TSQL:
		p.enterCall()
		e.Op, e.Args = Cast, []Expr{p.value()}
		p.expect("AS")
		e.Type = p.typeName()
	case (keyword == "PARSE" || keyword == "TRY_PARSE") && p.d == TSQL && !p.strict:
		p.enterCall()
		e.Args = []Expr{p.value()}
		p.expect("AS")
		p.typeName()
		if p.accept("USING") {
			e.Args = append(e.Args, p.value())
		}
	case (keyword == "CONVERT" || keyword == "TRY_CONVERT") && p.d == TSQL:
		p.enterCall()
		e.Op, e.Type = Cast, p.typeName()
		p.expect(",")
		e.Args = []Expr{p.value()}
		if p.accept(",") {
			e.Args = append(e.Args, p.value())
		}
	case keyword == "IIF" && p.d == TSQL:
		p.enterCall()
		e.Args = []Expr{p.when()}
		for range 2 {
			p.expect(",")
			e.Args = append(e.Args, p.value())
		}
		e.Op, e.Results = Case, e.Args[1:]
	case keyword == "EXTRACT" && p.d == Postgres:
		p.enterCall()
		if p.peek().kind == str {
			p.take()
		} else {
			p.anyName()
		}
		p.expect("FROM")
		e.Args = []Expr{p.value()}
	case keyword == "TRIM" && p.d != SQLite:
		p.enterCall()
		p.acceptOne("LEADING", "TRAILING", "BOTH")
		_ = p.d == Postgres && p.accept("FROM")
		e.Args = p.wordedArguments()
	case (keyword == "POSITION" || keyword == "SUBSTRING" || keyword == "OVERLAY") && p.d == Postgres:
		p.enterCall()
		e.Args = p.wordedArguments()
	default:
		return nil
	}
	p.close()
	e.Span = p.since(t.Start)
	return e
}

func (p *parser) enterCall() {
	p.take()
	p.open()
}

// wordedArguments parses arguments that are separated by keywords, as in SUBSTRING(a FROM 1 FOR 2).
func (p *parser) wordedArguments() []Expr {
	args := []Expr{p.operand()}
	for p.accept("FROM") || p.d == Postgres && p.acceptOne(",", "FOR", "IN", "PLACING") {
		args = append(args, p.operand())
	}
	return args
}

// postgresForm parses arrays, rows and typed literals, or gives nil.
func (p *parser) postgresForm() Expr {
	t := p.peek()
	switch {
	case p.is("ARRAY", "(") && p.accept("ARRAY"):
		return &Subquery{Kind: Array, Query: p.subquery(), Span: p.since(t.Start)}
	case p.accept("ARRAY"):
		return p.array()
	case p.is("ROW", "(") && p.accept("ROW"):
		return &Operation{Op: Row, Args: enclosed(p, p.value), Span: p.since(t.Start)}
	case p.isName() && (p.ahead(1).kind == str || p.is("DOUBLE", "PRECISION") || p.isZonedType()):
		e := &Operation{Op: Cast, Type: p.typeName()}
		if p.peek().kind != str {
			p.expected("a string")
		}
		e.Args = []Expr{p.primary()}
		if e.Type == "INTERVAL" {
			p.intervalFields()
		}
		e.Span = p.since(t.Start)
		return e
	}
	return nil
}

func (p *parser) isZonedType() bool {
	return (p.is("TIMESTAMP") || p.is("TIME")) && p.ahead(2).keyword == "TIME" && p.ahead(3).keyword == "ZONE" &&
		p.ahead(1).keyword != "AT"
}

func (p *parser) intervalFields() {
	fields := []string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}
	if p.acceptOne(fields...) && p.accept("TO") {
		p.expectOne(fields...)
	}
}

func (p *parser) array() Expr {
	start := p.peek().Start
	p.expect("[")
	p.descend()
	var elements []Expr
	switch {
	case p.is("["):
		elements = list(p, p.array)
	case !p.is("]"):
		elements = list(p, p.value)
	}
	p.expect("]")
	p.depth--
	return p.operation(start, Value, elements...)
}

// typeName parses a type, and gives its first word in upper case.
func (p *parser) typeName() string {
	name := "DOUBLE"
	if !p.accept("DOUBLE", "PRECISION") {
		parts := p.dottedName()
		name = Upper(parts[len(parts)-1])
	}
	p.accept("VARYING")
	for p.d == SQLite && p.isName() {
		name += " " + Upper(p.name())
	}
	if p.is("(") {
		enclosed(p, func() *token {
			if p.peek().kind != number && (p.d != TSQL || !p.is("MAX")) {
				p.expected("a length")
			}
			return p.take()
		})
	}
	if p.d == Postgres {
		_ = p.accept("WITH", "TIME", "ZONE") || p.accept("WITHOUT", "TIME", "ZONE")
		if name == "INTERVAL" {
			p.intervalFields()
		}
		for p.accept("[", "]") {
		}
	}
	return name
}

// datePartFunctions are the T-SQL functions whose first argument is a word such as year, and not a column.
var datePartFunctions = words(`DATEADD DATEDIFF DATEDIFF_BIG DATENAME DATEPART DATETRUNC DATE_BUCKET`)

// arguments parses a call as far as its closing parenthesis.
func (p *parser) arguments(start int, name []string) *Call {
	call := &Call{Name: name}
	p.open()
	switch {
	case p.is(")"):
	case p.accept("*"):
		call.Star = true
	default:
		if p.d == TSQL && len(name) == 1 && datePartFunctions[Upper(name[0])] {
			p.name()
			p.expect(",")
		} else {
			call.Distinct = p.is("DISTINCT")
			p.acceptOne("DISTINCT", "ALL")
		}
		p.argumentList(call)
	}
	call.Close = p.peek().Start
	p.close()
	call.Span = p.since(start)
	return call
}

// jsonConstructors are the functions that take key: value pairs, or say what becomes of NULL.
var jsonConstructors = words(`JSON_OBJECT JSON_ARRAY`)

func (p *parser) argumentList(call *Call) {
	buildsJSON := p.d != SQLite && !p.strict && jsonConstructors[Upper(call.Name[0])]
	for more := true; more; more = p.accept(",") || buildsJSON && p.acceptOne(":", "VALUE") {
		if p.d == Postgres && p.ahead(1).keyword == "=>" {
			p.name()
			p.take()
		}
		_ = p.d == Postgres && !p.strict && p.accept("VARIADIC")
		call.Args = append(call.Args, p.value())
	}
	if buildsJSON && !p.accept("NULL", "ON", "NULL") {
		p.accept("ABSENT", "ON", "NULL")
	}
	if p.d != TSQL && p.is("ORDER") {
		call.OrderBy = p.orderBy()
	}
}

func (p *parser) call(start int, name []string) *Call {
	call := p.arguments(start, name)
	if p.d != SQLite && call.OrderBy.Terms == nil && p.accept("WITHIN", "GROUP") {
		p.open()
		call.OrderBy = p.orderBy()
		p.close()
	}
	if p.d != TSQL && p.is("FILTER", "(") {
		p.enterCall()
		p.expect("WHERE")
		call.Filter = p.when()
		p.close()
	}
	_ = p.d == TSQL && (p.accept("IGNORE", "NULLS") || p.accept("RESPECT", "NULLS"))
	if p.accept("OVER") {
		if p.is("(") {
			call.Over = p.window()
		} else {
			call.Over = &Window{Span: p.peek().Span, Base: p.name()}
		}
	}
	call.Span = p.since(start)
	return call
}
