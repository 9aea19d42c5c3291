package changelog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
)

// checkLogged reports a gap if a partition may have been unlogged for a while. Without a TOAST table, that cannot be told for
// certain from a VACUUM FULL. It then counts as a gap for an entity that sweeps. An entity that stops at a gap gets one only
// if ALTER TABLE rewrote the partition, and otherwise gets a doubt, since a later VACUUM FULL erases that trace.
func (f *Follower) checkLogged(
	ctx context.Context, s connection.Server, subscription source.Subscription, was *position.Table, r *catalog.Relation,
) (doubted bool, err error) {
	for _, l := range was.Moved(r) {
		// ALTER TABLE makes a new TOAST table, and VACUUM FULL and CLUSTER keep the old one.
		// A TOAST table that has appeared or disappeared proves nothing, because adding or dropping a column can cause that.
		old := was.Storage[l.OID]
		missed := old.Toast != l.Toast
		if old.Toast == 0 || l.Toast == 0 {
			missed = true
			if subscription.StopsAtGap {
				if missed, err = f.rewrittenByAlter(ctx, s, r, l, subscription.AcceptLoginView); err != nil {
					return false, err
				}
				doubted = true
			}
		}
		if missed {
			return false, model.RebuildRequired.Issue("partition %s was rewritten or truncated, and may have been changed while it was unlogged",
				l.Name).Fatal()
		}
	}
	return doubted, nil
}

// rewrittenByAlterSQL tells from one row of a partition whether ALTER TABLE rewrote the partition. ALTER TABLE writes every row again,
// in the transaction that gives the partition and its indexes their new files. VACUUM FULL and CLUSTER keep each row's xmin.
//
// An empty partition counts as altered unless its pg_class row looks as VACUUM FULL and CLUSTER leave it. They write that row with the
// third command of their transaction, and store a row count, which ALTER TABLE resets in PostgreSQL 14 and later.
const rewrittenByAlterSQL = `SELECT coalesce(
  (SELECT EXISTS (SELECT FROM pg_class
    WHERE (oid = %[1]d OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = %[1]d)) AND xmin = one.writer)
    FROM (SELECT xmin AS writer FROM %[2]s WHERE %[3]s LIMIT 1) AS one),
  NOT EXISTS (SELECT FROM pg_class WHERE oid = %[1]d AND cmin::text = '2' AND reltuples >= 0))`

func (f *Follower) rewrittenByAlter(
	ctx context.Context, s connection.Server, r *catalog.Relation, l catalog.Leaf, acceptLoginView bool,
) (rewritten bool, err error) {
	table := query.Postgres.QuoteTable(r.Name)
	err = f.pool.WithRows(ctx, acceptLoginView, func(ctx context.Context, conn *pgx.Conn) error {
		condition, err := leafCondition(ctx, conn, l.OID)
		if err != nil {
			return err
		}
		err = conn.QueryRow(ctx, fmt.Sprintf(rewrittenByAlterSQL, l.OID, table, condition), pgx.QueryExecModeExec).Scan(&rewritten)
		return connection.CuredBy(connection.ExplainRead(conn, err), s.Grant("SELECT (tableoid, xmin) ON "+table))
	})
	return rewritten, err
}
