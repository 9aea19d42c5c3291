package schema_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// TestMistakes leaves a step of a procedure out. Each ends in a target that is
// right, or in a stop that names the cause and from which the target comes right.
func TestMistakes(t *testing.T) {
	play(t,
		scenario{"a new column with no copy", addColumnAndResume, on(postgres, cdc, changeTracking)},
		scenario{"widened on both sides with no save", widenUnsaved, on(postgres, cdc)},
		scenario{"widened in the source only", widenSourceOnly, on(postgres, cdc, changeTracking)},
		scenario{"widened in the source only, while paused", widenWhilePaused, on(postgres, cdc)},
		scenario{"another family in the source only", convertSourceOnly, on(postgres, cdc)},
		scenario{"narrowed so that values are rounded", roundValues, on(postgres, cdc)},
		scenario{"a key of another family", convertKey, on(postgres)},
		scenario{"renamed in the source only", renameSourceOnly, on(postgres, changeTracking)},
		scenario{"a dropped column that the target requires", dropRequiredColumn, on(postgres, cdc)},
		scenario{"a mapped column dropped in the target", dropTargetColumn, on(postgres, cdc)},
		scenario{"a required target column with no default", requireTargetColumn, on(postgres, cdc)},
		scenario{"a primary key dropped with no identity", loseIdentity, on(postgres)},
		scenario{"a primary key dropped under the guard", loseKeyUnderGuard, on(postgres)},
		scenario{"a primary key narrowed with no save", narrowKeyUnsaved, on(postgres)},
		scenario{"another primary key with no save", rekeyUnsaved, on(cdc, changeTracking)},
		scenario{"another key for documents, with no emptying", rekeyDocuments, on(postgres, cdc)},
		scenario{"a logical key with a duplicate", duplicateKey, on(postgres, cdc)},
	)
}

func addColumnAndResume(l *live) {
	l.run()
	l.both("ALTER TABLE accounts ADD zone varchar(9) DEFAULT 'EU'")
	l.Source.Exec("UPDATE accounts SET zone = 'DE' WHERE id = -1")
	l.Wait()
	l.noticed(`"zone"`)

	l.set("columns", columns+", zone")
	equal(l.t, "the save stops the entity", l.report("apply").Entities[0].Stops, true)
	l.Await(l.accounts, "STOPPED", "ENTITY_CONFIGURATION_CHANGED")
	equal(l.t, "a resync is due", l.Status(l.accounts).Warns("RESYNC_DUE"), true)
	l.start()
	l.proves(columns + ", zone")
}

func widenUnsaved(l *live) {
	l.run()
	notCopied := l.spoil()
	l.retypeBoth("level", "int")
	l.Source.Exec("UPDATE accounts SET level = 100000 WHERE id = -1")
	notCopied()
	l.holds("level", "100000")
	l.proves(columns)
	l.noticed("(row 4: ")
	l.appliesUnchanged()
}

func widenSourceOnly(l *live) {
	l.run()
	notCopied := l.spoil()
	retype(l.Source, "level", "int")
	l.Source.Exec("UPDATE accounts SET level = 100000 WHERE id = -1")
	l.stops("SOURCE_TYPE_CHANGED", `"level"`, "(row 4: ", "Alter the target")
	equal(l.t, "the plan", fmt.Sprint(l.report("plan").Entities[0].Drift), "[{4 level STOP WHERE_IT_STOPPED}]")
	l.holds("level", "-1")
	retype(l.replica, "level", "int")
	l.start()
	notCopied()
	l.proves(columns)
	l.noticed()
	equal(l.t, "notifications of the stop", len(l.Notified("SOURCE_TYPE_CHANGED")), 1)
}

func widenWhilePaused(l *live) {
	l.run()
	l.pause()
	retype(l.Source, "balance", "numeric(14,2)")
	l.Source.Exec("UPDATE accounts SET name = 'fits', balance = 7 WHERE id = -1")
	l.start()
	l.stops("SOURCE_TYPE_CHANGED", "(row 5: ")
	l.holds("name", "name -1")
	retype(l.replica, "balance", "numeric(14,2)")
	l.start()
	l.proves(columns)
}

