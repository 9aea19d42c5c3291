// Package subscribe makes, checks and removes a pipeline's replication slot and its own publication. It also sets the
// replica identities that entities need.
package subscribe

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/postgres/slot"
)

// writersTimeout is how long a subscription waits for the transactions that are open.
const writersTimeout = 2 * time.Minute

// A Subscriber makes and removes what the server keeps for pipelines: their slots and their own publications.
type Subscriber struct {
	pool    *connection.Pool
	catalog *catalog.Catalog
	slots   *slot.Slots
	// mayPublish is the user's consent to publications of our own.
	mayPublish bool
	attempts   identityAttempts
	guarding   connection.Shared[struct{}]
	// lockWaits bounds the connections outside the pool that wait for a table's lock.
	lockWaits *semaphore.Weighted

	mu      sync.Mutex
	readers map[string]*ownObjects
}

// ownObjects is the work under way on the slot and the own publication of one reader.
type ownObjects struct {
	name     string
	ensuring connection.Shared[struct{}]
	creating connection.Shared[struct{}]
	adding   connection.Batch[[]*catalog.Relation, struct{}]
	settling connection.Batch[bool, startingPoint]

	mu sync.Mutex
	// preparing counts the calls of Prepare. unused is set from the slot's creation until one of them succeeds.
	preparing int
	unused    bool
}

// New makes a subscriber that uses the pool's connections.
func New(pool *connection.Pool, tables *catalog.Catalog, slots *slot.Slots, mayPublish bool) *Subscriber {
	return &Subscriber{
		pool: pool, catalog: tables, slots: slots, mayPublish: mayPublish,
		lockWaits: semaphore.NewWeighted(2), readers: map[string]*ownObjects{},
	}
}

func (sub *Subscriber) ownOf(readerID string) *ownObjects {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if sub.readers[readerID] == nil {
		sub.readers[readerID] = &ownObjects{name: publication.OwnName(readerID)}
	}
	return sub.readers[readerID]
}

// A Request asks for a subscription's changes to be kept in its reader's slot.
type Request struct {
	Subscription source.Subscription
	// Published is set if the tables keep the publications that they are read through. The position then has no tables.
	Published bool
	// Checked, unless it is nil, is called once the tables are known to be fit, and before anything is made.
	Checked func() error
	// Created is called if the reader had no usable slot, and has been given a new one.
	Created func()
}

// Prepare makes the reader's slot keep every change of a subscription's tables, and gives the position from which it does. The
// position lacks the server's system and timeline.
func (sub *Subscriber) Prepare(ctx context.Context, request Request) (start position.Position, err error) {
	var names []model.TableName
	if !request.Published {
		names = catalog.TableNames(request.Subscription)
	}
	s, relations, err := sub.capturable(ctx, names)
	if err != nil {
		return start, err
	}
	unpublished := slices.DeleteFunc(slices.Clone(relations), (*catalog.Relation).IsPublished)
	if len(unpublished) > 0 && !sub.mayPublish {
		return start, model.CaptureNotEnabled.Issue("%s is not published for Rootstream", unpublished[0].Name).Fatal()
	}
	if request.Checked != nil {
		if err := request.Checked(); err != nil {
			return start, err
		}
	}

	own := sub.ownOf(request.Subscription.ReaderID)
	own.begin()
	defer func() { sub.end(ctx, own, err == nil) }()
	if err := sub.ensureSlot(ctx, own, s, request.Created); err != nil {
		return start, err
	}
	if len(unpublished) > 0 {
		if err := sub.publish(ctx, own, s, unpublished); err != nil {
			return start, err
		}
	}
	if start.Tables, err = sub.pin(ctx, request.Subscription, names); err != nil {
		return start, err
	}
	stale := len(unpublished) > 0 && publication.KeepsStaleTables(s)
	point, err := own.settling.Do(ctx, stale, func(ctx context.Context, stale []bool) ([]startingPoint, error) {
		point, err := sub.settle(ctx, own.name, slices.Contains(stale, true))
		return slices.Repeat([]startingPoint{point}, len(stale)), err
	})
	start.Slot = own.name
	start.LSN = point.lsn
	start.Since = point.lsn
	start.Horizon = point.horizon
	return start, err
}

