package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/broker"
)

// A job is the consume loop's work on one delivery of one message.
//
// A lane keeps deliveries in order, but not their effects: a worker can freeze, lose its message to another, and then
// wake up and write. That cannot be prevented, so it is undone by reading the roots again afterwards:
//
//   - A redelivery means that the earlier worker may still act. So delayed rechecks are queued before any work. They
//     run after that worker's effect, even if it dies right after acting. An ambiguous write gets them too.
//   - A worker that knows it has lost its message drops it (see Delivery.BeginEffect).
//   - A worker that has acted queues an immediate recheck before it acknowledges, if the message was a redelivery, may
//     have been lost, or had an ambiguous write.
//
// In the normal case, none of these happens and no recheck is queued.
type job[M messages.Message] struct {
	*loop[M]
	delivery *Delivery

	message M
	loaded  bool
	spill   string
	queued  map[When]bool
}

// attempt is one try at the message's work.
func (j *job[M]) attempt(ctx context.Context) error {
	if err := j.load(ctx); errors.Is(err, messages.ErrUnreadable) {
		return j.reporter.Repair(ctx, err) // otherwise the message would block its queue for ever
	} else if err != nil {
		return err
	}
	if err := j.recheckLater(ctx); err != nil {
		return err
	}
	j.delivery.beginTry()
	return j.handle(ctx, j.delivery, j.message)
}

func (j *job[M]) load(ctx context.Context) error {
	if j.loaded {
		return nil
	}
	m, err := messages.Decode(j.delivery.msg.Data)
	if spill, ok := m.(*messages.Spill); ok {
		j.spill = spill.Object
		m, err = j.fetchSpill(ctx)
	}
	if err == nil {
		j.message, j.loaded = m.(M)
		if !j.loaded {
			err = fmt.Errorf("%w: a %T on %s", messages.ErrUnreadable, m, j.queue.subject)
		}
	}
	return err
}

func (j *job[M]) fetchSpill(ctx context.Context) (messages.Message, error) {
	data, err := j.entity.bus.readSpill(ctx, j.spill)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, errSpillDamaged) {
		// Another worker may have acknowledged the message and removed its object. That is not damage, so first check that this
		// worker still holds the message.
		if err := j.delivery.confirm(ctx); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: its object in %s is gone or damaged", messages.ErrUnreadable, broker.SpillBucket)
	} else if err != nil {
		return nil, fmt.Errorf("fetch a large message: %w", err)
	}
	return messages.Decode(data)
}

// recheckLater queues the delayed rechecks, once, if an earlier worker or an ambiguous write may still take effect.
func (j *job[M]) recheckLater(ctx context.Context) error {
	if !j.delivery.redelivered() && !j.delivery.ambiguous {
		return nil
	}
	return errors.Join(j.recheckAll(ctx, Soon), j.recheckAll(ctx, Late))
}

// recheck queues every recheck that must be durable before the message is acknowledged.
func (j *job[M]) recheck(ctx context.Context) error {
	if !j.loaded || j.roots == nil {
		return nil
	}
	if err := j.recheckLater(ctx); err != nil {
		return err
	}
	if len(j.delivery.again)+len(j.delivery.deferred)+len(j.delivery.postponed) > 0 {
		header, _ := j.roots(j.message)
		if err := j.queueRecheck(ctx, Now, header, j.delivery.again); err != nil {
			return err
		}
		j.delivery.again = nil
		if err := j.queueRecheck(ctx, AfterLog, header, j.delivery.deferred); err != nil {
			return err
		}
		j.delivery.deferred = nil
		if err := j.queueRecheck(ctx, AfterOthers, header, j.delivery.postponed); err != nil {
			return err
		}
		j.delivery.postponed = nil
	}
	if j.delivery.acted && (j.delivery.redelivered() || j.delivery.ambiguous || j.delivery.everDoubted()) {
		return j.recheckAll(ctx, Now)
	}
	return nil
}

// recheckAll queues a recheck of the whole batch, once for each delay. It permits deletes, because the effect to undo
// may be a stale write of a document that had been deleted.
func (j *job[M]) recheckAll(ctx context.Context, when When) error {
	if j.roots == nil || j.queued[when] {
		return nil
	}
	header, batch := j.roots(j.message)
	roots := make([]messages.Root, len(batch))
	for i, root := range batch {
		roots[i] = messages.Root{Key: root.Key, ID: root.ID, MayDelete: true}
	}
	if err := j.queueRecheck(ctx, when, header, roots); err != nil {
		return err
	}
	if j.queued == nil {
		j.queued = map[When]bool{}
	}
	j.queued[when] = true
	return nil
}

func (j *job[M]) queueRecheck(ctx context.Context, when When, header messages.Header, roots []messages.Root) error {
	if len(roots) == 0 {
		return nil
	}
	sequence, err := j.entity.recheck(ctx, when, header, roots)
	if errors.Is(err, errRechecksFull) {
		return j.reporter.Repair(ctx, err)
	}
	// An entity cannot fall asleep while a worker holds one of its messages.
	if err != nil || !j.delivery.sure() {
		dropped, sleepErr := j.entity.sleptThrough(ctx, sequence)
		if dropped {
			return j.reporter.Repair(ctx, errRecheckAsleep)
		}
		err = cmp.Or(err, sleepErr)
	}
	if err == nil {
		j.reporter.Rechecked(when, len(roots))
	}
	return err
}

// settle acknowledges the message if its work is finished, and otherwise returns it to the queue with a Nak. If either request
// fails, the message is redelivered after the ack wait.
func (j *job[M]) settle(ctx context.Context, finished bool) {
	ctx, cancel := broker.Exchange(ctx, j.delivery.conn, broker.RequestTimeout)
	defer cancel()
	if finished && !j.delivery.noRetry {
		j.reporter.Succeeded(ctx)
	}
	if j.delivery.report != nil {
		j.entity.report(j.delivery.report)
	}
	j.entity.bus.BeforeAck(j.entity.StreamName(j.queue.stage))
	switch {
	case j.delivery.lost:
	case !finished:
		if j.delivery.sure() { // otherwise the Nak could take the message from its new worker
			_ = j.delivery.msg.Nak()
		}
	case j.delivery.msg.AckSync(nats.Context(ctx)) == nil && j.spill != "":
		_ = j.entity.bus.removeSpill(ctx, j.spill) // if this fails, RemoveStraySpills removes it later
	}
}
