package analyze_test

import (
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

func TestAParentsLinkHasTheAffinityOfItsCast(t *testing.T) {
	// SQLite reports no type for an expression.
	inspector := musicStore(query.SQLite).inspector()
	inspector.ResultColumns = func(string, string) ([]model.Column, error) {
		return []model.Column{{Type: model.Type{Family: model.Dynamic}}, {Type: model.Type{Family: model.Dynamic}}}, nil
	}
	for expression, want := range map[string]string{
		"CAST(Total AS INTEGER)":                         "INTEGER",
		"CAST(Total AS native character(9))":             "NATIVE CHARACTER",
		"CAST(Total AS TEXT) COLLATE NOCASE":             "TEXT",
		"(SELECT CAST(max(GenreId) AS TEXT) FROM Genre)": "TEXT",
		"CAST(Total AS INTEGER) + 0":                     "",
	} {
		lines := child("lines", "InvoiceLineId", "InvoiceId=link", "SELECT InvoiceLineId, InvoiceId FROM InvoiceLine")
		e := entity("InvoiceId", "SELECT InvoiceId, "+expression+" AS link FROM Invoice", lines)
		analysis, err := analyze.Analyze(query.SQLite, e, inspector)
		if err != nil || analysis.Plan == nil {
			t.Fatalf("%s: %v, %+v", expression, err, analysis)
		}
		if got := analysis.Plan.Root.Children[0].Match[0].Given.Type.Name; got != want {
			t.Errorf("%s: the link has the type %q, want %q", expression, got, want)
		}
	}
}
