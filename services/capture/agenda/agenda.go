// Package agenda works out from an entity's records which snapshots and sweeps it owes, and when each is due. It changes nothing.
package agenda

import (
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// An Agenda says which snapshots and sweeps one entity needs under one run. A task is "owed" from the time when it is needed
// until it has ended.
type Agenda struct {
	Job *supervise.Job
	Run *store.Run
}

// SnapshotDue reports whether a snapshot has yet to begin or to end.
func (a Agenda) SnapshotDue(p *store.Progress) bool {
	asked := a.Run.Snapshot()
	return !asked.Waived && (p.Snapshot.Serial < asked.Serial || p.Snapshot.Finished.IsZero())
}

// SnapshotAhead reports whether a snapshot has yet to begin.
func (a Agenda) SnapshotAhead(p *store.Progress) bool {
	asked := a.Run.Snapshot()
	return !asked.Waived && p.Snapshot.Serial != asked.Serial
}

// OwesWrites reports whether the target is known to need a snapshot or a sweep that has not ended.
func (a Agenda) OwesWrites(view store.View, p store.Progress) bool {
	_, owed := a.owedSweep(view, &p)
	asked := view.Requests.Sweep.Serial > p.Swept.Request
	return owed || asked || a.OwesRetry(&p) || a.SnapshotDue(&p)
}

// owedSweep returns the most urgent automatic sweep that the target needs in order to be correct. It reports false if there is
// none.
func (a Agenda) owedSweep(view store.View, p *store.Progress) (store.Sweep, bool) {
	switch {
	case a.Run.OwesRebuild(p.Done()):
		return store.Sweep{Trigger: syncstatus.SweepToRebuild, Serial: a.Run.Rebuild().Serial, Mode: syncstatus.SweepFull}, true
	case view.Requests.Repair > p.Swept.Repair:
		return store.Sweep{Trigger: syncstatus.SweepToRepair, Serial: view.Requests.Repair, Mode: syncstatus.SweepFull}, true
	case a.Run.OwesSnapshot(p.Done()):
		return store.Sweep{Trigger: syncstatus.SweepAfterSnapshot, Serial: a.Run.Snapshot().Serial, Mode: syncstatus.SweepTargetIDs}, true
	case p.OwesComparison():
		return a.comparison(p), true
	case p.OwesFilling() && !a.OwesRewrite(p):
		return store.Sweep{Trigger: syncstatus.SweepToReplace, Serial: p.Replacement.Serial, Mode: syncstatus.SweepFull}, true
	}
	return a.rewrite(), a.OwesRewrite(p)
}

// OwesRewrite reports whether the documents have yet to be written again after a change of the entity's definition.
func (a Agenda) OwesRewrite(p *store.Progress) bool {
	entity := a.Job.View.Entity
	return entity.ResyncDue() && p.Swept.Rewrite < entity.Revision
}

// rewrite gives the sweep that writes the documents again under the present definition.
func (a Agenda) rewrite() store.Sweep {
	entity := a.Job.View.Entity
	owed := store.Sweep{Trigger: syncstatus.SweepToRewrite, Serial: entity.Revision, Mode: syncstatus.SweepSourceMembers}
	if entity.Definition.Table == nil && !a.Job.TargetKind().AppendOnly() {
		owed.Mode = syncstatus.SweepFull // The new SQL may select fewer roots, which leaves orphans.
	}
	return owed
}

// comparison returns the sweep for the last comparison that was asked for. A comparison is a sweep that settles a doubt by
// writing again the documents that differ from the source.
func (a Agenda) comparison(p *store.Progress) store.Sweep {
	owed := store.Sweep{Trigger: syncstatus.SweepToCompare, Serial: p.Comparison.Serial, Mode: syncstatus.SweepSourceMembers}
	if p.Comparison.Doubt.Whole && !a.Job.TargetKind().AppendOnly() {
		owed.Mode = syncstatus.SweepFull
	}
	return owed
}

// ComparisonWillList reports whether a comparison has yet to begin its search for orphans.
func (a Agenda) ComparisonWillList(p store.Progress) bool {
	owed, last := a.comparison(&p), p.Sweep
	listingNow := sameSweep(last, owed) && last.State == syncstatus.SweepRunning && last.MembersDone
	return p.OwesComparison() && owed.Mode == syncstatus.SweepFull && !listingNow
}

// sameSweep reports whether two sweeps answer the same request.
func sameSweep(a, b store.Sweep) bool { return a.Trigger == b.Trigger && a.Serial == b.Serial }

// SavesAndStarts returns a number that rises with every save and start. Either may let a skipped root through: a save may raise a
// limit of the entity, and a start may follow the raising of a limit in the target.
func (a Agenda) SavesAndStarts() uint64 {
	entity := a.Job.View.Entity
	return entity.Revision + entity.Starts().Serial
}

// OwesRetry reports whether the skipped roots have yet to be tried again since the last save or start.
func (a Agenda) OwesRetry(p *store.Progress) bool { return p.Swept.Retried < a.SavesAndStarts() }

// ByHand reports whether a person asked for the sweep. The delete guard does not apply to such a sweep.
func (a Agenda) ByHand(s store.Sweep) bool {
	return s.Trigger == syncstatus.SweepByHand || s.Trigger == syncstatus.SweepToRebuild && a.Run.Rebuild().ByHand
}

// Requested returns the initial state of the sweep that a person has asked for.
func Requested(request store.SweepRequest) store.Sweep {
	return store.Sweep{Trigger: syncstatus.SweepByHand, Serial: request.Serial, Mode: request.Mode, DryRun: request.DryRun}
}

// Released reports whether a person has confirmed the deletes of the sweep that is held.
func Released(view store.View, p *store.Progress) bool {
	return view.Requests.Release.Covers(store.HoldOf(p.Swept.Held))
}
