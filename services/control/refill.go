package control

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// Refills counts what a start would delete although it does not ask for an
// emptied target: the rows of the tables that a snapshot refills. Empty tables are left out.
func (s *Service) Refills(ctx context.Context, selection Selection, withSnapshot bool) (Emptyings, error) {
	views, err := s.selected(ctx, selection)
	if err != nil {
		return Emptyings{}, err
	}
	views = slices.DeleteFunc(slices.Clone(views), func(v store.View) bool {
		return !v.Entity.Definition.RefillsTable(v.Pipeline.Target.Type) || !withSnapshot && !startCopies(v)
	})
	entities, err := inParallel(ctx, views, s.emptying)
	return Emptyings{Entities: listed(slices.DeleteFunc(entities, func(e Emptying) bool { return e.Documents == 0 }))}, err
}

// startCopies reports whether a plain start would set off a snapshot.
func startCopies(v store.View) bool {
	switch {
	case working(v):
		return false
	case v.Run == nil:
		return !v.Entity.Starts.Since(0).FromNow
	}
	return v.Entity.Starts.Since(v.Run.Start).Snapshot
}

// countRefills notes in a settled edit how many rows its starts would delete.
func (x *examiner) countRefills(ctx context.Context, e *edit) {
	for i, c := range e.candidates {
		step := &e.steps[i]
		if !step.change.Starts || !c.definition.RefillsTable(x.targetType()) || model.HasErrors(c.issues) {
			continue
		}
		if step.change.Empties = true; x.target == nil || c.plan() == nil {
			continue
		}
		if rows, err := x.countRows(ctx, c); err == nil || model.HasCode(err, model.TargetNotFound) {
			step.change.Empties, step.change.EmptiedRows = rows > 0, rows
		}
	}
}

func (x *examiner) countRows(ctx context.Context, c *candidate) (rows int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	table, err := x.target.Open(ctx, supervise.SpecOf(x.pipeline, &c.definition, document.NewLayout(&c.definition, c.plan(), x.targetType())))
	if err != nil {
		return 0, err
	}
	err = table.List(ctx, "", func(page []string) error {
		rows += int64(len(page))
		return nil
	})
	return rows, err
}
