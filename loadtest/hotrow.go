package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// hotEvery is how often the hot row is updated.
const hotEvery = 100 * time.Millisecond

// hotRow gives half of the orders to one customer. It keeps renaming that customer, and times changes of the other orders meanwhile.
func hotRow(b *bench) (figures []figure) {
	b.clusters()
	b.apart(func(t *session) {
		s := b.newShop(t, b.orders)
		ordinary := s.orders / 2
		s.Source.Exec(
			"INSERT INTO customers VALUES (0, 'Hot')",
			fmt.Sprintf("UPDATE orders SET customer_id = 0 WHERE order_id > %d", ordinary),
		)
		s.copy().rest()

		s.Source.Exec("UPDATE customers SET name = 'Once' WHERE customer_id = 0")
		pass := s.settling(ordinary)
		s.check()
		s.rest()

		passes := func() float64 { return s.Processes[0].Metric("rootstream_fanout_passes_total") }
		before := passes()
		cool := s.heat()
		achieved := s.updateOrders(ordinary, "beside", b.watch, func() bool { return true })
		writes := cool()
		settled := s.settling(ordinary)
		all := s.delays("beside")
		p99 := all[int(0.99*float64(len(all)-1))]

		onePass := fmt.Sprintf("one pass over %d documents %v", s.orders-ordinary, pass.Round(time.Millisecond))
		figures = []figure{
			{
				Scenario: "An ordinary change while a lookup row is hot, p99",
				Value:    p99.Seconds() / pass.Seconds(), Unit: " passes", AtMost: 0.5,
				Detail: fmt.Sprintf("%v, of %d transactions at %.0f a second; %s",
					p99.Round(time.Millisecond), len(all), achieved, onePass),
			},
			{
				Scenario: "Settled after that row's last write",
				Value:    settled.Seconds() / pass.Seconds(), Unit: " passes", AtMost: 2,
				Detail: fmt.Sprintf("%v; its %d writes took %.0f passes", settled.Round(time.Millisecond), writes, passes()-before),
			},
		}
	})
	return figures
}

// heat keeps renaming the hot customer until cool is called, which gives the number of those writes.
func (s *shop) heat() (cool func() int) {
	stop, writes := make(chan struct{}), 0
	var writing sync.WaitGroup
	writing.Go(func() {
		for tick := time.Tick(hotEvery); ; {
			writes++
			if _, err := s.Source.DB.Exec("UPDATE customers SET name = $1 WHERE customer_id = 0", fmt.Sprint("Hot ", writes)); err != nil {
				s.t.Error(err)
			}
			select {
			case <-stop:
				return
			case <-tick:
			}
		}
	})
	return func() int {
		close(stop)
		writing.Wait()
		return writes
	}
}

// settling waits for the target. It gives the time from the hot customer's last commit to the last commit of one of its documents,
// which are those after the ordinary ones.
func (s *shop) settling(ordinary int) time.Duration {
	s.await("entity=orders")
	var written, arrived time.Time
	rig.Must(s.t, s.Source.DB.QueryRow("SELECT pg_xact_commit_timestamp(xmin) FROM customers WHERE customer_id = 0").Scan(&written))
	rig.Must(s.t, s.target.QueryRow("SELECT max(pg_xact_commit_timestamp(xmin)) FROM public.orders WHERE order_id > $1", ordinary).
		Scan(&arrived))
	return arrived.Sub(written)
}
