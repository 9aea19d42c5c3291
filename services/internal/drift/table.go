// Package drift compares a source's catalog with what an entity was saved or
// last planned with, and judges each difference. It does no I/O.
package drift

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A Table is a table as it was when a plan was made. It is stored with the plan.
type Table struct {
	Name       model.TableName  `json:"name"`
	Marks      query.TableMarks `json:"marks,omitzero"`
	Columns    []Column         `json:"columns"`
	PrimaryKey []string         `json:"primaryKey,omitempty"`
	// Definition is a hash of a view's definition.
	Definition string `json:"definition,omitempty"`
	// KeptFull is that of the table's query.ReplicaIdentity, if the entity follows the table.
	KeptFull bool `json:"keptFull,omitempty"`
}

// A Column is a column of a Table, with flags that say how the entity uses it.
type Column struct {
	model.Column
	Marks query.ColumnMarks `json:"marks,omitzero"`
	// Read is set if documents depend on the column, and Key if their ids depend on it. Link is set if the log has to give the
	// column's old value.
	Read bool `json:"read,omitempty"`
	Key  bool `json:"key,omitempty"`
	Link bool `json:"link,omitempty"`
}

// HasLogicalKey reports whether the documents' ids depend on a column outside the primary key.
func (t Table) HasLogicalKey() bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Key && !slices.Contains(t.PrimaryKey, c.Name) })
}

func (t *Table) column(name string) *Column {
	if t == nil {
		return nil
	}
	return find(t.Columns, func(c Column) bool { return c.Name == name })
}

func columnOf(t *query.Table, name string) *query.TableColumn {
	return find(t.Columns, func(c query.TableColumn) bool { return c.Name == name })
}

func tableOf(tables []Table, name model.TableName) *Table {
	return find(tables, func(t Table) bool { return t.Name == name })
}

func find[T any](list []T, is func(T) bool) *T {
	if i := slices.IndexFunc(list, is); i >= 0 {
		return &list[i]
	}
	return nil
}

// Record returns the tables that an analysis was made from, to be stored with its plan. The analysis must have a plan.
func Record(entity *model.Entity, a *query.Analysis) []Table {
	tables := make([]Table, len(a.Tables))
	for i, report := range a.Tables {
		tables[i] = Table{
			Name: report.Name, Marks: report.Table.Marks, PrimaryKey: report.Table.PrimaryKey, Definition: definitionOf(report.Table),
		}
		if identity := report.Table.Capture.ReplicaIdentity; identity != nil && report.Tracked && !entity.SnapshotOnly {
			tables[i].KeptFull = identity.KeptFull
		}
		for _, c := range report.Table.Columns {
			tables[i].Columns = append(tables[i].Columns, Column{Column: c.Column, Marks: c.Marks})
		}
	}
	mark := func(set func(*Column), refs ...query.ColumnRef) {
		for _, ref := range refs {
			if c := tableOf(tables, ref.Table).column(ref.Column); c != nil {
				set(c)
			}
		}
	}
	for _, level := range a.Levels {
		mark(func(c *Column) { c.Read = entity.Table == nil || !entity.Fields[c.Name].Drop }, level.Reads...)
	}
	for _, result := range a.Levels[0].Columns {
		if slices.Contains(a.Plan.Root.Key, result.Name) {
			mark(func(c *Column) { c.Key = true }, result.Sources...)
		}
	}
	for _, tracked := range a.Plan.Tables {
		for _, carried := range tracked.Carry {
			mark(func(c *Column) { c.Link = true }, query.ColumnRef{Table: tracked.Name, Column: carried.Name})
		}
	}
	return tables
}

// A Catalog holds tables as they are now. A table that does not exist has no entry.
type Catalog map[model.TableName]*query.Table

