package agenda

import (
	"time"

	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// refreshEvery is the least time from the start of one refresh to the start of the next, unless a wait request needs the second.
// Without it a small entity would be refreshed for almost every change of a burst.
const refreshEvery = time.Second

// OwesRefresh reports whether a request for a refresh is unanswered. OwesWrites leaves refreshes out, since on a busy source one
// may always be owed.
func OwesRefresh(view store.View, p *store.Progress) bool {
	return view.Requests.Refresh.Serial > p.Swept.Refresh
}

// RefreshDue reports whether a refresh is owed, and when it may begin. A new request does not wait for a held sweep, because its
// change may have brought the missing roots back.
func (a Agenda) RefreshDue(view store.View, p *store.Progress) (due time.Time, owed bool) {
	last := p.Sweep
	nothingNew := view.Requests.Refresh.Serial <= p.Refresh.Ended
	switch {
	case retriesHeldNow(view, p):
	case nothingNew && view.Current(p.Swept.Held):
		due = last.Finished.Add(a.HeldRetry())
	case last.Trigger == syncstatus.SweepToRefresh && last.State != syncstatus.SweepRunning && !somebodyWaits(view, p):
		due = last.Started.Add(refreshEvery)
	}
	return due, OwesRefresh(view, p)
}

// Refresh returns the refresh to run: the one that has been begun, or else a new one for all the requests so far.
func (a Agenda) Refresh(view store.View, p *store.Progress) store.Sweep {
	request, last := view.Requests.Refresh, p.Sweep
	begun := last.Trigger == syncstatus.SweepToRefresh && last.Serial > p.Swept.Refresh && last.Generation == a.Run.Generation
	if begun && (last.State == syncstatus.SweepRunning || last.Serial == request.Serial) {
		return last
	}
	next := store.Sweep{Trigger: syncstatus.SweepToRefresh, Serial: request.Serial, Mode: syncstatus.SweepSourceMembers}
	if request.Removing > p.Swept.Refresh {
		next.Mode = syncstatus.SweepFull
	}
	return next
}

// RefreshWillList reports whether a refresh is owed that may delete documents, and has yet to begin its search for orphans.
func RefreshWillList(request store.RefreshRequest, p *store.Progress) bool {
	last := p.Sweep
	listingNow := last.Trigger == syncstatus.SweepToRefresh && last.State == syncstatus.SweepRunning && last.MembersDone
	return request.Removing > p.Swept.Refresh && (!listingNow || request.Removing > last.Serial)
}
