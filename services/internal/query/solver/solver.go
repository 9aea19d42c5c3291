// Package solver finds the ways from the rows of a statement's tables to its roots.
//
// A row affects a document only through a chain of rows that satisfy the statement's conditions, as they were before or after
// a change. The routes of a block's sources form a tree. Take the changed row that is nearest the top of the chain: the rows
// above it are unchanged, and they lie on its own route, so following that route through the current rows finds the root.
//
// A block is solved for its exits, which are the ways in which its result rows lead on. There are two questions. Where does a
// row of the result lead, given a value of one of its columns? That is a passage, and holds for any row that went into it.
// And which rows of the result does a changed row affect? That is a change, which also has to reach the other rows of a
// group, a window or a row limit.
package solver

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// A Solver finds ways through the blocks of one model.
type Solver struct {
	Dialect query.Dialect
	// Strict allows only what Gluesync follows: equalities of plain columns.
	Strict bool
	// Tracked reports whether the changes of a table's occurrence are followed by a route.
	Tracked func(*bound.Source) bool

	// Slots is the source of the placeholders for values that a route has picked up, and SlotCount counts them.
	Slots     *bound.Source
	SlotCount int
	// Reading is set while the routes are found by which keys are pushed into a statement.
	Reading bool
	// List is then the source of those keys, and Listed describes its columns.
	List   *bound.Source
	Listed []model.Column

	// work counts the blocks that have been solved.
	work int
}

// maxWork bounds the effort on one model. Past it a block has no routes.
const maxWork = 50_000

// Findings are the ways of a level's changes. A source or a clock test has one for each case that had to be told apart.
type Findings struct {
	Ways   map[*bound.Source][]*Way
	Clocks map[*bound.ClockTest][]*Way
	// Causes says why a source has no way, where the reason lies in a block and not in its own conditions.
	Causes map[*bound.Source]string
}

// NewFindings makes findings without any way.
func NewFindings() *Findings {
	return &Findings{Ways: map[*bound.Source][]*Way{}, Clocks: map[*bound.ClockTest][]*Way{}, Causes: map[*bound.Source]string{}}
}
