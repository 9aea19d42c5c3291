package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
)

// ErrTakenOver means that another capture has moved the checkpoint since this one read it.
var ErrTakenOver = errors.New("another capture has taken the entity over")

// JetStream gives this code for a wrong expected sequence on a replicated stream.
const codeSequenceInFlight jetstream.ErrorCode = 10164

// IsConflict reports whether a conditional write failed because another write came first.
func IsConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == codeSequenceInFlight)
}

// A Checkpoint is a capture's saved position. It lives in the windows' stream,
// on a subject that nobody consumes, so it cannot outlive the windows before it.
type Checkpoint struct {
	// Position is empty if none is saved.
	Position string
	// Clock is saved with each position. Set it only when every window before the reading has been published.
	Clock    *messages.ClockReading
	Saved    time.Time
	entity   *Entity
	sequence uint64
}

func (e *Entity) checkpointSubject() string { return e.subject("position") }

// Checkpoint reads the saved position.
func (e *Entity) Checkpoint(ctx context.Context) (*Checkpoint, error) {
	c := &Checkpoint{entity: e}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	last, err := e.bus.readFromLeader(ctx, e.StreamName(Windows), messageQuery{LastOf: e.checkpointSubject()})
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return c, nil
	}
	var saved *messages.Checkpoint
	if err == nil {
		saved, err = decodeAs[*messages.Checkpoint](last.Data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}
	c.Position, c.Clock, c.Saved, c.sequence = saved.Position, saved.Clock, saved.Saved, last.Sequence
	return c, nil
}

// RemoveCheckpoint deletes the saved position. The entity's capture takes that to mean that queued work was lost.
func (e *Entity) RemoveCheckpoint(ctx context.Context) error {
	windows, err := e.bus.js.Stream(ctx, e.StreamName(Windows))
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
	return whileFull(ctx, func(ctx context.Context) error {
		msg := &nats.Msg{Subject: c.entity.checkpointSubject(), Data: data, Header: nats.Header{}}
		msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		ack, err := c.entity.send(ctx, Windows, msg, jetstream.WithExpectLastSequencePerSubject(c.sequence))
		if IsConflict(err) {
			return ErrTakenOver
		} else if err != nil {
			return err
		}
		c.Position, c.Saved, c.sequence = position, time.Now(), ack.Sequence
		return nil
	})
}

func decodeAs[M messages.Message](data []byte) (M, error) {
	decoded, err := messages.Decode(data)
	m, ok := decoded.(M)
	if err == nil && !ok {
		err = fmt.Errorf("%w: a %T where a %T belongs", messages.ErrUnreadable, decoded, m)
	}
	return m, err
}
