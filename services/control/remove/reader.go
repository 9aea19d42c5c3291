package remove

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/streams/changestream"
	"github.com/rootstream/rootstream/streams/timing"
)

// A source keeps changes for a pipeline's log reader, and only the holder of the reader's lease may tell it to keep less. If a capture
// has the lease, it does that for an entity that is being deleted, and only then removes the entity from its saved positions.
// Otherwise the delete takes the lease.

// readerPoll is how often a delete looks whether a running log reader has done its part.
const readerPoll = 50 * time.Millisecond

var errReleasedByReader = errors.New("the log reader has released the entities")

// A readerRelease frees what a pipeline's log reader keeps for the entities that are being deleted, or are gone.
type readerRelease struct {
	*Service
	// view is one of those entities.
	view store.View
	// force is set if the entities go even if the source cannot be told.
	force bool
	// subscribed is set if the source may keep something for one of them.
	subscribed bool
	// sourceDown is set if the source is not to be asked.
	sourceDown bool
	// sourceErr is why the source could not be told.
	sourceErr error
}

// run returns the errors of the store, and leaves that of the source in sourceErr.
func (r *readerRelease) run(ctx context.Context) error {
	if err := r.Mirror.Sync(ctx); err != nil {
		return err
	}
	// The positions of the others mean nothing in another database.
	if r.othersRemain() && (!r.asksSource() || pointsElsewhere(r.view)) {
		return nil
	}
	changes := changestream.Of(r.Bus, r.view.Pipeline.ID)
	waiting, stopWaiting := context.WithCancelCause(ctx)
	defer stopWaiting(nil)
	watching, stopWatching := context.WithCancel(waiting)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if r.awaitReader(watching, changes) {
			stopWaiting(errReleasedByReader)
		}
	}()
	leased := false
	err := changes.WithLease(waiting, func(ctx context.Context) error {
		leased = true
		stopWatching()
		<-watched
		return r.release(ctx, changes)
	})
	stopWatching()
	<-watched
	switch {
	case errors.Is(context.Cause(waiting), errReleasedByReader):
		r.sourceErr = nil
		return nil
	case !leased && ctx.Err() != nil && r.othersRemain():
		r.sourceErr = model.SourceUnavailable.Issue("the pipeline's log reader has not got through to it").Transient()
		return nil
	}
	return err
}

func (r *readerRelease) asksSource() bool {
	return r.view.Pipeline.Source.Kind.Retains != "" && !r.sourceDown
}

func (r *readerRelease) othersRemain() bool {
	return slices.ContainsFunc(r.Mirror.ViewsOf(r.view.Pipeline.ID), func(v store.View) bool { return v.Entity.Phase() != lifecycle.Deleting })
}

func (r *readerRelease) remains(entityID string) bool {
	v, exists := r.Mirror.View(entityID)
	return exists && v.Entity.Phase() != lifecycle.Deleting
}

// awaitReader reports whether the saved positions have come to be only those of remaining entities, before ctx ended. A reader without
// entities ends, so that is never waited for.
func (r *readerRelease) awaitReader(ctx context.Context, changes *changestream.Changes) bool {
	for ctx.Err() == nil {
		if saved, err := changes.Peek(ctx); err == nil && r.othersRemain() && r.onlyRemaining(saved) {
			return true
		}
		_ = timing.Sleep(ctx, readerPoll) // The loop ends with ctx.
	}
	return false
}

func (r *readerRelease) onlyRemaining(saved *messages.Positions) bool {
	for id := range saved.Entities {
		if !r.remains(id) {
			return false
		}
	}
	return true
}

// release does the work while holding the reader's lease.
func (r *readerRelease) release(ctx context.Context, changes *changestream.Changes) error {
	saved, err := changes.Load(ctx)
	if err == nil {
		err = r.Mirror.Sync(ctx)
	}
	if err != nil {
		return err
	}
	needed := map[string]source.Position{}
	if saved != nil {
		r.subscribed = r.subscribed || !r.onlyRemaining(saved)
		for id, record := range saved.Entities {
			if record.Lost == nil && r.remains(id) {
				needed[record.Subscription] = source.Position(record.Position)
			}
		}
	}
	if r.subscribed && r.asksSource() {
		r.sourceErr = r.onSource(ctx, r.view, func(ctx context.Context, src source.Source) error {
			return src.Retain(ctx, r.view.ReaderID(), needed)
		})
	}
	if r.othersRemain() || r.sourceErr != nil && !r.force {
		return nil
	}
	return changes.Delete(ctx)
}

// onSource runs a call on the source of an entity's pipeline.
func (s *Service) onSource(ctx context.Context, v store.View, call func(context.Context, source.Source) error) error {
	src, release, err := s.Servers.Source(v.Pipeline)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, 2*connect.Timeout)
	defer cancel()
	return call(ctx, src)
}
