package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// correctCollations gives the results that rows are found by the collations that they have on SQLite. The database reports that of
// the column which a value comes from, although the value of a subquery does not keep it, and a union takes that of its first branch.
func (l *level) correctCollations() {
	if l.dialect != query.SQLite || l.strict {
		return
	}
	for i := range l.results {
		o := l.bound.Top.Outputs[i]
		if !l.findsRowsBy(o) {
			continue
		}
		l.results[i].Type.Collation = ""
		if origin := o.Origin(); origin.Source != nil {
			l.results[i].Type.Collation = origin.Stored().Type.Collation
		}
	}
}

// findsRowsBy reports whether rows are asked for by an output: those of the level, or those of a child.
func (l *level) findsRowsBy(o *bind.Output) bool {
	return slices.Contains(l.matched, o) || slices.ContainsFunc(l.children, func(child *level) bool { return slices.Contains(child.given, o) })
}
