package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/broker"
)

// EachPostponed calls visit with each queued message of postponed roots whose sequence is from first to last. It leaves
// them in the queue, and skips any that cannot be read.
func (e *Entity) EachPostponed(ctx context.Context, first, last uint64, visit func(*messages.Window) error) error {
	for next := first; next <= last; {
		found, err := e.nextPostponed(ctx, next)
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && found.Sequence > last:
			return nil
		case err != nil:
			return fmt.Errorf("list the rows that wait: %w", err)
		}
		m, _ := messages.Decode(found.Data) // the queue's consumer reports an unreadable message
		if w, ok := m.(*messages.Window); ok {
			if err := visit(w); err != nil {
				return err
			}
		}
		next = found.Sequence + 1
	}
	return nil
}

// nextPostponed reads the first postponed window at or after a sequence.
func (e *Entity) nextPostponed(ctx context.Context, from uint64) (broker.LeaderMessage, error) {
	ctx, cancel := broker.Exchange(ctx, e.bus.Conn(), broker.RequestTimeout)
	defer cancel()
	return e.bus.ReadFromLeader(ctx, e.StreamName(Rechecks), broker.MessageQuery{NextOf: e.rechecks(AfterOthers).subject, From: from})
}
