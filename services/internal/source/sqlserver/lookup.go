package sqlserver

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Lookup implements source.Catalog.
func (s *Source) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	server, err := s.ReadServer(ctx)
	if err == nil {
		err = s.RequireJSON(ctx, server)
	}
	if err != nil {
		return query.Catalog{}, err
	}
	if !server.Replica {
		ctx = source.OnPrimary(ctx)
	}
	found := query.Catalog{Database: server.Database, Tables: map[query.Name]*query.Table{}, Functions: map[query.Name]query.Function{}}
	for _, name := range tables {
		t, err := s.DescribeTable(ctx, server, model.TableName(name))
		if err != nil {
			return query.Catalog{}, err
		}
		if t != nil {
			found.Tables[name] = t
		}
	}
	for _, name := range functions {
		o, err := s.Resolve(ctx, model.TableName(name))
		if err != nil {
			return query.Catalog{}, err
		}
		if o != nil && o.IsFunction() {
			if found.Functions[name], err = s.DescribeFunction(ctx, o); err != nil {
				return query.Catalog{}, err
			}
		}
	}
	return found, nil
}
