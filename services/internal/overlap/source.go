package overlap

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/target"
)

// CanWriteSource reports whether a pipeline's target is the same kind of database as its source, so that it could write to the
// source's own tables.
func CanWriteSource(p *model.Pipeline) bool {
	if p.Source == nil || p.Target == nil {
		return false
	}
	return p.Target.Kind.HoldsRows() && p.Target.Kind.Dialect == p.Source.Kind.Dialect
}

// A Pair is a source and a target of the same kind, with the identities that their servers have just given.
type Pair struct {
	Source, Target model.Identity
	database       target.Database
	// expander is set if the source has to list the tables behind its views. If it is nil, the target resolves the views itself.
	expander source.Expander
	dialect  query.Dialect
}

// IdentifyPair identifies a source and a target. Call it only if CanWriteSource is true of their pipeline.
func IdentifyPair(ctx context.Context, src source.Source, t target.Target) (pair Pair, err error) {
	pair.database = t.(target.Database)
	pair.expander, _ = src.(source.Expander)
	pair.dialect = src.Dialect()
	before, err := pair.database.Identify(ctx, model.Destination{})
	if err != nil {
		return pair, model.Blame(model.TargetUnavailable, err)
	}
	if pair.Source, err = src.Identify(ctx); err != nil {
		return pair, model.Blame(model.SourceUnavailable, err)
	}
	// A server that restarts between the two calls would look like two servers. So identify the target again, to detect a restart.
	pair.Target, err = pair.database.Identify(ctx, model.Destination{})
	if err == nil && !pair.Target.SameServer(before) {
		err = model.TargetUnavailable.Issue("the target's server changed while it was being identified").Transient()
	}
	return pair, model.Blame(model.TargetUnavailable, err)
}

// Reads are the tables and views that a pipeline reads, as far as they may be in the target's database.
type Reads struct {
	names []model.TableName
	// grants is set if the source's login cannot see all the tables behind the views and functions. It holds the statements that
	// grant the missing permissions.
	grants string
}

// Expand returns the given names together with the tables behind them: the tables that views read, and the tables behind the
// synonyms and functions that the entities use.
func (p Pair) Expand(ctx context.Context, names []model.TableName, entities []*model.Entity) (Reads, error) {
	if p.expander == nil || !p.Source.SameServer(p.Target) && !p.Source.SamePlace(p.Target) {
		return Reads{names: lists.Distinct(names)}, nil
	}
	names = slices.Clone(names)
	for _, entity := range entities {
		selected, called := analyze.Objects(p.dialect, entity.Model)
		for _, name := range slices.Concat(selected, called) {
			names = append(names, model.TableName(name))
		}
	}
	tables, grants, err := p.expander.BaseTables(ctx, lists.Distinct(names))
	return Reads{names: tables, grants: grants}, model.Blame(model.SourceUnavailable, err)
}

// OwnTable returns an issue if a destination table holds, or may hold, the rows of a table or view that the pipeline
// reads.
func (p Pair) OwnTable(ctx context.Context, table model.TableName, reads Reads) (*model.Issue, error) {
	if reads.grants != "" {
		const message = "the target's table %s is on the source's server, whose login may not see whether a view or function reads it"
		return new(model.TargetIsSource.Issue(message, table).WithHint("In the source's database, run: %s", reads.grants)), nil
	}
	var here []model.TableName
	for _, read := range reads.names {
		inTarget := p.Source.SamePlace(p.Target)
		if read.Database != "" {
			inTarget = p.Source.SameServer(p.Target) && strings.EqualFold(read.Database, p.Target.Name)
		}
		if inTarget {
			here = append(here, model.TableName{Schema: read.Schema, Name: read.Name})
		}
	}
	if len(here) == 0 {
		return nil, nil
	}
	fed, err := p.database.Feeds(ctx, table, here)
	if err != nil || len(fed) == 0 {
		return nil, model.Blame(model.TargetUnavailable, err)
	}
	return new(model.TargetIsSource.Issue(
		"the target's table %s is in the source's own database, and holds the rows that the pipeline reads as %s", table, fed[0])), nil
}

// ownTableEvery is how often the check is repeated, since either address may come to lead to another server.
const ownTableEvery = time.Minute

// ProtectSource gives a fatal error if the entity's destination is a table that its pipeline reads.
func (c *Checker) ProtectSource(ctx context.Context, plan *query.Plan) error {
	last := c.sourceCheckedAt.Load()
	if !CanWriteSource(c.view.Pipeline) || last != nil && time.Since(*last) < ownTableEvery {
		return nil
	}
	issue, err := c.ownTable(ctx, plan)
	switch {
	case issue != nil:
		return issue.Fatal()
	case err != nil && last == nil:
		return err
	}
	c.sourceCheckedAt.Store(new(time.Now()))
	return nil
}

func (c *Checker) ownTable(ctx context.Context, plan *query.Plan) (*model.Issue, error) {
	t, err := c.connections.Target(c.view.Pipeline)
	if err != nil {
		return nil, err
	}
	src, err := c.connections.Source(c.view.Pipeline)
	if err != nil {
		return nil, err
	}
	// A tracked table is always in the source's database. An untracked table or view may be in another database, or may read a
	// table there.
	mayCross := false
	if _, expands := src.(source.Expander); expands {
		plans, _ := c.pipelinePlans(plan)
		mayCross = slices.ContainsFunc(plans, func(p *query.Plan) bool { return len(p.Tables) == 0 || len(p.Tables) < len(p.Reads) })
	}
	if !mayCross {
		if apart, err := c.knownApart(ctx, t); apart || err != nil {
			return nil, err
		}
	}
	plans, entities := c.pipelinePlans(plan)
	var names []model.TableName
	for _, p := range plans {
		names = append(names, p.Reads...)
	}
	pair, err := IdentifyPair(ctx, src, t)
	if err != nil {
		return nil, err
	}
	reads, err := pair.Expand(ctx, names, entities)
	if err != nil {
		return nil, err
	}
	return pair.OwnTable(ctx, c.definition().Destination.Table, reads)
}

// pipelinePlans gives the entity's own plan and definition, and those of the pipeline's other entities that are set up.
func (c *Checker) pipelinePlans(own *query.Plan) ([]*query.Plan, []*model.Entity) {
	plans, entities := []*query.Plan{own}, []*model.Entity{c.definition()}
	for _, other := range c.mirror.ViewsOf(c.view.Pipeline.ID) {
		if other.ID() != c.view.ID() && other.SetUp() {
			plans, entities = append(plans, &other.Run.Plan), append(entities, &other.Entity.Definition)
		}
	}
	return plans, entities
}

// knownApart reports whether the target is known not to be the source's database. It uses the source's stored identity,
// so that a writer can work while the source is down.
func (c *Checker) knownApart(ctx context.Context, t target.Target) (bool, error) {
	view, ok := c.mirror.View(c.view.ID())
	if !ok {
		view = c.view
	}
	used := view.UsedSources().Current
	if !used.Identity.Known() || used.Settings.URL != c.view.Pipeline.Source.URL {
		return false, nil
	}
	now, err := t.(target.Database).Identify(ctx, model.Destination{})
	return err == nil && !now.Continues(used.Identity), model.Blame(model.TargetUnavailable, err)
}
