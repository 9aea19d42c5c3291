package subscribe

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/grant"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

var quote = query.Postgres.Quote

// How long DDL waits for a lock. Other sessions may queue behind it. Autovacuum gives way only after a second.
const (
	lockWait           = "5s"
	autovacuumLockWait = "1500ms"
	briefLockWait      = "50ms"
)

// runDDL runs statements in one transaction, which does not wait for a standby.
func runDDL(ctx context.Context, conn *pgx.Conn, wait string, statements []string) error {
	settings := "SET LOCAL lock_timeout = '" + wait + "'; SET LOCAL synchronous_commit = local; "
	return conn.PgConn().Exec(ctx, settings+strings.Join(statements, " ")).Close()
}

// alter runs DDL on a connection of the pool. If a privilege is missing, the error's hint names the given grants.
func (sub *Subscriber) alter(ctx context.Context, statements, grants []string) error {
	return sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return connection.CuredBy(runDDL(ctx, conn, lockWait, statements), grants...)
	})
}

// alterOwn alters or drops an own publication, which an earlier login may have made.
func (sub *Subscriber) alterOwn(ctx context.Context, pubName, statement string) error {
	// Entities may make the same change at once, so each waits its turn.
	return sub.alter(ctx, []string{publication.LockGuard, statement}, []string{sub.ownerStatement(pubName)})
}

func (sub *Subscriber) ownerStatement(pubName string) string {
	return "ALTER PUBLICATION " + pubName + " OWNER TO " + quote(sub.pool.Config.User) + ";"
}

// Enable only checks the tables. They are published when an entity subscribes.
func (sub *Subscriber) Enable(ctx context.Context, tables []model.TableName) error {
	_, _, err := sub.capturable(ctx, tables)
	return err
}

// capturable describes the tables, and fails unless all of them can be published without harm.
func (sub *Subscriber) capturable(ctx context.Context, tables []model.TableName) (connection.Server, []*catalog.Relation, error) {
	s, relations, err := sub.catalog.Inspect(ctx, tables)
	if err != nil {
		return s, nil, err
	}
	return s, relations, checkCapturable(s, tables, relations)
}

func checkCapturable(s connection.Server, tables []model.TableName, relations []*catalog.Relation) error {
	if s.Replica {
		return model.ReadReplicaLag.Issue("the source is a standby").Fatal()
	}
	for i, r := range relations {
		if r == nil {
			return model.NotCapturable.Issue("table %s does not exist", tables[i]).Fatal()
		}
		if obstacle := r.Obstacle(s); obstacle != "" {
			return model.NotCapturable.Issue("%s cannot be followed: %s", r.Name, obstacle).Fatal()
		}
	}
	return nil
}

// publish adds tables to a pipeline's own publication. Concurrent calls share one statement. If that fails, each table is tried
// alone, so that one which is locked or refused holds up no other.
func (sub *Subscriber) publish(ctx context.Context, own *ownObjects, s connection.Server, relations []*catalog.Relation) error {
	var grants []string
	for _, r := range relations {
		grants = lists.AppendNew(grants, grant.Publishing(s, r)...)
	}
	if _, err := own.creating.Do(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, sub.createPublication(ctx, s, own.name, grants)
	}); err != nil {
		return err
	}
	_, err := own.adding.Do(ctx, relations, func(ctx context.Context, all [][]*catalog.Relation) ([]struct{}, error) {
		return make([]struct{}, len(all)), sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return addTables(ctx, conn, own.name, slices.Concat(all...), briefLockWait)
		})
	})
	if err == nil {
		return nil
	}
	alone := func(wait string) func(context.Context, *pgx.Conn) error {
		return func(ctx context.Context, conn *pgx.Conn) error {
			err = addTables(ctx, conn, own.name, relations, wait)
			if connection.SQLState(err) != connection.InsufficientPrivilege {
				return err
			}
			return connection.CuredBy(err, append(grants, sub.takeOwnership(ctx, conn, own.name)...)...)
		}
	}
	if failure := sub.pool.With(ctx, alone(briefLockWait)); failure == nil || connection.SQLState(err) == connection.InsufficientPrivilege {
		return failure
	}
	if err := sub.lockWaits.Acquire(ctx, 1); err != nil {
		return err
	}
	defer sub.lockWaits.Release(1)
	return sub.pool.Apart(ctx, alone(lockWait))
}

// takeOwnership gives the statement that hands a publication to the login, if an earlier login has made it.
func (sub *Subscriber) takeOwnership(ctx context.Context, conn *pgx.Conn, pubName string) []string {
	var owned bool
	err := conn.QueryRow(ctx, "SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = $1", pubName).Scan(&owned)
	if err != nil || owned {
		return nil
	}
	return []string{sub.ownerStatement(pubName)}
}

func (sub *Subscriber) createPublication(ctx context.Context, s connection.Server, pubName string, grants []string) error {
	var whole bool
	err := sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT "+publication.IsWhole(pubName)).Scan(&whole)
	})
	if err != nil || whole {
		return err
	}
	return sub.alterGuarded(ctx, []string{publication.CreateEmpty(s, pubName)}, grants)
}

// membersSQL says, for those of some tables that a publication has, whether it sends all of their rows and columns.
const membersSQL = `SELECT prrelid, to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL
FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid WHERE pubname = $1 AND prrelid = ANY ($2)`

// addTables adds those of the tables that a publication lacks, or has with a filter that somebody has put on them.
func addTables(ctx context.Context, conn *pgx.Conn, pubName string, relations []*catalog.Relation, wait string) error {
	missing := map[uint32]model.TableName{}
	for _, r := range relations {
		missing[r.OID] = r.Name
	}
	statements := []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED;", publication.SkipGuard}
	var oid uint32
	var whole bool
	rows, _ := conn.Query(ctx, membersSQL, pubName, slices.Collect(maps.Keys(missing)))
	_, err := pgx.ForEachRow(rows, []any{&oid, &whole}, func() error {
		if whole {
			delete(missing, oid)
		} else {
			statements = append(statements, publication.DropTables(pubName, missing[oid]))
		}
		return nil
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	add := publication.AddTables(pubName, slices.Collect(maps.Values(missing))...)
	return runDDL(ctx, conn, wait, append(statements, add, publication.GuardIfInDoubt(slices.Collect(maps.Keys(missing)))))
}
