package capture_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams/timing"
)

// lagging is a source whose log can be made to give nothing until somebody waits for it.
type lagging struct {
	source.Source
	late *atomic.Bool
}

func (s lagging) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	log, err := s.Source.Open(ctx, subscription, after)
	return laggingLog{log, s.late}, err
}

type laggingLog struct {
	source.Log
	late *atomic.Bool
}

func (l laggingLog) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	window, err := l.Log.Next(ctx, emit)
	for err == nil && l.late.Load() {
		err = timing.Sleep(ctx, 10*time.Millisecond)
	}
	return window, err
}

func (l laggingLog) Mark(ctx context.Context) (source.Position, error) {
	l.late.Store(false)
	return l.Log.Mark(ctx)
}

func TestARowWhoseDeleteIsUnderWayIsNotReportedAsAnOrphan(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	_, err := f.env.Store.Entities.Update(t.Context(), "e", func(e *store.Entity) error {
		e.Definition.Destination.KeyMapping.Prefix = "" // so a sweep only reports
		return nil
	})
	f.must(err)
	f.must(f.env.Mirror.Sync(t.Context()))
	var late atomic.Bool
	f.start(capture.Run, disguise{source: func(s source.Source) source.Source { return lagging{s, &late} }})
	f.await("the snapshot is over", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 3 })

	late.Store(true)
	f.exec("DELETE FROM item WHERE id = 1")
	_, err = f.env.Store.Requests.Upsert(t.Context(), "e", func(r *store.Requests) error {
		r.Repair++
		return nil
	})
	f.must(err)
	var sweep store.Sweep
	f.await("the sweep is over", func(s store.Status) bool {
		sweep = s.Progress.Sweep
		return s.Progress.Swept.Repair == 1
	})
	if sweep.Listed != 3 || sweep.Orphans != 0 || sweep.Issue != nil {
		t.Errorf("%d orphans among %d ids, and %+v", sweep.Orphans, sweep.Listed, sweep.Issue)
	}
}
