package schema_test

import (
	"net/http"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestOperations(t *testing.T) {
	play(t,
		scenario{"a pause and the three starts", pauseAndStart, on(postgres, cdc)},
		scenario{"delete", deleteEntity, on(postgres)},
		scenario{"groups", stopGroup, on(postgres)},
		scenario{"maintenance", enterMaintenance, on(postgres, cdc)},
		scenario{"a rejected row", rejectRow, on(postgres, cdc)},
	)
}

func (l *live) command(path string) {
	l.t.Helper()
	if code, body := l.Call(http.MethodPost, "/pipelines/"+l.Name+"/commands/"+path, ""); code/100 != 2 {
		l.t.Fatalf("%s: %d %s", path, code, body)
	}
}

func pauseAndStart(l *live) {
	notes := l.notes()
	l.run()
	strays := func() int { return l.replica.Count("SELECT COUNT(*) FROM accounts WHERE id = -50") }
	l.replica.Exec("INSERT INTO accounts (id, region, name) VALUES (-50, 1, 'stray')")
	notCopied := l.spoil()

	l.pause()
	l.Source.Exec("UPDATE accounts SET name = 'while paused' WHERE id = -1", "UPDATE notes SET body = 'goes on'")
	l.Run("wait", l.Of(notes))
	l.same("notes", "id, body")
	l.holds("name", "name -1")
	l.start()
	notCopied()
	l.holds("name", "while paused")

	l.pause()
	l.replica.Exec("UPDATE accounts SET name = 'spoiled' WHERE id = -1")
	l.start("--snapshot")
	l.Wait()
	l.holds("name", "while paused")
	equal(l.t, "strays after a copy that keeps and merges", strays(), 1)

	l.pause()
	equal(l.t, "emptying unconfirmed", l.Try("start", l.Of(l.accounts), "--empty-first").Status, 1)
	equal(l.t, "strays then", strays(), 1)
	l.start("--empty-first", "--yes")
	l.proves(columns)
}

func deleteEntity(l *live) {
	l.run()
	l.says(rig.Issue{Message: l.Try("delete", l.Of(l.accounts), "--yes").Err}, "ENTITY_RUNNING")
	l.proves(columns)
	equal(l.t, "its slot and publication", l.slots(), 2)
	l.pause()
	l.Run("delete", l.Of(l.accounts), "--yes")
	equal(l.t, "slots and publications afterwards", l.slots(), 0)
	l.same("accounts", columns)
}

func stopGroup(l *live) {
	notes := l.notes()
	l.accounts.Settings["group"] = "crm"
	l.run()
	l.command("sync/stop-group?groupId=crm")
	equal(l.t, "the group's entity", l.Status(l.accounts).State, "STOPPED")
	equal(l.t, "the other", l.Status(notes).State, "RUNNING")
	l.Source.Exec("DELETE FROM accounts WHERE id = -2")
	l.command("sync/start-group?groupId=crm")
	l.proves(columns)
}

func enterMaintenance(l *live) {
	l.run()
	l.command("maintenance/enter")
	equal(l.t, "the entity", l.Status(l.accounts).State, "STOPPED")
	l.Source.Exec("UPDATE accounts SET name = 'meanwhile' WHERE id = -1")
	l.refused("IN_MAINTENANCE")
	l.says(rig.Issue{Message: l.Try("start", l.Name).Err}, "IN_MAINTENANCE")
	l.holds("name", "name -1")
	l.retypeBoth("level", "int")
	l.command("maintenance/exit")
	l.proves(columns)
	l.noticed("(row 4: ")
}

func rejectRow(l *live) {
	l.run()
	l.replica.Exec("ALTER TABLE accounts ADD CONSTRAINT modest CHECK (level < 1000)")
	l.Source.Exec("UPDATE accounts SET level = 5000 WHERE id = -1")
	l.stops("TARGET_REJECTED_ROW", "[-1]", "modest")
	l.Source.Exec("UPDATE accounts SET level = 500 WHERE id = -1")
	l.start()
	l.Wait()
	l.holds("level", "500")

	// A target that was narrowed refuses what does not fit, and rounds nothing.
	retype(l.replica, "balance", "numeric(5,2)")
	l.Source.Exec("UPDATE accounts SET balance = 12345.67 WHERE id = -1")
	l.stops("TARGET_REJECTED_ROW", "[-1]", "balance")
	retype(l.replica, "balance", "numeric(10,2)")
	l.start()
	l.proves(columns)
}