// An Entity is what an entity expects of its tables. It is compared with a Catalog.
type Entity struct {
	Definition *model.Entity
	Target     *model.TargetKind
	// Planned holds the tables as they were when the entity's documents were written. It is empty if the entity has never run.
	Planned []Table
	// HiddenColumns may be nil.
	HiddenColumns HiddenColumns
	// labels has the names that are in use in the levels that read each table. Labelled sets it.
	labels map[model.TableName][]string
}

// HiddenColumns lists the columns of a table that a data access policy hides from some role. A target does not mask values,
// so such a column is never added to an entity automatically.
type HiddenColumns func(*query.Table) []string

// Catalog returns the entity's tables as they are now. It takes them from the analysis if the analysis has a plan, and otherwise
// looks them up.
func (e Entity) Catalog(a *query.Analysis, lookUp func([]query.Name) (query.Catalog, error)) (Catalog, error) {
	if a == nil || a.Plan == nil {
		return catalogOf(e.known(), lookUp)
	}
	now := Catalog{}
	for _, report := range a.Tables {
		now[report.Name] = report.Table
	}
	return now, nil
}

func catalogOf(tables []Table, lookUp func([]query.Name) (query.Catalog, error)) (Catalog, error) {
	now := Catalog{}
	var names []query.Name
	for _, table := range tables {
		names = append(names, query.Name(table.Name))
	}
	if names == nil {
		return now, nil
	}
	found, err := lookUp(names)
	for name, table := range found.Tables {
		now[model.TableName(name)] = table
	}
	return now, err
}

// Within returns a copy of a Query entity that expects only the tables and columns that its present plan still needs. It returns a
// table entity unchanged.
func (e Entity) Within(present []Table) Entity {
	if e.Definition.Table != nil {
		return e
	}
	var planned []Table
	for _, table := range e.Planned {
		now := tableOf(present, table.Name)
		if now == nil {
			continue
		}
		table.Columns = slices.Clone(table.Columns)
		for i := range table.Columns {
			was, is := &table.Columns[i], now.column(table.Columns[i].Name)
			was.Read, was.Key, was.Link = was.Read && is != nil && is.Read, was.Key && is != nil && is.Key, was.Link && is != nil && is.Link
		}
		planned = append(planned, table)
	}
	e.Planned = planned
	return e
}

// known returns the tables as the entity expects them. A table entity expects the table that it was saved with, so saving it again
// accepts a schema change.
func (e Entity) known() []Table {
	d := e.Definition
	if d.Table == nil {
		return e.withStars(e.Planned)
	}
	known, planned := Table{Name: d.Table.Name}, tableOf(e.Planned, d.Table.Name)
	if !d.Table.LogicalKey {
		known.PrimaryKey = d.Table.Key
	}
	for _, c := range d.Table.Columns {
		key := slices.Contains(d.Table.Key, c.Name)
		known.Columns = append(known.Columns, Column{Column: c, Read: !d.Fields[c.Name].Drop, Key: key, Link: key && !d.SnapshotOnly})
	}
	for _, name := range d.Table.Ignored {
		known.Columns = append(known.Columns, Column{Column: model.Column{Name: name}})
	}
	if planned != nil {
		known.Marks = planned.Marks
		for i, c := range known.Columns {
			if was := planned.column(c.Name); was != nil {
				known.Columns[i].Marks = was.Marks
			}
		}
	}
	return []Table{known}
}

// Follows reports whether a table entity automatically adds new columns, and copies its rows again when needed.
func (e Entity) Follows() bool {
	table := e.Definition.Table
	return table != nil && (e.Target.AppendOnly() || table.SchemaChanges == model.SchemaEvolve)
}

// Lacks reports whether the entity now reads a column that its documents do not have yet. It is false unless Follows is true.
func (e Entity) Lacks(present []Table) bool {
	if !e.Follows() || len(present) == 0 {
		return false
	}
	planned := tableOf(e.Planned, present[0].Name)
	return planned != nil && slices.ContainsFunc(present[0].Columns, func(c Column) bool {
		was := planned.column(c.Name)
		return c.Read && (was == nil || !was.Read)
	})
}
