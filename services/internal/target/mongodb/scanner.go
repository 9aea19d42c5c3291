package mongodb

// A scanner splits a body into its tokens. Rootstream has written the body itself, so the scanner does not check the grammar.
// A decoder that does would be the largest cost of writing a document. The scanner never reads past the end of a damaged body.
type scanner struct {
	text []byte
	at   int
}

// peek skips spaces, commas and colons, and returns the first byte of the next token. It returns 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

// skipBracket passes the bracket or brace that peek has returned.
func (s *scanner) skipBracket() { s.at++ }

// scalar reads a string with its quotes, a number, true, false or null. It returns nil if something else comes next.
func (s *scanner) scalar() []byte {
	first := s.peek()
	start := s.at
	switch first {
	case 0, '{', '}', '[', ']':
		return nil
	case '"':
		for end := start + 1; end < len(s.text); end++ {
			switch s.text[end] {
			case '\\':
				end++
			case '"':
				s.at = end + 1
				return s.text[start:s.at]
			}
		}
		return nil
	}
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c <= ' ' || c == ',' || c == '}' || c == ']' {
			break
		}
	}
	return s.text[start:s.at]
}

// value reads a whole value, and counts how deep its objects and arrays are nested. It returns nil if the value is incomplete.
func (s *scanner) value() (text []byte, deepest int) {
	s.peek()
	start, depth := s.at, 0
	for {
		switch c := s.peek(); {
		case c == '{' || c == '[':
			s.skipBracket()
			depth++
			deepest = max(deepest, depth)
		case (c == '}' || c == ']') && depth > 0:
			s.skipBracket()
			depth--
		case s.scalar() == nil:
			return nil, 0
		}
		if depth == 0 {
			return s.text[start:s.at], deepest
		}
	}
}
