package logreader

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams/lease"
	"github.com/rootstream/rootstream/streams/timing"
)

// retainTimeout bounds one attempt to tell the source what it may forget.
const retainTimeout = time.Minute

// keepRetained tells the source the saved positions whenever there are new ones, until ctx ends. A failure only makes the source keep
// its log for longer, which its health shows.
func (r *Reader) keepRetained(ctx context.Context) error {
	var told *messages.Positions
	backoff := timing.Backoff{First: saveEvery, Longest: 15 * time.Second}
	for {
		select {
		case <-r.retainSoon:
		case <-time.After(timing.UntilTick(saveEvery)):
		case <-ctx.Done():
			return ctx.Err()
		}
		saved, err := r.retain(ctx, told)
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

// EnsureSaved makes sure that there are positions to tell the source, even if no entity has one. The source may be keeping its log for
// a change stream that was lost, or for a reader that died before its first save. The caller has checked the source's identity.
func (r *Reader) EnsureSaved(ctx context.Context) error {
	r.mu.Lock()
	r.admitted = true
	exists := r.saved != nil
	r.mu.Unlock()
	if exists {
		return nil
	}
	return r.awaitSave(ctx)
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
func (r *Reader) retain(ctx context.Context, told *messages.Positions) (*messages.Positions, error) {
	if !r.subscribing.TryAcquire(math.MaxInt32) {
		return told, nil
	}
	defer r.subscribing.Release(math.MaxInt32)
	r.mu.Lock()
	saved := r.saved
	ready := saved != told && r.admitted && r.allJoinedIn(saved)
	departed := slices.Collect(maps.Keys(r.departed))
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
		}
	}
	// A reader that has been replaced would take away what its successor's new entities need.
	if err := lease.Confirm(r.ctx); err != nil {
		return told, err
	}
	if err := r.source.Retain(ctx, r.key.readerID, needed); err != nil {
		return told, err
	}
	for _, id := range departed {
		if _, kept := needed[id]; kept {
			continue
		}
		// The entity may have left before its log had taken over what the source kept for it alone.
		if err := r.source.Unsubscribe(ctx, id); err != nil {
			return told, err
		}
		r.mu.Lock()
		delete(r.departed, id)
		r.mu.Unlock()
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
