// Package changelog is the source.Log of PostgreSQL. It hands on the stream's commits once readers can
// see them, and watches the catalog for changes that the stream leaves out.
package changelog

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/stream"
	"github.com/rootstream/rootstream/services/internal/source/postgres/subscribe"
)

// A Follower opens the entities' logs.
type Follower struct {
	pool         *connection.Pool
	catalog      *catalog.Catalog
	types        *datatype.Cache
	subscriber   *subscribe.Subscriber
	pollInterval atomic.Int64
}

// New makes a follower, which needs SetPollInterval before it opens a log.
func New(pool *connection.Pool, tables *catalog.Catalog, types *datatype.Cache, subscriptions *subscribe.Subscriber) *Follower {
	return &Follower{pool: pool, catalog: tables, types: types, subscriber: subscriptions}
}

// SetPollInterval says how long Next waits for a commit. It also applies to the logs that are open.
func (f *Follower) SetPollInterval(interval time.Duration) { f.pollInterval.Store(int64(interval)) }

func (f *Follower) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	at, err := position.Parse(after)
	if err != nil {
		return nil, err
	}
	if at.Last.End == 0 {
		at.Last.End = at.LSN
	}
	found, err := f.audit(ctx, subscription, at)
	if err != nil {
		return nil, err
	}
	f.subscriber.KeepGuard(ctx, subscription.EntityID, at)
	continuous := func(s subscribe.Slot) error {
		if gap := s.Gap(at.LSN); gap != nil {
			return gap.Fatal()
		}
		return nil
	}
	s, err := f.subscriber.FreeSlot(ctx, subscription.EntityID, continuous)
	if err != nil {
		return nil, err
	}
	conn, err := f.pool.ReplicationConn(ctx)
	if err != nil {
		return nil, err
	}
	// Check the slot again once replication has started, because until then somebody else could move it.
	err = startReplication(ctx, conn, s, at)
	if err == nil {
		s, err = f.subscriber.ReadSlot(ctx, subscription.EntityID)
		if err == nil {
			err = continuous(s)
		}
	}
	if err != nil {
		_ = conn.Close(ctx)
		return nil, connection.Classify(err)
	}
	l := &Log{follower: f, subscription: subscription, replayer: stream.Replayer{Tables: subscription.Tables}}
	l.at.Store(&at)
	dec := stream.NewDecoder(f.pool, f.catalog, f.types, subscription, at, conn.ParameterStatus("server_encoding"))
	l.stream = stream.Start(conn, dec, stream.NewOverlap(s.Confirmed, at), found.server.SenderTimeout)
	l.Queue = l.stream.Queue
	return l, nil
}

// startReplication starts at the slot, which may be behind the position. An overlap checks what lies between them.
func startReplication(ctx context.Context, conn *pgconn.PgConn, s subscribe.Slot, at position.Position) error {
	ctx, cancel := context.WithTimeout(ctx, connection.OwnStatementTimeout)
	defer cancel()
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	switch {
	case err != nil:
		return err
	case system.SystemID != at.System || system.Timeline != at.Timeline || system.XLogPos < at.LSN:
		return model.RebuildRequired.Issue("the source's WAL is not the one that was followed: it was restored, replaced or promoted").Fatal()
	}
	// The option publication_names cannot be empty. Without tables any name will do, since the server looks it up only for a change.
	publications := strings.Join(at.Publications(), ",")
	if publications == "" {
		publications = s.Name
	}
	return pglogrepl.StartReplication(ctx, conn, s.Name, s.Confirmed, pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names '" + publications + "'"},
	})
}

// Retain implements source.Capturer.
func (f *Follower) Retain(context.Context, string, map[string]source.Position) error { return nil }
