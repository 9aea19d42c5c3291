package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const idleEntities = 100

// idle counts the processor time of Rootstream, with its NATS, and of the whole source cluster.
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

		c := s.costOf(func() { time.Sleep(b.watch) })
		percent := func(used time.Duration) float64 { return 100 * float64(used) / float64(c.took) }
		figures = []figure{{
			Scenario: "100 idle table entities", Value: percent(c.own + c.source), Unit: "% of a core", AtMost: 5,
			Detail: fmt.Sprintf("Rootstream %.1f%%, source %.1f%%; %.0f MiB", percent(c.own), percent(c.source), peakMiB(t, s.Processes[0].PID())),
		}}
		s.command("stop")
	})
	return figures
}
