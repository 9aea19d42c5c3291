package changelog

import (
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestASearchKeepsLinksWithNullAndWithoutColumns(t *testing.T) {
	link := []model.Column{{Name: "a"}, {Name: "b"}}
	table := func(link []model.Column, route query.Route) query.Tracked {
		route.Link = link
		return query.Tracked{Carry: link, Watch: []string{"a"}, Nodes: []query.Node{{Reads: []string{"a"}, Route: route}}}
	}
	searched, hopped := query.Route{Searches: []query.Search{{To: query.StageRoots}}}, query.Route{Hops: []query.Hop{{}}}
	plan := &query.Plan{Tables: []query.Tracked{table(link, searched), table(link, hopped), table(nil, searched)}}
	before, after := [][]byte{[]byte("1"), []byte("null")}, [][]byte{[]byte("1"), []byte("2")}
	for name, c := range map[string]struct {
		change source.Change
		want   []string
	}{
		"a search":      {source.Change{Table: 0, Op: source.Update, Before: before, After: after}, []string{"[1,2]", "[1,null]"}},
		"a hop":         {source.Change{Table: 1, Op: source.Update, Before: before, After: after}, []string{"[1,2]"}},
		"a bare insert": {source.Change{Table: 2, Op: source.Insert}, []string{"[]"}},
		"a bare delete": {source.Change{Table: 2, Op: source.Delete}, []string{"[]"}},
	} {
		r, err := newReducer(plan, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.add(&c.change)
		if links, _ := r.take(); len(links) != 1 || !slices.Equal(links[0].Keeping, c.want) {
			t.Errorf("%s: the links are %v", name, links)
		}
	}
}
