package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rootstream/rootstream/integration/rig"
)

// loopSample is how many changes the plain loop is timed on. Its rate does not depend on how many there are.
const loopSample = 5_000

var tableNames = []string{"customers", "orders", "order_lines", "shipments"}

// Each transaction updates one row: of 20, one a customer, five an order, four a shipment and ten a line.
const backlogSQL = `DO $$
DECLARE id int;
BEGIN
	SET synchronous_commit = off;
	PERFORM setseed(0.5);
	FOR n IN 1..%[1]d LOOP
		id := 1 + floor(random() * %[1]d);
		CASE WHEN n %% 20 = 0 THEN UPDATE customers SET name = 'Customer ' || n WHERE customer_id = 1 + (id - 1) / 10;
			WHEN n %% 20 < 6 THEN UPDATE orders SET order_no = 'SO-' || n WHERE order_id = id;
			WHEN n %% 20 < 10 THEN UPDATE shipments SET tracking_no = 'TRK-' || n WHERE order_id = id;
			ELSE UPDATE order_lines SET qty = qty + 1 WHERE order_id = id AND line_no = 1 + n %% 5;
		END CASE;
		COMMIT;
	END LOOP;
	RESET synchronous_commit;
END $$`

// backlog lets one backlog build up for three readers, and times each in turn as it catches up.
func backlog(b *bench) []figure {
	s := b.base()
	_, to := b.clusters()
	plain := s.subscribe(to, "plain", strings.Join(tableNames, ", "), "copy_data = true", shopTables...)
	defer plain.drop()

	// The table entities have a pipeline of their own, so that they read the log for themselves.
	tables := new(*s)
	tables.Pipeline = s.Deployment.Pipeline(s.Source, s.Target)
	tables.Name, tables.Limits = "flat", s.Limits
	s.onTarget("CREATE SCHEMA flat")
	for _, table := range tableNames {
		tables.Entities = append(tables.Entities, &rig.Entity{
			Name: table, Table: "public." + table, Target: rig.Settings{"table": "flat." + table, "documentColumn": ""},
		})
	}
	tables.Apply()
	tables.await("")
	s.await("")
	plain.pause()
	tables.pause()
	s.pause()
	s.awaitNoReader()

	s.Source.Exec(fmt.Sprintf(backlogSQL, s.orders))
	end := s.endOfWAL()
	s.Source.Exec("CHECKPOINT")
	s.onTarget("VACUUM ANALYZE", "CHECKPOINT")

	nested, flat := s.costOf(s.catchUp), tables.costOf(tables.catchUp)
	native := plain.catchUp(end)

	s.check()
	for _, table := range tableNames {
		s.same(table, "TABLE "+table, "TABLE flat."+table, s.target)
		s.same(table, "TABLE "+table, "TABLE "+table, plain.target)
	}
	tables.command("stop")
	tables.Run("delete", tables.Name, "--yes")
	return []figure{
		ratio("Catching up on small transactions", rate(s.orders, nested.took), s.plainLoop(), 10, "transactions", "a plain loop").
			costing(nested, s.orders),
		ratio("The same into four table entities", rate(s.orders, flat.took), rate(s.orders, native), 0.5, "transactions", "logical replication").
			costing(flat, s.orders),
	}
}

const oneOrder = `
SELECT o.order_id, json_build_object('order_id', o.order_id, 'order_no', o.order_no, 'customer_name', c.name,
	'lines', (SELECT json_agg(l ORDER BY line_no) FROM order_lines l WHERE l.order_id = o.order_id),
	'shipment', (SELECT to_json(s) FROM shipments s WHERE s.order_id = o.order_id))::text
FROM orders o JOIN customers c USING (customer_id) WHERE o.order_id = $1`

// plainLoop gives the rate of a program that reads and upserts one document for
// each change. It is spared reading the log, and a customer's nine other orders.
func (s *shop) plainLoop() float64 {
	ctx := s.t.Context()
	s.onTarget("CREATE TABLE plain (LIKE public.orders INCLUDING ALL)", "INSERT INTO plain TABLE public.orders", "CHECKPOINT")
	defer s.onTarget("DROP TABLE plain")
	source, err := pgx.Connect(ctx, s.Source.URL)
	rig.Must(s.t, err)
	defer source.Close(ctx)
	target, err := pgx.Connect(ctx, s.Target.(*rig.JSONBTarget).URL)
	rig.Must(s.t, err)
	defer target.Close(ctx)

	changes, random := min(loopSample, s.orders), rand.New(rand.NewPCG(1, 1))
	return rate(changes, timed(func() {
		for range changes {
			var id int
			var document string
			rig.Must(s.t, source.QueryRow(ctx, oneOrder, 1+random.IntN(s.orders)).Scan(&id, &document))
			upsert := "INSERT INTO plain (order_id, doc) VALUES ($1, $2) ON CONFLICT (order_id) DO UPDATE SET doc = excluded.doc"
			_, err := target.Exec(ctx, upsert, id, document)
			rig.Must(s.t, err)
		}
	}))
}
