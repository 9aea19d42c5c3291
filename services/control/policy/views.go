package policy

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/source"
)

// ThroughViews gives a source from Restrict that also resolves the views whose definitions it has. It is for the analysis of a
// model, which goes on to ask for the tables in those definitions. Any other source is returned as it is.
func ThroughViews(src source.Source, m model.Model) source.Source {
	restricted, ok := src.(restrictedSource)
	if !ok {
		return src
	}
	restricted.throughViews = true
	restricted.written, _ = analyze.Objects(src.Dialect(), m)
	return restricted
}

// present gives a table or view as an analysis is to see it. A view is judged by what it reads, unless it is trusted and
// reads something protected. It then stands for itself, like a table.
func (s restrictedSource) present(ctx context.Context, table *query.Table) *query.Table {
	shown := *table
	shown.ForeignKeys = slices.DeleteFunc(slices.Clone(table.ForeignKeys), func(k query.ForeignKey) bool { return s.policies.Hides(k.Table) })
	switch {
	case !table.View, table.Definition == "":
	case s.distrusts || !s.policies.trusts(table.Name):
		// An analysis takes a view for a table only if the catalog vouches for it.
		shown.Deterministic = false
	case !s.readsNothingProtected(ctx, table):
		shown.Opaque = true
	}
	return &shown
}

func (s restrictedSource) readsNothingProtected(ctx context.Context, view *query.Table) bool {
	s.distrusts = true
	watched, dialect := watchedSource{Source: s, policies: s.policies, masked: MaskedColumns{}}, s.Dialect()
	root := model.Level{Query: "SELECT 1 AS n FROM " + dialect.QuoteTable(view.Name), Key: []string{"n"}}
	entity := &model.Entity{Model: model.Model{Root: root}}
	outline, err := analyze.Outline(dialect, entity, func(tables, functions []query.Name) (query.Catalog, error) {
		return watched.Lookup(ctx, tables, functions)
	})
	if err != nil || outline.Verdict.Mode == model.ModeNotAssessed {
		return false
	}
	_, readsMasked := watched.masked.among(outline.Levels[0].Reads)
	return !readsMasked
}

// checkViews refuses a model with a view that is neither unfolded nor trusted.
func (set Set) checkViews(analysis *query.Analysis) error {
	for _, table := range analysis.Tables {
		if table.View && !table.Unfolded && !set.trusts(table.Name) {
			return refuseView(query.Name(table.Name))
		}
	}
	return nil
}

func refuseView(view query.Name) error {
	return api.Refuse(Denied("the view %.260s may show what a data access policy protects", view).
		WithHint("Read its tables directly, or ask a Super Admin to add it to the policy's trustedViews. " +
			"A Query entity without strictRules can read a view whose definition the source's login sees."))
}
