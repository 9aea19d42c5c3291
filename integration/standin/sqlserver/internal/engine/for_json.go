package engine

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// serialized is a query that spells all the rows of another as one text. Inside a statement, that is one row, which is NULL
// for no rows. A statement's own text goes to the client in pieces, in a column named title.
func serialized(q *tsql.Query, input query, result field, title string, spell func([]row) string) query {
	const piece = 2033
	result.nullable = true
	if !q.Nested && result.typ.Kind != value.XML {
		result.name = title
	}
	return query{fields: []field{result}, plan: func([]hint, []sortKey) stream {
		source := input.plan(nil, nil)
		return stream{rows: 1, each: func(yield func(row) bool) bool {
			var text value.Value
			if rows := source.collect(); rows != nil {
				for _, r := range rows {
					for i := range input.fields {
						r[i] = masked(&input.fields[i], r[i])
					}
				}
				text = value.FromString(spell(rows))
			}
			if result.name == "" {
				return yield(row{text})
			}
			for at, end := 0, value.Units(text.S); at < end; at += piece {
				if !yield(record(value.Substring(text.S, at, at+piece))) {
					return false
				}
			}
			return true
		}}
	}}
}

// plainText spells a value as both FOR JSON and FOR XML do, before they escape it.
func plainText(t value.Type, v value.Value) string {
	const iso8601, eightDigits = 126, 1
	switch {
	case t.Kind == value.Variant:
		return plainText(v.Base())
	case t.Kind.IsBinary():
		return base64.StdEncoding.EncodeToString([]byte(v.S))
	}
	text := value.Cast(t, textType, choose(t.Kind == value.Real, eightDigits, iso8601))(v).S
	if t.Kind == value.DateTimeOffset {
		return strings.Replace(text, "+00:00", "Z", 1)
	}
	return text
}

// jsonProperty is a column of the result or, if it has properties of its own, an object.
type jsonProperty struct {
	name       string
	column     int
	properties []*jsonProperty
}

// add places a column. The columns of one object have to follow one another.
func (p *jsonProperty) add(path []string, column int) bool {
	at := slices.IndexFunc(p.properties, func(other *jsonProperty) bool { return other.name == path[0] })
	if at < 0 {
		p.properties = append(p.properties, &jsonProperty{name: path[0], column: column})
	} else if at < len(p.properties)-1 || len(path) == 1 || p.properties[at].properties == nil {
		return false
	}
	return len(path) == 1 || p.properties[len(p.properties)-1].add(path[1:], column)
}

func (p *jsonProperty) object(fields []field, r row, includeNulls bool) string {
	var members []string
	for _, property := range p.properties {
		var text string
		var absent bool
		if property.properties != nil {
			text = property.object(fields, r, includeNulls)
			absent = text == "{}"
		} else {
			f, v := fields[property.column], r[property.column]
			text, absent = choose(f.json && v.Valid, v.S, jsonValue(f.typ, v)), !v.Valid
		}
		if includeNulls || !absent {
			members = append(members, jsonString(property.name)+":"+text)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func jsonValue(t value.Type, v value.Value) string {
	switch {
	case !v.Valid:
		return "null"
	case t.Kind == value.Variant:
		return jsonValue(v.Base())
	case t.Kind == value.Bit:
		return choose(v.True(), "true", "false")
	case t.Kind.IsNumber():
		return plainText(t, v)
	}
	return jsonString(plainText(t, v))
}

var jsonEscapes = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "/", `\/`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for c := range ' ' {
		pairs = append(pairs, string(c), fmt.Sprintf(`\u%04x`, c))
	}
	return strings.NewReplacer(pairs...)
}()

func jsonString(text string) string { return `"` + jsonEscapes.Replace(text) + `"` }

// jsonLayout arranges the columns. Under PATH, the dots of a name nest objects.
func jsonLayout(fields []field, auto bool) *jsonProperty {
	layout := &jsonProperty{}
	for i, f := range fields {
		path := choose(auto, []string{f.name}, strings.Split(f.name, "."))
		switch {
		case f.name == "":
			panic(fail(13605, "Column expressions and data sources without names or aliases cannot be formatted as JSON text using "+
				"FOR JSON clause. Add alias to the unnamed column or table."))
		case f.typ.Kind.IsCLR():
			panic(fail(13604, "FOR JSON cannot serialize CLR objects. Cast CLR types explicitly into one of the supported types."))
		case slices.Contains(path, ""):
			panic(fail(13603, "Property '%s' cannot be generated in JSON output due to invalid character in the column name or alias.", f.name))
		case !layout.add(path, i):
			panic(fail(13601, "Property '%s' cannot be generated in JSON output due to a conflict with another column name or alias.", f.name))
		}
	}
	return layout
}

func (sc *scope) forJSON(q *tsql.Query, input query) query {
	f := q.For
	if f.Auto && (q.SetOp != "" || q.From != nil && q.From.Left != nil) {
		panic(unsupported("FOR JSON AUTO over several tables"))
	} else if f.Auto && q.From == nil {
		panic(fail(13600, "FOR JSON AUTO requires at least one table for generating JSON objects."))
	}
	layout := jsonLayout(input.fields, f.Auto)
	result := field{typ: sc.session.db.collated(textType), json: !f.WithoutArrayWrapper}
	return serialized(q, input, result, "JSON_F52E2B61-18A1-11d1-B105-00805F49916B", func(rows []row) string {
		text := strings.Join(mapped(rows, func(r row) string { return layout.object(input.fields, r, f.IncludeNulls) }), ",")
		switch {
		case f.WithoutArrayWrapper:
			return text
		case f.Root != nil:
			return "{" + jsonString(*f.Root) + ":[" + text + "]}"
		}
		return "[" + text + "]"
	})
}
