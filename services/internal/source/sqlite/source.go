// Package sqlite reads a SQLite file that other programs write.
//
// Package changelog follows its changes. The other packages below it do no I/O: sqltext takes SQL apart, schema holds the
// definitions of tables, and trigger writes the triggers.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/changelog"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

type database struct {
	*sqlread.Reader
	*changelog.Follower
	path string
	// readers are read-only. The one writer runs our own statements and no user's.
	readers, writer *sql.DB
	versions        source.Versions
}

// Open is the source.Opener of SQLite. The URL is the path of the file.
func Open(settings model.Source) (source.Source, error) {
	path, err := filepath.Abs(settings.URL)
	noFile := settings.URL == "" || settings.URL == ":memory:"
	isURI := strings.HasPrefix(settings.URL, "file:") || strings.Contains(settings.URL, "://")
	if err != nil || noFile || isURI || strings.ContainsRune(path, 0) {
		return nil, model.ConnectionInvalid.Issue("the url of a SQLite source is the path of its file").
			WithHint("Give a plain path, such as /var/lib/shop/shop.db.").Fatal()
	}
	d := &database{
		path:    path,
		readers: sql.OpenDB(dialer{path: path, readOnly: true}),
		writer:  sql.OpenDB(dialer{path: path}),
	}
	d.Reader = sqlread.New(dialect{query.SQLite}, d)
	d.Follower = changelog.New(followedFile{d})
	limitConnections(d.writer, 1)
	d.SetLimits(settings.Limits)
	return d, nil
}

func (d *database) Ping(ctx context.Context) error {
	return d.read(ctx, func(*session) error { return nil })
}

func (d *database) SetLimits(limits model.Limits) {
	limits = limits.WithDefaults()
	limitConnections(d.readers, limits.MaxConnections)
	d.SetInterval(limits.PollInterval)
}

// limitConnections bounds a pool, which keeps no idle connection. See usage.go for why.
func limitConnections(pool *sql.DB, connections int) {
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(0)
}

func (d *database) Close() error {
	d.Follower.Close()
	return errors.Join(d.readers.Close(), d.writer.Close())
}
