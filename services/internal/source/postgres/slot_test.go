package postgres

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/changelog"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/stream"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

const ourSlot = " FROM pg_replication_slots WHERE slot_name = 'rootstream_ereader'"

func queued(r *sourcetest.Follower) stream.Queued { return r.Log.(*changelog.Log).Queued() }

func TestSlotThatIsGoneOrRecreatedIsAGap(t *testing.T) {
	s := newShop(t, things)
	r := s.Subscribe("e", s.Track("t", "id"))
	s.Exec("INSERT INTO t VALUES (1)", "SELECT pg_drop_replication_slot('rootstream_ereader')")
	r.Gap(model.RebuildRequired)
	s.Exec("SELECT pg_create_logical_replication_slot('rootstream_ereader', 'pgoutput')")
	r.Gap(model.RebuildRequired)
}

func TestPositionOfAnotherServerIsAGap(t *testing.T) {
	s := newShop(t, things)
	r := s.Subscribe("e", s.Track("t", "id"))
	start := r.At
	for _, change := range []func(*position.Position){
		func(p *position.Position) { p.System = "1" },
		func(p *position.Position) { p.Timeline++ },
		func(p *position.Position) { p.LSN += 1 << 40 },
	} {
		at, err := position.Parse(start)
		s.Must(err)
		change(&at)
		r.At = at.Encode()
		r.Gap(model.RebuildRequired)
	}
}

func TestSlotMovesOnlyAsFarAsIsConfirmed(t *testing.T) {
	s := newShop(t, things, "CREATE TABLE other (id int)")
	s = s.reopened(func(m *model.Source) { m.URL += "&wal_sender_timeout=8s" })
	r := s.Subscribe("e", s.Track("t", "id"))
	s.Must(r.Open())
	s.Exec("INSERT INTO other VALUES (1)")
	written := s.ask("pg_current_wal_lsn()")
	s.Eventually("the slot of an idle table moves", func() bool {
		_, _, err := r.Next(t.Context())
		s.Must(err)
		s.Must(s.Source.Retain(t.Context(), r.Subscription.ReaderID, map[string]source.Position{r.Subscription.EntityID: r.At}))
		return s.ask("SELECT confirmed_flush_lsn >= '"+written+"'"+ourSlot) == "true"
	})

	saved := r.At
	s.Exec("INSERT INTO t VALUES (1)")
	written = s.ask("pg_current_wal_lsn()")
	_, err := r.TryWindows()
	s.Must(err)
	s.until("SELECT bool_or(write_lsn >= '" + written + "') FROM pg_stat_replication")
	r.Close()
	r.At = saved
	s.Equal("what was read and not confirmed", afterImages(r.Drain()), []string{"1"})
}

func TestBacklogWaitsOnTheServerAndKeepsTheConnection(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int)", "ALTER TABLE t REPLICA IDENTITY FULL")
	s = s.reopened(func(m *model.Source) { m.URL += "&wal_sender_timeout=3s" })
	r := s.Subscribe("e", s.Track("t", "id"))
	r.Drain()
	for _, rows := range []int{10, 20, source.WindowChanges + 1, 30} {
		s.Exec(fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
	}
	s.Eventually("the queue is full", func() bool { return queued(r).Full })
	s.until("SELECT bool_or(reply_time > '" + s.ask("now() + '4s'") + "') FROM pg_stat_replication")
	s.Must(queued(r).Err)
	s.Equal("commits read ahead", len(queued(r).Commits), 3)

	windows, err := r.TryWindows()
	s.Must(err)
	var sizes []int
	for _, window := range windows {
		sizes = append(sizes, len(window))
	}
	s.Equal("windows", sizes, []int{30, source.WindowChanges + 1, 30})
}

func TestNextAndMarkDoNotWaitForThePollInterval(t *testing.T) {
	s := newShop(t, things, "CREATE TABLE other (id int)").reopened(func(m *model.Source) { m.PollInterval = time.Hour })
	r := s.Subscribe("e", s.Track("t", "id"))
	s.Equal("at first", r.Drain(), []sourcetest.Change{})
	s.Exec("SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (1)")
	s.Equal("a commit that is not flushed yet", afterImages(r.Drain()), []string{"1"})
	s.Exec("INSERT INTO other VALUES (1)")
	s.Equal("a commit elsewhere", r.Drain(), []sourcetest.Change{})
}

