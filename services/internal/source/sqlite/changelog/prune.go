package changelog

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// pruneEvery spaces our writes, which compete with the application's for the file's lock.
	pruneEvery = time.Second
	// pruneRows is the most rows that one transaction deletes.
	pruneRows = 20_000
	// unsharedWriteRows is how many log rows a reader must advance before we write to a file that the application may have closed.
	// A write just after the application's last one could collide with a restore, which takes no lock.
	unsharedWriteRows = 1000
)

// A pruner writes the readers' confirmations to the file, in the background. Losing a confirmation only keeps the log a little longer.
type pruner struct {
	start sync.Once
	mu    sync.Mutex
	// confirmed holds each reader's oldest position until that is written. written is the id last recorded in the file for each.
	confirmed map[string]logRow
	written   map[string]int64
}

// confirm notes that a reader needs the log from a row on. A zero row only takes back what has not been written.
func (f *Follower) confirm(readerID string, at logRow) {
	p := &f.pruner
	p.mu.Lock()
	defer p.mu.Unlock()
	if at.ID == 0 || at.ID == p.written[readerID] {
		delete(p.confirmed, readerID)
		return
	}
	p.confirmed[readerID] = at
	p.start.Do(func() { f.spawn(f.keepPruning) })
}

func (p *pruner) forget(readerID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.confirmed, readerID)
	delete(p.written, readerID)
}

func (f *Follower) keepPruning() {
	for timing.Sleep(f.ctx, pruneEvery) == nil {
		f.flush(f.ctx)
	}
	last, cancel := context.WithTimeout(context.Background(), pruneEvery)
	defer cancel()
	f.flush(last)
}

// flush writes what was confirmed. What it cannot write stays for the next time.
func (f *Follower) flush(ctx context.Context) {
	p := &f.pruner
	if waiting, far := p.waiting(); !waiting || !far && !f.file.OpenElsewhere() {
		return
	}
	batch, err := f.prune(ctx)
	if err != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for readerID, at := range batch {
		if p.confirmed[readerID] == at {
			delete(p.confirmed, readerID)
		}
		p.written[readerID] = at.ID
	}
}

// waiting reports whether there is a confirmation to write, and whether one is unsharedWriteRows from what was recorded.
// A restore can take a reader backwards.
func (p *pruner) waiting() (some, far bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for readerID, at := range p.confirmed {
		moved := at.ID - p.written[readerID]
		far = far || max(moved, -moved) >= unsharedWriteRows
	}
	return len(p.confirmed) > 0, far
}

// prune records how far each reader has confirmed the log, and deletes the rows that nobody keeps. It returns what it recorded.
func (f *Follower) prune(ctx context.Context) (batch map[string]logRow, err error) {
	for {
		var deleted int64
		err := f.file.Write(ctx, func(tx Tx) error {
			// They are taken under the file's lock, so none is older than a takeover that has been committed.
			f.pruner.mu.Lock()
			batch = maps.Clone(f.pruner.confirmed)
			f.pruner.mu.Unlock()
			for readerID, at := range batch {
				_, err := tx.ExecContext(ctx, `UPDATE rootstream_subscribers SET confirmed = ?2
					WHERE entity = ?1 AND confirmed < ?2 AND EXISTS (SELECT 1 FROM rootstream_log WHERE id = ?2 AND stamp = ?3)`,
					readerKey(readerID), at.ID, at.Stamp)
				if err != nil {
					return err
				}
			}
			result, err := tx.ExecContext(ctx, `DELETE FROM rootstream_log WHERE id < min(
				(SELECT min(id) FROM rootstream_log) + ?,
				(SELECT coalesce(min(confirmed), ?) FROM rootstream_subscribers))`, pruneRows, int64(keepsNothing))
			if err == nil {
				deleted, err = result.RowsAffected()
			}
			return err
		})
		if err != nil || deleted < pruneRows {
			return batch, err
		}
		if err := timing.Sleep(ctx, writePause); err != nil {
			return nil, err
		}
	}
}
