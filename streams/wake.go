package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/streams/broker"
)

// sequenceGap separates the sequences of a stream from those of the stream that it replaces. They never repeat, so the acknowledgement
// of a worker that was frozen cannot remove a later message. The gap allows for messages that arrived just as the stream was deleted.
const sequenceGap = 1_000

var errRestartedAsleep = errors.New("NATS was restarted while the entity slept")

// wake creates the entity's streams, moves its checkpoint into them, and then records that it is awake. Call it under the lock.
func (e *Entity) wake(ctx context.Context) error {
	e.keeper.set(inBetween)
	if err := e.bus.waking.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.bus.waking.Release(1)
	record, _, err := e.readOwnSleep(ctx)
	if err != nil {
		return err
	}
	if record.Asleep {
		if err := e.restore(ctx, record); err != nil {
			return err
		}
	}
	e.keeper.wakes++
	e.bus.roster.woke(e.id)
	e.keeper.set(awake)
	e.announce()
	return nil
}

func (e *Entity) restore(ctx context.Context, record *sleepRecord) error {
	uptime, err := e.bus.Uptime(ctx)
	if err != nil {
		return err
	}
	if !record.holdsIn(uptime) {
		return errRestartedAsleep
	}
	for _, stage := range []Stage{Rechecks, Docs, Roots, Windows} {
		config := e.streamConfig(stage, e.keeper.title)
		if stage == Windows && uptime != "" {
			config.Metadata = map[string]string{broker.UptimeKey: uptime}
		}
		if err := e.bus.restoreStream(ctx, config, record.Last[stage]); err != nil {
			return fmt.Errorf("create the stream %s: %w", config.Name, err)
		}
	}
	left, err := e.checkpointMessage(ctx)
	if err != nil {
		return err
	}
	// The record is read again after that message, so a capture that has been replaced cannot overwrite its successor's checkpoint.
	record, revision, err := e.readOwnSleep(ctx)
	if err != nil {
		return err
	}
	if len(record.Checkpoint) > 0 {
		if _, err := e.publishCheckpoint(ctx, record.Checkpoint, left.Sequence); err != nil {
			return err
		}
	}
	record.Asleep, record.Checkpoint = false, nil
	return e.writeSleep(ctx, record, revision)
}

// restoreStream creates a stream that had reached a sequence when it was deleted. If the stream is still there, it stays as it is.
func (b *Bus) restoreStream(ctx context.Context, config jetstream.StreamConfig, reached uint64) error {
	config.Replicas = b.Replicas()
	if reached > 0 {
		config.FirstSeq = reached + sequenceGap
	}
	return b.SetUp(ctx, func(ctx context.Context) error {
		_, err := b.JetStream().CreateStream(ctx, config)
		if !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return err
		}
		stream, err := b.JetStream().Stream(ctx, config.Name)
		if err != nil || stream.CachedInfo().State.LastSeq >= reached {
			return err
		}
		// A capture that had been replaced made it, from an older record.
		if err := b.DeleteStream(ctx, config.Name); err != nil {
			return err
		}
		_, err = b.JetStream().CreateStream(ctx, config)
		return err
	})
}
