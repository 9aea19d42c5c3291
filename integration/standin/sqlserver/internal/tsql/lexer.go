package tsql

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuoted
	tokenVariable
	tokenNumber
	tokenBinary
	tokenString
	tokenUnicode
	tokenSymbol
)

type token struct {
	kind       tokenKind
	text       string
	key        string // a word in upper case, or a symbol
	start, end int
	line       int
}

var reserved = wordSet(`ADD ALL ALTER AND ANY AS ASC AUTHORIZATION BACKUP BEGIN BETWEEN BREAK BROWSE BULK BY CASCADE CASE
	CHECK CHECKPOINT CLOSE CLUSTERED COALESCE COLLATE COLUMN COMMIT COMPUTE CONSTRAINT CONTAINS CONTAINSTABLE CONTINUE CONVERT
	CREATE CROSS CURRENT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER CURSOR DATABASE DBCC DEALLOCATE DECLARE DEFAULT
	DELETE DENY DESC DISTINCT DISTRIBUTED DOUBLE DROP ELSE END ERRLVL ESCAPE EXCEPT EXEC EXECUTE EXISTS EXIT EXTERNAL FETCH FILE
	FILLFACTOR FOR FOREIGN FREETEXT FREETEXTTABLE FROM FULL FUNCTION GOTO GRANT GROUP HAVING HOLDLOCK IDENTITY IDENTITY_INSERT
	IDENTITYCOL IF IN INDEX INNER INSERT INTERSECT INTO IS JOIN KEY KILL LEFT LIKE LINENO MERGE NATIONAL NOCHECK NONCLUSTERED NOT
	NULL NULLIF OF OFF OFFSETS ON OPEN OPENDATASOURCE OPENQUERY OPENROWSET OPENXML OPTION OR ORDER OUTER OVER PERCENT PIVOT PLAN
	PRIMARY PRINT PROC PROCEDURE PUBLIC RAISERROR READ READTEXT RECONFIGURE REFERENCES REPLICATION RESTORE RESTRICT RETURN REVERT
	REVOKE RIGHT ROLLBACK ROWCOUNT ROWGUIDCOL RULE SAVE SCHEMA SELECT SESSION_USER SET SETUSER SHUTDOWN SOME STATISTICS SYSTEM_USER
	TABLE TABLESAMPLE TEXTSIZE THEN TO TOP TRAN TRANSACTION TRIGGER TRUNCATE TRY_CONVERT TSEQUAL UNION UNIQUE UNPIVOT UPDATE
	UPDATETEXT USE USER VALUES VARYING VIEW WAITFOR WHEN WHERE WHILE WITH WRITETEXT`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func lex(src string) []token {
	var tokens []token
	line := 1
	for i := 0; i < len(src); {
		t, skip := scan(src[i:])
		t.start, t.end, t.line = i, i+t.end, line
		if !skip {
			tokens = append(tokens, t)
		}
		line += strings.Count(src[i:t.end], "\n")
		i = t.end
	}
	return append(tokens, token{start: len(src), end: len(src), line: line})
}

// scan reads the token, comment or white space with which s begins.
func scan(s string) (t token, skip bool) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case unicode.IsSpace(r):
		return token{end: size}, true
	case strings.HasPrefix(s, "--"):
		return token{end: span(s, 0, func(r rune) bool { return r != '\n' })}, true
	case strings.HasPrefix(s, "/*"):
		return token{end: commentEnd(s)}, true
	case r == '\'':
		return delimited(s, 1, '\'', tokenString), false
	case strings.HasPrefix(s, "N'"):
		return delimited(s, 2, '\'', tokenUnicode), false
	case r == '[':
		return delimited(s, 1, ']', tokenQuoted), false
	case r == '"':
		return delimited(s, 1, '"', tokenQuoted), false
	case strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X"):
		end := span(s, 2, func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) })
		return token{kind: tokenBinary, text: s[2:end], end: end}, false
	case isDigit(r) || (r == '.' || r == '$') && len(s) > 1 && isDigit(rune(s[1])):
		end := numberEnd(s)
		return token{kind: tokenNumber, text: s[:end], end: end}, false
	case unicode.IsLetter(r) || strings.ContainsRune("_#@$", r):
		end := span(s, 0, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_#@$", r) })
		if r == '@' {
			return token{kind: tokenVariable, text: s[:end], end: end}, false
		}
		return token{kind: tokenWord, text: s[:end], key: strings.ToUpper(s[:end]), end: end}, false
	}
	if len(s) > 1 && pairs[s[:2]] {
		size = 2
	}
	return token{kind: tokenSymbol, text: s[:size], key: s[:size], end: size}, false
}

var pairs = wordSet("<> <= >= != !< !> :: += -= *= /=")

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func span(s string, from int, in func(rune) bool) int {
	for i, r := range s[from:] {
		if !in(r) {
			return from + i
		}
	}
	return len(s)
}

func numberEnd(s string) int {
	end := span(s, 1, isDigit)
	if s[0] != '.' && strings.HasPrefix(s[end:], ".") {
		end = span(s, end+1, isDigit)
	}
	if end < len(s) && s[end]|0x20 == 'e' {
		if end++; end < len(s) && (s[end] == '+' || s[end] == '-') {
			end++
		}
		end = span(s, end, isDigit)
	}
	return end
}

func commentEnd(s string) int {
	for i, depth := 0, 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	panic(value.Errorf(113, "Missing end comment mark '*/'."))
}

func delimited(s string, from int, closer byte, kind tokenKind) token {
	for i := from; i < len(s); i++ {
		if s[i] != closer {
			continue
		}
		if i+1 == len(s) || s[i+1] != closer {
			quote := string(closer)
			return token{kind: kind, text: strings.ReplaceAll(s[from:i], quote+quote, quote), end: i + 1}
		}
		i++
	}
	panic(value.Errorf(105, "Unclosed quotation mark after the character string '%s'.", s[from:]))
}
