// Package changestream is a pipeline's change stream, which holds the log reader's positions and the entities' backlogs.
package changestream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
)

// messageOverhead is about what a stream's files take for a message beside its body.
const messageOverhead = 128

// ErrLost means that a pipeline's change stream is gone, or that a restart of NATS may have cost it a part.
var ErrLost = errors.New("the pipeline's change stream was lost")

// Changes is a pipeline's change stream. It has a subject for each entity, with the changes that the entity has yet to take, and one
// with the log reader's positions. It has no consumers, since the entities' cursors are among those positions.
//
// Every write expects the positions that this value last read or saved. So a reader that has been replaced can write nothing more.
type Changes struct {
	bus *streams.Bus
	id  string

	// mu is held during a write.
	mu     sync.Mutex
	stream jetstream.Stream
	// saved is the sequence of the last message on the subject of the positions.
	saved uint64
}

// Of gives the change stream of the pipeline with this id, which is made of letters and digits. It creates nothing.
func Of(bus *streams.Bus, pipelineID string) *Changes { return &Changes{bus: bus, id: pipelineID} }

// Name is the name that the nats CLI shows.
func (c *Changes) Name() string { return "RS_" + c.id + "_CHANGES" }

func (c *Changes) subject(entityID string) string {
	return "rootstream." + c.id + ".changes." + entityID
}

func (c *Changes) positionsSubject() string { return "rootstream." + c.id + ".positions" }

// WithLease waits for the lease of the pipeline's log reader, and runs work while it holds it. If the lease is lost, work's context
// ends and the error is lease.ErrLost.
func (c *Changes) WithLease(ctx context.Context, work func(context.Context) error) error {
	return c.bus.Leases.WithReader(ctx, c.id, work)
}

// Load reads the saved positions. It gives nil if there are none, or if they cannot be trusted. It then removes the stream.
func (c *Changes) Load(ctx context.Context) (*messages.Positions, error) {
	stream, err := c.find(ctx)
	if errors.Is(err, ErrLost) {
		return nil, c.Delete(ctx)
	} else if err != nil {
		return nil, err
	}
	positions, sequence, err := c.lastPositions(ctx)
	if errors.Is(err, messages.ErrUnreadable) || err == nil && positions == nil {
		return nil, c.Delete(ctx)
	} else if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stream = stream
	c.saved = sequence
	return positions, nil
}

// Peek reads the saved positions for somebody who does not hold the lease. It gives positions without entities if there is no stream.
func (c *Changes) Peek(ctx context.Context) (*messages.Positions, error) {
	if _, err := c.bus.JetStream().Stream(ctx, c.Name()); errors.Is(err, jetstream.ErrStreamNotFound) {
		return &messages.Positions{}, nil
	}
	positions, _, err := c.lastPositions(ctx)
	if err == nil && positions == nil {
		err = errors.New("the positions are being written")
	}
	return positions, err
}

// lastPositions gives nil if the stream has no whole positions. The sequence is that of the last message on their subject.
func (c *Changes) lastPositions(ctx context.Context) (positions *messages.Positions, sequence uint64, err error) {
	var found Stored
	for {
		if found, err = c.next(ctx, c.positionsSubject(), found.Sequence); err != nil {
			return nil, 0, err
		}
		latest, ok := found.message.(*messages.Positions)
		if !ok {
			return positions, found.Sequence, nil
		}
		positions = latest
	}
}

// find looks the stream up, and fails with ErrLost unless it can be trusted.
func (c *Changes) find(ctx context.Context) (jetstream.Stream, error) {
	stream, err := c.bus.JetStream().Stream(ctx, c.Name())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrLost
	} else if err != nil {
		return nil, fmt.Errorf("look for the stream %s: %w", c.Name(), err)
	}
	now, err := c.bus.Uptime(ctx)
	if err != nil || now == "" {
		return stream, err
	}
	config := stream.CachedInfo().Config
	switch config.Metadata[broker.UptimeKey] {
	case now:
		return stream, nil
	case "": // It was made while NATS was known to sync.
		config.Metadata = map[string]string{broker.UptimeKey: now}
		return c.bus.JetStream().UpdateStream(ctx, config)
	}
	return nil, ErrLost
}

// Check returns ErrLost if the stream has been lost since it was loaded or first written.
func (c *Changes) Check(ctx context.Context) error {
	if c.existing() == nil {
		return nil
	}
	_, err := c.find(ctx)
	return err
}

func (c *Changes) existing() jetstream.Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stream
}

// Capacity is the size limit that the NATS account has forced on the stream, or 0 if it has none.
func (c *Changes) Capacity() int64 {
	if stream := c.existing(); stream != nil {
		return max(stream.CachedInfo().Config.MaxBytes, 0)
	}
	return 0
}

func (c *Changes) create(ctx context.Context) error {
	uptime, err := c.bus.Uptime(ctx)
	if err != nil {
		return err
	}
	config := jetstream.StreamConfig{
		Name:        c.Name(),
		Description: "The changes that a pipeline's entities have yet to take, and their positions",
		Subjects:    []string{c.subject("*"), c.positionsSubject()},
		Discard:     jetstream.DiscardNew,
		AllowDirect: true, // for `nats sub --stream`
		AllowRollup: true,
		DenyDelete:  true,
	}
	if uptime != "" {
		config.Metadata = map[string]string{broker.UptimeKey: uptime}
	}
	c.stream, err = c.bus.Stream(ctx, config)
	return err
}

