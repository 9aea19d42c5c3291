package query

import (
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A trail is a Route in terms of nodes.
type trail struct {
	link   []column
	direct bool
	legs   []leg
}

// A leg is a Hop in terms of nodes.
type leg struct {
	in, out []column
	inFirst []bool
}

// trail is the way from a node that reaches the root. It has no link if no
// column that it could start from has a before image.
func (n *node) trail() trail {
	d := n.level.dialect
	key := lists.Map(n.level.levels[0].matched, func(o *output) column { return o.column })
	if n.way == nil {
		t := trail{link: key, direct: true}
		if slices.ContainsFunc(key, func(c column) bool { return !d.interchangeable(c.stored().Type, c.stored().Type) }) {
			t.legs = []leg{{in: key, out: key, inFirst: slices.Repeat([]bool{true}, len(key))}}
		}
		return t
	}
	var ways [][]pair
	for at := n; at.way != nil; at = at.way.to {
		ways = append(ways, at.way.pairs)
	}
	if ways[0] = n.way.followable(); len(ways[0]) == 0 {
		return trail{}
	}
	// From the root down, wanted are the columns that the rest of the way starts from.
	var t trail
	wanted := key
	for _, pairs := range slices.Backward(ways) {
		if before, ok := d.passThrough(pairs, wanted); ok {
			wanted = before
			continue
		}
		t.legs = append(t.legs, leg{in: targets(pairs), out: wanted, inFirst: lists.Map(pairs, func(p pair) bool { return p.toFirst })})
		wanted = origins(pairs)
	}
	slices.Reverse(t.legs)
	t.link, t.direct = wanted, t.legs == nil
	return t
}

// passThrough gives the columns before a hop that already hold what is wanted
// of its table, if all do. The hop is then left out: that can only add roots.
func (d Dialect) passThrough(pairs []pair, wanted []column) ([]column, bool) {
	before := make([]column, len(wanted))
	for i, c := range wanted {
		j := slices.IndexFunc(pairs, func(p pair) bool { return p.to == c && d.interchangeable(p.from.stored().Type, c.stored().Type) })
		if j < 0 {
			return nil, false
		}
		before[i] = pairs[j].from
	}
	return before, true
}

func storedColumns(columns []column) []model.Column {
	return lists.Map(columns, func(c column) model.Column { return c.stored().Column })
}

func (t trail) route() Route {
	route := Route{Link: storedColumns(t.link), Direct: t.direct}
	for _, leg := range t.legs {
		route.Hops = append(route.Hops, Hop{
			Table: leg.in[0].node.table.Name, In: storedColumns(leg.in), Out: storedColumns(leg.out), InFirst: leg.inFirst,
		})
	}
	return route
}

// trackedTables is the plan for following the changes. The verdict must be CDC.
func (a *analyzer) trackedTables() []Tracked {
	deciding := a.levels[0].deciding()
	var tables []Tracked
	for _, use := range a.tables {
		if !use.tracked {
			continue
		}
		tracked := Tracked{Name: use.table.Name}
		carried, watched := map[string]bool{}, map[string]bool{}
		for _, n := range use.nodes {
			entry := Node{Level: n.level.name, Alias: n.alias, Route: n.trail().route(), Removes: n.removes(deciding)}
			for _, c := range n.readColumns() {
				entry.Reads = append(entry.Reads, c.name())
				entry.Opaque = entry.Opaque || c.stored().Computed
				watched[c.name()] = true
			}
			for _, c := range entry.Route.Link {
				carried[c.Name] = true
			}
			tracked.Nodes = append(tracked.Nodes, entry)
		}
		for _, c := range use.table.Columns {
			if carried[c.Name] {
				tracked.Carry = append(tracked.Carry, c.Column)
			}
			if watched[c.Name] {
				tracked.Watch = append(tracked.Watch, c.Name)
			}
		}
		tables = append(tables, tracked)
	}
	return tables
}

// readColumns come in the table's order.
func (n *node) readColumns() []column {
	return lists.Map(slices.Sorted(maps.Keys(n.read)), func(i int) column { return column{n, i} })
}
