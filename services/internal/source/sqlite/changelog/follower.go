// Package changelog follows a SQLite file's changes. SQLite has no change log, so triggers keep one in a table of the file.
// The entities that follow a table share its triggers, which name only the columns that those entities need, and exist only
// while one of them is subscribed.
//
// Every transaction opens the file anew, and SQLite then parses the whole schema. So no entity has transactions of its own.
// One goroutine polls the file and reads the log for all that wait (poll.go), and another makes all changes of subscriptions in
// batches (edit.go).
package changelog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Follower implements source.Capturer and source.Cleaner for one file.
type Follower struct {
	file        File
	interval    atomic.Int64
	definitions definitions
	poller      poller
	edits       editQueue
	pruner      pruner
	// revision rises whenever the subscribers may have changed. An inventory that was read at an earlier one is out of date.
	revision atomic.Int64
	// entityIDs holds the id of each entity whose log has been opened.
	entityIDs sync.Map

	// ctx ends when the follower is closed. starting keeps a goroutine from starting while Close waits.
	ctx      context.Context
	cancel   context.CancelFunc
	starting sync.Mutex
	running  sync.WaitGroup
}

// New makes a follower, which needs SetInterval before it is used. It does not open the file.
func New(file File) *Follower {
	f := &Follower{file: file}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.poller.kicks = make(chan struct{}, 1)
	f.poller.byTable = map[string]map[*log]bool{}
	f.poller.logs = map[*log]bool{}
	f.poller.ready = map[*log]bool{}
	f.pruner.confirmed = map[string]logRow{}
	f.pruner.written = map[string]int64{}
	return f
}

// SetInterval sets the time between two polls.
func (f *Follower) SetInterval(interval time.Duration) {
	f.interval.Store(int64(interval))
	f.poller.kick()
}

func (f *Follower) pollInterval() time.Duration { return time.Duration(f.interval.Load()) }

// spawn runs work in the background, unless the follower is closed.
func (f *Follower) spawn(work func()) {
	f.starting.Lock()
	defer f.starting.Unlock()
	if f.ctx.Err() == nil {
		f.running.Go(work)
	}
}

// Close ends the background work.
func (f *Follower) Close() {
	f.starting.Lock()
	f.cancel()
	f.starting.Unlock()
	f.running.Wait()
}

var errClosed = model.SourceUnavailable.Issue("the SQLite source has been closed").Transient()

// await waits for the outcome of background work.
func (f *Follower) await(ctx context.Context, outcome <-chan error) error {
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-f.ctx.Done():
		return errClosed
	}
}
