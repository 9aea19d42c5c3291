package subscribe

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// DropOwn drops the slot and the publication of a name, and then the guard if nothing needs it.
func (sub *Subscriber) DropOwn(ctx context.Context, name string) error {
	if err := sub.slots.Drop(ctx, name); err != nil {
		return err
	}
	if err := sub.DropUnneeded(ctx, nil, []string{name}); err != nil {
		return err
	}
	return sub.removeUnusedGuard(ctx)
}

const existingSQL = `SELECT ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE slot_name::text = ANY ($1::text[])),
  ARRAY(SELECT pubname::text FROM pg_publication WHERE pubname::text = ANY ($2::text[]))`

// DropUnneeded drops those of some slots and own publications that exist. It costs one statement if none does.
func (sub *Subscriber) DropUnneeded(ctx context.Context, slots, publications []string) error {
	err := sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, existingSQL, slots, publications).Scan(&slots, &publications)
	})
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range slots {
		failures = append(failures, sub.slots.Drop(ctx, name))
	}
	for _, name := range publications {
		failures = append(failures, sub.alterOwn(ctx, name, publication.SkipGuard+publication.DropStatement(name)))
	}
	if len(publications) > 0 {
		failures = append(failures, sub.removeUnusedGuard(ctx))
	}
	return errors.Join(failures...)
}

const unneededSQL = `SELECT n.nspname AS schema, c.relname AS name FROM pg_publication p
JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE p.pubname = $1 AND r.prrelid NOT IN (SELECT unnest($2::oid[]))`

// KeepPublished drops all but the given tables from an own publication. A table that is locked stays, and the error is transient.
func (sub *Subscriber) KeepPublished(ctx context.Context, pubName string, needed []uint32) error {
	var unneeded []model.TableName
	drop := func(wait string, tables []model.TableName) func(context.Context, *pgx.Conn) error {
		return func(ctx context.Context, conn *pgx.Conn) error {
			statements := []string{publication.SkipGuard, publication.DropTables(pubName, tables...)}
			return connection.CuredBy(runDDL(ctx, conn, wait, statements), sub.ownerStatement(pubName))
		}
	}
	err := sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, unneededSQL, pubName, needed)
		unneeded, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[model.TableName])
		return err
	})
	if err != nil || len(unneeded) == 0 || sub.pool.With(ctx, drop(briefLockWait, unneeded)) == nil {
		return err
	}
	locked := slices.DeleteFunc(unneeded, func(table model.TableName) bool {
		return sub.pool.With(ctx, drop(briefLockWait, []model.TableName{table})) == nil
	})
	if len(locked) == 0 {
		return nil
	}
	return sub.pool.Apart(ctx, drop(autovacuumLockWait, locked))
}
