package mongodb

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
)

// appendScalar appends the BSON of a JSON scalar, and returns its type. A value that the schema's type cannot hold exactly becomes
// a string.
func (s *schema) appendScalar(dst, value []byte) ([]byte, bsoncore.Type) {
	switch value[0] {
	case 'n':
		return dst, bsoncore.TypeNull
	case 't', 'f':
		return bsoncore.AppendBoolean(dst, value[0] == 't'), bsoncore.TypeBoolean
	case '"':
		if typed, t, ok := s.appendTyped(dst, value[1:len(value)-1]); ok {
			return typed, t
		}
		start, dst := bsoncore.ReserveLength(dst)
		dst = append(appendUnquoted(dst, value), 0)
		return bsoncore.UpdateLength(dst, start, int32(len(dst)-int(start)-4)), bsoncore.TypeString
	}
	return s.appendNumber(dst, value)
}

func appendUnquoted(dst, quoted []byte) []byte {
	if text := quoted[1 : len(quoted)-1]; bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return append(dst, text...)
	}
	dst, _ = jsontext.AppendUnquote(dst, quoted) // It replaces invalid UTF-8, which is its only error here.
	return dst
}

// appendNumber does not rely on the column's type, since a column of SQLite can hold any value.
func (s *schema) appendNumber(dst, number []byte) ([]byte, bsoncore.Type) {
	if s.family != model.Decimal {
		whole, isWhole := parseInteger(number)
		if isWhole && s.family != model.Float {
			return bsoncore.AppendInt64(dst, whole), bsoncore.TypeInt64
		}
		if f, ok := parseDouble(number); ok {
			return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble
		}
	}
	if high, low, exact := parseDecimal(number); exact {
		return bsoncore.AppendDecimal128(dst, high, low), bsoncore.TypeDecimal128
	}
	return bsoncore.AppendString(dst, string(number)), bsoncore.TypeString
}

func parseInteger(number []byte) (int64, bool) {
	for _, c := range number {
		if c == '.' || c > '9' {
			return 0, false
		}
	}
	whole, err := strconv.ParseInt(string(number), 10, 64)
	return whole, err == nil && string(number) != "-0"
}

// parseDouble accepts a number only if the nearest Double prints with the same digits.
func parseDouble(number []byte) (float64, bool) {
	f, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return 0, false
	}
	var room [40]byte
	format := byte('f')
	if bytes.IndexByte(number, 'e') >= 0 {
		format = 'e'
	}
	return f, bytes.Equal(strconv.AppendFloat(room[:0], f, format, -1, 64), number)
}

// appendTyped converts the text of a JSON string, still escaped, if the column's type says that it stands for something else.
// No such text needs an escape. So one that has an escape stays a string, as text in a binary column of SQLite must.
func (s *schema) appendTyped(dst, text []byte) ([]byte, bsoncore.Type, bool) {
	switch s.family {
	case model.Date, model.DateTime, model.DateTimeOffset:
		if instant, exact := parseDate(text, s.family); exact {
			return bsoncore.AppendDateTime(dst, instant.UnixMilli()), bsoncore.TypeDateTime, true
		}
	case model.Binary:
		if data, err := base64.StdEncoding.Strict().AppendDecode(nil, text); err == nil {
			return bsoncore.AppendBinary(dst, bson.TypeBinaryGeneric, data), bsoncore.TypeBinary, true
		}
	case model.UUID:
		if id, err := uuid.ParseBytes(text); err == nil {
			return bsoncore.AppendBinary(dst, bson.TypeBinaryUUID, id[:]), bsoncore.TypeBinary, true
		}
	case model.Float:
		if f, special := specialNumbers[string(text)]; special {
			return bsoncore.AppendDouble(dst, f.double), bsoncore.TypeDouble, true
		}
	case model.Decimal:
		if f, special := specialNumbers[string(text)]; special {
			return bsoncore.AppendDecimal128(dst, f.decimalHigh, 0), bsoncore.TypeDecimal128, true
		}
	}
	return dst, 0, false
}

// specialNumbers are the numbers that a body has as strings, with their values as a Double and as a Decimal128.
var specialNumbers = map[string]struct {
	double      float64
	decimalHigh uint64
}{
	"NaN":       {math.Float64frombits(0x7ff8 << 48), 0x7c << 56},
	"Infinity":  {math.Inf(1), 0x78 << 56},
	"-Infinity": {math.Inf(-1), 0xf8 << 56},
}

// parseDate accepts a value only if a Date loses nothing of it. A Date counts milliseconds and has no offset.
// A value without an offset is taken as UTC.
func parseDate(text []byte, family model.Family) (time.Time, bool) {
	instant, err := time.Parse(document.TimeLayout(family), string(text))
	_, offset := instant.Zone()
	return instant, err == nil && offset == 0 && instant.Nanosecond()%int(time.Millisecond) == 0
}
