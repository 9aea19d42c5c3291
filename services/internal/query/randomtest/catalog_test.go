package randomtest

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

// lookUp asks the connector once about each name, and answers as if the tables had the logs that the testbed stands in for.
func (b *testbed) lookUp(tables, functions []query.Name) (query.Catalog, error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(name query.Name) bool { return b.catalog.Tables[name] != nil })
	functions = slices.DeleteFunc(slices.Clone(functions), func(name query.Name) bool { return slices.Contains(b.asked, name) })
	if len(tables)+len(functions) == 0 {
		return b.catalog, nil
	}
	found, err := b.source.Lookup(b.t.Context(), tables, functions)
	b.catalog.Database, b.asked = found.Database, append(b.asked, functions...)
	for name, f := range found.Functions {
		b.catalog.Functions[name] = f
	}
	for name, described := range found.Tables {
		b.catalog.Tables[name] = described
		if i := slices.IndexFunc(b.tables, func(t *table) bool { return t.name == described.Name.Name }); i >= 0 {
			b.tables[i].describeLog(described)
		}
	}
	return b.catalog, err
}

func (t *table) describeLog(described *query.Table) {
	described.Capture = query.Capture{Enabled: true}
	for i := range described.Columns {
		c := &described.Columns[i]
		c.Computed, c.Generated, c.Obstacle = t.computes(c.Name), false, ""
		c.Captured, c.BeforeImage = !c.Computed, t.logsOldValue(c.Name)
	}
}

// computes reports whether a column changes without the log saying so.
func (t *table) computes(name string) bool {
	return slices.ContainsFunc(t.columns, func(c tableColumn) bool { return c.name == name && c.computed })
}

func (t *table) logsOldValue(name string) bool {
	return !t.computes(name) && (!t.keyImagesOnly || slices.Contains(t.key, name))
}

// outline gives an entity's verdict without asking the database about its statements.
func (b *testbed) outline(e *model.Entity) (*query.Analysis, error) {
	return analyze.Outline(b.dialect, e, b.lookUp)
}

func (b *testbed) analyze(e *model.Entity) (*query.Analysis, error) {
	return analyze.Analyze(b.dialect, e, analyze.Inspector{
		Lookup: b.lookUp,
		ResultColumns: func(_, statement string) ([]model.Column, error) {
			return b.source.ResultColumns(b.t.Context(), statement)
		},
	})
}
