package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestViews(t *testing.T) {
	play(t,
		scenario{"redefined", redefineViews, on(postgres, cdc, changeTracking, sqlite)},
		scenario{"redefined while the entity is stopped, and under the guard", redefineUnderGuard, on(postgres)},
		scenario{"redefined and put back", redefineAndPutBack, on(postgres, cdc, changeTracking)},
		scenario{"with other tables, into rows", rerouteIntoRows,
			on(postgres, route{"PostgreSQL to SQL Server", unprepared, rig.SQLServer})},
		scenario{"with other tables, and no automatic rebuild", rerouteByHand, on(sqlite)},
		scenario{"dropped, or not to be followed", breakView, on(postgres, cdc, sqlite)},
		scenario{"untracked", redefineUntracked, on(postgres, sqlite)},
		scenario{"with a redefined function", redefineFunction, on(postgres, cdc)},
		scenario{"with a table that is not captured", rerouteToUncaptured, on(cdc, sqlite)},
		scenario{"under another locale", changeLocale, on(postgres)},
	)
}

func (l *live) asDocuments(statement string) {
	l.Target, l.accounts.Place, l.accounts.Prefix = rig.KV(l.t), l.Name, "A"
	l.reads(statement)
}

func (l *live) reads(statement string) {
	l.accounts.Table, l.accounts.Root = "", rig.Level{Key: []string{"id"}, Query: statement}
}

// converges pauses the writes, and demands that the documents are what the statements give now.
func (l *live) converges() {
	l.t.Helper()
	l.stopFlow()
	l.Converge()
	l.flow()
}

// redefine changes a view in the way that is usual on its database.
func (l *live) redefine(view, statement string) {
	l.t.Helper()
	switch l.Source.Type {
	case rig.TypePostgres:
		l.Source.Exec("CREATE OR REPLACE VIEW " + view + " AS " + statement)
	case rig.TypeSQLite:
		l.Source.Exec("DROP VIEW "+view, "CREATE VIEW "+view+" AS "+statement)
	default:
		l.Source.Exec("ALTER VIEW " + view + " AS " + statement)
	}
}

const (
	allAccounts  = "SELECT id, region, name, level FROM accounts"
	openAccounts = "SELECT a.id, a.region, a.name, a.level FROM accounts a JOIN regions r ON r.id = a.region WHERE r.active = 1"
)

// runOnViews has the entity read the view above, which reads the view below.
func (l *live) runOnViews() {
	l.t.Helper()
	l.create()
	l.Source.Exec("CREATE TABLE regions (id int NOT NULL PRIMARY KEY, active int NOT NULL)",
		"INSERT INTO regions VALUES (0, 1), (1, 0), (2, 1)",
		"CREATE VIEW below AS "+allAccounts, "CREATE VIEW above AS SELECT id, region, name, level FROM below")
	l.begin()
}

const fromAbove = "SELECT v.id, v.region, v.name, v.level FROM above v"

func redefineViews(l *live) {
	l.asDocuments(fromAbove)
	l.runOnViews()
	first := l.Status(l.accounts).Snapshot.Started
	l.redefine("above", "SELECT id, region, name, CAST(level + 100 AS smallint) AS level FROM below")
	l.converges()
	l.redefine("below", allAccounts+" WHERE id <> -2")
	l.converges()
	equal(l.t, "the start of the last snapshot", l.Status(l.accounts).Snapshot.Started, first)
	l.noticed("above was redefined (row 18: ", "below was redefined (row 18: ")

	l.redefine("below", openAccounts)
	l.converges()
	l.Source.Exec("UPDATE regions SET active = 1 - active WHERE id < 2")
	l.converges()
	l.redefine("below", allAccounts)
	l.converges()
	l.appliesUnchanged()
}

// A page of keys that was read in between would have lacked roots. No test can time that, so this one asks for the comparison.
func redefineAndPutBack(l *live) {
	l.asDocuments(fromAbove)
	l.runOnViews()
	l.stopFlow()
	l.Wait()
	equal(l.t, "compared before", l.LastSweep(l.accounts).Trigger == "COMPARE", false)
	l.pause()
	l.redefine("below", allAccounts+" WHERE id = -1")
	l.redefine("below", allAccounts)
	l.start()
	l.Converge()
	equal(l.t, "the last sweep's trigger", l.LastSweep(l.accounts).Trigger, "COMPARE")
}

func redefineUnderGuard(l *live) {
	l.asDocuments(fromAbove)
	l.accounts.Options = rig.Settings{"maxDeletesPerWindow": 5}
	l.runOnViews()
	l.stopFlow()
	l.Wait()
	before := len(l.Read(l.accounts))
	l.pause()
	l.redefine("below", allAccounts+" WHERE id = -1")
	equal(l.t, "the plan", fmt.Sprint(l.report("plan").Entities[0].Drift), "[{18  CARRY_ON WHERE_IT_STOPPED}]")
	l.start()
	rig.Until(l.t, "the sweep is held", func() bool { return l.LastSweep(l.accounts).State == "HELD" })
	equal(l.t, "documents", len(l.Read(l.accounts)), before)
}

