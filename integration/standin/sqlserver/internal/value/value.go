package value

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strings"
)

// Value is one SQL value, read according to a Type that is known beside it.
// The zero Value is NULL.
//
// N holds an integer, the unscaled digits of money or a decimal, the bits of a
// float, or 100 ns ticks since 0001-01-01 (UTC for datetimeoffset). S holds
// text as UTF-8, bytes, a GUID in storage order, or the unscaled digits of a
// decimal that does not fit N. The files of sql_variant and the CLR types say how
// those use the two.
type Value struct {
	S      string
	N      int64
	Offset int16 // minutes east of UTC
	Valid  bool
}

// Null is the NULL of every type.
var Null Value

// FromInt returns an integer.
func FromInt[T int | int64](n T) Value { return Value{N: int64(n), Valid: true} }

// FromBool returns a bit.
func FromBool(b bool) Value { return FromInt(btoi(b)) }

// FromString returns text or bytes.
func FromString(s string) Value { return Value{S: s, Valid: true} }

// FromFloat returns a float. SQL Server has neither infinities nor NaN.
func FromFloat(f float64) Value {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		panic(overflow("expression", Float))
	}
	return Value{N: int64(math.Float64bits(f)), Valid: true}
}

// FromBig returns the exact number with these unscaled digits.
func FromBig(b *big.Int) Value {
	if b.IsInt64() {
		return FromInt(b.Int64())
	}
	return FromString(b.String())
}

// True reports whether the value is a condition that holds.
func (v Value) True() bool { return v.Valid && v.N != 0 }

// Float returns a real or a float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.N)) }

// Big returns the unscaled digits of an exact number.
func (v Value) Big() *big.Int {
	if v.S == "" {
		return big.NewInt(v.N)
	}
	b, _ := new(big.Int).SetString(v.S, 10)
	return b
}

// guidOrder lists a GUID's stored bytes from the most significant to the least.
var guidOrder = [16]int{10, 11, 12, 13, 14, 15, 8, 9, 6, 7, 4, 5, 0, 1, 2, 3}

// Comparer returns the order of a type's values, with NULL first.
func Comparer(t Type) func(a, b Value) int {
	order := func(a, b Value) int { return cmp.Compare(a.N, b.N) }
	switch k := t.Kind; {
	case k.IsString():
		order = func(a, b Value) int { return t.Collation.Compare(a.S, b.S, k.IsUnicode()) }
	case k.IsBinary():
		order = func(a, b Value) int {
			if len(a.S) == len(b.S) {
				return strings.Compare(a.S, b.S)
			}
			return strings.Compare(strings.TrimRight(a.S, "\x00"), strings.TrimRight(b.S, "\x00"))
		}
	case k == Variant:
		order = compareVariants
	case k == HierarchyID:
		order = func(a, b Value) int { return strings.Compare(a.S, b.S) }
	case k == GUID:
		order = func(a, b Value) int {
			for _, i := range guidOrder {
				if a.S[i] != b.S[i] {
					return cmp.Compare(a.S[i], b.S[i])
				}
			}
			return 0
		}
	case k.IsFloat():
		order = func(a, b Value) int { return cmp.Compare(a.Float(), b.Float()) }
	case k.IsDecimal():
		order = func(a, b Value) int {
			if a.S == "" && b.S == "" {
				return cmp.Compare(a.N, b.N)
			}
			return a.Big().Cmp(b.Big())
		}
	}
	return func(a, b Value) int {
		if a.Valid && b.Valid {
			return order(a, b)
		}
		return btoi(a.Valid) - btoi(b.Valid)
	}
}

// AppendKey appends bytes that are equal exactly when the values compare equal.
func AppendKey(key []byte, t Type, v Value) []byte {
	switch {
	case !v.Valid:
		return append(key, 0)
	case t.Kind == Variant:
		return appendVariantKey(key, v)
	case t.Kind.IsString():
		v.S = t.Collation.key(v.S, t.Kind.IsUnicode())
	case t.Kind.IsBinary():
		v.S = strings.TrimRight(v.S, "\x00")
	case t.Kind.IsFloat() && v.Float() == 0:
		v.N = 0
	}
	key = binary.AppendVarint(append(key, 1), v.N)
	return append(binary.AppendUvarint(key, uint64(len(v.S))), v.S...)
}
