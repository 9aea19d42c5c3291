package main

import (
	"time"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// A subscription is PostgreSQL's own logical replication of a shop's tables, into a database of its own.
type subscription struct {
	// shop has only that database, as its target.
	*shop
	name   string
	source *rig.Source
}

// subscribe runs the statements in a new database, subscribes it to the tables, and returns once it follows them all.
func (s *shop) subscribe(to *postgrestest.Cluster, name, tables, options string, statements ...string) subscription {
	plain := subscription{&shop{t: s.t, target: postgrestest.Open(s.t, to.Database(s.t))}, name, s.Source}
	plain.onTarget(statements...)
	s.Source.Exec("CREATE PUBLICATION " + name + " FOR TABLE " + tables)
	plain.onTarget("CREATE SUBSCRIPTION " + name + " CONNECTION '" + s.Source.URL + "' PUBLICATION " + name + " WITH (" + options + ")")
	rig.Until(s.t, "the subscription has copied its tables", func() bool {
		var copying int
		rig.Must(s.t, plain.target.QueryRow("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'").Scan(&copying))
		return copying == 0
	})
	return plain
}

func (p subscription) pause() { p.onTarget("ALTER SUBSCRIPTION " + p.name + " DISABLE") }
func (p subscription) drop()  { p.onTarget("DROP SUBSCRIPTION " + p.name) }

// catchUp times a paused subscription until it has applied the WAL up to end. PostgreSQL does not restart its worker at once, so
// the time begins when the worker has connected.
func (p subscription) catchUp(end string) time.Duration {
	p.onTarget("ALTER SUBSCRIPTION " + p.name + " ENABLE")
	poll := func(condition string) {
		for p.source.Count("SELECT count(*) FROM pg_stat_replication WHERE application_name = '"+p.name+"' AND "+condition) == 0 {
			time.Sleep(10 * time.Millisecond)
		}
	}
	poll("true")
	return timed(func() { poll("replay_lsn >= '" + end + "'") })
}
