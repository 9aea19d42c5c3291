package setup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
)

// checkTimeout is how long a check of the position reads the log. A gap that lies further on is found while the entity runs.
const checkTimeout = 5 * time.Second

// A position is the entity's place in the source's log while it is being set up.
type position struct {
	job        *supervise.Job
	source     source.Source
	log        *logreader.Reader
	record     *Record
	checkpoint *streams.Checkpoint
	// withoutSnapshot is set once some of the new plan's reads are known to run without snapshot isolation.
	withoutSnapshot bool
}

// SubscriptionOf gives the subscription to the source's log that a run needs.
func SubscriptionOf(job *supervise.Job, run *store.Run) source.Subscription {
	options := job.Definition().Model.Options
	return source.Subscription{
		ReaderID:        job.View.ReaderID(),
		EntityID:        job.View.SubscriptionID(),
		Tables:          run.Plan.Tables,
		OldValues:       tablesLinkedBeyondKey(run),
		AnySize:         job.TargetKind().AppendOnly(), // A feed has no sweep to take over from a transaction that is too large to follow.
		StopsAtGap:      !job.Definition().MayRebuild(job.TargetKind()),
		AcceptLoginView: options.AcceptLoginView,
		WriteOnly:       job.TargetKind().AppendOnly(),
	}
}

func (p position) subscription() source.Subscription {
	subscription := SubscriptionOf(p.job, p.record.run)
	subscription.WithoutSnapshot = p.withoutSnapshot
	return subscription
}

// check gives a failure.Gap if the saved position turns out to be useless.
func (p position) check(ctx context.Context) error {
	if run := p.record.run; !run.HasPosition() || len(run.Plan.Tables) == 0 {
		return nil
	}
	cursor, err := p.log.Open(ctx, p.job.View.ID(), p.subscription())
	if err != nil {
		if err = failure.OfLog(err); model.IsFatal(err) {
			return nil // the error concerns the old plan, and the new plan is checked separately
		}
		return err
	}
	reading, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if gap, lost := errors.AsType[*failure.Gap](failure.OfLog(cursor.Check(reading))); lost {
		return gap
	}
	return ctx.Err()
}

// subscribe takes a new position. It must run before any page of a snapshot or a rebuild is read, so that every change is either
// in the pages or in the log.
func (p position) subscribe(ctx context.Context) error {
	if p.job.Definition().SnapshotOnly {
		p.log.Leave(p.job.View.ID())
	} else if err := p.log.Subscribe(ctx, p.job.View.ID(), p.subscription()); err != nil {
		return failure.OfSource(err)
	}
	p.checkpoint.Clock = nil // The clock starts anew with the log.
	if err := p.checkpoint.Save(ctx, setUpMark); err != nil {
		return err
	}
	return p.record.advance(ctx, lifecycle.Subscribed{})
}

// freeCaptureInstance makes room to capture another new column, for an entity that adds new columns automatically. It applies to
// a source that limits the capture instances of a table. It drops the table's second instance, unless that is still needed.
func (p position) freeCaptureInstance(ctx context.Context, analysis *query.Analysis) error {
	src, limited := p.source.(source.SecondInstanceDropper)
	entity := drift.Entity{Definition: p.job.Definition(), Target: p.job.TargetKind()}
	if !limited || !entity.Follows() {
		return nil
	}
	table := analysis.Tables[0].Table
	second := table.Capture.SecondInstance
	if second == nil || overlap(second.Columns, p.job.Definition().Table.Key) {
		return nil
	}
	if needed, err := p.othersNeedSecondInstance(ctx, table); needed || err != nil {
		return err
	}
	if p.record.run.HasPosition() {
		// Updates that only the second instance has captured are lost with it, so first record that the rows must be copied
		// again.
		if err := p.record.advance(ctx, lifecycle.UpdatesSkipped{}); err != nil {
			return err
		}
		leave := func(at source.Position) (source.Position, error) { return src.LeaveSecondInstance(ctx, table.Name, at) }
		if err := p.log.Move(ctx, p.job.View.ID(), leave); err != nil {
			return failure.OfLog(err)
		}
	}
	p.job.Log.Info().Str("capture", second.ID).Msg("replacing a capture of Rootstream's own with one that has the new column")
	return failure.OfSource(src.DropSecondInstance(ctx, table.Name, second.ID))
}

// othersNeedSecondInstance reports whether another entity, running or not, follows a column that only the table's second instance has.
func (p position) othersNeedSecondInstance(ctx context.Context, table *query.Table) (bool, error) {
	if err := p.job.Env.Mirror.Sync(ctx); err != nil {
		return false, err
	}
	second, name := table.Capture.SecondInstance, query.Name(table.Name)
	needsIt := func(t query.Tracked) bool { return t.Name == table.Name && overlap(t.Watch, second.Columns) }
	for _, other := range p.job.Env.Mirror.Views() {
		hasInstances := other.Pipeline.Source != nil && other.Pipeline.Source.Kind.HasCaptureInstances
		if other.ID() == p.job.View.ID() || other.Run == nil || !hasInstances {
			continue
		}
		if !slices.ContainsFunc(other.Run.Plan.Tables, needsIt) {
			continue
		}
		// Compare the instances' ids. Two addresses can lead to one database, and two databases can have a table of the same
		// name.
		src, err := p.job.Env.Connections.Source(other.Pipeline)
		if err != nil {
			return false, err
		}
		catalog, err := src.Lookup(ctx, []query.Name{name}, nil)
		if err != nil {
			return true, nil //nolint:nilerr // one that cannot be asked may need it
		}
		theirs := catalog.Tables[name]
		if theirs != nil && theirs.Capture.SecondInstance != nil && theirs.Capture.SecondInstance.ID == second.ID {
			return true, nil
		}
	}
	return false, nil
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
