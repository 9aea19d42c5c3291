package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

func (c *Catalog) Version(ctx context.Context, tables []model.TableName) (string, error) {
	return c.versions.Of(ctx, tables, c.shapes(func(s *Description) string { return s.shape }))
}

// CaptureVersion changes whenever something happens that could make the stream leave out changes of the tables.
func (c *Catalog) CaptureVersion(ctx context.Context, tables []model.TableName) (string, error) {
	return c.captures.Of(ctx, tables, c.shapes(func(s *Description) string { return s.capture }))
}

func (c *Catalog) Refresh() { c.versions.Refresh() }

func (c *Catalog) shapes(pick func(*Description) string) source.ShapeReader {
	return func(ctx context.Context, names []model.TableName) (map[model.TableName]string, error) {
		_, seen, err := c.InspectCached(ctx, names)
		shapes := make(map[model.TableName]string, len(seen))
		for i, s := range seen {
			if s != nil {
				shapes[names[i]] = pick(s)
			}
		}
		return shapes, err
	}
}

// A Description is a cached Relation with two texts: shape changes with the table's shape, and capture changes with its capture.
type Description struct {
	*Relation
	shape, capture string
}

func (c *Catalog) newDescription(s connection.Server, r *Relation) *Description {
	if r == nil {
		return nil
	}
	shape := fmt.Sprint(r.marks(), r.Rule, r.Columns, r.Indexes, r.RowSecurity, c.captureOf(s, r), c.KeepsFull(s, r))
	for _, column := range r.Columns {
		shape += fmt.Sprint(r.logsOld(column.Name))
	}
	return &Description{r, shape, captureShape(s, r)}
}

// InspectCached is Inspect for callers that poll. Only a commit can change the catalog, so a table is
// described again only after a commit. Callers share the descriptions.
func (c *Catalog) InspectCached(ctx context.Context, names []model.TableName) (s connection.Server, seen []*Description, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// The server is read first, so that no description is older than the state that it is kept under.
		var flushed pglogrepl.LSN
		asked := time.Now()
		if s, flushed, err = connection.ReadServerAndWAL(ctx, conn); err != nil {
			return err
		}
		c.noteWALEnd(flushed, asked)
		seen = c.cache.at(s, names)
		if seen != nil {
			return nil
		}
		relations, err := readRelations(ctx, conn, names)
		if err != nil {
			return err
		}
		for _, r := range relations {
			seen = append(seen, c.newDescription(s, r))
		}
		c.cache.keep(s, names, seen)
		return nil
	})
	return s, seen, err
}

// descriptionCache holds the descriptions that were made while the server was in one state.
type descriptionCache struct {
	mu     sync.Mutex
	server connection.Server
	tables map[model.TableName]*Description
}

// at returns the cached descriptions, or nil unless all the tables were described while the server was in state s.
func (k *descriptionCache) at(s connection.Server, names []model.TableName) []*Description {
	k.mu.Lock()
	defer k.mu.Unlock()
	missing := func(name model.TableName) bool {
		_, seen := k.tables[name]
		return !seen
	}
	if k.server != s || slices.ContainsFunc(names, missing) {
		return nil
	}
	seen := make([]*Description, len(names))
	for i, name := range names {
		seen[i] = k.tables[name]
	}
	return seen
}

func (k *descriptionCache) keep(s connection.Server, names []model.TableName, seen []*Description) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.server != s {
		k.server = s
		k.tables = map[model.TableName]*Description{}
	}
	for i, name := range names {
		k.tables[name] = seen[i]
	}
}

// captureShape returns a text that changes with anything that a log's audit checks.
func captureShape(s connection.Server, r *Relation) string {
	var shape strings.Builder
	_, _ = fmt.Fprint(&shape, s.SynchronousStandbys, r.OID, r.Publications, r.Obstacle(s), r.Narrow, r.generatedInIdentity())
	for _, l := range r.Leaves {
		_, _ = fmt.Fprint(&shape, " ", l.OID, l.Attachment, l.Version, l.Setting, l.Identity, l.Alterable)
		if r.IsPartitioned() {
			_, _ = fmt.Fprint(&shape, " ", l.File)
		}
	}
	if r.IsPartitioned() {
		_, _ = fmt.Fprint(&shape, r.ColumnDigests())
	}
	return shape.String()
}
