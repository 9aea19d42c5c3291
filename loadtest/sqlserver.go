package main

import (
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// sqlServer times the main route, with two lines to an order. It has no
// baseline, and a stand-in's figure says nothing about the real server.
func sqlServer(b *bench) (figures []figure) {
	b.apart(func(t *session) {
		source, target, orders := rig.SQLServer(t).LoadShop(b.orders), rig.Couchbase(t), rig.Orders()
		p := deploy(t).Pipeline(source, target, orders)
		p.Limits["pollInterval"] = "500ms"
		note := func(scenario string, count int, took time.Duration, unit string) {
			if difference := p.Difference(orders); difference != "" {
				t.Fatal(difference)
			}
			figures = append(figures, figure{
				Scenario: "SQL Server to Couchbase: " + scenario, Value: rate(count, took), Unit: " " + unit + "/s",
				StandIn: source.SQLServer.Server != nil || target.(*rig.CouchbaseTarget).StandIn != nil,
			})
		}
		p.Apply()
		p.Wait()
		copied := p.Status(orders).Snapshot
		note("snapshot", b.orders, copied.Finished.Sub(copied.Started), "documents")

		source.Exec("UPDATE CUSTOMERS SET NAME = NAME + '.'")
		note("one statement that touches every document", b.orders, timed(p.Wait), "documents")

		p.Run("stop", p.Name)
		source.Workload(1, rig.ShopTables()...).Run(b.orders / 10)
		note("catching up", b.orders/10, timed(func() { p.Run("start", p.Name); p.Wait() }), "changes")
	})
	return figures
}
