// Package lineage finds the routes by which a changed row leads to the roots that it may have changed. Package solver finds the
// ways through each block. This package turns them into the routes of a plan, and into the conditions that keep a read to its keys.
package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Tracer traces the levels of one model, each after its parent.
type Tracer struct {
	solver.Solver
	// key describes the root key, and levelOf names the level of each source.
	key     []model.Column
	levelOf map[*bound.Source]string
}

// A Level is the lineage of one level.
type Level struct {
	tracer    *Tracer
	statement *bind.Statement
	// passage leads from a row of the level to the root.
	passage *solver.Solution
	found   *solver.Findings
}

// Root traces the root level. key are the outputs of its key, which columns describes.
func (t *Tracer) Root(name string, s *bind.Statement, key []*bound.Output, columns []model.Column) *Level {
	t.key, t.SlotCount = columns, len(key)
	t.levelOf, t.Slots = map[*bound.Source]string{}, &bound.Source{}
	last := &solver.Step{}
	for i, o := range key {
		last.Values = append(last.Values, solver.Value{Slot: i, Term: keyTerm(s, o)})
	}
	return t.trace(name, s, []*solver.Way{{Steps: []*solver.Step{last}}})
}

// Child traces a level whose matched outputs equal the given outputs of its parent.
func (t *Tracer) Child(name string, s *bind.Statement, matched []*bound.Output, parent *Level, given []*bound.Output) *Level {
	var conditions []*bound.Term
	for i, own := range matched {
		// A keyed read compares them with the parent on the left, and in its collation.
		if t.comparable(own.Types(), given[i].Types()) {
			conditions = append(conditions, bound.Equal(solver.Far(resultTerm(parent.statement, given[i])), resultTerm(s, own)))
		}
	}
	return t.trace(name, s, t.Enter(parent.passage, solver.Link{Conditions: conditions, Via: query.ParentLink}))
}

func (t *Tracer) comparable(own, given []model.Type) bool {
	return !slices.ContainsFunc(own, func(a model.Type) bool {
		return slices.ContainsFunc(given, func(b model.Type) bool { return !t.Dialect.CanFollow(a, b) })
	})
}

func resultTerm(s *bind.Statement, o *bound.Output) *bound.Term {
	return bound.Leaf(bound.Column{Source: s.Result, Index: slices.Index(s.Top.Outputs, o)})
}

// keyTerm is resultTerm for a column that the level's rows are asked for by.
func keyTerm(s *bind.Statement, o *bound.Output) *bound.Term {
	return resultTerm(s, o).Changed(func(t *bound.Term) { t.Unconverted = o.Unconverted })
}

func (t *Tracer) trace(name string, s *bind.Statement, exits []*solver.Way) *Level {
	for _, source := range s.Sources {
		t.levelOf[source] = name
	}
	l := &Level{tracer: t, statement: s, passage: solver.NewSolution(s.Top), found: solver.NewFindings()}
	t.SolvePassage(l.passage, solver.Surroundings{}, exits)
	t.SolveChanges(solver.Change{Block: s.Top, Exits: exits, Found: l.found})
	return l
}

// BoundIntervals edits the statement so that indexes serve its joins by a range alone. It reports whether it made any edit.
func (l *Level) BoundIntervals() (edited bool) {
	for _, source := range l.statement.Sources {
		if forks, ok := allChains(l.found.Ways[source]); ok && l.tracer.BoundInterval(source, forks) {
			edited = true
		}
	}
	return edited
}

// Routes gives the routes that a change of a table's occurrence has to take. It reports false if there is no complete set of
// them. There are none at all for an occurrence whose rows can never matter.
func (l *Level) Routes(s *bound.Source) ([]Route, bool) { return l.tracer.routes(s, l.found.Ways[s]) }

// ClockRoutes gives the routes from two values of the clock to the roots for which a comparison has changed in between.
func (l *Level) ClockRoutes(test *bound.ClockTest) ([]Route, bool) {
	return l.tracer.routes(nil, l.found.Clocks[test])
}

// ClockWatches gives routes that lead to no root, but have a result whenever the comparison has changed for any row. They serve
// where such a row bears on every document.
func (t *Tracer) ClockWatches(test *bound.ClockTest) ([]Route, bool) {
	// The result may be any value whose type is known, and the clock is one.
	sql, now := bind.Now(t.Dialect)
	watcher := *t
	watcher.key = []model.Column{now}
	return watcher.routes(nil, []*solver.Way{watcher.ClockWatch(test, bound.Compose(syntax.Value, false, sql))})
}
