package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/broker"
)

// ErrTakenOver means that another capture has moved the checkpoint since this one read it.
var ErrTakenOver = errors.New("another capture has taken the entity over")

// A Checkpoint is a capture's saved position. It lives in the windows' stream,
// on a subject that nobody consumes, so it cannot outlive the windows before it. While the entity sleeps, it is in the record of that.
type Checkpoint struct {
	// Position is empty if none is saved.
	Position string
	// Clock is saved with each position. Set it only when every window before the reading has been published.
	Clock  *messages.ClockReading
	Saved  time.Time
	entity *Entity
	// data is the checkpoint as it is stored. sequence is that of its message, as of the time when the entity had woken wakes times.
	data            []byte
	sequence, wakes uint64
}

func (e *Entity) checkpointSubject() string { return e.subject("position") }

// Checkpoint reads the saved position.
func (e *Entity) Checkpoint(ctx context.Context) (*Checkpoint, error) {
	c := &Checkpoint{entity: e}
	readRecord := func() error {
		record, _, err := e.readSleep(ctx)
		if err == nil && record.Asleep {
			c.data = record.Checkpoint
		}
		return err
	}
	err := e.visit(ctx, func(wakes uint64) error {
		last, err := e.checkpointMessage(ctx)
		c.data, c.sequence, c.wakes = last.Data, last.Sequence, wakes
		if err == nil && last.Sequence == 0 {
			return readRecord() // Only the capture's session knows by itself that the entity sleeps.
		}
		return err
	}, func() error {
		c.wakes = e.keeper.wakes
		return readRecord()
	})
	if err != nil {
		return nil, err
	}
	if len(c.data) == 0 {
		return c, nil
	}
	saved, err := decodeAs[*messages.Checkpoint](c.data)
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}
	c.Position, c.Clock, c.Saved = saved.Position, saved.Clock, saved.Saved
	return c, nil
}

// checkpointMessage reads the checkpoint from the stream of windows. It is the zero message if there is none.
func (e *Entity) checkpointMessage(ctx context.Context) (broker.LeaderMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.RequestTimeout)
	defer cancel()
	last, err := e.bus.ReadFromLeader(ctx, e.StreamName(Windows), broker.MessageQuery{LastOf: e.checkpointSubject()})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return broker.LeaderMessage{}, fmt.Errorf("read the checkpoint: %w", err)
	}
	return last, nil
}

// RemoveCheckpoint deletes the saved position. The entity's capture takes that to mean that queued work was lost.
func (e *Entity) RemoveCheckpoint(ctx context.Context) error {
	windows, err := e.bus.JetStream().Stream(ctx, e.StreamName(Windows))
	if err == nil {
		err = windows.Purge(ctx, jetstream.WithPurgeSubject(e.checkpointSubject()))
	}
	if err != nil {
		return fmt.Errorf("remove the checkpoint: %w", err)
	}
	return nil
}

// Save stores a new position. It fails with ErrTakenOver if another capture has saved one since this checkpoint was read.
// Call it only when every window before the position has been published.
func (c *Checkpoint) Save(ctx context.Context, position string) error {
	data, err := messages.Encode(&messages.Checkpoint{Position: position, Clock: c.Clock, Saved: time.Now()})
	if err != nil {
		return err
	}
	err = c.entity.visit(ctx,
		func(wakes uint64) error { return c.saveInStream(ctx, data, wakes) },
		func() error { return c.saveInRecord(ctx, data) },
	)
	if err == nil {
		c.Position, c.Saved, c.data = position, time.Now(), data
	}
	return err
}

func (c *Checkpoint) saveInStream(ctx context.Context, data []byte, wakes uint64) error {
	if c.wakes != wakes {
		moved, err := c.entity.checkpointMessage(ctx)
		if err != nil {
			return err
		}
		if !bytes.Equal(moved.Data, c.data) {
			return ErrTakenOver
		}
		c.sequence, c.wakes = moved.Sequence, wakes
	}
	sequence, err := c.entity.publishCheckpoint(ctx, data, c.sequence)
	if err == nil {
		c.sequence = sequence
	}
	return err
}

func (c *Checkpoint) saveInRecord(ctx context.Context, data []byte) error {
	record, revision, err := c.entity.readOwnSleep(ctx)
	if err != nil {
		return err
	}
	if !bytes.Equal(record.Checkpoint, c.data) {
		return ErrTakenOver
	}
	record.Checkpoint = data
	return c.entity.writeSleep(ctx, record, revision)
}

// publishCheckpoint replaces the checkpoint that has a sequence, and returns the new one's.
func (e *Entity) publishCheckpoint(ctx context.Context, data []byte, replaces uint64) (sequence uint64, err error) {
	err = whileFull(ctx, func(ctx context.Context) error {
		msg := &nats.Msg{Subject: e.checkpointSubject(), Data: data, Header: nats.Header{}}
		msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		ack, err := e.send(ctx, Windows, msg, jetstream.WithExpectLastSequencePerSubject(replaces))
		if broker.IsConflict(err) {
			return ErrTakenOver
		} else if err == nil {
			sequence = ack.Sequence
		}
		return err
	})
	return sequence, err
}

func decodeAs[M messages.Message](data []byte) (M, error) {
	decoded, err := messages.Decode(data)
	m, ok := decoded.(M)
	if err == nil && !ok {
		err = fmt.Errorf("%w: a %T where a %T belongs", messages.ErrUnreadable, decoded, m)
	}
	return m, err
}
