package source

import (
	"context"
	"errors"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func TestTheCatalogOfAFailedLookupIsNotRead(t *testing.T) {
	halfRead := func([]query.Name, []query.Name) (query.Catalog, error) {
		return query.Catalog{Tables: map[query.Name]*query.Table{{Name: "t"}: nil}}, context.Canceled
	}
	analyze := func(inspector query.Inspector) (*query.Analysis, error) {
		_, err := inspector.Lookup(nil, nil)
		return nil, err
	}
	_, err := oldValueAnalyzer{entity: &model.Entity{}, inspector: query.Inspector{Lookup: halfRead}, analyze: analyze}.run()
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
