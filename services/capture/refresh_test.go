package capture_test

import (
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/capture"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

func TestRequestsForARefreshShareOnePassAndCountAsLag(t *testing.T) {
	f := newFixture(t, lifecycle.StartOptions{})
	stop := f.start(capture.Run, disguise{})
	f.await("the snapshot is over", func(s store.Status) bool { return running(s) && s.Progress.Counters.Written == 3 })
	stop()

	anHourAgo := time.Now().Add(-time.Hour)
	f.must(f.env.Store.AskRefresh(t.Context(), "e", anHourAgo, false))
	for range 10 {
		f.must(f.env.Store.AskRefresh(t.Context(), "e", time.Now(), true))
	}
	f.must(f.env.Mirror.Sync(t.Context()))
	view, _ := f.env.Mirror.View("e")
	progress, _, err := f.env.Store.Progress.GetOrZero(t.Context(), "e")
	f.must(err)
	if request := view.Requests.Refresh; request.Serial != 2 || request.Removing != 2 || !request.Since.Equal(anHourAgo) {
		t.Errorf("the request is %+v", request)
	}
	f.await("the lag includes the request", func(s store.Status) bool { return s.Lag != nil && *s.Lag >= time.Hour })

	f.start(capture.Run, disguise{})
	var status store.Status
	f.await("the refresh is over", func(s store.Status) bool {
		status = s
		return s.Progress.Swept.Refresh == 2 && running(s) && s.Lag != nil && *s.Lag < time.Hour
	})
	sweep := status.Progress.Sweep
	if sweep.Trigger != syncstatus.SweepToRefresh || sweep.Mode != syncstatus.SweepFull || sweep.Roots != 3 || len(status.Warnings) > 0 {
		t.Errorf("the sweep is %+v, and the warnings are %v", sweep, status.Warnings)
	}
	if read := status.Progress.Counters.Unchanged - progress.Counters.Unchanged; read != 3 {
		t.Errorf("%d documents were read again", read)
	}
}
