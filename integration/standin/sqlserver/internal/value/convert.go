package value

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
)

// NoStyle is the style of a CAST, and of a CONVERT that names none.
const NoStyle = -1

// Converter turns a value of one type into a value of another. NULL stays NULL.
type Converter func(Value) Value

// Same is the conversion that changes nothing.
func Same(v Value) Value { return v }

// Coerce returns an implicit conversion, or raises the error for one that SQL Server does not make.
func Coerce(from, to Type) Converter {
	f, t := from.Kind, to.Kind
	if conversion(from, to, NoStyle) == nil || f.IsTemporal() && t.IsNumber() && !f.isOldDateTime() {
		panic(Errorf(206, "Operand type clash: %s is incompatible with %s", f, t))
	}
	if f.IsString() && t.IsBinary() && t != Image || f.IsTemporal() && t.IsNumber() || f >= XML && t != f {
		panic(Errorf(257, "Implicit conversion from data type %s to %s is not allowed. Use the CONVERT function to run this query.", f, t))
	}
	return Cast(from, to, NoStyle)
}

// Cast returns an explicit conversion. Like CAST, it cuts long strings silently.
func Cast(from, to Type, style int) Converter {
	if from.Kind == to.Kind && from.Length == to.Length && from.Scale == to.Scale && from.Precision <= to.Precision {
		return Same
	}
	convert := conversion(from, to, style)
	if convert == nil {
		panic(Errorf(529, "Explicit conversion from data type %s to %s is not allowed.", from.Kind, to.Kind))
	}
	return func(v Value) Value {
		if !v.Valid {
			return v
		}
		return convert(v)
	}
}

func conversion(from, to Type, style int) Converter {
	f, t := from.Kind, to.Kind
	switch {
	case f == Untyped || f == t && (f == GUID || f >= XML):
		return Same
	case t == Variant:
		return toVariant(from)
	case f == Variant:
		return fromVariant(to, style)
	case t.IsCLR():
		return toCLR(f, t)
	case f.IsCLR():
		return fromCLR(f, to)
	case f.IsLegacyLOB() && (f == Image && !t.IsBinary() || f != Image && !t.IsString() && t != XML):
		return nil
	case t.IsLegacyLOB() && !f.IsString() && (t != Image || !f.IsBinary()):
		return nil
	case t.IsString():
		return toString(from, to, style)
	case t.IsBinary():
		return toBinary(from, to, style)
	case t.IsNumber():
		return toNumber(from, to)
	case t.IsTemporal():
		return toTemporal(from, to, style)
	case t == GUID && f.IsString():
		return func(v Value) Value { return ParseGUID(v.S) }
	case t == GUID && f.IsBinary():
		return func(v Value) Value { return fitLength(v.S, Sized(Binary, 16)) }
	case t == XML && f.IsString():
		return checkXML
	}
	return nil
}

func fitLength(s string, t Type) Value {
	if t.Kind == RowVersion {
		t = Sized(Binary, 8)
	}
	if t.Length == Max {
		return FromString(s)
	}
	if t.Kind.IsBinary() {
		s = s[:min(len(s), t.Length)]
	} else if len(s) > t.Length {
		s = Substring(s, 0, t.Length)
	}
	switch t.Kind {
	case Binary:
		s += strings.Repeat("\x00", t.Length-len(s))
	case Char, NChar:
		s += strings.Repeat(" ", t.Length-Units(s))
	}
	return FromString(s)
}

func toString(from, to Type, style int) Converter {
	var spell func(Value) string
	switch f := from.Kind; {
	case f.IsString() || f == XML:
		spell = func(v Value) string { return v.S }
		if f.IsUnicode() && !to.Kind.IsUnicode() {
			spell = func(v Value) string { return narrow(v.S) }
		}
	case f.IsBinary() && (style == 1 || style == 2):
		spell = func(v Value) string { return "0x"[2*(style-1):] + strings.ToUpper(hex.EncodeToString([]byte(v.S))) }
	case f.IsBinary():
		spell = func(v Value) string { return Decode(v.S, to.Kind.IsUnicode()) }
	case f == GUID:
		spell = FormatGUID
	case f.IsMoney() && style == 1:
		panic(Unsupported("CONVERT style 1 for money"))
	case f.IsMoney() && style != 2 && style != 126:
		spell = func(v Value) string { return FormatExact(Rescale(v, 4, 2, true), 2) }
	case f.IsExact():
		spell = func(v Value) string { return FormatExact(v, from.Scale) }
	case f.IsFloat():
		spell = func(v Value) string { return formatFloat(v.Float(), style) }
	default:
		spell = func(v Value) string { return formatTemporal(v, from, style) }
	}
	return func(v Value) Value {
		s := spell(v)
		if (from.Kind.IsNumber() || from.Kind == GUID) && to.Length != Max && len(s) > to.Length {
			if from.Kind > Int || from.Kind == GUID || to.Kind.IsUnicode() {
				panic(overflow("expression", to.Kind))
			}
			s = "*"
		}
		return fitLength(s, to)
	}
}

