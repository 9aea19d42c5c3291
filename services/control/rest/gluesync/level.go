package gluesync

import (
	"cmp"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

const sqlSource = "Sql"

// definition converts the model to its stored form, with enumerations in their canonical spelling and defaults filled in.
func (m *Model) definition() (model.Model, []model.Issue) {
	var issues []model.Issue
	var convert func(l Level) model.Level
	convert = func(l Level) model.Level {
		for _, issue := range model.Canonical("source.type", &l.Source.Type, sqlSource) {
			issue.Level = cmp.Or(l.Name, model.RootName)
			issues = append(issues, issue)
		}
		return model.Level{
			Name: l.Name, Query: l.Source.Query, Key: l.Key, Path: l.Path, Cardinality: l.Cardinality,
			ParentLink: l.ParentLink, OrderBy: l.OrderBy, EmptyArray: l.EmptyArray, Value: l.Value, Limit: l.Limit, Fields: l.Fields,
			Children: lists.Map(l.Children, convert),
		}
	}
	return model.Model{Root: convert(m.Root), Options: m.Options}.Normalised(), issues
}

// levelOf presents a level and those below it, without their columns.
func levelOf(l model.Level) Level {
	return Level{
		ID: levelID(l.Name), Name: l.Name, Path: l.Path, Cardinality: l.Cardinality, Columns: []Column{}, Key: lists.OrEmpty(l.Key),
		ParentLink: l.ParentLink, OrderBy: l.OrderBy, EmptyArray: l.EmptyArray, Source: LevelSource{Type: sqlSource, Query: l.Query},
		Value: l.Value, Limit: l.Limit, Fields: l.Fields,
		Children: lists.Map(l.Children, func(child model.Level) Level {
			level := levelOf(child)
			level.Container = &columnsOf(api.DetailsOf([]model.Column{child.Container()}, nil))[0]
			return level
		}),
	}
}

// fill copies the described keys, columns and suggested SQL into a level and its descendants. The descriptions are in
// depth-first order, and fill returns the ones that it has not used.
func (l *Level) fill(described []api.LevelDescription) []api.LevelDescription {
	if len(described) == 0 {
		return nil
	}
	own, rest := described[0], described[1:]
	l.Key, l.ProposedKey, l.SuggestedSQL = own.Key, own.ProposedKey, own.SuggestedSQL
	l.Columns = columnsOf(own.Columns)
	for i := range l.Children {
		rest = l.Children[i].fill(rest)
	}
	return rest
}
