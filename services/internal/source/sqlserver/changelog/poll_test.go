package changelog

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	standin "github.com/rootstream/rootstream/integration/standin/sqlserver"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// counted counts the tables whose captures are listed, the ranges that statements ask about, and the pages that are read.
type counted struct {
	mechanism
	listed, asked, pages atomic.Int64
}

func (c *counted) captures(ctx context.Context, state *captureState, tables []model.TableName) (connection.TableRows[capture], error) {
	c.listed.Add(int64(len(tables)))
	return c.mechanism.captures(ctx, state, tables)
}

func (c *counted) changes(args *sqlread.Args, rng changeRange) (from, commit string) {
	c.asked.Add(1)
	return c.mechanism.changes(args, rng)
}

func (c *counted) page(ctx context.Context, state *captureState, rng changeRange, after *record, limit int) ([]record, error) {
	c.pages.Add(1)
	return c.mechanism.page(ctx, state, rng, after, limit)
}

// awaitCapture does not wait, since that would take a poll interval. The test waits after each write.
func (c *counted) awaitCapture(context.Context) error { return nil }

// A fleet is a follower with a log on each of many tables. It polls only when the test says so.
type fleet struct {
	t    *testing.T
	db   *sqlservertest.Database
	f    *Follower
	work *counted
	logs []*log
}

// fleetTables is more than one statement probes.
const fleetTables = probesPerStatement + 10

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFleet(t *testing.T, kind model.SourceType) *fleet {
	d := sqlservertest.NewStandIn(t, standin.Options{ScanInterval: 10 * time.Millisecond})
	d.Exec("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON")
	enableDatabase, enableTable := "ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON", "ALTER TABLE t%d ENABLE CHANGE_TRACKING"
	if kind == TypeCDC {
		enableDatabase, enableTable = "EXEC sys.sp_cdc_enable_db", "EXEC sys.sp_cdc_enable_table 'dbo', 't%d', @role_name = NULL"
	}
	d.Exec(enableDatabase)
	for i := range fleetTables {
		d.Exec(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY)", i))
		d.Exec(fmt.Sprintf(enableTable, i))
	}
	pool, err := tsql.Open(tsql.Options{URL: d.URL, Application: "Rootstream", Unavailable: model.SourceUnavailable})
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	db := connection.DB{Pool: pool}
	f := New(kind, db, catalog.New(db), &connection.Shared[connection.Isolation]{Fetch: db.ReadIsolation})
	fl := &fleet{t: t, db: d, f: f, work: &counted{mechanism: f.mechanism}}
	f.mechanism = fl.work
	fl.write("INSERT t0 VALUES (0)")
	state, err := f.states.Fresh(t.Context())
	must(t, err)
	state.offeredToAll = time.Now().Add(time.Hour) // So no count depends on the clock.
	return fl
}

// write runs a statement, and waits until it is captured.
func (fl *fleet) write(statement string) {
	fl.db.Exec(statement)
	fl.f.SetLimits(model.Limits{PollInterval: 5 * time.Millisecond}.WithDefaults())
	must(fl.t, fl.work.mechanism.awaitCapture(fl.t.Context()))
	fl.f.SetLimits(model.Limits{PollInterval: time.Hour}.WithDefaults())
}

// follow subscribes to a table, makes each other call that an entity makes, and reads the first window.
func (fl *fleet) follow(table int) {
	ctx, name := fl.t.Context(), model.TableName{Schema: "dbo", Name: fmt.Sprint("t", table)}
	s := source.Subscription{Tables: []query.Tracked{{Name: name, Watch: []string{"id"}}}}
	at, err := fl.f.Subscribe(ctx, s)
	must(fl.t, err)
	opened, err := fl.f.Open(ctx, s, at)
	must(fl.t, err)
	_, err = opened.Mark(ctx)
	must(fl.t, err)
	_, err = fl.f.Health(ctx, s, at)
	must(fl.t, err)
	_, err = fl.f.Captures(ctx, []model.TableName{name})
	must(fl.t, err)
	fl.changes(opened.(*log))
	fl.logs = append(fl.logs, opened.(*log))
}

func (fl *fleet) changes(l *log) (count int) {
	_, err := l.Next(fl.t.Context(), func(*source.Change) { count++ })
	must(fl.t, err)
	return count
}

// poll takes the next poll, and gives the places of the logs that it wakes.
func (fl *fleet) poll() (woken []int) {
	fl.f.poller.notePoll(time.Time{})
	_, err := fl.f.states.Fresh(fl.t.Context())
	must(fl.t, err)
	for i, l := range fl.logs {
		if len(l.offers) > 0 {
			woken = append(woken, i)
		}
	}
	return woken
}

func (fl *fleet) equal(what string, got, want any) {
	fl.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		fl.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestWorkGrowsWithTheTablesThatChange(t *testing.T) {
	for _, kind := range []model.SourceType{TypeCDC, TypeTracking} {
		t.Run(string(kind), func(t *testing.T) {
			fl := newFleet(t, kind)
			for i := range fleetTables {
				fl.follow(i)
			}
			fl.follow(7)
			fl.equal("tables listed by four calls of each entity", fl.work.listed.Swap(0), 4*len(fl.logs))

			trips := fl.db.Server.RoundTrips("Rootstream")
			fl.equal("logs woken by an idle poll", fl.poll(), []int{})
			fl.equal("its statements", fl.db.Server.RoundTrips("Rootstream")-trips, 3)

			fl.write("INSERT t7 VALUES (1)")
			fl.work.asked.Store(0)
			fl.follow(8)
			fl.equal("tables probed for a new entity, while the log moves", fl.work.asked.Load(), 0)
			fl.work.listed.Store(0)
			fl.equal("logs woken by a change", fl.poll(), []int{7, fleetTables})
			fl.equal("tables listed for it", fl.work.listed.Load(), 1)
			fl.equal("changes", []int{fl.changes(fl.logs[7]), fl.changes(fl.logs[fleetTables])}, []int{1, 1})
			fl.equal("pages read for both entities", fl.work.pages.Load(), 1)

			fl.db.Exec("DROP TABLE t3")
			fl.write("INSERT t9 VALUES (1)")
			fl.equal("logs woken when a table is gone", fl.poll(), []int{3, 9})
		})
	}
}

func TestAnIdleLogNoticesAGapAndKeepsAheadWithoutAMark(t *testing.T) {
	fl := newFleet(t, TypeTracking)
	fl.follow(1)
	fl.follow(2)
	fl.write("INSERT t0 VALUES (1)")
	fl.db.Exec("TRUNCATE TABLE t2")
	state, err := fl.f.states.Fresh(t.Context())
	must(t, err)
	state.offeredToAll = time.Now().Add(-source.IdleWait)
	fl.equal("logs woken", fl.poll(), []int{0, 1})
	fl.changes(fl.logs[0])
	fl.equal("the position", fl.logs[0].at.Commit, state.head)
	_, err = fl.logs[1].Next(t.Context(), func(*source.Change) {})
	fl.equal("a gap", model.HasCode(err, model.RebuildRequired), true)
}
