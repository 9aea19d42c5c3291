package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/timing"
)

// stopGrace is how long a handler may go on with its message after the loop is told to stop.
const stopGrace = 2 * time.Second

// A Handler does the work of one message. It is called again after an error
// that is not fatal, so it must be harmless to repeat.
type Handler[M messages.Message] func(ctx context.Context, delivery *Delivery, m M) error

// An ErrorReporter receives the failures and successes of a consume loop, and decides which failures are fatal.
type ErrorReporter interface {
	// Failed is called with each failure. If it returns true, the loop ends with that error.
	Failed(ctx context.Context, err error) (fatal bool)
	// Succeeded is called when a message has been handled, and when the queue is empty.
	Succeeded(ctx context.Context)
	// Redelivered is called for a message that was delivered before, to this worker or another.
	Redelivered()
	// Rechecked is called after rechecks have been queued.
	Rechecked(when When, roots int)
	// Repair is called when work has to be dropped: the stream of rechecks is full, or a message cannot be read. It must
	// arrange a sweep that makes up for the work, or return an error.
	Repair(ctx context.Context, cause error) error
}

// ConsumeWindows handles the entity's windows in order until ctx ends or an error is fatal.
func (e *Entity) ConsumeWindows(ctx context.Context, r ErrorReporter, handle Handler[*messages.Window]) error {
	return (&loop[*messages.Window]{entity: e, queue: e.windows(), reporter: r, handle: handle}).run(ctx)
}

// ConsumeRechecks is like ConsumeWindows for one queue of rechecks. It handles each when its delay has passed.
func (e *Entity) ConsumeRechecks(ctx context.Context, when When, r ErrorReporter, handle Handler[*messages.Window]) error {
	l := &loop[*messages.Window]{entity: e, queue: e.rechecks(when), delay: e.bus.delay(when), reporter: r, handle: handle}
	return l.run(ctx)
}

// ConsumeRoots is like ConsumeWindows for one lane of root keys. If a worker may have acted after it lost its message,
// the batch's roots are read again.
func (e *Entity) ConsumeRoots(ctx context.Context, lane int, r ErrorReporter, handle Handler[*messages.Roots]) error {
	roots := func(m *messages.Roots) (messages.Header, []messages.Root) { return m.Header, m.Roots }
	return (&loop[*messages.Roots]{entity: e, queue: e.roots(lane), reporter: r, handle: handle, roots: roots}).run(ctx)
}

// ConsumeDocuments is like ConsumeRoots for one lane of documents.
func (e *Entity) ConsumeDocuments(ctx context.Context, lane int, r ErrorReporter, handle Handler[*messages.Documents]) error {
	roots := func(m *messages.Documents) (messages.Header, []messages.Root) {
		roots := make([]messages.Root, len(m.Documents))
		for i := range m.Documents {
			roots[i] = m.Documents[i].Root
		}
		return m.Header, roots
	}
	return (&loop[*messages.Documents]{entity: e, queue: e.docs(lane), reporter: r, handle: handle, roots: roots}).run(ctx)
}

// A loop takes one queue's messages one at a time, and acknowledges each after its work.
type loop[M messages.Message] struct {
	entity   *Entity
	queue    queue
	delay    time.Duration
	reporter ErrorReporter
	handle   Handler[M]
	// roots lists a message's roots, for rechecks. It is set only for the lanes, where the order of effects matters.
	roots func(M) (messages.Header, []messages.Root)
}

func (l *loop[M]) run(ctx context.Context) error {
	loopsOf(ctx).add(1)
	var consumer jetstream.Consumer
	backoff, readFailed := timing.FailureBackoff(), false
	for ctx.Err() == nil {
		var delivery *Delivery
		var err error
		if consumer == nil {
			consumer, err = l.open(ctx, func() { readFailed = false })
		}
		if err == nil {
			delivery, err = l.next(ctx, consumer)
		}
		switch {
		case err != nil && !readFailed:
			consumer, readFailed = nil, true // This is no failure yet, since the entity may only have fallen asleep.
		case err != nil && ctx.Err() == nil:
			consumer = nil
			err = fmt.Errorf("read %s: %w", l.queue.subject, err)
			if l.reporter.Failed(ctx, err) {
				return err
			}
			_ = backoff.Wait(ctx)
		case delivery != nil:
			if readFailed { // clear that failure now, since this message may take long
				l.reporter.Succeeded(ctx)
			}
			backoff.Reset()
			readFailed = false
			if err := l.work(ctx, delivery); err != nil {
				return err
			}
		case err == nil:
			readFailed = false
			l.reporter.Succeeded(ctx)
		}
	}
	return nil
}

