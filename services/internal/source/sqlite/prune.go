package sqlite

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/source"
)

const (
	// pruneEvery spaces our writes, which compete with the application's for the file's lock.
	pruneEvery = time.Second
	// pruneRows is the most rows that one transaction deletes.
	pruneRows = 20_000
	// unsharedWriteRows is how many log rows an entity must advance before we write to a file that the application may have closed.
	// A write just after the application's last one could collide with a restore, which takes no lock.
	unsharedWriteRows = 1000
)

// A pruner writes the entities' confirmations to the file, together and in the background. Losing a
// confirmation only keeps the log a little longer.
type pruner struct {
	mu        sync.Mutex
	confirmed map[string]logRow
	// written is the id last recorded in the file for each entity. Only flush uses it.
	written map[string]int64
	cancel  context.CancelFunc
	stopped bool
	running sync.WaitGroup
}

// startPruning starts the pruner, once.
func (d *database) startPruning() {
	p := &d.pruner
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cancel != nil || p.stopped {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.confirmed = map[string]logRow{}
	p.written = map[string]int64{}
	p.running.Go(func() {
		for {
			select {
			case <-time.After(pruneEvery):
				d.flush(ctx)
			case <-ctx.Done():
				last, cancel := context.WithTimeout(context.Background(), pruneEvery)
				defer cancel()
				d.flush(last)
				return
			}
		}
	})
}

func (p *pruner) confirm(entityID string, at logRow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confirmed[entityID] = at
}

func (p *pruner) stop() {
	p.mu.Lock()
	p.stopped = true
	if p.cancel != nil {
		p.cancel()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// flush writes what was confirmed. What it cannot write stays for the next time.
func (d *database) flush(ctx context.Context) {
	p := &d.pruner
	p.mu.Lock()
	batch := maps.Clone(p.confirmed)
	p.mu.Unlock()

	// While every entity is held up, nothing else polls the file. Poll it here, or the ends of transactions would go unseen.
	if d.poller.overdue() {
		_, _ = d.look(ctx)
	}
	if len(batch) == 0 || !p.farAhead(batch) && !openElsewhere(d.path) {
		return
	}
	if d.prune(ctx, batch) != nil {
		return
	}
	for entityID, at := range batch {
		p.written[entityID] = at.ID
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.confirmed, func(entityID string, at logRow) bool { return batch[entityID] == at })
}

// farAhead reports whether an entity is unsharedWriteRows from what was recorded. A restore can take it backwards.
func (p *pruner) farAhead(batch map[string]logRow) bool {
	for entityID, at := range batch {
		if moved := at.ID - p.written[entityID]; max(moved, -moved) >= unsharedWriteRows {
			return true
		}
	}
	return false
}

// prune records how far each entity has confirmed the log, and deletes the log rows that all entities have passed.
func (d *database) prune(ctx context.Context, confirmed map[string]logRow) error {
	for {
		var deleted int64
		err := d.write(ctx, func(s *session) error {
			for entityID, at := range confirmed {
				err := s.exec(ctx, `UPDATE rootstream_subscribers SET confirmed = ?2
					WHERE entity = ?1 AND confirmed < ?2 AND EXISTS (SELECT 1 FROM rootstream_log WHERE id = ?2 AND stamp = ?3)`,
					entityID, at.ID, at.Stamp)
				if err != nil {
					return err
				}
			}
			result, err := s.ExecContext(ctx, `DELETE FROM rootstream_log WHERE id < min(
				(SELECT min(id) FROM rootstream_log) + ?,
				(SELECT coalesce(min(confirmed), 9223372036854775807) FROM rootstream_subscribers))`, pruneRows)
			if err == nil {
				deleted, err = result.RowsAffected()
			}
			return err
		})
		if err != nil || deleted < pruneRows {
			return err
		}
		// SQLite's locks have no queue: without a pause the application would never get the lock.
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Retain implements source.Capturer.
func (d *database) Retain(_ context.Context, _ string, saved map[string]source.Position) error {
	d.startPruning()
	for entityID, position := range saved {
		stored, err := parsePosition(position)
		if err != nil {
			return err
		}
		d.pruner.confirm(entityID, stored.logRow)
	}
	return nil
}
