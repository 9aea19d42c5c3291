package schema_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestQueryEntities(t *testing.T) {
	play(t,
		scenario{"as documents", alterUnderDocuments, on(postgres, cdc)},
		scenario{"as rows", widenUnderRows, on(postgres)},
		scenario{"whose table is dropped", dropUnderDocuments, on(postgres, cdc)},
	)
}

func (l *live) selects(list string) {
	l.accounts.Table, l.accounts.Root = "", rig.Level{Key: []string{"id"}, Query: "SELECT " + list + " FROM accounts a"}
}

func alterUnderDocuments(l *live) {
	l.Target, l.accounts.Place, l.accounts.Prefix = rig.KV(l.t), l.Name, "A"
	l.selects("a.id, a.name, a.balance, a.level, a.note")
	converge := func() {
		l.t.Helper()
		l.stopFlow()
		l.Converge()
		l.flow()
	}
	l.run()
	l.Source.Exec("ALTER TABLE accounts ADD segment varchar(9)")
	l.Wait()
	retype(l.Source, "level", "bigint")
	l.Source.Exec("UPDATE accounts SET level = 6000000000 WHERE id = -1")
	converge()
	l.noticed("(row 2: ", "(row 4: ")

	retype(l.Source, "balance", "varchar(20)")
	l.stops("SOURCE_TYPE_CHANGED", "(row 7: ", "--snapshot")
	equal(l.t, "the plan", fmt.Sprint(l.report("plan").Entities[0].Drift), "[{7 balance STOP SNAPSHOT}]")
	l.Apply("--resync")
	converge()

	l.Source.Exec("ALTER TABLE accounts DROP COLUMN note")
	l.stops("MODEL_NO_LONGER_DERIVABLE", `"note"`, "(row 9: ")
	l.selects("a.id, a.name, a.balance, a.level")
	l.Apply("--resync")
	converge()
}

func dropUnderDocuments(l *live) {
	l.Target, l.accounts.Place, l.accounts.Prefix = rig.KV(l.t), l.Name, "A"
	l.selects("a.id, a.name")
	l.run()
	l.stopFlow()
	l.Source.Exec("DROP TABLE accounts")
	l.stops("MODEL_NO_LONGER_DERIVABLE", "accounts", "(row ")
}

func widenUnderRows(l *live) {
	l.selects("a.id, a.region, a.name, a.level + a.level AS level")
	l.run()
	retype(l.Source, "level", "int")
	l.Source.Exec("UPDATE accounts SET level = 50000 WHERE id = -1")
	l.stops("SOURCE_TYPE_CHANGED", "(row 4: ", "Alter the target")
	retype(l.replica, "level", "int")
	l.start()
	l.proves("id, region, name")
	l.holds("level", "100000")
}
