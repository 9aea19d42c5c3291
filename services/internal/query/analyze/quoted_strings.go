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

// A respelling is a statement with those strings in single quotes. first is the first of them.
type respelling struct {
	text  string
	first *syntax.Column
}

// takeText gives the level its statement, with a warning if that has been respelled.
func (l *level) takeText(known *knowledge) {
	l.text = l.definition.Query
	if known == nil || known.respelled[l.definition].first == nil {
		return
	}
	r := known.respelled[l.definition]
	l.text = r.text
	issue := model.SQLError.Issue("no table here has a column with this name in double quotes, so it is read as a string").
		WithHint("If it is a string, put it between single quotes. Otherwise correct the name.")
	issue.Severity = model.SeverityWarning
	l.flag(r.first.Start, issue)
}

// respellStrings notes the statements that have such strings, and reports whether there are any. A name that the running plan reads as
// a column stays one, and so is reported as missing.
func (a *analyzer) respellStrings(known *knowledge, running *query.Plan) bool {
	for _, l := range a.levels {
		if l.statement == nil {
			continue
		}
		names := slices.DeleteFunc(slices.Clone(l.statement.QuotedStrings), func(name *syntax.Column) bool {
			return running != nil && readsAsColumn(&running.Root, l.name, l.text[name.Start:name.End], a.dialect.Literal(name.Name))
		})
		slices.SortFunc(names, func(x, y *syntax.Column) int { return y.Start - x.Start })
		text := l.text
		for _, name := range names {
			text = text[:name.Start] + a.dialect.Literal(name.Name) + text[name.End:]
			known.respelled[l.definition] = respelling{text: text, first: name}
		}
	}
	return len(known.respelled) > 0
}

// readsAsColumn reports whether a planned level of that name has the quoted name, and not the string.
func readsAsColumn(planned *query.Level, level, quoted, literal string) bool {
	if planned.Name == level {
		return strings.Contains(planned.SQL, quoted) && !strings.Contains(planned.SQL, literal)
	}
	return slices.ContainsFunc(planned.Children, func(child query.Level) bool { return readsAsColumn(&child, level, quoted, literal) })
}
