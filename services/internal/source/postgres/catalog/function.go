package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/query"
)

// builtInFunction is a condition on a row p of pg_proc. An extension's functions count as built in.
const builtInFunction = `(p.pronamespace = 'pg_catalog'::regnamespace OR EXISTS (
	SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))`

// supportFunctions lists the functions that compute an aggregate p. It is empty for any other function.
const supportFunctions = `ARRAY(SELECT support FROM pg_aggregate a, unnest(ARRAY[a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggserialfn,
	a.aggdeserialfn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn]::oid[]) AS support WHERE a.aggfnoid = p.oid AND support <> 0)`

// readFunction judges a name by all its overloads, since the parser does not know which is meant.
func readFunction(ctx context.Context, conn *pgx.Conn, name query.Name) (f query.Function, found bool, err error) {
	var own []uint32
	err = conn.QueryRow(ctx, `SELECT bool_and(`+builtInFunction+`),
			bool_and(`+deterministicFunction+` OR p.proname = 'age' AND n.nspname = 'pg_catalog'
				OR p.proname = 'unaccent' AND `+builtInFunction+`),
			bool_or(p.prokind = 'a'), bool_or(p.proretset), array_agg(p.oid) FILTER (WHERE NOT `+builtInFunction+`)
		FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
		WHERE p.proname = $2::text::name AND p.prokind <> 'p'
			AND CASE $1::text WHEN '' THEN n.nspname = ANY (current_schemas(true)) ELSE n.nspname = $1::text::name END
		HAVING count(*) > 0`, name.Schema, name.Name).Scan(&f.BuiltIn, &f.Deterministic, &f.Aggregate, &f.ReturnsSet, &own)
	if errors.Is(err, pgx.ErrNoRows) {
		return f, false, nil
	}
	if err != nil || f.BuiltIn || !f.Deterministic {
		return f, err == nil, err
	}
	if f.ReadsNoTable, err = usesOnlyArguments(ctx, conn, own); err != nil || f.ReadsNoTable || !f.Aggregate {
		return f, err == nil, err
	}
	f.Deterministic, err = supportIsDeterministic(ctx, conn, own)
	return f, err == nil, err
}

// supportIsDeterministic judges aggregates by their support functions, since the catalog calls every aggregate IMMUTABLE.
func supportIsDeterministic(ctx context.Context, conn *pgx.Conn, aggregates []uint32) (bool, error) {
	rows, _ := conn.Query(ctx, `SELECT p.oid FROM pg_proc p WHERE NOT `+deterministicFunction+`
		AND p.oid IN (SELECT unnest(`+supportFunctions+`) FROM pg_proc p WHERE p.oid = ANY ($1))`, aggregates)
	undeclared, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	if err != nil {
		return false, err
	}
	return usesOnlyArguments(ctx, conn, undeclared)
}

// A routine is a row of pg_proc.
type routine struct {
	// BuiltIn routines are judged by Deterministic. All others are judged by Support if they are aggregates, and otherwise by Text.
	BuiltIn, Deterministic bool
	Support                []uint32
	// Text has the body and the parameters' defaults. It is empty unless the language is SQL or PL/pgSQL.
	Text string
}

// A function with a body in standard SQL has no prosrc. The extension unaccent is STABLE only because it reads a file of rules.
const routinesSQL = `SELECT ` + builtInFunction + `, ` + deterministicFunction + ` OR p.proname = 'unaccent', ` + supportFunctions + `,
	CASE WHEN l.lanname NOT IN ('sql', 'plpgsql') OR ` + builtInFunction + ` THEN ''
		WHEN p.prosrc = '' THEN pg_get_functiondef(p.oid)
		WHEN p.pronargdefaults = 0 THEN p.prosrc
		ELSE concat(pg_get_function_arguments(p.oid), ';', p.prosrc) END
	FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang WHERE p.oid = ANY ($1)`

// namedSQL tells whether one of the names $1 is a table's. It also lists the functions that have one of the names $2, and
// those behind users' operators in $3, and behind users' casts. An explicit cast counts if $4 is set. It searches every schema, since
// a function can set its own search path.
const namedSQL = `SELECT
	EXISTS (SELECT FROM pg_class WHERE relname = ANY ($1::text[]::name[]) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
		AND relnamespace <> 'information_schema'::regnamespace) OR coalesce('information_schema' = ANY ($1::text[]), false),
	ARRAY(SELECT oid FROM pg_proc WHERE proname = ANY ($2::text[]::name[])
		UNION SELECT p.oid FROM pg_operator o JOIN pg_proc p ON p.oid = o.oprcode WHERE o.oid >= 16384 AND strpos($3, o.oprname) > 0
			AND NOT ` + builtInFunction + `
		UNION SELECT p.oid FROM pg_cast c JOIN pg_proc p ON p.oid = c.castfunc WHERE c.oid >= 16384 AND (c.castcontext <> 'e' OR $4)
			AND NOT ` + builtInFunction + `)`

// usesOnlyArguments reports whether the functions, and all that they may call, are known to read nothing but their arguments.
// It goes by their text, because PostgreSQL does not check that an IMMUTABLE function reads no table.
func usesOnlyArguments(ctx context.Context, conn *pgx.Conn, functions []uint32) (bool, error) {
	var seen []uint32
	for len(functions) > 0 {
		seen = append(seen, functions...)
		rows, _ := conn.Query(ctx, routinesSQL, functions)
		routines, err := pgx.CollectRows(rows, pgx.RowToStructByPos[routine])
		if err != nil {
			return false, err
		}
		var called []uint32
		for _, r := range routines {
			more, sound, err := r.calls(ctx, conn)
			if err != nil || !sound {
				return false, err
			}
			called = append(called, more...)
		}
		functions = slices.DeleteFunc(called, func(oid uint32) bool { return slices.Contains(seen, oid) })
	}
	return true, nil
}

// calls lists the functions that the routine may call. It also reports whether the routine itself reads only its arguments.
func (r routine) calls(ctx context.Context, conn *pgx.Conn) (called []uint32, sound bool, err error) {
	switch {
	case r.BuiltIn:
		return nil, r.Deterministic, nil
	case r.Text == "":
		return r.Support, len(r.Support) > 0, nil
	}
	b := searchBody(r.Text)
	var namesTable bool
	err = conn.QueryRow(ctx, namedSQL, b.relations, b.calls, b.operators, b.casts).Scan(&namesTable, &called)
	return called, !b.doubtful && !namesTable, err
}
