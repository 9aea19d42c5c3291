package postgrestest_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
)

func TestSlotsGoWithTheirDatabase(t *testing.T) {
	for range 2 {
		t.Run("the same slot name", func(t *testing.T) {
			db := postgrestest.Open(t, postgrestest.Database(t))
			if _, err := db.ExecContext(t.Context(), "SELECT pg_create_logical_replication_slot('s', 'pgoutput')"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestPrivateClusterKeepsItsDataAndSettingsThroughACrash(t *testing.T) {
	cluster := postgrestest.Private(t, postgrestest.Options{Settings: map[string]string{"wal_level": "replica"}})
	url := cluster.Database(t)
	db := postgrestest.Open(t, url)
	if _, err := db.ExecContext(t.Context(), "CREATE TABLE t AS SELECT current_setting('wal_level') AS level"); err != nil {
		t.Fatal(err)
	}
	if err := cluster.Crash(); err != nil {
		t.Fatal(err)
	}
	if _, err := db.ExecContext(t.Context(), "SELECT 1"); err == nil {
		t.Fatal("a crashed server answered")
	}
	if err := cluster.Start(); err != nil {
		t.Fatal(err)
	}
	var level string
	if err := postgrestest.Open(t, url).QueryRowContext(t.Context(), "SELECT level FROM t").Scan(&level); err != nil || level != "replica" {
		t.Fatalf("wal_level = %q, %v; want replica", level, err)
	}
}
