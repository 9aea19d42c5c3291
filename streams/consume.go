package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
)

// stopGrace is how long a message that is being worked on may take after a stop.
const stopGrace = 2 * time.Second

// A Handler does the work of one message. It is called again after an error
// that is not fatal, so it must be harmless to repeat.
type Handler[M messages.Message] func(ctx context.Context, turn *Turn, m M) error

// A Witness is told how a consume loop is getting on, and decides what is fatal.
type Witness interface {
	// Failed is told of each failure. The loop ends with the error if it says so.
	Failed(ctx context.Context, err error) (fatal bool)
	// Succeeded is told when work succeeds, or when there is none.
	Succeeded(ctx context.Context)
	// Redelivered is told of a message that another worker had before.
	Redelivered()
	// Rechecked is told of the rechecks that were queued.
	Rechecked(when When, roots int)
	// Repair is told of work that cannot be done or queued: rechecks with no
	// room, or a message that cannot be read. It must see to a sweep, or fail.
	Repair(ctx context.Context, cause error) error
}

// ConsumeWindows handles the entity's windows in order until ctx ends or an error is fatal.
func (e *Entity) ConsumeWindows(ctx context.Context, w Witness, handle Handler[*messages.Window]) error {
	return (&loop[*messages.Window]{entity: e, queue: e.windows(), witness: w, handle: handle}).run(ctx)
}

// ConsumeRechecks is ConsumeWindows for the rechecks of one delay, each when it is due.
func (e *Entity) ConsumeRechecks(ctx context.Context, when When, w Witness, handle Handler[*messages.Window]) error {
	return (&loop[*messages.Window]{entity: e, queue: e.rechecks(when), delay: e.bus.delay(when), witness: w, handle: handle}).run(ctx)
}

// ConsumeRoots is ConsumeWindows for one lane of root keys. Whenever a worker
// may have acted out of turn, the batch's roots are read again.
func (e *Entity) ConsumeRoots(ctx context.Context, lane int, w Witness, handle Handler[*messages.Roots]) error {
	roots := func(m *messages.Roots) (messages.Header, []messages.Root) { return m.Header, m.Roots }
	return (&loop[*messages.Roots]{entity: e, queue: e.roots(lane), witness: w, handle: handle, roots: roots}).run(ctx)
}

// ConsumeDocuments is ConsumeRoots for one lane of documents.
func (e *Entity) ConsumeDocuments(ctx context.Context, lane int, w Witness, handle Handler[*messages.Documents]) error {
	roots := func(m *messages.Documents) (messages.Header, []messages.Root) {
		roots := make([]messages.Root, len(m.Documents))
		for i := range m.Documents {
			roots[i] = m.Documents[i].Root
		}
		return m.Header, roots
	}
	return (&loop[*messages.Documents]{entity: e, queue: e.docs(lane), witness: w, handle: handle, roots: roots}).run(ctx)
}

// A loop takes one queue's messages one at a time, and acknowledges each after its work.
type loop[M messages.Message] struct {
	entity  *Entity
	queue   queue
	delay   time.Duration
	witness Witness
	handle  Handler[M]
	// roots is set where the order of effects matters, which is in the lanes.
	roots func(M) (messages.Header, []messages.Root)
}

func (l *loop[M]) run(ctx context.Context) error {
	var consumer jetstream.Consumer
	backoff, unreadable := FailureBackoff(), false
	for ctx.Err() == nil {
		var turn *Turn
		var err error
		if consumer == nil {
			consumer, err = l.entity.consumer(ctx, l.queue)
		}
		if err == nil {
			turn, err = l.next(ctx, consumer)
		}
		switch {
		case err != nil && ctx.Err() == nil:
			consumer, unreadable = nil, true
			if err = fmt.Errorf("read %s: %w", l.queue.subject, err); l.witness.Failed(ctx, err) {
				return err
			}
			_ = backoff.Wait(ctx)
		case turn != nil:
			if unreadable { // that trouble is over, however long this message takes
				l.witness.Succeeded(ctx)
			}
			backoff.Reset()
			unreadable = false
			if err := l.work(ctx, turn); err != nil {
				return err
			}
		case err == nil:
			l.witness.Succeeded(ctx)
		}
	}
	return nil
}

// next waits a while for one message. It never asks for more than one, since
// the ack wait also runs for a message that sits in a buffer.
func (l *loop[M]) next(ctx context.Context, consumer jetstream.Consumer) (*Turn, error) {
	bus := l.entity.bus
	ackWait := min(bus.ackWait, consumer.CachedInfo().Config.AckWait)
	// The message may have been sent at any time since it was asked for, so a
	// pull is short next to the ack wait.
	asked, reconnects := time.Now(), bus.conn.Stats().Reconnects
	msg, err := bus.pull(ctx, consumer.CachedInfo(), ackWait/3)
	if errors.Is(err, errNoMessage) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	return &Turn{conn: bus.conn, js: bus.js, msg: msg, meta: meta, ackWait: ackWait, sureAt: asked, reconnects: reconnects}, nil
}

// work sees one message through. Its error is fatal.
func (l *loop[M]) work(stop context.Context, turn *Turn) error {
	// A stop lets work that is nearly done finish, and ends all waiting at once.
	grace, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()
	held, lose := context.WithCancel(grace)
	defer lose()
	waiting, stopWaiting := context.WithCancel(held)
	defer stopWaiting()
	defer context.AfterFunc(stop, stopWaiting)()
	stopBeating := turn.keepAlive(held, lose)
	defer stopBeating()

	if turn.redelivered() {
		l.witness.Redelivered()
	}
	j := &job[M]{loop: l, turn: turn}
	var err, fatal error
	if l.delay > 0 {
		l.witness.Succeeded(held) // it has no work until the message is due
		err = Sleep(waiting, time.Until(turn.meta.Timestamp.Add(l.delay)))
	}
	if err == nil {
		fatal, err = l.retry(held, waiting, j.attempt)
	}
	// This also holds for a worker that has lost its message, if it acted.
	if _, recheckErr := l.retry(grace, grace, j.recheck); recheckErr != nil {
		return fatal // unacknowledged, the message comes again, and its next worker rechecks
	}
	stopBeating()
	j.settle(grace, err == nil || turn.spent)
	return fatal
}

// retry calls step until it succeeds, fails fatally, loses its message or is
// stopped. A fatal error is given twice.
func (l *loop[M]) retry(ctx, waiting context.Context, step func(context.Context) error) (fatal, err error) {
	for backoff := FailureBackoff(); ; {
		if err = step(ctx); err == nil || errors.Is(err, ErrLost) || waiting.Err() != nil {
			return nil, err
		}
		if l.witness.Failed(ctx, err) {
			return err, err
		}
		if backoff.Wait(waiting) != nil {
			return nil, err
		}
	}
}
