package read

import "strings"

// splitWith divides a statement that has passed the parser into its leading WITH clause, if any, and the rest. The clause ends at the
// first closing parenthesis outside all others that is followed by neither a comma nor AS.
func splitWith(statement string) (with, rest string) {
	first, at := nextToken(statement, 0)
	if !strings.EqualFold(first, "WITH") {
		return "", statement
	}
	for depth := 0; at < len(statement); {
		var token string
		switch token, at = nextToken(statement, at); token {
		case "(":
			depth++
		case ")":
			depth--
			if next, _ := nextToken(statement, at); depth == 0 && next != "," && !strings.EqualFold(next, "AS") {
				return statement[:at] + "\n", statement[at:]
			}
		}
	}
	return "", statement
}

// nextToken returns the first token at or after an offset, and the offset of its end. A token is a word, a string, a quoted name or
// one other character. It is empty at the end of the text.
func nextToken(text string, at int) (token string, end int) {
	at = skipSpace(text, at)
	if at == len(text) {
		return "", at
	}
	end = at + 1
	switch c := text[at]; {
	case c == '\'' || c == '"':
		end = endOfQuoted(text, end, c)
	case c == '[':
		end = endOfQuoted(text, end, ']')
	case inWord(c):
		for end < len(text) && inWord(text[end]) {
			end++
		}
	}
	return text[at:end], end
}

func inWord(c byte) bool {
	letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c >= 0x80
	return letter || '0' <= c && c <= '9' || strings.IndexByte("_@#$", c) >= 0
}

// endOfQuoted returns the offset after a closing quote. A doubled quote closes nothing.
func endOfQuoted(text string, at int, closing byte) int {
	for ; at < len(text); at++ {
		if text[at] != closing {
			continue
		}
		if at++; at == len(text) || text[at] != closing {
			break
		}
	}
	return at
}

// skipSpace skips white space and comments. Block comments nest.
func skipSpace(text string, at int) int {
	for depth := 0; at < len(text); {
		switch rest := text[at:]; {
		case strings.HasPrefix(rest, "/*"):
			depth++
			at += 2
		case depth > 0 && strings.HasPrefix(rest, "*/"):
			depth--
			at += 2
		case depth > 0 || rest[0] <= ' ':
			at++
		case strings.HasPrefix(rest, "--"):
			line, _, _ := strings.Cut(rest, "\n")
			at += len(line)
		default:
			return at
		}
	}
	return at
}
