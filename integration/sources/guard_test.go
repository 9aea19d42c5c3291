package sources_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

const (
	unguarded = "PUBLICATION_UNGUARDED"
	keyed     = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'three')"
	dropKey   = "ALTER TABLE t DROP CONSTRAINT t_pkey"
	write     = "UPDATE t SET note = note || '!'"
)

// publishedByADBA is a pipeline whose login has only what the script grants.
func publishedByADBA(t *testing.T, statements ...string) *pipeline {
	t.Parallel()
	p := newPipeline(t, postgres(t, statements...), "SELECT id, note FROM t")
	p.asNewLogin()
	return p
}

func (p *pipeline) warnsOfNoGuard(want bool) {
	p.t.Helper()
	if said := p.Run("plan", "-f", p.File()); strings.Contains(said, unguarded) != want {
		p.t.Fatalf("the warning should be there: %v\n%s", want, said)
	}
}

func TestAPublishedTableStaysWritableWhateverBecomesOfItsKey(t *testing.T) {
	p := publishedByADBA(t, keyed)
	script := p.script()
	p.Source.Exec(script, script)
	p.warnsOfNoGuard(false)
	p.run()

	// A migration that replaces the key costs no rebuild.
	rig.Must(t, p.Source.Commit(dropKey, write, "ALTER TABLE t ADD PRIMARY KEY (id)", "ALTER TABLE t REPLICA IDENTITY DEFAULT"))
	p.Converge()
	if notified := p.Notified(rebuildRequired); len(notified) > 0 {
		t.Fatalf("the stream was broken: %+v", notified)
	}

	p.Processes[0].Stop()
	for _, loss := range []string{
		dropKey,
		"ALTER TABLE t REPLICA IDENTITY NOTHING",
		"CREATE UNIQUE INDEX i ON t (id); ALTER TABLE t REPLICA IDENTITY USING INDEX i; DROP INDEX i",
		"ALTER TABLE t ADD other serial PRIMARY KEY; ALTER TABLE t REPLICA IDENTITY DEFAULT; ALTER TABLE t DROP other",
		"SET LOCAL session_replication_role = replica; ALTER TABLE t REPLICA IDENTITY DEFAULT",
	} {
		rig.Must(t, p.Source.Commit(loss, write, "DELETE FROM t WHERE id = 3"))
	}
	p.Source.Exec("ALTER TABLE t ADD PRIMARY KEY (id)")
	p.Processes[0].Start()
	p.Converge()

	p.Run("stop", p.Name)
	out := p.Run("delete", p.Name, "--yes", "--json")
	for _, leftover := range rig.Decode[struct{ Leftovers []struct{ SQL []string } }](t, out).Leftovers {
		p.Source.Exec(leftover.SQL...)
		p.Source.Exec(leftover.SQL...)
	}
	const remains = `SELECT (SELECT count(*) FROM pg_event_trigger) + (SELECT count(*) FROM pg_publication) +
		(SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'rootstream%')`
	if n := p.Source.Count(remains); n > 0 {
		t.Fatalf("%d objects remain after %s", n, out)
	}
}

func TestANewPartitionWithoutAKeyIsWritable(t *testing.T) {
	p := publishedByADBA(t, "CREATE TABLE t (id int NOT NULL, note text) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF t (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (10)")
	p.entity.Table = "public.t"
	p.entity.Settings = rig.Settings{"key": []string{"id"}}
	p.Source.Exec(p.script())
	p.run()
	p.Source.Exec("CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)", "INSERT INTO t VALUES (11, 'new')", write,
		"CREATE TABLE top (LIKE t)", "INSERT INTO top VALUES (21, 'attached')", "ALTER TABLE t ATTACH PARTITION top DEFAULT", write)
	p.Converge()
}

