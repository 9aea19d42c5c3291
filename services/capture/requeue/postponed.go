package requeue

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/changelog"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

// postponedAtOnce is the most roots that are tried again in one transaction of the target.
const postponedAtOnce = 50_000

// Postponed tries postponed rows again.
//
// Rows reach a target table in no particular order, so a row may need a unique value that another row still has. The writer
// postpones such a row, and goes on. Once all other changes have arrived, the postponed roots go down one lane together, so that
// rows which wait for each other are written in one transaction.
type Postponed struct {
	Job      *supervise.Job
	Run      *store.Run
	Agenda   agenda.Agenda
	Progress *progress.Recorder
	Outbox   *outbox.Outbox
	// Log is nil for a snapshot-only entity.
	Log *changelog.Follower

	backoff timing.Backoff
	// sent is the sequence of the last message whose roots have been retried. lastCount is the number of roots in that round.
	sent      uint64
	lastCount int
	// stored is the sequence of the last message whose rows are all known to be in the target.
	stored atomic.Uint64
}

// Consume works on the entity's postponed roots until ctx ends.
func (p *Postponed) Consume(ctx context.Context) error {
	p.backoff = timing.FailureBackoff()
	return p.Job.Streams.ConsumeRechecks(ctx, streams.AfterOthers, p.Job.Reporter("postponed"), p.round)
}

// round retries all the postponed roots that are queued now. Their messages stay in the queue until it has finished.
func (p *Postponed) round(ctx context.Context, delivery *streams.Delivery, _ *messages.Window) error {
	if delivery.Sequence() <= p.sent {
		return nil
	}
	settled, err := p.letOthersArrive(ctx)
	if err != nil {
		return err
	}
	queued, err := p.Job.Streams.MarkRechecks(ctx)
	if err != nil {
		return err
	}
	started := time.Now()
	if err := p.send(ctx, delivery.Sequence(), queued.Last, settled); err != nil {
		return err
	}
	if err := p.Outbox.Flush(ctx); err != nil {
		return err
	}
	again := false
	err = p.Job.Streams.EachPostponed(ctx, queued.Last+1, math.MaxUint64, func(w *messages.Window) error {
		again = again || w.Origin == messages.FromPostponed
		return nil
	})
	if err != nil {
		return err
	}
	p.sent = queued.Last
	if !again {
		p.stored.Store(queued.Last)
		p.backoff.Reset()
		return nil
	}
	// Some rows clashed again. Pause for as long as the round took, to limit the load on the databases.
	if err := timing.Sleep(ctx, time.Since(started)); err != nil {
		return err
	}
	return p.backoff.Wait(ctx)
}

// letOthersArrive returns when all that is committed by now is in the target or postponed.
// It reports false if a snapshot or a sweep may still change other rows.
func (p *Postponed) letOthersArrive(ctx context.Context) (settled bool, err error) {
	if p.Log != nil {
		if err := p.Log.PublishCommitted(ctx); err != nil {
			return false, err
		}
	}
	owed := p.mayFreeValues()
	if err := p.Outbox.Settle(ctx); err != nil {
		return false, err
	}
	if err := p.Job.Env.Mirror.Sync(ctx); err != nil {
		return false, err
	}
	return !owed && !p.mayFreeValues(), nil
}

// mayFreeValues reports whether a snapshot, a sweep or a fan-out is still to come, which may free unique values. For example, the row
// under a key's old spelling keeps its values until a sweep deletes it.
func (p *Postponed) mayFreeValues() bool {
	view, _ := p.Job.Now()
	now := p.Progress.Read()
	respelled := view.Requests.Respelling.Serial > now.Swept.Respelling
	return p.Agenda.OwesWrites(view, now) || agenda.OwesRefresh(view, &now) || respelled || view.FanOuts().Len() > 0
}

// send publishes the roots of the messages from first to last.
func (p *Postponed) send(ctx context.Context, first, last uint64, settled bool) error {
	total := 0
	err := p.Job.Streams.EachPostponed(ctx, first, last, func(w *messages.Window) error {
		total += len(w.Roots)
		return nil
	})
	if err != nil {
		return err
	}
	// While the number of postponed roots is still falling, a root may only be waiting for one in another batch.
	settled = settled && total >= p.lastCount
	p.lastCount = total

	var group []messages.Root
	inGroup := map[messages.Root]bool{}
	publish := func() error {
		roots := group
		group = nil
		clear(inGroup)
		return p.Outbox.PublishPostponed(ctx, roots, settled)
	}
	err = p.Job.Streams.EachPostponed(ctx, first, last, func(w *messages.Window) error {
		if w.Generation < p.Run.KeyGeneration {
			return nil // The keys or the target have changed, so these ids mean nothing any more.
		}
		for _, root := range w.Roots {
			if !inGroup[root] {
				inGroup[root] = true
				group = append(group, root)
			}
		}
		if len(group) < postponedAtOnce {
			return nil
		}
		return publish()
	})
	if err != nil || len(group) == 0 {
		return err
	}
	return publish()
}

// Await returns once the rows that were postponed before the call are in the target. It does not wait for rows that are postponed
// later, since on a busy source there may always be some.
func (p *Postponed) Await(ctx context.Context) error {
	if !p.Job.TargetKind().MayClash() {
		return nil
	}
	first, err := p.Job.Streams.MarkRechecks(ctx)
	if err != nil || !first.Postponed && p.stored.Load() == 0 {
		return err
	}
	pending := func(now streams.RecheckMark) bool { return now.Postponed && p.stored.Load() < first.Last }
	if _, err := p.Outbox.AwaitRechecks(ctx, first, pending); err != nil {
		return err
	}
	return p.Outbox.SettleRechecks(ctx) // the rows were written outside their own lanes, so they are being rechecked
}
