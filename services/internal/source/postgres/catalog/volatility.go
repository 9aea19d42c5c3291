package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// deterministicFunction is a condition on a row p of pg_proc. Many built-in functions are STABLE only because they depend on the
// session's time zone or output styles, which Rootstream fixes, so they count as deterministic. The exceptions read the clock,
// the session or a table. They are recognised by their names, or by having no arguments.
const deterministicFunction = `(p.provolatile = 'i' OR p.provolatile = 's' AND p.pronamespace = 'pg_catalog'::regnamespace
	AND p.pronargs > 0 AND NOT (p.proname = 'age' AND p.pronargs = 1)
	AND p.proname !~ '^(pg_|has_|current_|txid_|to_reg|reg|row_security|mxid_|format_type)|_to_xml|_description$')`

// viewIsDeterministic searches the stored trees of a view and of the views
// under it. The dependencies alone would not do: they leave out built-in functions.
func viewIsDeterministic(ctx context.Context, conn *pgx.Conn, view uint32) (deterministic bool, err error) {
	err = conn.QueryRow(ctx, `WITH RECURSIVE views (oid) AS (
			SELECT oid FROM pg_class WHERE oid = $1 AND relkind = 'v'
			UNION
			SELECT c.oid FROM views
			JOIN pg_rewrite r ON r.ev_class = views.oid AND r.ev_type = '1'
			JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
			JOIN pg_class c ON c.oid = d.refobjid AND c.relkind = 'v')
		SELECT NOT EXISTS (
			SELECT FROM views JOIN pg_rewrite r ON r.ev_class = views.oid AND r.ev_type = '1'
			WHERE r.ev_action::text ~ '\{(SQLVALUEFUNCTION|TABLESAMPLECLAUSE) ' OR EXISTS (
				SELECT FROM regexp_matches(r.ev_action::text, ':(?:op)?funcid (\d+)', 'g') AS called (ids)
				JOIN pg_proc p ON p.oid = called.ids[1]::oid WHERE NOT `+deterministicFunction+`))`, view).Scan(&deterministic)
	return deterministic, err
}
