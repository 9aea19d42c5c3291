package postgres

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

// subscribeAsTheRelease makes what the first release made for an entity that is named after its table, and hands its position to a reader.
func (s *shop) subscribeAsTheRelease(reader *sourcetest.Reader, table string) *sourcetest.Follower {
	own, pubName := publication.OwnName(table), publication.TableName(s.Name(table))
	if s.Database.Settings.EnableCapture {
		pubName = own
	}
	s.Exec("CREATE PUBLICATION " + pubName + " FOR TABLE " + table)
	_, relations, err := s.Source.(*database).Inspect(s.T.Context(), []model.TableName{s.Name(table)})
	s.Must(err)
	tables, err := json.Marshal([]position.Table{position.NewTable(s.Name(table), relations[0], pubName)})
	s.Must(err)
	lsn := s.ask("SELECT lsn - '0/0' FROM pg_create_logical_replication_slot('" + own + "', 'pgoutput')")
	system := s.ask("SELECT system_identifier FROM pg_control_system()")
	at := fmt.Sprintf(`{"v":1,"lsn":%q,"system":%q,"timeline":1,"tables":%s}`, lsn, system, tables)
	return reader.Adopt(source.Subscription{EntityID: table, Tables: []query.Tracked{s.Track(table, "id")}}, source.Position(at))
}

// A migration reads the logs of a release's entities, while a row is added to each of their tables in every step.
type migration struct {
	*shop
	reader    *sourcetest.Reader
	followers []*sourcetest.Follower
	// written counts the steps. read has the keys that each entity has read up to its saved position.
	written int
	read    map[string][]string
}

func startMigration(s *shop, tables ...string) *migration {
	m := &migration{shop: s, reader: s.Reader("shop"), read: map[string][]string{}}
	for _, table := range tables {
		s.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY)")
		m.followers = append(m.followers, s.subscribeAsTheRelease(m.reader, table))
	}
	return m
}

func (m *migration) write() {
	m.written++
	for _, r := range m.followers {
		m.Exec(fmt.Sprintf("INSERT INTO %s VALUES (%d)", r.Subscription.EntityID, m.written))
	}
}

// step reads one window of each log. It saves the positions, unless the process is to die first.
func (m *migration) step(save bool) {
	m.write()
	for _, r := range m.followers {
		m.Must(r.Open())
		changes, _, err := r.Next(m.T.Context())
		if model.HasCode(err, model.ReplicationSlotsExhausted) && !model.IsFatal(err) {
			r.Close() // It gets a WAL sender later.
			continue
		}
		m.Must(err)
		if id := r.Subscription.EntityID; save {
			m.read[id] = append(m.read[id], newRows(changes)...)
			m.reader.Saved[id] = r.At
		}
	}
}

// restart goes on from the saved positions, with nothing of what the source had in memory.
func (m *migration) restart() {
	saved := m.reader.Saved
	m.reader = m.reopened(func(*model.Source) {}).Reader("shop")
	for i, r := range m.followers {
		r.Close()
		m.followers[i] = m.reader.Adopt(r.Subscription, saved[r.Subscription.EntityID])
	}
}

func (m *migration) runUntil(slots string) {
	m.Eventually("the slots are "+slots, func() bool {
		m.step(true)
		m.reader.Retain()
		return m.slotNames() == slots
	})
}

func (m *migration) checkNothingWasLostOrRepeated() {
	m.T.Helper()
	m.write()
	var want []string
	for n := range m.written {
		want = append(want, fmt.Sprint(n+1))
	}
	for _, r := range m.followers {
		id := r.Subscription.EntityID
		m.Equal("the changes of "+id, append(m.read[id], newRows(r.Drain())...), want)
		m.Equal("doubts", r.Doubts, 0)
	}
}

func hasMoved(r *sourcetest.Follower) bool {
	return strings.Contains(string(r.At), `"slot":"rootstream_shop"`)
}

