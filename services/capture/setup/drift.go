package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// judge decides what the entity does about changes of its tables. It returns nil if the entity can go on as it is defined.
// refusal is the error from describing the model, or nil. Updating the definition to match the table may remove that error.
// The analysis is nil if there is a refusal.
func (p planner) judge(
	ctx context.Context, entity drift.Entity, analysis *query.Analysis, now drift.Catalog, changes drift.Changes, refusal error,
) error {
	// With no new plan, it is not known which of the other changes still concern the entity.
	if redefinition := changes.Redefinition(); redefinition != nil && refusal != nil && !entity.BreaksStar(changes) {
		return blame(redefinition, refusal)
	}
	if obstacle := changes.Obstacle(); obstacle != nil {
		stop := p.stopFor(*obstacle, refusal)
		if changes.SpoilLog() && p.record.run.HasPosition() {
			// Give the position up now, or the snapshot that the hint asks for would be followed by another stop.
			return &failure.Gap{Cause: model.IssueOf(stop, model.SourceKeyChanged)}
		}
		return stop
	}
	followed := *entity.Definition
	if followed.Table != nil {
		followed = entity.Follow(p.source.Dialect(), now, changes)
	} else if refusal == nil {
		followed = entity.FollowStars(analysis.Starred, changes)
	}
	outdated := !store.Same(&followed, entity.Definition)
	if refusal != nil && !outdated {
		return refusal
	}
	if err := p.checkTarget(ctx, drift.Entity{Definition: &followed, Target: entity.Target}, changes); err != nil {
		return err
	}
	p.announce(ctx, changes)
	if outdated {
		return p.redefine(ctx, followed)
	}
	return nil
}

// announce sends one notification for each change, except for a change that the entity has already stopped for.
func (p planner) announce(ctx context.Context, changes drift.Changes) {
	fault, run := p.job.View.Fault, p.record.run
	sinceRun := fault != nil && fault.Start >= run.Start() && fault.Revision >= run.Revision
	for _, change := range changes {
		if !sinceRun || !strings.Contains(fault.Issue.Message, change.String()) {
			// The run's revision stays the same until the change is planned, so judging the change again sends no second
			// notification.
			once := fmt.Sprintf("%d %q %d", p.record.revision, change.Table.String()+" "+change.Column, change.Row)
			p.job.Notify(ctx, change.Issue(), once)
		}
	}
}

// stopFor returns the error that stops the entity for a change of a table. If the model can no longer run at all, the error says
// so and names the change as the cause, even if the log noticed the change first.
func (p planner) stopFor(obstacle model.Issue, refusal error) error {
	if refusal == nil || p.job.Definition().Table != nil {
		return obstacle.Fatal()
	}
	issue := model.IssueOf(refusal, model.ModelNoLongerDerivable)
	if broken := p.record.run.BreakCause(); broken != nil && issue.Code == broken.Code {
		issue.Code = model.ModelNoLongerDerivable
		issue.Message = "the model cannot run on the source as it is now"
	}
	issue.Message = obstacle.Message + "; " + issue.Message
	issue.Hint = obstacle.Hint
	return issue.Fatal()
}

// checkTarget stops the entity if a column has changed to a type that the target cannot hold.
func (p planner) checkTarget(ctx context.Context, entity drift.Entity, changes drift.Changes) error {
	if !changes.Retypes() {
		return nil
	}
	analysis, err := source.Describe(ctx, p.source, entity.Definition, source.DescribeOptions{})
	if _, refused := errors.AsType[*source.LevelError](err); refused || err == nil && analysis.Plan == nil {
		return model.SourceShapeChanged.Issue("a table has changed while its last change was being judged").Transient()
	}
	if err != nil {
		return failure.OfSource(err)
	}
	server, err := p.job.Target()
	if err != nil {
		return err
	}
	changes, err = entity.Against(changes, &p.record.run.Plan, analysis.Plan, func(plan *query.Plan) ([]model.Issue, error) {
		layout := document.NewLayout(entity.Definition, plan, entity.Target)
		return server.Check(ctx, supervise.SpecOf(p.job.View.Pipeline, entity.Definition, layout))
	})
	if obstacle := changes.Obstacle(); obstacle != nil {
		return obstacle.Fatal()
	}
	return failure.OfTarget(err)
}

// redefine stores a definition that was updated to match its altered table, unless somebody has saved another meanwhile.
// Either change restarts the job. redefine waits until the job is stopped, so it always returns an error.
func (p planner) redefine(ctx context.Context, definition model.Entity) error {
	columns, err := p.columnsOf(ctx, &definition)
	if err != nil {
		return err
	}
	_, err = p.job.Env.Store.Entities.Update(ctx, p.job.View.ID(), func(e *store.Entity) error {
		if e.Revision != p.job.View.Entity.Revision {
			return store.Unchanged
		}
		e.Definition = definition
		e.Columns = columns
		e.Revision++
		e.Followed++
		return nil
	})
	if err == nil {
		_, err = p.job.Until(ctx, func(store.View) bool { return false })
	}
	return err
}

// columnsOf gives the columns of a definition's root. It gives the saved ones if the model is refused, which the next setup reports.
func (p planner) columnsOf(ctx context.Context, definition *model.Entity) ([]model.Column, error) {
	if definition.Table != nil {
		return definition.Table.Columns, nil
	}
	analysis, err := source.Describe(ctx, p.source, definition, source.DescribeOptions{})
	if _, refused := errors.AsType[*source.LevelError](err); refused || err == nil && analysis.Plan == nil {
		return p.job.View.Entity.Columns, nil
	}
	if err != nil {
		return nil, failure.OfSource(err)
	}
	return lists.Map(analysis.Levels[0].Columns, func(c query.ResultColumn) model.Column { return c.Column }), nil
}