func (own *ownObjects) begin() {
	own.mu.Lock()
	defer own.mu.Unlock()
	own.preparing++
}

// end removes a new slot, with its publication, if nobody has been given a position in it. If that fails too, Retain removes them.
func (sub *Subscriber) end(ctx context.Context, own *ownObjects, succeeded bool) {
	own.mu.Lock()
	defer own.mu.Unlock()
	own.preparing--
	if succeeded {
		own.unused = false
	}
	if own.unused && own.preparing == 0 {
		own.unused = false
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
		defer cancel()
		// If the slot is being read, this process was frozen, and its successor has positions there.
		if s, err := sub.slots.Read(undo, own.name); err == nil && !s.InUse() {
			_ = sub.DropOwn(undo, own.name)
		}
	}
}

func (sub *Subscriber) ensureSlot(ctx context.Context, own *ownObjects, s connection.Server, onCreated func()) error {
	_, err := own.ensuring.Do(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, waitingForWriters(ctx, func(ctx context.Context) error {
			created, err := sub.slots.Ensure(ctx, s, own.name, writersTimeout)
			if created {
				onCreated()
				own.mu.Lock()
				own.unused = true
				own.mu.Unlock()
			}
			return err
		})
	})
	return err
}

// pin records the tables, which are published, as they are now.
func (sub *Subscriber) pin(ctx context.Context, subscription source.Subscription, names []model.TableName) ([]position.Table, error) {
	s, relations, err := sub.catalog.Inspect(ctx, names)
	if err != nil {
		return nil, err
	}
	if err := checkCapturable(s, names, relations); err != nil {
		// A table may have lost its replica identity since it was checked, and is published now.
		for _, r := range relations {
			if r != nil {
				_ = sub.WithdrawTable(ctx, subscription, r)
			}
		}
		return nil, err
	}
	var tables []position.Table
	for i, r := range relations {
		pubName := publication.OwnName(subscription.ReaderID)
		if r.IsPublished() {
			pubName = publication.TableName(r.Name)
		}
		if r.Publications[pubName] == "" {
			return nil, model.SourceShapeChanged.Issue("%s has left publication %s", names[i], pubName).Transient()
		}
		tables = append(tables, position.NewTable(names[i], r, pubName))
	}
	return tables, nil
}

// A startingPoint is a position's Since and Horizon.
type startingPoint struct {
	lsn     pglogrepl.LSN
	horizon uint32
}

// settle gives a point after which every commit is decoded with the publications as they are now. A read that begins later sees every
// commit before that point.
//
// Each change is decoded with the catalog as it was when the change was made. So a transaction that wrote before a table was published
// would come without those changes. It has to commit before the point.
func (sub *Subscriber) settle(ctx context.Context, pubName string, stale bool) (point startingPoint, err error) {
	err = waitingForWriters(ctx, func(ctx context.Context) error {
		before, err := sub.pool.Snapshot(ctx)
		if err != nil {
			return err
		}
		point.horizon = before.Horizon()
		if err := sub.pool.AwaitWriters(ctx); err != nil {
			return err
		}
		if stale {
			if err := sub.alter(ctx, publication.ForgetTables(pubName), nil); err != nil {
				return err
			}
		}
		if point.lsn, err = sub.pool.EndOfWAL(ctx); err != nil {
			return err
		}
		// A commit before the point may not be visible yet.
		return sub.pool.AwaitWriters(ctx)
	})
	return point, err
}

// waitingForWriters runs work that waits for open transactions, and says so if it has to give up.
func waitingForWriters(ctx context.Context, work func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, writersTimeout)
	defer cancel()
	err := work(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return model.SourceUnavailable.Issue("a new subscription waits for a transaction that has been writing for over %s", writersTimeout).
			WithHint("Look for it in pg_stat_activity and pg_prepared_xacts. Rootstream keeps trying.").Transient()
	}
	return err
}
