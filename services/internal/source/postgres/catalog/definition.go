package catalog

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/query"
)

// readDefinitions adds the parts of a description that the server has to print as SQL. Printing takes a share lock on the tables
// that are named, so these parts are not in a Relation, which is polled.
func readDefinitions(ctx context.Context, conn *pgx.Conn, r *Relation, table *query.Table) error {
	var indexes []uint32
	for _, x := range r.Indexes {
		if x.Columns[0] == "" {
			indexes = append(indexes, x.OID)
		}
	}
	if r.Kind != "v" && indexes == nil {
		return nil
	}
	// Each function gives NULL for an object that has just been dropped.
	err := conn.QueryRow(ctx, `SELECT coalesce(CASE WHEN $2 THEN pg_get_viewdef($1::oid) END, ''),
		array_remove(ARRAY(SELECT pg_get_indexdef(oid, 1, false) FROM unnest($3::oid[]) AS oid), NULL)`,
		r.OID, r.Kind == "v", indexes).Scan(&table.Definition, &table.IndexedExpressions)
	table.Definition = strings.TrimSuffix(strings.TrimSpace(table.Definition), ";")
	return err
}
