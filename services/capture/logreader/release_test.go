package logreader

import (
	"errors"
	"testing"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/changestream"
)

// age makes an entity's troubles so far an hour older.
func (f *fixture) age(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, since := range []*time.Time{&f.members[id].failedSince, &f.members[id].strandedSince} {
		if !since.IsZero() {
			*since = since.Add(-time.Hour)
		}
	}
}

// readsOn waits until an entity's log has given a new change.
func (f *fixture) readsOn(id string) {
	f.t.Helper()
	f.source.commit(id, "1")
	_, _, err := f.next(f.open(id))
	f.must(err)
}

func TestAnOutageOfTheSourceCostsTheLastLogToComeBackNothing(t *testing.T) {
	f := newFixture(t, 1<<20) // The fake source takes 1 MiB for each commit.
	for _, id := range []string{"a", "b"} {
		f.source.update(func() { f.source.failures[id] = errors.New("the source is away") })
		_ = f.AwaitFault(t.Context(), id)
	}
	f.source.commit("a", "during the outage")
	f.mu.Lock()
	f.members["a"].failedSince = time.Now().Add(-time.Hour)
	f.mu.Unlock()
	f.source.update(func() { clear(f.source.failures) })
	f.readsOn("b")

	f.releaseFailing(t.Context())
	if keys, _, err := f.next(f.open("a")); err != nil || keys[0] != "during the outage" {
		t.Errorf("got %q, %v", keys, err)
	}
}

// A stopped entity never opens its log if its position is in a database that the pipeline's other entities have left.
func TestALogThatIsNeverOpenedDoesNotMakeTheSourceKeepItsLogForEver(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.crash()
	f.source.commit("b", "1", "2")
	f.readsOn("b")
	f.releaseFailing(t.Context())
	f.must(f.StateOf("a").Fault)

	f.age("a")
	f.releaseFailing(t.Context())
	if err := f.StateOf("a").Fault; !model.HasCode(err, model.RebuildRequired) {
		t.Fatalf("past the limit, the fault is %v", err)
	}
	f.awaitForgotten()
}

// It would take away what its successor's new entities need.
func TestAReaderThatHasBeenReplacedTellsTheSourceNothing(t *testing.T) {
	f := newFixture(t, 0)
	f.end()
	if _, err := f.retain(t.Context(), &messages.Positions{}); err == nil {
		t.Error("the source was told what to forget")
	}
}

// The first release's slot of the entity is still there if its log never got as far as the takeover.
func TestWhatTheSourceKeptForALostEntityIsFreedAfterACrash(t *testing.T) {
	f := newFixture(t, 0)
	f.end()
	changes := changestream.Of(f.env.Bus, "p")
	saved, err := changes.Load(t.Context())
	f.must(err)
	record := saved.Entities["a"]
	record.Lost = &messages.Loss{Code: string(model.RebuildRequired)}
	saved.Entities["a"] = record
	_, err = changes.Save(t.Context(), saved)
	f.must(err)

	f.start()
	f.readsOn("b")
	f.until("the entity is unsubscribed", func() bool {
		f.source.mu.Lock()
		defer f.source.mu.Unlock()
		return f.source.unsubscribed == "a"
	})
}
