package sources_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// These tests are about a database that lacks the guard's event trigger, which only a superuser may create.

const (
	keyedPartitions = `CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'one')`
	restoreKey   = "ALTER TABLE t ADD PRIMARY KEY (id)"
	publications = "SELECT count(*) FROM pg_publication WHERE pubname LIKE 'rootstream%'"
)

func (p *pipeline) database() string {
	address, err := url.Parse(p.Source.URL)
	rig.Must(p.t, err)
	return address.Path[1:]
}

// giveTablesTo makes a role the owner of every table, and lets it publish them.
func (p *pipeline) giveTablesTo(role string) {
	p.Source.Exec("GRANT CREATE ON DATABASE "+p.database()+" TO "+role, "GRANT CREATE ON SCHEMA public TO "+role,
		`DO $$ DECLARE name text; BEGIN FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
			EXECUTE format('ALTER TABLE %I OWNER TO `+role+`', name); END LOOP; END $$`)
}

// asOwner has the pipeline enable capture as the tables' owner, who is no superuser. It gives that role's name.
func (p *pipeline) asOwner() string {
	login := p.asNewLogin()
	p.Limits["enableCapture"] = true
	p.giveTablesTo(login)
	p.Source.Exec("ALTER ROLE " + login + " REPLICATION")
	return login
}

// runScriptAsOwner has a DBA who owns the tables run the script twice. It gives that role's name.
func (p *pipeline) runScriptAsOwner() string {
	p.t.Helper()
	owner := "owner_of_" + p.database()
	p.Source.Exec("CREATE ROLE " + owner)
	p.giveTablesTo(owner)
	// Only a superuser grants REPLICATION.
	grant := regexp.MustCompile(`ALTER ROLE .* REPLICATION;`)
	script := p.script()
	p.Source.Exec(grant.FindString(script))
	for range 2 {
		rig.Must(p.t, p.Source.Commit("SET LOCAL ROLE "+owner, grant.ReplaceAllString(script, "")))
	}
	return owner
}

func (p *pipeline) needsFullToBeSafe() {
	if postgrestest.Major(p.t, p.Source.URL) >= 18 {
		p.t.Skip("this version needs the event trigger")
	}
}

// losesItsKeyUnharmed drops the table's key while Rootstream is down, and wants the writes to work and to arrive.
func (p *pipeline) losesItsKeyUnharmed() {
	p.t.Helper()
	p.Processes[0].Stop()
	p.Source.Exec(dropKey, write, "DELETE FROM t WHERE id = 1", restoreKey)
	p.Processes[0].Start()
	p.Converge()
	if notified := p.Notified(rebuildRequired); len(notified) > 0 {
		p.t.Fatalf("the stream was broken: %+v", notified)
	}
}

func TestALoginThatMayNotInstallTheGuardSetsAFullIdentity(t *testing.T) {
	for name, c := range map[string]struct{ tables, announced, addition, altered string }{
		"a table": {keyed, "FULL on public.t, so that its updates", "SELECT", "t"},
		"partitions": {keyedPartitions, "FULL on each partition of public.t, also on each new one",
			"CREATE TABLE high PARTITION OF t DEFAULT; INSERT INTO t VALUES (11, 'new')", "high low"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, postgres(t, c.tables), "SELECT id, note FROM t")
			p.needsFullToBeSafe()
			login := p.asOwner()
			p.says(p.Run("plan", "-f", p.File()), setsIdentity, c.announced)
			p.warnsOfNoGuard(false)
			p.hasAltered("")
			p.run()
			rig.Must(t, p.Source.Commit("SET LOCAL ROLE "+login, c.addition))
			p.hasAltered(c.altered)
			p.losesItsKeyUnharmed()
			p.runAlters(p.delete())
			p.hasAltered("")
		})
	}
}

func TestATableIsNotPublishedBeforeItHasAFullIdentity(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, keyed), "SELECT id, note FROM t")
	p.needsFullToBeSafe()
	p.asOwner()
	report, err := p.Source.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = report.Rollback() }()
	_, err = report.Exec("SELECT FROM t")
	rig.Must(t, err)
	p.Apply()
	p.Await(p.entity, "DEGRADED", identityPending)
	if p.Source.Count(publications) > 0 {
		t.Fatal("the table is published")
	}
	rig.Must(t, report.Commit())
	p.Converge()
}

func TestAFullIdentityTakesOverFromADisabledGuard(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, keyed), "SELECT id, note FROM t")
	p.needsFullToBeSafe()
	p.says(p.Run("plan", "-f", p.File()), "INSTALLS_EVENT_TRIGGER", "rootstream_guard")
	p.run()
	if said := p.Run("plan", "-f", p.File()); strings.Contains(said, "INSTALLS_EVENT_TRIGGER") {
		t.Fatalf("a trigger that is there is announced:\n%s", said)
	}
	p.hasAltered("")
	p.Source.Exec("ALTER EVENT TRIGGER rootstream_guard DISABLE")
	p.hasAltered("t")
	p.Source.Exec("ALTER TABLE t REPLICA IDENTITY DEFAULT")
	p.hasAltered("t")
	p.losesItsKeyUnharmed()
	p.runAlters(p.delete())
	p.hasAltered("")
}

func TestAPublicationWithoutTheGuardIsRefusedUntilAnybodyRunsTheScript(t *testing.T) {
	for runner, altered := range map[string]string{"a superuser": "", "the owner": "t"} {
		t.Run(runner, func(t *testing.T) {
			p := publishedByADBA(t, keyed)
			p.Source.Exec(p.script(), "DROP SCHEMA rootstream_guard CASCADE")
			p.refuses("plan", unguarded, "plan --sql")
			p.refuses("apply", unguarded)
			if runner == "the owner" {
				p.needsFullToBeSafe()
				p.runScriptAsOwner()
			} else {
				p.Source.Exec(p.Run("plan", "-f", p.File(), "--sql"))
			}
			p.warnsOfNoGuard(false)
			p.hasAltered(altered)
			p.run().losesItsKeyUnharmed()
		})
	}
}

func TestOnlyASuperusersScriptPublishesWhereAFullIdentityIsNoCure(t *testing.T) {
	for name, c := range map[string]struct {
		since          int
		tables, reason string
	}{
		"a virtual column may come": {18, keyed, "virtual generated column"},
		"a column list":             {15, keyed + "; CREATE PUBLICATION theirs FOR TABLE t (id)", "publication theirs leaves out"},
		"a DBA's partitions":        {13, keyedPartitions, "Rootstream may not set it"},
		"partitions without a key": {13, `CREATE TABLE t (id int NOT NULL, note text) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF t (PRIMARY KEY (id)) DEFAULT`, "no identity at all"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := rig.Postgres(t)
			if major := postgrestest.Major(t, source.URL); major < c.since || major >= 18 && c.since < 18 {
				t.Skip("this version has no such reason, or an earlier one")
			}
			source.Exec(c.tables)
			p := newPipeline(t, source, "SELECT id, note FROM t")
			p.asNewLogin()
			p.runScriptAsOwner()
			if source.Count(publications) > 0 || p.altered() != "" {
				t.Fatal("the owner's script has published or altered the table")
			}
			p.says(p.Try("plan", "-f", p.File()).Out, unguarded, c.reason, "superuser")
			p.refuses("apply", unguarded)
			source.Exec(p.script())
			p.warnsOfNoGuard(false)
			p.run()
			source.Exec(write)
			p.Converge()
		})
	}
}
