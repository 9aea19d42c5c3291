package subscribe

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// ownPublications names the pipeline's own publication, and the one that the entity has until it has been taken over.
func ownPublications(subscription source.Subscription) []string {
	return []string{publication.OwnName(subscription.ReaderID), publication.OwnName(subscription.EntityID)}
}

// failingPublication reports whether publishing a table fails the application's writes. It names the own publication that has the
// table, or the pipeline's if a DBA has published it.
func failingPublication(subscription source.Subscription, r *catalog.Relation) (own string, fails bool) {
	names := ownPublications(subscription)
	for _, name := range names {
		if r.Publications[name] != "" && r.WriteFailure(name) != "" {
			return name, true
		}
	}
	return names[0], r.WriteFailure(names[0]) != ""
}

// WithdrawTable does nothing unless publishing a table fails its writes. It then alters the pipeline's publication so that they work.
// That is a gap for all entities of the table, but the application's writes matter more. On success it returns the fatal error that
// stops the entity. A DBA's publication is left to the guard. If that makes the writes work, the error is transient.
func (sub *Subscriber) WithdrawTable(ctx context.Context, subscription source.Subscription, r *catalog.Relation) error {
	own, fails := failingPublication(subscription, r)
	if !fails {
		return nil
	}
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
	if r.Publications[own] == "" {
		return issue.Fatal()
	}
	for _, name := range ownPublications(subscription) {
		if r.Publications[name] == "" {
			continue
		}
		// Another entity of the table may have been quicker.
		drop := publication.Unless(publication.LacksTable(name, r.OID), publication.DropTables(name, r.Name))
		if err := sub.alterOwn(ctx, name, drop); err != nil {
			return err
		}
	}
	issue.Message += "; Rootstream has taken it out of its publication"
	issue.Hint = strings.TrimSuffix(issue.Hint, ".") + " with --snapshot."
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

// publishedSQL lists the tables of some own publications, and those for which the guard has to be called.
const publishedSQL = `SELECT DISTINCT n.nspname AS schema, c.relname AS name FROM pg_publication p
JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE p.pubname::text = ANY ($1::text[])
  OR starts_with(p.pubname, '` + publication.Prefix + `') AND ` + publication.HasGuardFunction + ` AND NOT ` + publication.HasGuardTrigger

// Withdraw implements source.Withdrawer.
func (sub *Subscriber) Withdraw(ctx context.Context, subscription source.Subscription) (issues []model.Issue, err error) {
	tables, err := sub.publishedFor(ctx, subscription)
	for _, table := range tables {
		if table == nil {
			continue
		}
		own, fails := failingPublication(subscription, table.Relation)
		if !fails {
			continue
		}
		if table.Publications[own] == "" {
			if _, failure := sub.callGuard(ctx, table.Relation); failure != nil {
				err = failure
			}
			continue
		}
		outcome := sub.WithdrawTable(ctx, subscription, table.Relation)
		if model.HasCode(outcome, model.SourceWithoutBeforeImages) || model.HasCode(outcome, model.RebuildRequired) {
			issues = append(issues, model.IssueOf(outcome, model.SourceWithoutBeforeImages))
		} else {
			err = outcome
		}
	}
	return issues, err
}

// publishedFor describes the tables of a subscription. A table that has been renamed is still published, so if one is missing, the
// result has all that are published.
func (sub *Subscriber) publishedFor(ctx context.Context, subscription source.Subscription) ([]*catalog.Description, error) {
	tables, err := sub.catalog.Refreshed(ctx, catalog.TableNames(subscription))
	if err != nil || !slices.Contains(tables, nil) {
		return tables, err
	}
	var names []model.TableName
	err = sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, publishedSQL, ownPublications(subscription))
		names, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[model.TableName])
		return err
	})
	if err != nil {
		return nil, err
	}
	return sub.catalog.Refreshed(ctx, names)
}
