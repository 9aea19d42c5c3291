package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// lenient makes a decoder accept everything that encoding/json accepts.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// NewDecoder reads JSON token by token. It accepts what encoding/json does, and neither copies nor changes the buffer's bytes.
func NewDecoder(text *bytes.Buffer) *jsontext.Decoder { return jsontext.NewDecoder(text, lenient...) }

// A fieldReader holds the buffers that EachField reuses between calls.
type fieldReader struct {
	body    bytes.Buffer
	decoder jsontext.Decoder
	name    []byte
}

var fieldReaders = sync.Pool{New: func() any { return new(fieldReader) }}

var errNotAnObject = errors.New("the document is not a JSON object")

// EachField calls visit for each top-level field of a body, with the field's name and the start and end offsets of its value. The
// name is valid only during the call. EachField stops at the first error. A value may be nested to any depth.
func EachField(body []byte, visit func(name []byte, start, end int) error) error {
	r := fieldReaders.Get().(*fieldReader)
	defer fieldReaders.Put(r)
	r.body = *bytes.NewBuffer(body)
	r.decoder.Reset(&r.body, lenient...)
	if token, err := r.decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return errNotAnObject
	}
	for visited := 0; r.decoder.PeekKind() != '}'; visited++ {
		quoted, err := r.decoder.ReadValue()
		if err != nil {
			return errNotAnObject // The decoder's error may quote the body.
		}
		r.name, _ = jsontext.AppendUnquote(r.name[:0], quoted) // It replaces invalid UTF-8, which is its only error here.
		value, err := r.decoder.ReadValue()
		if err != nil {
			return eachDeepField(body, visited, visit) // The value is either invalid or too deep for jsontext.
		}
		end := int(r.decoder.InputOffset())
		if err := visit(r.name, end-len(value), end); err != nil {
			return err
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return errNotAnObject
	}
	return checkEnd(body[r.decoder.InputOffset():])
}

// eachDeepField is EachField for an object whose first fields have been visited already. jsontext stops at a depth of 10,000,
// which a JSON column can exceed. The tokens of encoding/json have no such limit, but are much slower to read.
func eachDeepField(body []byte, visited int, visit func(name []byte, start, end int) error) error {
	decoder := tokensOf(body)
	if _, err := decoder.Token(); err != nil {
		return errNotAnObject
	}
	for i := 0; decoder.More(); i++ {
		token, err := decoder.Token()
		name, isName := token.(string)
		if err != nil || !isName {
			return errNotAnObject
		}
		start := len(body) - len(bytes.TrimLeft(body[decoder.InputOffset():], ":"+whitespace))
		if skipValue(decoder) != nil {
			return errNotAnObject
		}
		if i < visited {
			continue
		}
		if err := visit([]byte(name), start, int(decoder.InputOffset())); err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return errNotAnObject
	}
	return checkEnd(body[decoder.InputOffset():])
}

// skipValue reads all the tokens of the next value.
func skipValue(decoder *json.Decoder) error {
	depth := 0
	for {
		token, err := decoder.Token()
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if err != nil || depth == 0 {
			return err
		}
	}
}

const whitespace = " \t\r\n"

// checkEnd refuses anything but whitespace after a body's closing brace.
func checkEnd(rest []byte) error {
	if len(bytes.Trim(rest, whitespace)) > 0 {
		return errNotAnObject
	}
	return nil
}
