package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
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
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		g, err = readGuard(ctx, conn)
		return err
	})
	return g, err
}

func readGuard(ctx context.Context, conn *pgx.Conn) (g Guard, err error) {
	const statement = "SELECT " + publication.HasGuardTrigger + ", " + publication.HasGuardFunction + ", " +
		publication.NeedsAutomaticGuard + ", " + publication.HasAutomaticGuard
	err = conn.QueryRow(ctx, statement).Scan(&g.Trigger, &g.Function, &g.Installable, &g.Automatic)
	return g, err
}

// addTo has the guard installed before a DBA publishes the table, and warns of a table that is published without it, or
// would be.
func (g Guard) addTo(capture *query.Capture, r *Relation, mayPublish bool) {
	// The message names no table, so that it is given once for all of them.
	const exposed = "the database has no enabled event trigger %s, so if a published table loses its replica identity, " +
		"its updates and deletes fail %s"
	switch {
	case g.Trigger:
	case len(capture.Enable) > 0:
		capture.Enable = append([]string{publication.InstallGuard()}, capture.Enable...)
	case r.IsPublished() && !g.Function:
		capture.Warnings = append(capture.Warnings, model.PublicationUnguarded.Issue(exposed, publication.Guard, "until that is mended"))
	case r.IsPublished(), mayPublish && !g.Installable:
		capture.Warnings = append(capture.Warnings, model.PublicationUnguarded.Issue(exposed, publication.Guard, "until Rootstream notices"))
	}
}
