package pipelinefile

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

// checkFieldSettings checks the settings that shape a Query entity's documents, as far as the text of its statements allows.
func checkFieldSettings(d query.Dialect, e *Entity) []model.Issue {
	entity := model.Entity{Model: e.model(), Fields: convertFields[model.FieldMapping](e.Fields), StaticFields: e.StaticFields}
	columnsOf := func(level *model.Level) []model.Column { return labelledColumns(d, level.Query) }
	issues := append(entity.AdoptRootFields(), document.CheckLevels(&entity, columnsOf)...)
	if columns := columnsOf(&entity.Model.Root); len(columns) > 0 {
		issues = append(issues, document.CheckRoot(&entity, columns)...)
	}
	return issues
}

// labelledColumns gives a statement's columns without their types. It gives nil unless the text is sure to show all their labels.
func labelledColumns(d query.Dialect, statement string) []model.Column {
	labels := analyze.Labels(d, model.Model{Root: model.Level{Query: statement}})
	if labels == nil || slices.Contains(labels, "") {
		return nil
	}
	return lists.Map(labels, func(label string) model.Column { return model.Column{Name: label} })
}
