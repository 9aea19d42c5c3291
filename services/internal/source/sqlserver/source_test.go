package sqlserver

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standin "github.com/rootstream/rootstream/integration/standin/sqlserver"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/changelog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

const (
	byCDC      = changelog.TypeCDC
	byTracking = changelog.TypeTracking
)

func contractOn(d *sqlservertest.Database, kind model.SourceType) sourcetest.Database {
	return sourcetest.Database{
		Open:     Open,
		Settings: model.Source{Type: kind, URL: d.URL, Limits: model.Limits{PollInterval: 10 * time.Millisecond}},
		Schema:   "dbo",
		Exec: func(statements ...string) error {
			if len(statements) == 1 {
				_, err := d.DB.Exec(statements[0])
				return err
			}
			tx, err := d.DB.Begin()
			if err != nil {
				return err
			}
			defer func() { _ = tx.Rollback() }()
			for _, statement := range statements {
				if _, err := tx.Exec(statement); err != nil {
					return err
				}
			}
			return tx.Commit()
		},
		CaselessText: "varchar(20) COLLATE SQL_Latin1_General_CP1_CI_AS",
		Widen:        []string{"ALTER TABLE lines ALTER COLUMN qty bigint NOT NULL"},
		Redefine:     "ALTER",
		BreakLines:   "DROP TABLE lines; CREATE TABLE lines (id int NOT NULL PRIMARY KEY, order_id int, sku varchar(20), qty int)",
		VagueUpdates: kind == byTracking,
	}
}

const allowSnapshot = "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"

const noWriteLimit = "EXEC sp_configure 'max text repl size', -1; RECONFIGURE"

const defaultWriteLimit = "EXEC sp_configure 'max text repl size', 65536; RECONFIGURE"

// A fixture is a source on a database of its own.
type fixture struct {
	*sourcetest.Fixture
	db *sqlservertest.Database
}

// onAnyServer is for tests that a real server can run too.
func onAnyServer(t *testing.T, kind model.SourceType, setup ...string) fixture {
	return fixtureOn(t, sqlservertest.New(t), kind, setup)
}

// onStandIn is for tests that move the server's clock, stop its jobs or watch its sessions.
func onStandIn(t *testing.T, kind model.SourceType, setup ...string) fixture {
	return fixtureOn(t, sqlservertest.NewStandIn(t, standin.Options{ScanInterval: 10 * time.Millisecond}), kind, setup)
}

func fixtureOn(t *testing.T, d *sqlservertest.Database, kind model.SourceType, setup []string) fixture {
	t.Helper()
	f := fixture{sourcetest.New(t, contractOn(d, kind)), d}
	f.Exec(noWriteLimit)
	f.Exec(setup...)
	return f
}

func forBoth(t *testing.T, test func(*testing.T, model.SourceType)) {
	for _, kind := range []model.SourceType{byCDC, byTracking} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

func (f fixture) source() *Source { return f.Source.(*Source) }

func (f fixture) limit(change func(*model.Limits)) {
	limits := f.source().Limits()
	change(&limits)
	f.Source.SetLimits(limits)
}

// freezeIsolation keeps the source from asking again which isolation levels are allowed, so that no count depends on the clock.
func (f fixture) freezeIsolation() {
	allowed, err := f.source().isolation.Fresh(f.T.Context())
	f.Must(err)
	f.source().isolation.Fetch = func(context.Context, connection.Isolation) (connection.Isolation, error) { return allowed, nil }
}

func (f fixture) kind() model.SourceType { return f.Database.Settings.Type }

func (f fixture) fetchSize(rows int) { f.limit(func(l *model.Limits) { l.FetchSize = rows }) }

// asReader opens the source under a new login that has no permission.
func (f fixture) asReader() fixture {
	const password = "Reader-Passw0rd"
	login := "reader_" + f.db.Name
	f.Exec(fmt.Sprintf("CREATE LOGIN %s WITH PASSWORD = '%s'", login, password), "CREATE USER reader FOR LOGIN "+login)
	f.T.Cleanup(func() { _, _ = f.db.DB.Exec("DROP LOGIN " + login) })
	d := f.Database
	u, err := url.Parse(d.Settings.URL)
	f.Must(err)
	u.User = url.UserPassword(login, password)
	d.Settings.URL = u.String()
	return fixture{sourcetest.New(f.T, d), f.db}
}

// grant runs the source's own grants.
func (f fixture) grant(read, tracked []model.TableName) {
	f.T.Helper()
	grants, err := f.Source.Grants(f.T.Context(), source.Needs{Read: read, Tracked: tracked})
	f.Must(err)
	f.Exec(grants...)
}

// sent gives the statements that the source has sent and that hold a text.
func (f fixture) sent(text string) (statements []string) {
	for _, r := range f.db.Server.Requests() {
		if r.Application == "Rootstream" && strings.Contains(r.SQL, text) {
			statements = append(statements, r.SQL)
		}
	}
	return statements
}

// hold runs a statement in a transaction that stays open.
func (f fixture) hold(statement string) (commit func()) {
	tx, err := f.db.DB.Begin()
	f.Must(err)
	f.T.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(statement)
	f.Must(err)
	return func() { f.Must(tx.Commit()) }
}

func TestContract(t *testing.T) {
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		sourcetest.Run(t, func(t *testing.T) sourcetest.Database {
			d := sqlservertest.New(t)
			d.Exec(allowSnapshot)
			return contractOn(d, kind)
		})
	})
}

