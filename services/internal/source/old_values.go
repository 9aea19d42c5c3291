package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

// An OldValueLogger is a Capturer whose tables can have query.Capture.CuresBeforeImage. While a Log is open, it keeps their
// before images by itself. It reports a change that came without one as a Window.Doubt, or else as a gap.
type OldValueLogger interface {
	// LogOldValues makes the log give the old values of the tables' Carry columns, and of no more than it has to, or all of them
	// under query.ReplicaIdentity.KeptFull. It never takes any away. It returns a transient error rather than keep the application waiting.
	LogOldValues(ctx context.Context, tables []query.Tracked) error
}

// An oldValueAnalyzer analyses a model with the old values that the entity is to use, which may not be those that the log gives now.
type oldValueAnalyzer struct {
	entity    *model.Entity
	options   DescribeOptions
	inspector analyze.Inspector
	analyze   func(analyze.Inspector) (*query.Analysis, error)
}

// run keeps the routes of a running entity, if they still serve. Routes prefer the columns that have old values, so a model can get
// other routes once somebody has given a table more of those. The entity's position would then be of no use.
func (a oldValueAnalyzer) run() (*query.Analysis, error) {
	if running := a.options.Running; running != nil && len(running.Tables) > 0 && !a.entity.SnapshotOnly {
		analysis, err := a.with(func(table *query.Table) { a.keepTo(running, table) })
		if err != nil {
			return analysis, err
		}
		if analysis.Plan != nil && !model.HasErrors(analysis.Issues) && slices.Equal(linksOf(analysis.Plan), linksOf(running)) {
			return analysis, nil
		}
	}
	return a.with(func(*query.Table) {})
}

func (a oldValueAnalyzer) cures(table *query.Table) bool {
	return a.options.EnableCapture && table.Capture.CuresBeforeImage
}

// becomesCapturable reports whether a table cannot be captured only until the source has given it old values. The rows of a table
// entity must have a key, as must any under the strict rules.
func (a oldValueAnalyzer) becomesCapturable(table *query.Table) bool {
	hasKey := len(table.PrimaryKey) > 0 || a.entity.Table != nil && a.entity.Table.LogicalKey
	needsKey := a.entity.Table != nil || a.entity.Model.Options.StrictRules
	return a.cures(table) && table.Capture.Obstacle != "" && (hasKey || !needsKey)
}

// keepTo leaves a table only the old values that a plan uses. Those that the source cures count as there, since its log sees to them.
func (a oldValueAnalyzer) keepTo(plan *query.Plan, table *query.Table) {
	carried := carriedBy(plan, table.Name)
	for i := range table.Columns {
		column := &table.Columns[i]
		column.BeforeImage = slices.Contains(carried, column.Name) && (column.BeforeImage || a.cures(table))
	}
}

// with analyses the model on adjusted copies of the tables. The analysis reports the tables as they are.
func (a oldValueAnalyzer) with(adjust func(*query.Table)) (*query.Analysis, error) {
	originals := map[model.TableName]*query.Table{}
	inspector := a.inspector
	inspector.Lookup = func(tables, functions []query.Name) (query.Catalog, error) {
		catalog, err := a.inspector.Lookup(tables, functions)
		if err != nil {
			return query.Catalog{}, err
		}
		catalog.Tables = maps.Clone(catalog.Tables)
		for name, table := range catalog.Tables {
			originals[table.Name] = table
			adjusted := new(*table)
			adjusted.Columns = slices.Clone(table.Columns)
			if a.becomesCapturable(table) {
				adjusted.Capture.Obstacle = ""
				adjusted.Capture.Keyless = true
				adjusted.Capture.Enabled = true
			}
			adjust(adjusted)
			catalog.Tables[name] = adjusted
		}
		return catalog, nil
	}
	analysis, err := a.analyze(inspector)
	if err != nil {
		return analysis, err
	}
	for i := range analysis.Tables {
		report := &analysis.Tables[i]
		report.Table = cmp.Or(originals[report.Name], report.Table)
		if report.Tracked && !a.entity.SnapshotOnly {
			report.NeedsOldValues = report.NeedsOldValues || a.becomesCapturable(report.Table)
			a.advise(analysis, report)
		}
	}
	return analysis, nil
}

// advise adds the issues of a table's replica identity.
func (a oldValueAnalyzer) advise(analysis *query.Analysis, report *query.TableReport) {
	identity := report.Table.Capture.ReplicaIdentity
	if identity == nil {
		return
	}
	issues := identity.Advise(report.OldValues)
	if identity.Unguarded != nil && !identity.KeptFull {
		unguarded := identity.Unguarded.AsError()
		if identity.Published && a.alreadyTracks(report.Name) {
			unguarded = *identity.Unguarded // Stopping the entity would leave the table published.
		}
		issues = append(issues, unguarded)
	}
	for _, issue := range issues {
		issue.Entity = a.entity.Name
		analysis.Issues = append(analysis.Issues, issue)
	}
}

func (a oldValueAnalyzer) alreadyTracks(table model.TableName) bool {
	running := a.options.Running
	return running != nil && slices.ContainsFunc(running.Tables, func(t query.Tracked) bool { return t.Name == table })
}

// carriedBy names the columns of a table whose old values a plan needs.
func carriedBy(plan *query.Plan, table model.TableName) []string {
	i := slices.IndexFunc(plan.Tables, func(t query.Tracked) bool { return t.Name == table })
	if i < 0 {
		return nil
	}
	return lists.Map(plan.Tables[i].Carry, columnName)
}

// linksOf lists the table and the columns that each of a plan's routes starts from, in a fixed order.
func linksOf(plan *query.Plan) (links []string) {
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			links = append(links, fmt.Sprintf("%q %q", table.Name, lists.Map(node.Route.Link, columnName)))
		}
	}
	slices.Sort(links)
	return links
}

func columnName(c model.Column) string { return c.Name }
