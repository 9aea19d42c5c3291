package examine

import (
	"cmp"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// expected returns the saved entity that a candidate replaces, in the form in which its capture compares it with the catalog.
func (x *Examiner) expected(c *Candidate) drift.Entity {
	entity := drift.Entity{Definition: &c.Saved.Entity.Definition, Target: x.TargetKind(), HiddenColumns: x.hiddenColumns}
	if c.Saved.Run != nil {
		entity.Planned = c.Saved.Run.Tables
	}
	return entity
}

// findDrift sets c.Drift to the changes in the saved entity's tables that the entity has not yet taken on, and adds an issue for each.
func (x *Examiner) findDrift(ctx context.Context, c *Candidate) {
	if c.Saved == nil || x.Source == nil {
		return
	}
	entity, analysis := x.expected(c), c.Analysis
	was, asked := entity.Definition.Table, c.Definition.Table
	otherKind := (was == nil) != (asked == nil)
	if otherKind || was != nil && analysis != nil && was.Name != asked.Name {
		return
	}
	if c.Plan() != nil {
		if was == nil {
			// The save itself settles the columns that a * gains and loses.
			entity.Definition = new(*entity.Definition)
			entity.Definition.Model.Stars = c.Definition.Model.Stars
		}
		entity = entity.Within(drift.Record(&c.Definition, analysis)).Labelled(analysis)
	}
	src := policy.ThroughViews(x.Source, c.Definition.Model)
	now, err := entity.Catalog(analysis, func(names []query.Name) (query.Catalog, error) { return src.Lookup(ctx, names, nil) })
	if err != nil {
		return // describe has already reported that the source is unreachable.
	}
	c.Drift = entity.Compare(now)
	if c.Drift.Retypes() && c.Plan() != nil && x.Target != nil {
		last := cmp.Or(c.Saved.Run, &store.Run{}).Plan
		// If the target is unreachable, checkTarget has already reported that.
		c.Drift, _ = entity.Against(c.Drift, &last, c.Plan(), func(plan *query.Plan) ([]model.Issue, error) {
			return x.Target.Check(ctx, supervise.SpecOf(x.Pipeline, &c.Definition, document.NewLayout(&c.Definition, plan, entity.Target)))
		})
	}
	for _, change := range c.Drift {
		c.AddIssues(change.Issue())
	}
}

// follow returns the saved entity's table as it will be once the capture has made the schema changes that it follows
// automatically. A save builds on that, so that it neither undoes those changes nor preempts them.
func (x *Examiner) follow(c *Candidate, found *query.Table) *model.TableSource {
	entity := x.expected(c)
	was, now := entity.Definition.Table, drift.Catalog{found.Name: found}
	if x.Source == nil || !entity.Follows() || !c.follows(x.TargetKind()) {
		return was
	}
	changes := entity.Compare(now)
	if !changes.Mended() {
		return was
	}
	c.Followed = new(entity.Follow(x.Dialect(), now, changes))
	return c.Followed.Table
}

func (c *Candidate) follows(target *model.TargetKind) bool {
	return drift.Entity{Definition: &c.Definition, Target: target}.Follows()
}

// keepFollowed adjusts the wanted columns for the schema changes that the entity has followed automatically, which a
// pipeline file does not list. It drops the columns that the table has lost, and keeps the columns that the entity has
// added.
func (c *Candidate) keepFollowed(target *model.TargetKind, was, table *model.TableSource, names, wanted []string) []string {
	table.Gone = slices.DeleteFunc(slices.Clone(was.Gone), func(name string) bool { return slices.Contains(names, name) })
	gone := func(name string) bool {
		_, found := lists.FindName(table.Gone, name)
		return found
	}
	wanted = slices.DeleteFunc(slices.Clone(wanted), gone)
	for name := range c.Definition.Fields {
		if gone(name) {
			delete(c.Definition.Fields, name)
		}
	}
	for _, name := range was.Added {
		if c.follows(target) && slices.Contains(names, name) && (!c.exactColumns || slices.Contains(wanted, name)) {
			wanted = lists.AppendNew(wanted, name)
			table.Added = append(table.Added, name)
		}
	}
	return wanted
}

// NeedsCopy reports whether the entity is stopped, or will be, until its documents are written again.
func (c *Candidate) NeedsCopy() bool {
	return slices.ContainsFunc(c.Drift, func(change drift.Change) bool {
		return change.Verdict == drift.Stop && change.Restart != drift.Resume
	})
}
