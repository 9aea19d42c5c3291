package outbox

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/timing"
)

// settleRounds bounds the rounds of SettleRechecks. A recheck can cause another, but such a chain is short unless failures keep
// coming.
const settleRounds = 8

// DeferredSent notes that the messages of deferred deletes up to a sequence have been dealt with.
func (o *Outbox) DeferredSent(sequence uint64) { o.deferredSent.Store(sequence) }

// Settle is like Flush, but also waits for the immediate rechecks and the deferred deletes that the flushed work causes.
func (o *Outbox) Settle(ctx context.Context) error {
	sent := o.deferredSent.Load()
	if err := o.SettleRechecks(ctx); err != nil {
		return err
	}
	first, err := o.job.Streams.MarkRechecks(ctx)
	if err != nil {
		return err
	}
	// On a busy source there may always be later deletes, so this waits only for those that are queued by now.
	pending := func(now streams.RecheckMark) bool { return now.Deferred && o.deferredSent.Load() < first.Last }
	if _, err := o.AwaitRechecks(ctx, first, pending); err != nil || o.deferredSent.Load() == sent {
		return err
	}
	return o.SettleRechecks(ctx)
}

// SettleRechecks is like Flush, but also waits for the immediate rechecks.
func (o *Outbox) SettleRechecks(ctx context.Context) error {
	for range settleRounds {
		before, err := o.job.Streams.MarkRechecks(ctx)
		if err != nil {
			return err
		}
		before, err = o.AwaitRechecks(ctx, before, func(now streams.RecheckMark) bool { return now.Waiting })
		if err != nil {
			return err
		}
		if err := o.Flush(ctx); err != nil {
			return err
		}
		if after, err := o.job.Streams.MarkRechecks(ctx); err != nil || after.Last == before.Last {
			return err
		}
	}
	return nil
}

// AwaitRechecks polls the stream of rechecks, beginning from mark, until pending returns false. It returns the last reading.
func (o *Outbox) AwaitRechecks(
	ctx context.Context, mark streams.RecheckMark, pending func(streams.RecheckMark) bool,
) (streams.RecheckMark, error) {
	backoff := timing.Backoff{First: 5 * time.Millisecond, Longest: 250 * time.Millisecond}
	for pending(mark) {
		err := backoff.Wait(ctx)
		if err == nil {
			mark, err = o.job.Streams.MarkRechecks(ctx)
		}
		if err != nil {
			return mark, err
		}
	}
	return mark, nil
}
