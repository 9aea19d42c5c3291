package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	// A reader follows one in watchedEvery transactions, and pauses between its reads. Following all would take the processors
	// from what is measured.
	watchedEvery = 5
	readPause    = 2 * time.Millisecond
)

// storeLatency compares the store with a jsonb table. A store keeps no commit times, so both are timed by a reader.
func storeLatency(b *bench, s storeShop) figure {
	s.rest()
	ours, achieved := s.untilReadable(b.watch, func(orders []int, orderNo string) []int { return s.store.Showing(s.entity, orders, orderNo) })
	s.check()
	s.pause()

	table := b.newShop(s.t, b.orders).copy()
	table.rest()
	theirs, achievedInTable := table.untilReadable(b.watch, table.showing)
	table.check()
	return figure{
		Scenario: "Commit to a readable document in " + s.title + ", p99",
		Value:    float64(ours) / float64(theirs),
		Unit:     "x",
		AtMost:   3,
		Detail: fmt.Sprintf("%d ms at %.0f transactions/s; a jsonb table %d ms at %.0f",
			ours.Milliseconds(), achieved, theirs.Milliseconds(), achievedInTable),
	}
}

// showing is documentStore.Showing for the jsonb table.
func (s *shop) showing(orders []int, orderNo string) (shown []int) {
	rows, err := s.target.Query("SELECT order_id FROM public.orders WHERE order_id = ANY($1) AND doc->>'order_no' = $2", orders, orderNo)
	rig.Must(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var order int
		rig.Must(s.t, rows.Scan(&order))
		shown = append(shown, order)
	}
	rig.Must(s.t, rows.Err())
	return shown
}

// untilReadable updates a different order in each transaction, for at most that long. It gives the 99th percentile of the time from
// a commit until a read returns the new document, and the rate of transactions that was reached.
func (s *shop) untilReadable(
	longest time.Duration, showing func(orders []int, orderNo string) []int,
) (p99 time.Duration, perSecond float64) {
	const orderNo = "watched"
	count := min(s.orders, int(longest.Seconds()*transactionsPerSecond))
	s.await("entity=orders")

	var mu sync.Mutex
	committed := map[int]time.Time{}
	written := make(chan time.Duration, 1)
	go func() {
		written <- s.updateAtPace(count, orderNo, func(n, order int) {
			if n%watchedEvery == 0 {
				mu.Lock()
				defer mu.Unlock()
				committed[order] = time.Now()
			}
		})
	}()
	var all []time.Duration
	for deadline := time.Now().Add(longest + 5*time.Minute); len(all)*watchedEvery < count; time.Sleep(readPause) {
		if s.t.Failed() || time.Now().After(deadline) {
			s.t.Fatalf("only %d of the watched orders became readable", len(all))
		}
		mu.Lock()
		awaited := slices.Collect(maps.Keys(committed))
		mu.Unlock()
		if len(awaited) == 0 {
			continue
		}
		shown := showing(awaited, orderNo)
		mu.Lock()
		for _, order := range shown {
			all = append(all, time.Since(committed[order]))
			delete(committed, order)
		}
		mu.Unlock()
	}
	perSecond = rate(count, <-written)
	s.await("entity=orders")
	slices.Sort(all)
	return all[int(0.99*float64(len(all)-1))], perSecond
}

// updateAtPace gives that many orders an order_no, one in each transaction, and returns how long that took.
// It calls committed after each, from several goroutines.
func (s *shop) updateAtPace(count int, orderNo string, committed func(n, order int)) time.Duration {
	const writers = 16
	s.Source.DB.SetMaxIdleConns(writers)
	due := make(chan int)
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for n := range due {
				order := 1 + n*7919%s.orders // a prime stride, so that they are spread over the table
				if _, err := s.Source.DB.Exec("UPDATE orders SET order_no = $1 WHERE order_id = $2", orderNo, order); err != nil {
					s.t.Error(err)
				}
				committed(n, order)
			}
		})
	}
	started := time.Now()
	for n := range count {
		time.Sleep(time.Until(started.Add(time.Duration(n) * time.Second / transactionsPerSecond)))
		due <- n
	}
	close(due)
	writing.Wait()
	return time.Since(started)
}
