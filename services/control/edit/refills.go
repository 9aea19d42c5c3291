package edit

import (
	"context"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/control/operate"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// checkRefills counts again the rows that would be deleted by the entities that an edit starts, and refuses the edit if they
// exceed MaxDeletes. Without that, the delete guard applies.
func (e *edit) checkRefills(ctx context.Context, x *examine.Examiner, stored []store.View) error {
	if !x.TargetKind().RefillsTables {
		return nil
	}
	e.settle(stored)
	limits := e.options.MaxDeletes
	if len(limits) == 0 && !e.validation().Valid {
		return nil // The commit refuses it for a better reason.
	}
	e.countRefills(ctx, x)
	var issues []model.Issue
	for i, step := range e.steps {
		change := step.change
		if !change.Empties || e.mayEmptyAnything(e.candidates[i]) {
			continue
		}
		switch {
		case change.EmptiedRows == 0:
			issues = append(issues, model.TargetUnavailable.Issue("the rows that the snapshot of %s would delete could not be counted", change.Name))
		case len(limits) > 0:
			issues = append(issues, operate.CheckEmptied(limits, change.Name, change.EmptiedRows)...)
		default:
			found, err := unconfirmedRefill(x, e.candidates[i], change.EmptiedRows).Check(ctx)
			if err != nil {
				return err
			}
			issues = append(issues, found...)
		}
	}
	if len(issues) > 0 {
		return api.Refuse(issues...)
	}
	return nil
}

// mayEmptyAnything reports whether neither a confirmed number nor the delete guard limits what a candidate's snapshot deletes.
func (e *edit) mayEmptyAnything(c *examine.Candidate) bool {
	if most := e.options.MaxDeletes.Of(c.Definition.Name); most != nil {
		return *most == api.Uncounted
	}
	return c.Definition.Model.Options.DeleteLimit() == 0
}

func unconfirmedRefill(x *examine.Examiner, c *examine.Candidate, rows int64) operate.UnconfirmedEmptying {
	definition := &c.Definition
	emptying := operate.UnconfirmedEmptying{Entity: definition.Name, Documents: rows, Limit: int64(definition.Model.Options.DeleteLimit())}
	if c.Saved != nil && x.Source != nil && operate.HasWritten(c.Saved.Run, x.Pipeline, definition) {
		layout := document.NewLayout(definition, c.Plan(), x.TargetKind())
		emptying.Roots = &assemble.Assembler{Source: x.Source, Layout: layout, Options: definition.Model.Options, AnyReplica: true}
	}
	return emptying
}

// countRefills records how many rows each step of a settled edit would delete by starting a snapshot that empties and refills its table.
func (e *edit) countRefills(ctx context.Context, x *examine.Examiner) {
	if !x.TargetKind().RefillsTables {
		return
	}
	advance := api.BeginStep(ctx, api.StepCounting, len(e.candidates))
	for i, c := range e.candidates {
		advance()
		step := &e.steps[i]
		if !step.change.Starts || !c.Definition.RefillsTable(x.TargetKind()) || model.HasErrors(c.Issues) {
			continue
		}
		step.change.Empties = true
		if x.Target == nil || c.Plan() == nil {
			continue
		}
		if rows, err := countRows(ctx, x, c); err == nil || model.HasCode(err, model.TargetNotFound) {
			step.change.Empties, step.change.EmptiedRows = rows > 0, rows
		}
	}
}

func countRows(ctx context.Context, x *examine.Examiner, c *examine.Candidate) (rows int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, connect.AskTimeout)
	defer cancel()
	table, err := x.Target.Open(ctx, supervise.SpecOf(x.Pipeline, &c.Definition, document.NewLayout(&c.Definition, c.Plan(), x.TargetKind())))
	if err != nil {
		return 0, err
	}
	err = table.List(ctx, "", func(page []string) error {
		rows += int64(len(page))
		return nil
	})
	return rows, err
}
