package stack_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rootstream/rootstream/integration/opensearchtest"
	"github.com/rootstream/rootstream/integration/rig"
)

// example tells the oracle what the documents of deploy/shop/pipeline.yaml are.
func example() []*rig.Entity {
	id := []string{"OrderId"}
	return []*rig.Entity{
		{Name: "orders", Prefix: "ORDER", Root: rig.Level{
			Key: id, Query: "SELECT o.OrderId, o.Status, c.Name AS Customer FROM Orders o JOIN Customers c ON c.CustomerId = o.CustomerId",
			Children: []rig.Level{
				{
					Name:  "lines",
					Key:   []string{"OrderId", "LineNumber"},
					Link:  id,
					Query: "SELECT OrderId, LineNumber, Product, Quantity, UnitPrice FROM OrderLines",
				},
				{Name: "shipment", One: true, Key: id, Link: id, Query: "SELECT OrderId, Carrier FROM Shipments"},
			},
		}},
		{
			Name:   "customers",
			Prefix: "CUSTOMER",
			Root:   rig.Level{Key: []string{"CustomerId"}, Query: "SELECT CustomerId, Name, Email FROM Customers"},
		},
	}
}

func (s *stack) converge(oracle *rig.Pipeline) {
	s.t.Helper()
	s.client("wait", "shop", "--timeout", rig.Patience.String())
	for _, entity := range oracle.Entities {
		if difference := oracle.Difference(entity); difference != "" {
			s.t.Fatal(difference)
		}
	}
}

func changeTheShop(source *rig.Source) {
	source.Exec(
		"UPDATE dbo.Customers SET Name = 'Anna Rossi' WHERE CustomerId = 2",
		"UPDATE dbo.OrderLines SET Quantity = Quantity + 1 WHERE OrderId % 7 = 0",
		"DELETE FROM dbo.Orders WHERE OrderId > 5490",
	)
}

func TestTheStackConvergesWithThreeAssemblersAndWriters(t *testing.T) {
	s := &stack{Project: project(t, oneNode), t: t}
	nats := s.upNATS("nats")[0]
	oracle := rig.Oracle(t, s.upSQLServer(), s.upCouchbase(), example()...)
	var last *rig.Process
	for _, name := range append([]string{"assembler", "assembler", "writer", "writer"}, services...) {
		last = s.up(name)
	}
	if out := s.once("shop-init"); strings.Contains(out, "warning") {
		t.Errorf("the example draws a warning:\n%s", out)
	}
	s.converge(oracle)
	if orders := len(oracle.Read(oracle.Entities[0])); orders != 500 {
		t.Fatalf("the shop has %d orders", orders)
	}
	changeTheShop(oracle.Source)
	s.converge(oracle)
	if out := s.once("shop-init"); !strings.Contains(out, "Nothing changed.") {
		t.Errorf("a second up says:\n%s", out)
	}

	usage, err := nats.Jsz(nil)
	rig.Must(t, err)
	const shared, each = 96 << 20, 160 << 20
	if usage.ReservedStore != shared+2*each || usage.Config.MaxStore < shared+400*each {
		t.Errorf("two entities reserve %d MiB of %d MiB, which is not what docs/deploying.md says",
			usage.ReservedStore>>20, usage.Config.MaxStore>>20)
	}

	t.Run("the profile postgres", func(t *testing.T) {
		s := &stack{s.Project, t, s.hosts}
		target := rig.Postgres(t)
		s.resolve(s.variable("postgres-init", "POSTGRES_URL"), target.URL)
		s.once("postgres-init")
		s.client("wait", "reporting", "--timeout", rig.Patience.String())
		got := target.Count("SELECT sum(jsonb_array_length(doc->'lines')) FROM orders")
		want := oracle.Source.Count("SELECT COUNT(*) FROM dbo.OrderLines")
		if got != want {
			t.Errorf("PostgreSQL has %d lines of %d", got, want)
		}
	})

	t.Run("the profile mongodb", func(t *testing.T) {
		s := &stack{s.Project, t, s.hosts}
		target := rig.MongoDB(t).(*rig.MongoTarget)
		s.resolve(s.variable("mongodb-init", "MONGODB_URL"), target.URL)
		s.once("mongodb-init")
		s.client("wait", "storefront", "--timeout", rig.Patience.String())
		got, want := len(target.Read(nil, &rig.Entity{Name: "orders"})), oracle.Source.Count("SELECT COUNT(*) FROM dbo.Orders")
		if got != want {
			t.Errorf("MongoDB has %d orders of %d", got, want)
		}
	})

	t.Run("the profile opensearch", func(t *testing.T) {
		s := &stack{s.Project, t, s.hosts}
		target := rig.OpenSearchOn(t, opensearchtest.Private(t, opensearchtest.Options{}))
		target.Prefix = "" // The profile's file names the index.
		s.resolve(s.variable("opensearch-init", "OPENSEARCH_URL"), target.URL)
		s.once("opensearch-init")
		s.client("wait", "search", "--timeout", rig.Patience.String())
		got, want := len(target.Read(nil, &rig.Entity{Name: "orders"})), oracle.Source.Count("SELECT COUNT(*) FROM dbo.Orders")
		if got != want {
			t.Errorf("OpenSearch has %d orders of %d", got, want)
		}
	})

	nats.Shutdown()
	rig.Until(t, "the health check fails without NATS", func() bool { return s.healthCheck("writer", last.URL).Run() != nil })
}

func TestThreeNodesKeepThreeCopies(t *testing.T) {
	s := &stack{Project: project(t, threeNodes), t: t}
	nodes := s.upNATS("nats", "nats-2", "nats-3")
	for _, name := range services {
		if servers := s.mapped(s.variable(name, "ROOTSTREAM_NATS")); strings.Count(servers, "127.0.0.1") != 3 {
			t.Errorf("%s knows only %s", name, servers)
		}
	}
	s.up("control")
	for _, node := range nodes {
		rig.Until(t, node.Name()+" holds the configuration", func() bool {
			return node.JetStreamIsStreamAssigned(server.DEFAULT_GLOBAL_ACCOUNT, "KV_rootstream_config")
		})
	}
	nodes[0].Shutdown()
	rig.Until(t, "control answers without the first node", func() bool {
		return s.exec("control", "", "status", "--url", s.mapped("http://control:1717")).Run() == nil
	})
}
