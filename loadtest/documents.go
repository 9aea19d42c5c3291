package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/integration/rig"
)

// A documentStore is a server of documents, together with what a program would do with its driver and without Rootstream.
// Everything that it writes is as durable as what Rootstream writes, and goes to one place of its own with the same types and indexes.
type documentStore interface {
	rig.Target
	// PID is the id of the server's process.
	PID() int
	// Rest lets the server finish what earlier work has left it, so that this is not measured next.
	Rest()
	// Load stores the documents in an empty place with the driver's bulk call. It returns how long that took, without the time
	// to convert them to the driver's form. The entity has been copied by then.
	Load(e *rig.Entity, documents []readyDocument) time.Duration
	// Put replaces one of the documents that Load has stored.
	Put(document readyDocument)
	// Showing returns those of the orders whose documents, as Rootstream keeps them, can be read with that order_no now.
	Showing(e *rig.Entity, orders []int, orderNo string) []int
}

// A readyDocument is an order's JSON, under the id that Rootstream gives it.
type readyDocument struct {
	id   string
	body []byte
}

func idOfOrder(order int) string { return fmt.Sprintf("ORDER::%d", order) }

// bulkSize is how many documents go in one call of a baseline's bulk load. It is the size of Rootstream's batches.
const bulkSize = 2000

// A storeShop is a shop whose orders have been copied to a document store.
type storeShop struct {
	*shop
	store documentStore
	title string
}

// inStore makes a scenario that runs on a server and a shop of its own. It needs them only while it runs.
func inStore(title string, start func(*session) documentStore, run func(*bench, storeShop) figure) func(*bench) []figure {
	return func(b *bench) (figures []figure) {
		b.clusters()
		b.apart(func(t *session) {
			store := start(t)
			s := storeShop{shop: b.newShop(t, b.orders), store: store, title: title}
			s.Target, s.targetPID = store, store.PID()
			s.Run("apply", "-f", s.File())
			s.rest()
			s.first = s.costOf(func() {
				s.command("start?entity=orders")
				s.await("entity=orders")
			})
			s.check()
			figures = []figure{run(b, s)}
		})
		return figures
	}
}

func (s storeShop) rest() {
	s.Source.Exec("VACUUM ANALYZE", "CHECKPOINT")
	s.store.Rest()
}

// check ends the run unless the store holds exactly the documents of the tests' oracle.
func (s storeShop) check() {
	if difference := s.Difference(s.entity); difference != "" {
		s.t.Fatal(difference)
	}
}

// load gives the store's own place all the orders, and returns how long the driver took.
func (s storeShop) load() time.Duration {
	rows, err := s.Source.DB.Query("SELECT order_id, doc::text FROM (" + documents + ") d ORDER BY order_id")
	rig.Must(s.t, err)
	defer rows.Close()
	var ready []readyDocument
	for rows.Next() {
		var order int
		var body []byte
		rig.Must(s.t, rows.Scan(&order, &body))
		ready = append(ready, readyDocument{idOfOrder(order), body})
	}
	rig.Must(s.t, rows.Err())
	s.rest()
	return s.store.Load(s.entity, ready)
}

func storeSnapshot(_ *bench, s storeShop) figure {
	ours, theirs := rate(s.orders, s.first.took), rate(s.orders, s.load())
	return ratio("Snapshot into "+s.title, ours, theirs, 0.7, "documents", "the driver's bulk call").costing(s.first, s.orders)
}

func storeBacklog(_ *bench, s storeShop) figure {
	s.pause()
	s.awaitNoReader()
	s.load()
	s.Source.Exec(fmt.Sprintf(backlogSQL, s.orders))
	s.rest()
	c := s.costOf(s.catchUp)
	s.check()
	return ratio("Catching up into "+s.title, rate(s.orders, c.took), s.plainLoop(), 20, "transactions", "a plain loop").costing(c, s.orders)
}

// plainLoop gives the rate of a program that reads and writes one document for each change. It is spared reading the log, and a
// customer's nine other orders.
func (s storeShop) plainLoop() float64 {
	ctx := s.t.Context()
	source, err := pgx.Connect(ctx, s.Source.URL)
	rig.Must(s.t, err)
	defer source.Close(ctx)
	// Every order is changed and is taken once, since a server may skip a write that changes nothing.
	orders := rand.New(rand.NewPCG(1, 1)).Perm(s.orders)[:min(loopSample, s.orders)]
	s.pause()
	s.Source.Exec("UPDATE customers SET name = name || '.'")
	s.rest()
	return rate(len(orders), timed(func() {
		for _, n := range orders {
			var order int
			var body string
			rig.Must(s.t, source.QueryRow(ctx, oneOrder, 1+n).Scan(&order, &body))
			s.store.Put(readyDocument{idOfOrder(order), []byte(body)})
		}
	}))
}
