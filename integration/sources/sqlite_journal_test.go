package sources_test

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// journalled is a pipeline on a file in SQLite's default mode. The test's process is the application.
func journalled(t *testing.T, statement string) *pipeline {
	t.Parallel()
	source := rig.SQLite(t)
	source.DB.SetMaxOpenConns(1)
	// The timeout allows for a loaded machine. The reads of these tests would outlast any.
	source.Exec("PRAGMA journal_mode=DELETE", "PRAGMA busy_timeout=3000", "CREATE TABLE t (id INTEGER PRIMARY KEY, work INTEGER)",
		"CREATE TABLE visits (id INTEGER PRIMARY KEY)", "CREATE TABLE n (i INTEGER PRIMARY KEY)",
		"WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 2000) INSERT INTO n SELECT i FROM c",
		"INSERT INTO t VALUES (1, 1), (2, 1)")
	return newPipeline(t, source, statement)
}

// keepCommitting commits until the test ends, and fails it if a commit gives up waiting.
func keepCommitting(t *testing.T, db *sql.DB) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		var err error
		for pace := time.Tick(20 * time.Millisecond); err == nil && ctx.Err() == nil; <-pace {
			if _, err = db.Exec("INSERT INTO visits DEFAULT VALUES"); err != nil {
				t.Errorf("the application's commit failed: %v", err)
			}
		}
		close(stopped)
	}()
	t.Cleanup(func() {
		cancel()
		<-stopped
	})
}

func TestALongReadGivesWayToTheApplicationsCommits(t *testing.T) {
	// A row costs the cube of its column work.
	p := journalled(t, "SELECT id, (SELECT count(*) FROM n a, n b, n c WHERE a.i <= work AND b.i <= work AND c.i <= work) AS cube FROM t")
	p.entity.Settings = rig.Settings{"snapshotOnly": true}
	p.run()

	p.Source.Exec("UPDATE t SET work = 2000 WHERE id = 2")
	keepCommitting(t, p.Source.DB)
	p.Run("start", p.Name, "--snapshot")
	var hint string
	rig.Until(t, "status says what the file needs", func() bool {
		if issue := p.Status(p.entity).Error; issue != nil && strings.Contains(issue.Message, "not in WAL mode") {
			hint = issue.Hint
		}
		return hint != "" || t.Failed()
	})
	if !strings.Contains(hint, "PRAGMA journal_mode=WAL") {
		t.Fatalf("the hint is %q", hint)
	}
	p.Source.Exec("UPDATE t SET work = 3 WHERE id = 2")
	p.Converge()

	if said := p.Run("plan", "-f", p.File()); strings.Count(said, "PRAGMA journal_mode=WAL") != 1 {
		t.Errorf("plan should warn once:\n%s", said)
	}
	p.Source.Exec("PRAGMA journal_mode=WAL", "UPDATE t SET work = 200 WHERE id = 2")
	p.Run("start", p.Name, "--snapshot")
	p.Wait()
	p.holds(1, "8000000")
	if said := p.Run("plan", "-f", p.File()); strings.Contains(said, "WAL") {
		t.Errorf("plan still warns:\n%s", said)
	}
}

// One document takes some milliseconds, and all of them together take seconds.
func TestALongBatchGetsThroughBesideTheApplicationsCommits(t *testing.T) {
	p := journalled(t, "SELECT id, (SELECT sum(a.i * b.i) FROM n a, n b WHERE a.i <= work AND b.i <= work) AS total FROM t")
	p.entity.Settings = rig.Settings{"snapshotOnly": true}
	p.entity.Options["lanes"] = 1
	p.run()
	p.Source.Exec("INSERT OR REPLACE INTO t SELECT i, 400 FROM n WHERE i <= 200")
	keepCommitting(t, p.Source.DB)
	p.Run("start", p.Name, "--snapshot")
	p.Wait()
	p.holds(200, "6432040000")
}

// Judging one row takes some milliseconds, and all those with NULL in their key together take seconds.
func TestALongCountOfNullKeysGetsThroughBesideTheApplicationsCommits(t *testing.T) {
	p := journalled(t, "SELECT shelf, slot FROM box WHERE (SELECT sum(a.i * b.i) FROM n a, n b WHERE a.i <= work AND b.i <= work) > 0")
	p.entity.Root.Key = []string{"shelf", "slot"}
	p.Source.Exec("CREATE TABLE box (shelf DATE, slot INTEGER, work INTEGER, PRIMARY KEY (shelf, slot))",
		"INSERT INTO box VALUES ('2024-01-02', 1, 1), ('2024-01-02', NULL, 1), (NULL, NULL, 1), (7, NULL, 0)")
	p.Apply()
	p.Wait()
	keepCommitting(t, p.Source.DB)
	p.Source.Exec("INSERT INTO box SELECT date('2024-01-01', i || ' days'), NULL, 400 FROM n WHERE i <= 100",
		"INSERT INTO box SELECT NULL, i, 400 FROM n WHERE i <= 100")
	p.Wait()
	status := p.Status(p.entity)
	counted := func(w rig.Issue) bool { return w.Code == "ROOT_KEY_NULL" && strings.Contains(w.Message, "202") }
	if !slices.ContainsFunc(status.Warnings, counted) {
		t.Fatalf("no warning counts 202 rows: %+v", status)
	}
}
