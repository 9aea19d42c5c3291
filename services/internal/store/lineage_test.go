package store

import (
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func TestLineageCoversTheTablesAndLinksOfSearches(t *testing.T) {
	search := func(joins, table string, link ...string) query.Node {
		var route query.Route
		for _, name := range link {
			route.Link = append(route.Link, model.Column{Name: name})
		}
		route.Searches = []query.Search{{To: query.StageRoots, Link: route.Link, Joins: joins, Tables: []model.TableName{{Name: table}}}}
		return query.Node{Route: route}
	}
	describe := func(nodes ...query.Node) []string {
		return routesOf(&query.Plan{Tables: []query.Tracked{{Name: model.TableName{Name: "t"}, Nodes: nodes}}})
	}
	id := []model.Column{{Name: "id"}}
	hop := query.Node{Route: query.Route{Link: id, Hops: []query.Hop{{Table: model.TableName{Name: "u"}, In: id, Out: id}}}}
	if got, stored := describe(hop), `"t" ["id"] "u" ["id"] ["id"]`; !slices.Equal(got, []string{stored}) {
		t.Errorf("a route of hops is described as %q, and stored fingerprints have %q", got, stored)
	}

	first, second := search("ON a < b", "u", "a", "b"), search("ON c", "v", "c")
	for name, c := range map[string]struct {
		nodes []query.Node
		same  bool
	}{
		"another order":   {[]query.Node{second, hop, first}, true},
		"another wording": {[]query.Node{hop, search("ON b > a", "u", "b", "a"), second}, true},
		"another table":   {[]query.Node{hop, search("ON a < b", "w", "a", "b"), second}, false},
		"another link":    {[]query.Node{hop, search("ON a < b", "u", "a"), second}, false},
	} {
		if same := slices.Equal(describe(c.nodes...), describe(hop, first, second)); same != c.same {
			t.Errorf("%s: the lineage is the same: %t", name, same)
		}
	}
}
