package source

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A Searcher runs the searches of routes. Their links are made by model.NewLink, from the values of a Change or of SearchStage.
type Searcher interface {
	// SearchRoots returns the root keys that a search finds from the links. It pages through them as Reader.Keys does.
	SearchRoots(ctx context.Context, o ReadOptions, search *query.Search, links []model.Key, after model.Key, limit int) ([]model.Key, error)
	// SearchStage calls found with each row that a search finds from the links, in no order and perhaps more than once. It holds
	// a connection meanwhile. An error from found is returned as it is.
	SearchStage(ctx context.Context, o ReadOptions, search *query.Search, links []model.Key, found func(model.Key) error) error
}

// ErrSearchFailed is wrapped by the error of a search that trying again would not mend. A search runs a model's predicates on
// rows that the model's filters keep from them, so a cast or a division can fail there although the model itself reads well. Any
// root may then have changed.
var ErrSearchFailed = errors.New("the roots of a change could not be found")
