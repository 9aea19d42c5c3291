package catalog

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// Which function an operator stands for depends on its operands' types, and SQL applies operators and casts that it does not spell:
// in IN, CASE, USING, DISTINCT or ORDER BY. So the server is asked what it has made of a statement.

var _ source.Overloader = (*Catalog)(nil)

// An overload is a user's operator, a user's cast, or a user's function with the name of a built-in one.
type overload struct {
	// Operator is 0 unless it is an operator.
	Operator, Function    uint32
	Schema, Name, Through string
	Strict                bool
}

// Objects with an OID below 16384 are built in. An extension's count as built in too.
const overloadsSQL = `SELECT o.operator, p.oid, n.nspname, p.proname, o.through, p.proisstrict FROM (
		SELECT oid, oprcode::oid, 'the operator ' || oid::regoperator::text FROM pg_operator o WHERE oid >= 16384
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_operator'::regclass AND objid = o.oid AND deptype = 'e')
		UNION ALL
		SELECT 0, p.oid, format('the cast from %s to %s', c.castsource::regtype, c.casttarget::regtype)
		FROM pg_cast c JOIN pg_proc p ON p.oid = c.castfunc WHERE c.oid >= 16384 AND NOT ` + builtInFunction + `
		UNION ALL
		SELECT 0, p.oid, 'the name ' || p.proname FROM pg_proc p WHERE p.oid >= 16384 AND NOT ` + builtInFunction + `
			AND EXISTS (SELECT FROM pg_proc WHERE proname = p.proname AND pronamespace = 'pg_catalog'::regnamespace)
	) AS o (operator, function, through)
	JOIN pg_proc p ON p.oid = o.function JOIN pg_namespace n ON n.oid = p.pronamespace ORDER BY o.through, p.oid`

// Callees implements source.Overloader.
func (c *Catalog) Callees(ctx context.Context, statement string, views []model.TableName) (callees []query.Callee, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, overloadsSQL)
		overloads, err := pgx.CollectRows(rows, pgx.RowToStructByPos[overload])
		if err != nil || len(overloads) == 0 {
			return err
		}
		trees, err := parseTrees(ctx, conn, statement, views)
		if err != nil {
			return err
		}
		operators, functions := oidsIn(operatorFields, trees), oidsIn(functionFields, trees)
		callees = nil
		for _, o := range overloads {
			if !slices.Contains(operators, o.Operator) && (o.Operator != 0 || !slices.Contains(functions, o.Function)) {
				continue
			}
			callee := query.Callee{Function: query.Name{Schema: o.Schema, Name: o.Name}, Through: o.Through}
			callee.AcceptsNull = o.Operator != 0 && !o.Strict
			if callee.ReadsNoTable, err = usesOnlyArguments(ctx, conn, []uint32{o.Function}); err != nil {
				return err
			}
			callees = append(callees, callee)
		}
		return nil
	})
	return callees, err
}

// These match the fields of a printed tree that hold an OID, or a list of them.
var (
	operatorFields = regexp.MustCompile(`:(?:opno|eqop|sortop|opnos\s+\(o)((?:\s+\d+)+)`)
	functionFields = regexp.MustCompile(`:(?:funcid|aggfnoid|winfnoid)(\s+\d+)`)
)

func oidsIn(fields *regexp.Regexp, trees string) (oids []uint32) {
	for _, match := range fields.FindAllStringSubmatch(trees, -1) {
		for number := range strings.FieldsSeq(match[1]) {
			if oid, err := strconv.ParseUint(number, 10, 32); err == nil && oid != 0 {
				oids = lists.AppendNew(oids, uint32(oid))
			}
		}
	}
	return oids
}

// parseTrees gives the printed trees of a statement and of the views, one after another. It runs none of them.
func parseTrees(ctx context.Context, conn *pgx.Conn, statement string, views []model.TableName) (string, error) {
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadOnly})
	if err != nil {
		return "", err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	var stored string
	err = tx.QueryRow(ctx, `SELECT coalesce(string_agg(r.ev_action::text, ' '), '') FROM pg_rewrite r
		JOIN pg_class c ON c.oid = r.ev_class JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE r.ev_type = '1' AND (n.nspname, c.relname) IN (SELECT * FROM unnest($1::text[]::name[], $2::text[]::name[]))`,
		lists.Map(views, func(v model.TableName) string { return v.Schema }),
		lists.Map(views, func(v model.TableName) string { return v.Name })).Scan(&stored)
	if err != nil {
		return "", err
	}
	// Any login may set these. The server then sends the tree of each statement as a notice, and also logs it.
	const printTrees = "; SET LOCAL client_min_messages = log; SET LOCAL debug_pretty_print = off; SET LOCAL debug_print_parse = on"
	if _, err := tx.Exec(ctx, connection.ApplyPolicies+printTrees); err != nil {
		return "", err
	}
	tree, err := printedTree(ctx, conn.PgConn(), statement)
	return stored + " " + tree, err
}

// printedTree has the server parse a statement. The driver keeps notices to itself, so the messages are exchanged here.
func printedTree(ctx context.Context, conn *pgconn.PgConn, statement string) (tree string, err error) {
	conn.Frontend().SendParse(&pgproto3.Parse{Query: statement})
	conn.Frontend().SendSync(&pgproto3.Sync{})
	if err := conn.Frontend().Flush(); err != nil {
		return "", err
	}
	var refusal error
	for {
		received, err := conn.ReceiveMessage(ctx)
		if err != nil {
			_ = conn.Close(ctx) // The rest of the reply would be taken for that of the next statement.
			return "", err
		}
		switch message := received.(type) {
		case *pgproto3.NoticeResponse:
			tree += message.Detail
		case *pgproto3.ErrorResponse:
			refusal = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			if refusal == nil && !strings.Contains(tree, "{QUERY") {
				return "", errors.New("the server does not show which operators and casts a statement uses")
			}
			return tree, refusal
		}
	}
}
