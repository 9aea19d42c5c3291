package value

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var powers = func() (p [160]*big.Int) {
	p[0] = big.NewInt(1)
	for i := 1; i < len(p); i++ {
		p[i] = new(big.Int).Mul(p[i-1], big.NewInt(10))
	}
	return p
}()

func overflow(from string, to Kind) *Error {
	if to == Decimal {
		to = Numeric
	}
	return Errorf(8115, "Arithmetic overflow error converting %s to data type %s.", from, to)
}

// Rescale moves the decimal point of unscaled digits, rounding half away from zero or truncating.
func Rescale(v Value, from, to int, round bool) Value {
	switch {
	case from == to:
		return v
	case from < to && to-from <= 9 && v.S == "" && v.N > -1e9 && v.N < 1e9:
		return FromInt(v.N * powers[to-from].Int64())
	case from < to:
		b := v.Big()
		return FromBig(b.Mul(b, powers[to-from]))
	}
	return FromBig(divide(v.Big(), powers[from-to], round))
}

func divide(a, b *big.Int, round bool) *big.Int {
	q, r := new(big.Int).QuoRem(a, b, new(big.Int))
	if round && r.Lsh(r, 1).CmpAbs(b) >= 0 {
		q.Add(q, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return q
}

// Fit returns an exact number if it lies in the type's range, and raises an overflow if not.
func Fit(v Value, t Type, from string) Value {
	ok := v.S == ""
	switch t.Kind {
	case TinyInt, SmallInt:
		if ok && (t.Kind == TinyInt && v.N != int64(uint8(v.N)) || t.Kind == SmallInt && v.N != int64(int16(v.N))) {
			panic(Errorf(220, "Arithmetic overflow error for data type %s, value = %d.", t.Kind, v.N))
		}
	case Int, SmallMoney:
		ok = ok && v.N == int64(int32(v.N))
	case Decimal, Numeric:
		if !ok {
			ok = len(strings.TrimPrefix(v.S, "-")) <= t.Precision
		} else if t.Precision <= 18 {
			limit := powers[t.Precision].Int64()
			ok = v.N > -limit && v.N < limit
		}
	}
	if !ok {
		panic(overflow(from, t.Kind))
	}
	return v
}

// FormatExact spells unscaled digits with scale decimals.
func FormatExact(v Value, scale int) string {
	digits := v.S
	if digits == "" {
		digits = strconv.FormatInt(v.N, 10)
	}
	if scale == 0 {
		return digits
	}
	digits, negative := strings.CutPrefix(digits, "-")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return "-"[:btoi(negative)] + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

var (
	exactText = regexp.MustCompile(`^[+-]?(\d{1,76}(\.\d{0,76})?|\.\d{1,76})$`)
	floatText = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// ParseExact reads a plain decimal number as unscaled digits and a scale.
func ParseExact(s string) (v Value, scale int, ok bool) {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return FromInt(n), 0, true
	}
	if !exactText.MatchString(s) {
		return Null, 0, false
	}
	whole, fraction, _ := strings.Cut(s, ".")
	b, _ := new(big.Int).SetString(whole+fraction, 10)
	return FromBig(b), len(fraction), true
}

func parseNumber(text string, from Kind, to Type) Value {
	s := strings.Trim(text, " ")
	switch {
	case s == "" && !to.Kind.IsDecimal():
		return FromInt(0)
	case to.Kind == Bit && (strings.EqualFold(s, "true") || strings.EqualFold(s, "false")):
		return FromBool(len(s) == len("true"))
	case to.Kind.IsFloat():
		if f, err := strconv.ParseFloat(s, 64); err == nil && floatText.MatchString(s) {
			return fromFloat(f, to)
		}
	default:
		if to.Kind.IsMoney() {
			s = strings.NewReplacer("$", "", ",", "").Replace(s)
		}
		if v, scale, ok := ParseExact(s); ok && (!to.Kind.IsInteger() || !strings.Contains(s, ".")) {
			if to.Kind == Int && (v.S != "" || v.N != int64(int32(v.N))) {
				panic(Errorf(248, "The conversion of the %s value '%s' overflowed an int column.", from, text))
			}
			return fromExact(v, Type{Kind: from, Scale: scale}, to)
		}
	}
	switch {
	case to.Kind.IsMoney():
		panic(Errorf(235, "Cannot convert a char value to money. The char value has incorrect syntax."))
	case to.Kind.IsInteger() && to.Kind != BigInt:
		panic(Errorf(245, "Conversion failed when converting the %s value '%s' to data type %s.", from, text, to.Kind))
	case to.Kind == Decimal:
		to.Kind = Numeric
	}
	panic(Errorf(8114, "Error converting data type %s to %s.", from, to.Kind))
}

func fromExact(v Value, from, to Type) Value {
	switch {
	case to.Kind == Bit:
		return FromBool(v.N != 0 || v.S != "")
	case to.Kind.IsFloat():
		f, _ := strconv.ParseFloat(FormatExact(v, from.Scale), 64)
		return fromFloat(f, to)
	}
	source := "expression"
	if to.Kind.IsDecimal() {
		source = strings.Replace(from.Kind.String(), "decimal", "numeric", 1)
	}
	return Fit(Rescale(v, from.Scale, to.Scale, !to.Kind.IsInteger() || from.Kind.IsMoney()), to, source)
}

func fromFloat(f float64, to Type) Value {
	switch to.Kind {
	case Float:
		return FromFloat(f)
	case Real:
		return FromFloat(float64(float32(f)))
	case Bit:
		return FromBool(f != 0)
	}
	r := new(big.Rat).SetFloat64(f)
	digits := divide(new(big.Int).Mul(r.Num(), powers[to.Scale]), r.Denom(), !to.Kind.IsInteger())
	return Fit(FromBig(digits), to, "float")
}

func formatFloat(f float64, style int) string {
	digits, ok := map[int]int{NoStyle: 6, 0: 6, 1: 7, 2: 15, 126: 15, 3: 16}[style]
	if !ok {
		panic(Unsupported("CONVERT style %d for float", style))
	}
	s := strconv.FormatFloat(f, "ge"[btoi(style > 0)], digits, 64)
	if e := strings.IndexByte(s, 'e'); e >= 0 && len(s)-e == 4 {
		s = s[:e+2] + "0" + s[e+2:]
	}
	return s
}

var operatorNames = map[byte]string{'+': "add", '-': "subtract", '*': "multiply", '/': "divide", '%': "modulo"}

// Arithmetic resolves a binary operator, one of + - * / % & | ^. It returns the
// type of the result and the operation, whose operands must not be NULL.
func Arithmetic(op byte, a, b Type) (Type, func(x, y Value) Value) {
	t := Common(a, b)
	if t.Kind == Untyped {
		t = Of(Int)
	}
	bitwise := op == '&' || op == '|' || op == '^'
	if t.Kind.IsDecimal() && !bitwise {
		return decimalArithmetic(op, a, b, t)
	}
	var apply func(x, y Value) Value
	switch {
	case t.Kind.HasLength() && op == '+':
		return concatenation(a, b, t)
	case t.Kind.IsInteger() && (bitwise || t.Kind != Bit):
		apply = func(x, y Value) Value { return Fit(exact(op, x, y), t, "expression") }
	case bitwise:
	case t.Kind.IsMoney():
		apply = func(x, y Value) Value {
			if op == '/' {
				x = Rescale(x, 4, 8, false)
			}
			return Fit(Rescale(exact(op, x, y), 4+4*btoi(op == '*'), 4, true), t, "expression")
		}
	case t.Kind.IsFloat() && op != '%':
		apply = func(x, y Value) Value { return fromFloat(approximate(op, x.Float(), y.Float()), t) }
	case t.Kind.isOldDateTime() && (op == '+' || op == '-'):
		apply = func(x, y Value) Value { return FitTemporal(exact(op, x, FromInt(y.N-epoch1900)), t) }
	}
	left, right := Coerce(a, t), Coerce(b, t)
	if apply == nil {
		panic(Errorf(8117, "Operand data type %s is invalid for %s operator.", t.Kind, operatorNames[op]))
	}
	return t, func(x, y Value) Value { return apply(left(x), right(y)) }
}

func concatenation(a, b, t Type) (Type, func(x, y Value) Value) {
	wide := Comparison(a, b)
	left, right := Coerce(a, wide), Coerce(b, wide)
	if t.Kind = wide.Kind; t.Length != Max {
		t.Length = min(a.Length+b.Length, t.LengthLimit())
	}
	return t, func(x, y Value) Value { return fitLength(left(x).S+right(y).S, t) }
}

func decimalArithmetic(op byte, a, b, t Type) (Type, func(x, y Value) Value) {
	left, right := Same, Same
	if !a.Kind.IsExact() {
		left, a = Coerce(a, t), t
	}
	if !b.Kind.IsExact() {
		right, b = Coerce(b, t), t
	}
	whole, scale := max(a.Precision-a.Scale, b.Precision-b.Scale)+1, max(a.Scale, b.Scale)
	switch op {
	case '*':
		whole, scale = a.Precision-a.Scale+b.Precision-b.Scale+1, a.Scale+b.Scale
	case '/':
		whole, scale = a.Precision-a.Scale+b.Scale, max(6, a.Scale+b.Precision+1)
	case '%':
		whole = min(a.Precision-a.Scale, b.Precision-b.Scale)
	}
	t.Precision, t.Scale = min(whole+scale, 38), scale
	if whole+scale > 38 && (op == '*' || op == '/') {
		t.Scale = min(scale, max(38-whole, 6))
	} else if whole+scale > 38 {
		t.Scale = min(scale, 38-whole+1)
	}
	return t, func(x, y Value) Value {
		x, y = left(x), right(y)
		switch op {
		case '*':
		case '/':
			x = Rescale(x, a.Scale, scale+b.Scale, false)
		default:
			x, y = Rescale(x, a.Scale, scale, false), Rescale(y, b.Scale, scale, false)
		}
		return Fit(Rescale(exact(op, x, y), scale, t.Scale, op != '/'), t, "expression")
	}
}

func divideByZero() *Error { return Errorf(8134, "Divide by zero error encountered.") }

func exact(op byte, x, y Value) Value {
	if (op == '/' || op == '%') && y.N == 0 && y.S == "" {
		panic(divideByZero())
	}
	small := x.S == "" && y.S == "" && max(x.N, y.N) < math.MaxInt32 && min(x.N, y.N) > math.MinInt32
	switch {
	case op == '&':
		return FromInt(x.N & y.N)
	case op == '|':
		return FromInt(x.N | y.N)
	case op == '^':
		return FromInt(x.N ^ y.N)
	case small && op == '+':
		return FromInt(x.N + y.N)
	case small && op == '-':
		return FromInt(x.N - y.N)
	case small && op == '*':
		return FromInt(x.N * y.N)
	case small && op == '/':
		return FromInt(x.N / y.N)
	case small:
		return FromInt(x.N % y.N)
	}
	a, b := x.Big(), y.Big()
	switch op {
	case '+':
		return FromBig(a.Add(a, b))
	case '-':
		return FromBig(a.Sub(a, b))
	case '*':
		return FromBig(a.Mul(a, b))
	case '/':
		return FromBig(a.Quo(a, b))
	}
	return FromBig(a.Rem(a, b))
}

func approximate(op byte, x, y float64) float64 {
	switch op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	}
	if y == 0 {
		panic(divideByZero())
	}
	return x / y
}