// open returns the queue's consumer. It waits while the stream is missing, and calls waiting when it begins to. Most queues of rechecks
// are never used, so for those it also waits for a first message.
func (l *loop[M]) open(ctx context.Context, waiting func()) (consumer jetstream.Consumer, err error) {
	waits := false
	err = l.entity.awaitNoticed(ctx, func() (opened bool, err error) {
		needed := true
		if l.queue.stage == Rechecks {
			var queued uint64
			queued, err = l.entity.queued(ctx, l.queue)
			needed = queued > 0
		}
		if needed {
			consumer, err = l.entity.consumer(ctx, l.queue)
		}
		if needed && err == nil || err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return true, err
		}
		if !waits {
			waits = true
			waiting()
			l.reporter.Succeeded(ctx)
			loopsOf(ctx).add(-1)
		}
		return false, nil
	})
	if waits {
		loopsOf(ctx).add(1)
	}
	return consumer, err
}

// next waits a while for one message. It never asks for more than one, since
// the ack wait also runs for a message that sits in a buffer.
func (l *loop[M]) next(ctx context.Context, consumer jetstream.Consumer) (*Delivery, error) {
	bus := l.entity.bus
	ackWait := min(bus.AckWait(), consumer.CachedInfo().Config.AckWait)
	// The server may send the message at any time during the pull, and the ack wait runs from then. So a pull lasts only a
	// third of the ack wait.
	asked, reconnects := time.Now(), bus.Conn().Stats().Reconnects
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
	return &Delivery{conn: bus.Conn(), js: bus.JetStream(), msg: msg, meta: meta, ackWait: ackWait, sureAt: asked, reconnects: reconnects}, nil
}

// work handles one message, queues its rechecks and acknowledges it. It returns only fatal errors.
func (l *loop[M]) work(stop context.Context, delivery *Delivery) error {
	// There are three contexts. grace ends shortly after a stop, so that nearly finished work can complete. held also ends
	// when the message is lost. waiting ends as soon as either a stop or a loss happens.
	grace, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()
	held, lose := context.WithCancel(grace)
	defer lose()
	waiting, stopWaiting := context.WithCancel(held)
	defer stopWaiting()
	defer context.AfterFunc(stop, stopWaiting)()
	stopHeartbeats := delivery.keepAlive(held, lose)
	defer stopHeartbeats()

	if delivery.redelivered() {
		l.reporter.Redelivered()
	}
	j := &job[M]{loop: l, delivery: delivery}
	var err, fatal error
	if l.delay > 0 {
		l.reporter.Succeeded(held) // the loop has no work until the message is due
		err = timing.Sleep(waiting, time.Until(delivery.meta.Timestamp.Add(l.delay)))
	}
	if err == nil {
		fatal, err = l.retry(held, waiting, j.attempt)
	}
	// Rechecks are queued even if the message was lost, because the worker may have acted on it.
	if _, recheckErr := l.retry(grace, grace, j.recheck); recheckErr != nil {
		return fatal // the message is not acknowledged, so it is redelivered and its next worker queues the rechecks
	}
	stopHeartbeats()
	j.settle(grace, err == nil || delivery.noRetry)
	return fatal
}

// retry calls step until it succeeds, fails fatally, loses its message or is stopped. A fatal error is returned as both
// results.
func (l *loop[M]) retry(ctx, waiting context.Context, step func(context.Context) error) (fatal, err error) {
	for backoff := timing.FailureBackoff(); ; {
		err = step(ctx)
		if err == nil || errors.Is(err, ErrLost) || waiting.Err() != nil {
			return nil, err
		}
		if l.reporter.Failed(ctx, err) {
			return err, err
		}
		if backoff.Wait(waiting) != nil {
			return nil, err
		}
	}
}