// freezer relays connections to a server. Once frozen, those made so far stay open and carry nothing.
func freezer(t *testing.T, server string) (port uint16, freeze func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var era atomic.Int64
	relay := func(to io.Writer, from io.Reader, born int64) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if err != nil || era.Load() != born {
				return
			}
			_, _ = to.Write(buffer[:n])
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				_ = client.Close()
				continue
			}
			context.AfterFunc(t.Context(), func() { _, _ = client.Close(), upstream.Close() })
			go relay(upstream, client, era.Load())
			go relay(client, upstream, era.Load())
		}
	}()
	return uint16(listener.Addr().(*net.TCPAddr).Port), func() { era.Add(1) }
}

func TestFrozenConnectionIsGivenUp(t *testing.T) {
	patient := newShop(t, things)
	s := patient.reopened(func(m *model.Source) { m.URL += "&wal_sender_timeout=1s" })
	r := s.Subscribe("e", s.Track("t", "id"))
	server, err := url.Parse(s.Database.Settings.URL)
	s.Must(err)
	port, freeze := freezer(t, server.Host)
	// The pool keeps its own copy of the settings, so only the stream goes through the relay.
	s.Source.(*database).pool.Config.Port = port
	r.Drain()

	freeze()
	s.Exec("INSERT INTO t VALUES (1)")
	s.Eventually("Next fails", func() bool {
		_, _, err = r.Next(t.Context())
		return err != nil
	})
	s.Fails(err, model.SourceUnavailable, false)
	r.Close()
	s.Source = patient.Source
	s.Equal("after connecting again", afterImages(r.Drain()), []string{"1"})
}

func TestSlotIsTakenFromAPredecessorAndFromNobodyElse(t *testing.T) {
	s := newShop(t, things)
	r := s.Subscribe("e", s.Track("t", "id"))
	predecessor := s.reopened(func(*model.Source) {}).Reader("ereader").Adopt(r.Subscription, r.At)
	s.Exec("INSERT INTO t VALUES (1)")
	_, err := predecessor.TryWindows()
	s.Must(err)
	s.Equal("changes", afterImages(r.Drain()), []string{"1"})
	r.Close()

	other := s.reopened(func(*model.Source) {})
	other.Source.(*database).pool.Config.RuntimeParams = map[string]string{"application_name": "somebody"}
	s.Exec("INSERT INTO t VALUES (2)")
	_, err = other.Reader("ereader").Adopt(r.Subscription, r.At).TryWindows()
	s.Must(err)
	_, err = r.TryWindows()
	s.Fails(err, model.SourceUnavailable, false)
	s.Equal("the error names the holder", strings.Contains(err.Error(), s.ask("SELECT active_pid"+ourSlot)), true)
}

// The scenarios that change the server's settings share a cluster of their own.
func TestServerFailures(t *testing.T) {
	cluster := postgrestest.Private(t, postgrestest.Options{Settings: map[string]string{"max_replication_slots": "2"}})
	address := cluster.Database(t)
	for _, test := range []struct {
		name string
		run  func(*shop, *sourcetest.Follower)
	}{
		{"commit held by an absent standby", testAbsentStandby},
		{"any standby will do", testWildcardStandby},
		{"slots run out", testSlotsRunOut},
		{"WAL past the limit", testLostSlot},
		{"idle past the limit", testIdleSlot},
		{"crash", testRestart(cluster, cluster.Crash, 1)},
		{"shutdown before a change is confirmed", testRestart(cluster, cluster.Stop, 1)},
		{"shutdown while the queue is full", testRestart(cluster, cluster.Stop, source.WindowChanges)},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := shopAt(t, address, "DROP TABLE IF EXISTS t", things)
			test.run(s, s.Subscribe("e", s.Track("t", "id")))
		})
	}
}

