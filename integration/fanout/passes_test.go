package fanout_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestChangesOfAHotRowShareAPassAndHoldNothingUp(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(testing.TB) *rig.Source{
		"PostgreSQL": rig.Postgres, "SQLite": rig.SQLite, "SQL Server": rig.SQLServer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, create(t), calm, 10).run()
			before := s.metric("documents_total")

			s.beginSlowPass()
			const changes = 4
			for i := range changes {
				s.rename(1, fmt.Sprint("hot ", i))
				s.passOrdinaryChange()
			}
			if s.named("old") < ofFirst {
				t.Fatal("the ordinary changes arrived only after the hot row's documents")
			}
			equal(t, "the state", s.Status(s.items).State, "RUNNING")
			equal(t, "pending fan-outs", s.fanOuts(), 1)
			equal(t, "the command shows them", strings.Contains(s.Run("status", s.Name), "1 fan-out"), true)

			s.pace(0)
			s.Converge()
			equal(t, "passes", s.metric("fanout_passes_total"), 2)
			equal(t, "documents read", s.metric("documents_total")-before, 2*ofFirst+changes)
			equal(t, "pending fan-outs at the end", s.fanOuts(), 0)
		})
	}
}

func TestAHotRowIsFoundAmongManyOrdinaryOnes(t *testing.T) {
	t.Parallel()
	const kinds = 1_100
	s := newShop(t, rig.SQLite(t), calm, kinds)
	s.items.Root.Query = "SELECT i.id, k.name FROM items i JOIN kinds k ON k.id + 1 = i.kind_id + 1" // followed by a search
	s.Source.Exec("CREATE INDEX kinds_next ON kinds (id + 1)", "CREATE INDEX items_next ON items (kind_id + 1)")
	s.run().pace(1)
	s.Source.Exec("UPDATE kinds SET name = 'new' WHERE id <> 2")
	rig.Until(t, "the ordinary rows have arrived", func() bool { return s.named("new") >= kinds-2 })
	equal(t, "pending fan-outs", s.fanOuts(), 1)
	s.pace(0)
	s.Converge()
}

func TestASmallFanOutEndsBeforeALargeOne(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3)
	const more = 1_000
	s.Source.Exec(rig.Inserts("items", more, func(n int) string { return fmt.Sprintf("%d, 1, 1", lone+n) })...)
	s.run().beginSlowPass()
	s.rename(2, "second")
	s.passOrdinaryChange()
	s.pace(0)
	s.Converge()

	// The bucket's revisions give the order of the writes.
	last := map[string]uint64{}
	for _, document := range s.Read(s.items) {
		name := rig.Decode[struct{ Name string }](t, document.Body).Name
		last[name] = max(last[name], document.Version)
	}
	if last["second"]+more/2 > last["first"] {
		t.Fatalf("the small fan-out ended with write %d, and the large one with write %d", last["second"], last["first"])
	}
}

func TestAPassDoesNotWaitForASweep(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3)
	s.Limits["maxConcurrentSnapshots"] = 1
	s.run().pace(1)
	s.items.Root.Query += " AND i.id > 0" // a save that has every document written again
	s.Apply()
	rig.Until(t, "the sweep is running", func() bool { return s.LastSweep(s.items).State == "RUNNING" })
	s.rename(2, "second")
	rig.Until(t, "a pass has written a document", func() bool { return s.metric("fanout_passes_total") > 0 && s.named("second") > 0 })
	equal(t, "the sweep", s.LastSweep(s.items).State, "RUNNING")
}

func TestAPassSurvivesACrashAndARestartAndCountsAsLag(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), rig.Options{}, 3).run()
	s.beginSlowPass()
	s.passOrdinaryChange()
	since := time.Now()
	rig.Until(t, "the hot row's window has been acknowledged", func() bool { return s.Status(s.items).Queued("WINDOWS") == 0 })
	s.Processes[0].Kill()
	s.Processes[0].Start()
	s.passOrdinaryChange()
	rig.Until(t, "the lag counts from the hot row's change", func() bool {
		least := time.Since(since).Seconds()
		return s.Status(s.items).LagSeconds >= least
	})
	equal(t, "the exit status of wait", s.Try("wait", s.Name, "--timeout", "300ms").Status, 1)

	s.Run("stop", s.Name)
	s.Run("start", s.Name)
	equal(t, "pending fan-outs", s.fanOuts(), 1)
	s.pace(0)
	s.Converge()
}

func TestWaitAndVerifyEndWhileARowStaysHot(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3).run()
	s.pace(ofFirst / 2) // so that a pass takes longer than the rest of a wait
	ctx, stop := context.WithTimeout(t.Context(), 2*rig.Patience)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-pace {
			if err := s.Source.Commit("UPDATE kinds SET name = name + 1 WHERE id = 1"); err != nil {
				t.Error(err)
				return
			}
		}
	})
	const least = 1_000_000
	s.rename(1, strconv.Itoa(least))
	s.Wait()
	stored := s.Read(s.items)
	for n := 1; n <= ofFirst; n++ {
		name := rig.Decode[struct{ Name string }](t, stored[fmt.Sprint("I::", n)].Body).Name
		if got, _ := strconv.Atoi(name); got < least {
			t.Fatalf("item %d has the name %q, though it was %d before the wait", n, name, least)
		}
	}
	s.pace(4 * ofFirst)
	s.Run("verify", s.Name)
}

func TestVerifyTakesAPendingFanOutForNoDrift(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3)
	// Each of these routes has a pass, and the passes take turns. So a verification, with the same rate, overtakes them.
	for i := range 3 {
		s.items.Root.Children = append(s.items.Root.Children, rig.Level{
			Name: fmt.Sprint("kind", i), One: true, Key: []string{"id"}, Link: []string{"id"},
			Query: fmt.Sprintf("SELECT i.id, k.name FROM items i JOIN kinds k ON k.id + %d = i.kind_id + %[1]d", i+1),
		})
	}
	s.run().beginSlowPass()
	s.Source.Exec("UPDATE kinds SET name = 'again'")
	s.passOrdinaryChange()
	s.pace(4 * ofFirst)
	s.Run("verify", s.Name)
	s.Converge()
}
