package operate

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/store"
)

// pendingPerRound is how many entities one round of a wait may find unfinished. So a wait reads at a steady rate, however many
// entities it has.
const pendingPerRound = 32

// entityChanges is the part of a store.Mirror that a wait follows.
type entityChanges interface {
	ChangesSince(*store.Cursor) (ids []string, all bool)
	View(entityID string) (store.View, bool)
}

// A waitQueue holds the entities that have not caught up, in the order in which they are polled.
type waitQueue struct {
	pending []*waiter
	poll    func(context.Context, *waiter) error
	mirror  entityChanges
	cursor  store.Cursor
	// caughtUp is called once for each entity that leaves the queue.
	caughtUp func()
	// failed is set once an entity cannot catch up by itself.
	failed bool
}

// newlyHalted gives the entities whose records have changed since the last call, and that are now gone, stopped, failed or held.
func (q *waitQueue) newlyHalted() map[string]bool {
	ids, all := q.mirror.ChangesSince(&q.cursor)
	if all {
		ids = lists.Map(q.pending, func(w *waiter) string { return w.EntityID })
	}
	halted := map[string]bool{}
	for _, id := range ids {
		if v, exists := q.mirror.View(id); !exists || !working(v) {
			halted[id] = true
		}
	}
	return halted
}

// round polls entities in turn until most of them have proved unfinished. It also polls each that has just halted.
func (q *waitQueue) round(ctx context.Context, most int) error {
	var skipped, unfinished []*waiter
	halted := q.newlyHalted()
	for _, w := range q.pending {
		if len(unfinished) >= most && !halted[w.EntityID] {
			skipped = append(skipped, w)
			continue
		}
		if w.Error == nil {
			if err := q.poll(ctx, w); err != nil {
				return err
			}
		}
		if w.Done {
			q.caughtUp()
			continue
		}
		q.failed = q.failed || w.Error != nil
		unfinished = append(unfinished, w)
	}
	q.pending = append(skipped, unfinished...)
	return nil
}
