package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/changelog"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
)

// A countedFile counts the work that following a file takes.
type countedFile struct {
	changelog.File
	rounds, reads, writes, statements, logScans, definitions atomic.Int64
	// gate keeps transactions from beginning while a test holds it.
	gate sync.RWMutex
}

// countWork must be called before the source follows anything.
func (f *file) countWork() *countedFile {
	d := f.Source.(*database)
	work := &countedFile{File: followedFile{d}}
	d.Follower.Close()
	d.Follower = changelog.New(work)
	d.SetLimits(f.Database.Settings.Limits)
	return work
}

func (c *countedFile) AtRest() fs.FileInfo {
	c.rounds.Add(1)
	return c.File.AtRest()
}

func (c *countedFile) Read(ctx context.Context, fn func(changelog.Tx) error) error {
	c.gate.RLock()
	c.reads.Add(1)
	c.gate.RUnlock()
	return c.File.Read(ctx, func(tx changelog.Tx) error { return fn(countedTx{tx, c}) })
}

func (c *countedFile) Write(ctx context.Context, fn func(changelog.Tx) error) error {
	c.gate.RLock()
	c.writes.Add(1)
	c.gate.RUnlock()
	return c.File.Write(ctx, func(tx changelog.Tx) error { return fn(countedTx{tx, c}) })
}

type countedTx struct {
	changelog.Tx
	file *countedFile
}

func (tx countedTx) ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	tx.file.statements.Add(1)
	return tx.Tx.ExecContext(ctx, statement, args...)
}

func (tx countedTx) QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	if strings.Contains(statement, "FROM rootstream_log WHERE id >") {
		tx.file.logScans.Add(1)
	}
	return tx.Tx.QueryContext(ctx, statement, args...) //nolint:sqlclosecheck // The caller closes them.
}

func (tx countedTx) Table(ctx context.Context, name string) (*schema.Table, error) {
	tx.file.definitions.Add(1)
	return tx.Tx.Table(ctx, name)
}

// A waitingContext tells when a call has begun to wait.
type waitingContext struct {
	context.Context
	waits func()
}

func (c waitingContext) Done() <-chan struct{} {
	c.waits()
	return c.Context.Done()
}

