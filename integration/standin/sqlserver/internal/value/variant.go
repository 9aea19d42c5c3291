package value

import (
	"cmp"
	"encoding/binary"
	"strings"
)

// A sql_variant is its base type's Value, with that type written in front of S:
// a byte each for kind, precision and scale, two for the length, and the
// collation's name up to a zero.
const variantHeader = 5

// fitsVariant reports whether a sql_variant can have the type as its base type.
func fitsVariant(t Type) bool { return t.Length != Max && t.Kind != RowVersion && t.Kind < XML }

func toVariant(from Type) Converter {
	if !fitsVariant(from) {
		return nil
	}
	header := binary.BigEndian.AppendUint16([]byte{byte(from.Kind), byte(from.Precision), byte(from.Scale)}, uint16(from.Length))
	if from.Kind.IsString() {
		header = append(header, from.Collation.Name...)
	}
	prefix := string(append(header, 0))
	return func(v Value) Value {
		v.S = prefix + v.S
		return v
	}
}

// Base opens a sql_variant that is not NULL.
func (v Value) Base() (Type, Value) {
	t := Type{Kind: Kind(v.S[0]), Precision: int(v.S[1]), Scale: int(v.S[2]), Length: int(v.S[3])<<8 | int(v.S[4])}
	var collation string
	if collation, v.S, _ = strings.Cut(v.S[variantHeader:], "\x00"); collation != "" {
		t.Collation = CollationNamed(collation)
	}
	return t, v
}

// fromVariant converts by the base type, so a conversion that it lacks fails only when a row has it.
func fromVariant(to Type, style int) Converter {
	if to.Kind.IsLegacyLOB() || to.Kind >= XML || to.Kind == RowVersion {
		return nil
	}
	return func(v Value) Value {
		base, inner := v.Base()
		if style == NoStyle && to.Kind.IsString() && base.Kind.IsTemporal() {
			return Cast(base, to, 0)(inner)
		}
		return Cast(base, to, style)(inner)
	}
}

// variantFamily ranks the families of base types. Any value of a higher one is the greater.
func variantFamily(k Kind) int {
	switch {
	case k.IsTemporal():
		return 5
	case k.IsFloat():
		return 4
	case k.IsExact():
		return 3
	case k.IsString():
		return 2
	case k.IsBinary():
		return 1
	}
	return 0
}

// familyValue converts a base type's value to one type for its whole family.
func familyValue(v Value) (Type, Value) {
	base, inner := v.Base()
	t := base
	switch k := base.Kind; {
	case k.IsTemporal():
		t = Of(DateTimeOffset)
	case k.IsFloat():
		t = Of(Float)
	case k.IsExact():
		return DecimalOf(76, 38), Rescale(inner, base.Scale, 38, false)
	case k.IsString():
		t.Kind = NVarChar
		return t, inner
	}
	return t, Cast(base, t, NoStyle)(inner)
}

func compareVariants(a, b Value) int {
	s, x := familyValue(a)
	t, y := familyValue(b)
	if order := cmp.Compare(variantFamily(s.Kind), variantFamily(t.Kind)); order != 0 {
		return order
	}
	if s.Collation != t.Collation {
		return strings.Compare(s.Collation.Name, t.Collation.Name)
	}
	return Comparer(s)(x, y)
}

func appendVariantKey(key []byte, v Value) []byte {
	t, inner := familyValue(v)
	if key = append(key, 1, byte(variantFamily(t.Kind))); t.Collation != nil {
		key = append(key, t.Collation.Name...)
	}
	return AppendKey(key, t, inner)
}
