package changelog

import (
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestWhichChangesAskForARefresh(t *testing.T) {
	const settings, labels, lookup = 0, 1, 2
	watch, link := []string{"id", "code", "other"}, []model.Column{{Name: "id"}}
	every := query.Changes{Insert: true, Delete: true, Update: []string{"id", "code"}}
	plan := &query.Plan{Root: query.Level{Name: model.RootName}, Tables: []query.Tracked{
		{Watch: watch, Nodes: []query.Node{{Level: model.RootName, Reads: watch[:2], RefreshesAll: every}}},
		{Watch: watch, Nodes: []query.Node{{Level: "lines", Reads: watch[:2], RefreshesAll: every}}},
		{Carry: link, Watch: watch, Nodes: []query.Node{{
			Level: model.RootName, Reads: watch, RefreshesAll: query.Changes{Delete: true, Update: []string{"code"}},
			Route: query.Route{Link: link, Hops: []query.Hop{{In: link, Out: link}}},
		}}},
	}}
	none, one := [][]byte{}, [][]byte{[]byte("1")}
	code, other := []bool{false, true, false}, []bool{false, false, true}
	for name, c := range map[string]struct {
		change source.Change
		asks   refresh
		routes int
	}{
		"a new setting":               {source.Change{Table: settings, Op: source.Insert, After: none}, refreshRoots, 0},
		"a deleted setting":           {source.Change{Table: settings, Op: source.Delete}, refreshRoots, 0},
		"a column that is read":       {source.Change{Table: settings, Op: source.Update, Changed: code}, refreshRoots, 0},
		"a column that is not":        {source.Change{Table: settings, Op: source.Update, Changed: other}, noRefresh, 0},
		"the same as a net change":    {source.Change{Table: settings, Op: source.Update, Changed: other, Net: true}, noRefresh, 0},
		"columns that are not known":  {source.Change{Table: settings, Op: source.Update}, refreshRoots, 0},
		"a table of a child level":    {source.Change{Table: labels, Op: source.Delete}, refreshDocuments, 0},
		"a new row of a lookup":       {source.Change{Table: lookup, Op: source.Insert, After: one}, noRefresh, 1},
		"one that may have had a key": {source.Change{Table: lookup, Op: source.Insert, After: one, Net: true}, refreshRoots, 1},
		"a lookup's part of the key":  {source.Change{Table: lookup, Op: source.Update, After: one, Changed: code}, refreshRoots, 1},
		"a lookup's other column":     {source.Change{Table: lookup, Op: source.Update, After: one, Changed: other}, noRefresh, 1},
	} {
		r, err := newReducer(plan, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.add(&c.change)
		links, counts := r.take()
		if counts.refresh != c.asks || len(links) != c.routes {
			t.Errorf("%s: asks for the refresh %d, with links of %d routes", name, counts.refresh, len(links))
		}
		if counts.dropped > 0 || c.asks != noRefresh && counts.irrelevant > 0 {
			t.Errorf("%s: counted as %+v", name, counts)
		}
	}
}
