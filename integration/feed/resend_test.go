package feed_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

func truncates(t *testing.T, p *rig.Pipeline, e *rig.Entity) (records int) {
	t.Helper()
	for _, shape := range consume(t, p.Deployment, e).shapes {
		if shape.Truncate {
			records++
		}
	}
	return records
}

// postgresFeed runs a feed of the table items, which the statements make.
func postgresFeed(t *testing.T, settings rig.Settings, statements ...string) (*rig.Pipeline, *rig.Entity) {
	t.Helper()
	source, e := rig.Postgres(t), table("items", "id")
	source.Exec(statements...)
	source.DB = postgrestest.Open(t, source.URL+"&default_query_exec_mode=describe_exec") // A cached statement fails on another type.
	e.Settings = settings
	p := toFeed(t, rig.Options{}, source, e)
	p.Apply()
	p.Converge()
	return p, e
}

const (
	keyLast = "CREATE TABLE items (cents int, id int PRIMARY KEY); INSERT INTO items VALUES (1, 1), (2, 2)"
	newKeys = "ALTER TABLE items ALTER id TYPE bigint USING id + 100"
)

func TestResendAfterKeysWereComputed(t *testing.T) {
	t.Parallel()
	p, e := postgresFeed(t, nil, keyLast)
	p.Source.Exec(newKeys)
	p.Converge()
	equal(t, "truncate records", truncates(t, p, e), 1)
	equal(t, "notifications", len(p.Notified("SWEEP_DUE")), 1)

	p.Source.Exec("ALTER TABLE items ALTER cents TYPE bigint USING cents * 100")
	p.Converge()

	p.Run("stop", p.Of(e))
	p.Source.Exec("ALTER TABLE items ALTER id TYPE numeric(20) USING id + 100")
	p.Run("start", p.Of(e), "--snapshot")
	p.Converge()
}

func TestResendIsAskedForWithoutAutoRebuild(t *testing.T) {
	t.Parallel()
	p, e := postgresFeed(t, rig.Settings{"options": rig.Settings{"autoRebuild": false}}, keyLast)
	p.Source.Exec(newKeys)
	p.Await(e, "FAILED", "REBUILD_REQUIRED")
	p.Run("start", p.Of(e), "--snapshot", "--empty-first", "--yes")
	p.Converge()
}

func TestResendAfterAHiddenUnloggedLoad(t *testing.T) {
	t.Parallel()
	p, _ := postgresFeed(t, nil, "CREATE TABLE items (id int PRIMARY KEY, cents int) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF items DEFAULT", "INSERT INTO items VALUES (1, 1), (2, 2), (3, 3)")
	for _, cover := range []string{"VACUUM FULL low", "ALTER TABLE items ALTER cents TYPE bigint"} {
		p.Processes[0].Stop()
		p.Source.Exec("ALTER TABLE low SET UNLOGGED", "DELETE FROM low WHERE id = (SELECT min(id) FROM low)", "ALTER TABLE low SET LOGGED", cover)
		p.Processes[0].Start()
		p.Converge()
	}
}

func TestResendAfterWhatMayBeASwitch(t *testing.T) {
	t.Parallel()
	source, e := rig.SQLServer(t), table("sales", "id")
	source.Exec("CREATE TABLE sales (id int PRIMARY KEY, total int NULL)", "INSERT sales VALUES (1, 1), (2, 1)")
	p := toFeed(t, rig.Options{}, source.AsReader(), e)
	p.Apply()
	p.Converge()
	rig.Must(t, source.Commit("CREATE TABLE stage (id int PRIMARY KEY, total int NULL)", "ALTER TABLE sales SWITCH TO stage",
		"DELETE stage WHERE id = 1", "ALTER TABLE stage SWITCH TO sales", "DROP TABLE stage"))
	p.Wait()
	equal(t, "rows once wait has returned", len(consume(t, p.Deployment, e).rows), 1)

	p.Processes[0].Stop()
	source.Exec("ALTER INDEX ALL ON sales REBUILD", "ALTER INDEX ALL ON sales REORGANIZE", "INSERT sales VALUES (4, 1)")
	p.Processes[0].Start()
	p.Converge()
	equal(t, "truncate records", truncates(t, p, e), 2)
}

// withoutTriggers runs a statement while all of Rootstream's triggers are away, and puts them back in their order.
func withoutTriggers(t *testing.T, source *rig.Source, statement string) {
	t.Helper()
	var drop, create string
	rig.Must(t, source.DB.QueryRow(`SELECT group_concat('DROP TRIGGER ' || name, ';'), group_concat(sql, ';')
		FROM sqlite_schema WHERE type = 'trigger'`).Scan(&drop, &create))
	rig.Must(t, source.Commit(drop, statement, create))
}

func TestResendAfterTriggersWereAwayAndNotForAVisibleChange(t *testing.T) {
	t.Parallel()
	p, e := smallFeed(t, nil)
	for _, statement := range []string{"VACUUM", "CREATE INDEX by_name ON items (name)", "CREATE TABLE other (x)", "DROP TABLE other"} {
		p.Source.Exec(statement, "UPDATE items SET name = name || '!'")
		p.Converge()
	}
	equal(t, "truncate records for visible changes", truncates(t, p, e), 0)

	withoutTriggers(t, p.Source, deleteKettle)
	p.Converge()
	equal(t, "truncate records", truncates(t, p, e), 1)
}

func TestResendSurvivesACrash(t *testing.T) {
	t.Parallel()
	p, _ := smallFeed(t, nil)
	withoutTriggers(t, p.Source, deleteKettle)
	rig.Until(t, "the resend is announced", func() bool { return len(p.Notified("SWEEP_DUE")) > 0 })
	p.Processes[0].Kill()
	p.Processes[0].Start()
	p.Converge()
}
