package logreader

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A Cursor gives one entity's changes in commit order, beginning after those that the entity has published. Its errors are those of
// a source.Log. Only one goroutine may call Next.
type Cursor struct {
	reader *Reader
	member *member
	layout *layout
	// at is the place after the changes that Next has given. ahead holds changes that it has read, and left for its next call.
	at       messages.Place
	ahead    *placed
	unpacker source.Unpacker
	// greeted is set once Next has shown that the log works. stalled is what it last said about a stall.
	greeted, stalled bool
	// partial is set while Next has given only a part of a transaction.
	partial bool
}

// placed are changes with the place after them.
type placed struct {
	*messages.Changes
	end messages.Place
}

// A Window is a source.Window as a cursor gives it. It has no End, since the reader keeps the entity's position.
type Window struct {
	source.Window
	end messages.Place
}

// Open has an entity's log read under a subscription, and gives a cursor. An entity uses one cursor at a time.
func (r *Reader) Open(ctx context.Context, entityID string, subscription source.Subscription) (*Cursor, error) {
	m, err := r.member(entityID)
	if err == nil {
		err = r.follow(ctx, m, subscription)
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Cursor{reader: r, member: m, layout: layoutOf(subscription.Tables), at: m.Published}, nil
}

// Next waits for changes, and calls emit for each change of the next window. It gives an empty window when the log first works, and
// when it stalls or goes on again. An error of the log comes after the changes that were read before it.
func (c *Cursor) Next(ctx context.Context, emit func(*source.Change)) (Window, error) {
	if err := c.awaitNews(ctx); err != nil {
		return Window{}, err
	}
	var window Window
	from := c.at
	for count := 0; !window.Partial && window.Doubt == nil; {
		next, err := c.peek(ctx)
		if err != nil {
			return Window{}, err
		}
		if next == nil {
			break
		}
		if count > 0 && (next.Partial || count+next.Count > source.WindowChanges) {
			break
		}
		if err := c.unpack(next.Changes, emit); err != nil {
			return Window{}, err
		}
		count += next.Count
		c.at = next.end
		c.ahead = nil
		window.extend(next.Changes)
	}
	window.end = c.at
	if window.end != from {
		c.partial = window.Partial
	}
	window.Partial = c.partial

	r, m := c.reader, c.member
	r.mu.Lock()
	defer r.mu.Unlock()
	// Changes that have come in meanwhile are no backlog. They are the next window.
	window.More = window.More || c.partial || c.ahead != nil || m.Stored.Serial > c.at.Serial
	window.Label = cmp.Or(window.Label, m.label)
	window.Stalled = m.stalled
	c.stalled = m.stalled != nil
	c.greeted = c.greeted || m.open != nil && m.open.gaveWindow
	return window, nil
}

func (w *Window) extend(changes *messages.Changes) {
	w.Label = changes.Position
	w.Committed = cmp.Or(w.Committed, changes.Committed)
	w.CurrentAt = cmp.Or(changes.CurrentAt, w.CurrentAt)
	w.More = changes.More
	w.Partial = changes.Partial
	if changes.Doubt != nil {
		w.Doubt = unpackedDoubt(*changes.Doubt)
	}
}

func (c *Cursor) awaitNews(ctx context.Context) error {
	m := c.member
	return c.reader.await(ctx, m, func() (bool, error) {
		switch {
		case m.Lost != nil:
			return false, m.loss()
		case m.last > c.at.Serial:
			return true, nil
		case m.failure != nil:
			return false, m.failure
		}
		wake(m.wanted)
		works := m.open != nil && m.open.gaveWindow
		return works && (!c.greeted || c.stalled != (m.stalled != nil)), nil
	})
}

// peek gives the changes after the cursor, or nil if there are none.
func (c *Cursor) peek(ctx context.Context) (_ *placed, err error) {
	if c.ahead != nil {
		return c.ahead, nil
	}
	r, m := c.reader, c.member
	r.mu.Lock()
	stored := m.Stored.Serial > c.at.Serial
	from := c.at
	if m.Published.Sequence > from.Sequence {
		// Changes that the cursor took from memory have been stored since.
		from.Sequence = m.Published.Sequence
		from.Bytes = m.Published.Bytes
	}
	if i := slices.IndexFunc(m.queue, func(b *batch) bool { return b.Serial > c.at.Serial }); i >= 0 && !stored {
		b := m.queue[i]
		b.taken = true
		b.sealed = true
		from.Serial = b.Serial
		c.ahead = &placed{Changes: &b.Changes, end: from}
	}
	r.mu.Unlock()
	if stored {
		c.ahead, err = c.readStored(ctx, from)
	}
	return c.ahead, err
}

// readStored reads the changes after a place from the change stream, which must have some.
func (c *Cursor) readStored(ctx context.Context, from messages.Place) (*placed, error) {
	for end := from; ; {
		changes, found, err := c.reader.changes.Read(ctx, c.member.id, end.Sequence)
		if err != nil && !errors.Is(err, messages.ErrUnreadable) {
			return nil, err
		}
		if changes == nil || changes.After > from.Serial {
			return nil, c.missing()
		}
		end = messages.Place{Serial: changes.Serial, Sequence: found.Sequence, Bytes: end.Bytes + found.Size}
		if changes.Serial > from.Serial {
			return &placed{Changes: changes, end: end}, nil
		}
	}
}

// missing gives the error for stored changes that cannot be read.
func (c *Cursor) missing() error {
	r := c.reader
	r.mu.Lock()
	lost := c.member.loss()
	r.mu.Unlock()
	if lost != nil {
		return lost
	}
	return r.vouchFor(model.RebuildRequired.Issue("changes that waited for the entity are gone from the stream %s", r.changes.Name()).Fatal())
}

func (c *Cursor) unpack(changes *messages.Changes, emit func(*source.Change)) error {
	conversions, err := c.layout.conversionsFrom(changes.Tables)
	if err != nil {
		return err
	}
	err = c.unpacker.Each(changes.Rows, func(change *source.Change) {
		if conversion := &conversions[change.Table]; conversion.table >= 0 {
			conversion.apply(change)
			emit(change)
		}
	})
	if err != nil {
		return c.missing()
	}
	return nil
}

// Published says that a window and all before it are durable in the entity's own streams.
func (c *Cursor) Published(window Window) {
	r, m := c.reader, c.member
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free(m.publish(window.end))
	m.announce()
}

// Label is the place in the source's log that has been read, as the database's own tools print it.
func (c *Cursor) Label() string {
	c.reader.mu.Lock()
	defer c.reader.mu.Unlock()
	return c.member.label
}

// CurrentAt is a moment before which every commit has been published. It is zero while changes are waiting.
func (c *Cursor) CurrentAt() time.Time {
	m := c.member
	c.reader.mu.Lock()
	defer c.reader.mu.Unlock()
	if m.Lost != nil || m.Published.Serial < m.last {
		return time.Time{}
	}
	return m.currentAt
}
