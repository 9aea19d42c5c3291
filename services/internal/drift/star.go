package drift

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A * of a Query entity stands for the columns in its Model.Stars. This file judges the columns that such a table gains and loses.

func starOf(stars []model.Star, table model.TableName) *model.Star {
	return find(stars, func(s model.Star) bool { return s.Table == table })
}

// starred reports whether a * stands for the column.
func (e Entity) starred(table model.TableName, column string) bool {
	star := starOf(e.Definition.Model.Stars, table)
	return star != nil && slices.Contains(star.Columns, column)
}

// withStars adds to the tables each starred table that they lack, with the columns that its * stands for.
func (e Entity) withStars(tables []Table) []Table {
	tables = slices.Clip(tables)
	for _, star := range e.Definition.Model.Stars {
		if tableOf(tables, star.Table) == nil {
			columns := lists.Map(star.Columns, func(name string) Column { return Column{Column: model.Column{Name: name}} })
			tables = append(tables, Table{Name: star.Table, Columns: columns})
		}
	}
	return tables
}

// Labelled returns a copy of the entity that knows which names its levels use, so that no * takes a new column of such a name.
// The analysis may be nil.
func (e Entity) Labelled(a *query.Analysis) Entity {
	if a == nil || a.Plan == nil {
		return e
	}
	e.labels = map[model.TableName][]string{}
	var visit func(*query.Level, *model.Level)
	visit = func(level *query.Level, defined *model.Level) {
		names := lists.Map(level.Columns, func(c model.Column) string { return c.Name })
		for _, field := range defined.Fields {
			names = append(names, field.Name)
		}
		for i := range min(len(level.Children), len(defined.Children)) {
			names = append(names, level.Children[i].Path)
			visit(&level.Children[i], &defined.Children[i])
		}
		if e.Definition.Model.Options.NestLabels {
			for _, name := range names {
				outer, _, _ := strings.Cut(name, ".")
				names = append(names, outer)
			}
		}
		for _, table := range a.Tables {
			if slices.Contains(table.Levels, level.Name) {
				e.labels[table.Name] = append(e.labels[table.Name], names...)
			}
		}
	}
	visit(&a.Plan.Root, &e.Definition.Model.Root)
	return e
}

// addToStar judges a new column of a table under a *. doubtful is set if it may be a column that was left out, under a new name.
func (c *comparison) addToStar(change Change, doubtful bool) {
	name, evolves := change.Column, c.Definition.Evolves()
	leaveOut := func(because, advice string) {
		change.Row, change.Verdict, change.advice = UnwantedColumn, Notify, advice
		change.What += because
	}
	switch {
	case c.starred(c.was.Name, name) && !evolves:
		// A save has taken it, and has the documents written again.
	case c.starred(c.was.Name, name):
		change.Restart = Snapshot
	case !evolves:
		leaveOut("", "To replicate it, set schemaChanges to evolve, or edit a statement in any way. The next apply expands the * again.")
	case c.protects(name) || c.now.View && c.protectsAny():
		leaveOut(", and is left out because a data access policy may protect it", editToExpand)
	case c.hasField(name) || slices.ContainsFunc(c.labels[c.was.Name], func(label string) bool { return strings.EqualFold(label, name) }):
		leaveOut(", and is left out because a field has its name", "To replicate it, give that field another name.")
	case doubtful:
		leaveOut("", editToExpand)
	default:
		change.Restart = Snapshot
	}
	c.add(change)
}

const editToExpand = "To replicate it, edit a statement in any way. The next apply expands the * again."

// protectsAny reports whether a policy protects a column of any of the entity's tables. A view's new column may be made from it.
func (c *comparison) protectsAny() bool {
	for _, table := range c.catalog {
		if c.HiddenColumns != nil && len(c.HiddenColumns(table)) > 0 {
			return true
		}
	}
	return false
}

// lostFromStar stops the entity for a column that a * stands for, and that was dropped or renamed.
func (c *comparison) lostFromStar(change Change, was *Column) {
	if was.Key {
		change.Restart = EmptyFirst
	}
	c.stop(change, model.SourceColumnMissing,
		"Save the entity again, as `rootstream apply` does, so that its * stands for the columns that the table has now.")
}

// BreaksStar reports whether a table has lost a column that a * stands for.
func (e Entity) BreaksStar(changes Changes) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Verdict == Stop && e.starred(c.Table, c.Column) })
}

// FollowStars returns a Query entity's definition with the new columns that it takes by itself. It also fixes each * that
// the save could not expand, as the analysis has expanded it.
func (e Entity) FollowStars(analysed []model.Star, changes Changes) model.Entity {
	d := *e.Definition
	d.Model.Stars = slices.Clone(d.Model.Stars)
	for _, star := range analysed {
		if starOf(d.Model.Stars, star.Table) == nil {
			d.Model.Stars = append(d.Model.Stars, star)
		}
	}
	for _, change := range changes {
		if star := starOf(d.Model.Stars, change.Table); star != nil && change.Row == WantedColumn {
			star.Columns = lists.AppendNew(slices.Clip(star.Columns), change.Column)
		}
	}
	return d
}

// StarsToSave returns the stars that a save of the same statements keeps. A * that has lost columns gives them up. It then takes
// those that the entity has not seen yet, since they may be the lost ones under new names.
func (e Entity) StarsToSave(now Catalog) []model.Star {
	return lists.Map(e.Definition.Model.Stars, func(star model.Star) model.Star {
		table := now[star.Table]
		if table == nil || !slices.ContainsFunc(star.Columns, func(name string) bool { return columnOf(table, name) == nil }) {
			return star
		}
		kept := model.Star{Table: star.Table}
		for _, column := range table.Columns {
			if slices.Contains(star.Columns, column.Name) || tableOf(e.Planned, star.Table).column(column.Name) == nil {
				kept.Columns = append(kept.Columns, column.Name)
			}
		}
		return kept
	})
}
