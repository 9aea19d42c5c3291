package main

import (
	"fmt"
	"time"
)

// idle counts the processor time of Rootstream, with its NATS, and of the whole source cluster, while nothing changes.
func idle(b *bench) []figure {
	s := b.wholeSchema()
	time.Sleep(b.settle)
	pid := s.Processes[0].PID()
	var resident float64
	c := s.costOf(func() {
		for range 10 {
			time.Sleep(b.watch / 10)
			resident = max(resident, residentMiB(s.t, pid))
		}
	})

	// The figures count only if the entities are still following their tables.
	for n := 0; n < len(s.Entities); n += 10 {
		s.Source.Exec("UPDATE " + s.Entities[n].Name + " SET name = 'woken' WHERE id = 1")
	}
	s.await("")
	s.checkTables()

	percent := func(used time.Duration) float64 { return 100 * float64(used) / float64(c.took) }
	what := fmt.Sprintf("%d idle table entities: ", len(s.Entities))
	return []figure{
		{Scenario: what + "processor", Value: percent(c.own + c.source), Unit: "% of a core", AtMost: 5,
			Detail: fmt.Sprintf("Rootstream %.1f%%, source %.1f%%", percent(c.own), percent(c.source))},
		{Scenario: what + "resident memory", Value: resident, Unit: " MiB", AtMost: 400, Detail: "all services and NATS in one process"},
	}
}
