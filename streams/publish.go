package streams

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/timing"
)

// JetStream gives this code when a limit of the stream refuses a message.
const codeStoreFailed jetstream.ErrorCode = 10077

// PublishWindow returns once the window is durable. It wakes the entity, and waits while the stream is full.
func (e *Entity) PublishWindow(ctx context.Context, w *messages.Window) error {
	done, err := e.use(ctx)
	if err != nil {
		return err
	}
	defer done()
	e.bus.roster.published(e.id, w.Origin == messages.FromChanges)
	return e.publish(ctx, e.windows(), w, nil)
}

// PublishRoots returns once the batch is durable. It waits while the lane is full.
func (e *Entity) PublishRoots(ctx context.Context, lane int, r *messages.Roots) error {
	return e.publish(ctx, e.roots(lane), r, nil)
}

// PublishDocuments returns once the batch is durable. It waits while the lane is full, and checks before each try that
// the worker still holds its delivery.
func (e *Entity) PublishDocuments(ctx context.Context, delivery *Delivery, lane int, d *messages.Documents) error {
	return e.publish(ctx, e.docs(lane), d, delivery)
}

func (e *Entity) publish(ctx context.Context, q queue, m messages.Message, delivery *Delivery) error {
	data, err := messages.Encode(m)
	if err != nil {
		return err
	}
	if len(data) > e.bus.InlineLimit() {
		if data, err = e.spill(ctx, q, data); err != nil {
			return err
		}
	}
	return whileFull(ctx, func(ctx context.Context) error {
		if delivery != nil {
			if err := delivery.BeginEffect(ctx); err != nil {
				return err
			}
		}
		_, err := e.send(ctx, q.stage, &nats.Msg{Subject: q.subject, Data: data})
		_, refused := errors.AsType[*jetstream.APIError](err)
		if err != nil && !refused && delivery != nil {
			delivery.MarkAmbiguous()
		}
		return err
	})
}

func (e *Entity) send(ctx context.Context, stage Stage, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return e.bus.Send(ctx, e.StreamName(stage), msg, options...)
}

var errFull = errors.New("the queue is full")

// isFull reports whether a publish was refused by a limit of the stream. Other causes, such as a failing disk, have the
// same error code, so the description has to be checked too.
func isFull(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, errFull) || ok && refusal.ErrorCode == codeStoreFailed && strings.HasPrefix(refusal.Description, "maximum")
}

// whileFull repeats try for as long as the queue is full. This is how a slow stage pushes back on the one before it.
func whileFull(ctx context.Context, try func(context.Context) error) error {
	backoff := timing.Backoff{First: 2 * time.Millisecond, Longest: 250 * time.Millisecond}
	for {
		if err := try(ctx); !isFull(err) {
			return err
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// spill stores an encoded message in the object store, and returns a small message that refers to it. A stream's byte
// limit does not count objects, so spill waits while the queue already holds laneMessages messages.
func (e *Entity) spill(ctx context.Context, q queue, data []byte) ([]byte, error) {
	err := whileFull(ctx, func(ctx context.Context) error {
		queued, err := e.queued(ctx, q)
		if err == nil && queued >= laneMessages {
			return errFull
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	name := e.id + "/" + nuid.Next()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := e.bus.Spill().PutBytes(ctx, name, data); err != nil {
		return nil, fmt.Errorf("store a large message: %w", err)
	}
	return messages.Encode(&messages.Spill{Object: name})
}

// RemoveStraySpills removes the objects that crashed workers left behind. It does nothing while messages are queued,
// since those may still refer to objects.
func (e *Entity) RemoveStraySpills(ctx context.Context) error {
	stale := time.Now().Add(-time.Hour)
	depths, err := e.Depths(ctx)
	if err != nil {
		return err
	}
	for _, depth := range depths {
		if depth.Stage != Rechecks && depth.Messages > 0 {
			return nil
		}
	}
	return e.removeSpills(ctx, stale)
}

// removeSpills removes the entity's objects that are older than a time. The zero time removes all of them.
func (e *Entity) removeSpills(ctx context.Context, before time.Time) error {
	objects, err := e.bus.Spill().List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return fmt.Errorf("list large messages: %w", err)
	}
	for _, object := range objects {
		if strings.HasPrefix(object.Name, e.id+"/") && (before.IsZero() || object.ModTime.Before(before)) {
			if err := e.bus.removeSpill(ctx, object.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeSpill deletes an object, and purges the delete marker that would otherwise stay for ever.
func (b *Bus) removeSpill(ctx context.Context, name string) error {
	if err := b.Spill().Delete(ctx, name); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		return fmt.Errorf("remove a large message: %w", err)
	}
	stream, err := b.JetStream().Stream(ctx, "OBJ_"+broker.SpillBucket)
	if err != nil {
		return err
	}
	marker := "$O." + broker.SpillBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
	return stream.Purge(ctx, jetstream.WithPurgeSubject(marker))
}
