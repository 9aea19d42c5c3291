// Package paging reads an entity's root keys and publishes them page by page, for snapshots, sweeps, verifications and fan-outs.
package paging

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/outbox"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams/timing"
)

// A live change may have to queue behind all the pages in flight, so they are few while changes flow. Once the source has been
// quiet for a while, more and larger pages are allowed, which keeps the replicas busier.
const (
	pagesBesideChanges = 2
	pagesWhileQuiet    = 4
	quietAfter         = time.Minute
	// quietKnownAfter is how long a new session needs to find out whether its source is quiet.
	quietKnownAfter = 2 * time.Second
	// Pages are halved while changes flow, but not below smallPage. The extra round trips would cost more than the shorter wait
	// saves.
	smallPage = 2_000
)

// ErrStuck ends a task whose pages are not getting through.
var ErrStuck = errors.New("the lanes are not moving")

// Config is what the pagers of one session have in common.
type Config struct {
	Job      *supervise.Job
	Run      *store.Run
	Reader   *assemble.Assembler
	Progress *progress.Recorder
	// Outbox is nil for an entity that is not running, whose pages can only be read.
	Outbox *outbox.Outbox
}

// CanPublish is false for an entity that is not running.
func (c Config) CanPublish() bool { return c.Outbox != nil }

// NewPager makes the pager of one task.
func (c Config) NewPager(origin messages.Origin) *Pager {
	return &Pager{job: c.Job, run: c.Run, reader: c.Reader, progress: c.Progress, outbox: c.Outbox, origin: origin, worker: "task"}
}

// NewSlotlessPager makes the pager of a worker that runs beside the tasks, and takes none of the source's slots.
func (c Config) NewSlotlessPager(origin messages.Origin, worker string) *Pager {
	p := c.NewPager(origin)
	p.worker, p.slotless = worker, true
	return p
}

// A Pager publishes the pages of one task, a few at a time and no faster than the source allows.
type Pager struct {
	job      *supervise.Job
	run      *store.Run
	reader   *assemble.Assembler
	progress *progress.Recorder
	outbox   *outbox.Outbox
	origin   messages.Origin
	// worker is the name under which the caller reports its failures.
	worker   string
	slotless bool

	// inFlight has the barriers of the pages that are not known to be in the target.
	inFlight []uint64
	// lastRead is when the last page was read. lastCost is its number of rows, times the number of tasks that shared the rate.
	lastRead time.Time
	lastCost int
}

// PageSize returns the number of roots in the next page. With several lanes, that is at most a little less than one batch for
// each lane, since lanes fill unevenly.
func (p *Pager) PageSize() int {
	limits := p.job.Limits()
	size := limits.MaxBatchSize * p.run.Lanes
	if p.run.Lanes > 1 {
		size = size * 9 / 10
	}
	if p.besideChanges() {
		size = min(size, max(size/2, smallPage))
	}
	if rate := limits.SnapshotRowsPerSecond; rate > 0 {
		size = min(size, rate/(2*limits.MaxConcurrentSnapshots))
	}
	return max(min(size, limits.FetchSize), 1)
}

// Throttle waits until the rate limit allows the given number of rows to be read. The running tasks of all replicas share the
// rate.
func (p *Pager) Throttle(ctx context.Context, rows int) error {
	// The caller has read a page, so clear any earlier failure of the task now. The task may not end for hours.
	p.job.Reporter(p.worker).Succeeded(ctx)
	limits := p.job.Limits()
	if limits.SnapshotRowsPerSecond == 0 {
		return nil
	}
	if err := p.job.Pace(ctx, p.lastRead, p.lastCost); err != nil {
		return err
	}
	running, err := p.job.Env.Bus.Leases.SlotsTaken(ctx, p.job.View.Pipeline.ID, limits.MaxConcurrentSnapshots)
	if p.slotless {
		running++
	}
	p.lastRead, p.lastCost = time.Now(), rows*max(running, 1)
	return err
}

