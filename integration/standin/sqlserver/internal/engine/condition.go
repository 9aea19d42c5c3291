package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// bound is how a hint limits a column.
type bound uint8

const (
	equalTo bound = 1 << iota
	atLeast
	atMost
)

// hint says that a condition can hold only where a column equals, or lies on
// one side of, one of some values. It lets a scan skip rows, but never replaces
// the condition, which is still checked.
type hint struct {
	rel     *relation
	slot    int
	bound   bound
	strict  bool            // the value itself is outside the range
	typ     value.Type      // in which the comparison is made
	convert value.Converter // from the column's type to that
	values  func() row      // without NULLs
	several bool
	reads   []*relation
}

// splits reports whether the hint can tell apart values that are equal in a column's own type.
func (h hint) splits(column value.Type) bool {
	return column.Kind.IsString() && h.typ.Kind.IsString() && column.Collation != h.typ.Collation
}

var holds, fails = value.FromBool(true), value.FromBool(false)

func (sc *scope) condition(e *tsql.Expr) expr {
	switch e.Op {
	case tsql.Compare:
		return compare(e.Text, sc.compile(e.Args[0]), sc.compile(e.Args[1]))
	case tsql.And, tsql.Or:
		return connective(e.Op == tsql.Or, sc.compileAll(e.Args))
	case tsql.Not:
		return sc.compile(e.Args[0]).through(bitType, func(v value.Value) value.Value { return choose(v.Valid, value.FromBool(v.N == 0), v) })
	case tsql.IsNull:
		return sc.compile(e.Args[0]).through(bitType, func(v value.Value) value.Value { return value.FromBool(!v.Valid) })
	case tsql.Like:
		return sc.like(sc.compileAll(e.Args))
	case tsql.Exists:
		_, rows, correlated := sc.subquery(e.Query, false)
		return expr{eval: once(correlated, func() value.Value { return value.FromBool(!rows.each(func(row) bool { return false })) })}
	}
	left := sc.compile(e.Args[0])
	if e.Op == tsql.Any {
		return sc.anyRow(e.Text, left, e.Query)
	}
	if e.Query != nil {
		return sc.inSubquery(left, e.Query)
	}
	return connective(true, mapped(e.Args[1:], func(item *tsql.Expr) expr { return compare("=", left, sc.compile(item)) }))
}

var comparisons = map[string]struct {
	name   string
	result [3]bool // for less, equal and greater
	bound  bound
}{
	"=": {"equal to", [3]bool{false, true, false}, equalTo}, "<>": {"not equal to", [3]bool{true, false, true}, 0},
	"<": {"less than", [3]bool{true, false, false}, atMost}, "<=": {"less than or equal to", [3]bool{true, true, false}, atMost},
	">": {"greater than", [3]bool{false, false, true}, atLeast}, ">=": {"greater than or equal to", [3]bool{false, true, true}, atLeast},
	"IS DISTINCT FROM": {"is", [3]bool{true, false, true}, 0},
}

func comparisonType(a, b value.Type, operation string) value.Type {
	if spatial := max(a.Kind, b.Kind); spatial.IsSpatial() {
		panic(fail(403, "Invalid operator for data type. Operator equals %s, type equals %s.", operation, spatial))
	}
	if !a.Kind.Comparable() || !b.Kind.Comparable() {
		panic(fail(402, "The data types %s and %s are incompatible in the %s operator.", a.Kind, b.Kind, operation))
	}
	t := value.Comparison(a, b)
	if t.Kind.IsString() && t.Label == value.NoCollation {
		panic(value.CollationConflict(choose(a.Kind.IsString(), a, b), choose(b.Kind.IsString(), b, a), operation))
	}
	return t
}

// comparand converts a type for a comparison, in which a string may also meet bytes.
func comparand(from, to value.Type) value.Converter {
	stringFits := from.Kind.IsString() && to.Kind.IsString() && (!from.Kind.IsUnicode() || to.Kind.IsUnicode())
	integers := from.Kind.IsInteger() && to.Kind.IsInteger()
	if stringFits || integers {
		return value.Same
	}
	return value.Coerce(from, to)
}

func compare(op string, a, b expr) expr {
	how := comparisons[op]
	t := comparisonType(a.typ, b.typ, how.name)
	left := comparand(a.typ, t)
	right := comparand(b.typ, t)
	order := value.Comparer(t)
	evalA := a.eval
	evalB := b.eval
	nullsCompare := how.name == "is"
	result := expr{eval: func() value.Value {
		x, y := evalA(), evalB()
		if !nullsCompare && (!x.Valid || !y.Valid) {
			return value.Null
		}
		return value.FromBool(how.result[order(left(x), right(y))+1])
	}}
	imply := func(column, other expr, limit bound, convert, convertOther value.Converter) {
		if rel := cmp.Or(column.rel, column.recollated); rel != nil && limit != 0 {
			result.hints = append(result.hints, hint{
				rel: rel, slot: column.slot, bound: limit, strict: !how.result[1], typ: t, convert: convert, reads: other.reads,
				values: func() row {
					if v := other.eval(); v.Valid {
						return row{convertOther(v)}
					}
					return nil
				},
			})
		}
	}
	imply(a, b, how.bound, left, right)
	imply(b, a, choose(how.bound > equalTo, how.bound^(atLeast|atMost), how.bound), right, left)
	return result
}

