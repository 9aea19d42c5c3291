package examine

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Script returns the DBA's script. The statements that enable capture on the candidates' tables come before the grants,
// since some grants are on objects that those statements create.
func (x *Examiner) Script(ctx context.Context, candidates []*Candidate) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, connect.AskTimeout)
	defer cancel()
	var statements []string
	needs := source.Needs{Columns: map[model.TableName][]string{}}
	var whole []model.TableName
	for _, c := range candidates {
		if c.Kept {
			continue
		}
		analysis, err := x.outline(ctx, c)
		if err != nil {
			return statements, err
		}
		takesNewColumns := drift.Entity{Definition: &c.Definition, Target: x.TargetKind()}.Follows()
		for _, read := range x.selects(&c.Definition, analysis) {
			needs.Read = lists.AppendNew(needs.Read, read.Name)
			needs.Columns[read.Name] = lists.AppendNew(needs.Columns[read.Name], read.Columns...)
			if takesNewColumns || read.Columns == nil || starEvolves(&c.Definition, analysis, read.Name) {
				whole = append(whole, read.Name)
			}
		}
		for _, name := range x.called(&c.Definition, analysis) {
			needs.Called = lists.AppendNew(needs.Called, model.TableName(name))
		}
		switch {
		case c.Definition.SnapshotOnly:
		case analysis != nil:
			statements = lists.AppendNew(statements, analysis.EnableCapture...)
			addTracked(&needs, analysis)
		case c.Definition.Table != nil:
			needs.Tracked = lists.AppendNew(needs.Tracked, c.Definition.Table.Name)
		}
	}
	for _, table := range whole {
		delete(needs.Columns, table)
	}
	if len(needs.Read) == 0 || x.Source == nil {
		return statements, nil
	}
	grants, err := x.Source.Grants(ctx, needs)
	statements = lists.AppendNew(statements, grants...)
	if chooser, ok := x.Source.(source.DatabaseChooser); ok && err == nil && len(statements) > 0 {
		use, err := chooser.UseDatabase(ctx)
		if err != nil {
			return statements, err
		}
		statements = slices.Insert(statements, 0, use)
	}
	return statements, err
}

// called lists the scalar functions that an entity calls. Those in a view count too, since its text may be run in its place.
func (x *Examiner) called(definition *model.Entity, analysis *query.Analysis) []query.Name {
	selected, called := analyze.Objects(x.Dialect(), definition.Model)
	if analysis != nil {
		called = lists.AppendNew(called, analysis.Called...)
	}
	return slices.DeleteFunc(called, func(name query.Name) bool { return slices.Contains(selected, name) })
}

// starEvolves reports whether the entity takes a table's new columns by itself, through a *.
func starEvolves(definition *model.Entity, analysis *query.Analysis, table model.TableName) bool {
	return definition.Evolves() && analysis != nil &&
		slices.ContainsFunc(analysis.Starred, func(star model.Star) bool { return star.Table == table })
}

// outline returns a candidate's analysis. If the login could not run the statements, it builds a partial analysis from the
// catalog instead. The result may be nil.
func (x *Examiner) outline(ctx context.Context, c *Candidate) (*query.Analysis, error) {
	denied := slices.ContainsFunc(c.Issues, func(issue model.Issue) bool { return issue.Code == model.DeniedByPolicy })
	hasStatement := !c.Unreadable && c.Definition.Model.Root.Query != ""
	if c.Plan() != nil || x.Source == nil || denied || !hasStatement {
		return c.Analysis, nil
	}
	src := policy.ThroughViews(x.Source, c.Definition.Model)
	return analyze.Outline(x.Dialect(), &c.Definition, func(tables, functions []query.Name) (query.Catalog, error) {
		return src.Lookup(ctx, tables, functions)
	})
}

// selects lists the objects that an entity selects from. It adds to the analysis what only the definition shows: a function
// in FROM, or a table entity's table that the login cannot see.
func (x *Examiner) selects(definition *model.Entity, analysis *query.Analysis) []query.TableRead {
	var reads []query.TableRead
	if analysis != nil {
		reads = slices.Clone(analysis.Selects)
	} else if table := definition.Table; table != nil {
		read := query.TableRead{Name: table.Name}
		if len(table.Columns) > 0 {
			read.Columns = lists.AppendNew(lists.Map(table.Columns, func(c model.Column) string { return c.Name }), table.Key...)
		}
		return []query.TableRead{read}
	}
	selected, _ := analyze.Objects(x.Dialect(), definition.Model)
	for _, name := range selected {
		if !slices.ContainsFunc(reads, func(read query.TableRead) bool { return read.Name == model.TableName(name) }) {
			reads = append(reads, query.TableRead{Name: model.TableName(name)})
		}
	}
	return reads
}

func addTracked(needs *source.Needs, analysis *query.Analysis) {
	needs.Tracked = lists.AppendNew(needs.Tracked, analysis.Unseen...)
	for _, table := range analysis.Tables {
		// The source has to find the tables of a view whose definition the login cannot see yet.
		hidden := table.Table != nil && table.Table.DefinitionCure != ""
		if table.Tracked && (!table.View || hidden) {
			needs.Tracked = lists.AppendNew(needs.Tracked, table.Name)
		}
		if table.NeedsOldValues {
			needs.OldValues = lists.AppendNew(needs.OldValues, table.Name)
		}
	}
}
