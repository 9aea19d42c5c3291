package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// catalogRowsSQL lists the xmin of the catalog rows that describe the relation tree.oid. Altering a table leaves a new xmin in the
// catalog row of the table, of one of its columns, indexes or partitions, of an enum or composite type that a column uses, or of a
// view's rule. VACUUM and ANALYZE write in place, and leave xmin alone. Types with an OID below 16384 are built in.
const catalogRowsSQL = `oid,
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
    ARRAY(SELECT xmin FROM pg_index WHERE indrelid = tree.oid)`

// stampSQL hashes the catalog rows of each of some tables. The subquery around $1 hides its length, so that one plan serves every call.
const stampSQL = `SELECT concat((
  WITH RECURSIVE tree (oid) AS (
    SELECT to_regclass(name)::oid
    UNION ALL
    SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = tree.oid)) FROM tree)
  SELECT md5(string_agg(concat(` + catalogRowsSQL + `), '')) FROM tree))
FROM unnest((SELECT $1::text[])) WITH ORDINALITY AS wanted (name, place) ORDER BY place`

type stampResult struct {
	stamp string
	err   error
}

// Stamp takes no lock on the tables. Concurrent calls share a statement.
func (c *Catalog) Stamp(ctx context.Context, tables []model.TableName) (string, error) {
	result, err := c.stamps.Do(ctx, tables, c.readStamps)
	return result.stamp, cmp.Or(err, result.err)
}

func (c *Catalog) readStamps(ctx context.Context, calls [][]model.TableName) (results []stampResult, err error) {
	var hashes []string
	var refusal error
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, stampSQL, lists.OrEmpty(lists.Map(slices.Concat(calls...), query.Postgres.QuoteTable)))
		hashes, refusal = pgx.CollectRows(rows, pgx.RowTo[string])
		return refusal
	})
	// The login may have lost the use of one caller's schema, which must not fail the others.
	oneByOne := connection.SQLState(refusal) == connection.InsufficientPrivilege && len(calls) > 1
	for _, tables := range calls {
		result := stampResult{err: err}
		if oneByOne {
			alone, _ := c.readStamps(ctx, [][]model.TableName{tables})
			result = alone[0]
		} else if err == nil {
			result.stamp = "stamp" + strings.Join(hashes[:len(tables)], "")
			hashes = hashes[len(tables):]
		}
		results = append(results, result)
	}
	return results, nil
}
