package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// SQLite reads "open" as a string where no column has that name. The source's connections have that turned off, or a column that
// is dropped would become its own name in every document. So such strings are found here, and put in single quotes.

// A respelling is a statement with those strings in single quotes. names has them as they were written, and first is where one begins.
type respelling struct {
	text  string
	names []string
	first int
}

// takeText gives the level its statement, with a warning if that has been respelled.
func (l *level) takeText(known *knowledge) {
	l.text = l.definition.Query
	if known == nil || known.respelled[l.definition].names == nil {
		return
	}
	r := known.respelled[l.definition]
	l.text, l.quotedStrings = r.text, r.names
	issue := model.SQLError.Issue("no table here has a column with this name in double quotes, so it is read as a string").
		WithHint("If it is a string, put it between single quotes. Otherwise correct the name.")
	issue.Severity = model.SeverityWarning
	l.flag(r.first, issue)
}

// respellStrings notes the statements that have such strings, and reports whether there are any. A name that the running plan reads as
// a column stays one, and so is reported as missing.
func (a *analyzer) respellStrings(known *knowledge, running *query.Plan) bool {
	for _, l := range a.levels {
		if l.statement == nil {
			continue
		}
		found := slices.SortedFunc(slices.Values(l.statement.QuotedStrings), func(x, y *syntax.Column) int { return y.Start - x.Start })
		r := respelling{text: l.text}
		for _, name := range found {
			r.names = append(r.names, l.text[name.Start:name.End])
			r.text, r.first = r.text[:name.Start]+a.dialect.Literal(name.Name)+r.text[name.End:], name.Start
		}
		if r.names != nil && (running == nil || !readsAsColumn(&running.Root, l.name, r.names)) {
			known.respelled[l.definition] = r
		}
	}
	return len(known.respelled) > 0
}

// readsAsColumn reports whether a planned level of that name still has one of the quoted names, and had fewer strings of that name.
func readsAsColumn(planned *query.Level, level string, names []string) bool {
	if planned.Name != level {
		return slices.ContainsFunc(planned.Children, func(child query.Level) bool { return readsAsColumn(&child, level, names) })
	}
	gained := map[string]int{}
	for _, name := range names {
		gained[name]++
	}
	for _, name := range planned.QuotedStrings {
		gained[name]--
	}
	return slices.ContainsFunc(names, func(name string) bool { return gained[name] > 0 && strings.Contains(planned.SQL, name) })
}
