package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Depth is the backlog of one stream, including the messages that are being worked on.
type Depth struct {
	Stage    Stage
	Messages uint64
	Bytes    uint64
	// Taken counts the messages that workers have taken since the stream was made.
	Taken uint64
	// Unattended is set when messages have waited for longer than the ack wait
	// and no worker is asking for them or working on one.
	Unattended bool
}

// Depths measures the entity's streams. They are all empty if it sleeps. Otherwise those that do not exist are left out.
func (e *Entity) Depths(ctx context.Context) ([]Depth, error) {
	var depths []Depth
	for _, stage := range stages {
		depth, err := e.depth(ctx, stage)
		if err == nil {
			depths = append(depths, depth)
			continue
		}
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
		if record, _, err := e.readSleep(ctx); err != nil {
			return nil, err
		} else if record.Asleep {
			return sleepingDepths(), nil
		}
	}
	return depths, nil
}

func sleepingDepths() []Depth {
	return []Depth{{Stage: Windows}, {Stage: Roots}, {Stage: Docs}, {Stage: Rechecks}}
}

func (e *Entity) depth(ctx context.Context, stage Stage) (Depth, error) {
	stream, err := e.bus.JetStream().Stream(ctx, e.StreamName(stage))
	if err != nil {
		return Depth{}, fmt.Errorf("measure the stream %s: %w", e.StreamName(stage), err)
	}
	state := stream.CachedInfo().State
	skipped := max(stream.CachedInfo().Config.FirstSeq, 1) - 1
	depth := Depth{Stage: stage, Messages: state.Msgs, Bytes: state.Bytes, Taken: state.LastSeq - skipped - state.Msgs}
	if stage == Windows {
		if depth.Messages, err = e.queued(ctx, e.windows()); err != nil {
			return Depth{}, err
		}
		if depth.Taken, err = e.takenWindows(ctx, stream); err != nil {
			return Depth{}, err
		}
	}
	if depth.Messages > 0 && stage != Rechecks && time.Since(state.FirstTime) > e.bus.AckWait() {
		depth.Unattended, err = e.unattended(ctx, stream)
	}
	return depth, err
}

// takenWindows asks the consumer, since the stream's sequence counts checkpoints too.
func (e *Entity) takenWindows(ctx context.Context, stream jetstream.Stream) (uint64, error) {
	consumer, err := stream.Consumer(ctx, e.windows().consumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("measure the stream %s: %w", e.StreamName(Windows), err)
	}
	return consumer.CachedInfo().AckFloor.Consumer, nil
}

func (e *Entity) unattended(ctx context.Context, stream jetstream.Stream) (bool, error) {
	consumers := stream.ListConsumers(ctx)
	attended := false
	for info := range consumers.Info() {
		// A heartbeat counts as a delivery here. A pending message proves nothing, since it stays pending after its worker
		// dies.
		recent := info.Delivered.Last != nil && time.Since(*info.Delivered.Last) < e.bus.AckWait()
		attended = attended || info.NumWaiting > 0 || recent
	}
	return !attended, consumers.Err()
}

// QueuedWindows counts the windows that the deriver has not finished.
func (e *Entity) QueuedWindows(ctx context.Context) (queued uint64, err error) {
	err = e.visit(ctx, func(uint64) (err error) {
		queued, err = e.queued(ctx, e.windows())
		return err
	}, func() error { return nil })
	return queued, err
}

func (e *Entity) queued(ctx context.Context, q queue) (uint64, error) {
	info, err := e.streamInfo(ctx, q.stage, q.subject)
	if err != nil {
		return 0, err
	}
	return info.State.Subjects[q.subject], nil
}

func (e *Entity) streamInfo(ctx context.Context, stage Stage, subject string) (*jetstream.StreamInfo, error) {
	stream, err := e.bus.JetStream().Stream(ctx, e.StreamName(stage))
	if err == nil && stream.CachedInfo().State.Msgs == 0 {
		return stream.CachedInfo(), nil
	}
	var info *jetstream.StreamInfo
	if err == nil {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	}
	if err != nil {
		return nil, fmt.Errorf("measure the stream %s: %w", e.StreamName(stage), err)
	}
	return info, nil
}