// Save stores the positions in place of the last ones, and returns their sequence. The first call creates the stream. It fails with
// streams.ErrTakenOver if the last ones are not those that it knows.
func (c *Changes) Save(ctx context.Context, positions *messages.Positions) (uint64, error) {
	pieces, err := c.encode(positions)
	if err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stream == nil {
		if err := c.create(ctx); err != nil {
			return 0, err
		}
	}
	var first uint64
	for i, data := range pieces {
		msg := &nats.Msg{Subject: c.positionsSubject(), Data: data, Header: nats.Header{}}
		if len(pieces) == 1 {
			msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		}
		sequence, err := c.send(ctx, msg)
		if err != nil {
			return 0, err
		}
		c.saved = sequence
		if i == 0 {
			first = sequence
		}
	}
	if len(pieces) > 1 {
		return c.saved, c.purge(ctx, c.stream, c.positionsSubject(), first)
	}
	return c.saved, nil
}

// Encoded are changes that are ready to be stored.
type Encoded struct {
	pieces [][]byte
}

// Size is about how many bytes of the stream they take.
func (e Encoded) Size() (size int64) {
	for _, data := range e.pieces {
		size += int64(len(data)) + messageOverhead
	}
	return size
}

// Encode prepares changes for Store.
func (c *Changes) Encode(changes *messages.Changes) (Encoded, error) {
	pieces, err := c.encode(changes)
	return Encoded{pieces}, err
}

// encode gives the bytes of a message, or of its pieces if it is too large.
func (c *Changes) encode(m messages.Message) (pieces [][]byte, err error) {
	data, err := messages.Encode(m)
	limit := c.bus.InlineLimit()
	if err != nil || len(data) <= limit {
		return [][]byte{data}, err
	}
	parts := slices.Collect(slices.Chunk(data, limit-messageOverhead))
	for i, part := range parts {
		piece, err := messages.Encode(&messages.Piece{Index: i, Count: len(parts), Data: part})
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
	return pieces, nil
}

// Store adds changes to an entity's subject, and returns their sequence once they are durable. Positions must have been saved before.
func (c *Changes) Store(ctx context.Context, entityID string, changes Encoded) (sequence uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, data := range changes.pieces {
		sequence, err = c.send(ctx, &nats.Msg{Subject: c.subject(entityID), Data: data})
		if err != nil {
			return 0, err
		}
	}
	return sequence, nil
}

func (c *Changes) send(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ack, err := c.bus.Send(ctx, c.Name(), msg, jetstream.WithExpectLastSequenceForSubject(c.saved, c.positionsSubject()))
	if broker.IsConflict(err) {
		return 0, streams.ErrTakenOver
	} else if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// Stored is a message as it was read from the change stream.
type Stored struct {
	// Sequence is that of the last message that was looked at. Size is the same as Encoded.Size, for all that were looked at.
	Sequence uint64
	Size     int64
	// message is nil if no whole message was found.
	message messages.Message
}

// Read gives an entity's first changes after a sequence. They are nil if the stream has none.
func (c *Changes) Read(ctx context.Context, entityID string, after uint64) (*messages.Changes, Stored, error) {
	found, err := c.next(ctx, c.subject(entityID), after)
	changes, _ := found.message.(*messages.Changes)
	return changes, found, err
}

// next reads the first whole message of a subject after a sequence. It skips the pieces of a message whose writer died halfway.
func (c *Changes) next(ctx context.Context, subject string, after uint64) (Stored, error) {
	found := Stored{Sequence: after}
	var pieces [][]byte
	for {
		request, cancel := broker.Exchange(ctx, c.bus.Conn(), broker.RequestTimeout)
		raw, err := c.bus.ReadFromLeader(request, c.Name(), broker.MessageQuery{NextOf: subject, From: found.Sequence + 1})
		cancel()
		if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
			return found, nil
		} else if err != nil {
			return found, fmt.Errorf("read %s: %w", subject, err)
		}
		found.Sequence = raw.Sequence
		found.Size += int64(len(raw.Data)) + messageOverhead
		m, err := messages.Decode(raw.Data)
		piece, isPiece := m.(*messages.Piece)
		if !isPiece {
			found.message = m
			return found, err
		}
		if piece.Index != len(pieces) {
			pieces = nil
		}
		if piece.Index == len(pieces) {
			pieces = append(pieces, piece.Data)
		}
		if len(pieces) == piece.Count {
			found.message, err = messages.Decode(slices.Concat(pieces...))
			return found, err
		}
	}
}

// Entities lists the ids of the entities that have messages in the stream.
func (c *Changes) Entities(ctx context.Context) (ids []string, err error) {
	stream, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(c.subject("*")))
	if err != nil {
		return nil, fmt.Errorf("list the subjects of %s: %w", c.Name(), err)
	}
	for subject := range info.State.Subjects {
		ids = append(ids, strings.TrimPrefix(subject, c.subject("")))
	}
	return ids, nil
}

// Trim removes an entity's messages up to a sequence. The saved positions must no longer need them.
func (c *Changes) Trim(ctx context.Context, entityID string, through uint64) error {
	return c.purge(ctx, c.existing(), c.subject(entityID), through+1)
}

func (c *Changes) purge(ctx context.Context, stream jetstream.Stream, subject string, before uint64) error {
	c.bus.BeforeAck(c.Name())
	if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before)); err != nil {
		return fmt.Errorf("trim %s: %w", subject, err)
	}
	return nil
}

// Delete removes the stream with all that is in it.
func (c *Changes) Delete(ctx context.Context) error {
	if err := c.bus.JetStream().DeleteStream(ctx, c.Name()); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete the stream %s: %w", c.Name(), err)
	}
	return nil
}
