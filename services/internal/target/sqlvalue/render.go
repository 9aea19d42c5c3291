package sqlvalue

import (
	"database/sql"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Render appends the JSON that the source would give for a column's value. The value is text that the database
// printed, or that this package encoded. Render loses nothing, even of a value that the source could not have.
func (b *Binding) Render(dst []byte, value sql.NullString) []byte {
	if !value.Valid {
		return append(dst, document.Null...)
	}
	text := value.String
	switch b.To.Family {
	case model.Boolean:
		return b.renderNumber(dst, asNumber(model.Value(text)))
	case model.Integer, model.Decimal, model.Float:
		return b.renderNumber(dst, text)
	case model.Date, model.DateTime, model.DateTimeOffset:
		return b.renderMoment(dst, text)
	case model.Binary:
		if data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
			return document.AppendBinary(dst, data)
		}
	case model.UUID:
		text = strings.ToLower(text)
		if b.From.Engine == query.TSQL {
			text = strings.ToUpper(text)
		}
	case model.JSON:
		return b.renderJSON(dst, text)
	case model.Array:
		return b.renderArray(dst, text)
	case model.Text, model.Other:
		return b.renderText(dst, text)
	}
	return document.AppendString(dst, text)
}

func (b *Binding) renderText(dst []byte, text string) []byte {
	if b.To.Padded() && !b.Exact() {
		text = strings.TrimRight(text, " ")
		if b.From.Padded() {
			text += strings.Repeat(" ", max(b.From.Length-b.From.measure(text), 0))
		}
	}
	switch {
	case b.jsonAsText():
		compact := appendJSON(nil, text)
		return document.AppendExactJSON(dst, compact, compact, b.bounded)
	case b.From.isJSON(), b.To.IsVariant():
		return appendJSON(dst, text)
	case b.From.Family == model.Boolean && (text == "true" || text == "false"):
		return append(dst, text...)
	case b.From.IsNumber():
		if _, ok := parseNumber(text); ok {
			return append(dst, text...)
		}
	}
	return document.AppendString(dst, text)
}

func (b *Binding) renderNumber(dst []byte, text string) []byte {
	if b.To.Family == model.Float {
		f, _ := strconv.ParseFloat(text, b.To.floatBits())
		text = strings.Trim(string(document.AppendFloat(nil, f, b.To.floatBits())), `"`)
	}
	n, ok := parseNumber(text)
	from := b.From
	bothFloats := from.Family == model.Float && b.To.Family == model.Float
	unsizedDecimal := from.Family == model.Decimal && b.To.Family == model.Decimal && b.To.Precision == 0
	switch {
	case !ok:
		return document.AppendString(dst, text)
	case from.Family == model.Boolean && (n == number{} || n == number{digits: "1"}):
		return strconv.AppendBool(dst, n.digits != "")
	case from.Family == model.Decimal && from.Precision > 0:
		return append(dst, n.plain(from.Scale)...)
	case bothFloats, unsizedDecimal, b.Exact():
		return append(dst, text...)
	}
	return append(dst, n.plain(0)...)
}

// renderArray reads a PostgreSQL literal of type text[].
func (b *Binding) renderArray(dst []byte, literal string) []byte {
	items := b.items()
	bounds, bounded := document.BoundsOf([]byte(literal), items.To.Family == model.JSON)
	items.bounded = bounded && b.Exact()
	if items.bounded {
		return document.AppendBounded(dst, bounds, renderItems(nil, literal, items))
	}
	return renderItems(dst, literal, items)
}

func renderItems(dst []byte, literal string, items *Binding) []byte {
	var array pgtype.Array[pgtype.Text]
	if pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(literal), &array) != nil {
		return document.AppendString(dst, literal)
	}
	rest := array.Elements
	var nest func(dimensions []pgtype.ArrayDimension)
	nest = func(dimensions []pgtype.ArrayDimension) {
		dst = append(dst, '[')
		for i := int32(0); len(rest) > 0 && i < dimensions[0].Length; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			if len(dimensions) > 1 {
				nest(dimensions[1:])
			} else {
				dst = items.Render(dst, sql.NullString(rest[0]))
				rest = rest[1:]
			}
		}
		dst = append(dst, ']')
	}
	nest(array.Dims)
	return dst
}

// appendJSON appends JSON in its compact form, and other text as a string.
func appendJSON(dst []byte, text string) []byte {
	if value := []byte(text); document.IsJSON(value) {
		return document.AppendCompact(dst, value)
	}
	return document.AppendString(dst, text)
}