// EachPage calls page with each page of root keys, in the database's order. It begins behind the key after, or at the first key
// if after is empty.
func (p *Pager) EachPage(ctx context.Context, after model.Key, page func([]model.Key) error) error {
	if after == "" {
		p.progress.Note(func(now *store.Progress) { now.Spread = store.Spread{KeyGeneration: p.run.KeyGeneration} })
	}
	cursor := p.reader.KeysAfter(after)
	for {
		size := p.PageSize()
		keys, err := cursor.Next(ctx, size)
		if err != nil {
			return failure.OfSource(err)
		}
		if len(keys) > 0 {
			if err := p.Throttle(ctx, len(keys)); err != nil {
				return err
			}
			if err := page(keys); err != nil {
				return err
			}
			p.progress.Note(func(now *store.Progress) { now.Spread.Add(keys) })
		}
		if len(keys) < size {
			// The last page counts against the rate too. Otherwise many small tables could be read with no limit.
			return p.job.Pace(ctx, p.lastRead, p.lastCost)
		}
	}
}

// Rewrite publishes roots to be written again. It gives no permission to delete. Otherwise a page that was queued before a mass
// delete would find its roots gone, and delete their documents without the delete guard.
func (p *Pager) Rewrite(ctx context.Context, keys []model.Key) error {
	roots := make([]messages.Root, len(keys))
	for i, key := range keys {
		roots[i] = messages.Root{Key: string(key), ID: p.reader.Layout.ID(key)}
	}
	return p.Publish(ctx, roots)
}

// Delete publishes orphans with permission to delete. It calls sent with the size of each page that it has published.
func (p *Pager) Delete(ctx context.Context, orphans []assemble.Ref, sent func(count int)) error {
	for page := range slices.Chunk(orphans, p.PageSize()) {
		roots := make([]messages.Root, len(page))
		for i, ref := range page {
			roots[i] = messages.Root{Key: string(ref.Key), ID: ref.ID, MayDelete: true}
		}
		if err := p.Publish(ctx, roots); err != nil {
			return err
		}
		sent(len(page))
	}
	return nil
}

// Publish publishes a page once there is room for it among those in flight.
func (p *Pager) Publish(ctx context.Context, roots []messages.Root) error {
	if len(p.inFlight) >= p.pagesInFlight() {
		// More pages may be in flight once the source is known to be quiet. On a slow network that is known before the first page
		// has arrived, so wait only until then, and check the limit again.
		unknown, cancel := context.WithDeadline(ctx, p.outbox.Opened().Add(quietKnownAfter))
		_ = p.outbox.Await(unknown, p.inFlight[0])
		cancel()
	}
	for len(p.inFlight) >= p.pagesInFlight() {
		if err := p.await(ctx, p.inFlight[0]); err != nil {
			return err
		}
		p.inFlight = p.inFlight[1:]
	}
	var barrier uint64
	err := p.UnlessStuck(ctx, func(ctx context.Context) (err error) {
		barrier, err = p.outbox.PublishRoots(ctx, p.origin, roots)
		return err
	})
	p.inFlight = append(p.inFlight, barrier)
	return err
}

func (p *Pager) besideChanges() bool {
	if p.outbox == nil { // a stopped entity is being verified
		return false
	}
	return time.Since(p.outbox.ChangedAt()) < quietAfter || time.Since(p.outbox.Opened()) < quietKnownAfter
}

func (p *Pager) pagesInFlight() int {
	if p.besideChanges() {
		return pagesBesideChanges
	}
	return pagesWhileQuiet
}

func (p *Pager) await(ctx context.Context, barrier uint64) error {
	return p.UnlessStuck(ctx, func(ctx context.Context) error { return p.outbox.Await(ctx, barrier) })
}

// Finish returns when every page is in the target.
func (p *Pager) Finish(ctx context.Context) error {
	for _, barrier := range p.inFlight {
		if err := p.await(ctx, barrier); err != nil {
			return err
		}
	}
	p.inFlight = nil
	return p.UnlessStuck(ctx, p.outbox.Settle)
}

// UnlessStuck calls wait with a time limit that is long enough for a dead worker to be replaced. It returns ErrStuck if the
// limit is reached.
func (p *Pager) UnlessStuck(ctx context.Context, wait func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, max(2*p.job.Env.Bus.AckWait(), 10*time.Second))
	defer cancel()
	err := wait(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return ErrStuck
	}
	return err
}

// WhileMoving is like UnlessStuck for work that may rightly take long. It sets no limit, but checks now and then that the lanes move.
func (p *Pager) WhileMoving(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(func() {
		for timing.Sleep(ctx, p.job.Env.Bus.AckWait()) == nil {
			if err := p.UnlessStuck(ctx, p.outbox.AwaitPublished); err != nil {
				cancel(err)
			}
		}
	})
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
