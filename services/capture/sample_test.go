package capture_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams/timing"
)

// A flickering target has item 1 deleted before each look at its document, and inserted again just after.
type flickering struct {
	target.Target
	f    *fixture
	turn *sync.Mutex
}

func (t flickering) Open(ctx context.Context, spec target.Spec) (target.Destination, error) {
	destination, err := t.Target.Open(ctx, spec)
	return flickeringDestination{destination, t.f, t.turn}, err
}

type flickeringDestination struct {
	target.Destination
	f    *fixture
	turn *sync.Mutex
}

func (d flickeringDestination) Get(ctx context.Context, ids []string) ([][]byte, error) {
	at := slices.Index(ids, "I::1")
	if at < 0 {
		return d.Destination.Get(ctx, ids)
	}
	d.turn.Lock()
	defer d.turn.Unlock()
	if _, err := d.f.db.ExecContext(ctx, "DELETE FROM item WHERE id = 1"); err != nil {
		return nil, err
	}
	for {
		bodies, err := d.Destination.Get(ctx, ids)
		if err != nil {
			return nil, err
		}
		if bodies[at] == nil {
			_, err = d.f.db.ExecContext(ctx, "INSERT INTO item VALUES (1)")
			return bodies, err
		}
		if err := timing.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func TestARootThatComesAndGoesIsNoLossOfTheTarget(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	turn := &sync.Mutex{}
	f.start(capture.Run, disguise{target: func(t target.Target) target.Target { return flickering{t, f, turn} }})

	progress := f.wait()
	if progress.Swept.Rebuild != 0 {
		t.Error("the target lost nothing, and was rebuilt")
	}
	if progress.Counters.Deleted == 0 {
		t.Error("the root's document was never looked up")
	}
}
