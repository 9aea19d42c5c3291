package mongodb

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rootstream/rootstream/services/internal/model"
)

const (
	maxDocumentBytes = 16 << 20
	// maxDepth counts the objects and arrays around a value, including the document itself.
	maxDepth = 100
	// maxIDBytes is the connector's own limit. It keeps a request with many ids, or with an id and the largest document, within
	// the size of a command.
	maxIDBytes = 4096
)

var (
	errTooDeep  = fmt.Errorf("the document is nested more than %d deep, which is MongoDB's limit", maxDepth)
	errNotJSON  = errors.New("the document is not a JSON object")
	errNULInKey = errors.New("the name of a field has a NUL character")
)

// encode returns the document for a body. Its first field is the id, and the others keep their order.
// The error says which limit the document exceeds, and quotes nothing of it.
func (s *schema) encode(id string, body []byte) (bsoncore.Document, error) {
	if len(id) > maxIDBytes {
		return nil, fmt.Errorf("the id has %d bytes, and a MongoDB target allows %d", len(id), maxIDBytes)
	}
	in := scanner{text: body}
	if in.peek() != '{' {
		return nil, errNotJSON
	}
	start, dst := bsoncore.ReserveLength(make([]byte, 0, len(id)+len(body)+len(body)/2+32))
	dst, err := s.appendFields(bsoncore.AppendStringElement(dst, idField, id), start, &in, 1)
	if len(dst) > maxDocumentBytes {
		return nil, fmt.Errorf("the document has %d bytes as BSON, and MongoDB allows %d", len(dst), maxDocumentBytes)
	}
	return dst, err
}

// appendFields reads an object or an array, and completes the BSON document whose length is reserved at start.
func (s *schema) appendFields(dst []byte, start int32, in *scanner, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	isArray := in.peek() == '['
	in.skipBracket()
	for i := int64(0); in.peek() != '}' && in.peek() != ']'; i++ {
		typeAt, member := len(dst), s
		dst = append(dst, 0)
		if isArray {
			dst = strconv.AppendInt(dst, i, 10)
		} else {
			quoted := in.scalar()
			if quoted == nil || quoted[0] != '"' {
				return nil, errNotJSON
			}
			dst = appendUnquoted(dst, quoted)
			if bytes.IndexByte(dst[typeAt+1:], 0) >= 0 {
				return nil, errNULInKey
			}
			member = s.member(dst[typeAt+1:])
		}
		var t bsoncore.Type
		if dst, t, err = member.appendValue(append(dst, 0), in, depth); err != nil {
			return nil, err
		}
		dst[typeAt] = byte(t)
	}
	in.skipBracket()
	return bsoncore.AppendDocumentEnd(dst, start)
}

// appendValue reads one value, and returns its BSON type. depth counts the objects and arrays around it.
func (s *schema) appendValue(dst []byte, in *scanner, depth int) ([]byte, bsoncore.Type, error) {
	if s.family == model.JSON {
		return appendJSON(dst, in, depth)
	}
	if opening := in.peek(); opening == '{' || opening == '[' {
		start, dst := bsoncore.ReserveLength(dst)
		dst, err := s.appendFields(dst, start, in, depth+1)
		if opening == '[' {
			return dst, bsoncore.TypeArray, err
		}
		return dst, bsoncore.TypeEmbeddedDocument, err
	}
	value := in.scalar()
	if value == nil {
		return nil, 0, errNotJSON
	}
	dst, t := s.appendScalar(dst, value)
	return dst, t, nil
}

// appendJSON converts the value of a JSON column. The whole value stays text if BSON cannot hold it, which is so if it has a name
// twice, a name with a NUL character, or half of a surrogate pair.
func appendJSON(dst []byte, in *scanner, depth int) ([]byte, bsoncore.Type, error) {
	value, ownDepth := in.value()
	switch {
	case value == nil:
		return nil, 0, errNotJSON
	case depth+ownDepth > maxDepth:
		return nil, 0, errTooDeep
	case jsontext.Value(value).IsValid():
		if converted, t, err := untyped.appendValue(dst, &scanner{text: value}, depth); !errors.Is(err, errNULInKey) {
			return converted, t, err
		}
	}
	return bsoncore.AppendString(dst, string(value)), bsoncore.TypeString, nil
}
