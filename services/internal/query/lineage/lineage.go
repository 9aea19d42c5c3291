// Package lineage finds the routes by which a changed row leads to the roots that it may have changed.
//
// A row affects a document only through a chain of rows that satisfy the statement's conditions, as they were before or after
// a change. The routes of a block's sources form a tree. Take the changed row that is nearest the top of the chain: the rows
// above it are unchanged, and they lie on its own route, so following that route through the current rows finds the root.
//
// A block is solved for its exits, which are the ways in which its result rows lead on. There are two questions. Where does a
// row of the result lead, given a value of one of its columns? That is a passage, and holds for any row that went into it.
// And which rows of the result does a changed row affect? That is a change, which also has to reach the other rows of a
// group, a window or a row limit.
package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// A Tracer traces the levels of one model, each after its parent.
type Tracer struct {
	Dialect query.Dialect
	// Strict allows only what Gluesync follows: equalities of plain columns.
	Strict bool
	// Tracked reports whether the changes of a table's occurrence are followed by a route.
	Tracked func(*bind.Source) bool

	// key describes the root key, and levelOf names the level of each source.
	key     []model.Column
	levelOf map[*bind.Source]string
	// slots is the source of the placeholders for values that a route has picked up, and slotCount counts them.
	slots     *bind.Source
	slotCount int
	// work counts the blocks that have been solved.
	work int
	// reading is set while the routes are found by which keys are pushed into a statement.
	reading bool
	// list is then the source of those keys, and listed describes its columns.
	list   *bind.Source
	listed []model.Column
}

// maxWork bounds the effort on one model. Past it a block has no routes.
const maxWork = 50_000

// A Level is the lineage of one level.
type Level struct {
	tracer    *Tracer
	statement *bind.Statement
	// passage leads from a row of the level to the root.
	passage *solution
	found   *findings
}

// findings are the ways of a level's changes. A source or a clock test has one for each case that had to be told apart.
type findings struct {
	ways   map[*bind.Source][]*way
	clocks map[*bind.ClockTest][]*way
	// causes says why a source has no way, where the reason lies in a block and not in its own conditions.
	causes map[*bind.Source]string
}

func newFindings() *findings {
	return &findings{ways: map[*bind.Source][]*way{}, clocks: map[*bind.ClockTest][]*way{}, causes: map[*bind.Source]string{}}
}

// Root traces the root level. key are the outputs of its key, which columns describes.
func (t *Tracer) Root(name string, s *bind.Statement, key []*bind.Output, columns []model.Column) *Level {
	t.key, t.slotCount = columns, len(key)
	t.levelOf, t.slots = map[*bind.Source]string{}, &bind.Source{}
	last := &step{}
	for i, o := range key {
		last.values = append(last.values, value{slot: i, term: resultTerm(s, o)})
	}
	return t.trace(name, s, []*way{{steps: []*step{last}}})
}

// Child traces a level whose matched outputs equal the given outputs of its parent.
func (t *Tracer) Child(name string, s *bind.Statement, matched []*bind.Output, parent *Level, given []*bind.Output) *Level {
	var conditions []*bind.Term
	for i, own := range matched {
		// A keyed read compares them with the parent on the left, and in its collation.
		if t.comparable(own.Types(), given[i].Types()) {
			conditions = append(conditions, bind.Equal(far(resultTerm(parent.statement, given[i])), resultTerm(s, own)))
		}
	}
	return t.trace(name, s, t.enter(parent.passage, link{conditions: conditions, via: query.ParentLink}))
}

func (t *Tracer) comparable(own, given []model.Type) bool {
	return !slices.ContainsFunc(own, func(a model.Type) bool {
		return slices.ContainsFunc(given, func(b model.Type) bool { return !t.Dialect.CanFollow(a, b) })
	})
}

func resultTerm(s *bind.Statement, o *bind.Output) *bind.Term {
	return bind.Leaf(bind.Column{Source: s.Result, Index: slices.Index(s.Top.Outputs, o)})
}

func (t *Tracer) trace(name string, s *bind.Statement, exits []*way) *Level {
	for _, source := range s.Sources {
		t.levelOf[source] = name
	}
	l := &Level{tracer: t, statement: s, passage: newSolution(s.Top), found: newFindings()}
	t.solvePassage(l.passage, surroundings{}, exits)
	t.solveChanges(change{block: s.Top, exits: exits, found: l.found})
	return l
}

// Routes gives the routes that a change of a table's occurrence has to take. It reports false if there is no complete set of
// them. There are none at all for an occurrence whose rows can never matter.
func (l *Level) Routes(s *bind.Source) ([]Route, bool) { return l.tracer.routes(s, l.found.ways[s]) }

// ClockRoutes gives the routes from two values of the clock to the roots for which a comparison has changed in between.
func (l *Level) ClockRoutes(test *bind.ClockTest) ([]Route, bool) {
	return l.tracer.routes(nil, l.found.clocks[test])
}
