package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/changelog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// tableVersions tells when a table's definition or its capture has changed.
type tableVersions struct {
	db       connection.DB
	catalog  *catalog.Catalog
	follower *changelog.Follower
	versions source.Versions
	// lockedVersions lists the tables that were locked when the versions were last read.
	lockedVersions atomic.Pointer[[]model.TableName]
}

// Version implements source.Catalog.
func (t *tableVersions) Version(ctx context.Context, tables []model.TableName) (version string, err error) {
	err = connection.AwaitUnlocked(ctx, tables, func() (locked []model.TableName, err error) {
		version, err = t.versions.Of(ctx, tables, t.readVersions)
		if last := t.lockedVersions.Load(); last != nil {
			locked = *last
		}
		return locked, err
	})
	return version, err
}

// Refresh implements source.Catalog.
func (t *tableVersions) Refresh(tables ...model.TableName) { t.versions.Refresh(tables...) }

func (t *tableVersions) readVersions(ctx context.Context, tables []model.TableName) (map[model.TableName]string, error) {
	versions, locked, err := t.catalog.ReadModified(ctx, tables)
	if err != nil {
		return nil, err
	}
	captures, err := t.readCaptures(ctx, tables)
	if err != nil {
		return nil, err
	}
	for table, ids := range captures.IDs {
		versions[table] += ids
	}
	// Version waits until its tables are unlocked. In case a locked table gets past that, it is given a version that it has never had.
	locked = slices.Concat(locked, captures.Locked)
	for _, table := range locked {
		versions[table] = fmt.Sprint("locked at ", time.Now().UnixNano())
	}
	if last := t.lockedVersions.Load(); last != nil { // What is known of the tables that were not read still holds.
		reread := func(table model.TableName) bool { return slices.Contains(tables, table) }
		locked = append(locked, slices.DeleteFunc(slices.Clone(*last), reread)...)
	}
	t.lockedVersions.Store(&locked)
	return versions, nil
}

// readCaptures gives the captures of the tables, or none where they do not matter.
func (t *tableVersions) readCaptures(ctx context.Context, tables []model.TableName) (changelog.Captures, error) {
	// A read-only database serves only snapshots.
	if readOnly, err := t.db.IsReadOnly(ctx); err != nil || readOnly {
		return changelog.Captures{}, err
	}
	// A login that only takes snapshots may lack the right to see captures, and does not need it.
	captures, err := t.follower.Captures(ctx, tables)
	if connection.RefusedWith(err, tsql.Forbidden) {
		return changelog.Captures{}, nil
	}
	return captures, err
}
