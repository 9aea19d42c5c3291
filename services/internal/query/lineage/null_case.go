package lineage

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A NULL in the subquery of a NOT IN affects every row that it is compared with. Other values must not pay for that.

// nullAffectsAll is the condition of such a step. The comparison of the second term with itself only names the affected table.
const nullAffectsAll = "? IS NULL AND (? IS NULL OR 1 = 1)"

// isNullCase reports whether a step leads from a NULL in the subquery of a NOT IN to all the rows that it is compared with.
func isNullCase(s *step) bool {
	if len(s.conditions) != 1 {
		return false
	}
	c := s.conditions[0]
	isOwn := func(part *bind.Term) bool {
		return part.Kind == bind.Composite || part.Kind == bind.Constant || isNear(part)
	}
	return c.Op == syntax.Test && strings.Join(c.Pieces, "?") == nullAffectsAll && hasNear(c.Args[0]) &&
		!c.Args[0].Has(func(part *bind.Term) bool { return !isOwn(part) })
}

// onlyForNull puts a search before the one of such a step, which lets only the links with the NULL through. PostgreSQL would
// otherwise read the whole table to join it to no link.
func (t *Tracer) onlyForNull(s *step, link []bind.Column, search query.Search) []query.Search {
	const stage = 1
	w := t.newWriter(link, listed)
	gate := query.Search{
		From: query.StageLinks, To: stage, Link: search.Link, Columns: search.Link,
		Where: s.conditions[0].Args[0].Enclosed().SQL(w.leaf) + " IS NULL",
	}
	for i := range link {
		gate.Out = append(gate.Out, listed(i))
	}
	search.From = stage
	return []query.Search{gate, search}
}
