package sqlite

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// SQLite folds the write-ahead log into the file, and removes it, when the last connection closes. A
// connection of ours that outlives the application's would leave that log to be applied over whatever is
// then copied to the file's path. So we have the file open only for the length of a transaction.

const (
	// longestOpen is how long overlapping transactions may keep the file open without a break.
	longestOpen = 250 * time.Millisecond
	// longestBreak is the longest that a new transaction waits for the file to be closed. One slow read must not hold up the others.
	longestBreak = 100 * time.Millisecond
)

// A usage counts this process's connections to one file.
type usage struct {
	mu   sync.Mutex
	open int
	// since is when the file was opened, and idle is closed when the last connection closes.
	since time.Time
	idle  chan struct{}
	// closing makes connections close one at a time. If two closed at once, each would leave the
	// write-ahead log for the other to remove.
	closing sync.Mutex
	// reads lets our writer wait for our reads before it takes a lock, which it does outside WAL mode.
	reads *semaphore.Weighted
}

// usages holds a *usage for each path, since several pipelines can read one file.
var usages sync.Map

func usageOf(path string) *usage {
	u, _ := usages.LoadOrStore(path, &usage{reads: semaphore.NewWeighted(allReads)})
	return u.(*usage)
}

// enter counts a connection that is about to open.
func (u *usage) enter(ctx context.Context) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.open > 0 && time.Since(u.since) > longestOpen {
		idle := u.idle
		u.mu.Unlock()
		select {
		case <-idle:
		case <-time.After(longestBreak):
		case <-ctx.Done():
		}
		u.mu.Lock()
		u.since = time.Now()
	}
	if u.open == 0 {
		u.since = time.Now()
		u.idle = make(chan struct{})
	}
	u.open++
}

// exit ends what enter began.
func (u *usage) exit() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.open--
	if u.open == 0 {
		close(u.idle)
	}
}

func (u *usage) close(conn io.Closer) error {
	defer u.exit()
	u.closing.Lock()
	defer u.closing.Unlock()
	return conn.Close()
}

// openElsewhere reports whether another program is known to have the file open, so that nobody can be
// restoring it. Only WAL mode shows that, and only while we have no connection ourselves.
func openElsewhere(path string) bool {
	u := usageOf(path)
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.open == 0 && hasLog(path)
}

// hasLog reports whether a write-ahead log lies beside the file.
func hasLog(path string) bool {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	_, err := os.Stat(path + "-wal")
	return err == nil
}

// clockStep is the coarsest step in which a file system records the time of a change.
const clockStep = 2 * time.Second

// atRest returns the file's FileInfo if its next change is sure to show there: it has no write-ahead log, and was last
// modified at least clockStep ago. Otherwise it returns nil.
func atRest(path string) fs.FileInfo {
	if hasLog(path) {
		return nil
	}
	file, err := os.Stat(path)
	if err != nil || time.Since(file.ModTime()) < clockStep {
		return nil
	}
	return file
}
