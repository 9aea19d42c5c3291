// Package changelog is the source.Log of PostgreSQL. It hands on the stream's commits once readers can
// see them, and watches the catalog for changes that the stream leaves out.
package changelog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/catalog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/postgres/slot"
	"github.com/rootstream/rootstream/services/internal/source/postgres/stream"
	"github.com/rootstream/rootstream/services/internal/source/postgres/subscribe"
)

// A Follower subscribes entities and opens their logs.
type Follower struct {
	pool         *connection.Pool
	catalog      *catalog.Catalog
	types        *datatype.Cache
	slots        *slot.Slots
	subscriber   *subscribe.Subscriber
	pollInterval atomic.Int64
	identifying  connection.Shared[stream.System]
	// openLogs counts the logs of all readers.
	openLogs atomic.Int64

	mu      sync.Mutex
	readers map[string]*reader
}

// New makes a follower, which needs SetPollInterval before it opens a log.
func New(pool *connection.Pool, tables *catalog.Catalog, types *datatype.Cache, slots *slot.Slots, sub *subscribe.Subscriber) *Follower {
	return &Follower{pool: pool, catalog: tables, types: types, slots: slots, subscriber: sub, readers: map[string]*reader{}}
}

// SetPollInterval says how long Next waits for a commit. It also applies to the logs that are open.
func (f *Follower) SetPollInterval(interval time.Duration) { f.pollInterval.Store(int64(interval)) }

// idleWait is how long an idle log waits in Next. A commit or a mark ends the wait at once, so the more logs there are, the longer
// each can wait.
func (f *Follower) idleWait() time.Duration {
	wait := time.Duration(f.pollInterval.Load())
	for logs := f.openLogs.Load(); logs > 1 && wait < source.IdleWait; logs /= 2 {
		wait *= 2
	}
	return min(wait, source.IdleWait)
}

func (f *Follower) reader(id string) *reader {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers[id] == nil {
		f.readers[id] = newReader(f, id)
	}
	return f.readers[id]
}

// Subscribe implements source.Capturer.
func (f *Follower) Subscribe(ctx context.Context, subscription source.Subscription) (source.Position, error) {
	r := f.reader(subscription.ReaderID)
	defer r.markUntidy()
	var system stream.System
	start, err := f.subscriber.Prepare(ctx, subscribe.Request{
		Subscription: subscription,
		Created:      r.slotCreated,
		Checked: func() (err error) {
			// The entity's own slot may be the only one that the reader can have.
			if err := f.dropEntitySlot(ctx, r, subscription.EntityID); err != nil {
				return err
			}
			system, err = f.identify(ctx, r)
			return err
		},
	})
	if err != nil {
		return "", err
	}
	start.System = system.ID
	start.Timeline = system.Timeline
	r.note(subscription.EntityID, start)
	return start.Encode(), nil
}

// dropEntitySlot drops the slot that an entity has had to itself, unless other entities have been moved to it.
func (f *Follower) dropEntitySlot(ctx context.Context, r *reader, entityID string) error {
	name := publication.OwnName(entityID)
	if r.shares(name) {
		return nil
	}
	s, err := f.slots.Read(ctx, name)
	if err != nil || !s.Exists {
		return err
	}
	return f.slots.Drop(ctx, name)
}

// identify takes no further WAL sender if the reader has a stream.
func (f *Follower) identify(ctx context.Context, r *reader) (stream.System, error) {
	if system, running := r.reading(r.slot).System(); running {
		return system, nil
	}
	return f.identifying.Do(ctx, func(ctx context.Context) (stream.System, error) { return stream.Identify(ctx, f.pool) })
}

// Open implements source.Capturer. The stream is not started before Next is called on one of the reader's logs.
func (f *Follower) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	at, err := position.ParseFor(subscription.EntityID, after)
	if err != nil {
		return nil, err
	}
	if at.Last.End == 0 {
		at.Last.End = at.LSN
	}
	r := f.reader(subscription.ReaderID)
	r.note(subscription.EntityID, at)
	if _, err := f.audit(ctx, subscription, at); err != nil {
		return nil, err
	}
	f.subscriber.KeepGuard(ctx, at)
	l := &Log{follower: f, reader: r, subscription: subscription}
	if err := l.join(ctx, at); err != nil {
		return nil, err
	}
	r.add(l)
	return l, nil
}

// Retain implements source.Capturer.
func (f *Follower) Retain(ctx context.Context, readerID string, saved map[string]source.Position) error {
	return f.reader(readerID).retain(ctx, saved)
}

// Unsubscribe implements source.Capturer. An entity's slot stays for as long as other entities are being taken over through it.
func (f *Follower) Unsubscribe(ctx context.Context, id string) error {
	name := publication.OwnName(id)
	f.mu.Lock()
	lent := false
	for _, r := range f.readers {
		lent = lent || name != r.slot && r.shares(name)
	}
	f.mu.Unlock()
	if lent {
		return nil
	}
	return f.subscriber.DropOwn(ctx, name)
}
