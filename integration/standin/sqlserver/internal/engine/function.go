package engine

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// builtin is a scalar function of the system.
type builtin struct {
	least, most int
	compile     func(sc *scope, args []expr) expr
}

const many = 254

// builtins and volatileBuiltins are keyed by upper-case name; the latter are not deterministic.
var builtins, volatileBuiltins = map[string]builtin{}, map[string]builtin{}

func init() {
	for _, group := range []map[string]builtin{logicalFunctions(), mathFunctions(), stringFunctions(), dateFunctions(), jsonFunctions()} {
		maps.Copy(builtins, group)
	}
	groups := []map[string]builtin{
		clockFunctions(), metadataFunctions(), securityFunctions(), captureFunctions(), trackingFunctions(),
		{"FORMAT": {2, 3, format}, "AT TIME ZONE": {2, 2, atTimeZone}},
	}
	for _, group := range groups {
		maps.Copy(volatileBuiltins, group)
	}
}

func checkArity[T any](name string, args []T, least, most int) {
	if len(args) >= least && len(args) <= most {
		return
	}
	if least == most {
		panic(fail(174, "The %s function requires %d argument(s).", strings.ToLower(name), least))
	}
	panic(fail(189, "The %s function requires %d to %d arguments.", strings.ToLower(name), least, most))
}

func (sc *scope) call(e *tsql.Expr) expr {
	name := strings.ToUpper(e.Name.String())
	switch {
	case e.Order != nil && name != "STRING_AGG":
		panic(fail(10757, "The function '%s' may not have a WITHIN GROUP clause.", e.Name))
	case e.Over != nil:
		return sc.windowFunction(name, e)
	case isWindowOnly(name):
		panic(fail(10753, "The function '%s' must have an OVER clause.", e.Name))
	case name == "GROUPING":
		return sc.groupingFunction(e)
	case isAggregate(name):
		return sc.groupAggregate(name, e)
	case e.Distinct:
		panic(fail(195, "'%s' is not a recognized aggregate function.", e.Name))
	case e.Text != "":
		return datePartFunction(name, e.Text, sc.compileAll(e.Args))
	}
	f, ok := builtins[name]
	if !ok {
		f, ok = volatileBuiltins[name]
		sc.volatile = sc.volatile || ok
	}
	if ok {
		checkArity(name, e.Args, f.least, f.most)
		return f.compile(sc, sc.compileAll(e.Args))
	}
	if len(e.Name) == 1 {
		panic(fail(195, "'%s' is not a recognized built-in function name.", e.Name))
	}
	return sc.userFunction(e.Name, sc.compileAll(e.Args))
}

func (sc *scope) userFunction(name tsql.Name, args []expr) expr {
	s := sc.session
	if o := s.lookup(name); o == nil || o.kind != "FN" && o.kind != "SN" {
		panic(fail(4121, "Cannot find either column %q or the user-defined function or aggregate %q, or the name is ambiguous.",
			name[0], name.String()))
	}
	function := sc.use(name, "EXECUTE")
	m := function.module
	checkArgumentCount(function.qualified(), len(args), len(m.Parameters))
	for i, parameter := range m.Parameters {
		args[i] = args[i].as(parameter.Type)
	}
	sc.volatile = sc.volatile || !function.deterministic
	t := function.db.collated(m.Returns)
	return expr{typ: t, nullable: true, eval: func() value.Value {
		f := &frame{returns: t, owned: true}
		for i, parameter := range m.Parameters {
			f.declare(parameter.Name, function.db.collated(parameter.Type)).value = args[i].eval()
		}
		s.enter(f, m.Body)
		return f.result
	}}
}

// strict builds a function that gives NULL if any argument is NULL.
func strict(t value.Type, args []expr, f func(row) value.Value) expr {
	return expr{typ: t, nullable: true, eval: func() value.Value {
		values := evalAll(args)
		if slices.Contains(values, value.Null) {
			return value.Null
		}
		return f(values)
	}}
}

// fixed declares a strict function of fixed types, whose last parameters may be optional.
func fixed(result value.Type, optional int, f func(s *Session, args row) value.Value, parameters ...value.Type) builtin {
	return builtin{len(parameters) - optional, len(parameters), func(sc *scope, args []expr) expr {
		for i := range args {
			args[i] = args[i].as(parameters[i])
		}
		return strict(sc.session.db.collated(result), args, func(values row) value.Value { return f(sc.session, values) })
	}}
}

func firstNotNull(args []expr) expr {
	nullable := !slices.ContainsFunc(args, func(arg expr) bool { return !arg.nullable })
	return expr{typ: args[0].typ, nullable: nullable, eval: func() value.Value {
		for _, arg := range args {
			if v := arg.eval(); v.Valid {
				return v
			}
		}
		return value.Null
	}}
}

