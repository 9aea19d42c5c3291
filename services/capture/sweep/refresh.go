package sweep

import (
	"context"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/internal/store"
)

// Refresh runs the refresh that is owed, if there is one.
func (w Sweeper) Refresh(ctx context.Context) error {
	view, _ := w.Job.Now()
	now := w.Progress.Read()
	if !agenda.OwesRefresh(view, &now) {
		return nil
	}
	request, owed := view.Requests.Refresh, w.Agenda.Refresh(view, &now)
	if owed.Started.IsZero() {
		w.Job.Metrics.Refreshes.Inc()
		w.Progress.Note(func(p *store.Progress) { p.BeginRefresh(request) }) // Sweep stores this before it reads anything.
	}
	return w.Sweep(ctx, owed)
}
