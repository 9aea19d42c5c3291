// Package postgres reads PostgreSQL 13 or later, and follows it by logical
// replication with pgoutput. A pipeline's entities share one replication slot.
//
// This package only puts the parts together, and has the tests that need a server. Each part uses only those above it:
//
//   - connection: the pool, the server's settings and snapshots, and what its errors mean
//   - datatype: types, and the JSON of their values
//   - publication: the names of publications and slots, and the statements that make publications
//   - catalog: tables, views and functions, and whether a table can be published
//   - read: reading rows and keys
//   - grant: the script for a DBA
//   - position: what is stored of an entity's progress
//   - slot: reading, creating and dropping replication slots
//   - subscribe: making, checking and removing a pipeline's slot and publication
//   - stream: the replication protocol, decoded once into the commits of each entity
//   - changelog: windows of visible commits, noticing gaps, and taking over the slots that entities had to themselves
package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/changelog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/grant"
	"github.com/rootstream/rootstream/services/internal/source/postgres/read"
	"github.com/rootstream/rootstream/services/internal/source/postgres/slot"
	"github.com/rootstream/rootstream/services/internal/source/postgres/subscribe"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// database puts the connector's parts together as a source.Source.
type database struct {
	pool *connection.Pool
	*catalog.Catalog
	*read.Reader
	*grant.Script
	*subscribe.Subscriber
	*changelog.Follower
}

// Open is the source.Opener of PostgreSQL.
func Open(settings model.Source) (source.Source, error) {
	pool, err := connection.NewPool(settings.URL)
	if err != nil {
		return nil, err
	}
	types := &datatype.Cache{}
	tables := catalog.New(pool, types, settings.EnableCapture)
	slots := slot.New(pool)
	subscriptions := subscribe.New(pool, tables, slots, settings.EnableCapture)
	d := &database{
		pool:       pool,
		Catalog:    tables,
		Reader:     read.New(pool, types),
		Script:     grant.New(tables, settings.EnableCapture),
		Subscriber: subscriptions,
		Follower:   changelog.New(pool, tables, types, slots, subscriptions),
	}
	d.SetLimits(settings.Limits)
	return d, nil
}

func (d *database) Ping(ctx context.Context) error {
	return d.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		s, err := connection.ReadServer(ctx, conn)
		if err == nil && s.Version < 130000 {
			return model.UnsupportedByConnector.Issue("the source is older than PostgreSQL 13").WithHint("Upgrade the server.").Fatal()
		}
		return err
	})
}

func (d *database) SetLimits(limits model.Limits) {
	limits = limits.WithDefaults()
	sqlread.SetConnectionLimit(d.pool.DB, limits.MaxConnections)
	d.SetPollInterval(limits.PollInterval)
}

func (d *database) Close() error { return d.pool.DB.Close() }
