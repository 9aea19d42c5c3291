package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

var _ source.Surveyor = (*Catalog)(nil)

// SessionSettings implements source.Surveyor.
func (c *Catalog) SessionSettings(ctx context.Context) (string, error) { return c.pool.NewLocale(ctx) }

// functionTextsSQL hashes the users' functions of each name, with those that they depend on or have a word for in their bodies.
// Objects with an OID below 16384 are built in. Older servers lack the column prosqlbody.
const functionTextsSQL = `SELECT (
  WITH RECURSIVE used (oid) AS (
    SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.proname = wanted.name::name AND p.oid >= 16384
      AND CASE wanted.schema WHEN '' THEN n.nspname = ANY (current_schemas(true)) ELSE n.nspname = wanted.schema::name END
    UNION
    SELECT unnest(
      ARRAY(SELECT refobjid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND refclassid = classid) ||
      ARRAY(SELECT oid FROM pg_proc WHERE oid >= 16384
        AND proname = ANY (regexp_split_to_array(p.prosrc || ' ' || lower(p.prosrc), '[^\w$]+')::name[])))
    FROM used JOIN pg_proc p USING (oid))
  SELECT coalesce(string_agg(text, '' ORDER BY text), '') FROM (
    SELECT md5(concat(p.proname, p.provolatile, p.proisstrict, p.proconfig, p.proargdefaults, p.prosrc, to_jsonb(p) ->> 'prosqlbody',
      (SELECT agginitval FROM pg_aggregate WHERE aggfnoid = p.oid))) AS text
    FROM used JOIN pg_proc p USING (oid)) AS texts)
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (schema, name, place) ORDER BY wanted.place`

// FunctionTexts implements source.Surveyor.
func (c *Catalog) FunctionTexts(ctx context.Context, names []query.Name) (texts []string, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, functionTextsSQL,
			lists.Map(names, func(n query.Name) string { return n.Schema }), lists.Map(names, func(n query.Name) string { return n.Name }))
		texts, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return texts, err
}
