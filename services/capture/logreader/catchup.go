package logreader

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/source"
)

// CatchUp returns when every change that was committed before the call has been published.
func (c *Cursor) CatchUp(ctx context.Context) error {
	serial, err := c.readToMark(ctx)
	if err != nil {
		return err
	}
	return c.awaitPublished(ctx, serial)
}

// Check reads the log up to the present, and so returns its gap if it has one. It does not wait for the changes to be published.
func (c *Cursor) Check(ctx context.Context) error {
	_, err := c.readToMark(ctx)
	return err
}

// Drain returns when the log has had no more changes ready, and those until then have been published.
func (c *Cursor) Drain(ctx context.Context) error {
	serial, err := c.awaitWindow(ctx, func(w source.Window) bool { return !w.More }, false)
	if err != nil {
		return err
	}
	return c.awaitPublished(ctx, serial)
}

// readToMark waits until the log has given all that was committed before the call. It returns the serial of the last of that.
func (c *Cursor) readToMark(ctx context.Context) (uint64, error) {
	r, m := c.reader, c.member
	r.mu.Lock()
	open := m.open
	r.mu.Unlock()
	if open == nil {
		return 0, r.AwaitFault(ctx, m.id)
	}
	mark, err := open.mark(ctx)
	switch {
	case open.ctx.Err() != nil:
		return 0, r.AwaitFault(ctx, m.id)
	case err != nil:
		return 0, r.vouchFor(err)
	}
	return c.awaitWindow(ctx, func(w source.Window) bool { return open.log.Reached(w.End, mark) }, true)
}

// mark calls the log's Mark, unless the log is being closed.
func (o *openLog) mark(ctx context.Context) (source.Position, error) {
	o.inUse.RLock()
	defer o.inUse.RUnlock()
	if err := o.ctx.Err(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.ctx, cancel)()
	return o.log.Mark(ctx)
}

// awaitWindow waits until the log gives a window that meets a condition, and returns the serial of the newest changes at that moment.
// If orLast is set, the end of the last window before the call counts too.
func (c *Cursor) awaitWindow(ctx context.Context, holds func(source.Window) bool, orLast bool) (uint64, error) {
	r, m := c.reader, c.member
	a := &awaited{holds: holds}
	r.mu.Lock()
	a.met = orLast && holds(source.Window{End: m.head})
	a.serial = m.last
	m.awaited = append(m.awaited, a)
	wake(m.wanted)
	r.mu.Unlock()

	err := r.await(ctx, m, func() (bool, error) {
		if a.met {
			return true, m.loss()
		}
		return false, m.fault()
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	m.awaited = slices.DeleteFunc(m.awaited, func(other *awaited) bool { return other == a })
	return a.serial, err
}

func (c *Cursor) awaitPublished(ctx context.Context, serial uint64) error {
	m := c.member
	return c.reader.await(ctx, m, func() (bool, error) { return m.Published.Serial >= serial, m.loss() })
}
