package operate

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/store"
)

// pendingPerRound is how many entities one round of a wait may find unfinished. So a wait reads at a steady rate, however many
// entities it has.
const pendingPerRound = 32

// A waitQueue holds the entities that have not caught up, in the order in which they are polled.
type waitQueue struct {
	pending []*waiter
	poll    func(context.Context, *waiter) error
	// view finds an entity in memory.
	view func(entityID string) (store.View, bool)
	// caughtUp is called once for each entity that leaves the queue.
	caughtUp func()
	// failed is set once an entity cannot catch up by itself.
	failed bool
}

// round polls entities in turn until most of them have proved unfinished. It also polls each that looks stopped, failed or held.
func (q *waitQueue) round(ctx context.Context, most int) error {
	var skipped, unfinished []*waiter
	for _, w := range q.pending {
		if len(unfinished) >= most {
			if v, exists := q.view(w.EntityID); exists && working(v) {
				skipped = append(skipped, w)
				continue
			}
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
