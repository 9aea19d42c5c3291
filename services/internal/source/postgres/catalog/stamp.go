package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// stampSQL hashes the xmin of the catalog rows that describe some tables. Altering a table leaves a new xmin in the catalog row
// of the table, of one of its columns, indexes or partitions, of an enum or composite type that a column uses, or of a view's
// rule. VACUUM and ANALYZE write in place, and leave xmin alone. Types with an OID below 16384 are built in.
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
        WITH RECURSIVE part (oid) AS (
          SELECT a.atttypid
          UNION
          SELECT unnest(
            ARRAY(SELECT refobjid FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = part.oid AND refclassid = classid) ||
            ARRAY(SELECT atttypid FROM pg_attribute
              WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = part.oid) AND attnum > 0 AND atttypid >= 16384))
          FROM part)
        SELECT concat(
          ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = part.oid),
          ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = part.oid) AND attnum > 0))
        FROM part) END)
      FROM pg_attribute a WHERE a.attrelid = tree.oid AND a.attnum > 0),
    ARRAY(SELECT xmin FROM pg_rewrite WHERE ev_class = tree.oid),
    ARRAY(SELECT xmin FROM pg_index WHERE indrelid = tree.oid)), '')) FROM tree), ''))
FROM unnest((SELECT $1::text[])) AS name`

// Stamp takes no lock on the tables.
func (c *Catalog) Stamp(ctx context.Context, tables []model.TableName) (stamp string, err error) {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = query.Postgres.QuoteTable(table)
	}
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, stampSQL, names).Scan(&stamp)
	})
	return stamp, err
}