func TestBadSettings(t *testing.T) {
	for _, text := range []string{
		"", "secret", "postgres://app:secret@db/shop", "sqlserver://app:secret%zz@db", "sqlserver://app:x@db?encrypt=secret",
		"sqlserver://",
	} {
		_, err := Open(model.Source{Type: byCDC, URL: text})
		if !model.HasCode(err, model.ConnectionInvalid) || !model.IsFatal(err) || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	for _, text := range []string{"sqlserver://app:x@127.0.0.1/instance", "Data Source=127.0.0.1;User ID=app", "odbc:server=127.0.0.1"} {
		opened, err := Open(model.Source{Type: byCDC, URL: text})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		_ = opened.Close()
	}
}

func TestPingSaysWhatIsWrong(t *testing.T) {
	f := onStandIn(t, byCDC)
	ping := func(url string) error {
		d := f.Database
		d.Settings.URL = url
		return sourcetest.New(t, d).Source.Ping(t.Context())
	}
	f.Fails(ping(strings.Replace(f.db.URL, "sa:", "sa:wrong", 1)), model.AuthenticationFailed, false)
	err := ping(f.db.URL + "_absent")
	f.Fails(err, model.AuthenticationFailed, false)
	f.Equal("names the database as the cause", strings.Contains(err.Error(), "Cannot open database"), true)
	gone, err := standin.Start(standin.Options{})
	f.Must(err)
	f.Must(gone.Close())
	f.Fails(ping(gone.URL("master")), model.SourceUnavailable, false)
}

func TestSessionsYieldToTheApplication(t *testing.T) {
	f := onAnyServer(t, byCDC, allowSnapshot, "CREATE TABLE t (id int PRIMARY KEY)")
	f.limit(func(l *model.Limits) { l.MaxConnections = 1 })
	f.Rows(f.Level("SELECT id FROM t", "id"), "[1]")
	var name string
	var timeout, priority, isolation int
	_, err := f.source().db.One(t.Context(),
		"SELECT program_name, lock_timeout, deadlock_priority, transaction_isolation_level FROM sys.dm_exec_sessions WHERE session_id = @@SPID",
		nil, &name, &timeout, &priority, &isolation)
	f.Must(err)
	const low, readCommitted = -5, 2
	f.Equal("the session after a snapshot read", []any{name, timeout, priority, isolation}, []any{"Rootstream", 30000, low, readCommitted})
}

func TestReadConsistency(t *testing.T) {
	f := onAnyServer(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT t VALUES (1, 1)")
	level := f.Level("SELECT id, n FROM t", "id")
	read := func(consistency model.ReadConsistency, timeout time.Duration) error {
		_, err := f.Source.Keys(t.Context(), source.ReadOptions{Consistency: consistency, Timeout: timeout}, level, "", 1)
		return err
	}
	f.Must(read(model.SnapshotIfAvailable, time.Minute))
	f.Fails(read(model.RequireSnapshot, time.Minute), model.SnapshotIsolationUnavailable, true)
	f.Exec(allowSnapshot)
	f.hold("UPDATE t SET n = 2")
	f.Must(read(model.RequireSnapshot, time.Minute))
	f.Equal("past an open writer", f.Rows(level, "[1]"), [][]string{{"1,1"}})
	f.Fails(read(model.ReadCommitted, 100*time.Millisecond), model.SourceUnavailable, false)
	f.Must(read(model.SnapshotIfAvailable, time.Minute))
}

func TestErrorsQuoteNoValue(t *testing.T) {
	f := onAnyServer(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, card varchar(20))", "INSERT t VALUES (1, '4111-secret')")
	_, err := f.TryRows(f.Level("SELECT id, CAST(card AS int) AS n FROM t", "id"), "[1]")
	f.Fails(err, model.SourceUnavailable, false)
	if text := fmt.Sprintf("%v %+v", err, model.IssueOf(err, "")); strings.Contains(text, "secret") || !strings.Contains(text, "245") {
		t.Errorf("the error is %s", text)
	}
}

func TestOnlyTheGrantsAreNeeded(t *testing.T) {
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		owner := onAnyServer(t, kind, allowSnapshot,
			"CREATE TABLE t (id int PRIMARY KEY, note nvarchar(max))", "CREATE TABLE lookup (id int PRIMARY KEY)", "CREATE TABLE private (id int)",
			"CREATE SYNONYM alias FOR dbo.lookup", "INSERT lookup VALUES (1)")
		tracked := owner.Track("t", "id")
		f := owner.asReader()
		read := []model.TableName{f.Name("t"), f.Name("lookup")}

		f.grant(read, nil)
		_, err := f.Source.Version(t.Context(), read)
		f.Must(err)
		f.Equal("key, with the grants for a snapshot alone", f.Table("t").PrimaryKey, []string{"id"})

		f.grant(read, read[:1])
		f.Equal("capture", []any{f.Table("t").Capture.Enabled, f.Table("t").Capture.Obstacle}, []any{true, ""})
		f.Must(f.Source.Enable(t.Context(), read[:1]))
		r := f.Subscribe("e", tracked)
		f.Exec("INSERT t VALUES (1, N'x')")
		f.Equal("changes", after(r.Drain()), []string{"1"})
		f.Equal("rows", f.Rows(f.Level("SELECT t.id, t.note FROM t JOIN alias a ON a.id = t.id", "id"), "[1]"), [][]string{{`1,"x"`}})
		health, err := f.Source.Health(t.Context(), r.Subscription, r.At)
		f.Must(err)
		f.Equal("stalled", health.Stalled, (*model.Issue)(nil))

		_, err = f.Source.ResultColumns(t.Context(), "SELECT id FROM private")
		f.Equal("another table is refused", err != nil, true)
		f.Fails(f.Source.Enable(t.Context(), read[1:]), model.CaptureNotEnabled, true)
	})
}