func toBinary(from, to Type, style int) Converter {
	switch f := from.Kind; {
	case f.IsBinary() || f == GUID:
		return func(v Value) Value { return fitLength(v.S, to) }
	case f.IsString() && (style == 1 || style == 2):
		return func(v Value) Value {
			digits, prefixed := strings.CutPrefix(strings.ToLower(v.S), "0x")
			b, err := hex.DecodeString(digits)
			if err != nil || prefixed != (style == 1) {
				panic(Errorf(8114, "Error converting data type %s to varbinary.", f))
			}
			return fitLength(string(b), to)
		}
	case f.IsString():
		return func(v Value) Value { return fitLength(string(Encode(v.S, f.IsUnicode(), false)), to) }
	case f.IsInteger():
		return func(v Value) Value {
			b := binary.BigEndian.AppendUint64(make([]byte, max(to.Length, 0)), uint64(v.N))
			clear(b[:len(b)-from.MaxBytes()])
			size := from.MaxBytes()
			if to.Kind == Binary || to.Length > 0 && to.Length < size {
				size = to.Length
			}
			return FromString(string(b[len(b)-size:]))
		}
	}
	return func(Value) Value { panic(Unsupported("the conversion from %s to %s", from.Kind, to.Kind)) }
}

func toNumber(from, to Type) Converter {
	switch f := from.Kind; {
	case f.IsExact():
		return func(v Value) Value { return fromExact(v, from, to) }
	case f.IsFloat():
		return func(v Value) Value { return fromFloat(v.Float(), to) }
	case f.IsString():
		return func(v Value) Value { return parseNumber(v.S, f, to) }
	case f.isOldDateTime():
		return func(v Value) Value {
			days := float64(v.N-epoch1900) / Day
			if to.Kind.IsInteger() {
				days = math.Round(days)
			}
			return fromFloat(days, to)
		}
	case f.IsBinary() && to.Kind.IsInteger():
		return func(v Value) Value {
			padded := append(make([]byte, 8), v.S...)
			n, unused := binary.BigEndian.Uint64(padded[len(padded)-8:]), 64-8*to.MaxBytes()
			if to.Kind <= TinyInt {
				return fromExact(FromInt(int64(uint8(n))), Of(Int), to)
			}
			return FromInt(int64(n<<unused) >> unused)
		}
	}
	return nil
}

func toTemporal(from, to Type, style int) Converter {
	switch f := from.Kind; {
	case f.IsString():
		return func(v Value) Value { return parseTemporal(v.S, to, style) }
	case f == Time && to.Kind == Date || f == Date && to.Kind == Time:
	case f == Time:
		return func(v Value) Value { return FitTemporal(FromInt(v.N+epoch1900), to) }
	case f.IsTemporal():
		return func(v Value) Value { return FitTemporal(v, to) }
	case f.IsNumber() && to.Kind.isOldDateTime():
		days := toNumber(from, Of(Float))
		return func(v Value) Value {
			whole, fraction := math.Modf(days(v).Float())
			if math.Abs(whole) > 3e6 {
				panic(overflow("expression", to.Kind))
			}
			return FitTemporal(FromInt(epoch1900+int64(whole)*Day+int64(fraction*Day)), to)
		}
	}
	return nil
}

// swapGUID turns a GUID's printed byte order into its stored order, and back.
func swapGUID(b []byte) []byte {
	slices.Reverse(b[:4])
	slices.Reverse(b[4:6])
	slices.Reverse(b[6:8])
	return b
}

// ParseGUID reads a uniqueidentifier; as in SQL Server, what follows its 36 characters is ignored.
func ParseGUID(s string) Value {
	if s = strings.TrimPrefix(s, "{"); len(s) >= 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' {
		if b, err := hex.DecodeString(strings.ReplaceAll(s[:36], "-", "")); err == nil && len(b) == 16 {
			return FromString(string(swapGUID(b)))
		}
	}
	panic(Errorf(8169, "Conversion failed when converting from a character string to uniqueidentifier."))
}

// FormatGUID spells a uniqueidentifier.
func FormatGUID(v Value) string {
	h := strings.ToUpper(hex.EncodeToString(swapGUID([]byte(v.S))))
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

// checkXML accepts well-formed fragments. Unlike SQL Server, it keeps their spelling.
func checkXML(v Value) Value {
	decoder := xml.NewDecoder(strings.NewReader(v.S))
	for {
		if _, err := decoder.Token(); errors.Is(err, io.EOF) {
			return v
		} else if err != nil {
			panic(Errorf(9400, "XML parsing: %v", err))
		}
	}
}
