package integration_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// PostgreSQL reads f.name as name(f), and ts_stat runs the statement that it is given.
func TestAFunctionCannotPassForAColumn(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t).LoadShop(1)
	entity := &rig.Entity{Name: "words", Prefix: "W", Settings: rig.Settings{"snapshotOnly": true}, Root: rig.Level{
		Key:   []string{"order_id"},
		Query: "SELECT o.order_id, CAST(f.ts_stat AS text) AS x FROM orders o CROSS JOIN lower('select to_tsvector(name) from customers') f",
	}}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), entity)
	if plan := p.Try("plan", "-f", p.File(), "--json"); plan.Status != 1 || !strings.Contains(plan.Out, "NON_DETERMINISTIC_QUERY") {
		t.Errorf("%+v", plan)
	}
	entity.Root.Query = "SELECT o.order_id, f.f AS x FROM orders o CROSS JOIN lower('A') f"
	p.Run("plan", "-f", p.File())
}