func rerouteIntoRows(l *live) {
	l.reads(fromAbove)
	l.accounts.Target = rig.Settings{"ownsCollection": true}
	l.runOnViews()
	l.stopFlow()
	l.Wait() // A queued change whose root is gone would start a sweep by itself.
	l.redefine("below", openAccounts)
	l.Wait()
	equal(l.t, "the rows", strings.Join(l.rows(l.replica, allAccounts), " "), strings.Join(l.rows(l.Source, fromAbove), " "))
}

func rerouteByHand(l *live) {
	l.asDocuments(fromAbove)
	l.accounts.Options = rig.Settings{"autoRebuild": false}
	l.runOnViews()
	l.redefine("below", openAccounts)
	l.stops("RESYNC_REQUIRED", "--snapshot")
	l.start("--snapshot")
	l.converges()
}

func breakView(l *live) {
	l.asDocuments(fromAbove)
	l.runOnViews()
	first := l.Status(l.accounts).Snapshot.Started
	l.Source.Exec("DROP VIEW above")
	l.stops("MODEL_NO_LONGER_DERIVABLE", "above was dropped", "Create the view again and run `rootstream start`")
	l.Source.Exec("UPDATE accounts SET name = 'meanwhile' WHERE id = -1", "CREATE VIEW above AS SELECT id, region, name, level FROM below")
	l.start()
	l.converges()

	chance := map[string]string{rig.TypePostgres: "random() < 2", rig.TypeSQLite: "random() <> 0", rig.TypeCDC: "NEWID() IS NOT NULL"}
	l.redefine("below", allAccounts+" WHERE "+chance[l.Source.Type])
	l.stops("MODEL_NO_LONGER_DERIVABLE", "below was redefined", "NON_DETERMINISTIC_QUERY", "undo that change")
	l.redefine("below", allAccounts)
	l.start()
	l.converges()
	equal(l.t, "the start of the last snapshot", l.Status(l.accounts).Snapshot.Started, first)
}

func redefineUntracked(l *live) {
	l.asDocuments("SELECT a.id, a.name, v.active FROM accounts a LEFT JOIN states v ON v.id = a.region")
	l.set("untrackedTables", "states")
	l.create()
	l.Source.Exec("CREATE VIEW states AS SELECT id, level AS active FROM accounts WHERE id = -1")
	l.begin()
	l.redefine("states", "SELECT -id AS id, level AS active FROM accounts WHERE id = -1")
	l.converges()
	l.noticed("states was redefined")
}

func redefineFunction(l *live) {
	name, define := "scaled", "CREATE OR REPLACE FUNCTION scaled(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * %d'"
	if l.Source.SQLServer != nil {
		name, define = "dbo.scaled", "CREATE OR ALTER FUNCTION scaled (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN @n * %d END"
	}
	l.asDocuments("SELECT v.id, v.name, v.points FROM scores v")
	l.create()
	l.Source.Exec(fmt.Sprintf(define, 2), "CREATE VIEW scores AS SELECT id, name, "+name+"(level) AS points FROM accounts")
	l.begin()
	l.Source.Exec(fmt.Sprintf(define, 3))
	l.converges()
	l.noticed("scaled was redefined (row 18: ")
}

func rerouteToUncaptured(l *live) {
	l.asDocuments(fromAbove)
	l.runOnViews()
	l.Limits["enableCapture"] = false
	l.Apply()
	l.redefine("below", openAccounts)
	l.stops("MODEL_NO_LONGER_DERIVABLE", "below was redefined", "regions")
	if script := l.Try("plan", "-f", l.File(), "--sql").Out; l.Source.SQLServer != nil {
		l.Source.SQLServer.Script(script)
	} else {
		l.Source.Exec(script)
	}
	l.start()
	l.converges()
	l.Source.Exec("UPDATE regions SET active = 1 - active")
	l.converges()
}

func changeLocale(l *live) {
	const words = "SELECT a.id, to_tsvector(%s'running ' || a.name)::text AS words FROM accounts a"
	url := l.Source.URL + "&default_text_search_config="
	l.Source.URL = url + "english"
	l.asDocuments(fmt.Sprintf(words, ""))
	l.run()
	l.gives(fmt.Sprintf(words, "'english', "))
	l.Source.URL = url + "simple"
	l.Apply()
	l.gives(fmt.Sprintf(words, "'simple', "))
	l.noticed("(row 19: ")
}
