package bound

import (
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A NamedWindow is an entry of a WINDOW clause.
type NamedWindow struct {
	// Clauses holds the entry, and then the entries that it builds on.
	Clauses []*syntax.Window
	Uses    Uses
}

// A Subquery is a query in an expression.
type Subquery struct {
	// Source stands for its rows.
	Source *Source
	Kind   syntax.SubqueryKind
	// Left has the values that IN looks for in its rows. Each is nil if it is no Term.
	Left []*Term
	// UnknownIsFalse is set where it makes no difference whether IN is false or NULL.
	UnknownIsFalse bool
	// AfterGrouping is set when Left is not read by an ON or a WHERE.
	AfterGrouping bool

	LeftExprs []syntax.Expr
}

// Construct names the kind of the subquery.
func (s *Subquery) Construct() query.Construct { return s.Source.Inner.Construct() }

// Construct names what the block is to the one around it.
func (b *Block) Construct() query.Construct {
	switch b.Usage {
	case AsExists:
		return query.Exists
	case AsIn:
		return query.InSubquery
	case AsValue:
		return query.ScalarSubquery
	}
	return query.Lateral
}