// set changes a setting of the server until the test ends, and waits for all its processes to have been told.
func (s *shop) set(name, value string) {
	s.T.Helper()
	apply := func(value string) {
		s.Exec("ALTER SYSTEM SET "+name+" = '"+value+"'", "SELECT pg_reload_conf()")
		s.until("current_setting('" + name + "') = '" + value + "'")
		s.Exec("CHECKPOINT")
	}
	was := s.ask("current_setting('" + name + "')")
	s.T.Cleanup(func() { apply(was) })
	apply(value)
}

func testAbsentStandby(s *shop, r *sourcetest.Follower) {
	r.Drain()
	s.set("synchronous_standby_names", "absent")
	committed := make(chan error, 1)
	go func() { committed <- s.Database.Exec("INSERT INTO t VALUES (1)") }()
	s.until("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	s.Exec("SET LOCAL synchronous_commit = local; INSERT INTO t VALUES (2)")
	s.Eventually("both commits are decoded", func() bool { return len(queued(r).Commits) == 2 })
	before := r.At
	changes, _, err := r.Next(s.T.Context())
	s.Must(err)
	s.Equal("changes while the first commit is invisible", changes, []sourcetest.Change{})
	s.Equal("position", r.At, before)

	s.set("synchronous_standby_names", "")
	s.Must(<-committed)
	s.Equal("once it is visible", afterImages(r.Drain()), []string{"1", "2"})
}

func testWildcardStandby(s *shop, r *sourcetest.Follower) {
	s.set("synchronous_standby_names", "ANY 1 (*)")
	s.Eventually("the log refuses to open", func() bool {
		r.Close()
		return model.HasCode(r.Open(), model.SourceUnavailable)
	})
}

func testSlotsRunOut(s *shop, r *sourcetest.Follower) {
	s.Subscribe("second", r.Subscription.Tables...)
	_, err := s.Source.Subscribe(s.T.Context(), subscription("third", r.Subscription.Tables...))
	s.Fails(err, model.ReplicationSlotsExhausted, true)
	s.Equal("publications", s.ask("SELECT count(*) FROM pg_publication"), "2")
}

func testLostSlot(s *shop, r *sourcetest.Follower) {
	s.Exec("INSERT INTO t VALUES (1)", "SELECT pg_switch_wal()")
	health, err := s.Source.Health(s.T.Context(), r.Subscription, r.At)
	s.Must(err)
	s.Equal("WAL is retained", health.RetainedBytes > 0, true)

	s.set("max_slot_wal_keep_size", "0")
	s.Eventually("the slot is lost", func() bool {
		s.Exec("UPDATE t SET link = link + 1", "SELECT pg_switch_wal()", "CHECKPOINT")
		return s.ask("SELECT wal_status"+ourSlot) == "lost"
	})
	s.lostSlotBlames(r, "max_slot_wal_keep_size")
}

func testIdleSlot(s *shop, r *sourcetest.Follower) {
	if s.major() < 18 {
		s.T.Skip("idle_replication_slot_timeout came with PostgreSQL 18")
	}
	s.set("idle_replication_slot_timeout", "1s")
	s.Eventually("the slot is lost", func() bool {
		s.Exec("CHECKPOINT")
		return s.ask("SELECT wal_status"+ourSlot) == "lost"
	})
	s.lostSlotBlames(r, "idle_replication_slot_timeout")
}

func (s *shop) lostSlotBlames(r *sourcetest.Follower, setting string) {
	s.T.Helper()
	r.Gap(model.RetentionExceededResyncRequired)
	health, err := s.Source.Health(s.T.Context(), r.Subscription, r.At)
	s.Must(err)
	if health.Stalled == nil || !strings.Contains(health.Stalled.Hint, "raise "+setting) {
		s.T.Fatalf("%s is not blamed by %+v", setting, health.Stalled)
	}
}

func testRestart(cluster *postgrestest.Cluster, end func() error, rows int) func(*shop, *sourcetest.Follower) {
	return func(s *shop, r *sourcetest.Follower) {
		r.Drain()
		s.Exec(fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
		s.Must(end())
		_, err := r.TryWindows()
		s.Fails(err, model.SourceUnavailable, false)
		s.Must(cluster.Start())
		s.Eventually("both pools have connected again", func() bool { return s.app.Ping() == nil && s.Source.Ping(s.T.Context()) == nil })
		s.Equal("changes", len(r.Drain()), rows)
	}
}
