package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/rootstream/rootstream/streams/lease"
	"github.com/rootstream/rootstream/streams/timing"
)

// fallAsleep deletes the entity's streams if no work is queued in them, and reports whether it did.
func (e *Entity) fallAsleep(ctx context.Context) (bool, error) {
	k := &e.keeper
	if err := k.acquire(ctx); err != nil {
		return false, err
	}
	defer k.release()
	if !k.is(awake) || k.users.Load() > 0 {
		return false, nil
	}
	record, err := e.emptyStreams(ctx)
	if record == nil {
		return false, err
	}
	if lease.InContext(ctx) {
		if err := lease.Confirm(ctx); err != nil {
			return false, err
		}
	}
	_, revision, err := e.readOwnSleep(ctx)
	if err != nil {
		return false, err
	}
	// From here on no request is abandoned, since a deletion could then take effect after the next session has begun.
	uninterrupted := context.WithoutCancel(ctx)
	k.set(inBetween)
	if err := e.writeSleep(uninterrupted, record, revision); err != nil {
		return false, err
	}
	if deleted, err := e.deleteUnchanged(uninterrupted, record); err != nil {
		return false, err
	} else if !deleted {
		return false, e.wake(ctx)
	}
	e.bus.roster.remove(e.id)
	k.lastRecheck = record.Last[Rechecks]
	k.set(asleep)
	return true, nil
}

// emptyStreams returns the record with which the entity can sleep. It is nil if work is queued, or if the streams have lost some.
//
// Work moves from stream to stream, and is in the next before it leaves the last. So the streams are read in that order, beginning with
// the rechecks. Work that goes round to those again changes their last sequence, which deleteUnchanged notices.
func (e *Entity) emptyStreams(ctx context.Context) (*sleepRecord, error) {
	uptime, err := e.bus.Uptime(ctx)
	if err != nil {
		return nil, err
	}
	record := &sleepRecord{Keeper: e.keeper.id, Asleep: true, Uptime: uptime, Last: map[Stage]uint64{}}
	for _, stage := range []Stage{Rechecks, Windows, Roots, Docs} {
		state, err := e.state(ctx, stage)
		if state == nil || state.Msgs > 1 || state.Msgs == 1 && stage != Windows { // the checkpoint is a message too
			return nil, err
		}
		record.Last[stage] = state.LastSeq
	}
	checkpoint, err := e.checkpointMessage(ctx)
	if err != nil || checkpoint.Sequence == 0 {
		return nil, err
	}
	record.Checkpoint = checkpoint.Data
	if same, err := e.sameUptime(ctx); err != nil || !same {
		return nil, err
	}
	return record, nil
}

// deleteUnchanged deletes the streams, each just after it has seen that nothing was added to it. It reports false if it had to stop.
func (e *Entity) deleteUnchanged(ctx context.Context, record *sleepRecord) (bool, error) {
	unchanged := func(stage Stage) (bool, error) {
		state, err := e.state(ctx, stage)
		return state != nil && state.LastSeq == record.Last[stage], err
	}
	if same, err := unchanged(Rechecks); !same {
		return false, err
	}
	for _, stage := range stages {
		began := time.Now()
		if _, _, err := e.readOwnSleep(ctx); err != nil {
			return false, err
		}
		if same, err := unchanged(stage); !same {
			return false, err
		}
		// NATS has no conditional deletion. A process that was frozen just now may have been replaced, and its successor have queued work.
		if timing.Since(began) > e.bus.AckWait()/3 {
			return false, nil
		}
		if err := e.bus.DeleteStream(ctx, e.StreamName(stage)); err != nil {
			return false, err
		}
	}
	return true, nil
}

// sleptThrough reports whether a recheck is dropped because the entity sleeps, or has slept since. sequence is the recheck's, or 0 if it
// could not be published.
//
// The worker publishes and then reads the record, while the capture writes the record and then reads the stream. So one of them notices.
func (e *Entity) sleptThrough(ctx context.Context, sequence uint64) (bool, error) {
	record, _, err := e.readSleep(ctx)
	if err != nil || record.Asleep || sequence == 0 {
		return err == nil && record.Asleep, err
	}
	stream, err := e.bus.JetStream().Stream(ctx, e.StreamName(Rechecks))
	if err != nil {
		return false, fmt.Errorf("look for the stream %s: %w", e.StreamName(Rechecks), err)
	}
	return sequence < stream.CachedInfo().Config.FirstSeq, nil
}
