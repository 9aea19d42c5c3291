package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const idleEntities = 100

// idle counts the processor time of Rootstream, with its NATS, and of the source's processes that serve it.
func idle(b *bench) (figures []figure) {
	b.clusters()
	b.apart(func(t *session) {
		s := b.newShop(t, 10)
		s.Entities = nil
		for n := range idleEntities {
			table := "t" + strconv.Itoa(n)
			s.Source.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, v text)", "INSERT INTO "+table+" VALUES (1, 'one')")
			s.Entities = append(s.Entities, &rig.Entity{Name: table, Table: "public." + table, Target: rig.Settings{"documentColumn": ""}})
		}
		s.Apply()
		s.await("")
		for _, e := range s.Entities {
			s.same(e.Name, "TABLE "+e.Name, "TABLE "+e.Name, s.target)
		}
		time.Sleep(b.watch / 2) // for the start to die down

		var list string
		rig.Must(t, s.Source.DB.QueryRow("SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE datname = current_database() AND application_name ILIKE 'rootstream%'").Scan(&list))
		var backends []int
		for text := range strings.FieldsSeq(list) {
			pid, err := strconv.Atoi(text)
			rig.Must(t, err)
			backends = append(backends, pid)
		}
		own := s.Processes[0].PID()
		ours, theirs := processorTime(t, own), processorTime(t, backends...)
		time.Sleep(b.watch)
		percent := func(used time.Duration) float64 { return 100 * float64(used) / float64(b.watch) }
		ours, theirs = processorTime(t, own)-ours, processorTime(t, backends...)-theirs
		figures = []figure{{
			Scenario: "100 idle table entities", Value: percent(ours + theirs), Unit: "% of a core", AtMost: 5,
			Detail: fmt.Sprintf("Rootstream %.1f%%, PostgreSQL %.1f%%; %.0f MiB", percent(ours), percent(theirs), peakMiB(t, own)),
		}}
		s.command("stop")
	})
	return figures
}
