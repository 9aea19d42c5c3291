package engine

import (
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

var variantType = value.Of(value.Variant)

func asVariant(t value.Type, v value.Value) value.Value { return value.Coerce(t, variantType)(v) }

// variantProperty is SQL_VARIANT_PROPERTY, whose result is a sql_variant too.
func variantProperty(s *Session, args row) value.Value {
	base, _ := args[0].Base()
	name := func(text string) value.Value { return asVariant(s.db.collated(nameType), orNull(text)) }
	switch strings.ToUpper(args[1].S) {
	case "BASETYPE":
		return name(base.Kind.String())
	case "COLLATION":
		return name(collationName(base))
	case "PRECISION":
		return asVariant(intType, value.FromInt(base.Precision))
	case "SCALE":
		return asVariant(intType, value.FromInt(base.Scale))
	case "MAXLENGTH":
		return asVariant(intType, value.FromInt(base.MaxBytes()))
	case "TOTALBYTES":
		panic(unsupported("the property %s", args[1].S))
	}
	return value.Null
}

// member compiles a method or property of a CLR type's value. Their names are case-sensitive.
func (sc *scope) member(e *tsql.Expr) expr {
	args := sc.compileAll(e.Args)
	t := args[0].typ
	if t.Kind == value.XML {
		return sc.xmlMethod(e, args[0])
	}
	if !t.Kind.IsCLR() {
		panic(fail(258, "Cannot call methods on %s.", t.Kind))
	}
	var f builtin
	switch name, spatial := e.Text, t.Kind.IsSpatial(); {
	case name == "ToString()" && !spatial:
		format := func(_ *Session, v row) value.Value { return value.FromString(value.FormatHierarchy(v[0])) }
		f = fixed(value.Sized(value.NVarChar, 4000), 0, format, t)
	case name == "GetLevel()" && !spatial:
		f = fixed(value.Of(value.SmallInt), 0, func(_ *Session, v row) value.Value {
			return value.FromInt(strings.Count(value.FormatHierarchy(v[0]), "/") - 1)
		}, t)
	case (name == "ToString()" || name == "AsTextZM()") && spatial:
		f = fixed(textType, 0, func(_ *Session, v row) value.Value { return value.FromString(v[0].S) }, t)
	case name == "STAsText()" && spatial:
		f = fixed(textType, 0, func(_ *Session, v row) value.Value { return value.FromString(value.PlaneText(t.Kind, v[0])) }, t)
	case name == "STSrid" && spatial:
		f = fixed(intType, 0, func(_ *Session, v row) value.Value { return value.FromInt(v[0].N) }, t)
	default:
		panic(unsupported("the member %s of %s", name, t.Kind))
	}
	checkArity(e.Text, args[1:], 0, 0)
	return f.compile(sc, args)
}

// staticMethod compiles type::Method(...).
func (sc *scope) staticMethod(e *tsql.Expr) expr {
	t, args := e.Type, sc.compileAll(e.Args)
	if !t.Kind.IsCLR() {
		panic(fail(258, "Cannot call methods on %s.", t.Kind))
	}
	var f builtin
	switch name, spatial := e.Text, t.Kind.IsSpatial(); {
	case name == "Parse":
		f = fixed(t, 0, func(_ *Session, v row) value.Value { return value.Coerce(textType, t)(v[0]) }, textType)
	case name == "GetRoot" && !spatial:
		f = fixed(t, 0, func(*Session, row) value.Value { return value.ParseHierarchy("/") })
	case name == "STGeomFromText" && spatial:
		f = fixed(t, 0, func(_ *Session, v row) value.Value { return value.ParseSpatial(t.Kind, v[0].S, v[1].N) }, textType, intType)
	case name == "Point" && spatial:
		// A geography's takes the latitude first.
		x := choose(t.Kind == value.Geography, 1, 0)
		f = fixed(t, 0, func(_ *Session, v row) value.Value {
			return value.ParseSpatial(t.Kind, fmt.Sprintf("POINT (%v %v)", v[x].Float(), v[1-x].Float()), v[2].N)
		}, floatType, floatType, intType)
	default:
		panic(unsupported("the method %s::%s", t.Kind, name))
	}
	checkArity(e.Text, args, f.least, f.most)
	if last := len(args) - 1; last > 0 {
		args[last] = args[last].through(args[last].typ, func(srid value.Value) value.Value {
			if !srid.Valid {
				panic(fail(6569, "'%s::%s' failed because parameter %d is not allowed to be null.", t.Kind, e.Text, last+1))
			}
			return srid
		})
	}
	return f.compile(sc, args)
}
