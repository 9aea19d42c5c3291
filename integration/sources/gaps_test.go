package sources_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const rebuildRequired = "REBUILD_REQUIRED"

const loadUnlogged = `BEGIN; ALTER TABLE p SET UNLOGGED; DELETE FROM t WHERE id = 1;
	INSERT INTO t (id) SELECT generate_series(10, 109); ALTER TABLE p SET LOGGED; COMMIT`

// onPartitions runs a test on a partition that has a TOAST table, and on one that has none.
func onPartitions(t *testing.T, test func(*pipeline)) {
	t.Parallel()
	for _, kind := range []string{"int", "text"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(newPipeline(t, postgres(t, "CREATE TABLE t (id int PRIMARY KEY, v "+kind+") PARTITION BY RANGE (id)",
				"CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (9999)", "INSERT INTO t (id) VALUES (1), (2), (3)"), "SELECT id, v FROM t"))
		})
	}
}

func TestAPartitionLoadedWhileUnloggedArrives(t *testing.T) {
	onPartitions(t, func(p *pipeline) {
		p.run().Source.Exec(loadUnlogged)
		p.Converge()
		p.Source.Exec("VACUUM FULL p", "INSERT INTO t (id) VALUES (200)")
		p.Converge()
	})
}

func TestWithoutAutoRebuildOnlyAnUnloggedLoadStops(t *testing.T) {
	onPartitions(t, func(p *pipeline) {
		p.entity.Options["autoRebuild"] = false
		p.run().Source.Exec("VACUUM FULL p", "INSERT INTO t (id) VALUES (4)")
		p.Converge()
		p.Source.Exec("CLUSTER p USING p_pkey", "INSERT INTO t (id) VALUES (5)")
		p.Converge()

		p.Source.Exec(loadUnlogged)
		p.Try("wait", p.Name)
		p.Await(p.entity, "FAILED", rebuildRequired)
		p.Run("start", p.Name, "--snapshot")
		p.Converge()
	})
}

// The poll is so slow that wait, and not the log's reader, is first to meet the gap.
func TestAGapThatWaitMeetsIsRebuilt(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)"), "SELECT id FROM t")
	p.Limits["pollInterval"] = "5s"
	var publication string
	rig.Must(t, p.run().Source.DB.QueryRow("SELECT pubname FROM pg_publication").Scan(&publication))
	rig.Must(t, p.Source.Commit("ALTER PUBLICATION "+publication+" SET (publish = 'update')", "INSERT INTO t VALUES (2)",
		"ALTER PUBLICATION "+publication+" SET (publish = 'insert, update, delete, truncate')"))
	p.Converge()
}

// The entity is stopped meanwhile, so that it meets the load and the column in one look.
func TestAnUnloggedLoadArrivesWithAChangedColumn(t *testing.T) {
	for name, statement := range map[string]string{"added": "ADD extra int", "retyped": "ALTER spare TYPE bigint"} {
		t.Run(name, func(t *testing.T) {
			onPartitions(t, func(p *pipeline) {
				p.Source.Exec("ALTER TABLE t ADD spare int")
				p.run().Run("stop", p.Name)
				p.Source.Exec(loadUnlogged, "ALTER TABLE t "+statement)
				p.Run("start", p.Name)
				p.Converge()
			})
		})
	}
}

// A column that rewrites one partition rewrites them all, so here it explains nothing.
func TestWithoutAutoRebuildANewColumnHidesNoUnloggedLoad(t *testing.T) {
	onPartitions(t, func(p *pipeline) {
		p.entity.Options["autoRebuild"] = false
		p.Source.Exec("CREATE TABLE rest PARTITION OF t DEFAULT", "ALTER TABLE t ADD spare int")
		p.run().Source.Exec("ALTER TABLE t ALTER spare TYPE bigint")
		p.Converge()
		p.Run("stop", p.Name)
		p.Source.Exec("ALTER TABLE t ADD essay text", "VACUUM FULL p")
		p.Run("start", p.Name)
		p.Converge()

		p.Run("stop", p.Name)
		p.Source.Exec(loadUnlogged, "ALTER TABLE t ADD extra int")
		p.Run("start", p.Name)
		p.Await(p.entity, "FAILED", rebuildRequired)
		p.Run("start", p.Name, "--snapshot")
		p.Converge()
	})
}

func TestWithoutAutoRebuildAPartitionEmptiedWhileUnloggedStops(t *testing.T) {
	onPartitions(t, func(p *pipeline) {
		p.entity.Options["autoRebuild"] = false
		p.Source.Exec("CREATE TABLE rest PARTITION OF t DEFAULT", "INSERT INTO t (id) VALUES (-1)")
		p.run().Source.Exec("DELETE FROM rest", "VACUUM FULL rest")
		p.Converge()
		p.Source.Exec("CLUSTER rest USING rest_pkey", "INSERT INTO t (id) VALUES (4)")
		p.Converge()

		p.Run("stop", p.Name)
		p.Source.Exec("ALTER TABLE p SET UNLOGGED", "DELETE FROM p", "ALTER TABLE p SET LOGGED",
			"INSERT INTO t (id) VALUES (-2)", "ANALYZE p")
		p.Run("start", p.Name)
		p.Await(p.entity, "FAILED", rebuildRequired)
		p.Run("start", p.Name, "--snapshot")
		p.Converge()
	})
}

func TestWithoutAutoRebuildAVacuumHidesNoUnloggedLoad(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)",
		"CREATE TABLE p PARTITION OF t DEFAULT", "INSERT INTO t VALUES (1), (2), (3)"), "SELECT id FROM t")
	p.entity.Options["autoRebuild"] = false
	p.run().Run("stop", p.Name)
	p.Source.Exec(loadUnlogged, "VACUUM FULL p")
	p.Run("start", p.Name)
	p.Converge()
}
