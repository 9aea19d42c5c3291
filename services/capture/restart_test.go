package capture_test

import (
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Writers read a document again if it was built under an earlier epoch. A row that the target refused may still be queued as it was
// when the entity failed, and would stop it again although the row has been mended.
func TestAStartAfterAFaultBeginsANewEpoch(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	f.start(capture.Run, disguise{})
	epochAfterStart := func() uint64 {
		_, err := f.env.Store.Entities.Update(t.Context(), "e", func(e *store.Entity) error {
			e.Apply(lifecycle.Stop{})
			e.Apply(lifecycle.Start{At: time.Now()})
			return nil
		})
		f.must(err)
		f.wait()
		f.must(f.env.Mirror.Sync(t.Context()))
		view, _ := f.env.Mirror.View("e")
		return view.Run.Epoch
	}
	f.wait()
	first := epochAfterStart()

	view, _ := f.env.Mirror.View("e")
	f.must(f.env.Store.Faults.Put(t.Context(), "e", view.NewFault(model.TargetRejectedRow.Issue("the target refused a row"))))
	if epoch := epochAfterStart(); epoch != first+1 {
		t.Errorf("a start after a fault went from epoch %d to %d", first, epoch)
	}
	if epoch := epochAfterStart(); epoch != first+1 {
		t.Errorf("a plain start went from epoch %d to %d", first+1, epoch)
	}
}
