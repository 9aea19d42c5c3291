package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

var (
	bitType      = value.Of(value.Bit)
	intType      = value.Of(value.Int)
	bigintType   = value.Of(value.BigInt)
	floatType    = value.Of(value.Float)
	datetimeType = value.Of(value.DateTime)
	nameType     = value.Sized(value.NVarChar, 128)
	textType     = value.Sized(value.NVarChar, value.Max)
	bytesType    = value.Sized(value.VarBinary, value.Max)
	lsnType      = value.Sized(value.Binary, 10)
)

// collated gives a string type the database's collation, as literals and variables have it.
func (db *database) collated(t value.Type) value.Type {
	if t.Kind.IsString() {
		t.Collation, t.Label = db.collation, value.Coercible
	}
	return t
}

// evaluate computes an expression that reads no relation.
func (s *Session) evaluate(e *tsql.Expr, as value.Type) (v value.Value) {
	s.atomically(func() { v = s.newScope().compile(e).as(as).eval() })
	return v
}

func (sc *scope) compile(e *tsql.Expr) expr {
	if e.Op == tsql.Literal {
		return constant(sc.session.db.collated(e.Type), e.Value)
	}
	reads := sc.watch()
	var compiled expr
	if key := sc.groupingKey(e); key >= 0 && e.Op != tsql.Column {
		compiled = sc.grouping.shown(key, sc.seeing(sc.relations).compileNode(e))
	} else {
		compiled = sc.compileNode(e)
	}
	compiled.reads = reads()
	return compiled
}

func (sc *scope) compileAll(list []*tsql.Expr) []expr { return mapped(list, sc.compile) }

func (sc *scope) compileNode(e *tsql.Expr) expr {
	switch e.Op {
	case tsql.Column:
		owner, rel, slot := sc.find(e.Name)
		return owner.columnAt(rel, slot)
	case tsql.Variable:
		return sc.variable(e.Text)
	case tsql.Arithmetic:
		return sc.arithmetic(e)
	case tsql.Call:
		return sc.call(e)
	case tsql.Member:
		return sc.member(e)
	case tsql.Static:
		return sc.staticMethod(e)
	case tsql.Cast:
		return sc.cast(e)
	case tsql.Collate:
		operand := sc.compile(e.Args[0])
		if !operand.typ.Kind.IsString() {
			panic(fail(447, "Expression type %s is invalid for COLLATE clause.", operand.typ.Kind))
		}
		collation := sc.session.db.collationNamed(e.Text)
		if collation != operand.typ.Collation {
			operand.rel, operand.recollated = nil, cmp.Or(operand.rel, operand.recollated)
		}
		operand.typ.Collation, operand.typ.Label = collation, value.Explicit
		return operand
	case tsql.Case:
		return sc.caseExpr(e)
	case tsql.Subquery:
		return sc.scalarSubquery(e.Query)
	case tsql.Star, tsql.Default:
		panic(fail(102, "Incorrect syntax near '%s'.", choose(e.Op == tsql.Star, "*", "DEFAULT")))
	}
	condition := sc.condition(e)
	condition.typ, condition.nullable = bitType, true
	return condition
}

func (db *database) collationNamed(name string) *value.Collation {
	if name == "" || strings.EqualFold(name, "DATABASE_DEFAULT") || strings.EqualFold(name, "CATALOG_DEFAULT") {
		return db.collation
	}
	return value.CollationNamed(name)
}

func (sc *scope) variable(name string) expr {
	if strings.HasPrefix(name, "@@") {
		sc.volatile = true
		return sc.session.systemVariable(strings.ToUpper(name))
	}
	for owner := sc; owner != nil; owner = owner.parent {
		if argument, ok := owner.arguments[strings.ToLower(name)]; ok {
			sc.reads = append(sc.reads, argument.reads...)
			return argument
		}
	}
	v := sc.session.frame.variable(name)
	return expr{typ: v.typ, nullable: true, eval: func() value.Value { return v.value }}
}

func (sc *scope) arithmetic(e *tsql.Expr) expr {
	operands, op := sc.compileAll(e.Args), e.Text[0]
	if len(operands) == 1 {
		return unary(op, operands[0])
	}
	for i, operand := range e.Args {
		// An integer constant meets a decimal with only the digits that it has.
		if operand.Op == tsql.Literal && operand.Type.Kind == value.Int && operands[1-i].typ.Kind.IsDecimal() {
			operands[i].typ.Precision = len(strconv.FormatInt(operand.Value.N, 10))
		}
	}
	return operate(op, operands[0], operands[1])
}

