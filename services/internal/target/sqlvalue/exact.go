package sqlvalue

import (
	"bytes"
	"database/sql"
	"strings"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// withinPostgres reports whether a binding leads from one PostgreSQL column to another.
func (b *Binding) withinPostgres() bool {
	return b.From.Engine == query.Postgres && b.To.Engine == query.Postgres
}

// Exact reports whether the column keeps what plain JSON would lose: the text of a JSON value, an
// array's bounds, a number's trailing zeros or a bpchar's trailing spaces.
func (b *Binding) Exact() bool {
	if !b.withinPostgres() {
		return false
	}
	from, to := &b.From, &b.To
	unknown := from.Family == model.Dynamic // an item whose type is a domain
	switch to.Family {
	case model.JSON:
		return from.Family == model.JSON || unknown
	case model.Array:
		return true
	case model.Decimal:
		return to.Precision == 0 && (from.Family == model.Decimal && from.Precision == 0 || unknown)
	}
	return !b.Key && to.Padded() && to.Length == 0 && from.Padded() && from.Length == 0
}

// KeepsSpelling reports whether the column's value has to read back byte for byte. Elsewhere the same meaning is enough.
func (b *Binding) KeepsSpelling() bool {
	return b.withinPostgres() && b.From.Base == b.To.Base || b.Exact() && !strings.HasPrefix(b.To.Base, "jsonb")
}

// jsonAsText reports whether PostgreSQL's JSON goes into a text column, which can tell JSON's null from NULL.
func (b *Binding) jsonAsText() bool {
	return b.From.Engine == query.Postgres && b.From.Family == model.JSON && b.To.Family == model.Text
}

// EncodeField returns the text that makes the column hold a field's value, or an error if the column cannot hold it.
// The value may be in one of the exact forms of package document.
func (b *Binding) EncodeField(value model.Value) (sql.NullString, error) {
	fitted := b.fitted(value)
	if b.jsonAsText() && fitted == document.Null && value != document.Null {
		text, err := b.encodeText(document.Null)
		return sql.NullString{String: text, Valid: true}, err
	}
	return b.encode(fitted)
}

// fitted gives a value in its plain form, unless the column can keep the exact one.
func (b *Binding) fitted(value model.Value) model.Value {
	hasExactForm := b.From.isJSON() || b.From.Family == model.Decimal || b.From.Family == model.Dynamic
	if !hasExactForm || b.From.Engine != query.Postgres || b.Exact() {
		return value
	}
	return model.Value(plain([]byte(value), b.From))
}

func plain(value []byte, from Type) []byte {
	switch from.Family {
	case model.Decimal:
		return document.TrimDecimal(value)
	case model.Array:
		_, items, bounded := document.SplitBounded(value)
		return plainItems(items, from.Items(), bounded)
	}
	if text, verbatim := document.SplitExactJSON(value); verbatim {
		return appendJSON(nil, string(text))
	}
	return value
}

func plainItems(array []byte, of Type, bounded bool) []byte {
	items := document.Items(array)
	if items == nil {
		return array
	}
	parts := make([][]byte, len(items))
	for i, item := range items {
		if item[0] == '[' && (bounded || of.Family != model.JSON) {
			parts[i] = plainItems(item, of, bounded)
		} else {
			parts[i] = plain(item, of)
		}
	}
	return append(append([]byte("["), bytes.Join(parts, []byte(","))...), ']')
}

// renderJSON appends the value of a json or jsonb column.
func (b *Binding) renderJSON(dst []byte, text string) []byte {
	if !b.Exact() {
		return appendJSON(dst, text)
	}
	compact := appendJSON(nil, text)
	if b.To.Base == "jsonb" {
		return document.AppendExactJSON(dst, compact, compact, b.bounded)
	}
	return document.AppendExactJSON(dst, []byte(text), compact, b.bounded)
}
