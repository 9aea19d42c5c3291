package subscribe

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

var quote = query.Postgres.Quote

// alter runs DDL in one transaction. It waits only briefly for a lock, since other sessions may queue behind it, and it
// does not wait for a standby. If a privilege is missing, the error's hint names the given grants.
func (sub *Subscriber) alter(ctx context.Context, statements, grants []string) error {
	return sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		const settings = "SET LOCAL lock_timeout = '5s'; SET LOCAL synchronous_commit = local; "
		return connection.CuredBy(conn.PgConn().Exec(ctx, settings+strings.Join(statements, " ")).Close(), grants...)
	})
}

// alterOwn alters or drops an entity's own publication, which an earlier login may have made.
func (sub *Subscriber) alterOwn(ctx context.Context, pubName, statement string) error {
	takeOver := "ALTER PUBLICATION " + pubName + " OWNER TO " + quote(sub.pool.Config.User) + ";"
	return sub.alter(ctx, []string{statement}, []string{takeOver})
}

// Enable only checks the tables. Each entity publishes them when it subscribes, and drops its publication when it unsubscribes.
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
	if s.Replica {
		return s, nil, model.ReadReplicaLag.Issue("the source is a standby").Fatal()
	}
	for i, r := range relations {
		if r == nil {
			return s, nil, model.NotCapturable.Issue("table %s does not exist", tables[i]).Fatal()
		}
		if obstacle := r.Obstacle(s); obstacle != "" {
			return s, nil, model.NotCapturable.Issue("%s cannot be followed: %s", r.Name, obstacle).Fatal()
		}
	}
	return s, relations, nil
}

// WithdrawTable alters the entity's publication so that it no longer fails writes to a table.
// That causes a gap, but the application's writes matter more. On success it returns the fatal error that stops the entity.
// A DBA's publication is left to the guard. If that makes the writes work, the error is transient.
func (sub *Subscriber) WithdrawTable(ctx context.Context, own string, r *catalog.Relation) error {
	if mended, err := sub.callGuard(ctx, r); err != nil {
		return err
	} else if mended {
		return model.SourceShapeChanged.Issue("%s; %s has made its writes work again", r.BlocksWrites(), publication.Guard).Transient()
	}
	if r.BlocksWrites() == "" {
		if err := sub.alterOwn(ctx, own, publication.SendGeneratedStatement(own)); err != nil {
			return err
		}
		return model.RebuildRequired.Issue("%s; Rootstream has altered the publication", r.UnsentIdentity(own)).Fatal()
	}
	issue := model.SourceWithoutBeforeImages.Issue("%s, so its updates and deletes fail while it is published", r.BlocksWrites()).
		WithHint("%s Then start the entity.", r.WriteFailureHint(own))
	if r.Publications[own] != "" {
		if err := sub.alterOwn(ctx, own, "ALTER PUBLICATION "+own+" DROP TABLE ONLY "+query.Postgres.QuoteTable(r.Name)); err != nil {
			return err
		}
		issue.Message += "; Rootstream has taken it out of its publication"
		issue.Hint = strings.TrimSuffix(issue.Hint, ".") + " with --snapshot."
	}
	return issue.Fatal()
}

// callGuard runs the guard for a table whose writes fail under a DBA's publication, and reports whether they now work.
func (sub *Subscriber) callGuard(ctx context.Context, r *catalog.Relation) (mended bool, err error) {
	if !r.IsPublished() || r.BlocksWrites() == "" {
		return false, nil
	}
	if guard, err := sub.catalog.Guard(ctx); err != nil || !guard.Function {
		return false, err
	}
	if err := sub.alter(ctx, []string{publication.CallGuard}, nil); err != nil {
		return false, err
	}
	_, now, err := sub.catalog.Inspect(ctx, []model.TableName{r.Name})
	return err == nil && (now[0] == nil || !now[0].IsPublished() || now[0].BlocksWrites() == ""), err
}

// publishedSQL lists the tables of an entity's own publication, and those for which the guard has to be called.
const publishedSQL = `SELECT DISTINCT n.nspname AS schema, c.relname AS name FROM pg_publication p
JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE p.pubname = $1
  OR starts_with(p.pubname, '` + publication.Prefix + `') AND ` + publication.HasGuardFunction + ` AND NOT ` + publication.HasGuardTrigger

// Withdraw implements source.Withdrawer. It takes the tables from the entity's own publication, which still lists a renamed table.
func (sub *Subscriber) Withdraw(ctx context.Context, entityID string) (issues []model.Issue, err error) {
	own := publication.EntityName(entityID)
	var names []model.TableName
	err = sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, publishedSQL, own)
		names, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[model.TableName])
		return err
	})
	if err != nil || len(names) == 0 {
		return nil, err
	}
	_, tables, err := sub.catalog.InspectCached(ctx, names)
	for _, table := range tables {
		if table == nil || table.WriteFailure(own) == "" {
			continue
		}
		if table.Publications[own] == "" {
			if _, failure := sub.callGuard(ctx, table.Relation); failure != nil {
				err = failure
			}
			continue
		}
		outcome := sub.WithdrawTable(ctx, own, table.Relation)
		if model.HasCode(outcome, model.SourceWithoutBeforeImages) || model.HasCode(outcome, model.RebuildRequired) {
			issues = append(issues, model.IssueOf(outcome, model.SourceWithoutBeforeImages))
		} else {
			err = outcome
		}
	}
	return issues, err
}
