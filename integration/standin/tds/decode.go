package tds

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"
)

var errLength = errors.New("the data type has an invalid data length or metadata length")

// readTyped reads a parameter's TYPE_INFO and value.
func readTyped(in *cursor) (Type, any) {
	id := in.uint8()
	if id == typeNull {
		return Type{}, nil
	}
	var b []byte
	t, fixed := readType(in, id)
	switch {
	case in.err != nil:
	case fixed:
		b = in.take(t.size())
	default:
		b = readFramed(in, t)
	}
	if in.err != nil || b == nil {
		return t, nil
	}
	value, err := decode(t, b)
	if err != nil {
		in.fail(err)
	}
	return t, value
}

// kindOf finds the first kind whose layout matches, or else Null.
func kindOf(matches func(layout) bool) Kind {
	return Kind(1 + slices.IndexFunc(layouts[1:], matches))
}

func readType(in *cursor, id byte) (t Type, fixed bool) {
	if kind := kindOf(func(l layout) bool { return l.fixedID == id && id != 0 }); kind != Null {
		return Type{Kind: kind}, true
	}
	t.Kind = kindOf(func(l layout) bool { return l.id == id })
	l := layouts[t.Kind]
	switch t.Kind {
	case Null, Variant, HierarchyID:
		in.fail(fmt.Errorf("data type 0x%02X is not implemented as a parameter", id))
	case Date:
	case Time, DateTime2, DateTimeOffset:
		t.Scale = in.uint8()
	case Decimal, Numeric:
		in.take(1) // the size, which the precision implies
		t.Precision, t.Scale = in.uint8(), in.uint8()
	case UniqueIdentifier:
		in.take(1)
	case XML:
		if in.uint8() != 0 {
			in.fail(errors.New("xml with a schema is not implemented"))
		}
	default:
		size := in.number(l.framing.lengthSize())
		switch {
		case l.framing == byteLength:
			if t.Kind = kindOf(func(l layout) bool { return l.id == id && l.size == size }); t.Kind == Null {
				in.fail(errLength)
			}
		case l.framing == shortLength && size == shortMax:
			t.Length = Max
		case l.framing == shortLength:
			t.Length = max(size/max(l.width, 1), 1)
		}
		if l.width != 0 {
			in.take(len(collations[0])) // a parameter takes the database's collation
		}
	}
	if !t.valid() {
		in.fail(errLength)
	}
	return t, false
}

// readFramed reads a value's bytes, which are nil only for NULL.
func readFramed(in *cursor, t Type) []byte {
	f := t.framing()
	if f == chunked {
		return readChunks(in)
	}
	size := unsigned(in.take(f.lengthSize()))
	if f == byteLength && size == 0 || f == shortLength && size == shortNull || size == longNull {
		return nil
	}
	if f == shortLength && int(size) > t.size() {
		in.fail(errLength)
	}
	return in.take(int(size))
}

func readChunks(in *cursor) []byte {
	total := unsigned(in.take(8))
	if total == chunkedNull {
		return nil
	}
	b := []byte{}
	for size := in.number(4); size != 0; size = in.number(4) {
		b = append(b, in.take(size)...)
	}
	if total != chunkedUnknown && total != uint64(len(b)) {
		in.fail(errLength)
	}
	return b
}

func decode(t Type, b []byte) (any, error) {
	switch l := layouts[t.Kind]; {
	case l.width == 1:
		return decode1252(b), nil
	case l.width == 2 && len(b)%2 != 0:
		return nil, errLength
	case l.width == 2:
		return decodeUTF16(b), nil
	case l.framing != byteLength:
		return b, nil
	case t.Kind == Decimal || t.Kind == Numeric:
		return decodeDecimal(t, b)
	case len(b) != t.size():
		return nil, errLength
	}
	switch t.Kind {
	case Bit:
		return b[0] != 0, nil
	case TinyInt, SmallInt, Int, BigInt:
		return decodeInteger(b), nil
	case Real:
		f := float64(math.Float32frombits(le.Uint32(b)))
		return f, finite(f)
	case Float:
		f := math.Float64frombits(le.Uint64(b))
		return f, finite(f)
	case SmallMoney, Money:
		return decodeMoney(b), nil
	case UniqueIdentifier:
		return strings.ToUpper(swapGUID(uuid.UUID(b)).String()), nil
	default:
		return decodeTime(t, b)
	}
}
