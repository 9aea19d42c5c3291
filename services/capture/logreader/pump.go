package logreader

import (
	"context"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams/lease"
)

const (
	// queueBytes bounds the changes in memory, apart from one window for each log. Past it they are stored at once, and no log is read.
	queueBytes = 32 << 20
	// busyPause is how long a log that has just given changes rests, unless its entity asks for more. Changes accumulate meanwhile,
	// so windows grow with the load.
	busyPause = 100 * time.Millisecond
)

// An openLog is a member's log, with the goroutine that reads it: its pump.
type openLog struct {
	log source.Log
	// ctx ends when the pump is to stop. done is closed when it has closed the log.
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}
	// inUse is held for reading by whoever calls the log beside the pump.
	inUse sync.RWMutex
	// gaveWindow is guarded by the reader's lock.
	gaveWindow bool
}

// pump reads a member's log into its queue, until the log fails or is stopped.
func (r *Reader) pump(m *member, open *openLog, packing *layout) {
	defer close(open.done)
	err := r.readInto(open.ctx, m, open, packing)
	stopped := open.ctx.Err() != nil
	open.stop()
	open.inUse.Lock()
	_ = open.log.Close()
	open.inUse.Unlock()
	if !stopped {
		err = r.vouchFor(err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	m.open = nil
	if !stopped {
		m.fail(err)
	}
	m.announce()
}

func (m *member) fail(err error) {
	m.failure = err
	if m.failedSince.IsZero() {
		m.failedSince = time.Now()
	}
}

// vouchFor returns an error of a log, unless it would stop an entity and this reader cannot prove that it still has the lease. Its
// successor may have let the source discard the log that it was reading, and that is no real gap.
func (r *Reader) vouchFor(err error) error {
	if model.IsFatal(err) {
		if unproven := lease.Confirm(r.ctx); unproven != nil {
			return unproven
		}
	}
	return failure.OfSource(err)
}

func (r *Reader) readInto(ctx context.Context, m *member, open *openLog, packing *layout) error {
	select {
	case <-r.started:
	case <-ctx.Done():
	}
	read := &batch{layout: packing}
	for ctx.Err() == nil {
		window, err := open.log.Next(ctx, read.add)
		if err != nil {
			return err
		}
		hadChanges := read.Count > 0
		if r.accept(m, window, read) || hadChanges {
			read = &batch{layout: packing}
		} else {
			*read = batch{layout: packing} // An idle log allocates nothing.
		}
		if !hadChanges {
			continue
		}
		r.awaitRoom(ctx)
		if !window.More {
			select {
			case <-m.wanted:
			case <-time.After(busyPause):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

// accept hands a window to its member, and reports whether the member has kept the batch.
func (r *Reader) accept(m *member, window source.Window, read *batch) (kept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members[m.id] != m || m.Lost != nil {
		return false
	}
	r.queued += len(read.Rows)
	kept = m.add(window, read, r.serial+1)
	if kept {
		r.serial++
	}
	// A wake-up from before this window has been served by it, unless somebody waits for a later one.
	select {
	case <-m.wanted:
	default:
	}
	for _, a := range m.awaited {
		if !a.met {
			wake(m.wanted)
		}
	}
	return kept
}

func (r *Reader) awaitRoom(ctx context.Context) {
	for {
		r.mu.Lock()
		full, roomMade := r.queued > queueBytes, r.roomMade
		r.mu.Unlock()
		if !full {
			return
		}
		wake(r.saveSoon)
		select {
		case <-roomMade:
		case <-ctx.Done():
			return
		}
	}
}

// free notes that changes have left memory. The caller holds the lock.
func (r *Reader) free(size int) {
	if r.queued > queueBytes {
		close(r.roomMade)
		r.roomMade = make(chan struct{})
	}
	r.queued -= size
}

// closeLog stops a member's pump, if it has one, and waits for it.
func (r *Reader) closeLog(m *member) {
	r.mu.Lock()
	open := m.open
	r.mu.Unlock()
	if open != nil {
		open.stop()
		<-open.done
	}
}
