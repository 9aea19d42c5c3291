package catalog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
)

func (c *Catalog) Version(ctx context.Context, tables []model.TableName) (string, error) {
	seen, err := c.Refreshed(ctx, tables)
	return version(seen, func(d *Description) string { return d.shape }), err
}

// Refreshed is like Recent, but its descriptions show all that was committed before the last Refresh.
func (c *Catalog) Refreshed(ctx context.Context, tables []model.TableName) ([]*Description, error) {
	var refreshed time.Time
	if at := c.refreshed.Load(); at != nil {
		refreshed = *at
	}
	return c.recent(ctx, tables, refreshed)
}

// CaptureVersion changes whenever something happens that could make the stream leave out changes of the tables.
func (c *Catalog) CaptureVersion(ctx context.Context, tables []model.TableName) (string, error) {
	seen, err := c.Recent(ctx, tables)
	return version(seen, func(d *Description) string { return d.capture }), err
}

// Refresh has each table looked at again when its version is next asked for.
func (c *Catalog) Refresh(...model.TableName) { c.refreshed.Store(new(time.Now())) }

func version(tables []*Description, pick func(*Description) string) string {
	var all strings.Builder
	for _, table := range tables {
		if table != nil {
			all.WriteString(pick(table))
		}
		all.WriteByte('/')
	}
	return all.String()
}

func hash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// A Description is a cached Relation with two hashes: shape changes with the table's shape, and capture changes with its capture.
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
	return &Description{r, hash(shape), hash(captureShape(s, r))}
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
