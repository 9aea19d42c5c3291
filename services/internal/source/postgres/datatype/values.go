package datatype

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
)

// AppendJSON appends the JSON of a value that the server has printed under the session settings of
// package connection. A nil text is NULL.
func (t *Codec) AppendJSON(dst, text []byte) []byte {
	if text == nil {
		return append(dst, document.Null...)
	}
	switch t.Family {
	case model.Boolean:
		return strconv.AppendBool(dst, string(text) == "t")
	case model.Integer:
		return append(dst, text...)
	case model.Decimal:
		return document.AppendDecimal(dst, text)
	case model.Float:
		bits := 64
		if t.Precision == 24 {
			bits = 32
		}
		if f, err := strconv.ParseFloat(string(text), bits); err == nil {
			return document.AppendFloat(dst, f, bits)
		}
	case model.Binary:
		return appendBytea(dst, bytes.TrimPrefix(text, []byte(`\x`)))
	case model.DateTime, model.DateTimeOffset:
		return appendTimestamp(dst, text)
	case model.JSON:
		return document.AppendCompact(dst, text)
	case model.Array:
		return t.appendArray(dst, text, t.element.appendItem)
	}
	return document.AppendString(dst, text)
}

// AppendLink is AppendJSON for the value of a link. It writes an array or a JSON value as a string of the server's text, from which
// the server reads the very same value again.
func (t *Codec) AppendLink(dst, text []byte) []byte {
	if text != nil && (t.Family == model.Array || t.Family == model.JSON) {
		return document.AppendString(dst, text)
	}
	return t.AppendJSON(dst, text)
}

// appendItem is AppendJSON for an item of an array.
func (t *Codec) appendItem(dst, text []byte) []byte {
	if t.Family == model.Decimal {
		text = document.TrimDecimal(text)
	}
	return t.AppendJSON(dst, text)
}

// AppendExact is AppendJSON for a value that goes to another PostgreSQL table. It keeps what plain
// JSON would lose, such as array bounds.
func (t *Codec) AppendExact(dst, text []byte) []byte {
	switch {
	case text == nil:
	case t.Family == model.JSON:
		return t.appendExactJSON(dst, text, false)
	case t.Family == model.Array:
		bounds, bounded := document.BoundsOf(text, t.element.Family == model.JSON)
		appendItem := func(dst, item []byte) []byte {
			switch {
			case item != nil && t.element.Family == model.JSON:
				return t.element.appendExactJSON(dst, item, bounded)
			case t.element.Name == document.UnsizedNumeric:
				return t.element.AppendJSON(dst, item)
			}
			return t.element.appendItem(dst, item)
		}
		if bounded {
			return document.AppendBounded(dst, bounds, t.appendArray(nil, text, appendItem))
		}
		return t.appendArray(dst, text, appendItem)
	}
	return t.AppendJSON(dst, text)
}

func (t *Codec) appendExactJSON(dst, text []byte, bounded bool) []byte {
	compact := document.AppendCompact(make([]byte, 0, len(text)), text)
	if t.Name == "jsonb" {
		text = compact // its spaces are the server's
	}
	return document.AppendExactJSON(dst, text, compact, bounded)
}

func appendBytea(dst, digits []byte) []byte {
	// A multiple of three bytes encodes without padding.
	var chunk [192]byte
	dst = append(dst, '"')
	for part := range slices.Chunk(digits, 2*len(chunk)) {
		n, _ := hex.Decode(chunk[:], part)
		dst = base64.StdEncoding.AppendEncode(dst, chunk[:n])
	}
	return append(dst, '"')
}

// appendTimestamp turns "2024-02-29 13:05:00+00" into ISO 8601. The words
// "infinity" and "BC" stay, in a form that PostgreSQL reads back.
func appendTimestamp(dst, text []byte) []byte {
	day, clock, finite := bytes.Cut(text, []byte(" "))
	dst = append(append(dst, '"'), day...)
	if finite {
		clock, era, zoned := bytes.Cut(clock, []byte("+00"))
		dst = append(append(dst, 'T'), clock...)
		if zoned {
			dst = append(append(dst, 'Z'), era...)
		}
	}
	return append(dst, '"')
}

// appendArray turns {{1,NULL},{"a b",2}} into nested arrays. It leaves out any bounds.
func (t *Codec) appendArray(dst, text []byte, appendItem func(dst, item []byte) []byte) []byte {
	var unescaped []byte
	for i := max(bytes.IndexByte(text, '{'), 0); i < len(text); i++ {
		switch text[i] {
		case '{':
			dst = append(dst, '[')
		case '}':
			dst = append(dst, ']')
		case t.delimiter:
			dst = append(dst, ',')
		case '"':
			// Unescaping never lengthens, and the slice must not be nil, which is NULL.
			unescaped = slices.Grow(unescaped[:0], len(text)-i)
			for i++; i < len(text)-1 && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
				unescaped = append(unescaped, text[i])
			}
			dst = appendItem(dst, unescaped)
		default:
			start := i
			for i+1 < len(text) && text[i+1] != t.delimiter && text[i+1] != '}' {
				i++
			}
			element := text[start : i+1]
			if string(element) == "NULL" {
				element = nil
			}
			dst = appendItem(dst, element)
		}
	}
	return dst
}
