package logreader

import (
	"context"
	"errors"
	"math"
	"reflect"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams/changestream"
	"github.com/rootstream/rootstream/streams/lease"
)

// The methods in this file reach the source. Their caller must have made sure that it is the database that the entity reads.

// Subscribe gives an entity a new position, and drops the changes that were waiting for it. A read that begins after it returns sees
// all that is before that position.
func (r *Reader) Subscribe(ctx context.Context, entityID string, subscription source.Subscription) error {
	// If the stream was lost, the next reader would not know this position.
	if err := r.changes.Check(ctx); errors.Is(err, changestream.ErrLost) {
		r.stop(err)
		return lease.ErrLost
	} else if err != nil {
		return err
	}
	if err := r.subscribing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.subscribing.Release(1)
	r.Leave(entityID)
	at, err := r.source.Subscribe(ctx, subscription)
	if err != nil {
		return err
	}
	return r.join(ctx, entityID, subscription, at)
}

// Adopt takes over a position that an entity has kept by itself, as each did before pipelines had readers. It does nothing if the
// reader has a position for the entity already.
func (r *Reader) Adopt(ctx context.Context, entityID string, subscription source.Subscription, at source.Position) error {
	if _, err := r.member(entityID); err == nil {
		return r.awaitSave(ctx)
	}
	// A call of Retain that does not know of the entity could drop what its log is about to take over.
	if err := r.subscribing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.subscribing.Release(1)
	return r.join(ctx, entityID, subscription, at)
}

func (r *Reader) join(ctx context.Context, entityID string, subscription source.Subscription, at source.Position) error {
	r.mu.Lock()
	now := messages.Place{Serial: r.serial}
	r.members[entityID] = newMember(entityID, messages.EntityPosition{
		Subscription: subscription.EntityID, Position: string(at), WithoutSnapshot: subscription.WithoutSnapshot, Stored: now, Published: now,
	})
	r.admitted = true
	r.mu.Unlock()
	return r.awaitSave(ctx)
}

// Leave gives up an entity's position, if it has one. The source then stops keeping changes for it.
func (r *Reader) Leave(entityID string) {
	r.mu.Lock()
	r.admitted = true
	m := r.members[entityID]
	if m != nil {
		r.remove(m)
	}
	r.mu.Unlock()
	if m != nil {
		r.closeLog(m)
	}
}

// remove takes a member out of the reader. The caller holds the lock.
func (r *Reader) remove(m *member) {
	delete(r.members, m.id)
	r.giveUp(m, model.RebuildRequired.Issue("the entity has given up its position"))
	wake(r.claimed)
}

// giveUp drops a member's changes, and stops its log. The caller holds the lock.
func (r *Reader) giveUp(m *member, cause model.Issue) {
	m.Lost = &messages.Loss{Code: string(cause.Code), Message: cause.Message, Hint: cause.Hint}
	r.departed[m.Subscription] = true
	r.free(m.publish(messages.Place{Serial: math.MaxUint64}))
	if m.open != nil {
		m.open.stop()
	}
	m.announce()
	wake(r.saveSoon)
}

// member returns an entity's member, or the gap of an entity that has none.
func (r *Reader) member(entityID string) (*member, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[entityID]; m != nil {
		return m, nil
	}
	return nil, model.RebuildRequired.Issue("the pipeline's change stream was lost, and with it the entity's position").Fatal()
}

// Keep makes sure that an entity's log is being read, for an entity that takes no changes now. The log stays open until it fails.
func (r *Reader) Keep(ctx context.Context, entityID string, subscription source.Subscription) error {
	m, err := r.member(entityID)
	if err != nil {
		return err
	}
	r.mu.Lock()
	subscription.WithoutSnapshot = m.WithoutSnapshot // Only a new plan tells, and the workers may still be reading under the last.
	r.mu.Unlock()
	return r.follow(ctx, m, subscription)
}

// follow opens a member's log after what has been read, unless it is open with the same subscription.
func (r *Reader) follow(ctx context.Context, m *member, subscription source.Subscription) error {
	defer wake(r.claimed)
	r.mu.Lock()
	r.admitted = true
	lost := m.loss()
	same := m.open != nil && m.open.ctx.Err() == nil && reflect.DeepEqual(m.subscription, &subscription)
	r.mu.Unlock()
	if lost != nil || same {
		return lost
	}
	r.closeLog(m)
	r.mu.Lock()
	head := m.head
	r.mu.Unlock()
	log, err := r.source.Open(ctx, subscription, head)
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil {
		err = r.vouchFor(err)
	}
	if err = r.startPump(m, subscription, log, err); err != nil && log != nil {
		_ = log.Close()
	}
	return err
}

// startPump records the outcome of opening a member's log, and has the log read.
func (r *Reader) startPump(m *member, subscription source.Subscription, log source.Log, failed error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	m.subscription = &subscription
	m.WithoutSnapshot = subscription.WithoutSnapshot
	switch {
	case m.Lost != nil:
		return m.loss()
	case failed != nil:
		m.fail(failed)
		return failed
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	}
	open := &openLog{log: log, done: make(chan struct{})}
	open.ctx, open.stop = context.WithCancel(r.ctx)
	m.open = open
	m.failure = nil
	m.label = log.Label(m.head)
	packing := layoutOf(subscription.Tables)
	r.pumps.Go(func() { r.pump(m, open, packing) })
	return nil
}

// AwaitFault returns the reason why an entity's log is not being read, once there is one.
func (r *Reader) AwaitFault(ctx context.Context, entityID string) error {
	m, err := r.member(entityID)
	if err != nil {
		return err
	}
	return r.await(ctx, m, func() (bool, error) { return false, m.fault() })
}

// await calls met under the lock, at first and whenever the member has news, until it gives true or an error.
func (r *Reader) await(ctx context.Context, m *member, met func() (bool, error)) error {
	for {
		r.mu.Lock()
		done, err := met()
		changed := m.changed
		r.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Move closes an entity's log, and replaces the position after what has been read by an equivalent one. When it returns, the earlier
// position will not be used again.
func (r *Reader) Move(ctx context.Context, entityID string, move func(source.Position) (source.Position, error)) error {
	m, err := r.member(entityID)
	if err != nil {
		return err
	}
	r.closeLog(m)
	r.mu.Lock()
	head, lost := m.head, m.loss()
	r.mu.Unlock()
	if lost != nil {
		return lost
	}
	moved, err := move(head)
	if err != nil {
		return err
	}
	r.mu.Lock()
	m.head = moved
	r.mu.Unlock()
	// The changes in memory are stored within seconds. Until then the saved position is before them.
	if err := r.await(ctx, m, func() (bool, error) { return len(m.queue) == 0, nil }); err != nil {
		return err
	}
	return r.awaitSave(ctx)
}
