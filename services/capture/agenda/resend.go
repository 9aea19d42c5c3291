package agenda

import (
	"time"

	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// OwesResend reports whether a feed may have missed deletes, and so must send a truncate record and then every row again.
func OwesResend(job *supervise.Job, p store.Progress) bool {
	return job.TargetKind().AppendOnly() && p.OwesComparison() && p.Comparison.Doubt.Whole
}

// ResendDue reports whether a resend is owed and can begin now. A snapshot that is under way ends first.
func (a Agenda) ResendDue(view store.View, p store.Progress) bool {
	return OwesResend(a.Job, p) && !a.SnapshotDue(&p) && !time.Now().Before(a.resendNotBefore(view, p))
}

// resendNotBefore returns when the resend that is owed may begin. A harmless event that looks like a loss may keep coming, so a
// pause lies between two resends, unless a wait request needs the second. An entity that follows no log sees no such events.
func (a Agenda) resendNotBefore(view store.View, p store.Progress) time.Time {
	afterResend := p.Resend.Snapshot != 0 && p.Resend.Snapshot == p.Snapshot.Serial
	awaited := somebodyWaits(view, &p) && a.OwesWritesToWait(view, p, view.Requests.Wait)
	if !afterResend || awaited || a.Job.Definition().SnapshotOnly {
		return time.Time{}
	}
	return p.Snapshot.Finished.Add(a.pause(p.Snapshot.Finished.Sub(p.Snapshot.Started)))
}

// OwesWritesToWait is OwesWrites for the wait request with a serial. Once a resend has begun after that request, it leaves out
// any further resend, since those may never stop coming.
func (a Agenda) OwesWritesToWait(view store.View, p store.Progress, serial uint64) bool {
	if OwesResend(a.Job, p) && serial <= p.Resend.Wait {
		p.WaiveComparison()
	}
	return a.OwesWrites(view, p)
}
