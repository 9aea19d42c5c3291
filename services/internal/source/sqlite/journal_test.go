//go:build linux || darwin

package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/source"
)

// journalled makes a file in SQLite's default mode.
func journalled(t *testing.T) *file {
	if _, err := exec.LookPath("sqlite3"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("sqlite3 is not installed")
	}
	return newFile(t, "delete", things)
}

// commitElsewhere has another process insert a row, and sends the outcome. The timeout allows for a loaded machine.
func (f *file) commitElsewhere() <-chan error {
	outcome := make(chan error, 1)
	go func() {
		out, err := exec.Command("sqlite3", "-cmd", ".timeout 3000", f.path, "INSERT INTO t DEFAULT VALUES").CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, out)
		}
		outcome <- err
	}()
	return outcome
}

// inBackground runs work until the test ends.
func inBackground(t *testing.T, work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(t.Context()) })
	t.Cleanup(running.Wait)
}

func TestOverlappingReadsLetACommitThrough(t *testing.T) {
	f := journalled(t)
	d := f.Source.(*database)
	// Each read lasts until the next has begun, or is kept from it.
	var begun atomic.Int64
	for range 3 {
		inBackground(t, func(ctx context.Context) {
			for ctx.Err() == nil {
				_ = d.read(ctx, func(*session) error {
					own := begun.Add(1)
					for began := time.Now(); begun.Load() == own && time.Since(began) < 2*longestBreak; {
						time.Sleep(time.Millisecond)
					}
					return nil
				})
			}
		})
	}
	f.Eventually("the reads overlap", func() bool { return begun.Load() > 3 })
	f.Must(<-f.commitElsewhere())
}

// readWithoutEnd begins a statement that finds one row and searches for ever for a second. It sends the outcome.
func (f *file) readWithoutEnd() <-chan error {
	const endless = "WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c) SELECT i FROM c WHERE i = 1"
	outcome, reading := make(chan error, 1), make(chan struct{})
	go func() {
		outcome <- f.Source.(*database).read(context.Background(), func(s *session) error {
			_, err := collect(context.Background(), s, func(i *int) []any {
				close(reading)
				return []any{i}
			}, endless)
			return err
		})
	}()
	<-reading
	return outcome
}

func TestAReadIsInterruptedAfterItsFirstRow(t *testing.T) {
	f := journalled(t)
	outcome := f.readWithoutEnd()
	f.Must(<-f.commitElsewhere())
	f.Equal("the read was interrupted", errors.Is(<-outcome, errInterrupted), true)
}

func TestOurWriterKeepsNoLockWhileItWaitsForOurRead(t *testing.T) {
	f := journalled(t)
	d := f.Source.(*database)
	reading := f.readWithoutEnd()
	written := make(chan error, 1)
	go func() {
		written <- d.write(t.Context(), func(s *session) error { return s.exec(t.Context(), "INSERT INTO t DEFAULT VALUES") })
	}()
	reads := usageOf(f.path).reads
	f.Eventually("our writer waits", func() bool {
		admitted := reads.TryAcquire(1)
		if admitted {
			reads.Release(1)
		}
		return !admitted
	})
	f.Must(<-f.commitElsewhere())
	f.Equal("the read was interrupted", errors.Is(<-reading, errInterrupted), true)
	f.Must(<-written)
	f.Equal("rows", f.count("t"), 2)
}

func TestALongLogIsReadWholeAroundACommit(t *testing.T) {
	const logPage = 5000
	const rows = 20 * logPage
	f := journalled(t)
	r := f.Subscribe("e", f.Track("t", "id"))
	f.Must(r.Open())
	f.Exec(fmt.Sprintf(`WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < %d)
		INSERT INTO t (id) SELECT i FROM c`, rows))
	var commit <-chan error
	emitted := 0
	_, err := r.Log.Next(t.Context(), func(*source.Change) {
		if commit == nil {
			commit = f.commitElsewhere()
		}
		// Until the commit is through, the read is slow enough to be interrupted.
		emitted++
		if emitted%logPage == 0 && len(commit) == 0 {
			time.Sleep(longestDelay / 4)
		}
	})
	f.Must(err)
	f.Must(<-commit)
	f.Equal("changes", emitted, rows)
}
