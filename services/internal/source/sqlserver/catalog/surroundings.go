package catalog

import (
	"context"
	"database/sql"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

var _ source.Surveyor = (*Catalog)(nil)

// SessionSettings implements source.Surveyor. A session has the login's language, which also decides the order of a date's parts.
func (c *Catalog) SessionSettings(ctx context.Context) (string, error) { return c.language.Fresh(ctx) }

const functionTextsSQL = `SELECT COALESCE(OBJECT_DEFINITION(OBJECT_ID(j.value)), N'') FROM OPENJSON(@p1) AS j ORDER BY CAST(j.[key] AS int)`

// FunctionTexts implements source.Surveyor. A deterministic function is bound to those that it calls, so they cannot change alone.
func (c *Catalog) FunctionTexts(ctx context.Context, names []query.Name) (texts []string, err error) {
	list := connection.JSONList(lists.Map(names, func(name query.Name) string { return quoteTable(model.TableName(name)) }))
	err = c.db.Each(ctx, functionTextsSQL, []any{list}, func(rows *sql.Rows) error {
		texts = append(texts, "")
		return rows.Scan(&texts[len(texts)-1])
	})
	return texts, err
}
