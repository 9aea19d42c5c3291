package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/streams"
)

// queueBytes, with source.WindowChanges, bounds what is decoded ahead of Next.
// Past them the stream is not read, and the backlog stays on the server as WAL.
const queueBytes = 16 << 20

// A queue passes commits from the stream's reader to Next.
type queue struct {
	// filled and drained each hold at most one wake-up.
	filled, drained chan struct{}

	mu             sync.Mutex
	commits        []*commit
	changes, bytes int
	// reached is the point before which every commit has been queued.
	reached pglogrepl.LSN
	// wanted is the latest mark. Reaching it is worth a wake-up without a commit.
	wanted pglogrepl.LSN
	// err ended the stream. It comes after the commits.
	err error
}

func newQueue(start pglogrepl.LSN) *queue {
	return &queue{filled: make(chan struct{}, 1), drained: make(chan struct{}, 1), reached: start}
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// push adds a commit, and waits while the queue is full.
func (q *queue) push(ctx context.Context, c *commit) error {
	if c.changes == 0 && c.strangers == nil {
		q.advance(c.end)
		return nil
	}
	q.mu.Lock()
	q.commits, q.reached = append(q.commits, c), c.end
	q.changes, q.bytes = q.changes+c.changes, q.bytes+len(c.packed)
	q.mu.Unlock()
	wake(q.filled)
	for q.full() {
		select {
		case <-q.drained:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (q *queue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changes >= source.WindowChanges || q.bytes >= queueBytes
}

// advance records that the WAL holds nothing more for the entity before a point.
func (q *queue) advance(to pglogrepl.LSN) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.reached < q.wanted && to >= q.wanted {
		wake(q.filled)
	}
	q.reached = max(q.reached, to)
}

func (q *queue) want(mark pglogrepl.LSN) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.wanted = max(q.wanted, mark); q.reached >= mark {
		wake(q.filled)
	}
}

func (q *queue) fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.err = err
	wake(q.filled)
}

// awaitAny waits about an interval for there to be something to peek at.
func (q *queue) awaitAny(ctx context.Context, interval time.Duration) error {
	if commits, _, failure := q.peek(); len(commits) > 0 || failure != nil {
		return nil
	}
	select {
	case <-q.filled:
	case <-time.After(streams.UntilTick(interval)):
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// awaitFull waits up to an interval for a whole window, or for all before a
// point. It polls, since a backlog would wake it for every commit.
func (q *queue) awaitFull(ctx context.Context, upTo pglogrepl.LSN, interval time.Duration) error {
	for began := time.Now(); time.Since(began) < interval; {
		if _, reached, failure := q.peek(); reached >= upTo || failure != nil || q.full() {
			return nil
		}
		if err := streams.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// peek gives what is queued. The commits stay until they are dropped.
func (q *queue) peek() (commits []*commit, reached pglogrepl.LSN, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.commits, q.reached, q.err
}

func (q *queue) drop(count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.commits[:count] {
		q.changes, q.bytes = q.changes-c.changes, q.bytes-len(c.packed)
	}
	clear(q.commits[:count])
	q.commits = q.commits[count:]
	wake(q.drained)
}