func TestTheReleasesSlotsAreTakenOver(t *testing.T) {
	for name, consent := range map[string]bool{"own publications": true, "a DBA's publications": false} {
		t.Run(name, func(t *testing.T) {
			m := startMigration(newShop(t).reopened(func(s *model.Source) { s.EnableCapture = consent }), "a", "b")
			before := m.published()
			allMoved := func() bool {
				return !slices.ContainsFunc(m.followers, func(r *sourcetest.Follower) bool { return !hasMoved(r) })
			}

			// The process dies after the logs have moved, and before that is saved.
			m.Eventually("the logs have moved", func() bool {
				m.step(false)
				m.reader.Retain()
				return allMoved()
			})
			m.Equal("slots while no move is saved", m.slotNames(), "rootstream_a rootstream_b rootstream_shop")
			m.restart()

			// It dies after that is saved, and before the source is told.
			m.Eventually("the logs have moved again", func() bool {
				m.step(true)
				return allMoved()
			})
			m.restart()
			m.reader.Retain()
			m.Equal("slots", m.slotNames(), "rootstream_shop")
			if consent {
				before = "rootstream_shop a b"
			}
			m.Equal("publications", m.published(), before)
			m.checkNothingWasLostOrRepeated()
		})
	}
}

func TestAnEntityThatIsFarBehindIsTakenOverAfterTheOthers(t *testing.T) {
	m := startMigration(newShop(t), "a", "late")
	late := m.followers[1]
	m.followers = m.followers[:1]
	delete(m.reader.Saved, "late")
	m.Exec("INSERT INTO late VALUES (-1)")
	m.runUntil("rootstream_late rootstream_shop")
	m.checkNothingWasLostOrRepeated()

	late = m.reader.Adopt(late.Subscription, late.At)
	var read []string
	m.Eventually("it has moved", func() bool {
		read = append(read, newRows(late.Drain())...)
		return hasMoved(late)
	})
	m.Exec("INSERT INTO late VALUES (-2)")
	m.Equal("changes", append(read, newRows(late.Drain())...), []string{"-1", "-2"})
	m.Equal("what the server keeps", m.slotNames()+", "+m.published(), "rootstream_shop, rootstream_shop a late")
}

func TestAnEntityKeepsItsPublicationIfTheLoginMayNoLongerPublish(t *testing.T) {
	m := startMigration(newShop(t), "a")
	m.shop = m.reopened(func(s *model.Source) { s.EnableCapture = false })
	m.restart()
	m.runUntil("rootstream_shop")
	m.Equal("publications", m.published(), "rootstream_a a")
	m.checkNothingWasLostOrRepeated()
}

func TestAGapBeforeTheTakeoverIsNotPassedOver(t *testing.T) {
	m := startMigration(newShop(t), "a")
	m.Must(m.followers[0].Open())
	m.Exec("ALTER PUBLICATION rootstream_a DROP TABLE a; INSERT INTO a VALUES (1); ALTER PUBLICATION rootstream_a ADD TABLE a")
	var err error
	m.Eventually("the log fails or moves", func() bool {
		_, _, err = m.followers[0].Next(t.Context())
		return err != nil || hasMoved(m.followers[0])
	})
	m.Fails(err, model.RebuildRequired, true)
}

func TestTheReleasesEntitiesHaveUsedUpTheSlotsAndSenders(t *testing.T) {
	cluster := postgrestest.Private(t, postgrestest.Options{Settings: map[string]string{"max_replication_slots": "3", "max_wal_senders": "3"}})
	m := startMigration(shopAt(t, cluster.Database(t)), "a", "b", "c")
	// The process dies while an entity reads another's slot.
	m.Eventually("an entity has moved to another's slot", func() bool {
		m.step(true)
		return slices.ContainsFunc(m.followers, func(r *sourcetest.Follower) bool {
			at, err := position.ParseFor(r.Subscription.EntityID, r.At)
			return err == nil && at.Slot != publication.OwnName(r.Subscription.EntityID)
		})
	})
	m.restart()
	m.runUntil("rootstream_shop")
	m.Equal("publications", m.published(), "rootstream_shop a b c")
	m.checkNothingWasLostOrRepeated()
}
