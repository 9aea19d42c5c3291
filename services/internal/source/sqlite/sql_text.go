package sqlite

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
)

// readDefinitions adds the SQL of a view, and that of the expressions with which a table's indexes begin.
func (s *session) readDefinitions(ctx context.Context, t *schema.Table, described *query.Table) error {
	for _, x := range t.Indexes {
		if terms, _ := sqltext.SplitIndex(x.Definition); !x.Partial && len(terms) > 0 && !x.Terms[0].Column.Valid {
			described.IndexedExpressions = append(described.IndexedExpressions, terms[0].String())
		}
	}
	if !described.View {
		return nil
	}
	return s.QueryRowContext(ctx, "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?", t.Name).Scan(&described.Definition)
}
