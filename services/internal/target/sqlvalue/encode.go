package sqlvalue

import (
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

var (
	errNoNumber   = errors.New("it is not a finite number")
	errOutOfRange = errors.New("it is out of range")
	errRounded    = errors.New("it would be rounded")
)

var uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// Explain adds the column's name and type to an error of EncodeKey or EncodeField.
func (b *Binding) Explain(err error) error {
	return fmt.Errorf("column %q (%s) cannot hold the value: %w", b.To.Name, b.To.Type.Name, err)
}

// encode returns the text that makes the column hold exactly this JSON value, or an error if
// the column cannot hold it. A missing value becomes NULL.
func (b *Binding) encode(value model.Value) (sql.NullString, error) {
	// If the source's JSON column is NOT NULL, null is JSON's null and not SQL's NULL.
	nullIsJSON := b.From.Family == model.JSON && b.Required
	if value == "" || value == document.Null && !nullIsJSON {
		return sql.NullString{}, nil
	}
	text, err := b.encodeValue(value)
	return sql.NullString{String: text, Valid: true}, err
}

// EncodeKey gives the text for one value of an id. If the source can spell that value in several ways, the column
// must keep this spelling. Otherwise a sweep would list an id that no root has, and delete a live row.
func (b *Binding) EncodeKey(part model.Value) (sql.NullString, error) {
	text, err := b.encode(part)
	if err != nil {
		return text, err
	}
	if !text.Valid {
		return text, errors.New("a key cannot be null")
	}
	sized := b.From.Family == model.Decimal && b.From.Precision > 0
	if b.From.Engine != query.SQLite && (b.From.OneSpelling() || sized) {
		return text, nil
	}
	back := model.Value(b.Render(nil, text))
	sameText := back.IsString() && part.IsString() && back.Text() == part.Text()
	// SQLite tells a blob from text by an escape, so there the escapes count too.
	if back != part && (!sameText || b.From.Engine == query.SQLite) {
		return text, errors.New("the key would be read back in another spelling")
	}
	return text, nil
}

func (b *Binding) encodeValue(value model.Value) (string, error) {
	if b.To.IsVariant() {
		return encodeVariant(value)
	}
	if b.From.IsVariant() {
		_, bare := document.SplitTyped([]byte(value))
		value = model.Value(bare)
	}
	switch to := &b.To.Type; to.Family {
	case model.JSON:
		if b.Exact() {
			text, _ := document.SplitExactJSON([]byte(value))
			return string(text), nil
		}
		return string(value), nil
	case model.Array:
		bounds, items, bounded := document.SplitBounded([]byte(value))
		literal, err := b.encodeArray(model.Value(items), bounded)
		if len(bounds) > 0 {
			literal = string(bounds) + "=" + literal
		}
		return literal, err
	case model.Text:
		if b.From.isJSON() {
			return b.encodeText(string(value))
		}
		return b.encodeText(value.Text())
	case model.Boolean:
		if text := asNumber(value); text == "0" || text == "1" {
			return text, nil
		}
		return "", errors.New("it is not true, false, 0 or 1")
	case model.Integer, model.Decimal, model.Float:
		return to.encodeNumber(value)
	case model.Binary:
		return b.encodeBinary(value)
	case model.Time:
		return to.encodeClock(value.Text())
	case model.Date, model.DateTime, model.DateTimeOffset:
		return to.encodeMoment(value.Text())
	case model.UUID:
		if !uuidText.MatchString(value.Text()) {
			return "", errors.New("it is not a UUID")
		}
	}
	return value.Text(), nil
}

func (b *Binding) encodeText(text string) (string, error) {
	to := &b.To
	if to.Padded() && !b.Exact() {
		trimmed := strings.TrimRight(text, " ")
		if trimmed != text && !b.From.Padded() {
			return "", errors.New("its trailing spaces would be lost in the padding")
		}
		text = trimmed
	}
	if to.Engine == query.Postgres && strings.IndexByte(text, 0) >= 0 {
		return "", errors.New("PostgreSQL's text cannot have the character U+0000")
	}
	if to.Length == 0 || len(text) <= to.Length {
		return text, nil
	}
	if length := to.measure(text); length > to.Length {
		return "", fmt.Errorf("its length is %d", length)
	}
	return text, nil
}

// measure gives a text's length as the type's engine counts it: in characters, or in UTF-16 units.
func (t Type) measure(text string) int {
	length := 0
	for _, r := range text {
		length++
		if t.Engine == query.TSQL {
			length += utf16.RuneLen(r) - 1
		}
	}
	return length
}

// encodeBinary gives hexadecimal digits, with the prefix that the engine wants.
func (b *Binding) encodeBinary(value model.Value) (string, error) {
	data, err := base64.StdEncoding.DecodeString(value.Text())
	textInBlob := b.From.Engine == query.SQLite && strings.HasPrefix(string(value), `"\u`)
	switch to := &b.To; {
	case err != nil || !value.IsString() || textInBlob:
		return "", errors.New("it is not binary")
	case to.Length > 0 && len(data) > to.Length, to.Base == "binary" && len(data) < to.Length:
		return "", fmt.Errorf("its length is %d", len(data))
	case to.Engine == query.Postgres:
		return `\x` + hex.EncodeToString(data), nil
	}
	return hex.EncodeToString(data), nil
}

func asNumber(value model.Value) string {
	switch value {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	return string(value)
}

func (t Type) encodeNumber(value model.Value) (string, error) {
	if t.Engine == query.Postgres && t.Family != model.Integer && value.IsString() && isSpecial(value.Text()) {
		return value.Text(), nil
	}
	text := asNumber(value)
	n, ok := parseNumber(text)
	switch {
	case !ok:
		return "", errNoNumber
	case t.Family == model.Float:
		return t.encodeFloat(text, n)
	case t.Precision == 0 && !strings.ContainsAny(text, "eE"):
		return text, nil // The column keeps trailing zeros, and a key needs them.
	case t.Precision == 0:
		return n.plain(0), nil
	case n.digits != "" && -n.exponent > t.Scale:
		return "", errRounded
	case !n.fits(t.Precision, t.Scale), t.Family == model.Integer && !t.holdsInteger(n):
		return "", errOutOfRange
	}
	return n.plain(0), nil
}

func (t Type) holdsInteger(n number) bool {
	i, err := strconv.ParseInt(n.plain(0), 10, 64)
	switch t.Precision {
	case 3:
		return err == nil && i >= 0 && i <= math.MaxUint8
	case 5:
		return err == nil && i >= math.MinInt16 && i <= math.MaxInt16
	case 10:
		return err == nil && i >= math.MinInt32 && i <= math.MaxInt32
	}
	return err == nil
}

func (t Type) floatBits() int {
	if t.Precision <= 24 {
		return 32
	}
	return 64
}

// encodeFloat accepts a number only if it reads back the same from the nearest float.
func (t Type) encodeFloat(text string, n number) (string, error) {
	bits := t.floatBits()
	f, err := strconv.ParseFloat(text, bits)
	smallestNormal := 0x1p-1022
	if bits == 32 {
		smallestNormal = 0x1p-126
	}
	// SQL Server turns subnormal numbers into zero.
	if err != nil || t.Engine == query.TSQL && f != 0 && math.Abs(f) < smallestNormal {
		return "", errOutOfRange
	}
	if back, _ := parseNumber(strconv.FormatFloat(f, 'e', -1, bits)); back != n {
		return "", errRounded
	}
	// A server may parse a real as a double first, so it is sent all the digits of a double.
	return strconv.FormatFloat(f, 'g', -1, 64), nil
}

// items is the binding of an array's items.
func (b *Binding) items() *Binding {
	return &Binding{From: b.From.Items(), To: Column{Type: *b.To.Element}}
}

// encodeArray gives a PostgreSQL literal of type text[].
func (b *Binding) encodeArray(value model.Value, bounded bool) (string, error) {
	values := document.Items([]byte(value))
	if values == nil {
		return "", errors.New("it is not an array")
	}
	items := b.items()
	parts := make([]string, len(values))
	for i, item := range values {
		var err error
		if item[0] == '[' && (bounded || items.To.Family != model.JSON) {
			parts[i], err = b.encodeArray(model.Value(item), bounded)
		} else {
			parts[i], err = items.encodeItem(model.Value(item))
		}
		if err != nil {
			return "", err
		}
	}
	return "{" + strings.Join(parts, ",") + "}", nil
}

// encodeItem gives one item of an array's literal.
func (b *Binding) encodeItem(value model.Value) (string, error) {
	text, err := b.EncodeField(value)
	if !text.Valid {
		return "NULL", err
	}
	return `"` + arrayEscapes.Replace(text.String) + `"`, err
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func encodeVariant(value model.Value) (string, error) {
	if _, _, ok := tsql.SpellVariant(string(value)); !ok {
		return "", errors.New("it has no base type")
	}
	return string(value), nil
}
