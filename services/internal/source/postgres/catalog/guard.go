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
	err = conn.QueryRow(ctx, "SELECT "+publication.HasGuardTrigger+", "+publication.HasGuardFunction).Scan(&g.Trigger, &g.Function)
	return g, err
}

// addTo has the guard installed before a DBA publishes the table, and warns of a table that is published without it.
func (g Guard) addTo(capture *query.Capture, r *Relation) {
	const exposed = "%s is published without the event trigger %s, so if it loses its replica identity, its updates and deletes fail %s"
	switch {
	case g.Trigger:
	case len(capture.Enable) > 0:
		capture.Enable = append([]string{publication.InstallGuard()}, capture.Enable...)
	case r.IsPublished() && g.Function:
		capture.Warnings = append(capture.Warnings,
			model.PublicationUnguarded.Issue(exposed, r.Name, publication.Guard, "for the seconds until Rootstream notices"))
	case r.IsPublished():
		capture.Warnings = append(capture.Warnings, model.PublicationUnguarded.Issue(exposed, r.Name, publication.Guard, "until that is mended"))
	}
}
