// Package fanout_test runs, on the built binary, the changes of a row that many documents embed.
package fanout_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The first items are of the kind 1, and the next of the kind 2. Each later kind has one item.
const (
	ofFirst  = 400
	ofSecond = 120
	// lone is the first item that has a kind to itself, the kind 3.
	lone = ofFirst + ofSecond + 1
)

// A shop is a pipeline of items, each of which shows the name of its kind.
type shop struct {
	*rig.Pipeline
	t     *testing.T
	items *rig.Entity
	// marks counts the calls of passOrdinaryChange.
	marks int
}

func newShop(t *testing.T, source *rig.Source, options rig.Options, kinds int) *shop {
	t.Helper()
	source.Exec(
		"CREATE TABLE kinds (id int NOT NULL PRIMARY KEY, name varchar(20) NOT NULL, active int NOT NULL)",
		"CREATE TABLE items (id int NOT NULL PRIMARY KEY, kind_id int NOT NULL, price int NOT NULL)",
		"CREATE INDEX items_kind ON items (kind_id)",
	)
	source.Exec(rig.Inserts("kinds", kinds, func(n int) string { return fmt.Sprintf("%d, 'old', 1", n) })...)
	source.Exec(rig.Inserts("items", lone+kinds-3, func(n int) string {
		kind := max(n-lone+3, 2)
		if n <= ofFirst {
			kind = 1
		}
		return fmt.Sprintf("%d, %d, 1", n, kind)
	})...)
	items := &rig.Entity{Name: "items", Prefix: "I", Options: rig.Settings{}, Root: rig.Level{
		Key:   []string{"id"},
		Query: "SELECT i.id, i.price, k.name FROM items i JOIN kinds k ON k.id = i.kind_id WHERE k.active = 1 AND i.price > 0",
	}}
	s := &shop{Pipeline: rig.Deploy(t, options).Pipeline(source, rig.KV(t), items), t: t, items: items}
	s.Limits["maxBatchSize"] = 50
	return s
}

// calm is for the tests that count work, to which a redelivery would add.
var calm = rig.Options{AckWait: rig.Calm}

func (s *shop) run() *shop {
	s.t.Helper()
	s.Apply()
	s.Converge()
	return s
}

// pace sets the rate of passes. At 1 a pass outlasts any test, and 0 is no limit.
func (s *shop) pace(rootsPerSecond int) {
	s.t.Helper()
	s.Limits["snapshotRowsPerSecond"] = rootsPerSecond
	s.Apply()
}

func (s *shop) rename(kind int, name string) {
	s.t.Helper()
	s.Source.Exec(fmt.Sprintf("UPDATE kinds SET name = '%s' WHERE id = %d", name, kind))
}

// named counts the documents that show a name.
func (s *shop) named(name string) (count int) {
	s.t.Helper()
	for _, document := range s.Read(s.items) {
		if rig.Decode[struct{ Name string }](s.t, document.Body).Name == name {
			count++
		}
	}
	return count
}

// beginSlowPass renames the first kind to "first", and returns when a pass that will not end has written a document.
func (s *shop) beginSlowPass() {
	s.t.Helper()
	s.pace(1)
	s.rename(1, "first")
	rig.Until(s.t, "the pass has written a document", func() bool { return s.named("first") > 0 })
}

// passOrdinaryChange renames a kind that has one item, and returns when that is in the target. All earlier changes have been through
// the deriver by then.
func (s *shop) passOrdinaryChange() {
	s.t.Helper()
	s.marks++
	name := fmt.Sprint("mark ", s.marks)
	s.rename(3, name)
	rig.Until(s.t, "the ordinary change has arrived", func() bool { return s.named(name) == 1 })
}

// fanOuts is the number of pending fan-outs that status shows.
func (s *shop) fanOuts() int {
	s.t.Helper()
	type statuses struct{ Entities []struct{ FanOuts int } }
	return rig.Get[statuses](s.Deployment, http.MethodGet, "/pipelines/"+s.Name+"/entities-status").Entities[0].FanOuts
}

func (s *shop) metric(name string) int { return int(s.Processes[0].Metric("rootstream_" + name)) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
