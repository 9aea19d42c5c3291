package refresh_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const items = 30

// withSettings makes items whose prices are their ids, and one row of settings that keeps none of them out.
func withSettings(source *rig.Source) *rig.Source {
	source.Exec(
		"CREATE TABLE settings (id int NOT NULL PRIMARY KEY, tax int NOT NULL, least int NOT NULL, note varchar(20) NULL)",
		"INSERT INTO settings VALUES (1, 0, 0, NULL)",
		"CREATE TABLE items (id int NOT NULL PRIMARY KEY, price int NOT NULL)",
	)
	source.Exec(rig.Inserts("items", items, func(n int) string { return fmt.Sprintf("%d, %[1]d", n) })...)
	return source
}

func taxedItems() *rig.Entity {
	return &rig.Entity{
		Name: "items", Prefix: "I", Options: rig.Settings{"autoRebuild": false},
		Settings: rig.Settings{"refreshAllOn": []string{"settings"}},
		Root: rig.Level{
			Key:   []string{"id"},
			Query: "SELECT i.id, i.price + s.tax AS gross FROM items i CROSS JOIN settings s WHERE i.price >= s.least",
		},
	}
}

func TestASettingRefreshesEveryDocument(t *testing.T) {
	onEachSource(t, func(t *testing.T, source *rig.Source) {
		e := taxedItems()
		s := newShop(t, withSettings(source), e).run()

		source.Exec("UPDATE settings SET tax = 1")
		s.convergeUnasked()
		s.Wait()
		equal(t, "the last sweep", s.LastSweep(e).Trigger, "REFRESH")
		equal(t, "refreshes", s.metric("refreshes_total"), 1)

		source.Exec("UPDATE items SET price = 50 WHERE id = 20")
		if source.Type != rig.TypePostgres { // whose log does not say which columns have changed
			source.Exec("UPDATE settings SET note = 'not read'")
		}
		s.Converge()
		equal(t, "refreshes after other changes", s.metric("refreshes_total"), 1)

		// Passes begin at least a second apart. The wait may add one at once, and another for what was left.
		began := time.Now()
		for range 100 {
			source.Exec("UPDATE settings SET tax = tax + 1")
		}
		s.Converge()
		if passes, most := s.metric("refreshes_total")-1, 3+int(time.Since(began).Seconds()); passes > most {
			t.Errorf("100 changes took %d passes, and %d are enough", passes, most)
		}

		source.Exec("UPDATE settings SET least = 11")
		s.Run("verify", s.Name)
		s.Converge()
		equal(t, "documents above the least price", len(s.Read(e)), items-10)

		source.Exec("DELETE FROM settings")
		s.Converge()
		equal(t, "documents without settings", len(s.Read(e)), 0)
		source.Exec("INSERT INTO settings VALUES (2, 7, 0, NULL)")
		s.Converge()
		equal(t, "documents with new settings", len(s.Read(e)), items)
		s.quiet()
	})
}

func TestARefreshThatDeletesTooMuchIsHeld(t *testing.T) {
	onEachSource(t, func(t *testing.T, source *rig.Source) {
		e := taxedItems()
		e.Options["maxDeletesPerWindow"] = 9
		s := newShop(t, withSettings(source), e).run()
		hold := func() {
			t.Helper()
			source.Exec("UPDATE settings SET least = 11")
			s.Await(e, "HELD", massDeleteHeld)
			equal(t, "the exit status of wait", s.Try("wait", s.Name).Status, 1)
			equal(t, "documents", len(s.Read(e)), items)
		}

		hold()
		source.Exec("UPDATE settings SET least = 0, tax = 1")
		s.Await(e, "RUNNING", "")
		s.Converge()

		hold()
		s.Run("release", s.Of(e), "--yes")
		s.Converge()
		equal(t, "documents after the release", len(s.Read(e)), items-10)
	})
}

func TestWaitReturnsWhileASettingKeepsChanging(t *testing.T) {
	t.Parallel()
	source, e := withSettings(rig.SQLite(t)), taxedItems()
	s := newShop(t, source, e)
	s.Limits["snapshotRowsPerSecond"] = 2 * items // so that a pass takes longer than the rest of a wait
	s.run()
	ctx, stop := context.WithTimeout(t.Context(), 2*rig.Patience)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
			if err := source.Commit("UPDATE settings SET tax = tax + 1"); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 2 {
		source.Exec("UPDATE settings SET tax = tax + 1000000")
		tax := source.Count("SELECT tax FROM settings")
		s.Wait()
		stored := s.Read(e)
		equal(t, "documents", len(stored), items)
		for id, document := range stored {
			if gross := rig.Decode[struct{ Gross int }](t, document.Body).Gross; gross < tax {
				t.Fatalf("%s has %d, though the tax was %d before the wait", id, gross, tax)
			}
		}
	}
	s.Run("reconcile", s.Of(e)) // Other tasks get their turn too.
}

