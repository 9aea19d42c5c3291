package policy

import (
	"context"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

type overloadedSource struct{ source.Source }

func (overloadedSource) Callees(context.Context, string, []model.TableName) ([]query.Callee, error) {
	return []query.Callee{{Function: query.Name{Name: "peek"}, ReadsNoTable: true}}, nil
}

func TestAFunctionBehindAnOperatorIsRefusedLikeANamedOne(t *testing.T) {
	watched := watchedSource{Source: restrictedSource{Source: overloadedSource{}}}
	if _, err := source.CalleesOf(t.Context(), watched, "SELECT 1 = 2", nil); err == nil {
		t.Error("it is accepted")
	}
}