func operate(op byte, a, b expr) expr {
	t, apply := value.Arithmetic(op, a.typ, b.typ)
	return expr{typ: t, nullable: true, eval: func() value.Value {
		if x, y := a.eval(), b.eval(); x.Valid && y.Valid {
			return apply(x, y)
		}
		return value.Null
	}}
}

func unary(op byte, operand expr) expr {
	switch t := operand.typ; {
	case op == '+' || t.Kind == value.Untyped:
		return operand
	case op == '~' && t.Kind.IsInteger():
		ones := choose(t.Kind == value.Bit, 1, choose(t.Kind == value.TinyInt, 255, -1))
		return operate('^', operand, constant(t, value.FromInt(ones)))
	case op == '-' && t.Kind.IsNumber() && t.Kind != value.Bit:
		if t.Kind == value.TinyInt {
			t = value.Of(value.SmallInt)
		}
		negated := operate('-', constant(t, value.FromInt(0)), operand).as(t)
		negated.nullable = operand.nullable
		return negated
	}
	panic(fail(8117, "Operand data type %s is invalid for minus operator.", operand.typ.Kind))
}

func (sc *scope) cast(e *tsql.Expr) expr {
	operand := sc.compile(e.Args[0])
	t := sc.session.db.collated(e.Type)
	style := value.NoStyle
	if t.Kind.IsString() && operand.typ.Kind.IsString() {
		t.Collation, t.Label = operand.typ.Collation, operand.typ.Label
	}
	if len(e.Args) == 2 {
		style = int(sc.seeing(nil).compile(e.Args[1]).as(intType).eval().N)
	}
	convert := value.Cast(operand.typ, t, style)
	result := operand.through(t, convert)
	if e.Text == "TRY" {
		result = operand.through(t, func(v value.Value) (converted value.Value) {
			if err := value.Try(func() { converted = convert(v) }); err != nil && err.Number == value.NotImplemented {
				panic(err)
			}
			return converted
		})
	}
	result.nullable = true
	return result
}

// unify converts expressions to the type of the highest precedence among them.
func unify(exprs []expr) []expr {
	var t value.Type
	for _, e := range exprs {
		t = value.Common(t, e.typ)
	}
	return mapped(exprs, func(e expr) expr { return e.as(t) })
}

func (sc *scope) caseExpr(e *tsql.Expr) expr {
	var conditions, results []expr
	for i, arg := range sc.compileAll(e.Args) {
		if i%2 == 0 && i < len(e.Args)-1 {
			conditions = append(conditions, arg)
		} else {
			results = append(results, arg)
		}
	}
	results = unify(results)
	if results[0].typ.Kind == value.Untyped {
		panic(fail(8133, "At least one of the result expressions in a CASE specification must be an expression other than the NULL constant."))
	}
	nullable := slices.ContainsFunc(results, func(result expr) bool { return result.nullable })
	return expr{typ: results[0].typ, nullable: nullable, eval: func() value.Value {
		for i := range conditions {
			if conditions[i].eval().True() {
				return results[i].eval()
			}
		}
		return results[len(conditions)].eval()
	}}
}

// subquery compiles a query inside an expression.
func (sc *scope) subquery(q *tsql.Query, oneColumn bool) (fields []field, rows stream, correlated bool) {
	outer := sc.watch()
	compiled := sc.query(q)
	if oneColumn && len(compiled.fields) != 1 {
		panic(fail(116, "Only one expression can be specified in the select list when the subquery is not introduced with EXISTS."))
	}
	return compiled.fields, compiled.plan(nil, nil), outer() != nil
}

// once computes f a single time, unless it depends on the current rows.
func once[T any](correlated bool, f func() T) func() T {
	if correlated {
		return f
	}
	var result T
	done := false
	return func() T {
		if !done {
			result, done = f(), true
		}
		return result
	}
}

func (sc *scope) scalarSubquery(q *tsql.Query) expr {
	fields, rows, correlated := sc.subquery(q, true)
	return expr{typ: fields[0].typ, nullable: true, json: fields[0].json, eval: once(correlated, func() (v value.Value) {
		seen := false
		rows.each(func(r row) bool {
			if seen {
				panic(fail(512, "Subquery returned more than 1 value. This is not permitted when the subquery follows =, !=, <, <= , >, "+
					">= or when the subquery is used as an expression."))
			}
			v, seen = r[0], true
			return true
		})
		return v
	})}
}
