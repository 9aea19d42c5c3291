package edit

import (
	"cmp"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/control/operate"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// An edit is one change to a pipeline and its entities. Its candidates are first examined against the source and the target,
// which is slow and takes no lock. Then the edit is settled: its steps are worked out from what is stored. A commit settles
// it again under the lock.
type edit struct {
	// saved is nil for a new pipeline.
	saved, pipeline *model.Pipeline
	// candidates are all the entities that the pipeline will have.
	candidates []*examine.Candidate
	// pruned are the entities that the edit deletes from the pipeline.
	pruned  []store.View
	options api.ApplyOptions
	// file is set for the edit of a pipeline file, which also says what the schedules are.
	file *pipelinefile.File
	// issues concern the edit as a whole rather than one candidate.
	issues []model.Issue
	places places
	// planning is set for an edit that will not be saved.
	planning bool

	// steps has one step for each candidate, once the edit is settled.
	steps           []step
	scheduleChanges []api.ScheduleChange
}

// A step is what an edit does to one entity.
type step struct {
	change api.Change
	issues []model.Issue
	// record is the entity as it will be stored.
	record store.Entity
	// moved is set when the entity has run, and the edit points its source or target elsewhere.
	moved bool
	// newSource is set when its documents came from another database than the edit's source.
	newSource bool
}

// keepOthers adds each saved entity that no candidate replaces as a Kept candidate, since a changed connection affects it too.
func (e *edit) keepOthers(views []store.View) {
	for _, v := range e.others(views) {
		e.candidates = append(e.candidates, &examine.Candidate{Definition: v.Entity.Definition, Saved: &v, Columns: v.Entity.Columns, Kept: true})
	}
}

func (e *edit) others(views []store.View) []store.View {
	replaced := map[string]bool{}
	for _, c := range e.candidates {
		if c.Saved != nil {
			replaced[c.Saved.ID()] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(views), func(v store.View) bool { return replaced[v.ID()] })
}

// settle works out the steps, given every entity that is stored.
func (e *edit) settle(stored []store.View) {
	var connections difference
	if e.saved != nil {
		connections = e.compareConnections()
	}
	byID := make(map[string]*store.View, len(stored))
	for i, v := range stored {
		byID[v.ID()] = &stored[i]
	}
	e.steps = make([]step, len(e.candidates))
	for i, c := range e.candidates {
		c.Definition.PipelineID = e.pipeline.ID
		if c.Saved == nil {
			c.Definition.ID = cmp.Or(c.Definition.ID, store.NewID())
			e.steps[i] = e.creation(c)
			continue
		}
		c.Definition.ID = c.Saved.ID()
		now := byID[c.Saved.ID()]
		if now == nil || !c.Kept && now.Entity.Revision != c.Saved.Entity.Revision {
			e.steps[i] = step{change: api.Change{Name: c.Definition.Name}, issues: []model.Issue{api.EditConflict(c.Saved.Name())}}
			continue
		}
		c.Saved = now
		if c.Kept {
			c.Definition, c.Columns = c.Saved.Entity.Definition, c.Saved.Entity.Columns
		}
		e.steps[i] = e.update(c, connections)
	}
	e.settleSchedules()
	e.checkNeighbours(stored)
}

func (e *edit) creation(c *examine.Candidate) step {
	s := step{
		change: api.Change{
			Name: c.Definition.Name, Verdict: c.Verdict(), Action: api.ActionCreate,
			Changes: []string{}, Resync: api.ResyncNone, Starts: e.options.Start, Routes: c.Routes(),
		},
		record: store.Entity{Definition: c.Definition, Revision: 1, Columns: c.Columns},
	}
	if e.options.Start {
		s.record.Apply(lifecycle.Start{Options: lifecycle.StartOptions{Snapshot: true}, At: time.Now()})
	}
	return s
}

func (e *edit) update(c *examine.Candidate, connections difference) step {
	v := *c.Saved
	s := step{
		change: api.Change{
			Name: c.Definition.Name, EntityID: v.ID(), Verdict: c.Verdict(),
			Action: api.ActionUnchanged, Changes: []string{}, Resync: api.ResyncNone, Drift: c.Drift, Routes: c.Routes(),
		},
		record: *v.Entity,
	}
	deleting := v.Entity.Phase() == lifecycle.Deleting
	if deleting && !c.Kept {
		s.issues = append(s.issues, config.HalfDeleted(v))
	}
	if model.HasErrors(e.issues) || model.HasErrors(c.Issues) || deleting {
		if !c.Kept && !store.Same(v.Entity.Definition, c.Definition) {
			s.change.Action = api.ActionUpdate
		}
		return s
	}
	d := compareEntities(c, e.pipeline.Target.Kind)
	s.record.Columns = c.Columns
	if len(d.changes) > 0 {
		s.change.Action, s.change.Changes = api.ActionUpdate, d.changes
		s.record.Definition = c.Definition
		s.record.Revision++
	}

	s.moved = v.State().MayHaveDocuments() && connections.outdates
	if v.Entity.Starts().Serial > 0 && e.movesDocuments(c) {
		s.record.Moved = time.Now()
	}
	if s.moved && len(d.changes) == 0 {
		s.record.Revision++ // This has the new place prepared, and restarts any rewrite that is under way.
	}
	if e.places.changed[v.ID()] != nil {
		s.moved = true
		s.newSource = true
	}

	save := lifecycle.Save{
		Fingerprint:   e.fingerprintOf(c),
		Changed:       len(d.changes)+len(connections.changes) > 0,
		Summary:       api.CommaList(s.change.Changes),
		Outdates:      d.outdates || connections.outdates,
		Halts:         d.halts,
		NeedsSnapshot: c.NeedsCopy(),
		NewSource:     s.newSource,
		Resync:        e.options.Resync && (!c.Kept || s.newSource),
		EmptyFirst:    s.newSource && operate.EmptiesForNewSource(e.pipeline),
		Start:         e.options.Start && !c.Kept,
		At:            time.Now(),
	}
	next := lifecycle.Next(v.State(), save)
	s.record.Intent = next.State.Intent
	if s.newSource && save.Resync {
		operate.ConsentToSource(&s.record, e.places.source)
	}
	if concerned := !c.Kept || save.Changed || s.newSource; concerned {
		s.report(next, e.pipeline.Target.Kind)
	}
	return s
}

// fingerprintOf is the fingerprint that a saved entity would be set up with. If the candidate has no plan, it assumes the
// last run's plan with the new key. The capture checks the fingerprint again later.
func (e *edit) fingerprintOf(c *examine.Candidate) lifecycle.Fingerprint {
	if c.Saved.Run == nil {
		return lifecycle.Fingerprint{} // There is no earlier fingerprint to compare with.
	}
	plan := c.Plan()
	if plan == nil {
		plan = new(c.Saved.Run.Plan)
		plan.Root.Key = c.Definition.Model.Root.Key
	}
	return store.FingerprintOf(e.pipeline, &c.Definition, plan)
}

// report says what a save does to the entity, and what it leaves for a person to do.
func (s *step) report(save lifecycle.Transition, target *model.TargetKind) {
	if save.Has(lifecycle.RequireResync) {
		s.change.Resync = api.ResyncRequired
	} else if save.Has(lifecycle.OfferResync) {
		s.change.Resync = api.ResyncDue
	}
	switch {
	case save.Has(lifecycle.ReportStart):
		s.change.Starts = true
	case save.Has(lifecycle.ReportStop):
		s.change.Stops = true
		s.issues = append(s.issues, *save.State.Intent.HaltCause())
	case save.Has(lifecycle.DeferResync):
		issue := model.ResyncDue.Issue("the entity is stopped, so its resync waits for its next start")
		s.issues = append(s.issues, issue.WithHint("Run `rootstream start`."))
	case s.newSource:
		// checkSourceChange has already added an issue about the new source.
	case save.Obstacle != nil:
		s.issues = append(s.issues, model.ResyncDue.Issue("%s", save.Obstacle.Message).WithHint("%s", save.Obstacle.Hint))
	case s.moved && target.AppendOnly():
		s.issues = append(s.issues, model.ResyncDue.Issue("the feed's records may not be at its new address").
			WithHint("Unless the same stream is there, the feed stops. Then `rootstream start --snapshot --empty-first` sends every row."))
	case save.State.Intent.ResyncDue():
		s.issues = append(s.issues, model.ResyncDue.Issue("the documents that are already written do not have the change"))
	}
}

// validation reports a settled edit, errors first.
func (e *edit) validation() api.Validation {
	v := api.Validation{Issues: slices.Clone(lists.OrEmpty(e.issues)), Entities: []api.Change{}}
	for i, c := range e.candidates {
		for _, issue := range slices.Concat(c.Issues, e.steps[i].issues) {
			issue.Entity = c.Definition.Name
			v.Issues = append(v.Issues, issue)
		}
		if !c.Kept {
			v.Entities = append(v.Entities, e.steps[i].change)
		}
	}
	slices.SortStableFunc(v.Issues, func(a, b model.Issue) int { return cmp.Compare(a.Severity, b.Severity) })
	v.Valid = !model.HasErrors(v.Issues)
	return v
}
