package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Outside WAL mode a commit waits for every reader of the file. These rules keep the application's wait for us short:
//
//   - No transaction begins while a writer waits. SQLite does not see to that, since the connections of one process share a lock.
//   - A read is interrupted once a writer has waited for longestDelay, and is tried again. Its caller makes it smaller if it can.
//   - Our own writer takes no lock until our reads have ended, and keeps none while it waits for the application's.

const (
	// longestDelay is how long a read may go on while a writer waits. A shorter read is never interrupted.
	longestDelay = 400 * time.Millisecond
	// watchEvery is how often a read looks for a waiting writer, and gateEvery how often one that has yet to begin looks again.
	watchEvery = 20 * time.Millisecond
	gateEvery  = 2 * time.Millisecond
	// readAttempts is how often a read is interrupted before it fails.
	readAttempts = 3
	// commitTimeout is how long our writer waits for other programs' reads before it rolls back.
	commitTimeout = 200 * time.Millisecond
	// allReads is the capacity of usage.reads. A read takes one, and our writer takes all.
	allReads = math.MaxInt32
)

const walCure = "Run PRAGMA journal_mode=WAL on the file, so that reads and commits do not wait for each other."

var errInterrupted error = &model.Error{Cause: source.ErrInterrupted, Issue: model.SourceUnavailable.
	Issue("the SQLite file is not in WAL mode, and a read was given up because it kept the application's commit waiting for %s", longestDelay).
	WithHint("%s Otherwise shorten the reads: index the key and link columns.", walCure)}

var errLocked = model.SourceUnavailable.Issue("the SQLite file has been locked for %s", busyTimeout).WithHint(walCure).Transient()

func (s *session) inWALMode(ctx context.Context) (bool, error) {
	var mode string
	err := s.QueryRowContext(ctx, "PRAGMA journal_mode").Scan(&mode)
	return mode == "wal", err
}

// journalWarnings has an issue if the file is not in WAL mode.
func (s *session) journalWarnings(ctx context.Context) ([]model.Issue, error) {
	if wal, err := s.inWALMode(ctx); wal || err != nil {
		return nil, err
	}
	return []model.Issue{notInWALMode(seesWaitingWriters)}, nil
}

// notInWALMode is an error on a system where no read could give way to a commit.
func notInWALMode(seesWriters bool) model.Issue {
	if !seesWriters {
		return model.SQLiteNotInWAL.Issue("the SQLite file is not in WAL mode, and on this system Rootstream cannot see a waiting commit, " +
			"so a long read would fail the application's writes").AsError()
	}
	return model.SQLiteNotInWAL.Issue("the SQLite file is not in WAL mode, so a read can delay a commit by half a second, " +
		"and a document that takes longer is read only while the application is not writing")
}

// awaitCommit waits until no other process is committing, or waiting to.
func (c *connection) awaitCommit(ctx context.Context) error {
	for began := time.Now(); c.writerWaits(); {
		if time.Since(began) > busyTimeout {
			return errLocked
		}
		if err := pause(ctx, gateEvery); err != nil {
			return err
		}
	}
	return nil
}

// watchWriters interrupts the session's statements once a writer has waited for longestDelay. It goes on until stop is called.
func (s *session) watchWriters() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		unopposed := time.Now()
		for pause(ctx, watchEvery) == nil {
			if !s.file.writerWaits() {
				unopposed = time.Now()
			} else if time.Since(unopposed) > longestDelay {
				// An interrupt between two statements is lost, so it is repeated.
				s.interrupted.Store(true)
				s.file.handle.interrupt()
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// explain puts errInterrupted in the place of the error of an interrupted read.
func (s *session) explain(err error) error {
	if err != nil && s.interrupted.Load() {
		return errInterrupted
	}
	return err
}

// letWriterCommit ends the read transaction and begins another, if a writer waits for it. It reports whether it did.
func (s *session) letWriterCommit(ctx context.Context) (bool, error) {
	if s.file.stopWatching == nil || !s.file.writerWaits() {
		return false, nil
	}
	s.file.unwatch()
	s.interrupted.Store(false)
	s.enabled, s.indexSQL = nil, nil
	if err := s.exec(ctx, "ROLLBACK"); err != nil {
		return false, err
	}
	return true, s.beginReading(ctx)
}

// retryInterrupted runs a read again if it was interrupted. The pause lets a burst of commits through.
func retryInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		result, err := read()
		if !errors.Is(err, errInterrupted) || attempt == readAttempts {
			return result, err
		}
		if err := pause(ctx, longestDelay); err != nil {
			return result, err
		}
	}
}

// beginWriting takes the file's write lock.
func (s *session) beginWriting(ctx context.Context) error {
	if err := s.file.awaitCommit(ctx); err != nil {
		return err
	}
	wal, err := s.inWALMode(ctx)
	if err != nil {
		return err
	}
	if wal {
		return s.exec(ctx, "BEGIN IMMEDIATE")
	}
	bounded, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	if err := s.admit(bounded, allReads); err != nil {
		if ctx.Err() == nil {
			return errLocked
		}
		return err
	}
	return s.exec(ctx, fmt.Sprintf("BEGIN IMMEDIATE; PRAGMA busy_timeout = %d", commitTimeout.Milliseconds()))
}

// admit takes a share of usage.reads, which the session keeps until it closes.
func (s *session) admit(ctx context.Context, share int64) error {
	err := s.file.usage.reads.Acquire(ctx, share)
	if err == nil {
		s.share = share
	}
	return err
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
