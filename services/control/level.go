package control

import (
	"cmp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

const sqlSource = "Sql"

// definition is the model as it is stored, with its enumerations spelled and its defaults filled in.
func (m *Model) definition() (model.Model, []model.Issue) {
	var issues []model.Issue
	var convert func(l Level) model.Level
	convert = func(l Level) model.Level {
		for _, issue := range canonical("source.type", &l.Source.Type, sqlSource) {
			issue.Level = cmp.Or(l.Name, model.RootName)
			issues = append(issues, issue)
		}
		return model.Level{
			Name: l.Name, Query: l.Source.Query, Key: l.Key, Path: l.Path, Cardinality: l.Cardinality,
			ParentLink: l.ParentLink, OrderBy: l.OrderBy, EmptyArray: l.EmptyArray, Children: lists.Map(l.Children, convert),
		}
	}
	return normalised(model.Model{Root: convert(m.Root), Options: m.Options}), issues
}

// normalised gives models that mean the same one spelling. An enumeration that
// is not known stays as it is, for the structure rules to name.
func normalised(m model.Model) model.Model {
	var normalise func(l model.Level) model.Level
	normalise = func(l model.Level) model.Level {
		canonical("", &l.Cardinality, model.Many, model.One)
		canonical("", &l.EmptyArray, model.EmptyKeep, model.EmptyOmit)
		l.Path, l.Cardinality, l.Children = cmp.Or(l.Path, l.Name), cmp.Or(l.Cardinality, model.Many), lists.Map(l.Children, normalise)
		return l
	}
	m.Root = normalise(m.Root)
	m.Root.Name, m.Root.Path, m.Root.Cardinality = cmp.Or(m.Root.Name, model.RootName), "", ""
	canonical("", &m.Options.EmptyArray, model.EmptyKeep, model.EmptyOmit)
	canonical("", &m.Options.ReadConsistency, model.SnapshotIfAvailable, model.RequireSnapshot, model.ReadCommitted)
	return m
}

// levelOf presents a level and those below it, without their columns.
func levelOf(l model.Level) Level {
	return Level{
		ID: levelID(l.Name), Name: l.Name, Path: l.Path, Cardinality: l.Cardinality, Columns: []Column{}, Key: listed(l.Key),
		ParentLink: l.ParentLink, OrderBy: l.OrderBy, EmptyArray: l.EmptyArray, Source: LevelSource{Type: sqlSource, Query: l.Query},
		Children: lists.Map(l.Children, func(child model.Level) Level {
			level := levelOf(child)
			level.Container = &columnsOf([]model.Column{containerOf(child)}, nil)[0]
			return level
		}),
	}
}

// containerOf is the column that stands for a child level in its parent.
func containerOf(child model.Level) model.Column {
	family := model.Array
	if child.Cardinality == model.One {
		family = model.Object
	}
	return model.Column{Name: child.Path, Type: model.Type{Name: string(family), Family: family}, Nullable: true}
}

// mappable is all that an entity can map to fields: its root's columns, then its child levels.
func mappable(definition *model.Entity, columns []model.Column) []model.Column {
	return slices.Concat(columns, lists.Map(definition.Model.Root.Children, containerOf))
}
