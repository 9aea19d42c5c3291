// Package tsql parses the T-SQL that the stand-in executes. It raises SQL
// Server's errors for bad syntax, and refuses every clause that it does not know.
package tsql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

const maxDepth = 1000

type parser struct {
	src    string
	tokens []token
	pos    int
	depth  int
}

func parse[T any](src string, rule func(*parser) T) T {
	p := &parser{src: src, tokens: lex(src)}
	result := rule(p)
	if p.peek().kind != tokenEnd {
		panic(p.unexpected())
	}
	return result
}

// Parse parses a batch.
func Parse(src string) []Statement {
	return parse(src, func(p *parser) []Statement { return p.statements() })
}

// ParseParameters parses a list of declarations such as sp_executesql takes.
func ParseParameters(src string) []ColumnDef { return parse(src, (*parser).parameters) }

// ParseColumns parses the column list of a table, without its parentheses.
func ParseColumns(src string) []ColumnDef { return parse(src, (*parser).tableDef).Columns }

// ParseName parses a name held in a string, in which keywords need no quotes.
// It returns nil for a malformed one.
func ParseName(src string) (name Name) {
	_ = value.Try(func() {
		for _, part := range lex(src) {
			switch {
			case part.kind == tokenEnd:
			case part.key == ".":
				name = append(name, "")
			case len(name) == 0:
				name = Name{part.text}
			default:
				if name[len(name)-1] != "" && src[part.start-1] == ' ' {
					name[len(name)-1] += " "
				}
				name[len(name)-1] += part.text
			}
		}
	})
	return name
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.pos+n, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind == tokenEnd {
		panic(p.unexpected())
	}
	p.pos++
	return t
}

// at reports whether these keywords or symbols come next.
func (p *parser) at(keys ...string) bool {
	for i, key := range keys {
		if p.ahead(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) accept(keys ...string) bool {
	ok := p.at(keys...)
	if ok {
		p.pos += len(keys)
	}
	return ok
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			panic(p.unexpected())
		}
	}
}

// acceptAny consumes and returns one of the keys, or returns "".
func (p *parser) acceptAny(keys ...string) string {
	if slices.Contains(keys, p.peek().key) {
		return p.next().key
	}
	return ""
}

func (p *parser) expectAny(keys ...string) string {
	key := p.acceptAny(keys...)
	if key == "" {
		panic(p.unexpected())
	}
	return key
}

func (p *parser) unexpected() *value.Error {
	t := p.peek()
	err := value.Errorf(102, "Incorrect syntax near '%s'.", t.text)
	if t.kind == tokenEnd && p.pos > 0 {
		err = value.Errorf(102, "Incorrect syntax near '%s'.", p.tokens[p.pos-1].text)
	} else if reserved[t.key] {
		err = value.Errorf(156, "Incorrect syntax near the keyword '%s'.", t.text)
	}
	err.Line = t.line
	return err
}

// refuse raises the stand-in's own error if one of these keywords, valid here in T-SQL, comes next.
func (p *parser) refuse(context string, keys ...string) {
	if key := p.acceptAny(keys...); key != "" {
		panic(value.Unsupported("%s %s", key, context))
	}
}

func (p *parser) nest() func() {
	if p.depth++; p.depth > maxDepth {
		panic(value.Errorf(191, "Some part of your SQL statement is nested too deeply. Rewrite the query or break it up into smaller queries."))
	}
	return func() { p.depth-- }
}

func (p *parser) textFrom(pos int) string { return p.src[p.tokens[pos].start:p.tokens[p.pos-1].end] }

func (p *parser) atIdentifier() bool {
	t := p.peek()
	return t.kind == tokenQuoted || t.kind == tokenWord && !reserved[t.key]
}

func (p *parser) identifier() string {
	if !p.atIdentifier() {
		panic(p.unexpected())
	}
	text := p.next().text
	if text == "" {
		panic(value.Errorf(1038, "An object or column name is missing or empty."))
	}
	if len(text) > 128 && value.Units(text) > 128 {
		panic(value.Errorf(103, "The identifier that starts with '%s' is too long. Maximum length is 128.", value.Substring(text, 0, 128)))
	}
	return text
}

func (p *parser) name() Name {
	name := Name{p.identifier()}
	for !p.at(".", "*") && p.accept(".") {
		if p.at(".") {
			name = append(name, "")
		} else {
			name = append(name, p.identifier())
		}
	}
	return name
}

func (p *parser) take(kinds ...tokenKind) string {
	if !slices.Contains(kinds, p.peek().kind) {
		panic(p.unexpected())
	}
	return p.next().text
}

func (p *parser) atString() bool {
	return p.peek().kind == tokenString || p.peek().kind == tokenUnicode
}

func (p *parser) str() string { return p.take(tokenString, tokenUnicode) }

func (p *parser) word() string { return strings.ToUpper(p.take(tokenWord)) }

func (p *parser) integer() int64 {
	sign := p.acceptAny("-", "+")
	n, err := strconv.ParseInt(sign+p.peek().text, 10, 64)
	if err != nil || p.peek().kind != tokenNumber {
		panic(p.unexpected())
	}
	p.pos++
	return n
}

func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func enclosed[T any](p *parser, inner func() T) T {
	p.expect("(")
	result := inner()
	p.expect(")")
	return result
}

func enclosedList[T any](p *parser, item func() T) []T {
	return enclosed(p, func() []T { return list(p, item) })
}

// settings parses (NAME = value, ...), allowing only the names given.
func (p *parser) settings(allowed ...string) map[string]string {
	settings := map[string]string{}
	enclosedList(p, func() bool {
		name := p.word()
		if !slices.Contains(allowed, name) {
			panic(value.Unsupported("the option %s", name))
		}
		p.expect("=")
		if p.atString() {
			settings[name] = p.str()
		} else {
			settings[name] = strings.TrimSpace(strings.ToUpper(p.next().text) + " " + p.acceptAny("DAYS", "HOURS", "MINUTES"))
		}
		return true
	})
	return settings
}

func (p *parser) dataType(defaultLength int) value.Type {
	if p.accept("DOUBLE", "PRECISION") {
		return value.Of(value.Float)
	}
	name := p.identifier()
	var args []int
	if p.at("(") {
		args = enclosedList(p, func() int {
			if p.accept("MAX") {
				return value.Max
			}
			return int(p.integer())
		})
	}
	return value.Named(name, args, defaultLength)
}
