// Package grant writes the script that gives a PostgreSQL login what a pipeline needs.
package grant

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

// A Script writes what a DBA has to run for a pipeline.
type Script struct {
	catalog *catalog.Catalog
	// mayPublish is the user's consent to publications of our own.
	mayPublish bool
}

// New makes a script for the tables of a catalog.
func New(tables *catalog.Catalog, mayPublish bool) *Script {
	return &Script{catalog: tables, mayPublish: mayPublish}
}

// Grants leaves out functions, which everybody may call unless that was revoked.
func (g *Script) Grants(ctx context.Context, needs source.Needs) ([]string, error) {
	read, tracked := needs.Read, needs.Tracked
	s, relations, err := g.catalog.Inspect(ctx, slices.Concat(read, tracked))
	if err != nil {
		return nil, err
	}
	var grants []string
	for i, r := range relations {
		if r == nil {
			continue
		}
		grants = lists.AppendNew(grants, grantUsage(s, r), grantSelect(s, r, needs.Columns[r.Name], slices.Contains(tracked, r.Name)))
		if i < len(read) {
			continue
		}
		cured := slices.Contains(needs.OldValues, r.Name)
		if cured {
			grants = lists.AppendNew(grants, logOldValues(r)...)
		}
		grants = lists.AppendNew(grants, g.catalog.GuardStatements(s, r)...)
		switch {
		case r.IsPublished():
		case g.mayPublish:
			grants = lists.AppendNew(grants, Publishing(s, r)...)
		case publishableLater(r, s, cured):
			grants = lists.AppendNew(grants, g.catalog.PublishStatement(s, r))
		}
	}
	if len(tracked) > 0 {
		grants = append(grants, s.GrantReplication())
	}
	return grants, nil
}

func grantUsage(s connection.Server, r *catalog.Relation) string {
	return s.Grant("USAGE ON SCHEMA " + quote(r.Name.Schema))
}

// Publishing lets the login publish a table, which only its owner can.
func Publishing(s connection.Server, r *catalog.Relation) []string {
	grants := []string{grantUsage(s, r), s.Grant("CREATE ON DATABASE " + quote(s.Database))}
	if !r.Owned {
		grants = append(grants, s.Grant(quote(r.Owner)))
	}
	return grants
}
