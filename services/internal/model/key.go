package model

import (
	"bytes"
	"encoding/json"
	"errors"
)

// A Key is the values of some columns, as a compact JSON array of scalars:
// [5001] or ["eu",7]. It holds a root key, or the link by which a row joins
// another. Only the link of a search (see NewLink) may hold NULL. Values are
// written as in a document, except that a decimal keeps its trailing zeros.
//
// Equal strings are the same key. Different strings may also be the same key, for example under a case-insensitive collation. Only
// the database can decide that, and only the database orders keys.
type Key string

// NewKey joins JSON scalars into a key. It reports false if one is NULL or missing.
func NewKey(values ...[]byte) (Key, bool) {
	for _, value := range values {
		if len(value) == 0 || string(value) == "null" {
			return "", false
		}
	}
	return NewLink(values...), true
}

// NewLink joins JSON scalars into the link of a search. Unlike other keys it may hold NULL, or no value at all. An array or a JSON
// value is in it as a string of the database's own text, which loses neither an array's bounds nor the difference between JSON's
// null and SQL's.
func NewLink(values ...[]byte) Key {
	var space [64]byte
	text := append(space[:0], '[')
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, value...)
	}
	return Key(append(text, ']'))
}

// ParseKey reads a key that came from outside: a JSON array of scalars.
func ParseKey(text string) (Key, error) {
	var values []json.RawMessage
	if err := json.Unmarshal([]byte(text), &values); err != nil || len(values) == 0 {
		return "", errors.New(`a key is a JSON array of values, such as [5001, "eu"]`)
	}
	parts := make([][]byte, len(values))
	for i, value := range values {
		parts[i] = bytes.TrimSpace(value)
		if parts[i][0] == '[' || parts[i][0] == '{' {
			return "", errors.New("a key holds numbers, strings and booleans only")
		}
	}
	key, ok := NewKey(parts...)
	if !ok {
		return "", errors.New("a key cannot hold null")
	}
	return key, nil
}

// Values splits the key into its JSON scalars. The empty Key has none.
func (k Key) Values() []Value {
	if len(k) < 3 {
		return nil
	}
	var values []Value
	start, quoted := 1, false
	for i := 1; i < len(k)-1; i++ {
		switch c := k[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			values = append(values, Value(k[start:i]))
			start = i + 1
		}
	}
	return append(values, Value(k[start:len(k)-1]))
}

// A Value is one JSON scalar of a key.
type Value string

// IsString reports whether the value is a JSON string.
func (v Value) IsString() bool { return len(v) >= 2 && v[0] == '"' }

// Text is a string's characters, or a number's or boolean's literal.
func (v Value) Text() string {
	if !v.IsString() {
		return string(v)
	}
	for i := range len(v) {
		if v[i] == '\\' {
			var text string
			if json.Unmarshal([]byte(v), &text) == nil {
				return text
			}
			break
		}
	}
	return string(v[1 : len(v)-1])
}
