package feed_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// These tests change a schema and change it back, so that the catalog shows the same as after a harmless event.

func feed(t testing.TB) rig.Target { return feedTarget{t} }

// An ownedTarget is one in which a sweep may delete any orphan.
type ownedTarget struct{ rig.Target }

func ownBucket(t testing.TB) rig.Target { return ownedTarget{rig.KV(t)} }

func (o ownedTarget) Destination(e *rig.Entity) rig.Settings {
	settings := o.Target.Destination(e)
	settings["ownsCollection"] = true
	return settings
}

// replaceKettle removes the row 1 of a smallFeed through a unique index, which is gone again at the commit.
var replaceKettle = []string{
	"CREATE UNIQUE INDEX brief ON items (name)", "INSERT OR REPLACE INTO items VALUES (3, 'Kettle')", "DROP INDEX brief",
}

func TestResendAfterAnIndexOrATriggerCameAndWent(t *testing.T) {
	t.Parallel()
	p, _ := smallFeed(t, nil)
	rig.Must(t, p.Source.Commit(replaceKettle...))
	p.Converge()

	// This trigger keeps Rootstream's from firing, so the log shows no write at all.
	rig.Must(t, p.Source.Commit("CREATE TRIGGER brief AFTER DELETE ON items BEGIN SELECT RAISE(IGNORE); END",
		"DELETE FROM items WHERE id = 2", "DROP TRIGGER brief"))
	p.Converge()
}

func TestASchemaThatWasPutBackStopsAnEntityWithoutAutoRebuild(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(testing.TB) rig.Target{
		"feed":   feed,
		"bucket": ownBucket,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, e := rig.SQLite(t), table("items", "id")
			source.Exec("CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT)", "INSERT INTO items VALUES (1, 'Kettle'), (2, 'Pot')")
			e.Settings = rig.Settings{"options": rig.Settings{"autoRebuild": false}}
			p := rig.Deploy(t, rig.Options{}).Pipeline(source, target(t), e)
			p.Apply()
			p.Wait()
			source.Exec("VACUUM", "CREATE TABLE other (x)")
			p.Converge()

			rig.Must(t, source.Commit(replaceKettle...))
			equal(t, "the exit status of wait", p.Try("wait", p.Of(e)).Status, 1)
			hint := p.Await(e, "FAILED", "REBUILD_REQUIRED").Error.Hint
			_, flags, _ := strings.Cut(hint, "`rootstream start ")
			flags, _, _ = strings.Cut(flags, "`")
			p.Run(append([]string{"start", p.Of(e), "--yes"}, strings.Fields(flags)...)...)
			p.Converge()
		})
	}
}

func TestASwitchBehindAChangeOfColumnsLeavesNoStaleRow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		target      func(testing.TB) rig.Target
		autoRebuild bool
	}{
		"feed":                       {feed, true},
		"bucket without autoRebuild": {ownBucket, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const columns = " (id int PRIMARY KEY, total int NULL)"
			source, e := rig.SQLServer(t), table("sales", "id")
			source.Exec("CREATE TABLE sales"+columns, "INSERT sales VALUES (1, 1), (2, 1)")
			e.Settings = rig.Settings{"options": rig.Settings{"autoRebuild": c.autoRebuild}}
			p := rig.Deploy(t, rig.Options{}).Pipeline(source, c.target(t), e)
			p.Apply()
			p.Converge()
			rig.Must(t, source.Commit("CREATE TABLE stage"+columns, "ALTER TABLE sales SWITCH TO stage", "DELETE stage WHERE id = 1",
				"ALTER TABLE stage SWITCH TO sales", "DROP TABLE stage", "ALTER TABLE sales ALTER COLUMN total bigint NULL"))
			p.Wait()
			equal(t, "rows once wait has returned", len(p.Read(e)), 1)
		})
	}
}

func TestATypeChangedBackBehindAnIndexBuildLeavesNoStaleValue(t *testing.T) {
	t.Parallel()
	source, e := rig.ChangeTracking(t), table("prices", "id")
	source.Exec("CREATE TABLE prices (id int PRIMARY KEY, amount decimal(9,3))", "INSERT prices VALUES (1, 1.234)")
	p := toFeed(t, rig.Options{}, source, e)
	p.Apply()
	p.Converge()
	rig.Must(t, source.Commit("ALTER TABLE prices ALTER COLUMN amount decimal(9,1)", "ALTER TABLE prices ALTER COLUMN amount decimal(9,3)",
		"CREATE INDEX by_amount ON prices (amount)"))
	p.Converge()
	equal(t, "DDL records", len(consume(t, p.Deployment, e).shapes), 1)
}

// copies counts how often the row 1 has been sent.
func copies(t *testing.T, p *rig.Pipeline, e *rig.Entity) (n int) {
	t.Helper()
	for _, record := range consume(t, p.Deployment, e).records {
		if record.id == "1" {
			n++
		}
	}
	return n
}

func TestAHarmlessEventThatRecursHasRowsSentOnceInAPause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source func(testing.TB) *rig.Source
		event  []string
	}{
		rig.TypeSQLite: {rig.SQLite, []string{"CREATE TABLE brief (x)", "DROP TABLE brief"}},
		rig.TypeCDC:    {rig.SQLServer, []string{"ALTER INDEX ALL ON items REBUILD"}},
		rig.TypeCT:     {rig.ChangeTracking, []string{"ALTER INDEX ALL ON items REBUILD"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, e := items(t, rig.Options{AckWait: 10 * time.Minute}, c.source(t)) // The pause is at least two ack waits.
			rig.Must(t, p.Source.Commit(c.event...))
			rig.Until(t, "the rows are sent again", func() bool {
				status := p.Status(e)
				return copies(t, p, e) == 2 && status.State == "RUNNING" && !status.Warns("SWEEP_DUE")
			})
			for id, row := range []string{"(3, 'Pan')", "(4, 'Lid')", "(5, 'Cup')"} {
				rig.Must(t, p.Source.Commit(c.event...))
				p.Source.Exec("INSERT INTO items VALUES " + row)
				rig.Until(t, "a later change arrives", func() bool { return len(p.Read(e)) == id+3 })
			}
			rig.Until(t, "status warns", func() bool { return p.Status(e).Warns("SWEEP_DUE") })
			equal(t, "copies during the pause", copies(t, p, e), 2)
			p.Converge()
			equal(t, "copies once wait has returned", copies(t, p, e), 3)
		})
	}
}

func TestWaitReturnsWhileShortLivedTablesKeepComing(t *testing.T) {
	t.Parallel()
	p, e := items(t, rig.Options{AckWait: 10 * time.Minute}, rig.SQLite(t))
	ctx, cancel := context.WithCancel(t.Context())
	var application sync.WaitGroup
	defer application.Wait()
	defer cancel()
	application.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if err := p.Source.Commit("CREATE TABLE staging (x)", "DROP TABLE staging"); err != nil {
				t.Error(err)
			}
		}
	})
	rig.Until(t, "a resend has begun", func() bool { return truncates(t, p, e) > 0 })
	rig.Must(t, p.Source.Commit(replaceKettle...))
	p.Converge()
	equal(t, "truncate records", truncates(t, p, e), 2)
}
