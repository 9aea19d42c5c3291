package streams

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
)

// When says how long a recheck waits. Each delay has a queue of its own, so
// the oldest recheck of a queue is always the next that is due.
type When string

// The delays. With the default ack wait, Soon is a minute and Late an hour.
const (
	Now  When = "now"
	Soon When = "soon"
	Late When = "late"
	// AfterLog is the queue of deferred deletes. They wait until the capture has caught up with the log, not for a fixed
	// time.
	AfterLog When = "deletes"
	// AfterOthers is the queue of postponed roots. Their rows wait until other rows have freed a unique value.
	AfterOthers When = "postponed"
)

// Whens lists the queues that wait for a fixed time.
var Whens = []When{Now, Soon, Late}

func (b *Bus) delay(when When) time.Duration {
	switch when {
	case Soon:
		return 2 * b.AckWait()
	case Late:
		return 120 * b.AckWait()
	}
	return 0
}

// errRechecksFull means that rechecks could not be queued, so a sweep has to replace them.
var errRechecksFull = errors.New("the stream of rechecks is full")

// errRecheckAsleep means the same for a worker that comes so late that the entity has fallen asleep.
var errRecheckAsleep = errors.New("a worker that had been frozen may have written old documents")

// recheck queues roots to be read again. It never waits for room, because full queues could then wait for each other and deadlock.
// It returns the sequence of its first message.
func (e *Entity) recheck(ctx context.Context, when When, of messages.Header, roots []messages.Root) (uint64, error) {
	header := messages.Header{
		Generation: of.Generation,
		Epoch:      of.Epoch,
		Origin:     messages.FromRecheck,
		Position:   of.Position,
		Window:     of.Window,
	}
	if when == AfterLog || when == AfterOthers {
		header.Origin = of.Origin // the capture has to know what led to the read
	}
	data, err := messages.Encode(&messages.Window{Header: header, Roots: roots})
	if err != nil {
		return 0, err
	}
	if len(data) > e.bus.InlineLimit() {
		if len(roots) == 1 {
			return 0, errRechecksFull
		}
		half := len(roots) / 2
		first, firstErr := e.recheck(ctx, when, of, roots[:half])
		_, secondErr := e.recheck(ctx, when, of, roots[half:])
		return first, errors.Join(firstErr, secondErr)
	}
	ack, err := e.send(ctx, Rechecks, &nats.Msg{Subject: e.rechecks(when).subject, Data: data})
	if isFull(err) {
		return 0, errRechecksFull
	} else if err != nil {
		return 0, err
	}
	e.announce()
	return ack.Sequence, nil
}

// A RecheckMark is a reading of the stream of rechecks. Two marks differ if a recheck was queued between them.
type RecheckMark struct {
	// Waiting is set if immediate rechecks are queued, and Deferred if deferred deletes are.
	Waiting, Deferred bool
	// Postponed is set if postponed roots are queued.
	Postponed bool
	// Last is the sequence of the last message of any kind that was queued.
	Last uint64
}

// MarkRechecks reads the present state of the stream of rechecks.
func (e *Entity) MarkRechecks(ctx context.Context) (mark RecheckMark, err error) {
	err = e.visit(ctx, func(uint64) error {
		info, err := e.streamInfo(ctx, Rechecks, e.rechecks("*").subject)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			// Only the capture's session knows by itself that the entity sleeps.
			if record, _, _ := e.readSleep(ctx); record != nil && record.Asleep {
				return nil
			}
		}
		if err != nil {
			return err
		}
		queued := func(when When) bool { return info.State.Subjects[e.rechecks(when).subject] > 0 }
		mark = RecheckMark{Waiting: queued(Now), Deferred: queued(AfterLog), Postponed: queued(AfterOthers), Last: info.State.LastSeq}
		return nil
	}, func() error {
		mark.Last = e.keeper.lastRecheck
		return nil
	})
	return mark, err
}
