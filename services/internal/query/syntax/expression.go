package syntax

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// The grammar has five precedence levels: OR, AND, NOT, tests, and all other operators. The databases differ in the
// precedence within the last two levels, so the analysis must not depend on it. A chain of operators is one operation on all
// its operands, and nothing is assumed of a test that follows another without parentheses.

func (p *parser) condition() Expr { return p.asCondition(p.expression()) }

func (p *parser) value() Expr {
	if p.d.truthIsValue {
		return p.expression()
	}
	return p.asValue(p.chain())
}

func isCondition(e Expr) bool {
	switch e := e.(type) {
	case *Operation:
		return e.Op >= Test
	case *Subquery:
		return e.Kind != Scalar && e.Kind != Array
	}
	return false
}

func (p *parser) asCondition(e Expr) Expr {
	if !p.d.truthIsValue && !isCondition(e) {
		p.expected("a comparison")
	}
	return e
}

func (p *parser) asValue(e Expr) Expr {
	if !p.d.truthIsValue && isCondition(e) {
		p.fail(Span{e.Pos(), e.Pos()}, model.ParseError.Issue("a condition cannot stand for a value").
			WithHint("Write CASE WHEN … THEN 1 ELSE 0 END."))
	}
	return e
}

func (p *parser) operation(start int, op Op, args ...Expr) Expr {
	return &Operation{Span: p.since(start), Op: op, Args: args}
}

func (p *parser) expression() Expr { return p.connected("OR", Or, p.conjunction) }

func (p *parser) conjunction() Expr { return p.connected("AND", And, p.negation) }

func (p *parser) connected(keyword string, op Op, operand func() Expr) Expr {
	start := p.peek().Start
	first := operand()
	if !p.is(keyword) {
		return first
	}
	args := []Expr{p.asCondition(first)}
	for p.accept(keyword) {
		args = append(args, p.asCondition(operand()))
	}
	return p.operation(start, op, args...)
}

func (p *parser) negation() Expr {
	start := p.peek().Start
	if !p.accept("NOT") {
		return p.tests()
	}
	p.descend()
	operand := p.asCondition(p.negation())
	p.depth--
	return p.operation(start, Not, operand)
}

// tests parses an operand and the tests applied to it. Each after the first counts as nesting.
func (p *parser) tests() Expr {
	start, depth := p.peek().Start, p.depth
	e := p.chain()
	for first := true; ; first = false {
		test := p.test(start, e)
		if test == nil {
			p.depth = depth
			return e
		}
		p.asValue(e)
		if e = test; first {
			continue
		}
		p.descend()
		if !p.strict {
			obscure(test)
		}
	}
}

// obscure turns a test into one of no particular kind. In a = b IN (…), for example, a database may test b and not a = b.
func obscure(test Expr) {
	switch test := test.(type) {
	case *Subquery:
		test.Kind = Quantified
	case *Operation:
		if test.Op == Not {
			obscure(test.Args[0])
		}
		test.Op = Test
	}
}

func (p *parser) operand() Expr { return p.asValue(p.chain()) }

// test parses one test of left, such as a comparison or IS NULL. It gives nil if no test comes next.
func (p *parser) test(start int, left Expr) Expr {
	switch {
	case p.d.comparisons[p.peek().keyword]:
		return p.comparison(start, left)
	case p.accept("IS", "NOT", "NULL"), p.d != TSQL && p.accept("NOTNULL"), p.d == SQLite && p.accept("NOT", "NULL"):
		return p.operation(start, IsNotNull, left)
	case p.d != TSQL && p.accept("ISNULL"):
		return p.operation(start, Test, left)
	case p.accept("IS"):
		return p.isTest(start, left)
	case p.d == Postgres && !p.strict && p.accept("OVERLAPS"):
		right := p.operand()
		return p.operation(start, Test, left, right)
	}
	after := p.ahead(1).keyword
	if p.is("NOT") && (after == "IN" || after == "BETWEEN" || p.d.patterns[after]) {
		p.take()
		test := p.negatable(start, left)
		return p.operation(start, Not, test)
	}
	return p.negatable(start, left)
}

func (p *parser) comparison(start int, left Expr) Expr {
	operator := p.take().keyword
	equal := operator == "=" || operator == "=="
	if !p.isQuantifier() {
		right := p.operand()
		if equal {
			return p.operation(start, Equal, left, right)
		}
		return &Operation{Span: p.since(start), Op: Compare, Args: []Expr{left, right}, Operators: []string{operator}}
	}
	all := p.take().keyword == "ALL"
	if p.d == Postgres && !p.opensQuery(p.at) {
		array := p.parenthesized()
		if rows, ok := array.(*Subquery); ok && rows.Kind == Array && equal && !all && !p.strict {
			return &Subquery{Kind: In, Left: left, Query: rows.Query, Span: p.since(start)}
		}
		if equal && !all {
			return p.operation(start, InArray, left, array)
		}
		return p.operation(start, Test, left, array)
	}
	subquery := &Subquery{Kind: In, Left: left, Query: p.subquery(), Span: p.since(start)}
	switch {
	case all && (operator == "<>" || operator == "!="):
		return p.operation(start, Not, subquery)
	case all || !equal:
		subquery.Kind = Quantified
	}
	return subquery
}

func (p *parser) isQuantifier() bool {
	return p.d != SQLite && (p.is("ANY", "(") || p.is("SOME", "(") || p.is("ALL", "("))
}

func (p *parser) isTest(start int, left Expr) Expr {
	negated := p.accept("NOT")
	distinct := p.accept("DISTINCT", "FROM")
	switch {
	case distinct, p.d == SQLite:
		right := p.operand()
		if negated == distinct {
			return p.operation(start, NotDistinct, left, right)
		}
		return p.operation(start, Test, left, right)
	case p.d == Postgres:
		p.expectOne("NULL", "TRUE", "FALSE", "UNKNOWN")
	default:
		p.expect("NULL")
	}
	return p.operation(start, Test, left)
}

// negatable parses the tests that may have NOT before their keyword.
func (p *parser) negatable(start int, left Expr) Expr {
	args := []Expr{left}
	var op Op
	switch {
	case p.accept("IN"):
		op = InList
		if p.opensQuery(p.at) {
			return &Subquery{Kind: In, Left: left, Query: p.subquery(), Span: p.since(start)}
		}
		if p.d != SQLite || !p.accept("(", ")") {
			args = append(args, enclosed(p, p.value)...)
		}
	case p.accept("BETWEEN"):
		op = Between
		_ = p.d == Postgres && p.accept("SYMMETRIC")
		args = append(args, p.operand())
		p.expect("AND")
		args = append(args, p.operand())
	case p.d.patterns[p.peek().keyword]:
		op = Like
		if p.take().keyword == "SIMILAR" {
			p.expect("TO")
		}
		if p.d == Postgres && p.isQuantifier() {
			op = Test
			p.take()
		}
		args = append(args, p.operand())
		if p.accept("ESCAPE") {
			args = append(args, p.operand())
		}
	default:
		return nil
	}
	return p.operation(start, op, args...)
}

// chain parses operands joined by infix operators.
func (p *parser) chain() Expr {
	start := p.peek().Start
	first := p.unary()
	if !p.d.infix[p.peek().keyword] && !p.isQualifiedOperator() {
		return first
	}
	chain := &Operation{Op: Transform, Args: []Expr{p.asValue(first)}}
	for p.d.infix[p.peek().keyword] || p.isQualifiedOperator() {
		if p.acceptQualifiedOperator() {
			chain.Op = Value // Nothing is known of what it makes of NULL.
		} else {
			chain.Operators = append(chain.Operators, p.take().keyword)
		}
		chain.Args = append(chain.Args, p.asValue(p.unary()))
	}
	chain.Span = p.since(start)
	return chain
}

// isQualifiedOperator reports whether PostgreSQL's OPERATOR(schema.op) comes next.
func (p *parser) isQualifiedOperator() bool {
	return p.d == Postgres && !p.strict && p.is("OPERATOR", "(")
}

func (p *parser) acceptQualifiedOperator() bool {
	if !p.isQualifiedOperator() {
		return false
	}
	p.enterCall()
	if p.isName() {
		p.name()
		p.expect(".")
	}
	if t := p.peek(); t.kind != sign || strings.Trim(t.text, signs) != "" {
		p.expected("an operator")
	}
	p.take()
	p.close()
	return true
}

func (p *parser) unary() Expr {
	start, op := p.peek().Start, Transform
	switch {
	case p.acceptQualifiedOperator():
		op = Value
	case p.d.prefix[p.peek().keyword]:
		p.take()
	default:
		return p.suffixed()
	}
	p.descend()
	operand := p.asValue(p.unary())
	p.depth--
	return p.operation(start, op, operand)
}

// suffixed parses a primary and its suffixes, each of which counts as nesting.
func (p *parser) suffixed() Expr {
	start, depth := p.peek().Start, p.depth
	e := p.primary()
	for {
		at := p.peek().Start
		switch {
		case p.accept("COLLATE"):
			p.descend()
			p.dottedName()
			e = p.operation(start, Collate, p.asValue(e))
		case p.accept("::"):
			p.descend()
			e = &Operation{Op: Cast, Args: []Expr{e}, Type: p.typeName(), Span: p.since(start)}
		case p.d != SQLite && p.accept("AT", "TIME", "ZONE"):
			p.descend()
			if p.d == TSQL && p.strict {
				p.refuse(p.since(at), model.NonDeterministicQuery.Issue("SQL Server does not count AT TIME ZONE as deterministic").
					WithHint("Select the value as it is, or use SWITCHOFFSET or TODATETIMEOFFSET."))
			}
			zone := p.primary()
			e = p.operation(start, Transform, e, zone)
		case p.accept("["):
			p.descend()
			args := append([]Expr{e}, p.subscripts()...)
			e = p.operation(start, Transform, args...)
		case p.isFieldSelection():
			p.descend()
			p.take()
			field := p.peek().Span
			e = &Operation{Op: Field, Args: []Expr{e}, Field: &Column{Span: field, Name: p.anyName()}, Span: p.since(start)}
		case p.isXMLValue(e):
			p.at += 7
			e = p.operation(start, Value, e)
		default:
			p.depth = depth
			return e
		}
	}
}

// isFieldSelection reports whether PostgreSQL's .field follows a value in parentheses.
func (p *parser) isFieldSelection() bool {
	return p.d == Postgres && !p.strict && p.is(".") && p.token(p.at-1).keyword == ")"
}

// isXMLValue reports whether .value('path', 'type') follows a T-SQL subquery.
func (p *parser) isXMLValue(e Expr) bool {
	subquery, ok := e.(*Subquery)
	return ok && subquery.Kind == Scalar && p.d == TSQL && p.is(".", "VALUE", "(") &&
		p.ahead(3).kind == str && p.ahead(4).keyword == "," && p.ahead(5).kind == str && p.ahead(6).keyword == ")"
}

func (p *parser) subscripts() []Expr {
	var bounds []Expr
	if !p.is(":") {
		bounds = append(bounds, p.value())
	}
	if p.accept(":") && !p.is("]") {
		bounds = append(bounds, p.value())
	}
	p.expect("]")
	return bounds
}

var clockWords = words(`CURRENT_DATE CURRENT_TIMESTAMP LOCALTIMESTAMP`)

func (p *parser) primary() Expr {
	t := p.peek()
	switch {
	case t.kind == str, t.kind == number, p.is("NULL"), p.d != TSQL && (p.is("TRUE") || p.is("FALSE")):
		return &Literal{Span: p.take().Span, Text: t.text, IsString: t.kind == str}
	case p.is("("):
		return p.parenthesized()
	case p.is("CASE"):
		return p.caseExpression()
	case p.is("EXISTS", "(") && p.accept("EXISTS"):
		return &Subquery{Kind: Exists, Query: p.subquery(), Span: p.since(t.Start)}
	case p.d.sessionValues[t.keyword] && clockWords[t.keyword] && !p.strict && p.ahead(1).keyword != "(":
		return &Clock{Span: p.take().Span, Word: t.keyword}
	case p.d.sessionValues[t.keyword], t.kind == variable && strings.HasPrefix(t.text, "@@"):
		issue := model.NonDeterministicQuery.Issue("%s depends on the time or the session", Excerpt(Upper(t.text)))
		if clockWords[t.keyword] && !p.strict {
			issue = issue.WithHint("Write %s without parentheses after it.", t.keyword)
		}
		if (t.keyword == "CURRENT_TIME" || t.keyword == "LOCALTIME") && !p.strict {
			timeOfDay := "CAST(CURRENT_TIMESTAMP AS time)"
			if p.d == SQLite {
				timeOfDay = "time('now')"
			}
			issue = issue.WithHint("Write %s in its place, and use it only in a comparison with a column.", timeOfDay)
		}
		p.refuse(p.take().Span, issue)
		if p.d == Postgres && p.is("(") {
			p.skipParentheses()
		}
		return &Literal{Span: t.Span}
	case p.d == TSQL && p.is("NEXT", "VALUE", "FOR"):
		p.fail(t.Span, model.NonDeterministicQuery.Issue("NEXT VALUE FOR advances a sequence"))
	}
	if special := p.special(); special != nil {
		return special
	}
	if p.d.callable[t.keyword] && p.ahead(1).keyword == "(" {
		return p.call(t.Start, []string{p.take().text})
	}
	if !p.isName() {
		p.expected("a column or a value")
	}
	if t.mayBeString && p.ahead(1).keyword != "." && p.ahead(1).keyword != "(" {
		return &Column{Span: p.take().Span, Name: t.text, MayBeString: true}
	}
	name := p.dottedName()
	if p.is("(") {
		return p.call(t.Start, name)
	}
	if p.d == Postgres && !p.strict && p.accept(".", "*") {
		return &WholeRow{Span: p.since(t.Start), Qualifier: name}
	}
	return &Column{Span: p.since(t.Start), Qualifier: name[:len(name)-1], Name: name[len(name)-1]}
}

func (p *parser) parenthesized() Expr {
	start := p.peek().Start
	if p.opensQuery(p.at) {
		return &Subquery{Query: p.subquery(), Span: p.since(start)}
	}
	p.open()
	args := []Expr{p.expression()}
	for p.d != TSQL && p.accept(",") {
		args = append(args, p.expression())
	}
	p.close()
	if len(args) == 1 {
		return args[0]
	}
	return p.operation(start, Row, args...)
}

func (p *parser) caseExpression() Expr {
	start := p.take().Start
	p.descend()
	var args, results []Expr
	searched := p.is("WHEN")
	if !searched {
		args = append(args, p.value())
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		if searched {
			args = append(args, p.when())
		} else {
			args = append(args, p.value())
		}
		p.expect("THEN")
		args = append(args, p.value())
		results = append(results, args[len(args)-1])
	}
	if p.accept("ELSE") {
		args = append(args, p.value())
		results = append(results, args[len(args)-1])
	}
	p.expect("END")
	p.depth--
	return &Operation{Span: p.since(start), Op: Case, Args: args, Results: results}
}

func (p *parser) when() Expr {
	start := p.peek().Start
	condition := p.condition()
	return p.operation(start, When, condition)
}
