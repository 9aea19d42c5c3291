package solver

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A NULL in the subquery of a NOT IN affects every row that it is compared with. Other values must not pay for that.

// nullAffectsAll is the condition of such a step. The comparison of the second term with itself only names the affected table.
const nullAffectsAll = "? IS NULL AND (? IS NULL OR 1 = 1)"

// IsNullCase reports whether a step leads from a NULL in the subquery of a NOT IN to all the rows that it is compared with.
func IsNullCase(s *Step) bool {
	if len(s.Conditions) != 1 {
		return false
	}
	c := s.Conditions[0]
	isOwn := func(part *bound.Term) bool {
		return part.Kind == bound.Composite || part.Kind == bound.Constant || IsNear(part)
	}
	return c.Op == syntax.Test && strings.Join(c.Pieces, "?") == nullAffectsAll && HasNear(c.Args[0]) &&
		!c.Args[0].Has(func(part *bound.Term) bool { return !isOwn(part) })
}
