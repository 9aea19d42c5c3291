package logreader

import (
	"context"
	"errors"
	"time"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/changestream"
	"github.com/rootstream/rootstream/streams/timing"
)

// watch looks for what nobody tells the reader: deleted entities, a lost change stream, and logs that have been failing for too long.
func (r *Reader) watch(ctx context.Context) error {
	var checked time.Time
	for {
		changed := r.env.Mirror.Changed()
		r.removeDeleted()
		if time.Since(checked) >= r.env.Bus.AckWait()/3 {
			checked = time.Now()
			if err := r.changes.Check(ctx); errors.Is(err, changestream.ErrLost) {
				return err
			}
			r.releaseFailing(ctx)
		}
		// While a large file is applied, the configuration changes all the time.
		if err := timing.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(timing.UntilTick(r.env.Bus.AckWait() / 3)):
			checked = time.Time{}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// removeDeleted gives up the positions of deleted entities. Each stays among the saved ones, as lost, until the source has been told.
// So whoever deletes an entity can see when the source keeps nothing for it.
func (r *Reader) removeDeleted() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, m := range r.members {
		view, exists := r.env.Mirror.View(id)
		switch {
		case exists && view.Entity.Phase() != lifecycle.Deleting:
		case m.Lost == nil:
			r.giveUp(m, model.RebuildRequired.Issue("the entity was being deleted"))
		case r.retained != nil && r.retained.Entities[id].Lost != nil:
			r.remove(m)
		}
	}
}
