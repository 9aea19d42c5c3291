package engine

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// jsonMember is a member of an object, or an element of an array under its position.
type jsonMember struct{ key, text string }

func checkJSON(text string) string {
	text = strings.TrimSpace(text)
	if !isJSON(text) {
		panic(fail(13609, "JSON text is not properly formatted."))
	}
	return text
}

func isJSON(text string) bool { return isContainer(text) && json.Valid([]byte(text)) }

func isContainer(text string) bool { return text != "" && (text[0] == '{' || text[0] == '[') }

// jsonMembers splits a valid object or array, keeping order, duplicates and each member's spelling.
func jsonMembers(text string) (members []jsonMember) {
	depth, start, key := 0, 1, ""
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case depth == 1 && c == ':':
			key, start = jsonScalar(strings.TrimSpace(text[start:i])).S, i+1
		case depth == 1 && (c == ',' || c == '}' || c == ']'):
			if text[0] == '[' {
				key = strconv.Itoa(len(members))
			}
			if member := strings.TrimSpace(text[start:i]); member != "" {
				members = append(members, jsonMember{key, member})
			}
			start = i + 1
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return members
}

// jsonScalar returns the text of a valid scalar, and NULL for null, a container or nothing.
func jsonScalar(text string) value.Value {
	switch {
	case text == "" || text == "null" || isContainer(text):
		return value.Null
	case text[0] != '"':
		return value.FromString(text)
	case !strings.Contains(text, `\`):
		return value.FromString(text[1 : len(text)-1])
	}
	var s string
	_ = json.Unmarshal([]byte(text), &s) // The whole text has been validated.
	return value.FromString(s)
}

type jsonStep struct {
	key     string
	element bool
}

type jsonPath struct {
	steps  []jsonStep
	strict bool
}

var jsonStepText = regexp.MustCompile(`^(?:\[(\d+)\]|\.([\pL_][\pL\d_]*)|\.("(?:[^"\\]|\\.)*"))`)

func parseJSONPath(text string) (p jsonPath) {
	rest, strict := strings.CutPrefix(text, "strict ")
	rest, rooted := strings.CutPrefix(strings.TrimPrefix(rest, "lax "), "$")
	for p.strict = strict; rest != "" || !rooted; {
		m := jsonStepText.FindStringSubmatch(rest)
		if m == nil || !rooted {
			panic(fail(13607, "JSON path is not properly formatted."))
		}
		p.steps = append(p.steps, jsonStep{m[1] + m[2] + jsonScalar(m[3]).S, m[1] != ""})
		rest = rest[len(m[0]):]
	}
	return p
}

// follow returns the text at the path, or "". Members, if not nil, are those of text.
func (p jsonPath) follow(text string, members []jsonMember) string {
	for _, step := range p.steps {
		if !isContainer(text) || (text[0] == '[') != step.element {
			members = nil
		} else if members == nil {
			members = jsonMembers(text)
		}
		i := slices.IndexFunc(members, func(m jsonMember) bool { return m.key == step.key })
		if i < 0 && p.strict {
			panic(fail(13608, "Property cannot be found on the specified JSON path."))
		} else if i < 0 {
			return ""
		}
		text, members = members[i].text, nil
	}
	return text
}

func jsonFunctions() map[string]builtin {
	at := func(v row) string {
		return parseJSONPath(append(v, value.FromString("$"))[1].S).follow(checkJSON(v[0].S), nil)
	}
	fragment := fixed(textType, 1, func(_ *Session, v row) value.Value {
		text := at(v)
		return orNull(choose(isContainer(text), text, ""))
	}, textType, textType)
	return map[string]builtin{
		"ISJSON": fixed(intType, 0, func(_ *Session, v row) value.Value { return value.FromBool(isJSON(strings.TrimSpace(v[0].S))) }, textType),
		"JSON_VALUE": textual("ss", 0, func(t value.Type) value.Type {
			t.Kind, t.Length = value.NVarChar, 4000
			return t
		}, func(v row, _ value.Type) value.Value {
			scalar := jsonScalar(at(v))
			return choose(value.Units(scalar.S) > 4000, value.Null, scalar)
		}),
		"JSON_QUERY": {1, 2, func(sc *scope, args []expr) expr {
			result := fragment.compile(sc, args)
			result.json = true
			return result
		}},
	}
}

func (sc *scope) openJSON(args []expr, schema []tsql.JSONColumn) query {
	db := sc.session.db
	db.requireLevel(130, "OPENJSON")
	checkArity("openjson", args, 1, 2)
	input := sc.asString(args[0])
	root := append(args, constant(textType, value.FromString("$")))[1].as(textType)
	members := func() (string, []jsonMember) {
		v := input.eval()
		if !v.Valid {
			return "", nil
		}
		text := parseJSONPath(root.eval().S).follow(checkJSON(v.S), nil)
		if !isContainer(text) {
			return "", nil
		}
		return text, jsonMembers(text)
	}
	if schema == nil {
		key, text := value.Sized(value.NVarChar, 4000), textType
		key.Collation = value.CollationNamed("Latin1_General_BIN2")
		key.Label = value.Implicit
		text.Collation, text.Label = input.typ.Collation, value.Implicit
		fields := []field{{name: "key", typ: key}, {name: "value", typ: text, nullable: true}, {name: "type", typ: value.Of(value.TinyInt)}}
		return listed(fields, func() []row {
			_, all := members()
			return mapped(all, func(m jsonMember) row {
				kind := map[byte]int{'n': -2, '"': -1, 't': 1, 'f': 1, '[': 2, '{': 3}[m.text[0]] + 2
				return record(m.key, choose(isContainer(m.text), value.FromString(m.text), jsonScalar(m.text)), kind)
			})
		}).driving()
	}
	fields := mapped(schema, func(c tsql.JSONColumn) field {
		return field{name: c.Name, typ: db.columnType(c.Type, c.Collation), nullable: true, json: c.AsJSON}
	})
	readers := mapped(schema, jsonReader)
	return listed(fields, func() []row {
		text, all := members()
		if text != "" && text[0] == '{' {
			all = []jsonMember{{text: text}}
		}
		return mapped(all, func(m jsonMember) row {
			var inner []jsonMember
			if isContainer(m.text) {
				inner = jsonMembers(m.text)
			}
			return mapped(readers, func(read func(string, []jsonMember) value.Value) value.Value { return read(m.text, inner) })
		})
	}).driving()
}

// jsonReader compiles a column of OPENJSON's WITH clause.
func jsonReader(c tsql.JSONColumn) func(string, []jsonMember) value.Value {
	path := jsonPath{steps: []jsonStep{{key: c.Name}}}
	if c.Path != "" {
		path = parseJSONPath(c.Path)
	}
	if c.Type.Kind.IsCLR() {
		panic(fail(13616, "CLR types cannot be used as column types in OPENJSON function with explicit schema. "+
			"CLR types are not supported in WITH clause."))
	}
	if c.Type.Kind.IsLegacyLOB() || c.Type.Kind == value.Variant {
		panic(fail(13614, "TEXT, NTEXT, SQL_VARIANT and IMAGE types cannot be used as column types in OPENJSON function with explicit "+
			"schema. These types are not supported in WITH clause."))
	}
	if c.AsJSON && c.Type != textType {
		panic(fail(13618, "AS JSON option can be specified only for column of nvarchar(max) type in WITH clause."))
	}
	convert := value.Cast(choose(c.Type.Kind.IsBinary(), bytesType, textType), c.Type, value.NoStyle)
	return func(element string, members []jsonMember) value.Value {
		text := path.follow(element, members)
		if c.AsJSON {
			return orNull(choose(isContainer(text), text, ""))
		}
		v := jsonScalar(text)
		if v.Valid && c.Type.Kind.IsBinary() {
			decoded, err := base64.StdEncoding.DecodeString(v.S)
			if err != nil {
				panic(fail(13612, "Cannot convert a string value found in the JSON text to binary value because it is not Base64 encoded."))
			}
			v.S = string(decoded)
		}
		return convert(v)
	}
}
