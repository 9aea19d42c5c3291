package schema_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestEvolve(t *testing.T) {
	evolving := func(play func(*live)) func(*live) {
		return func(l *live) {
			l.accounts.Settings["schemaChanges"] = "evolve"
			play(l)
		}
	}
	play(t,
		scenario{"a new column", evolving(evolveColumn), on(postgres, cdc, changeTracking, sqlite)},
		scenario{"a new column while paused, under a file that lists the old ones", evolving(evolveWhilePaused), on(postgres)},
		scenario{"a third capture instance", evolving(evolveTwice), on(cdc)},
		scenario{"wider types", evolving(evolveTypes), on(postgres, cdc)},
		scenario{"rewritten values", evolving(evolveValues), on(postgres)},
		scenario{"a dropped column still stops it", evolving(dropColumn), on(postgres)},
	)
}

func evolveColumn(l *live) {
	l.run()
	l.Source.Exec("ALTER TABLE accounts ADD tier varchar(9) NOT NULL DEFAULT 'std'", "UPDATE accounts SET tier = 'early' WHERE id = -1")
	l.Wait()
	l.holds("tier", "early")
	l.Source.Exec("UPDATE accounts SET tier = 'late' WHERE id = -2")
	l.appliesUnchanged()
	l.proves(columns + ", tier")
	l.noticed("(row 1: ")
}

func evolveWhilePaused(l *live) {
	l.set("columns", columns)
	l.run()
	l.pause()
	l.Source.Exec("ALTER TABLE accounts ADD tier text DEFAULT 'std'")
	equal(l.t, "the plan", fmt.Sprint(l.report("plan").Entities[0].Drift), "[{1 tier CARRY_ON SNAPSHOT}]")
	l.appliesUnchanged()
	l.start()
	l.proves(columns + ", tier")
	l.appliesUnchanged()

	l.accounts.Settings["fields"] = rig.Settings{"tier": rig.Settings{"drop": true}}
	l.Apply()
	l.Source.Exec("UPDATE accounts SET tier = 'private'")
	l.Wait()
	l.holds("tier", "std")
}

func evolveTwice(l *live) {
	l.run()
	l.Source.Exec("ALTER TABLE accounts ADD tier varchar(9) NOT NULL DEFAULT 'std'")
	l.Wait()
	l.Source.Exec("ALTER TABLE accounts ADD zone varchar(9) NOT NULL DEFAULT 'EU'")
	l.stops("MODEL_NO_LONGER_DERIVABLE", "zone", "sp_cdc_disable_table")
	l.Source.Exec("EXEC sys.sp_cdc_disable_table 'dbo', 'accounts', 'dbo_accounts'")
	l.start()
	l.Wait()
	l.Source.Exec("UPDATE accounts SET zone = 'DE' WHERE id = -2")
	l.proves(columns + ", tier, zone")
	equal(l.t, "rebuilds", len(l.Notified("REBUILD_REQUIRED")), 0)
}

func evolveTypes(l *live) {
	l.run()
	notCopied := l.spoil()
	retype(l.Source, "level", "bigint")
	retype(l.Source, "note", "varchar(60)")
	l.Source.Exec("UPDATE accounts SET level = 6000000000, note = 'much longer than twenty characters' WHERE id = -1")
	notCopied()
	l.proves(columns)
	l.noticed("(row 4: ", "(row 5: ")
	l.appliesUnchanged()
}

func evolveValues(l *live) {
	l.run()
	l.Source.Exec("ALTER TABLE accounts ALTER COLUMN note TYPE varchar(20) USING upper(note)")
	l.proves(columns)
	l.holds("note", "NOTE -1")
	l.noticed("(row 16: ")
}
