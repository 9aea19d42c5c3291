package rest_test

import (
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rootstream/rootstream/services/internal/supervise"
)

func TestADeletedEntitysMetricsGoAndTheOthersStay(t *testing.T) {
	a, registry := newAPI(t), prometheus.NewRegistry()
	a.env.Metrics = supervise.NewMetrics(registry)
	s := newShop(a.working())
	measured := func() (entities []string) {
		families, err := registry.Gather()
		a.must(err)
		for _, family := range families {
			for _, series := range family.GetMetric() {
				for _, label := range series.GetLabel() {
					if label.GetName() == "entity" {
						entities = append(entities, label.GetValue())
					}
				}
			}
		}
		slices.Sort(entities)
		return slices.Compact(entities)
	}
	s.apply("start=true", s.yaml(ordersEntity, customersEntity))
	s.wait(shopPath)
	equal(a, "the entities with metrics", measured(), []string{"customers", "orders"})
	s.apply("prune=true", s.yaml(ordersEntity))
	a.eventually("only the orders have metrics", func() bool { return slices.Equal(measured(), []string{"orders"}) })
}
