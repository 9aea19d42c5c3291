package analyze_test

import (
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/query"
)

func TestARootOfOneRowTakesItsTablesKey(t *testing.T) {
	analysis := musicStore(query.TSQL).analyze(t, entity("", "SELECT Name FROM Artist WHERE ArtistId = 7"))
	if analysis.Plan == nil || !slices.Equal(analysis.Plan.Root.Key, []string{"ArtistId"}) {
		t.Errorf("the plan is %+v, with %+v", analysis.Plan, analysis.Issues)
	}
}
