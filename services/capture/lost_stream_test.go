package capture_test

import (
	"testing"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams/changestream"
)

func TestTheSourceKeepsNothingForAStoppedEntityWhosePositionWasLost(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	stopCapture := f.start(capture.Run, disguise{})
	f.await("the snapshot is over", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 3 })
	stopCapture()
	_, err := f.env.Store.Entities.Update(t.Context(), "e", func(e *store.Entity) error {
		e.Apply(lifecycle.Stop{})
		return nil
	})
	f.must(err)
	f.must(f.env.Mirror.Sync(t.Context()))
	f.must(changestream.Of(f.env.Bus, "p").Delete(t.Context()))

	f.start(capture.Run, disguise{})
	f.await("the file has no triggers", func(store.Status) bool {
		var triggers int
		f.must(f.db.QueryRowContext(t.Context(), "SELECT count(*) FROM sqlite_schema WHERE type = 'trigger'").Scan(&triggers))
		return triggers == 0
	})
}
