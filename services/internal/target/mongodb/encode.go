package mongodb

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rootstream/rootstream/services/internal/document"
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

// An encoder turns bodies into BSON documents. It reuses its buffers, so it is for one goroutine.
type encoder struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	// inner encodes the values of JSON columns.
	inner *encoder
}

// encode returns the document for a body. Its first field is the id, and the others keep their order.
// The error says which limit the document exceeds, and quotes nothing of it.
func (e *encoder) encode(s *schema, id string, body []byte) (bsoncore.Document, error) {
	if len(id) > maxIDBytes {
		return nil, fmt.Errorf("the id has %d bytes, and a MongoDB target allows %d", len(id), maxIDBytes)
	}
	e.reset(body)
	if e.decoder.PeekKind() != '{' {
		return nil, errNotJSON
	}
	start, dst := bsoncore.ReserveLength(make([]byte, 0, len(id)+len(body)+len(body)/4+32))
	dst, err := e.appendFields(bsoncore.AppendStringElement(dst, idField, id), start, s, 1)
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case malformed && document.IsJSON(body):
		return nil, errTooDeep // It is past the decoder's own limit.
	case malformed:
		return nil, errNotJSON
	case err != nil:
		return nil, err
	case len(dst) > maxDocumentBytes:
		return nil, fmt.Errorf("the document has %d bytes as BSON, and MongoDB allows %d", len(dst), maxDocumentBytes)
	}
	return dst, nil
}

func (e *encoder) reset(text []byte) {
	e.input = *bytes.NewBuffer(text)
	e.decoder.Reset(&e.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// appendFields reads an object or an array, and completes the BSON document whose length is reserved at start.
func (e *encoder) appendFields(dst []byte, start int32, s *schema, depth int) ([]byte, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	opening, err := e.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	isArray := opening.Kind() == '['
	for i := int64(0); e.decoder.PeekKind() != '}' && e.decoder.PeekKind() != ']'; i++ {
		typeAt, member := len(dst), s
		dst = append(dst, 0)
		if isArray {
			dst = strconv.AppendInt(dst, i, 10)
		} else {
			quoted, err := e.decoder.ReadValue()
			if err != nil {
				return nil, err
			}
			dst = appendUnquoted(dst, quoted)
			if bytes.IndexByte(dst[typeAt+1:], 0) >= 0 {
				return nil, errNULInKey
			}
			member = s.member(dst[typeAt+1:])
		}
		var t bsoncore.Type
		if dst, t, err = e.appendValue(append(dst, 0), member, depth); err != nil {
			return nil, err
		}
		dst[typeAt] = byte(t)
	}
	if _, err := e.decoder.ReadToken(); err != nil {
		return nil, err
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}

// appendValue reads one value, and returns its BSON type. depth counts the objects and arrays around it.
func (e *encoder) appendValue(dst []byte, s *schema, depth int) ([]byte, bsoncore.Type, error) {
	if kind := e.decoder.PeekKind(); s.family != model.JSON && (kind == '{' || kind == '[') {
		start, dst := bsoncore.ReserveLength(dst)
		dst, err := e.appendFields(dst, start, s, depth+1)
		if kind == '[' {
			return dst, bsoncore.TypeArray, err
		}
		return dst, bsoncore.TypeEmbeddedDocument, err
	}
	value, err := e.decoder.ReadValue()
	if err != nil {
		return nil, 0, err
	}
	if s.family == model.JSON {
		return e.appendJSON(dst, value, depth)
	}
	dst, t := s.appendScalar(dst, value)
	return dst, t, nil
}

// appendJSON converts the value of a JSON column. The whole value stays text if BSON cannot hold it, which is so if it has a name
// twice, a name with a NUL character, or half of a surrogate pair.
func (e *encoder) appendJSON(dst []byte, value jsontext.Value, depth int) ([]byte, bsoncore.Type, error) {
	if value.IsValid() {
		if e.inner == nil {
			e.inner = new(encoder)
		}
		e.inner.reset(value)
		if converted, t, err := e.inner.appendValue(dst, untyped, depth); !errors.Is(err, errNULInKey) {
			return converted, t, err
		}
	}
	return bsoncore.AppendString(dst, string(value)), bsoncore.TypeString, nil
}
