package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// A Guard says which parts of publication.Guard the database has.
type Guard struct {
	Trigger, Function bool
	// Installable is set if the login would install the guard along with a publication of its own.
	Installable bool
	// Automatic is set if Rootstream has installed it, and not a DBA.
	Automatic bool
}

// Guard looks for the guard.
func (c *Catalog) Guard(ctx context.Context) (g Guard, err error) {
	const statement = "SELECT " + publication.HasGuardTrigger + ", " + publication.HasGuardFunction + ", " +
		publication.NeedsAutomaticGuard + ", " + publication.HasAutomaticGuard
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, statement).Scan(&g.Trigger, &g.Function, &g.Installable, &g.Automatic)
	})
	return g, err
}

// A published table's updates and deletes fail once it has no replica identity, and the default identity goes with the primary key.
// The guard's event trigger prevents that. Without the trigger, REPLICA IDENTITY FULL does, since it depends on no key. A table that
// has neither is not published.

// installsGuard reports whether the login installs the trigger as it publishes the table.
func (c *Catalog) installsGuard(r *Relation) bool {
	return c.mayPublish && r.GuardInstallable && !r.IsPublished()
}

func (c *Catalog) lacksGuard(r *Relation) bool {
	return !r.isView() && !r.Guarded && !c.installsGuard(r)
}

// whyFullIsUnsafe says why REPLICA IDENTITY FULL cannot take the trigger's place. It is empty if it can.
func (c *Catalog) whyFullIsUnsafe(s connection.Server, r *Relation) string {
	passesOnIdentity := func(x Index) bool { return x.Primary && !x.Deferrable }
	switch {
	case s.Version >= 180000:
		return "from PostgreSQL 18 on they would then fail once it gets a virtual generated column"
	case len(r.Narrow) > 0:
		return "publication " + r.Narrow[0] + " leaves out some of its columns"
	case r.IsPartitioned() && !slices.ContainsFunc(r.Indexes, passesOnIdentity):
		return "a new partition would have no identity at all"
	case r.IsPartitioned() && !c.MaySetIdentity(s, r):
		return "a new partition would not have it, and Rootstream may not set it"
	}
	return ""
}

// KeepsFull reports whether Rootstream gives the table and its new partitions REPLICA IDENTITY FULL, in place of the trigger.
func (c *Catalog) KeepsFull(s connection.Server, r *Relation) bool {
	return c.lacksGuard(r) && c.MaySetIdentity(s, r) && c.whyFullIsUnsafe(s, r) == ""
}

// Unguarded returns a warning if an ordinary change of the table would fail its updates and deletes while it is published.
func (c *Catalog) Unguarded(s connection.Server, r *Relation) *model.Issue {
	const exposed = "the database has no enabled event trigger %s, so the updates and deletes of %s fail " +
		"if it loses its replica identity while it is published"
	if !c.lacksGuard(r) {
		return r.looseIndexWarning()
	}
	if reason := c.whyFullIsUnsafe(s, r); reason != "" {
		const incurable = exposed + ". REPLICA IDENTITY FULL is no cure, since %s"
		return new(model.PublicationUnguarded.Issue(incurable, publication.Guard, r.Name, reason))
	}
	if len(r.FullIdentityChanges()) == 0 {
		return nil
	}
	return new(model.PublicationUnguarded.Issue(exposed, publication.Guard, r.Name).
		WithHint("Have the script of `rootstream plan --sql` run. A superuser's run adds the trigger, " +
			"and that of the table's owner sets REPLICA IDENTITY FULL."))
}

// GuardStatements returns a DBA's statements that keep the table's writes working. They install the trigger if the DBA may, and
// otherwise set REPLICA IDENTITY FULL, unless Rootstream does that itself.
func (c *Catalog) GuardStatements(s connection.Server, r *Relation) []string {
	statements := r.looseIndexCures()
	if !c.lacksGuard(r) {
		return statements
	}
	statements = append(statements, publication.InstallGuard())
	if full := r.FullIdentityStatements(); len(full) > 0 && c.whyFullIsUnsafe(s, r) == "" && !c.KeepsFull(s, r) {
		statements = append(statements, publication.UnlessGuarded(full...))
	}
	return statements
}

// PublishStatement returns a DBA's statement that publishes the table. It follows the GuardStatements, and does nothing if they
// have left the table's writes at risk.
func (c *Catalog) PublishStatement(s connection.Server, r *Relation) string {
	create := publication.CreateOnce(s, r.Name)
	if c.lacksGuard(r) && c.whyFullIsUnsafe(s, r) != "" {
		return publication.IfGuarded(create)
	}
	return create
}

// describeGuard adds to a table's capture what keeps its writes working, or that nothing does.
func (c *Catalog) describeGuard(s connection.Server, r *Relation, capture *query.Capture) {
	if c.installsGuard(r) {
		// The message names no table, so that it is given once for all of them.
		capture.Warnings = append(capture.Warnings, model.InstallsEventTrigger.Issue("Rootstream installs the schema and event trigger %s, "+
			"which keeps the updates and deletes of a published table working if it loses its key", publication.Guard))
	}
	identity := capture.ReplicaIdentity
	identity.KeptFull = c.KeepsFull(s, r)
	for pubName := range r.Publications {
		identity.Published = identity.Published || strings.HasPrefix(pubName, publication.Prefix)
	}
	// A table that cannot be followed yet is refused already, and the script that publishes it also sets FULL where that is a cure.
	awaitsScript := !capture.Enabled && c.whyFullIsUnsafe(s, r) == ""
	if identity.KeptFull || !awaitsScript {
		identity.Unguarded = c.Unguarded(s, r)
	}
}
