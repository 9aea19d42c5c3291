package edit

import (
	"cmp"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/control/remove"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Plan says what applying a pipeline file would do, with every issue and the
// DBA's script. It changes nothing.
func (s *Service) Plan(ctx context.Context, file *pipelinefile.File, o api.ApplyOptions) (api.Plan, error) {
	e, x, err := s.editOfFile(ctx, file, o, true)
	if err != nil {
		return api.Plan{}, err
	}
	defer x.Close()
	e.settle(s.Mirror.Views())
	s.checkSizes(e)
	e.countRefills(ctx, x)
	if e.saved != nil && e.saved.Maintenance {
		e.issues = append(e.issues, api.InMaintenance(e.saved.Name).AsWarning())
	}
	script, err := x.Script(ctx, e.candidates)
	if err != nil {
		e.issues = append(e.issues, model.DescribeUnavailable.Issue("the grants could not be worked out: %s", api.Reason(err)))
	}
	plan := e.plan()
	plan.SQL = lists.OrEmpty(script)
	if e.saved == nil {
		plan.Pipeline.PipelineID = ""
	}
	return plan, nil
}

// Apply makes a pipeline match its file, and writes nothing if it finds an error. Applying the same file again changes
// nothing, or finishes an apply that a NATS failure interrupted.
func (s *Service) Apply(ctx context.Context, file *pipelinefile.File, o api.ApplyOptions) (api.Plan, error) {
	// A file is often applied just after a table was altered, while the captures are revising their entities for the same
	// change. So a failed apply is retried if a capture has made a revision meanwhile.
	for {
		before := s.capturedRevisions(file.Pipeline)
		plan, err := s.apply(ctx, file, o)
		if err == nil || s.Mirror.Sync(ctx) != nil || s.capturedRevisions(file.Pipeline) == before {
			return plan, err
		}
	}
}

// capturedRevisions counts the revisions that the captures of a pipeline's entities have made.
func (s *Service) capturedRevisions(pipeline string) (count uint64) {
	if p, exists := s.Config.FindPipeline(pipeline); exists {
		for _, v := range s.Config.ViewsOf(p) {
			count += v.Entity.Followed
		}
	}
	return count
}

func (s *Service) apply(ctx context.Context, file *pipelinefile.File, o api.ApplyOptions) (api.Plan, error) {
	e, x, err := s.editOfFile(ctx, file, o, false)
	if err != nil {
		return api.Plan{}, err
	}
	err = cmp.Or(remove.CheckConfirmed(o.Confirmed, e.pruned), e.checkRefills(ctx, x, s.Mirror.Views()))
	x.Close()
	if err != nil {
		return api.Plan{}, err
	}
	if e.saved != nil && e.saved.Maintenance {
		return api.Plan{}, api.Refuse(api.InMaintenance(e.saved.Name))
	}
	var gone remove.FormerSources
	if len(e.pruned) > 0 {
		// The pruned entities are deleted first, while the pipeline still has their source. That frees their document ids for the others.
		e.settle(s.Mirror.Views())
		s.checkSizes(e)
		if v := e.validation(); !v.Valid {
			return api.Plan{}, api.Refuse(v.Issues...)
		}
		gone, err = s.Remove.Prune(ctx, e.pruned)
		if err != nil {
			return api.Plan{}, err
		}
	}
	if err := s.commit(ctx, e); err != nil {
		return api.Plan{}, err
	}
	plan := e.plan()
	plan.Leftovers = s.Remove.CleanUpSources(ctx, gone)
	return plan, nil
}

// editOfFile examines a file. The caller closes the examiner.
func (s *Service) editOfFile(
	ctx context.Context, file *pipelinefile.File, o api.ApplyOptions, planning bool,
) (*edit, *examine.Examiner, error) {
	if err := cmp.Or(checkCount(len(file.Entities)), s.Mirror.Sync(ctx)); err != nil {
		return nil, nil, err
	}
	p, definitions, issues := file.Definitions(s.Registry)
	issues = append(issues, api.CheckName("pipeline", file.Pipeline)...)
	if model.HasErrors(issues) {
		return nil, nil, api.Refuse(issues...)
	}
	e := &edit{pipeline: &p, options: o, file: file, issues: issues, planning: planning}
	p.ID, p.Source.AgentID, p.Target.AgentID = store.NewID(), store.NewID(), store.NewID()
	var views []store.View
	if saved, exists := s.Config.FindPipeline(p.Name); exists {
		e.saved, views = saved, s.Config.ViewsOf(saved)
		p.ID, p.Name, p.Maintenance = saved.ID, saved.Name, saved.Maintenance
		p.Source.AgentID, p.Target.AgentID = cmp.Or(saved.Source, p.Source).AgentID, cmp.Or(saved.Target, p.Target).AgentID
	}
	byName := make(map[string]*store.View, len(views))
	for i, v := range views {
		byName[v.Entity.Definition.Name] = &views[i]
	}
	for _, definition := range definitions {
		e.candidates = append(e.candidates, &examine.Candidate{Definition: definition, Saved: byName[definition.Name]})
	}

	x := s.Examine.Open(ctx, e.pipeline, true)
	e.checkConnections(x)
	if err := x.CheckAll(ctx, e.candidates); err != nil {
		x.Close()
		return nil, nil, err
	}
	if x.SourceErr != nil && model.HasErrors(e.issues) {
		// The edit has an error for the connection, so the candidates need not repeat it.
		for _, c := range e.candidates {
			failure := connect.Unreachable(x.SourceErr, model.SourceUnavailable, "source").Code
			c.Issues = slices.DeleteFunc(c.Issues, func(issue model.Issue) bool {
				return issue.Code == model.DescribeUnavailable || issue.Code == failure
			})
		}
	}
	if o.Prune {
		e.pruned = e.others(views)
	} else {
		e.keepAbsent(views)
	}
	if err := s.Remove.Policy.CheckDeletable(ctx, e.pruned); err != nil {
		x.Close()
		return nil, nil, err
	}
	s.locate(ctx, e, x)
	s.checkSourceChange(ctx, e, x)
	return e, x, nil
}

// checkConnections adds an error for a new or changed connection that fails. If a stored connection is unreachable, that
// only keeps some checks from running.
func (e *edit) checkConnections(x *examine.Examiner) {
	was := cmp.Or(e.saved, &model.Pipeline{})
	if x.SourceErr != nil && (was.Source == nil || was.Source.URL != e.pipeline.Source.URL || was.Source.Type != e.pipeline.Source.Type) {
		e.issues = append(e.issues, connect.Unreachable(x.SourceErr, model.SourceUnavailable, "source"))
	}
	if x.TargetErr != nil && connect.Same(was.Target, e.pipeline.Target) {
		e.issues = append(e.issues, examine.TargetUnchecked(x.TargetErr))
	} else if x.TargetErr != nil {
		e.issues = append(e.issues, connect.Unreachable(x.TargetErr, model.TargetUnavailable, "target"))
	}
}

func (e *edit) keepAbsent(views []store.View) {
	e.keepOthers(views)
	for _, c := range e.candidates {
		if !c.Kept {
			continue
		}
		issue := model.EntityNotInFile.Issue("the entity is saved, and is not in the file")
		if e.saved.Source.Type != e.pipeline.Source.Type || e.saved.Target.Type != e.pipeline.Target.Type {
			const message = "the entity is not in the file, so it cannot be checked for the new type of source or target"
			issue = model.EntityNotInFile.Issue(message).AsError()
		}
		c.AddIssues(issue)
	}
}

func (e *edit) plan() api.Plan {
	plan := api.Plan{Validation: e.validation(), Schedules: lists.OrEmpty(e.scheduleChanges), SQL: []string{}}
	plan.Pipeline = api.PipelineChange{Name: e.pipeline.Name, PipelineID: e.pipeline.ID, Action: api.ActionCreate, Changes: []string{}}
	if e.saved != nil {
		plan.Pipeline.Action, plan.Pipeline.Changes = api.ActionUnchanged, lists.OrEmpty(e.compareConnections().changes)
		if len(plan.Pipeline.Changes) > 0 {
			plan.Pipeline.Action = api.ActionUpdate
		}
	}
	for i, c := range e.candidates {
		if c.Kept {
			change := e.steps[i].change
			change.Action = api.ActionAbsent
			plan.Entities = append(plan.Entities, change)
		}
	}
	for _, v := range e.pruned {
		plan.Entities = append(plan.Entities, api.Change{
			Name: v.Entity.Definition.Name, EntityID: v.ID(), Verdict: new(examine.Candidate).Verdict(),
			Action: api.ActionDelete, Changes: []string{}, Resync: api.ResyncNone, Stops: v.Entity.Phase() == lifecycle.Running,
		})
	}
	return plan
}
