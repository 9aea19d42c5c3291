// Package subscribe makes, checks and removes an entity's replication slot and its own publication. It also sets the
// replica identities that the entity needs.
package subscribe

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/grant"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// A Subscriber makes and removes what the server keeps for entities: their slots and their own publications.
type Subscriber struct {
	pool    *connection.Pool
	catalog *catalog.Catalog
	// mayPublish is the user's consent to publications of our own.
	mayPublish bool
	attempts   identityAttempts
}

// New makes a subscriber that uses the pool's connections.
func New(pool *connection.Pool, tables *catalog.Catalog, mayPublish bool) *Subscriber {
	return &Subscriber{pool: pool, catalog: tables, mayPublish: mayPublish}
}

// Subscribe makes the publication before the slot, because decoding needs the publication to exist from the slot's first record on.
func (sub *Subscriber) Subscribe(ctx context.Context, subscription source.Subscription) (source.Position, error) {
	names := catalog.TableNames(subscription)
	s, relations, err := sub.capturable(ctx, names)
	if err != nil {
		return "", err
	}
	unpublished := slices.IndexFunc(relations, func(r *catalog.Relation) bool { return !r.IsPublished() })
	if unpublished >= 0 && !sub.mayPublish {
		return "", model.CaptureNotEnabled.Issue("%s is not published for Rootstream", names[unpublished]).Fatal()
	}
	if err := sub.dropSlotAndPublication(ctx, subscription.EntityID); err != nil {
		return "", err
	}

	own := publication.EntityName(subscription.EntityID)
	var wanted []model.TableName
	var grants []string
	for _, r := range relations {
		if !r.IsPublished() {
			wanted = append(wanted, r.Name)
			grants = lists.AppendNew(grants, grant.Publishing(s, r)...)
		}
	}
	if wanted != nil {
		if err := sub.publish(ctx, publication.CreateStatements(s, own, wanted), grants); err != nil {
			return "", err
		}
	}
	start, err := sub.startFollowing(ctx, own, names)
	if err != nil {
		// Nobody will read what was made so far. If this fails too, the next attempt removes it.
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
		defer cancel()
		_ = sub.Unsubscribe(undo, subscription.EntityID)
		return "", err
	}
	return start.Encode(), nil
}

// slotTimeout is how long a new slot waits for the transactions that are open.
const slotTimeout = 2 * time.Minute

// startFollowing creates the slot for tables that are published.
func (sub *Subscriber) startFollowing(ctx context.Context, name string, tables []model.TableName) (start position.Position, err error) {
	_, relations, err := sub.capturable(ctx, tables)
	if err != nil {
		return start, err
	}
	for i, r := range relations {
		pubName := name
		if r.Publications[name] == "" {
			pubName = publication.TableName(r.Name)
		}
		start.Tables = append(start.Tables, position.NewTable(tables[i], r, pubName))
	}

	conn, err := sub.pool.ReplicationConn(ctx)
	if err != nil {
		return start, err
	}
	defer func() { _ = conn.Close(ctx) }()
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return start, connection.Classify(err)
	}
	start.System = system.SystemID
	start.Timeline = system.Timeline

	bounded, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	created, err := pglogrepl.CreateReplicationSlot(bounded, conn, name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"})
	if err == nil {
		start.LSN, err = pglogrepl.ParseLSN(created.ConsistentPoint)
	}
	if err == nil {
		err = sub.pool.AwaitWriters(bounded)
	}
	switch {
	case connection.SQLState(err) == connection.LimitExceeded:
		return start, model.ReplicationSlotsExhausted.Issue("all of the source's replication slots are in use").Fatal()
	case err != nil && bounded.Err() != nil && ctx.Err() == nil:
		return start, model.SourceUnavailable.Issue("a new replication slot waits for a transaction that has been writing for over %s",
			slotTimeout).
			WithHint("Look for it in pg_stat_activity and pg_prepared_xacts. Rootstream keeps trying.").Transient()
	}
	return start, connection.Classify(err)
}

func (sub *Subscriber) Unsubscribe(ctx context.Context, entityID string) error {
	if err := sub.dropSlotAndPublication(ctx, entityID); err != nil {
		return err
	}
	return sub.removeUnusedGuard(ctx)
}

func (sub *Subscriber) dropSlotAndPublication(ctx context.Context, entityID string) error {
	s, err := sub.FreeSlot(ctx, entityID, func(Slot) error { return nil })
	if err != nil {
		return err
	}
	var published bool
	err = sub.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", s.Name)
		if err != nil {
			return connection.CuredByServer(ctx, conn, err, connection.Server.GrantReplication)
		}
		return conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)", s.Name).Scan(&published)
	})
	if err != nil || !published {
		return err
	}
	return sub.alterOwn(ctx, s.Name, publication.DropStatement(s.Name))
}
