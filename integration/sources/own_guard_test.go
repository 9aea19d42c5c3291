package sources_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

const guardObjects = "SELECT (SELECT count(*) FROM pg_event_trigger) + (SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'rootstream%')"

func (p *pipeline) delete() string {
	p.t.Helper()
	p.Run("stop", p.Name)
	return p.Run("delete", p.Name, "--yes")
}

func TestRootstreamGuardsItsOwnPublicationsUntilTheLastIsGone(t *testing.T) {
	t.Parallel()
	source := postgres(t, keyed)
	p, neighbour := newPipeline(t, source, "SELECT id, note FROM t"), newPipeline(t, source, "SELECT id FROM t")
	p.warnsOfNoGuard(false)
	neighbour.Apply()
	p.run()
	neighbour.Wait()
	if said := neighbour.delete(); strings.Contains(said, "rootstream_guard") {
		t.Fatalf("a guard that is in use is listed:\n%s", said)
	}
	const replaceKey = dropKey + "; " + write + "; ALTER TABLE t ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT"
	rig.Must(t, source.Commit(replaceKey))
	p.Converge()

	// A publication that has no guard, like those of earlier versions, gets one when its entity starts.
	p.Processes[0].Stop()
	source.Exec("DROP SCHEMA rootstream_guard CASCADE")
	p.Processes[0].Start()
	p.Converge()
	rig.Must(t, source.Commit(replaceKey))
	p.Converge()
	if notified := p.Notified(rebuildRequired); len(notified) > 0 {
		t.Fatalf("the stream was broken: %+v", notified)
	}
	if said := p.delete(); source.Count(guardObjects) > 0 || strings.Contains(said, "rootstream_guard") {
		t.Fatalf("the guard remains, or is listed:\n%s", said)
	}
}

func TestATableStaysWritableUnderTheIdentityThatRootstreamHasSet(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, "CREATE TABLE t (id int NOT NULL, note text) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)"), "SELECT id, note FROM t")
	p.entity.Table, p.entity.Settings = "public.t", rig.Settings{"key": []string{"id"}}
	p.run()
	rig.Must(t, p.Source.Commit("CREATE TABLE high PARTITION OF t DEFAULT", "INSERT INTO t VALUES (11, 'new')", write))
	p.Converge()
	if postgrestest.Major(t, p.Source.URL) >= 18 {
		rig.Must(t, p.Source.Commit("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id) VIRTUAL", write))
		rig.Until(t, "the entity stops", func() bool { return p.Status(p.entity).State == "FAILED" })
	}
}

// Rootstream chooses only the index of a constraint, which PostgreSQL refuses to drop before it has made it invalid.
func TestTheIdentityIndexThatRootstreamChoosesCannotBeDroppedConcurrently(t *testing.T) {
	p := shelvesWithBoxes(t)
	p.Source.Exec("DROP TABLE box", "CREATE TABLE box (id int PRIMARY KEY, shelf int NOT NULL, CONSTRAINT linked UNIQUE (shelf, id))",
		"INSERT INTO box VALUES (1, 1)")
	p.run()
	if p.Source.Count("SELECT count(*) FROM pg_index WHERE indexrelid = 'linked'::regclass AND indisreplident") == 0 {
		t.Fatal("the constraint is not the identity")
	}
	if _, err := p.Source.DB.Exec("DROP INDEX CONCURRENTLY linked"); err == nil {
		t.Fatal("the index was dropped")
	}
	const move = "UPDATE box SET shelf = 3 - shelf"
	p.Source.Exec(move, "REINDEX INDEX CONCURRENTLY linked", move)
	rig.Must(t, p.Source.Commit("ALTER TABLE box DROP CONSTRAINT linked", move))
	p.Converge()
}

func TestASuperusersScriptSparesAnOwnersLoginTheFullIdentity(t *testing.T) {
	p := shelvesWithBoxes(t)
	p.asOwner()
	p.Source.Exec(p.script())
	p.warnsOfNoGuard(false)
	p.run()
	p.hasAltered("early")
	rig.Must(t, p.Source.Commit("ALTER TABLE shelf DROP CONSTRAINT shelf_pkey", "DELETE FROM shelf WHERE id = 2"))
	p.says(p.delete(), "DROP SCHEMA IF EXISTS rootstream_guard")
}

func TestAnIdentityIndexThatCanBeDroppedConcurrentlyIsRefused(t *testing.T) {
	for order, becomesConstraint := range map[string]bool{"ASC": true, "DESC": false} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, postgres(t, keyed, "CREATE UNIQUE INDEX loose ON t (id "+order+")",
				"ALTER TABLE t REPLICA IDENTITY USING INDEX loose"), "SELECT id, note FROM t")
			p.refuses("plan", unguarded, "DROP INDEX CONCURRENTLY", "plan --sql")
			script := p.Run("plan", "-f", p.File(), "--sql")
			p.Source.Exec(script, script)
			p.run()
			if _, err := p.Source.DB.Exec("DROP INDEX CONCURRENTLY loose"); (err != nil) != becomesConstraint {
				t.Fatalf("dropping the index gives: %v", err)
			}
			p.Source.Exec(write)
			p.Converge()
		})
	}
}
