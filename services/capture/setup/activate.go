package setup

import (
	"context"
	"reflect"
	"slices"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/capture/targetwatch"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/services/internal/target"
)

// An activation prepares the target for a new plan, and writes the run that the other services then work under.
type activation struct {
	job      *supervise.Job
	record   *Record
	progress *progress.Recorder
	layout   *document.Layout
	position position
}

func (a activation) activate(ctx context.Context, next planned) error {
	if err := a.preventStaleRows(ctx, &next); err != nil {
		return err
	}
	if err := a.setUp(ctx, next); err != nil {
		return a.markIfExpiring(ctx, err)
	}
	// A feed's resend is no longer owed once the stored run says that the target is to be emptied.
	if a.record.run.Phase() == lifecycle.Emptying && agenda.OwesResend(a.job, a.progress.Read()) {
		view, _ := a.job.Now()
		return a.progress.Record(ctx, func(p *store.Progress) {
			p.WaiveComparison()
			p.Resend = store.Resend{Snapshot: a.record.run.Snapshot().Serial, Wait: view.Requests.Wait}
		})
	}
	return nil
}

// setUp carries out the event lifecycle.SetUp.
func (a activation) setUp(ctx context.Context, next planned) error {
	old := a.record.run
	lanesChange := old.Phase() != lifecycle.New && !lanesFor(a.job, a.layout).areOf(old)
	transition := a.record.next(lifecycle.SetUp{
		Fingerprint: next.fingerprint,
		Snapshot:    next.asked.Snapshot,
		EmptyFirst:  next.asked.EmptyFirst,
		LanesChange: lanesChange,
		MayRebuild:  a.job.Definition().MayRebuild(a.job.TargetKind()),
		Done:        a.progress.Done(),
	})
	if transition.Refusal != nil {
		return transition.Refusal.Fatal()
	}
	if transition.Has(lifecycle.CheckPosition) {
		if err := a.position.check(ctx); err != nil {
			return err
		}
	}
	// A redefinition counts as a new plan, so that the writers drop the documents that were built from the earlier one.
	newPlan := !store.Same(next.plan, &old.Plan) || next.redefined
	sameShape := !newPlan && !lanesChange && store.Same(next.tables, old.Tables) && store.Same(next.surroundings, old.Surroundings)
	startsOver := transition.Has(lifecycle.BeginGeneration) || old.Phase() == lifecycle.Broken
	if a.record.current() && sameShape && !startsOver {
		old.Plan.Rows = next.plan.Rows // The stored run is still valid. Only the row estimate, which is not stored, is new.
		return nil
	}
	if !a.record.current() || newPlan {
		if err := a.prepareTarget(ctx, next.plan, transition.Has(lifecycle.PrepareEmptying)); err != nil {
			return err
		}
	}
	run := a.nextRun(next, transition, newPlan)
	if transition.Has(lifecycle.MarkTarget) {
		// Take a new mark now. Earlier losses no longer matter, but any loss from the first page on must be noticed.
		mark, _, err := a.destination().Mark(ctx, "")
		if err != nil {
			return err
		}
		run.TargetMark = string(mark)
	}
	a.record.run = run
	return a.record.commit(ctx, transition)
}

func (a activation) prepareTarget(ctx context.Context, plan *query.Plan, emptying bool) error {
	if err := a.job.Overlap.ProtectSource(ctx, plan); err != nil {
		return err
	}
	if err := a.job.Overlap.CheckNeighbours(ctx); err != nil {
		return err
	}
	server, err := a.job.Target()
	if err != nil {
		return failure.OfTarget(err)
	}
	spec := supervise.SpecOf(a.job.View.Pipeline, a.job.Definition(), a.layout)
	spec.Emptying = emptying
	return failure.OfTarget(server.Prepare(ctx, spec))
}

// nextRun gives a copy of the run with the new plan, and with the counters that a transition raises.
func (a activation) nextRun(next planned, transition lifecycle.Transition, newPlan bool) *store.Run {
	old := a.record.run
	run := new(*old)
	run.Revision = a.job.View.Entity.Revision
	run.Plan = *next.plan
	run.Tables = next.tables
	run.Surroundings = next.surroundings
	if old.Phase() == lifecycle.New {
		lanesFor(a.job, a.layout).giveTo(run)
	}
	if transition.Has(lifecycle.BeginGeneration) {
		run.Generation++
	}
	if run.Generation != old.Generation || run.Revision != old.Revision || newPlan || a.followsFault() {
		run.Epoch++
	}
	if transition.Has(lifecycle.ChangeIDs) {
		run.KeyGeneration = run.Generation
		run.Keyspaces = a.nextKeyspaces(next.plan, transition.Has(lifecycle.ChangePlace))
	}
	return run
}

// followsFault reports whether the stored run was stopped by a fault. The cure may have been at the source, so the documents that are
// still queued from that run have to be read again.
func (a activation) followsFault() bool {
	fault, old := a.job.View.Fault, a.record.run
	return fault != nil && fault.Start >= old.Start() && !a.record.current()
}

// nextKeyspaces gives the key mappings that may have documents in the entity's place, with the new one last.
func (a activation) nextKeyspaces(plan *query.Plan, newPlace bool) []store.Keyspace {
	old := a.record.run
	earlier := old.Keyspaces
	if newPlace {
		earlier = nil
	} else if a.progress.Read().Swept.Keyspaces == old.KeyGeneration {
		earlier = earlier[max(len(earlier)-1, 0):] // The older mappings are swept, so their ids may be somebody else's by now.
	}
	added := store.Keyspace{Mapping: a.job.Definition().Destination.KeyMapping, Key: plan.KeyColumns()}
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(k store.Keyspace) bool { return reflect.DeepEqual(k, added) })
	return append(earlier, added)
}

func (a activation) destination() *targetwatch.LazyDestination {
	return &targetwatch.LazyDestination{Job: a.job, Layout: a.layout}
}

// markSinceRun asks the target for its mark, and whether it has lost documents since the mark that is stored in the run.
func (a activation) markSinceRun(ctx context.Context) (now target.Mark, loss string, err error) {
	return a.destination().Mark(ctx, target.Mark(a.record.run.TargetMark))
}

// markIfExpiring handles a start that was refused because the target expires documents. It stores the target's mark, so that
// the next start notices the loss even if expiry has been turned off by then. It returns the refusal.
func (a activation) markIfExpiring(ctx context.Context, refusal error) error {
	if !model.HasCode(refusal, model.TargetExpiresDocuments) || a.record.run.Phase() == lifecycle.New || a.job.TargetKind().AppendOnly() {
		return refusal
	}
	now, loss, err := a.markSinceRun(ctx)
	if err == nil && loss != "" {
		err = a.record.SaveMark(ctx, now)
	}
	if err != nil && !model.HasCode(err, model.TargetExpiresDocuments) {
		return err
	}
	return refusal
}
