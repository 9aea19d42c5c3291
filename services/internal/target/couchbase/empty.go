package couchbase

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// persistTime is ample for a healthy node to get a write to its disk.
	persistTime = time.Second
	diskPoll    = 50 * time.Millisecond
)

// Empty deletes in two passes, because a range scan reads the disk and misses what is still only in memory.
// Between the passes it waits until each vBucket that this process has written to is on disk.
// It cannot ask about the other vBuckets, so it gives them persistTime.
func (d destination) Empty(ctx context.Context, prefix string, ours func(id string) bool) error {
	persisted := time.Now().Add(persistTime)
	if err := d.Destination.Empty(ctx, prefix, ours); err != nil {
		return err
	}
	listing, err := lister{d.collection}.listing(ctx)
	if err != nil || !listing.byScan {
		return err
	}
	if err := d.collection.awaitDisks(ctx); err != nil {
		return err
	}
	if err := timing.Sleep(ctx, time.Until(persisted)); err != nil {
		return err
	}
	return d.Destination.Empty(ctx, prefix, ours)
}

func (c *collection) awaitDisks(ctx context.Context) error {
	waits, ctx := errgroup.WithContext(ctx)
	waits.SetLimit(vBucketsAtOnce)
	for _, h := range c.histories.all() {
		waits.Go(func() error { return c.awaitDisk(ctx, h) })
	}
	return waits.Wait()
}

// awaitDisk returns when the vBucket has persisted every write that it held when the call began.
func (c *collection) awaitDisk(ctx context.Context, h history) error {
	held := gocbcore.SeqNo(math.MaxUint64)
	for {
		state, err := c.observe(ctx, h)
		if errors.Is(err, errForgotten) {
			return nil
		}
		if err != nil {
			return err
		}
		// Later writes do not raise the sequence number to wait for, but a crash that rolls the vBucket back lowers it.
		held = min(held, state.CurrentSeqNo)
		if state.PersistSeqNo >= held {
			return nil
		}
		if err := timing.Sleep(ctx, diskPoll); err != nil {
			return err
		}
	}
}
