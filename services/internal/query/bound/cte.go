package bound

import (
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A WithClause is a WITH clause with the references that have been made to its entries.
type WithClause struct {
	*syntax.With
	// Around is the setting of the query that the clause begins.
	Around Setting
	// Bindings has, for each entry, a copy for each reference to it.
	Bindings [][]*CTEBinding
}

// A WithScope is the entries of a WITH clause that some query can name, and those of the clauses around it.
type WithScope struct {
	Clause  *WithClause
	Visible int
	// Active holds the copies that the query is inside of, by their entry. Naming one of them is recursion.
	Active map[int]*CTEBinding
}

// A CTEBinding is the copy of a CTE that one reference gets. The statement that runs has an entry for each copy. So each can
// be edited on its own, and the database can merge it into the query that names it.
type CTEBinding struct {
	Name string
	Text *Text
	// Block is set while the branches of a set operation are bound, so that they can name it.
	Block *Block
}
