package catalog

import (
	"fmt"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// A LooseIndex is a leaf's identity index that belongs to no constraint. DROP INDEX CONCURRENTLY makes it unusable long before the
// statement ends and the guard can act, and the table's updates and deletes fail meanwhile. PostgreSQL refuses that statement for
// a constraint's index.
type LooseIndex struct {
	OID  uint32
	Name string
	// FitsConstraint is set if the index sorts as a constraint's does, so that a constraint can take it over.
	FitsConstraint bool
}

// looseIndexCures returns a DBA's statements that leave the table no LooseIndex, as far as any can. They are safe to run twice.
func (r *Relation) looseIndexCures() (statements []string) {
	for _, l := range r.Leaves {
		switch index := l.LooseIndex; {
		case index == nil:
		case index.FitsConstraint:
			taken := fmt.Sprintf("SELECT FROM pg_constraint WHERE contype IN ('p', 'u') AND conindid = %d", index.OID)
			statements = append(statements, publication.Unless(taken,
				"ALTER TABLE "+query.Postgres.QuoteTable(l.Name)+" ADD UNIQUE USING INDEX "+query.Postgres.Quote(index.Name)+";"))
		case len(r.Narrow) == 0 && r.BeforeImageSQL() != "":
			statements = append(statements, IdentityChange{Leaf: l, To: identityFull}.Statement())
		}
	}
	return statements
}

// looseIndexWarning returns a warning if the table has a LooseIndex.
func (r *Relation) looseIndexWarning() *model.Issue {
	for _, l := range r.Leaves {
		if l.LooseIndex == nil {
			continue
		}
		issue := model.PublicationUnguarded.Issue("the replica identity of %s is the index %q, which belongs to no constraint, "+
			"so DROP INDEX CONCURRENTLY would fail the table's updates and deletes while it is published", l.Name, l.LooseIndex.Name)
		if len(r.looseIndexCures()) == 0 {
			return new(issue.WithHint("Add a UNIQUE constraint on the same columns, and make its index the table's replica identity."))
		}
		return new(issue.WithHint("Have the table's owner run the script of `rootstream plan --sql`."))
	}
	return nil
}
