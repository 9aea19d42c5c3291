package sqlite

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestOverlappingReadsLetGoOfTheLog(t *testing.T) {
	f := newFile(t, "wal", things)
	d := f.Source.(*database)
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	// Each reader keeps its transaction until the other has begun one, or is kept from it.
	begun := make(chan struct{})
	for range 2 {
		readers.Go(func() {
			for ctx.Err() == nil {
				_ = d.read(ctx, func(*session) error {
					select {
					case begun <- struct{}{}:
					default:
					}
					select {
					case <-begun:
					case <-time.After(longestBreak / 4):
					}
					return nil
				})
			}
		})
	}
	f.Exec("CREATE TABLE last_words (id INTEGER PRIMARY KEY)")
	f.Must(f.app.Close())
	f.Eventually("the log is folded into the file", func() bool {
		log, err := os.Stat(f.path + "-wal")
		return err != nil || log.Size() == 0
	})
}

func TestAReaderCannotWrite(t *testing.T) {
	f := newFile(t, "wal", things)
	err := f.Source.(*database).read(t.Context(), func(s *session) error { return s.exec(t.Context(), "CREATE TABLE t (id)") })
	f.Equal("refused", err != nil, true)
}

func TestAFileAtRestIsNotOpened(t *testing.T) {
	f := newFile(t, "wal", things)
	work := f.countWork()
	r := f.Subscribe("e", f.Track("t", "id"))
	f.Must(r.Open())
	f.Must(f.app.Close())
	earlier := time.Now().Add(-time.Hour)
	f.Eventually("polls pass without a transaction", func() bool {
		f.Must(os.Chtimes(f.path, earlier, earlier))
		reads, polls := work.reads.Load(), work.rounds.Load()
		f.Eventually("the file is polled", func() bool { return work.rounds.Load() > polls+3 })
		return work.reads.Load() == reads
	})

	app := application(t, f.path, "wal")
	f.Must(transaction(app, "INSERT INTO t (id) VALUES (1)"))
	f.Must(app.Close())
	f.Eventually("the change is seen without a mark", func() bool {
		changes, _, err := r.Next(t.Context())
		f.Must(err)
		return len(changes) == 1
	})
}

func TestAFewChangesAreNotPrunedBehindTheApplicationsBack(t *testing.T) {
	f := newFile(t, "delete", things)
	r := f.Subscribe("e", f.Track("t", "id"))
	// Closing a source writes what it would have written in the next second.
	rowsAfter := func(changes int) int {
		f.Exec(fmt.Sprintf("INSERT INTO t (a) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n LIMIT %d) SELECT i FROM n", changes))
		process := sourcetest.New(t, f.Database)
		r = process.Reader("ereader").Adopt(r.Subscription, r.At)
		r.Drain()
		f.Must(process.Source.Close())
		return f.count("rootstream_log")
	}
	f.Equal("a few changes are kept", rowsAfter(900) > 900, true)
	f.Eventually("many are pruned", func() bool { return rowsAfter(1000) == 1 })
}