// together makes calls at the same moment: no transaction begins until each of them waits or has returned.
func (c *countedFile) together(t *testing.T, calls int, call func(ctx context.Context, i int) error) {
	t.Helper()
	var waiting, running sync.WaitGroup
	c.gate.Lock()
	waiting.Add(calls)
	for i := range calls {
		running.Go(func() {
			waits := sync.OnceFunc(waiting.Done)
			defer waits()
			if err := call(waitingContext{t.Context(), waits}, i); err != nil {
				t.Error(err)
			}
		})
	}
	waiting.Wait()
	c.gate.Unlock()
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// atMost fails the test if some work moves a counter by more than a limit.
func atMost(t *testing.T, what string, limit int64, counter *atomic.Int64, work func()) {
	t.Helper()
	before := counter.Load()
	work()
	if got := counter.Load() - before; got > limit {
		t.Errorf("%s: %d, want at most %d", what, got, limit)
	}
}

func manyTables(count int) (statements []string) {
	for i := range count {
		statements = append(statements, fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY)", i))
	}
	return statements
}

func TestEntitiesShareTheirTransactions(t *testing.T) {
	const entities = 100
	f := newFile(t, "wal", manyTables(entities)...)
	work := f.countWork()
	f.Source.SetLimits(model.Limits{PollInterval: time.Hour})
	reader, id := f.Reader("shop"), f.Columns("t0", "id")
	followers := make([]*sourcetest.Follower, entities)
	for i := range followers {
		tracked := query.Tracked{Name: f.Name(fmt.Sprint("t", i)), Carry: id, Watch: []string{"id"}}
		followers[i] = reader.Adopt(source.Subscription{EntityID: fmt.Sprint("e", i), Tables: []query.Tracked{tracked}}, "")
	}
	all := func(call func(context.Context, *sourcetest.Follower) error) func() {
		return func() {
			work.together(t, entities, func(ctx context.Context, i int) error { return call(ctx, followers[i]) })
		}
	}
	var changes atomic.Int64
	next := all(func(ctx context.Context, r *sourcetest.Follower) error {
		read, _, err := r.Next(ctx)
		changes.Add(int64(len(read)))
		for _, change := range read {
			if "e"+change.After != r.Subscription.EntityID {
				t.Errorf("%s was given the row %s", r.Subscription.EntityID, change.After)
			}
		}
		return err
	})
	mark := func() {
		_, err := followers[0].Log.Mark(t.Context())
		f.Must(err)
	}

	// How many edits fit in a transaction depends on the machine.
	atMost(t, "transactions of Enable", entities/2, &work.writes, all(func(ctx context.Context, r *sourcetest.Follower) error {
		return f.Source.Enable(ctx, []model.TableName{r.Subscription.Tables[0].Name})
	}))
	atMost(t, "transactions of Subscribe", entities/2, &work.writes, all(func(ctx context.Context, r *sourcetest.Follower) (err error) {
		r.At, err = f.Source.Subscribe(ctx, r.Subscription)
		return err
	}))
	atMost(t, "transactions of Open and Health, one after another", 1, &work.reads, func() {
		for _, r := range followers {
			f.Must(r.Open())
			_, err := f.Source.Health(t.Context(), r.Subscription, r.At)
			f.Must(err)
		}
	})
	atMost(t, "transactions of the first windows", 1, &work.reads, next)

	f.Exec("INSERT INTO t7 VALUES (7)")
	atMost(t, "transactions for a change of one table", 2, &work.reads, func() {
		atMost(t, "scans for it", 2, &work.logScans, func() {
			mark()
			next()
		})
	})
	f.Equal("its changes", changes.Swap(0), int64(1))

	for i := range entities {
		f.Exec(fmt.Sprintf("INSERT OR IGNORE INTO t%[1]d SELECT %[1]d WHERE %[1]d <> 7", i))
	}
	atMost(t, "transactions of Mark", 2, &work.reads, all(func(ctx context.Context, r *sourcetest.Follower) error {
		_, err := r.Log.Mark(ctx)
		return err
	}))
	atMost(t, "scans for a change of every table", 1, &work.logScans, next)
	f.Equal("their changes", changes.Load(), int64(entities-1))
	f.Equal("definitions read", work.definitions.Load(), int64(entities))

	atMost(t, "statements of Retain and the pruning", 2, &work.statements, func() {
		for _, r := range followers {
			reader.Saved[r.Subscription.EntityID] = r.At
		}
		reader.Retain()
		f.Eventually("the log is pruned", func() bool { return f.count("rootstream_log") == 1 })
	})
	atMost(t, "transactions to find that no entity has a row of its own", 1, &work.reads, func() {
		for _, r := range followers {
			f.Must(f.Source.Unsubscribe(t.Context(), r.Subscription.EntityID))
		}
	})
}

func TestASubscriptionThatFailsSparesTheOthersInItsTransaction(t *testing.T) {
	f := newFile(t, "wal", manyTables(4)...)
	work := f.countWork()
	tables := []query.Tracked{f.Track("t0", "id"), f.Track("t1", "id"), {Name: f.Name("t2")}, f.Track("t3", "id")}
	f.Exec(`CREATE TRIGGER refusing BEFORE INSERT ON rootstream_layouts WHEN NEW.table_name = 't1' BEGIN SELECT RAISE(ABORT, 'no'); END`)
	failed := make([]bool, len(tables))
	work.together(t, len(tables), func(ctx context.Context, i int) error {
		_, err := f.Source.Subscribe(ctx, source.Subscription{ReaderID: "shop", EntityID: fmt.Sprint("e", i), Tables: tables[i : i+1]})
		failed[i] = err != nil
		return nil
	})
	f.Equal("failed", failed, []bool{false, true, true, false})
	f.Equal("subscribers", f.subscribers(), "shop/ shop/e0 shop/e3")
}

func TestABacklogDoesNotHoldBackALogThatIsUpToDate(t *testing.T) {
	f := newFile(t, "wal", "CREATE TABLE t (id)")
	work := f.countWork()
	reader := f.Reader("shop")
	followers := []*sourcetest.Follower{reader.Subscribe("live", f.Track("t")), reader.Subscribe("late", f.Track("t"))}
	f.Must(followers[1].Open())
	for range 2 {
		f.Exec("INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n LIMIT 30000) SELECT i FROM n")
		followers[0].Drain()
	}
	f.Source.SetLimits(model.Limits{PollInterval: time.Hour})
	f.Exec("INSERT INTO t VALUES (0)")
	_, err := followers[0].Log.Mark(t.Context())
	f.Must(err)
	sizes, more := make([]int, 2), make([]bool, 2)
	work.together(t, 2, func(ctx context.Context, i int) error {
		changes, window, err := followers[i].Next(ctx)
		sizes[i], more[i] = len(changes), window.More
		return err
	})
	f.Equal("windows", sizes, []int{1, 30000})
	f.Equal("more", more, []bool{false, true})
}
