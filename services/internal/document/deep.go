package document

import (
	"bytes"
	"encoding/json"
)

// The standard decoders refuse JSON that is nested more than 10,000 deep, which a JSON column can be. These functions take any depth.

// Fields returns the top-level fields of a body, or nil if it is not a JSON object.
func Fields(body []byte) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	err := EachField(body, func(name []byte, start, end int) error {
		fields[string(name)] = body[start:end:end]
		return nil
	})
	if err != nil {
		return nil
	}
	return fields
}

// Items returns the items of a JSON array, or nil for any other text.
func Items(array []byte) (items []json.RawMessage) {
	if json.Unmarshal(array, &items) == nil {
		return items
	}
	decoder := tokensOf(array)
	if token, err := decoder.Token(); err != nil || token != json.Delim('[') || !IsJSON(array) {
		return nil
	}
	for items = nil; decoder.More(); {
		start := len(array) - len(bytes.TrimLeft(array[decoder.InputOffset():], ","+whitespace))
		if skipValue(decoder) != nil {
			return nil
		}
		items = append(items, array[start:decoder.InputOffset()])
	}
	return items
}

// IsJSON reports whether a text is one JSON value.
func IsJSON(text []byte) bool {
	if json.Valid(text) {
		return true
	}
	decoder := tokensOf(text)
	return skipValue(decoder) == nil && checkEnd(text[decoder.InputOffset():]) == nil
}

func tokensOf(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // A number may be too large for a float64.
	return decoder
}

// AppendCompact appends valid JSON without its spaces.
func AppendCompact(dst, text []byte) []byte {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\' && i+1 < len(text):
			dst = append(dst, c)
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c <= ' ':
			continue
		}
		dst = append(dst, text[i])
	}
	return dst
}
