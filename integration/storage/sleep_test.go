package storage_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/integration/rig"
)

// awaitSleep returns once the entity has no streams.
func (s *shop) awaitSleep() {
	s.t.Helper()
	js := s.JetStream()
	rig.Until(s.t, "the entity sleeps", func() bool {
		_, err := js.Stream(s.t.Context(), s.stream("RECHECKS")) // the last to go
		return errors.Is(err, jetstream.ErrStreamNotFound)
	})
}

// lastSequence says how many messages the entity's stream of windows had taken when it last fell asleep.
func (s *shop) lastSequence() int {
	s.t.Helper()
	records, err := s.JetStream().KeyValue(s.t.Context(), "rootstream_sleep")
	rig.Must(s.t, err)
	entry, err := records.Get(s.t.Context(), s.id)
	rig.Must(s.t, err)
	record := rig.Decode[struct {
		Asleep bool
		Last   map[string]int
	}](s.t, entry.Value())
	if !record.Asleep {
		s.t.Fatal("the entity is awake")
	}
	return record.Last["WINDOWS"]
}

func TestOnlyWorkWakesAnEntity(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.Options{AckWait: rig.Calm, Env: []string{rig.SleepAtOnce}})
	s.awaitSleep()
	before := s.lastSequence()

	s.Wait()
	s.Await(s.entity, "RUNNING", "")
	s.Run("stop", s.Name)
	s.Run("start", s.Name)
	s.Processes[0].Stop()
	s.Processes[0].Start()
	s.Wait()
	if after := s.lastSequence(); after != before {
		t.Errorf("the entity has woken, and taken %d messages", after-before)
	}

	s.Source.Exec("UPDATE items SET name = 'new' WHERE id < 5", "DELETE FROM items WHERE id = 7")
	s.Converge()
	s.awaitSleep()
	s.rebuilds(0)
}

func TestAKillAroundAnEntitysSleepRebuildsNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.Options{Env: []string{rig.SleepAtOnce}})
	s.awaitSleep()
	s.Processes[0].Kill()
	s.Processes[0].Start()
	// This kill finds work in streams that were made by waking.
	s.link.Down()
	s.Source.Exec("UPDATE items SET name = 'new' WHERE id < 5")
	rig.Until(t, "documents are queued", func() bool { return s.Status(s.entity).Queued("DOCS") > 0 })
	s.Processes[0].Kill()
	s.link.Heal()
	s.Processes[0].Start()
	s.Converge()
	s.rebuilds(0)
	if log := s.Processes[0].Log(); strings.Contains(log, "is damaged") {
		t.Errorf("the store was taken for damaged: %s", log)
	}
}

func TestASleepThatCannotBeTrustedIsALoss(t *testing.T) {
	t.Parallel()
	t.Run("its record is damaged", func(t *testing.T) {
		t.Parallel()
		s := newShop(t, rig.Options{Env: []string{rig.SleepAtOnce}})
		s.awaitSleep()
		s.Processes[0].Stop()
		lastMessageCut(t, s.file("KV_rootstream_sleep", blocks))
		s.Processes[0].Start()
		s.Converge()
		s.rebuilds(1)
	})
	t.Run("an unsynced NATS has restarted", func(t *testing.T) {
		t.Parallel()
		s := newShop(t, rig.Options{Processes: everything, Env: append([]string{rig.SleepAtOnce}, notKnownToSync...)})
		s.awaitSleep()
		s.NATS.Stop()
		s.NATS.Start()
		s.awaitReady()
		s.Converge()
		s.rebuilds(1)
	})
}

func TestADamagedTargetOfAnEntityThatSleepsIsFilledAgain(t *testing.T) {
	t.Parallel()
	orders := rig.Orders()
	p := rig.Deploy(t, rig.Options{Env: []string{rig.SleepAtOnce}}).Pipeline(rig.SQLite(t).LoadShop(50), rig.KV(t), orders)
	p.Apply()
	p.Converge()
	(&shop{Pipeline: p, t: t, id: p.Status(orders).EntityID}).awaitSleep()
	p.Processes[0].Stop()
	bucket := p.Target.Destination(orders)["bucket"].(string)
	rig.WrongByte(t, rig.LargestFile(t, filepath.Join(rig.StreamDir(p.DataDir(), "KV_"+bucket), blocks)))
	p.Processes[0].Start()
	p.Converge()
}
