package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type kind uint8

const (
	end kind = iota
	word
	quoted
	str
	number
	sign
	variable
	comment
	// invalid is text that cannot be scanned. It is always the last token, and its text says what is wrong.
	invalid
)

type token struct {
	Span
	kind kind
	// text is a name or string without its quotes, or else the token as written.
	text string
	// keyword is a word in upper case, or an operator or punctuation mark. It is empty for other tokens.
	keyword string
	// prefixed is set for a string such as N'a'.
	prefixed bool
	// mayBeString is set for a name in double quotes, which SQLite reads as a string if no column has that name.
	mayBeString bool
}

type scanner struct {
	d    *Dialect
	text string
	at   int
}

const (
	byteOrderMark = "\uFEFF"
	spaces        = " \t\r\n\f"
	digits        = "0123456789"
	signs         = "+-*/<>=~!@#%^&|?"
)

func (s *scanner) next() token {
	if s.at == 0 && strings.HasPrefix(s.text, byteOrderMark) {
		s.at = len(byteOrderMark)
	}
	s.skip(spaces)
	start := s.at
	kind, text := s.scan()
	t := token{Span: Span{start, s.at}, kind: kind, text: text}
	switch kind {
	case word:
		t.keyword = Upper(text)
		if s.d.folds {
			t.text = mapASCII(text, 'A', 'a')
		}
	case sign:
		t.keyword = text
	case str:
		t.prefixed = s.text[start] != '\''
	}
	return t
}

func (s *scanner) scan() (kind, string) {
	rest := s.text[s.at:]
	if rest == "" {
		return end, ""
	}
	c := rest[0]
	r, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.HasPrefix(rest, "--"):
		return s.lineComment()
	case strings.HasPrefix(rest, "/*"):
		return s.blockComment()
	case c == '\'':
		return s.delimited(str, '\'', false)
	case len(rest) > 1 && rest[1] == '\'' && strings.IndexByte(s.d.stringPrefixes, c) >= 0:
		s.at++
		return s.delimited(str, '\'', c == 'E' || c == 'e')
	case s.d.quotes[c] != 0:
		return s.delimited(quoted, s.d.quotes[c], false)
	case s.d == Postgres && len(rest) > 2 && c|0x20 == 'u' && rest[1] == '&' && (rest[2] == '\'' || rest[2] == '"'):
		return invalid, "U& escapes are not supported: write the characters themselves"
	case isDigit(rest, 0), c == '.' && isDigit(rest, 1), c == '$' && s.d == TSQL && isDigit(rest, 1):
		return s.number()
	case c == '$' && s.d.dollarQuotes && !isDigit(rest, 1):
		return s.dollarString()
	case c == '_' || unicode.IsLetter(r):
		return word, s.word()
	case c == '$', (c == '@' || c == '?') && s.d != Postgres, c == ':' && s.d == SQLite:
		s.at++
		return variable, string(c) + s.word()
	}
	return s.sign(r)
}

func (s *scanner) skip(set string) {
	s.at = len(s.text) - len(strings.TrimLeft(s.text[s.at:], set))
}

func isDigit(text string, i int) bool { return i < len(text) && '0' <= text[i] && text[i] <= '9' }

func (s *scanner) word() string {
	start := s.at
	s.at = len(s.text) - len(strings.TrimLeftFunc(s.text[start:], func(r rune) bool {
		return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune(s.d.wordTail, r)
	}))
	return s.text[start:s.at]
}

// lineComment scans a -- comment. It refuses a lone carriage return, which ends the comment in some databases and not in others.
func (s *scanner) lineComment() (kind, string) {
	line, _, _ := strings.Cut(s.text[s.at:], "\n")
	line = strings.TrimRight(line, "\r")
	if strings.Contains(line, "\r") {
		return invalid, "this comment holds a carriage return without a line feed"
	}
	s.at += len(line)
	return comment, ""
}

func (s *scanner) blockComment() (kind, string) {
	depth := 1
	for s.at += 2; s.at+1 < len(s.text); s.at++ {
		switch pair := s.text[s.at : s.at+2]; {
		case pair == "/*" && s.d.nestedComments:
			depth++
			s.at++
		case pair == "*/":
			s.at++
			if depth--; depth == 0 {
				s.at++
				return comment, ""
			}
		}
	}
	return invalid, "this comment is never closed"
}

func (s *scanner) delimited(k kind, closer byte, backslashes bool) (kind, string) {
	start := s.at + 1
	doubles := strings.IndexByte(s.d.undoubled, closer) < 0
	for s.at = start; s.at < len(s.text); s.at++ {
		switch c := s.text[s.at]; {
		case c == '\\' && backslashes, c == closer && doubles && s.at+1 < len(s.text) && s.text[s.at+1] == closer:
			s.at++
		case c == closer:
			text := strings.ReplaceAll(s.text[start:s.at], string([]byte{closer, closer}), string(closer))
			s.at++
			if k == quoted && text == "" {
				return invalid, "a quoted name cannot be empty"
			}
			return k, text
		}
	}
	s.at = len(s.text)
	if k == str {
		return invalid, "this string is never closed"
	}
	return invalid, "this quoted name is never closed"
}

