package capture_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
)

// failing is a source whose log can be made to fail once.
type failing struct {
	source.Source
	next atomic.Pointer[func() error]
}

func (s *failing) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	log, err := s.Source.Open(ctx, subscription, after)
	return failingLog{log, s}, err
}

type failingLog struct {
	source.Log
	source *failing
}

func (l failingLog) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	if fail := l.source.next.Swap(nil); fail != nil {
		return source.Window{}, (*fail)()
	}
	return l.Log.Next(ctx, emit)
}

func TestWhatACaptureFindsAfterLosingItsLeaseStopsNothing(t *testing.T) {
	for _, code := range []model.Code{model.RetentionExceededResyncRequired, model.SourceShapeChanged} {
		t.Run(string(code), func(t *testing.T) {
			f, s := newFixture(t, lifecycle.StartOptions{}), &failing{}
			f.start(capture.Run, disguise{source: func(inner source.Source) source.Source {
				s.Source = inner
				return s
			}})
			f.await("the snapshot is over", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 3 })
			leases, err := f.env.Bus.JetStream().KeyValue(t.Context(), "rootstream_leases")
			f.must(err)
			deposed := make(chan error)
			s.next.Store(new(func() error {
				deposed <- leases.Delete(t.Context(), "reader.p")
				return code.Issue("the position is long past").Fatal()
			}))
			f.must(<-deposed)
			f.exec("INSERT INTO item VALUES (4)")
			f.await("the change is through", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 4 })
		})
	}
}
