package source

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// An Overloader is a Catalog whose users can put their own functions behind operators, casts and the names of built-in functions.
type Overloader interface {
	// Callees lists those that a statement calls, and those that the definitions of the views do. The database has accepted the statement.
	Callees(ctx context.Context, statement string, views []model.TableName) ([]query.Callee, error)
}

// CalleesOf asks a source that is an Overloader. Any other has none.
func CalleesOf(ctx context.Context, src Catalog, statement string, views []model.TableName) ([]query.Callee, error) {
	if overloader, ok := src.(Overloader); ok {
		return overloader.Callees(ctx, statement, views)
	}
	return nil, nil
}
