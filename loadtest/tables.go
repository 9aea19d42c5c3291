package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// stockClusters gives a source and a target with PostgreSQL's default settings, but for wal_level.
func (b *bench) stockClusters() (from, to *postgrestest.Cluster) {
	if b.stockFrom == nil {
		o := postgrestest.Options{Durable: true, Settings: map[string]string{
			"max_replication_slots": "10", "max_wal_senders": "10", "max_connections": "100",
		}}
		b.stockFrom, b.stockTo = postgrestest.Private(b, o), postgrestest.Private(b, o)
	}
	return b.stockFrom, b.stockTo
}

// tableSQL creates a table and fills it, with the same rows wherever it is run.
func tableSQL(name string, rows int) string {
	return fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, name text NOT NULL, amount numeric(10,2) NOT NULL, changed timestamp NOT NULL);
		INSERT INTO %[1]s SELECT n, '%[1]s row ' || n, n %% 997 / 10.0, '2024-01-01'::timestamp + n * interval '1 minute'
		FROM generate_series(1, %[2]d) n`, name, rows)
}

// newSchema makes the tables t0, t1 and so on, and describes a table entity for each. Nothing is applied yet.
func newSchema(t *session, from, to *postgrestest.Cluster, tables, rows int) *shop {
	s := emptyShop(t, from, to)
	for n := range tables {
		table := "t" + strconv.Itoa(n)
		s.Source.Exec(tableSQL(table, rows))
		s.Entities = append(s.Entities, &rig.Entity{Name: table, Table: "public." + table, Target: rig.Settings{"documentColumn": ""}})
	}
	return s
}

// checkTables ends the run unless each of the target's tables holds exactly the rows of the source's.
func (s *shop) checkTables() {
	for _, e := range s.Entities {
		s.same(e.Name, "TABLE "+e.Name, "TABLE "+e.Name, s.target)
	}
}

func (s *shop) slots() int {
	return s.Source.Count("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()")
}

// startSchema measures that many small tables from `apply --start` until `wait` returns. The two commands count as Rootstream's.
func (b *bench) startSchema(t *session, tables int) *shop {
	from, to := b.stockClusters()
	s := newSchema(t, from, to, tables, 20)
	s.rest()
	before := commandsTime(t)
	s.first = s.costOf(func() { s.Apply(); s.Wait() })
	s.first.own += commandsTime(t) - before
	s.peak = peakMiB(t, s.Processes[0].PID())
	s.checkTables()
	return s
}

// schemaSize is 1,000 tables at scale 1.
func (b *bench) schemaSize() int { return max(b.orders/2_000, 1) * 10 }

// wholeSchema gives the large schema, running and caught up.
func (b *bench) wholeSchema() *shop {
	if b.schema == nil {
		b.schema = b.startSchema(b.session, b.schemaSize())
	}
	return b.schema
}

// manyTables compares the cost of starting a large schema with that of a tenth of it.
func manyTables(b *bench) []figure {
	b.stockClusters()
	var tenth cost
	b.apart(func(t *session) { tenth = b.startSchema(t, b.schemaSize()/10).first })
	s := b.wholeSchema()
	describe := func(c cost) string {
		parts := fmt.Sprintf("Rootstream %.1f, source %.1f, target %.1f", c.own.Seconds(), c.source.Seconds(), c.target.Seconds())
		return fmt.Sprintf("%.1f s (%s) in %v", c.all().Seconds(), parts, c.took.Round(100*time.Millisecond))
	}
	what := fmt.Sprintf("%d tables from apply until wait: ", len(s.Entities))
	return []figure{
		{Scenario: what + "replication slots", Value: float64(s.slots()), AtMost: 1, Detail: "PostgreSQL's default settings"},
		{Scenario: what + "processor time", Value: float64(s.first.all()) / float64(tenth.all()), Unit: "x", AtMost: 12,
			Detail: strings.Join([]string{describe(s.first), fmt.Sprintf("peak %.0f MiB", s.peak), "a tenth of them " + describe(tenth)}, "; ")},
	}
}
