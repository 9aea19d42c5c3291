package main

import (
	"database/sql"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const transactionsPerSecond = 1000

func latency(b *bench) []figure {
	s := b.base()
	s.rest()
	s.await("entity=orders")
	alone, achieved := s.latencies("calm", b.watch, func() bool { return true })

	s.command("start?entity=orders&withSnapshot=true&emptyFirst=true")
	var status rig.Status
	rig.Until(s.t, "the snapshot has begun", func() bool {
		status = s.Status(s.entity)
		return status.Snapshot.Finished.IsZero() && !status.Snapshot.Started.IsZero() || status.State == "RUNNING"
	})
	busy, achievedBusy := s.latencies("busy", b.watch, func() bool { return s.Status(s.entity).Snapshot.Finished.IsZero() })

	quantile := func(scenario string, all []time.Duration, q, goal, achieved float64) figure {
		value := all[int(q*float64(len(all)-1))]
		return figure{
			Scenario: scenario,
			Value:    value.Seconds() * 1000,
			Unit:     " ms",
			AtMost:   goal,
			Detail:   fmt.Sprintf("%d transactions, %.0f a second", len(all), achieved),
		}
	}
	return []figure{
		quantile("Commit to target, p50", alone, 0.5, 50, achieved),
		quantile("Commit to target, p99", alone, 0.99, 250, achieved),
		quantile("Commit to target during a snapshot, p99", busy, 0.99, 2000, achievedBusy),
	}
}

// latencies updates a different order in each transaction, for at most that long
// and while goOn holds. It gives, sorted, how much later the target's cluster
// committed each document than the source's committed its row, and the rate reached.
func (s *shop) latencies(mark string, longest time.Duration, goOn func() bool) ([]time.Duration, float64) {
	achieved := s.updateOrders(s.orders, mark, longest, goOn)
	return s.delays(mark), achieved
}

// updateOrders gives the mark to each of the first orders in turn, for at most that long and while goOn holds. It gives the rate reached.
func (s *shop) updateOrders(orders int, mark string, longest time.Duration, goOn func() bool) float64 {
	const writers = 16
	s.Source.DB.SetMaxIdleConns(writers)
	update, err := s.Source.DB.Prepare("UPDATE orders SET order_no = $1 WHERE order_id = $2")
	rig.Must(s.t, err)
	defer update.Close()
	due := make(chan int)
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for id := range due {
				if _, err := update.Exec(mark, id); err != nil {
					s.t.Error(err)
				}
			}
		})
	}
	started, count := time.Now(), 0
	for ; count < orders && time.Since(started) < longest && (count%250 != 249 || goOn()); count++ {
		time.Sleep(time.Until(started.Add(time.Duration(count) * time.Second / transactionsPerSecond)))
		due <- 1 + count*7919%orders // a prime stride, so that they are spread over the table
	}
	close(due)
	writing.Wait()
	return rate(count, time.Since(started))
}

// delays waits for the target and checks it. It gives, sorted, how long each order with the mark took to get there.
func (s *shop) delays(mark string) []time.Duration {
	s.await("entity=orders")
	committed := s.commitTimes(s.Source.DB, "SELECT order_id, pg_xact_commit_timestamp(xmin) FROM orders WHERE order_no = $1", mark)
	arrived := s.commitTimes(s.target, "SELECT order_id, pg_xact_commit_timestamp(xmin) FROM public.orders WHERE doc->>'order_no' = $1", mark)
	s.check()
	var all []time.Duration
	for id, at := range committed {
		all = append(all, arrived[id].Sub(at))
	}
	slices.Sort(all)
	return all
}

func (s *shop) commitTimes(db *sql.DB, query, mark string) map[int]time.Time {
	rows, err := db.Query(query, mark)
	rig.Must(s.t, err)
	defer rows.Close()
	times := map[int]time.Time{}
	for rows.Next() {
		var id int
		var at time.Time
		rig.Must(s.t, rows.Scan(&id, &at))
		times[id] = at
	}
	rig.Must(s.t, rows.Err())
	return times
}
