package main

import (
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/rig"
)

// A bench is what the scenarios share.
type bench struct {
	*session
	orders        int
	watch, settle time.Duration

	from, to, stockFrom, stockTo *postgrestest.Cluster
	// schema is the many small tables, after their first snapshots.
	schema *shop
	// copied is the shop at its base size, after its first snapshot.
	copied *shop
}

// clusters gives the source's cluster and the target's. Both sync their commits,
// and keep commit times, by which latency is measured.
func (b *bench) clusters() (from, to *postgrestest.Cluster) {
	if b.from == nil {
		o := postgrestest.Options{Durable: true, Settings: map[string]string{
			"shared_buffers": "1GB", "work_mem": "64MB", "max_wal_size": "16GB", "checkpoint_timeout": "1h", "track_commit_timestamp": "on",
			"max_replication_slots": "120", "max_wal_senders": "120", "autovacuum": "off",
		}}
		b.from, b.to = postgrestest.Private(b, o), postgrestest.Private(b, o)
	}
	return b.from, b.to
}

// A shop is orders of five lines and a shipment, ten to a customer, on their way to a jsonb table.
type shop struct {
	*rig.Pipeline
	t      *session
	orders int
	entity *rig.Entity
	target *sql.DB
	// sourcePID and targetPID are those of the clusters.
	sourcePID, targetPID int
	// first is what its first snapshot cost, and peak the process's memory by the end of the sweep after it.
	first cost
	peak  float64
}

var shopTables = []string{
	"CREATE TABLE customers (customer_id int PRIMARY KEY, name varchar(40) NOT NULL)",
	"CREATE TABLE orders (order_id int PRIMARY KEY, order_no varchar(40) NOT NULL, customer_id int NOT NULL)",
	"CREATE TABLE order_lines (order_id int, line_no int, sku varchar(40) NOT NULL, qty int NOT NULL, unit_price numeric(10,2) NOT NULL, " +
		"PRIMARY KEY (order_id, line_no))",
	"CREATE TABLE shipments (order_id int PRIMARY KEY, carrier varchar(40) NOT NULL, tracking_no varchar(40))",
}

func (b *bench) newShop(t *session, orders int) *shop {
	from, to := b.clusters()
	s := emptyShop(t, from, to)
	s.orders, s.entity = orders, rig.Orders()
	s.Entities = []*rig.Entity{s.entity}
	s.Source.Exec(shopTables...)
	s.Source.Exec(
		fmt.Sprintf("INSERT INTO customers SELECT n, 'Customer ' || n FROM generate_series(1, %d) n", orders/10),
		fmt.Sprintf("INSERT INTO orders SELECT n, 'SO-' || n, 1 + n %% %d FROM generate_series(1, %d) n", orders/10, orders),
		fmt.Sprintf("INSERT INTO order_lines SELECT 1 + n / 5, 1 + n %% 5, 'SKU-' || n %% 9973, 1 + n %% 4, 1 + n %% 997 / 10.0 "+
			"FROM generate_series(0, %d) n", 5*orders-1),
		fmt.Sprintf("INSERT INTO shipments SELECT n, 'DHL', 'TRK-' || n FROM generate_series(1, %d) n", orders),
		"CREATE INDEX ON orders (customer_id)",
	)
	return s
}

// emptyShop is a new deployment with a pipeline between two new databases, and neither tables nor entities.
func emptyShop(t *session, from, to *postgrestest.Cluster) *shop {
	source, url := rig.PostgresAt(t, from.Database(t)), to.Database(t)
	target := &rig.JSONBTarget{URL: url, DB: postgrestest.Open(t, url)}
	s := &shop{t: t, target: target.DB}
	var fromErr, toErr error
	s.sourcePID, fromErr = from.PID()
	s.targetPID, toErr = to.PID()
	rig.Must(t, errors.Join(fromErr, toErr))
	s.Pipeline = deploy(t).Pipeline(source, target)
	s.Limits["pollInterval"] = "500ms" // the default, which the rig shortens
	return s
}

func deploy(t *session) *rig.Deployment { return rig.Deploy(t, rig.Options{AckWait: rig.Calm}) }

// rest lets both servers finish what earlier work has left them, so that it is not measured next.
func (s *shop) rest() {
	s.Source.Exec("VACUUM ANALYZE", "CHECKPOINT")
	s.onTarget("VACUUM ANALYZE", "CHECKPOINT")
}

func (s *shop) onTarget(statements ...string) {
	for _, statement := range statements {
		_, err := s.target.Exec(statement)
		rig.Must(s.t, err)
	}
}

func (s *shop) command(path string) {
	rig.Get[struct{}](s.Deployment, http.MethodPost, "/pipelines/"+s.Name+"/commands/sync/"+path)
}

// await is `rootstream wait` without the start of a process.
func (s *shop) await(query string) {
	if !rig.Get[struct{ Done bool }](s.Deployment, http.MethodPost, "/pipelines/"+s.Name+"/commands/sync/wait?"+query).Done {
		s.t.Fatalf("%s did not catch up", query)
	}
}

// pause puts the pipeline into maintenance. Stopping its entities would not do, since their changes would still be read.
func (s *shop) pause() {
	rig.Get[struct{}](s.Deployment, http.MethodPost, "/pipelines/"+s.Name+"/commands/maintenance/enter")
}

// catchUp ends a pause, and waits.
func (s *shop) catchUp() {
	rig.Get[struct{}](s.Deployment, http.MethodPost, "/pipelines/"+s.Name+"/commands/maintenance/exit")
	s.await("")
}

func (s *shop) awaitNoReader() {
	rig.Until(s.t, "nobody reads the log", func() bool {
		return s.Source.Count("SELECT count(*) FROM pg_replication_slots WHERE active AND database = current_database()") == 0
	})
}

func (s *shop) endOfWAL() (end string) {
	rig.Must(s.t, s.Source.DB.QueryRow("SELECT pg_current_wal_insert_lsn()").Scan(&end))
	return end
}

// copy times the first snapshot, from the command to its last document being
// committed. The sweep that follows it is waited for, and not counted.
func (s *shop) copy() *shop {
	s.Run("apply", "-f", s.File())
	s.rest()
	var started, finished time.Time
	s.first = s.costOf(func() {
		started = time.Now()
		s.command("start?entity=orders")
		for ; finished.IsZero(); time.Sleep(200 * time.Millisecond) {
			status := s.Status(s.entity)
			finished = status.Snapshot.Finished
			if status.State == "FAILED" {
				s.t.Fatalf("the snapshot failed: %+v", status)
			}
		}
	})
	s.await("entity=orders")
	s.first.took, s.peak = finished.Sub(started), peakMiB(s.t, s.Processes[0].PID())
	s.check()
	return s
}

func (b *bench) base() *shop {
	if b.copied == nil {
		b.copied = b.newShop(b.session, b.orders).copy()
	}
	return b.copied
}

func timed(work func()) time.Duration {
	started := time.Now()
	work()
	return time.Since(started)
}

func rate(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }
