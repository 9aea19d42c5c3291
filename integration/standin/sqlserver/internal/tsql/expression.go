package tsql

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// Conditions and scalars share one grammar, since a parenthesis can open
// either; each operator then checks that its operands are of the right sort.

func node(op Op, text string, args ...*Expr) *Expr { return &Expr{Op: op, Text: text, Args: args} }

func (p *parser) condition() *Expr { return p.wantCondition(p.or()) }

func (p *parser) scalar() *Expr { return p.wantScalar(p.sum()) }

func (p *parser) wantCondition(e *Expr) *Expr {
	if e.Op < Compare {
		panic(value.Errorf(4145, "An expression of non-boolean type specified in a context where a condition is expected, near '%s'.",
			p.peek().text))
	}
	return e
}

func (p *parser) wantScalar(e *Expr) *Expr {
	if e.Op >= Compare {
		panic(p.unexpected())
	}
	return e
}

func (p *parser) or() *Expr { return p.chain(Or, "OR", p.and) }

func (p *parser) and() *Expr { return p.chain(And, "AND", p.not) }

func (p *parser) chain(op Op, keyword string, operand func() *Expr) *Expr {
	e := operand()
	if !p.at(keyword) {
		return e
	}
	e = node(op, "", p.wantCondition(e))
	for p.accept(keyword) {
		e.Args = append(e.Args, p.wantCondition(operand()))
	}
	return e
}

func (p *parser) not() *Expr {
	defer p.nest()()
	if p.accept("NOT") {
		return node(Not, "", p.wantCondition(p.not()))
	}
	if p.accept("EXISTS") {
		return &Expr{Op: Exists, Query: enclosed(p, p.subquery)}
	}
	return p.predicate(p.sum())
}

var comparisons = map[string]string{"=": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", "!>": "<=", ">": ">", ">=": ">=", "!<": ">="}

func (p *parser) predicate(left *Expr) *Expr {
	if left.Op >= Compare {
		return left
	}
	if op, ok := comparisons[p.peek().key]; ok {
		p.pos++
		if quantifier := p.acceptAny("ALL", "ANY", "SOME"); quantifier != "" {
			return p.quantified(left, op, quantifier)
		}
		return node(Compare, op, left, p.scalar())
	}
	var e *Expr
	is := p.accept("IS")
	negated := p.accept("NOT")
	switch {
	case is && p.accept("DISTINCT", "FROM"):
		e = node(Compare, "IS DISTINCT FROM", left, p.scalar())
	case is:
		p.expect("NULL")
		e = node(IsNull, "", left)
	case p.accept("BETWEEN"):
		low := p.scalar()
		p.expect("AND")
		e = node(And, "", node(Compare, ">=", left, low), node(Compare, "<=", left, p.scalar()))
	case p.accept("LIKE"):
		e = node(Like, "", left, p.scalar())
		if p.accept("ESCAPE") {
			e.Args = append(e.Args, p.scalar())
		}
	case p.accept("IN"):
		e = node(In, "", left)
		if p.at("(", "SELECT") {
			e.Query = enclosed(p, p.subquery)
		} else {
			e.Args = append(e.Args, enclosedList(p, p.scalar)...)
		}
	case negated:
		panic(p.unexpected())
	default:
		return left
	}
	if negated {
		return node(Not, "", e)
	}
	return e
}

var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

// quantified parses the subquery of a comparison. It holds for all rows if its opposite holds for none.
func (p *parser) quantified(left *Expr, op, quantifier string) *Expr {
	e := &Expr{Op: Any, Text: op, Args: []*Expr{left}, Query: enclosed(p, p.subquery)}
	if quantifier != "ALL" {
		return e
	}
	e.Text = opposites[op]
	return node(Not, "", e)
}

func (p *parser) sum() *Expr { return p.operators(p.product, "+", "-", "&", "|", "^") }

func (p *parser) product() *Expr { return p.operators(p.unary, "*", "/", "%") }

func (p *parser) operators(operand func() *Expr, symbols ...string) *Expr {
	e := operand()
	for op := p.acceptAny(symbols...); op != ""; op = p.acceptAny(symbols...) {
		e = node(Arithmetic, op, p.wantScalar(e), p.wantScalar(operand()))
	}
	return e
}

func (p *parser) unary() *Expr {
	defer p.nest()()
	if op := p.acceptAny("-", "+", "~"); op != "" {
		return node(Arithmetic, op, p.wantScalar(p.unary()))
	}
	e := p.primary()
	for !p.at(".", "*") && p.accept(".") {
		e = p.member(p.wantScalar(e), p.identifier())
	}
	if p.accept("COLLATE") {
		e = node(Collate, p.take(tokenWord), p.wantScalar(e))
	}
	for p.accept("AT", "TIME", "ZONE") {
		e = &Expr{Op: Call, Name: Name{"AT TIME ZONE"}, Args: []*Expr{p.wantScalar(e), p.wantScalar(p.primary())}}
	}
	return e
}

func (p *parser) primary() *Expr {
	switch t := p.peek(); t.kind {
	case tokenNumber, tokenString, tokenUnicode, tokenBinary:
		return literal(p.next())
	case tokenVariable:
		return node(Variable, p.next().text)
	}
	switch key := p.peek().key; key {
	case "NULL":
		p.pos++
		return &Expr{Op: Literal}
	case "(":
		if p.at("(", "SELECT") {
			return &Expr{Op: Subquery, Query: enclosed(p, p.subquery)}
		}
		return enclosed(p, func() *Expr {
			e := p.or()
			if p.at(",") {
				p.wantCondition(e)
			}
			return e
		})
	case "CASE":
		return p.caseExpr()
	case "CAST", "TRY_CAST", "CONVERT", "TRY_CONVERT":
		if p.accept(key, "(") {
			return p.cast(key)
		}
	case "IIF":
		if p.accept(key, "(") {
			e := node(Case, "", p.condition())
			for range 2 {
				p.expect(",")
				e.Args = append(e.Args, p.scalar())
			}
			p.expect(")")
			return e
		}
	case "CURRENT_TIMESTAMP", "CURRENT_USER", "SESSION_USER", "SYSTEM_USER", "USER":
		return &Expr{Op: Call, Name: Name{p.next().key}}
	case "LEFT", "RIGHT", "COALESCE", "NULLIF":
		return p.call(Name{p.next().key})
	}
	if p.ahead(1).key == "::" {
		e := &Expr{Op: Static, Type: p.dataType(0)}
		p.expect("::")
		e.Text = p.identifier()
		e.Args = p.arguments()
		return e
	}
	name := p.name()
	if last := len(name) - 1; last > 0 && (members[name[last]] || name[last] == "value" && p.at("(")) {
		return p.member(&Expr{Op: Column, Name: name[:last]}, name[last])
	}
	if p.at("(") && p.ahead(1).key != "SELECT" || p.at("(") && len(name) == 1 {
		return p.call(name)
	}
	return &Expr{Op: Column, Name: name}
}

// members are the names that, at the end of a dotted name, belong to a column's CLR type.
var members = wordSet("ToString GetLevel AsTextZM STAsText STSrid")

func (p *parser) member(of *Expr, name string) *Expr {
	if !p.at("(") {
		return node(Member, name, of)
	}
	return node(Member, name+"()", append([]*Expr{of}, p.arguments()...)...)
}

func (p *parser) arguments() []*Expr {
	if p.accept("(", ")") {
		return nil
	}
	return enclosedList(p, p.scalar)
}

func literal(t token) *Expr {
	e := &Expr{Op: Literal, Value: value.FromString(t.text)}
	switch {
	case t.kind == tokenUnicode:
		e.Type = value.Sized(value.NVarChar, max(1, value.Units(t.text)))
	case t.kind == tokenString:
		e.Type = value.Sized(value.VarChar, max(1, value.Units(t.text)))
		e.Value = value.Coerce(value.Sized(value.NVarChar, value.Max), e.Type)(e.Value)
	case t.kind == tokenBinary:
		b, _ := hex.DecodeString("0"[:len(t.text)%2] + t.text)
		e.Type, e.Value = value.Sized(value.VarBinary, max(1, len(b))), value.FromString(string(b))
	case t.text[0] == '$':
		e.Type = value.Of(value.Money)
		e.Value = value.Coerce(value.Sized(value.VarChar, value.Max), e.Type)(e.Value)
	case strings.ContainsAny(t.text, "eE"):
		f, err := strconv.ParseFloat(t.text, 64)
		if err != nil {
			panic(value.Errorf(168, "The floating point value '%s' is out of the range of computer representation (8 bytes).", t.text))
		}
		e.Type, e.Value = value.Of(value.Float), value.FromFloat(f)
	default:
		v, scale, ok := value.ParseExact(t.text)
		digits := max(1, len(strings.Replace(strings.TrimLeft(t.text, "0"), ".", "", 1)))
		if !ok || digits > 38 {
			panic(value.Errorf(1007, "The number '%s' is out of the range for numeric representation (maximum precision 38).", t.text))
		}
		e.Value = v
		e.Type = value.Type{Kind: value.Numeric, Precision: digits, Scale: scale}
		if !strings.Contains(t.text, ".") && v.S == "" && v.N <= math.MaxInt32 {
			e.Type = value.Of(value.Int)
		}
	}
	return e
}

func (p *parser) caseExpr() *Expr {
	p.expect("CASE")
	var operand *Expr
	if !p.at("WHEN") {
		operand = p.scalar()
	}
	e := node(Case, "")
	for len(e.Args) == 0 || p.at("WHEN") {
		p.expect("WHEN")
		if operand != nil {
			e.Args = append(e.Args, node(Compare, "=", operand, p.scalar()))
		} else {
			e.Args = append(e.Args, p.condition())
		}
		p.expect("THEN")
		e.Args = append(e.Args, p.scalar())
	}
	otherwise := &Expr{Op: Literal}
	if p.accept("ELSE") {
		otherwise = p.scalar()
	}
	p.expect("END")
	e.Args = append(e.Args, otherwise)
	return e
}

func (p *parser) cast(keyword string) *Expr {
	const defaultLength = 30
	e := node(Cast, "")
	if strings.HasPrefix(keyword, "TRY_") {
		e.Text = "TRY"
	}
	if strings.HasSuffix(keyword, "CAST") {
		e.Args = []*Expr{p.scalar()}
		p.expect("AS")
		e.Type = p.dataType(defaultLength)
	} else {
		e.Type = p.dataType(defaultLength)
		p.expect(",")
		e.Args = []*Expr{p.scalar()}
		if p.accept(",") {
			e.Args = append(e.Args, p.scalar())
		}
	}
	p.expect(")")
	return e
}

var takesDatePart = wordSet("DATEADD DATEDIFF DATEDIFF_BIG DATEPART DATENAME")

func (p *parser) call(name Name) *Expr {
	e := &Expr{Op: Call, Name: name}
	p.expect("(")
	if len(name) == 1 && takesDatePart[strings.ToUpper(name[0])] {
		e.Text = p.word()
		p.expect(",")
	}
	e.Distinct = p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
	if p.accept("*") {
		e.Args = []*Expr{{Op: Star}}
	} else if !p.at(")") {
		e.Args = list(p, p.scalar)
	}
	p.expect(")")
	if p.accept("WITHIN", "GROUP") {
		e.Order = enclosed(p, p.orderBy)
	}
	if p.accept("OVER", "(") {
		e.Over = &Window{}
		if p.accept("PARTITION", "BY") {
			e.Over.Partition = list(p, p.scalar)
		}
		e.Over.Order = p.orderBy()
		e.Over.Frame = p.frame()
		p.expect(")")
	}
	return e
}
