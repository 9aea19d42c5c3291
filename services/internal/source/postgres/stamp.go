package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Whatever alters a table writes a row of its own, or of one of its columns, indexes,
// partitions or enums, and so leaves a new xmin there. VACUUM and ANALYZE write in
// place. The types below 16384 come with the server.
//
// The subquery around $1 hides its length, so that one plan serves every call.
const stampSQL = `SELECT concat('stamp', string_agg((
  WITH RECURSIVE tree (oid) AS (
    SELECT to_regclass(name)::oid
    UNION ALL
    SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = tree.oid)) FROM tree)
  SELECT md5(string_agg(concat(oid,
    ARRAY(SELECT xmin FROM pg_class WHERE oid = tree.oid),
    ARRAY(SELECT concat(a.xmin, CASE WHEN a.atttypid >= 16384 THEN ARRAY(
        SELECT e.xmin FROM pg_type t JOIN pg_enum e ON e.enumtypid IN (t.oid, t.typelem, t.typbasetype) WHERE t.oid = a.atttypid) END)
      FROM pg_attribute a WHERE a.attrelid = tree.oid AND a.attnum > 0),
    ARRAY(SELECT xmin FROM pg_index WHERE indrelid = tree.oid)), '')) FROM tree), ''))
FROM unnest((SELECT $1::text[])) AS name`

// Stamp takes no lock on the tables.
func (d *database) Stamp(ctx context.Context, tables []model.TableName) (stamp string, err error) {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = query.Postgres.QuoteTable(table)
	}
	err = d.with(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, stampSQL, names).Scan(&stamp)
	})
	return stamp, err
}
