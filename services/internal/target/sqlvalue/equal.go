package sqlvalue

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// SameJSON reports whether two texts mean the same, whatever the order of their
// members and the spelling of their numbers and strings. They may be nested to any depth.
func SameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var values [2]any
	for i, text := range [][]byte{a, b} {
		if newDecoder(text).Decode(&values[i]) != nil {
			// The text is either invalid or too deep for the decoder.
			x, xOK := digest(a)
			y, yOK := digest(b)
			return xOK && yOK && x == y
		}
	}
	return sameValue(values[0], values[1])
}

func newDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder
}

func sameValue(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameValue)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case json.Number:
		b, _ := b.(json.Number)
		x, xOK := parseNumber(string(a))
		y, yOK := parseNumber(string(b))
		return a == b || xOK && yOK && x == y
	}
	return a == b
}

// A container is an array or an object that digest has yet to reach the end of.
type container struct {
	object bool
	// parts are the digests of its items, or of its names and values in turn.
	parts []string
}

// digest hashes a JSON value, so that values which mean the same have the same hash. It does not recurse.
func digest(text []byte) (hash string, valid bool) {
	decoder := newDecoder(text)
	var open []container
	for {
		token, err := decoder.Token()
		if err != nil {
			return "", false
		}
		switch token {
		case json.Delim('['), json.Delim('{'):
			open = append(open, container{object: token == json.Delim('{')})
			continue
		case json.Delim(']'), json.Delim('}'):
			hash = open[len(open)-1].digest()
			open = open[:len(open)-1]
		default:
			hash = digestScalar(token)
		}
		if len(open) == 0 {
			return hash, true
		}
		innermost := &open[len(open)-1]
		innermost.parts = append(innermost.parts, hash)
	}
}

func (c container) digest() string {
	if !c.object {
		return hashOf(c.parts)
	}
	members := map[string]string{}
	for pair := range slices.Chunk(c.parts, 2) {
		members[pair[0]] = pair[1]
	}
	return hashOf(members)
}

func digestScalar(token json.Token) string {
	if text, isNumber := token.(json.Number); isNumber {
		if value, ok := parseNumber(string(text)); ok {
			return hashOf(value)
		}
	}
	return hashOf(token)
}

// hashOf hashes a value with its type. Package fmt prints a map in the order of its keys.
func hashOf[T any](value T) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%T %#v", value, value)))
}
