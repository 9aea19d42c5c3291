package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// correctCollations gives the results that rows are found by the collations that they have on SQLite. The database reports that of
// the column which a value comes from, although the value of a subquery does not keep it, and a union takes that of its first branch.
func (l *level) correctCollations() {
	if l.dialect != query.SQLite || l.strict {
		return
	}
	for i := range l.results {
		o := l.statement.Top.Outputs[i]
		if l.findsRowsBy(o) {
			l.results[i].Type.Collation = collationOf(o)
		}
	}
}

// collationOf gives the collation that SQLite passes on from a table's column to an output, which it does through CAST too.
func collationOf(o *bound.Output) string {
	if o.Branches != nil {
		return collationOf(o.Branches[0])
	}
	term := o.Term
	for keepsCollation(term) {
		term = term.Args[0]
	}
	switch {
	case term == nil, term.Converted, term.Kind != bound.ColumnTerm:
		return ""
	case term.Column.Source.IsTable():
		return term.Column.Stored().Type.Collation
	case term.Column.Output() != nil:
		return collationOf(term.Column.Output())
	}
	return ""
}

func keepsCollation(t *bound.Term) bool {
	if t == nil || t.Converted || t.Kind != bound.Composite || len(t.Args) != 1 {
		return false
	}
	return t.Op == syntax.Cast || strings.TrimSpace(t.Pieces[0]) == "+"
}

// findsRowsBy reports whether rows are asked for by an output: those of the level, or those of a child.
func (l *level) findsRowsBy(o *bound.Output) bool {
	isGiven := func(child *level) bool { return slices.Contains(child.given, o) }
	return slices.Contains(l.matched, o) || slices.ContainsFunc(l.children, isGiven)
}
