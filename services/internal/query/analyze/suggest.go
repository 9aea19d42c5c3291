package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// suggestion returns the statement with every cure applied, or "" if there is nothing to fix.
func (l *level) suggestion() string {
	if l.statement == nil {
		return ""
	}
	cures := slices.Concat(l.statement.StarCures, l.cures)
	if len(cures) == 0 {
		return ""
	}
	slices.SortFunc(cures, func(a, b bind.Cure) int { return cmp.Compare(a.Start, b.Start) })
	var out strings.Builder
	text, at := l.text, 0
	for _, cure := range cures {
		if cure.Start < at {
			continue
		}
		before := text[at:cure.Start]
		switch at = cure.End; {
		case cure.Text != "":
			if !strings.ContainsAny(text[cure.Start-1:cure.Start], " \t\r\n") {
				before += " "
			}
		default:
			// A line break stays, since it may end a comment.
			before = strings.TrimRight(before, " \t")
		}
		out.WriteString(before + cure.Text)
		if at < len(text) && !strings.ContainsAny(text[at:at+1], " \t\r\n;,)") {
			out.WriteByte(' ')
		}
	}
	return strings.TrimSpace(out.String() + text[at:])
}
