package bound

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// collationsConflict reports whether the branches of a set operation may give an output different collations. PostgreSQL and
// SQL Server can then select it, but not sort by it.
func (o *Output) collationsConflict() bool {
	if o.Block.Dialect == query.SQLite {
		return false
	}
	var m makings
	m.addOutput(o)
	for i := 0; i < len(m.computed) && i < maxTermSize; i++ {
		m.computed[i].Visit(func(part *Term, _ bool) {
			if part.Kind == ColumnTerm {
				m.addColumn(part.Column)
			}
		})
	}
	collated := slices.DeleteFunc(m.stored, func(t model.Type) bool { return t.Collation == "" })
	return len(slices.Compact(lists.Map(collated, func(t model.Type) string { return t.Collation }))) > 1
}
