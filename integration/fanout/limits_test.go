package fanout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestAHotRowThatTheRecordHasNoRoomForIsReadWithItsWindow(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3)
	s.Source.Exec(
		"ALTER TABLE kinds ADD COLUMN code text",
		// The record holds 64 KiB of links, so only one of these fits.
		fmt.Sprintf("UPDATE kinds SET code = id || CASE WHEN id < 3 THEN '%s' ELSE '' END", strings.Repeat("x", 33<<10)),
		"CREATE TABLE codes (code text NOT NULL PRIMARY KEY, name text NOT NULL)",
		"INSERT INTO codes SELECT code, 'old' FROM kinds",
	)
	s.items.Root.Query = "SELECT i.id, c.name FROM items i JOIN kinds k ON k.id = i.kind_id JOIN codes c ON c.code = k.code"
	s.run().pace(1)
	s.Source.Exec("UPDATE codes SET name = 'first' WHERE code LIKE '1%'")
	rig.Until(t, "the pass has written a document", func() bool { return s.named("first") > 0 })
	s.Source.Exec("UPDATE codes SET name = 'second' WHERE code LIKE '2%'")
	rig.Until(t, "the second row's documents have arrived", func() bool { return s.named("second") == ofSecond })
	equal(t, "pending fan-outs", s.fanOuts(), 1)
	s.pace(0)
	s.Converge()
}

func TestANewGenerationDropsThePendingFanOuts(t *testing.T) {
	t.Parallel()
	s := newShop(t, rig.SQLite(t), calm, 3).run()
	s.beginSlowPass()
	s.Run("start", s.Of(s.items), "--snapshot", "--empty-first", "--yes")
	rig.Until(t, "no fan-out is pending", func() bool { return s.fanOuts() == 0 })
	s.pace(0)
	s.Converge()

	s.pace(1)
	s.rename(1, "again")
	rig.Until(t, "the row is set aside again", func() bool { return s.fanOuts() == 1 })
	s.pace(0)
	s.Converge()
}
