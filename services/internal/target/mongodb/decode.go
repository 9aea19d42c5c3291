package mongodb

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
)

// decode returns the body of a stored document, without its id. A value that the encoder would have given another BSON type is
// shown in MongoDB's Extended JSON, as {"$numberInt":"7"} is. So documents that differ only in a type have bodies that differ.
func (s *schema) decode(stored bsoncore.Document) []byte {
	return s.appendObject(make([]byte, 0, len(stored)), stored, true)
}

func (s *schema) appendObject(dst []byte, object bsoncore.Document, isRoot bool) []byte {
	dst = append(dst, '{')
	start := len(dst)
	elements, _ := object.Elements() // The server stores only valid BSON.
	for _, element := range elements {
		name := element.KeyBytes()
		if isRoot && string(name) == idField {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(document.AppendString(dst, name), ':')
		dst = s.member(name).appendDecoded(dst, element.Value())
	}
	return append(dst, '}')
}

func (s *schema) appendDecoded(dst []byte, value bsoncore.Value) []byte {
	switch value.Type {
	case bsoncore.TypeEmbeddedDocument:
		return s.appendObject(dst, value.Document(), false)
	case bsoncore.TypeArray:
		dst = append(dst, '[')
		items, _ := value.Array().Values() // The server stores only valid BSON.
		for i, item := range items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = s.appendDecoded(dst, item)
		}
		return append(dst, ']')
	}
	plain := s.appendPlain(dst, value)
	if text := plain[len(dst):]; len(text) > 0 {
		var room [64]byte
		if again, t := s.appendScalar(room[:0], text); t == value.Type && bytes.Equal(again, value.Data) {
			return plain
		}
	}
	return appendExtended(dst, value)
}

// appendPlain appends a scalar as a source would write it. It appends nothing for a type that no source's value gets.
func (s *schema) appendPlain(dst []byte, value bsoncore.Value) []byte {
	switch value.Type {
	case bsoncore.TypeNull:
		return append(dst, document.Null...)
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, value.Boolean())
	case bsoncore.TypeInt64:
		return strconv.AppendInt(dst, value.Int64(), 10)
	case bsoncore.TypeDouble:
		f := value.Double()
		if s.family != model.Float && math.Abs(f) >= 1<<53 && !math.IsInf(f, 0) {
			return strconv.AppendFloat(dst, f, 'e', -1, 64) // Written in full, it would be taken for an integer.
		}
		return document.AppendFloat(dst, f, 64)
	case bsoncore.TypeDecimal128:
		return appendDecimal(dst, bson.NewDecimal128(value.Decimal128()))
	case bsoncore.TypeDateTime:
		return document.AppendTime(dst, value.Time().UTC(), s.family)
	case bsoncore.TypeBinary:
		return s.appendBinary(dst, value)
	case bsoncore.TypeString:
		return s.appendText(dst, value.StringValue())
	}
	return dst
}

func (s *schema) appendBinary(dst []byte, value bsoncore.Value) []byte {
	_, data := value.Binary()
	id, err := uuid.FromBytes(data)
	switch {
	case s.family != model.UUID || err != nil:
		return document.AppendBinary(dst, data)
	case s.upperCase:
		return document.AppendString(dst, strings.ToUpper(id.String()))
	}
	return document.AppendString(dst, id.String())
}

func (s *schema) appendText(dst []byte, text string) []byte {
	switch {
	case s.family == model.Decimal && isNumber(text):
		return append(dst, text...) // It has too many digits for a Decimal128.
	case s.family == model.Binary && text != "" && text[0] < 0x80:
		// The escape marks text in a binary column, as the SQLite source does.
		return append(fmt.Appendf(dst, `"\u%04x`, text[0]), document.AppendString(nil, text[1:])[1:]...)
	}
	return document.AppendString(dst, text)
}

func isNumber(text string) bool {
	value := jsontext.Value(text)
	return value.Kind() == '0' && value.IsValid() && strings.TrimSpace(text) == text
}

// appendExtended appends a scalar together with its type. Extended JSON has no such form for a string, so that gets one like the others.
func appendExtended(dst []byte, value bsoncore.Value) []byte {
	if text, ok := value.StringValueOK(); ok {
		return append(document.AppendString(append(dst, `{"$string":`...), text), '}')
	}
	const before, after = `{"v":`, `}`
	wrapped := bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, "v", value))
	text, err := bson.MarshalExtJSON(bson.Raw(wrapped), true, false)
	if err != nil {
		return append(document.AppendBinary(append(dst, `{"$unknown":`...), value.Data), '}')
	}
	return append(dst, text[len(before):len(text)-len(after)]...)
}
