package sqlite

import (
	"regexp"
	"slices"
	"strings"
)

// token matches the next piece of SQL: space, a comment, something quoted, a word or one character.
var token = regexp.MustCompile(`(?s)\s+|--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*'|"(?:[^"]|"")*"|` +
	"`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$\x{80}-\x{10FFFF}]+|.`)

// An expression is a run of tokens, without comments.
type expression []string

// tokenize splits SQL, and makes one space of each run of spaces and comments.
func tokenize(sql string) expression {
	pieces := token.FindAllString(sql, -1)
	for i, piece := range pieces {
		if strings.HasPrefix(piece, "--") || strings.HasPrefix(piece, "/*") || strings.TrimSpace(piece) == "" {
			pieces[i] = " "
		}
	}
	return slices.CompactFunc(pieces, func(a, b string) bool { return a == " " && b == " " })
}

func (e expression) String() string { return strings.TrimSpace(strings.Join(e, "")) }

// splitIndex takes the terms and the WHERE condition out of a CREATE INDEX
// statement that SQLite has accepted. No pragma gives them.
func splitIndex(definition string) (terms []expression, condition expression) {
	var current expression
	depth, listed := 0, false
	for _, piece := range tokenize(definition) {
		switch {
		case listed:
			current = append(current, piece)
		case piece == "(" && depth == 0:
			depth = 1
		case depth == 1 && (piece == "," || piece == ")"):
			terms, current, listed = append(terms, current.undirected()), nil, piece == ")"
		case depth > 0:
			switch piece {
			case "(":
				depth++
			case ")":
				depth--
			}
			current = append(current, piece)
		}
	}
	if where := slices.IndexFunc(current, func(piece string) bool { return sameName(piece, "WHERE") }); where >= 0 {
		condition = current[where+1:]
	}
	return terms, condition
}

// undirected drops the ASC or DESC that ends a term.
func (e expression) undirected() expression {
	for len(e) > 0 && e[len(e)-1] == " " {
		e = e[:len(e)-1]
	}
	if last := len(e) - 1; last > 0 && (sameName(e[last], "ASC") || sameName(e[last], "DESC")) {
		return e[:last]
	}
	return e
}

// mentions reports whether one of the tokens is this name, quoted or not.
func (e expression) mentions(name string) bool {
	return slices.ContainsFunc(e, func(piece string) bool { return sameName(unquote(piece), name) })
}

// calls reports whether the name stands before a parenthesis.
func (e expression) calls(function string) bool {
	for i, piece := range e {
		if sameName(unquote(piece), function) && strings.HasPrefix(e[i+1:min(i+3, len(e))].String(), "(") {
			return true
		}
	}
	return false
}

// unqualified drops the table's name, and the schema's, from before its columns.
func (e expression) unqualified(table string) expression {
	var plain expression
	for _, piece := range e {
		last := len(plain) - 1
		for last > 0 && plain[last] == " " {
			last--
		}
		if piece == "." && last >= 0 && (sameName(unquote(plain[last]), table) || sameName(unquote(plain[last]), mainSchema)) {
			plain = plain[:last]
			continue
		}
		plain = append(plain, piece)
	}
	return plain
}

// isWord reports whether a token is a name, as opposed to a literal.
func isWord(piece string) bool {
	literals := []string{"null", "true", "false", "current_time", "current_date", "current_timestamp"}
	return !strings.ContainsAny(piece[:1], "'0123456789") && !slices.Contains(literals, fold(piece))
}

func unquote(piece string) string {
	switch mark := piece[:1]; {
	case len(piece) < 2:
	case mark == "[":
		return piece[1 : len(piece)-1]
	case mark == `"` || mark == "`":
		return strings.ReplaceAll(piece[1:len(piece)-1], mark+mark, mark)
	}
	return piece
}
