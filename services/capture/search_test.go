package capture_test

import (
	"context"
	"testing"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/internal/target"
)

// failingRoutes is a source on which no route can be followed.
type failingRoutes struct{ source.Source }

func (failingRoutes) Follow(context.Context, source.ReadOptions, *query.Route, []model.Key, model.Key, int) ([]model.Key, error) {
	return nil, source.ErrSearchFailed
}

func TestVerifyTakesAFailedSearchForAChange(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	f.exec("CREATE TABLE maker (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO maker VALUES (1, 'a')")
	f.exec("ALTER TABLE item ADD maker_id INTEGER DEFAULT 1")
	_, err := f.env.Store.Entities.Update(t.Context(), "e", func(e *store.Entity) error {
		e.Definition.Model.Root.Query = "SELECT i.id, m.name FROM item i JOIN maker m ON m.id = i.maker_id"
		return nil
	})
	f.must(err)
	f.must(f.env.Mirror.Sync(t.Context()))
	renames := script{f, make(chan string, 20)}
	f.start(capture.Run, disguise{
		source: func(s source.Source) source.Source { return failingRoutes{s} },
		target: func(t target.Target) target.Target { return afterGet{t, renames} },
	})
	f.await("the snapshot and its sweep are over", func(s store.Status) bool {
		return running(s) && s.Progress.Sweep.State == syncstatus.SweepCompleted
	})

	// The documents are behind at every look.
	for range cap(renames.statements) {
		renames.statements <- "UPDATE maker SET name = name || 'b'"
	}
	_, err = f.env.Store.Requests.Upsert(t.Context(), "e", func(r *store.Requests) error {
		r.Verify.Serial++
		return nil
	})
	f.must(err)
	var verified store.Verification
	f.await("the verification is over", func(s store.Status) bool {
		verified = s.Progress.Verify
		return !verified.Finished.IsZero()
	})
	if verified.Issue != nil || verified.Stale != 0 || verified.Unsettled != 3 {
		t.Errorf("%+v", verified)
	}
}
