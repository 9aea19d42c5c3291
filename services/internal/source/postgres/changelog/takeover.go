package changelog

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/subscribe"
	"github.com/rootstream/rootstream/streams/timing"
)

// The first release gave each entity a slot and a publication of its own. The log of such an entity reads on from that slot. Meanwhile
// it has the reader's slot and publication made ready, and it moves there once it has reached the point from which they have all of
// its changes. Nothing is dropped before Retain shows a saved position that no longer needs it, so the process may die at any moment.
//
// The entities may have used up the server's slots. A slot can be read through any publication, so they then first move to the slot
// of one of them. That frees the others.

// A takeover is the work that makes a slot ready for a log.
type takeover struct {
	stop context.CancelFunc
	// done is closed when the work has ended. destination is then where the log can move, unless the work was stopped.
	done        chan struct{}
	destination *position.Position
}

// takeOver moves a log that is not in its reader's slot, if it can be moved now. It returns the number of changes emitted.
func (l *Log) takeOver(ctx context.Context, emit func(*source.Change)) (int, error) {
	if l.current().Slot == l.reader.slot {
		return 0, nil
	}
	if l.takeover == nil {
		l.startTakeover(0)
	}
	select {
	case <-l.takeover.done:
	default:
		return 0, nil
	}
	to := l.takeover.destination
	if l.current().LSN < to.LSN {
		return 0, nil
	}
	// This is the last chance to notice a gap in the old publication.
	if inserted, err := l.watch(ctx, true, emit); err != nil || inserted > 0 || l.doubt != nil {
		return inserted, err
	}
	l.takeover.stop()
	l.takeover = nil
	moved := l.current().MovedTo(*to)
	if !l.canRead(ctx, moved) {
		l.startTakeover(time.Second) // The old slot still has everything.
		return 0, nil
	}
	old := l.member()
	if err := l.join(ctx, moved); err != nil {
		return 0, err
	}
	old.Leave()
	l.reader.note(l.subscription.EntityID, moved)
	l.member().Want(max(moved.LSN, l.lastMark()))
	return 0, nil
}

// canRead reports whether a position's slot and publications have had no gap since they were made ready.
func (l *Log) canRead(ctx context.Context, at position.Position) bool {
	s, err := l.follower.slots.Read(ctx, at.Slot)
	if err == nil {
		err = s.Check(at.LSN)
	}
	if model.IsFatal(err) {
		l.reader.stopLending(at.Slot)
	}
	if err != nil {
		return false
	}
	_, err = l.follower.audit(ctx, l.subscription, at)
	return err == nil
}

func (l *Log) startTakeover(pause time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	t := &takeover{stop: stop, done: make(chan struct{})}
	l.takeover = t
	go func() {
		if timing.Sleep(ctx, pause) == nil {
			t.destination = l.prepare(ctx)
		}
		close(t.done)
		if t.destination != nil {
			l.member().Want(t.destination.LSN)
		}
	}()
}

// prepare tries until a slot is ready for the log, and returns the position from which it is. It returns nil if ctx ends first. A
// failure is no error, since the log can be read from its old slot for as long as it takes.
func (l *Log) prepare(ctx context.Context) *position.Position {
	f, r := l.follower, l.reader
	request := subscribe.Request{Subscription: l.subscription, Created: r.slotCreated}
	backoff := timing.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second}
	// walEnd is where the WAL ended when the server was first found to have no slot to spare.
	var walEnd *position.Position
	for {
		to, err := f.subscriber.Prepare(ctx, request)
		switch {
		case err == nil:
			return &to
		case !request.Published && (model.HasCode(err, model.CaptureNotEnabled) || model.HasCode(err, model.AuthenticationFailed)):
			// The login may no longer publish, so the entity keeps its publication.
			request.Published = true
		case model.HasCode(err, model.ReplicationSlotsExhausted):
			// Only a log that has caught up lends its slot, so that the others need not wait for it.
			at := l.current()
			lent := r.lend(at.Slot, walEnd != nil && at.LSN >= walEnd.LSN)
			borrows := lent != "" && lent != at.Slot
			if walEnd != nil && !borrows {
				break
			}
			if end, err := f.pool.EndOfWAL(ctx); err == nil {
				walEnd = &position.Position{Slot: lent, LSN: end}
				l.member().Want(end)
				if borrows {
					return walEnd
				}
			}
		}
		if backoff.Wait(ctx) != nil {
			return nil
		}
	}
}

// lend returns the slot that entities move to while the server has none to spare. If there is none and offered is set, that becomes
// the given slot.
func (r *reader) lend(slotName string, offered bool) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lent == "" && offered {
		r.lent = slotName
	}
	return r.lent
}

// stopLending makes way for another slot to be lent, if the given one is.
func (r *reader) stopLending(slotName string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lent == slotName {
		r.lent = ""
	}
}