func convertSourceOnly(l *live) {
	l.run()
	l.stopFlow()
	l.Wait()
	retype(l.Source, "balance", "varchar(20)")
	l.Source.Exec("UPDATE accounts SET balance = 'not a number' WHERE id = -1", "UPDATE accounts SET balance = '12.50' WHERE id = -2")
	l.flow()
	l.stops("SOURCE_TYPE_CHANGED", `"balance"`, "(row 7: ")
	l.holds("balance", "-1.25")
	l.refused("INCOMPATIBLE_DATA_TYPES")
	retype(l.replica, "balance", "varchar(20)")
	l.Apply()
	l.start()
	l.proves(columns)
}

func roundValues(l *live) {
	l.run()
	retype(l.Source, "balance", "numeric(10,1)")
	l.stops("SOURCE_TYPE_CHANGED", "(row 6: ", "--snapshot")
	entity := l.report("plan").Entities[0]
	equal(l.t, "the plan", fmt.Sprint(entity.Resync, entity.Drift), "REQUIRED[{6 balance STOP SNAPSHOT}]")
	retype(l.replica, "balance", "numeric(10,1)")
	l.Apply()
	l.start()
	l.stops("SOURCE_TYPE_CHANGED", "--snapshot")
	l.start("--snapshot")
	l.proves(columns)
}

func convertKey(l *live) {
	l.run()
	l.stopFlow()
	l.Wait()
	l.Source.Exec("ALTER TABLE accounts ALTER COLUMN id TYPE text USING 'A' || id")
	l.stops("SOURCE_TYPE_CHANGED", "ids", "--empty-first")
	retype(l.replica, "id", "text")
	l.Apply()
	l.start("--snapshot")
	l.stops("SOURCE_TYPE_CHANGED", "--empty-first")
	l.start("--empty-first", "--yes")
	l.Wait()
	l.Source.Exec("DELETE FROM accounts WHERE id = 'A-2'")
	l.Wait()
	l.same("accounts", columns)
}

func renameSourceOnly(l *live) {
	l.run()
	rename(l.Source, "note", "remark")
	l.Source.Exec("UPDATE accounts SET remark = 'L9' WHERE id = -1")
	l.stops("SOURCE_COLUMN_MISSING", `was renamed to "remark"`, "(row 8: ")
	l.holds("note", "note -1")
	plan := l.report("plan")
	equal(l.t, "the plan", fmt.Sprint(plan.Valid, plan.Entities[0].Drift), "false [{8 note STOP SNAPSHOT}]")

	rename(l.replica, "note", "remark")
	l.set("columns", "id, region, name, balance, level, remark")
	l.Apply("--resync")
	l.proves("id, region, name, balance, level, remark")
}

func dropRequiredColumn(l *live) {
	l.create()
	l.Source.Exec("ALTER TABLE accounts ADD tier varchar(9)", "UPDATE accounts SET tier = 'std'")
	l.replica.Exec("ALTER TABLE accounts ADD tier varchar(9) NOT NULL")
	l.begin()
	l.Source.Exec("ALTER TABLE accounts DROP COLUMN tier")
	l.stops("SOURCE_COLUMN_MISSING", `"tier"`)
	l.set("columns", columns)
	l.refused("TARGET_COLUMN_NOT_FED")
	l.require("tier", false)
	l.Apply()
	l.proves(columns)
}

// require makes a varchar(9) of the target NOT NULL, or lets it hold NULL.
func (l *live) require(column string, required bool) {
	l.t.Helper()
	clauses := map[bool]string{true: "SET NOT NULL", false: "DROP NOT NULL"}
	if l.replica.Type != rig.TypePostgres {
		clauses = map[bool]string{true: "varchar(9) NOT NULL", false: "varchar(9) NULL"}
	}
	l.replica.Exec("ALTER TABLE accounts ALTER COLUMN " + column + " " + clauses[required])
}

func dropTargetColumn(l *live) {
	l.run()
	l.replica.Exec("ALTER TABLE accounts DROP COLUMN note")
	l.Source.Exec("UPDATE accounts SET name = 'waits' WHERE id = -2")
	l.stops("TARGET_NOT_FOUND", `"note"`)
	l.set("columns", "id, region, name, balance, level")
	l.Apply()
	l.proves("id, region, name, balance, level")
}

