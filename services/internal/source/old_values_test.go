package source

import (
	"context"
	"errors"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

func TestTheCatalogOfAFailedLookupIsNotRead(t *testing.T) {
	halfRead := func([]query.Name, []query.Name) (query.Catalog, error) {
		return query.Catalog{Tables: map[query.Name]*query.Table{{Name: "t"}: nil}}, context.Canceled
	}
	lookUp := func(inspector analyze.Inspector) (*query.Analysis, error) {
		_, err := inspector.Lookup(nil, nil)
		return nil, err
	}
	_, err := oldValueAnalyzer{entity: &model.Entity{}, inspector: analyze.Inspector{Lookup: halfRead}, analyze: lookUp}.run()
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
