package changelog

import (
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestWhichChangesHaveNullKeysCountedAgain(t *testing.T) {
	const root, joined, child = 0, 1, 2
	link := []model.Column{{Name: "k", Nullable: true}}
	table := func(direct bool, removes query.Changes) query.Tracked {
		node := query.Node{Reads: []string{"k", "v"}, Removes: removes, Route: query.Route{Link: link, Direct: direct}}
		if !direct {
			node.Route.Hops = []query.Hop{{In: link, Out: link}}
		}
		return query.Tracked{Carry: link, Watch: node.Reads, Nodes: []query.Node{node}}
	}
	deciding := query.Changes{Delete: true, Update: []string{"k"}}
	plan := &query.Plan{Tables: []query.Tracked{table(true, deciding), table(false, deciding), table(true, query.Changes{})}}
	null, one := [][]byte{[]byte("null")}, [][]byte{[]byte("1")}
	key, value := []bool{true, false}, []bool{false, true}
	for name, c := range map[string]struct {
		change source.Change
		counts bool
	}{
		"a new root with a key":         {source.Change{Table: root, Op: source.Insert, After: one}, false},
		"a new root without one":        {source.Change{Table: root, Op: source.Insert, After: null}, true},
		"a root that gets its key":      {source.Change{Table: root, Op: source.Update, Before: null, After: one, Changed: key}, true},
		"another value of such a root":  {source.Change{Table: root, Op: source.Update, Before: null, After: null, Changed: value}, false},
		"a new row of a joined table":   {source.Change{Table: joined, Op: source.Insert, After: one}, true},
		"another value of a joined row": {source.Change{Table: joined, Op: source.Update, After: one, Changed: value}, false},
		"a child without a parent":      {source.Change{Table: child, Op: source.Insert, After: null}, false},
	} {
		r, err := newReducer(plan, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.add(&c.change)
		if _, counts := r.take(); counts.nullKeys != c.counts {
			t.Errorf("%s: counted again is %t", name, counts.nullKeys)
		}
	}
}
