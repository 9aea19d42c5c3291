package operate

import (
	"context"
	"strconv"
	"testing"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// allRunning is a mirror in which every entity runs, but for one that may have been deleted.
type allRunning struct{ deleted string }

func (m *allRunning) ChangesSince(*store.Cursor) ([]string, bool) {
	return []string{"999", m.deleted}, false
}

func (m *allRunning) View(id string) (store.View, bool) {
	running := store.View{Pipeline: &model.Pipeline{}, Entity: &store.Entity{}}
	running.Entity.Apply(lifecycle.Start{})
	return running, id != m.deleted
}

func TestARoundOfAWaitReadsNoMoreForMoreEntities(t *testing.T) {
	const entities = 1000
	mirror := new(allRunning)
	polls, finished, caughtUp := map[string]int{}, false, 0
	queue := waitQueue{
		mirror:   mirror,
		caughtUp: func() { caughtUp++ },
		poll: func(_ context.Context, w *waiter) error {
			polls[w.EntityID]++
			if w.EntityID == mirror.deleted {
				w.Error = new(model.NotFound.Issue("deleted"))
			} else {
				w.Done = finished
			}
			return nil
		},
	}
	for n := range entities {
		w := new(waiter)
		w.EntityID = strconv.Itoa(n)
		queue.pending = append(queue.pending, w)
	}
	round := func() {
		if err := queue.round(t.Context(), 10); err != nil {
			t.Fatal(err)
		}
	}
	for range entities / 10 {
		round()
	}
	for n := range entities {
		if count := polls[strconv.Itoa(n)]; count != 1 {
			t.Fatalf("entity %d was polled %d times in one turn", n, count)
		}
	}
	mirror.deleted = "700"
	if round(); !queue.failed {
		t.Error("the entity that is gone had to wait for its turn")
	}
	finished = true
	if round(); caughtUp != entities-1 || len(queue.pending) != 1 {
		t.Errorf("%d have caught up in one round, and %d are left", caughtUp, len(queue.pending))
	}
}