func logicalFunctions() map[string]builtin {
	extreme := func(pick func(row, func(a, b value.Value) int) value.Value) builtin {
		return builtin{1, many, func(sc *scope, args []expr) expr {
			args = unify(args)
			return expr{typ: args[0].typ, nullable: true, eval: func() value.Value {
				values := slices.DeleteFunc(evalAll(args), func(v value.Value) bool { return !v.Valid })
				if len(values) == 0 {
					return value.Null
				}
				return pick(values, value.Comparer(args[0].typ))
			}}
		}}
	}
	return map[string]builtin{
		"COALESCE": {2, many, func(_ *scope, args []expr) expr { return firstNotNull(unify(args)) }},
		"ISNULL": {2, 2, func(_ *scope, args []expr) expr {
			t := choose(args[0].typ.Kind == value.Untyped, args[1].typ, args[0].typ)
			return firstNotNull([]expr{args[0].as(t), args[1].as(t)})
		}},
		"NULLIF": {2, 2, func(_ *scope, args []expr) expr {
			equal := compare("=", args[0], args[1])
			eval := func() value.Value { return choose(equal.eval().True(), value.Null, args[0].eval()) }
			return expr{typ: args[0].typ, nullable: true, eval: eval}
		}},
		"CHOOSE": {2, many, func(_ *scope, args []expr) expr {
			options := unify(args[1:])
			return strict(options[0].typ, []expr{args[0].as(intType)}, func(v row) value.Value {
				if v[0].N < 1 || int(v[0].N) > len(options) {
					return value.Null
				}
				return options[v[0].N-1].eval()
			})
		}},
		"GREATEST": extreme(slices.MaxFunc[row]),
		"LEAST":    extreme(slices.MinFunc[row]),
	}
}

// numeric declares a function whose result is of its first argument's family of types.
// Exact takes unscaled digits, and a whole result has no decimals.
func numeric(
	most int,
	whole bool,
	exact func(digits *big.Int, scale int, args row) *big.Int,
	float func(x float64, args row) float64,
) builtin {
	return builtin{min(most, 2), most, func(_ *scope, args []expr) expr {
		from := args[0].typ
		if !from.Kind.IsExact() || from.Kind == value.Bit {
			from = floatType
		} else if !from.Kind.IsDecimal() {
			from = sumType(from)
		}
		args[0] = args[0].as(from)
		for i := 1; i < len(args); i++ {
			args[i] = args[i].as(intType)
		}
		t := from
		if whole && t.Kind.IsDecimal() {
			t.Scale = 0
		}
		return strict(t, args, func(v row) value.Value {
			if t.Kind.IsFloat() {
				return value.FromFloat(float(v[0].Float(), v))
			}
			return value.Fit(value.Rescale(value.FromBig(exact(v[0].Big(), from.Scale, v)), from.Scale, t.Scale, false), t, "expression")
		})
	}}
}

func one(scale int) *big.Int { return value.Rescale(value.FromInt(1), 0, scale, false).Big() }

func floor(digits *big.Int, scale int, _ row) *big.Int {
	return digits.Sub(digits, new(big.Int).Mod(digits, one(scale)))
}

func truncates(roundArgs row) bool { return len(roundArgs) == 3 && roundArgs[2].N != 0 }

func mathFunctions() map[string]builtin {
	approximate := func(f func(float64) float64) builtin {
		return fixed(floatType, 0, func(_ *Session, v row) value.Value {
			result := f(v[0].Float())
			if math.IsNaN(result) || math.IsInf(result, -1) {
				panic(fail(3623, "An invalid floating point operation occurred."))
			}
			return value.FromFloat(result)
		}, floatType)
	}
	return map[string]builtin{
		"ABS": numeric(1, false,
			func(n *big.Int, _ int, _ row) *big.Int { return n.Abs(n) },
			func(x float64, _ row) float64 { return math.Abs(x) },
		),
		"SIGN": numeric(1, false, func(n *big.Int, scale int, _ row) *big.Int { return n.Mul(big.NewInt(int64(n.Sign())), one(scale)) },
			func(x float64, _ row) float64 { return float64(cmp.Compare(x, 0)) }),
		"FLOOR": numeric(1, true, floor, func(x float64, _ row) float64 { return math.Floor(x) }),
		"CEILING": numeric(1, true, func(n *big.Int, scale int, _ row) *big.Int { return n.Neg(floor(n.Neg(n), scale, nil)) },
			func(x float64, _ row) float64 { return math.Ceil(x) }),
		"ROUND": numeric(3, false, func(n *big.Int, scale int, v row) *big.Int {
			kept := max(min(int(v[1].N), scale), -40)
			return value.Rescale(value.Rescale(value.FromBig(n), scale, kept, !truncates(v)), kept, scale, false).Big()
		}, func(x float64, v row) float64 {
			unit := math.Pow10(int(v[1].N))
			return choose(truncates(v), math.Trunc, math.Round)(x*unit) / unit
		}),
		"POWER": {2, 2, func(_ *scope, args []expr) expr {
			power := strict(floatType, []expr{args[0].as(floatType), args[1].as(floatType)}, func(v row) value.Value {
				return value.FromFloat(math.Pow(v[0].Float(), v[1].Float()))
			})
			return power.as(choose(args[0].typ.Kind.IsNumber(), sumType(args[0].typ), floatType))
		}},
		"SQRT": approximate(math.Sqrt), "EXP": approximate(math.Exp), "LOG": approximate(math.Log), "LOG10": approximate(math.Log10),
		"SQUARE": approximate(func(x float64) float64 { return x * x }),
		"PI":     fixed(floatType, 0, func(*Session, row) value.Value { return value.FromFloat(math.Pi) }),
	}
}
