package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// BenchmarkIdleEntities counts what 100 table entities ask of SQL Server while nothing changes.
func BenchmarkIdleEntities(b *testing.B) {
	for name, open := range map[string]func(testing.TB) *rig.Source{rig.TypeCDC: rig.SQLServer, rig.TypeCT: rig.ChangeTracking} {
		b.Run(name, func(b *testing.B) {
			source := open(b)
			server := source.SQLServer.Server
			if server == nil {
				b.Skip("only the stand-in counts requests")
			}
			entities := make([]*rig.Entity, 100)
			for i := range entities {
				table := fmt.Sprint("t", i)
				source.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, v int)")
				entities[i] = &rig.Entity{Name: table, Table: table, Place: "idle", Prefix: table + "_"}
			}
			p := rig.Deploy(b, rig.Options{}).Pipeline(source, rig.KV(b), entities...)
			p.Limits["pollInterval"] = "500ms" // the default
			p.Apply()
			p.Wait()
			before := server.RoundTrips("Rootstream")
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(float64(server.RoundTrips("Rootstream")-before)/b.Elapsed().Seconds(), "requests/s")
		})
	}
}