func requireTargetColumn(l *live) {
	l.run()
	add, drop, set := "DEFAULT ''", "ALTER audit DROP DEFAULT", "ALTER audit SET DEFAULT ''"
	if l.replica.Type != rig.TypePostgres {
		add, drop, set = "CONSTRAINT blank DEFAULT ''", "DROP CONSTRAINT blank", "ADD DEFAULT '' FOR audit"
	}
	l.replica.Exec("ALTER TABLE accounts ADD audit varchar(9) NOT NULL "+add, "ALTER TABLE accounts "+drop)
	l.Source.Exec("INSERT INTO accounts (id, region, name) VALUES (-9, 1, 'waits')")
	l.stops("TARGET_REJECTED_ROW", "audit")
	l.replica.Exec("ALTER TABLE accounts " + set)
	l.start()
	l.proves(columns)
}

func loseIdentity(l *live) {
	l.run()
	l.stopFlow() // PostgreSQL fails the updates of a published table that has no identity
	l.Source.Exec(disableGuard + "; ALTER TABLE accounts DROP CONSTRAINT accounts_key")
	l.stops("SOURCE_KEY_CHANGED", "(row 12: ", "REPLICA IDENTITY FULL", "--empty-first")
	l.Source.Exec("DELETE FROM accounts WHERE id = -2", guardWhereRequired)
	l.flow()
	l.set("key", "id")
	l.Apply() // Rootstream sets the identity that this key needs.
	l.start("--empty-first", "--yes")
	l.proves(columns)
}

// The application's writes go on throughout.
func loseKeyUnderGuard(l *live) {
	l.run()
	l.Source.Exec("ALTER TABLE accounts DROP CONSTRAINT accounts_key", "DELETE FROM accounts WHERE id = -2")
	l.stops("SOURCE_KEY_CHANGED", "(row 12: ", "No copy is needed")
	l.set("key", "id")
	l.Apply()
	l.start()
	l.proves(columns)
}

func narrowKeyUnsaved(l *live) {
	l.key = ", CONSTRAINT accounts_key PRIMARY KEY (id, region)"
	l.run()
	l.rekey(l.Source, "id")
	l.Source.Exec("DELETE FROM accounts WHERE id = -2")
	l.stops("SOURCE_KEY_CHANGED", "(row 13: ", "--empty-first")

	// A copy that keeps and merges cannot make up for the delete, and says so.
	l.Apply()
	l.start("--snapshot")
	l.Wait()
	equal(l.t, "the stale row is reported", l.Status(l.accounts).Warns("ORPHANS_FOUND"), true)
	l.start("--empty-first", "--yes")
	l.proves(columns)
}

func rekeyUnsaved(l *live) {
	l.run()
	l.pause()
	l.freeKey()
	l.rekey(l.Source, "id, region")
	l.Source.Exec("DELETE FROM accounts WHERE id = -2")
	l.start()
	l.stops("SOURCE_KEY_CHANGED", "(row 13: ", "--empty-first")
	l.rekey(l.replica, "id, region")
	l.Apply()
	l.start("--empty-first", "--yes")
	l.proves(columns)
}

// Under another key each row has another id, so its old document would stay beside the new one.
func rekeyDocuments(l *live) {
	l.Target, l.accounts.Place, l.accounts.Prefix = rig.KV(l.t), l.Name, "A"
	l.accounts.Root = rig.Level{Key: []string{"id"}, Query: "SELECT " + columns + " FROM accounts"}
	l.key = ""
	l.set("key", "id")
	l.run()
	l.set("key", "id, region")
	l.accounts.Root.Key = []string{"id", "region"}
	l.Apply()
	refusal := l.Try("start", l.Of(l.accounts))
	l.says(rig.Issue{Message: refusal.Out + refusal.Err}, "RESYNC_REQUIRED", "--empty-first")
	l.start("--empty-first", "--yes")
	l.stopFlow()
	l.Converge()
}

func duplicateKey(l *live) {
	l.key = ""
	l.set("key", "id")
	l.accounts.Settings["writeStrategy"] = "FAIL"
	l.run()
	l.Source.Exec("INSERT INTO accounts (id, region, name) VALUES (-1, 7, 'twin')")
	l.stops("KEY_NOT_UNIQUE")
	l.holds("name", "name -1")

	l.accounts.Settings["writeStrategy"] = "UPSERT"
	l.Apply()
	l.Wait()
	l.holds("name", "name -1")
	rig.Until(l.t, "the root is listed as skipped", func() bool { return l.Status(l.accounts).Warns("DATA_MODEL_ROOTS_SKIPPED") })
	l.Source.Exec("DELETE FROM accounts WHERE id = -1 AND region <> 7")
	l.proves(columns)
}