func TestARefreshSurvivesACrashAndCountsAsLag(t *testing.T) {
	t.Parallel()
	source, e := withSettings(rig.SQLite(t)), taxedItems()
	s := newShop(t, source, e).run()
	s.Limits["snapshotRowsPerSecond"] = 1
	s.Apply()
	source.Exec("UPDATE settings SET tax = 1")
	rig.Until(t, "the refresh is under way, and shows as lag", func() bool {
		sweep, status := s.LastSweep(e), s.Status(e)
		equal(t, "the state", status.State, "RUNNING")
		return sweep.Trigger == "REFRESH" && sweep.State == "RUNNING" && sweep.Roots > 0 && status.LagSeconds > 2
	})
	source.Exec("UPDATE items SET price = 500 WHERE id = 30")
	rig.Until(t, "a live change has passed the refresh", func() bool {
		return rig.Decode[struct{ Gross int }](t, s.Read(e)["I::30"].Body).Gross == 501
	})
	s.Processes[0].Kill()
	s.Processes[0].Start()
	s.Limits["snapshotRowsPerSecond"] = 0
	s.Apply()
	s.Converge()
}

func TestATableEntersAndLeavesRefreshAllOn(t *testing.T) {
	t.Parallel()
	source, e := withSettings(rig.SQLite(t)), taxedItems()
	e.Root.Query = "SELECT i.id, i.price + s.tax AS gross FROM items i JOIN settings s ON s.id = i.price"
	listed, routed, untracked := e.Settings, rig.Settings{}, rig.Settings{"untrackedTables": []string{"settings"}}
	e.Settings = untracked
	s := newShop(t, source, e).run()
	for i, settings := range []rig.Settings{listed, routed, listed} {
		// The first of these changes is missed, since the table is not tracked. The others are unread when the entity is saved.
		s.Run("stop", s.Name)
		source.Exec(fmt.Sprintf("UPDATE settings SET id = %d, tax = tax + 1", i+2))
		e.Settings = settings
		s.Apply("--resync", "--yes")
		s.Run("start", s.Name)
		s.Converge()
		source.Exec("UPDATE settings SET tax = tax + 1")
		s.Converge()
	}
	equal(t, "refreshes", s.metric("refreshes_total"), 2)
}

func TestATableEntityTakesNoRefreshAllOn(t *testing.T) {
	t.Parallel()
	e := &rig.Entity{Name: "items", Table: "items", Settings: rig.Settings{"refreshAllOn": []string{"settings"}}}
	s := newShop(t, withSettings(rig.SQLite(t)), e)
	if result := s.Try("apply", "-f", s.File()); result.Status == 0 || !strings.Contains(result.Out+result.Err, "Leave refreshAllOn out") {
		t.Fatalf("apply gave %+v", result)
	}
}

func TestAKeyFromTwoTablesLosesItsOldDocuments(t *testing.T) {
	onEachSource(t, func(t *testing.T, source *rig.Source) {
		source.Exec(
			"CREATE TABLE shelves (id int NOT NULL PRIMARY KEY, aisle int NOT NULL)", "INSERT INTO shelves VALUES (1, 10), (2, 20)",
			"CREATE TABLE boxes (id int NOT NULL PRIMARY KEY, shelf_id int NOT NULL, slot int NOT NULL)",
			"INSERT INTO boxes VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1)",
		)
		e := &rig.Entity{Name: "places", Prefix: "P", Root: rig.Level{
			Key: []string{"aisle", "slot"}, Query: "SELECT s.aisle, b.slot, b.id FROM boxes b JOIN shelves s ON s.id = b.shelf_id",
		}}
		s := newShop(t, source, e).run()
		for _, transaction := range [][]string{
			{"UPDATE shelves SET aisle = 11 WHERE id = 1", "UPDATE boxes SET slot = 3 WHERE id = 2"},
			{"DELETE FROM boxes WHERE shelf_id = 2", "DELETE FROM shelves WHERE id = 2"},
		} {
			rig.Must(t, source.Commit(transaction...))
			s.Converge()
		}
		equal(t, "documents", len(s.Read(e)), 2)
		s.quiet()
	})
}