func connective(or bool, terms []expr) expr {
	decisive := value.FromBool(or)
	result := expr{eval: func() value.Value {
		otherwise := value.FromBool(!or)
		for i := range terms {
			if v := terms[i].eval(); !v.Valid {
				otherwise = v
			} else if v.N == decisive.N {
				return decisive
			}
		}
		return otherwise
	}}
	if !or || len(terms) == 1 {
		for _, term := range terms {
			result.hints = append(result.hints, term.hints...)
		}
		return result
	}
	for _, first := range terms[0].hints {
		if union, ok := commonHint(first, terms); ok {
			result.hints = append(result.hints, union)
		}
	}
	return result
}

// commonHint returns the list of values for like's column, if each of the alternatives names some.
// It derives no range: whether SQL Server finds one in a disjunction depends on how its bounds are written.
func commonHint(like hint, alternatives []expr) (hint, bool) {
	var parts []hint
	like.reads = nil
	for _, alternative := range alternatives {
		i := slices.IndexFunc(alternative.hints, func(h hint) bool {
			return h.rel == like.rel && h.slot == like.slot && h.bound == equalTo &&
				h.typ.Kind == like.typ.Kind && h.typ.Scale == like.typ.Scale && h.typ.Collation == like.typ.Collation
		})
		if i < 0 {
			return hint{}, false
		}
		parts = append(parts, alternative.hints[i])
		like.reads = append(like.reads, alternative.hints[i].reads...)
	}
	like.bound = equalTo
	like.strict = false
	like.several = true
	like.values = func() (all row) {
		for _, part := range parts {
			all = append(all, part.values()...)
		}
		return all
	}
	return like, true
}

func (sc *scope) inSubquery(left expr, q *tsql.Query) expr {
	fields, rows, correlated := sc.subquery(q, true)
	t := comparisonType(left.typ, fields[0].typ, "equal to")
	convert := comparand(left.typ, t)
	convertMember := comparand(fields[0].typ, t)
	type set struct {
		keys    map[string]bool
		values  row
		hasNull bool
	}
	members := once(correlated, func() set {
		found := set{keys: map[string]bool{}}
		rows.each(func(r row) bool {
			if v := convertMember(r[0]); v.Valid {
				found.keys[string(value.AppendKey(nil, t, v))] = true
				found.values = append(found.values, v)
			} else {
				found.hasNull = true
			}
			return true
		})
		return found
	})
	result := expr{eval: func() value.Value {
		in, v := members(), convert(left.eval())
		switch {
		case in.keys[string(value.AppendKey(nil, t, v))]:
			return holds
		case in.hasNull || !v.Valid && len(in.values) > 0:
			return value.Null
		}
		return fails
	}}
	if left.rel != nil && !correlated {
		result.hints = []hint{{
			rel: left.rel, slot: left.slot, bound: equalTo, typ: t, convert: convert, several: true,
			values: func() row { return slices.Clone(members().values) },
		}}
	}
	return result
}

// anyRow compiles a comparison with ANY of a subquery's rows.
func (sc *scope) anyRow(op string, left expr, q *tsql.Query) expr {
	fields, rows, correlated := sc.subquery(q, true)
	members := once(correlated, rows.collect)
	var member value.Value
	comparison := compare(op, left, expr{typ: fields[0].typ, eval: func() value.Value { return member }})
	return expr{eval: func() value.Value {
		result := fails
		for _, r := range members() {
			member = r[0]
			if v := comparison.eval(); v.True() {
				return holds
			} else if !v.Valid {
				result = v
			}
		}
		return result
	}}
}

// asString converts anything but a string to varchar, as string functions do.
func (sc *scope) asString(e expr) expr {
	if e.typ.Kind.IsString() {
		return e
	}
	return e.as(sc.session.db.collated(value.Sized(value.VarChar, choose(e.typ.Kind.IsBinary(), e.typ.Length, 50))))
}

// collationOf returns the common type of two strings that an operation matches against each other.
func collationOf(a, b expr, operation string) value.Type {
	t := value.Common(a.typ, b.typ)
	if t.Label == value.NoCollation {
		panic(value.CollationConflict(a.typ, b.typ, operation))
	}
	return t
}

func (sc *scope) like(args []expr) expr {
	args = mapped(args, sc.asString)
	t := collationOf(args[0], args[1], "like")
	return strict(bitType, args, func(v row) value.Value {
		var escape rune
		if len(v) == 3 {
			if value.Units(v[2].S) != 1 {
				panic(fail(506, "The invalid escape character %q was specified in a LIKE predicate.", v[2].S))
			}
			escape = []rune(v[2].S)[0]
		}
		text, pattern := v[0].S, []rune(v[1].S)
		// Trailing spaces count only under Unicode.
		return value.FromBool(t.Collation.Like([]rune(text), pattern, escape) ||
			!t.Kind.IsUnicode() && t.Collation.Like([]rune(strings.TrimRight(text, " ")), pattern, escape))
	})
}
