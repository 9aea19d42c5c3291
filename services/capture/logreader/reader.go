// Package logreader reads a source's log for all the entities of a pipeline, whether they run or not.
//
// The process that holds the pipeline's lease keeps a source.Log open for each entity, and the connector serves them all from one
// reading of its log. An entity takes its changes through a Cursor, straight from memory. What it has not published within a few
// seconds goes to the pipeline's change stream, and its cursor reads it from there. So the source can always be told to forget what
// has been read, and an entity that is stopped or stuck holds up nobody.
package logreader

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/supervise"
	"github.com/rootstream/rootstream/streams/changestream"
)

// serialsPerLife is more serials than a reader can give out between two saves. A new reader skips them.
const serialsPerLife = 1 << 32

// A Reader reads one pipeline's log. An entity's session calls its methods one at a time.
type Reader struct {
	env     *supervise.Env
	key     readerKey
	source  source.Source
	changes *changestream.Changes
	log     zerolog.Logger

	// ctx ends with the reader, and carries its lease.
	ctx  context.Context
	stop context.CancelCauseFunc
	// pumps counts the open logs. None is read before started is closed.
	pumps   sync.WaitGroup
	started chan struct{}
	// subscribing is held in part by each Subscribe and Adopt, and as a whole while the source is told what to retain.
	subscribing *semaphore.Weighted
	// claimed, saveSoon and retainSoon each hold at most one wake-up.
	claimed, saveSoon, retainSoon chan struct{}
	// trimmed has an entry for each entity that may have messages in the change stream: the sequence up to which they have been
	// removed. Only the goroutine that writes the stream uses it.
	trimmed map[string]uint64

	mu      sync.Mutex
	members map[string]*member
	// departed has the ids of the subscriptions that were given up, until the source has freed what it kept for each alone.
	departed map[string]bool
	serial   uint64
	// queued is the size of all changes in memory. roomMade is closed and replaced when it falls.
	queued   int
	roomMade chan struct{}
	// admitted is set once a session has vouched that the source is the database that the positions are of.
	admitted bool
	// saved are the positions in the change stream, or nil if it does not exist.
	saved *messages.Positions
	// retained are the last positions that the source has been told, or nil.
	retained *messages.Positions
	// nextSave is nil while nobody waits for a save.
	nextSave *pendingSave
	// saveFailure is why the last attempt to write the change stream failed, if it did. All have failed since saveFailedSince.
	saveFailure     error
	saveFailedSince time.Time
}

// load reads the saved positions. The caller holds the pipeline's lease.
func load(ctx context.Context, env *supervise.Env, key readerKey, changes *changestream.Changes) (*Reader, error) {
	// The last holder may have seen entities that this process has not.
	if err := env.Mirror.Sync(ctx); err != nil {
		return nil, err
	}
	saved, err := changes.Load(ctx)
	if err != nil {
		return nil, err
	}
	r := &Reader{
		env: env, key: key, source: key.source, changes: changes, saved: saved,
		log:     env.Log.With().Str("service", "capture").Str("pipeline", key.pipelineID).Logger(),
		started: make(chan struct{}), subscribing: semaphore.NewWeighted(math.MaxInt32), roomMade: make(chan struct{}),
		claimed: make(chan struct{}, 1), saveSoon: make(chan struct{}, 1), retainSoon: make(chan struct{}, 1),
		members: map[string]*member{}, departed: map[string]bool{}, trimmed: map[string]uint64{},
	}
	if saved != nil {
		if err := r.resume(ctx, saved); err != nil {
			return nil, err
		}
	}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	return r, nil
}

// resume goes on from an earlier reader's positions. It saves them again, so that the earlier reader can write nothing more.
func (r *Reader) resume(ctx context.Context, saved *messages.Positions) error {
	r.serial = saved.Serial + serialsPerLife
	for id, record := range saved.Entities {
		r.members[id] = newMember(id, record)
		if record.Lost != nil {
			r.departed[record.Subscription] = true
		}
	}
	stored, err := r.changes.Entities(ctx)
	if err != nil {
		return err
	}
	for _, id := range stored {
		r.trimmed[id] = 0
	}
	return r.save(ctx)
}

// run does the reader's own work until it fails or its lease ends.
func (r *Reader) run() error {
	group, ctx := errgroup.WithContext(r.ctx)
	for _, part := range []func(context.Context) error{r.startReading, r.keepSaved, r.keepRetained, r.watch} {
		group.Go(func() error { return part(ctx) })
	}
	err := group.Wait()
	return cmp.Or(context.Cause(r.ctx), err)
}

// close closes the logs, and saves the positions if it can, so that a clean stop replays nothing.
func (r *Reader) close() {
	r.mu.Lock()
	r.stop(nil) // No log is added after this.
	r.mu.Unlock()
	r.pumps.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), 2*time.Second)
	defer cancel()
	if r.unsaved() != nothingNew {
		_ = r.save(ctx)
	}
}

// startReading lets the logs be read once the entities' sessions have opened them all, or have stopped opening any. A log that is
// opened later may make the connector read the same part of the source's log again.
func (r *Reader) startReading(ctx context.Context) error {
	defer close(r.started)
	const longestPause = time.Second
	for r.someUnclaimed() {
		select {
		case <-r.claimed:
		case <-time.After(longestPause):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *Reader) someUnclaimed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		if m.subscription == nil && m.Lost == nil {
			return true
		}
	}
	return false
}

// settings gives the pipeline's source as it is now, or nil if the pipeline is gone.
func (r *Reader) settings() *model.Source {
	for _, pipeline := range r.env.Mirror.Pipelines() {
		if pipeline.ID == r.key.pipelineID {
			return pipeline.Source
		}
	}
	return nil
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
