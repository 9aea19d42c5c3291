package catalog

import (
	"regexp"
	"slices"
	"strings"
)

// A body is what a search of an SQL or PL/pgSQL function's text finds. It may list too much, and never too little.
type body struct {
	// doubtful is set if the text runs statements that it does not spell out, or reads the clock or the session.
	doubtful bool
	// relations are the names that may be tables, and calls are those that may be functions.
	relations, calls []string
	// operators has the runs of operator characters, with spaces between them.
	operators string
	// casts is set if the text may have an explicit cast.
	casts bool
}

// impliedOperators has the operators that SQL applies for a word.
var impliedOperators = map[string]string{
	"in": "= <>", "case": "=", "nullif": "=", "distinct": "=", "using": "=", "natural": "=", "between": "<= >=",
	"group": "= <", "partition": "= <", "union": "= <", "except": "= <", "intersect": "= <", "order": "< >", "greatest": ">", "least": "<",
	"like": "!~~", "ilike": "!~~*", "similar": "!~",
}

const operatorCharacters = "+-*/<>=~!@#%^&|`?"

// bodyToken matches the start of a block comment, or a line comment, a string, a name or one character.
var bodyToken = regexp.MustCompile(`(?s)^(?:\s+|--[^\r\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|"(?:[^"]|"")*"|` +
	`\$(?:[A-Za-z_\x{80}-\x{10FFFF}][\w\x{80}-\x{10FFFF}]*)?\$|[\w\x{80}-\x{10FFFF}][\w$\x{80}-\x{10FFFF}]*|.)`)

var (
	doubtfulWords = strings.Fields(`execute call do fetch move copy uescape show set reset
		current_date current_time current_timestamp localtime localtimestamp
		current_user current_role current_catalog current_schema session_user system_user user`)
	// A table's name can only follow one of these words.
	relationWords = strings.Fields("from join table update insert delete merge truncate lock")
	// These functions have FROM between their arguments.
	takeFrom    = strings.Fields("extract substring trim overlay")
	clockString = regexp.MustCompile(`(?i)^e?'\s*(now|today|tomorrow|yesterday)\b`)
)

func searchBody(text string) body {
	var b body
	var names []string
	// callers has the token before each parenthesis that is open.
	callers := []string{""}
	mayNameTable := false
	tokens := slices.Concat([]string{""}, bodyTokens(text), []string{""})
	for i := 1; i < len(tokens)-1; i++ {
		before, token, after := tokens[i-1], tokens[i], tokens[i+1]
		if implied := impliedOperators[token]; implied != "" {
			b.operators += " " + implied
		}
		if before == "!" && token == "=" {
			b.operators += " <> !" // PostgreSQL reads != as <>.
		}
		b.casts = b.casts || token == "cast" || token == ":" && after == ":"
		switch {
		case token == "(":
			callers = append(callers, before)
		case token == ")":
			callers = callers[:max(1, len(callers)-1)]
		case strings.HasSuffix(token, "'"):
			b.doubtful = b.doubtful || clockString.MatchString(token)
		case strings.ContainsAny(token[:1], operatorCharacters):
			if len(before) != 1 || !strings.Contains(operatorCharacters, before) {
				b.operators += " "
			}
			b.operators += token
			// U&"..." spells a name with escapes.
			b.doubtful = b.doubtful || before == "u" && token == "&" && strings.HasPrefix(after, `"`)
		case token == "from" && slices.Contains(takeFrom, callers[len(callers)-1]):
		case slices.Contains(relationWords, token):
			mayNameTable = true
		case slices.Contains(doubtfulWords, token) && (token != "set" || after != "search_path"):
			b.doubtful = true
		default:
			name := token
			if len(token) > 1 && token[0] == '"' {
				name = strings.ReplaceAll(token[1:len(token)-1], `""`, `"`)
			}
			names = append(names, name)
			// PostgreSQL reads x.f as f(x) if x has no such field.
			if after == "(" || before == "." {
				b.calls = append(b.calls, name)
			}
		}
	}
	if mayNameTable {
		b.relations = names
	}
	return b
}

// bodyTokens leaves out spaces and comments, and folds all but quoted names to lower case. It gives a dollar-quoted string
// in single quotes.
func bodyTokens(text string) (tokens []string) {
	for text != "" {
		token := bodyToken.FindString(text)
		text = text[len(token):]
		switch {
		case token == "/*":
			text = afterComment(text)
		case strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--"):
		case len(token) > 1 && token[0] == '$':
			var inside string
			inside, text, _ = strings.Cut(text, token)
			tokens = append(tokens, "'"+inside+"'")
		case token[0] == '"':
			tokens = append(tokens, token)
		default:
			tokens = append(tokens, strings.Map(foldASCII, token))
		}
	}
	return tokens
}

// afterComment skips the rest of a block comment, which may have others inside it.
func afterComment(text string) string {
	for depth := 1; depth > 0 && text != ""; {
		switch {
		case strings.HasPrefix(text, "/*"):
			depth, text = depth+1, text[2:]
		case strings.HasPrefix(text, "*/"):
			depth, text = depth-1, text[2:]
		default:
			text = text[1:]
		}
	}
	return text
}

func foldASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