func TestATableLeavesThePublicationWhereAFullIdentityWouldHarm(t *testing.T) {
	cases := map[string]struct {
		since int
		loss  string
	}{
		"a column list": {15, "CREATE PUBLICATION theirs FOR TABLE t (id); " + dropKey + "; ALTER TABLE t ADD PRIMARY KEY (id)"},
		"a virtual column": {18, "ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id); " +
			write + "; ALTER TABLE t REPLICA IDENTITY DEFAULT"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := publishedByADBA(t, keyed)
			if postgrestest.Major(t, p.Source.URL) < c.since {
				t.Skip("this version does not have it")
			}
			p.Source.Exec(p.script())
			p.run()
			rig.Must(t, p.Source.Commit(c.loss, write))
			rig.Until(t, "the entity stops", func() bool { return p.Status(p.entity).State == "FAILED" })
			if p.Source.Count("SELECT count(*) FROM pg_publication_tables WHERE pubname LIKE 'rootstream%'") > 0 {
				t.Fatal("the table is still published")
			}
			if hint := p.Status(p.entity).Error.Hint; !strings.Contains(hint, "plan --sql") {
				t.Fatalf("the hint is %q", hint)
			}
			p.Source.Exec(p.script())
			if started := p.Try("start", p.Name); started.Status != 0 || strings.Contains(started.Out+started.Err, "--snapshot") {
				t.Fatalf("the start that the hint asks for: %+v", started)
			}
			p.Converge()
		})
	}
}

func TestWithoutAutoRebuildTheFirstHintForAnUnpublishedTableWorks(t *testing.T) {
	for name, c := range map[string]struct{ loss, cure string }{
		"unpublished":             {"", "SELECT"},
		"and not to be published": {"CREATE TABLE heir () INHERITS (t)", "DROP TABLE heir"},
	} {
		t.Run(name, func(t *testing.T) {
			p := publishedByADBA(t, keyed)
			p.entity.Options["autoRebuild"] = false
			p.Source.Exec(p.script())
			p.run().Run("stop", p.Name)
			var publication string
			rig.Must(t, p.Source.DB.QueryRow("SELECT pubname FROM pg_publication").Scan(&publication))
			p.Source.Exec("DROP PUBLICATION "+publication+"; "+c.loss, write)
			p.Run("start", p.Name)
			p.says(p.Await(p.entity, "FAILED", rebuildRequired).Error.Hint, "See that `rootstream plan` passes", "start --snapshot")
			p.Source.Exec(c.cure)
			p.refuses("plan", "plan --sql")
			p.Source.Exec(p.script())
			p.Run("start", p.Name, "--snapshot")
			p.Converge()
		})
	}
}

func TestTheScriptOfAnOwnerWhoIsNoSuperuserGuardsTheTableToo(t *testing.T) {
	p := publishedByADBA(t, keyed)
	p.needsFullToBeSafe()
	owner := p.runScriptAsOwner()
	p.warnsOfNoGuard(false)
	p.run().losesItsKeyUnharmed()

	// Somebody takes the identity away again, so that only the guard's function is left.
	p.Source.Exec("ALTER TABLE t REPLICA IDENTITY DEFAULT")
	p.warnsOfNoGuard(true)
	const restoreDefault = restoreKey + ", REPLICA IDENTITY DEFAULT"
	writable := func() bool { return p.Source.Commit(write) == nil }
	p.Source.Exec(dropKey)
	rig.Until(t, "writes work under a running entity", writable)
	p.Run("stop", p.Name)
	p.Source.Exec(restoreDefault, dropKey)
	rig.Until(t, "writes work under a stopped entity", writable)

	p.Source.Exec(restoreDefault, p.script())
	p.warnsOfNoGuard(false)
	if n := p.Source.Count("SELECT count(*) FROM pg_proc WHERE proowner = '" + owner + "'::regrole"); n > 0 {
		t.Fatal("the event trigger runs a function of the lesser role")
	}
	rig.Must(t, p.Source.Commit("SET LOCAL ROLE "+owner, dropKey, write, restoreDefault))
	p.Run("start", p.Name)
	p.Converge()
}

func TestAnEntityThatLosesTheGuardGoesOnAndGetsItBack(t *testing.T) {
	p := publishedByADBA(t, keyed)
	p.Source.Exec(p.script())
	p.run()
	p.Source.Exec("DROP SCHEMA rootstream_guard CASCADE")
	p.warnsOfNoGuard(true)
	rig.Until(t, "status warns", func() bool { return p.Status(p.entity).Warns(unguarded) })
	p.Processes[0].Stop()
	p.Processes[0].Start()
	p.Converge()
	p.Source.Exec(p.script(), write)
	p.warnsOfNoGuard(false)
	p.Converge()
	if notified := p.Notified(rebuildRequired); len(notified) > 0 {
		t.Fatalf("the stream was broken: %+v", notified)
	}
	p.Source.Exec(dropKey, write)
}