func TestIdleEntitiesShareTheirQueries(t *testing.T) {
	forBoth(t, func(t *testing.T, kind model.SourceType) {
		const entities, rounds, connections = 300, 1, 3
		f := onStandIn(t, kind, "CREATE TABLE idle (id int PRIMARY KEY)", "CREATE TABLE busy (id int PRIMARY KEY)")
		f.limit(func(l *model.Limits) { l.MaxConnections, l.PollInterval = connections, 250*time.Millisecond })
		busy := f.Subscribe("busy", f.Track("busy", "id"))
		first := f.Subscribe("idle", f.Track("idle", "id"))
		logs := make([]source.Log, entities)
		at := make([]source.Position, entities)
		all := func(do func(ctx context.Context, i int) error) {
			var group sync.WaitGroup
			for i := range entities {
				group.Go(func() {
					if err := do(t.Context(), i); err != nil {
						t.Error(err)
					}
				})
			}
			group.Wait()
		}
		all(func(ctx context.Context, i int) (err error) {
			logs[i], err = f.Source.Open(ctx, first.Subscription, first.At)
			return err
		})
		var before int
		for round := range 1 + rounds {
			if round == 1 {
				before = len(f.sent("SELECT"))
			}
			f.Exec(fmt.Sprintf("INSERT busy VALUES (%d)", round))
			busy.Drain()
			all(func(ctx context.Context, i int) error {
				for !logs[i].Reached(at[i], busy.At) {
					window, err := logs[i].Next(ctx, func(*source.Change) { t.Error("an idle table changed") })
					if err != nil {
						return err
					}
					at[i] = window.End
				}
				if _, err := f.Source.Version(ctx, []model.TableName{f.Name("idle")}); err != nil {
					return err
				}
				_, err := f.Source.Health(ctx, first.Subscription, at[i])
				return err
			})
		}
		if sent := len(f.sent("SELECT")) - before; sent >= entities*rounds {
			t.Errorf("%d idle entities sent %d statements in %d rounds", entities, sent, rounds)
		}
		if peak := f.db.Server.PeakConnections("Rootstream"); peak > connections {
			t.Errorf("%d connections were open, over the limit of %d", peak, connections)
		}
	})
}

// after gives the after images of the changes that have one, in their order.
func after(changes ...[]sourcetest.Change) (images []string) {
	for _, c := range slices.Concat(changes...) {
		if c.After != "" {
			images = append(images, c.After)
		}
	}
	return images
}
