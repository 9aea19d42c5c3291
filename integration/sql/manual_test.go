package sql_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

var manualSchema = []string{
	"CREATE TABLE customers (id int PRIMARY KEY, name text)",
	"CREATE TABLE orders (id int PRIMARY KEY, customer_id int, shop_id int, placed_at timestamptz, total numeric)",
	"CREATE TABLE tickets (id int PRIMARY KEY, customer_id int, open boolean)",
	"CREATE TABLE customer_tags (customer_id int, tag text, PRIMARY KEY (customer_id, tag))",
	"CREATE TABLE products (id int PRIMARY KEY, name text, category_id int, price numeric)",
	"CREATE TABLE brands (id int PRIMARY KEY, name text)",
	"CREATE TABLE categories (id int PRIMARY KEY, parent_id int, name text)",
	"CREATE TABLE prices (id int PRIMARY KEY, product_id int, amount numeric, valid_from timestamptz, valid_to timestamptz)",
	"CREATE VIEW customer_list AS SELECT id, name FROM customers",
}

func TestTheManualsExamplesCanBeFollowed(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/models.md")
	rig.Must(t, err)
	examples := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	var entities []*rig.Entity
	for i, example := range examples {
		name := fmt.Sprint("example", i)
		entities = append(entities, &rig.Entity{Name: name, Prefix: name, Root: rig.Level{Query: example[1]}})
	}
	source := rig.Postgres(t)
	source.Exec(manualSchema...)
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), entities...)
	if plan := p.Try("plan", "-f", p.File(), "--json"); plan.Status != 0 || strings.Contains(plan.Out, "SNAPSHOT_ONLY") {
		t.Errorf("%+v", plan)
	}
}
