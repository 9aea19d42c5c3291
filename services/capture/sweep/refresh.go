package sweep

import (
	"context"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// Refresh runs the refresh that is owed, if there is one.
//
// A feed has no ids to list. So where roots may be gone it resends, which tells its consumers to drop the rows that they have.
func (w Sweeper) Refresh(ctx context.Context) error {
	view, _ := w.Job.Now()
	now := w.Progress.Read()
	if !agenda.OwesRefresh(view, &now) {
		return nil
	}
	request, owed := view.Requests.Refresh, w.Agenda.Refresh(view, &now)
	if w.Job.TargetKind().AppendOnly() && (owed.Mode == syncstatus.SweepFull || agenda.OwesResend(w.Job, now)) {
		return w.Progress.Record(ctx, func(p *store.Progress) { p.ResendForRefresh(request) })
	}
	if owed.Started.IsZero() {
		w.Job.Metrics.Refreshes.Inc()
		w.Progress.Note(func(p *store.Progress) { p.BeginRefresh(request) }) // Sweep stores this before it reads anything.
	}
	return w.Sweep(ctx, owed)
}
