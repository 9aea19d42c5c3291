package agenda

import (
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

const (
	// heldAckWaits is the number of ack waits after which a held sweep is tried again. The missing source rows may have been
	// reloaded by then.
	heldAckWaits = 10
	// After a sweep whose cause may recur, the next one waits pauseFactor times as long as that sweep took, and at least
	// pauseAckWaits ack waits.
	pauseFactor   = 20
	pauseAckWaits = 2
)

// HeldRetry is how soon a sweep that is held is tried again.
func (a Agenda) HeldRetry() time.Duration { return heldAckWaits * a.Job.Env.Bus.AckWait() }

// PauseAfter returns how long to wait after a sweep whose cause may recur, so that such sweeps do not keep the source busy.
func (a Agenda) PauseAfter(ended store.Sweep) time.Duration {
	return a.pause(ended.Finished.Sub(ended.Started))
}

func (a Agenda) pause(took time.Duration) time.Duration {
	return max(pauseFactor*took, pauseAckWaits*a.Job.Env.Bus.AckWait())
}

// pausesBetween reports whether two sweeps with a trigger have a pause between them, because requests for them may keep coming.
// That is so for a comparison only on a feed, where it sends every row.
func (a Agenda) pausesBetween(trigger syncstatus.SweepTrigger) bool {
	return trigger == syncstatus.SweepToRepair || trigger == syncstatus.SweepToCompare && a.Job.TargetKind().AppendOnly()
}

// NextSweep returns the sweep to run now. If there is none, it returns the time when a sweep or a resend is due, or the zero time.
func (a Agenda) NextSweep(view store.View, p *store.Progress) (*store.Sweep, time.Time) {
	if OwesResend(a.Job, *p) {
		return nil, a.resendNotBefore(view, *p)
	}
	last := p.Sweep
	resumable := last.Generation == a.Run.Generation
	optional := last.Trigger == syncstatus.SweepByHand || last.Trigger == syncstatus.SweepOnSchedule
	if last.State == syncstatus.SweepRunning && optional && resumable {
		return &last, time.Time{}
	}
	var notBefore time.Time
	if view.Current(p.Swept.Held) && !retriesHeldNow(view, p) {
		notBefore = last.Finished.Add(a.HeldRetry())
	}
	next, due := a.owedSweep(view, p)
	repeats := last.State == syncstatus.SweepCompleted && next.Trigger == last.Trigger
	if repeats && a.pausesBetween(next.Trigger) && !somebodyWaits(view, p) {
		notBefore = last.Finished.Add(a.PauseAfter(last))
	}
	owedIsUnderWay := due && last.State == syncstatus.SweepRunning
	if request := view.Requests.Sweep; request.Serial > p.Swept.Request && !owedIsUnderWay {
		return new(Requested(request)), time.Time{}
	}
	if scheduled := view.Requests.Job; !due && scheduled > p.Swept.Job {
		next = store.Sweep{Trigger: syncstatus.SweepOnSchedule, Serial: scheduled, Mode: syncstatus.SweepFull}
		due = true
	}
	if every := time.Duration(a.Job.Definition().Model.Options.ReconcileEveryMinutes) * time.Minute; !due && every > 0 {
		next = store.Sweep{Trigger: syncstatus.SweepOnSchedule, Mode: syncstatus.SweepFull}
		due = true
		if p.Swept.Held == nil {
			times := []time.Time{p.Swept.Schedule, p.Snapshot.Finished, view.Entity.Starts().First}
			notBefore = slices.MaxFunc(times, time.Time.Compare).Add(every)
		}
	}
	begun := sameSweep(last, next) && last.State != syncstatus.SweepCompleted && resumable
	switch {
	case !due:
		return nil, time.Time{}
	case time.Now().Before(notBefore):
		return nil, notBefore
	case begun && next.Trigger != syncstatus.SweepOnSchedule:
		return &last, time.Time{} // Resume the sweep, so that the roots that it has written are not written again.
	}
	return &next, time.Time{}
}

// RespellingDue reports whether a sweep for respelled keys is owed, and when it may begin.
//
// A key that changes only in its spelling, abc to ABC, moves its document to another id. Where
// no change names the old id, the deriver asks for a sweep. Harmless changes can look the same,
// such as an update of a row that a filter keeps out, so these sweeps are coalesced and paced.
func (a Agenda) RespellingDue(view store.View, p *store.Progress) (due time.Time, owed bool) {
	switch {
	case retriesHeldNow(view, p):
	case view.Current(p.Swept.Held):
		due = p.Sweep.Finished.Add(a.HeldRetry())
	case !somebodyWaits(view, p):
		due = p.Swept.RespellingAfter
	}
	return due, view.Requests.Respelling.Serial > p.Swept.Respelling
}

// somebodyWaits reports whether a wait request is unanswered. While one is, the pauses between sweeps are skipped.
func somebodyWaits(view store.View, p *store.Progress) bool {
	return view.Requests.Wait > p.Wait.Serial
}

// retriesHeldNow reports whether a held sweep is due at once. That is so if it has been released, or if its record lacks the
// count of deletes that an operator would have to confirm.
func retriesHeldNow(view store.View, p *store.Progress) bool {
	held := p.Swept.Held
	uncounted := held != nil && held.Hold == nil && held.Issue.Code == model.MassDeleteHeld
	return uncounted || Released(view, p)
}
