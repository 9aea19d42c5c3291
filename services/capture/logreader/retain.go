package logreader

import (
	"context"
	"math"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams"
)

// retainTimeout bounds one attempt to tell the source what it may forget.
const retainTimeout = time.Minute

// keepRetained tells the source the saved positions whenever there are new ones, until ctx ends. A failure only makes the source keep
// its log for longer, which its health shows.
func (r *Reader) keepRetained(ctx context.Context) error {
	var told *messages.Positions
	// known holds the subscriptions that the source may keep something for.
	known := map[string]bool{}
	backoff := streams.Backoff{First: saveEvery, Longest: 15 * time.Second}
	for {
		select {
		case <-r.retainSoon:
		case <-time.After(streams.UntilTick(saveEvery)):
		case <-ctx.Done():
			return ctx.Err()
		}
		saved, err := r.retain(ctx, told, known)
		if err == nil {
			if saved != told {
				r.noteRetained(saved)
			}
			told = saved
			backoff.Reset()
			continue
		}
		r.log.Debug().Err(err).Msg("could not tell the source what it may forget")
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

func (r *Reader) noteRetained(saved *messages.Positions) {
	r.mu.Lock()
	r.retained = saved
	r.mu.Unlock()
	for _, record := range saved.Entities {
		if record.Lost != nil {
			r.removeDeleted()
			return
		}
	}
}

// retain tells the source the saved positions, unless it has been told them or cannot be told now. It returns those that it knows then.
func (r *Reader) retain(ctx context.Context, told *messages.Positions, known map[string]bool) (*messages.Positions, error) {
	if !r.subscribing.TryAcquire(math.MaxInt32) {
		return told, nil
	}
	defer r.subscribing.Release(math.MaxInt32)
	r.mu.Lock()
	saved := r.saved
	ready := saved != told && r.admitted && r.allJoinedIn(saved)
	r.mu.Unlock()
	if !ready {
		return told, nil
	}
	ctx, cancel := context.WithTimeout(ctx, retainTimeout)
	defer cancel()
	needed := map[string]source.Position{}
	for _, record := range saved.Entities {
		if record.Lost == nil {
			needed[record.Subscription] = source.Position(record.Position)
			known[record.Subscription] = true
		}
	}
	// A reader that has been replaced would take away what its successor's new entities need.
	if len(known) > len(needed) || told == nil {
		if err := streams.ConfirmLease(r.ctx); err != nil {
			return told, err
		}
	}
	if err := r.source.Retain(ctx, r.key.readerID, needed); err != nil {
		return told, err
	}
	for id := range known {
		if _, kept := needed[id]; kept {
			continue
		}
		// The entity may have left before its log had taken over what the source kept for it alone.
		if err := r.source.Unsubscribe(ctx, id); err != nil {
			return told, err
		}
		delete(known, id)
	}
	return saved, nil
}

// allJoinedIn reports whether every member that has a position has one among the saved. A save that failed may have left one out.
func (r *Reader) allJoinedIn(saved *messages.Positions) bool {
	for id, m := range r.members {
		record, known := saved.Entities[id]
		if m.Lost == nil && (!known || record.Lost != nil) {
			return false
		}
	}
	return true
}
