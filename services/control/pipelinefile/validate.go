package pipelinefile

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func (f *File) validate(_ *struct{}) (issues []model.Issue) {
	for _, e := range f.Entities {
		if _, err := query.ParseTableName(query.DialectOf(f.Source.Type), e.Table); e.Table != "" && err != nil {
			issues = append(issues, model.InvalidDefinition.Issue("%v", err))
		}
	}
	return issues
}