func (s *scanner) dollarString() (kind, string) {
	tag, rest, found := strings.Cut(s.text[s.at+1:], "$")
	if !found || strings.ContainsFunc(tag, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return invalid, "this $ begins no dollar-quoted string"
	}
	text, after, closed := strings.Cut(rest, "$"+tag+"$")
	if !closed {
		return invalid, "this string is never closed"
	}
	s.at = len(s.text) - len(after)
	return str, text
}

// number scans a number. It refuses one that runs straight into a word, since databases differ on where such a number ends.
func (s *scanner) number() (kind, string) {
	start := s.at
	if rest := s.text[start:]; strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X") {
		s.at += 2
		s.skip(digits + "abcdefABCDEF")
	} else {
		s.decimal()
	}
	if s.word() != "" || strings.HasPrefix(s.text[s.at:], ".") {
		return invalid, "this number is malformed, or lacks a space after it"
	}
	return number, s.text[start:s.at]
}

func (s *scanner) decimal() {
	if s.text[s.at] == '$' {
		s.at++
	}
	s.skip(digits)
	if strings.HasPrefix(s.text[s.at:], ".") {
		s.at++
		s.skip(digits)
	}
	if rest := s.text[s.at:]; len(rest) > 1 && rest[0]|0x20 == 'e' {
		first := 1
		if rest[1] == '+' || rest[1] == '-' {
			first = 2
		}
		if isDigit(rest, first) {
			s.at += first
			s.skip(digits)
		}
	}
}

func (s *scanner) sign(r rune) (kind, string) {
	rest := s.text[s.at:]
	length := 0
	switch {
	case s.d == Postgres && strings.HasPrefix(rest, "::"):
		length = 2
	case strings.ContainsRune("(),.;:", r), s.d == Postgres && (r == '[' || r == ']'):
		length = 1
	case s.d.joinsSigns:
		length = joinedSigns(rest)
	default:
		for n := 1; n <= min(3, len(rest)); n++ {
			if op := rest[:n]; s.d.infix[op] || s.d.comparisons[op] || s.d.prefix[op] {
				length = n
			}
		}
	}
	if length == 0 {
		return invalid, fmt.Sprintf("the character %#U cannot stand here", r)
	}
	s.at += length
	return sign, rest[:length]
}

// joinedSigns gives the length of the PostgreSQL operator that begins the text. An operator is a run of operator
// characters, up to any comment. It may end in + or - only if it has a character that standard SQL does not use. The
// result is 0 for a run that is longer than an operator's name can be.
func joinedSigns(text string) int {
	n := 0
	for n < len(text) && strings.IndexByte(signs, text[n]) >= 0 &&
		!strings.HasPrefix(text[n:], "--") && !strings.HasPrefix(text[n:], "/*") {
		if n++; n > Postgres.maxNameBytes {
			return 0
		}
	}
	if n > 1 && !strings.ContainsAny(text[:n], "~!@#%^&|?") {
		return max(1, len(strings.TrimRight(text[:n], "+-")))
	}
	return n
}

// Upper puts the ASCII letters of a word in upper case. Keywords are case-insensitive only in ASCII.
func Upper(text string) string { return mapASCII(text, 'a', 'A') }

func mapASCII(text string, from, to byte) string {
	mapped := []byte(text)
	for i, c := range mapped {
		if from <= c && c < from+26 {
			mapped[i] = c - from + to
		}
	}
	return string(mapped)
}

// Redact replaces each literal by ? and drops the comments. Text that cannot be scanned may hold a literal too, so
// everything from there on is replaced by one ?.
func Redact(d *Dialect, text string) string {
	var out strings.Builder
	s := scanner{d: d, text: text}
	for {
		from := s.at
		t := s.next()
		out.WriteString(text[from:t.Start])
		switch t.kind {
		case end:
			return strings.TrimSpace(out.String())
		case invalid:
			return strings.TrimSpace(out.String() + "?")
		case str, number:
			out.WriteByte('?')
		case comment:
			out.WriteByte(' ')
		default:
			out.WriteString(text[t.Start:t.End])
		}
	}
}

// Comments gives the comments of a text. It stops at the first token that cannot be scanned.
func Comments(d *Dialect, text string) (found []Span) {
	s := scanner{d: d, text: text}
	for t := s.next(); t.kind != end && t.kind != invalid; t = s.next() {
		if t.kind == comment {
			found = append(found, t.Span)
		}
	}
	return found
}
