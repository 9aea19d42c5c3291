package policy

import (
	"context"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Restrict gives the source as the caller may see it.
func (set Set) Restrict(src source.Source) source.Source {
	if len(set) == 0 {
		return src
	}
	return restrictedSource{Source: src, policies: set}
}

// A restrictedSource lists no hidden table, and refuses to resolve a name that could lead to one. The refusal comes before
// any statement reaches the database, whose error messages could reveal what the table holds.
type restrictedSource struct {
	source.Source
	policies Set
	// throughViews is set by ThroughViews, and written then has the names in the model's own statements.
	throughViews bool
	written      []query.Name
	// distrusts has trusted views judged like any other.
	distrusts bool
}

func (s restrictedSource) Tables(ctx context.Context, schema string) ([]model.TableName, error) {
	tables, err := s.Source.Tables(ctx, schema)
	return slices.DeleteFunc(tables, s.policies.Hides), err
}

func (s restrictedSource) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	catalog, err := s.Source.Lookup(ctx, tables, functions)
	if err != nil {
		return query.Catalog{}, err
	}
	for _, name := range functions {
		if f, exists := catalog.Functions[name]; exists && !f.BuiltIn {
			return query.Catalog{}, refuseFunction(name)
		}
	}
	listings := map[string][]model.TableName{}
	catalog.Tables = maps.Clone(catalog.Tables)
	for _, name := range tables {
		table := catalog.Tables[name]
		if table == nil {
			continue
		}
		if err := s.admit(ctx, name, table, listings); err != nil {
			return query.Catalog{}, err
		}
		if s.throughViews {
			catalog.Tables[name] = s.present(ctx, table)
		}
	}
	return catalog, nil
}

// Callees implements source.Overloader. It refuses a user's function behind an operator or a cast, as Lookup does a named one.
func (s restrictedSource) Callees(ctx context.Context, statement string, views []model.TableName) ([]query.Callee, error) {
	callees, err := source.CalleesOf(ctx, s.Source, statement, views)
	if len(callees) > 0 {
		return nil, refuseFunction(callees[0].Function)
	}
	return nil, err
}

func refuseFunction(name query.Name) error {
	return api.Refuse(Denied("the function %.260s may read what a data access policy protects", name).
		WithHint("Write the function's expression in the statement."))
}

// admit refuses a table or view that the caller may not read. It checks the table's real name as well as any synonym that was used.
func (s restrictedSource) admit(ctx context.Context, spelled query.Name, table *query.Table, listings map[string][]model.TableName) error {
	hiddenSynonym := spelled.Name != table.Name.Name && s.policies.Hides(model.TableName(spelled))
	switch hidden := s.policies.Hides(table.Name) || hiddenSynonym; {
	case hidden && s.throughViews && !slices.Contains(s.written, spelled):
		return api.Refuse(Denied("a view in the statement reads a table that a data access policy hides"))
	case hidden:
		return api.Refuse(Denied("a data access policy hides %.260s", spelled))
	case table.View && s.policies.trusts(table.Name) && !table.OtherDatabase:
		return nil
	case table.View && s.throughViews && table.Definition != "" && !table.OtherDatabase:
		return nil
	case table.View:
		return refuseView(spelled)
	}
	// Change tables, partitions and statistics hold other tables' values, and discovery lists none of them.
	schema := table.Name.Schema
	if _, asked := listings[schema]; !asked {
		schemas, err := s.Schemas(ctx)
		listings[schema] = nil
		if err == nil && (schema == "" || slices.Contains(schemas, schema)) {
			listings[schema], err = s.Tables(ctx, schema)
		}
		if err != nil {
			return err
		}
	}
	if table.OtherDatabase || !slices.Contains(listings[schema], table.Name) {
		return api.Refuse(Denied("%.260s is not among the source's own tables, and may hold what a data access policy protects", spelled).
			WithHint("Read only the tables that discovery lists."))
	}
	return nil
}

// AskSource calls ask with a pipeline's source, restricted by the caller's policies.
func (s *Service) AskSource(ctx context.Context, p *model.Pipeline, ask func(context.Context, source.Source) error) error {
	return s.Servers.AskSource(ctx, p, func(ctx context.Context, src source.Source) error {
		return ask(ctx, For(ctx, p).Restrict(src))
	})
}
