package tds

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
)

var (
	errRange   = errors.New("the value is not a valid instance of its data type")
	errNotNull = errors.New("NULL where the column is not nullable")
)

// textPointer precedes a text, ntext or image value: a counted pointer and a
// timestamp, which matter only to the deprecated READTEXT family.
var textPointer = [1 + 16 + 8]byte{16}

// appendValue appends a value with the framing of its column.
func appendValue(b []byte, c *Column, value any) ([]byte, error) {
	f := c.Type.framing()
	switch {
	case value == nil && !c.Nullable:
		return nil, errNotNull
	case value == nil:
		return appendNull(b, f), nil
	case c.fixed():
		return appendBare(b, c.Type, value)
	case f == pointed:
		b = append(b, textPointer[:]...)
	case f == chunked:
		b = le.AppendUint64(b, 0)
	}
	at := len(b)
	start := at + f.lengthSize()
	b, err := appendBare(appendUnsigned(b, 0, start-at), c.Type, value)
	if err != nil {
		return nil, err
	}
	size := len(b) - start
	putUnsigned(b[at:start], size)
	// The whole value is one chunk; an empty one is itself the terminator.
	if f == chunked && size > 0 {
		putUnsigned(b[at-8:at], size)
		b = le.AppendUint32(b, 0)
	}
	return b, nil
}

func appendNull(b []byte, f framing) []byte {
	switch f {
	case shortLength:
		return le.AppendUint16(b, shortNull)
	case longLength:
		return le.AppendUint32(b, 0)
	case chunked:
		return le.AppendUint64(b, chunkedNull)
	default:
		return append(b, 0)
	}
}

// appendBare appends a value without its length.
func appendBare(b []byte, t Type, value any) ([]byte, error) {
	switch v := value.(type) {
	case bool:
		if t.Kind == Bit && v {
			return append(b, 1), nil
		} else if t.Kind == Bit {
			return append(b, 0), nil
		}
	case int64:
		switch t.Kind {
		case Bit, TinyInt, SmallInt, Int, BigInt:
			return appendInteger(b, t, v)
		}
	case float64:
		switch t.Kind {
		case Real:
			return le.AppendUint32(b, math.Float32bits(float32(v))), finite(float64(float32(v)))
		case Float:
			return le.AppendUint64(b, math.Float64bits(v)), finite(v)
		}
	case string:
		switch t.Kind {
		case Char, VarChar, Text:
			return fit(append1252(b, v), len(b), t, " ")
		case NChar, NVarChar, NText, XML:
			return fit(appendUTF16(b, v), len(b), t, " \x00")
		case Decimal, Numeric:
			return appendDecimal(b, t, v)
		case SmallMoney, Money:
			return appendMoney(b, t, v)
		case UniqueIdentifier:
			id, err := uuid.Parse(v)
			id = swapGUID(id)
			return append(b, id[:]...), err
		}
	case []byte:
		switch t.Kind {
		case Binary, VarBinary, Image, RowVersion, HierarchyID, Geometry, Geography:
			return fit(append(b, v...), len(b), t, "\x00")
		}
	case time.Time:
		switch t.Kind {
		case Date, Time, SmallDateTime, DateTime, DateTime2, DateTimeOffset:
			return appendTime(b, t, v)
		}
	case Typed:
		if t.Kind == Variant {
			return appendVariant(b, v)
		}
	}
	return nil, fmt.Errorf("a Go %T cannot be sent as %s", value, layouts[t.Kind].name)
}

// fit checks the length of the value at b[start:], and pads it if its type says so.
func fit(b []byte, start int, t Type, padding string) ([]byte, error) {
	if t.framing() != shortLength {
		return b, nil
	}
	end := start + t.size()
	if len(b) > end {
		return nil, fmt.Errorf("%d bytes do not fit a %s of %d", len(b)-start, layouts[t.Kind].name, t.size())
	}
	if t.Kind == Char || t.Kind == NChar || t.Kind == Binary || t.Kind == RowVersion {
		for len(b) < end {
			b = append(b, padding...)
		}
	}
	return b, nil
}

// swapGUID converts between a GUID's order in text and on the wire.
func swapGUID(id uuid.UUID) uuid.UUID {
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}

// appendVariant appends a base type, its properties and the value (MS-TDS 2.2.5.5.4).
func appendVariant(b []byte, v Typed) ([]byte, error) {
	t := v.Type
	if !t.valid() || t.framing() != byteLength && t.framing() != shortLength {
		return nil, fmt.Errorf("a sql_variant cannot hold type %+v", t)
	}
	l := layouts[t.Kind]
	var properties []byte
	switch t.Kind {
	case Decimal, Numeric:
		properties = []byte{t.Precision, t.Scale}
	case Time, DateTime2, DateTimeOffset:
		properties = []byte{t.Scale}
	}
	if l.width != 0 {
		properties = append(properties, collations[t.Collation][:]...)
	}
	if l.framing == shortLength {
		properties = le.AppendUint16(properties, uint16(t.size()))
	}
	b = append(b, cmp.Or(l.fixedID, l.id), byte(len(properties)))
	return appendBare(append(b, properties...), t, v.Value)
}
