package changelog

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A reducer reduces a window's changes to the distinct links of each route. It discards all other values of a row.
type reducer struct {
	tables [][]node
	// refreshers has an entry for each of the tables.
	refreshers [][]refresher
	routes     []*route
	counts     counts
	values     [][]byte
	// removing is set once a link of the window may have removed a root.
	removing bool
}

type counts struct {
	changes, irrelevant, dropped int
	// nullKeys is set when a change may have added or removed a root row with NULL in its key.
	nullKeys bool
	// refresh is the most that any of the changes asks for.
	refresh refresh
}

// A route is shared by the nodes that lead to the root in the same way.
type route struct {
	json string
	// links maps each link to whether its change may have removed a root.
	links map[model.Key]bool
	// inserted collects the root keys of new rows, for messages.Links.Inserted.
	inserted []string
	// deleted holds the root keys whose own row the window has deleted, and not put back.
	deleted map[model.Key]struct{}
}

// A node is a query.Node with its columns turned into indexes.
type node struct {
	*query.Node
	route *route
	// link holds indexes into the table's Carry. reads and decides hold indexes into its Watch: reads for the columns that the
	// node reads, and decides for the columns whose update may remove a root.
	link, reads, decides []int
	// netRemoves says whether a net change (see source.Change.Net) that leaves the row in place may have removed a root.
	netRemoves bool
	// isRoot is set when deleting a row of this node always removes the root that the row's link names.
	isRoot bool
}

func newReducer(plan *query.Plan, shapes []drift.Table) (*reducer, error) {
	r := &reducer{tables: make([][]node, len(plan.Tables))}
	for t := range plan.Tables {
		table := &plan.Tables[t]
		r.refreshers = append(r.refreshers, refreshersOf(plan, table))
		for i := range table.Nodes {
			if !table.Nodes[i].Route.Exists() {
				continue
			}
			n := newNode(table, &table.Nodes[i], shapes)
			text, err := json.Marshal(n.Route)
			if err != nil {
				return nil, err
			}
			n.route = r.routeOf(string(text))
			r.tables[t] = append(r.tables[t], n)
		}
	}
	return r, nil
}

// routeOf returns the route with the given JSON, and adds it first if it is new.
func (r *reducer) routeOf(text string) *route {
	if at := slices.IndexFunc(r.routes, func(known *route) bool { return known.json == text }); at >= 0 {
		return r.routes[at]
	}
	added := &route{json: text}
	added.reset()
	r.routes = append(r.routes, added)
	return added
}

func (r *route) reset() {
	r.links = map[model.Key]bool{}
	r.inserted = nil
	r.deleted = map[model.Key]struct{}{}
}

func newNode(table *query.Tracked, planned *query.Node, shapes []drift.Table) node {
	n := node{Node: planned}
	for _, column := range n.Route.Link {
		n.link = append(n.link, slices.IndexFunc(table.Carry, func(c model.Column) bool { return c.Name == column.Name }))
	}
	for w, name := range table.Watch {
		if slices.Contains(n.Reads, name) {
			n.reads = append(n.reads, w)
		}
		if slices.Contains(n.Removes.Update, name) {
			n.decides = append(n.decides, w)
		}
	}
	// A net change that leaves the row in place cannot alter the Carry columns, except for the spelling of text.
	mayChange := func(name string) bool {
		return !slices.ContainsFunc(table.Carry, func(c model.Column) bool { return c.Name == name && c.Type.Family != model.Text })
	}
	n.netRemoves = n.Removes.Insert || n.Removes.AnyUpdate || slices.ContainsFunc(n.Removes.Update, mayChange)
	onlyDeleteRemoves := n.Removes.Delete && !n.Removes.Insert
	n.isRoot = n.Route.Direct && onlyDeleteRemoves && linksByPrimaryKey(n.Route, table.Name, shapes)
	return n
}

// linksByPrimaryKey reports whether the route's link includes the table's whole primary key, so that no two rows have the same
// link.
func linksByPrimaryKey(route query.Route, table model.TableName, shapes []drift.Table) bool {
	at := slices.IndexFunc(shapes, func(shape drift.Table) bool { return shape.Name == table })
	if at < 0 || len(shapes[at].PrimaryKey) == 0 {
		return false
	}
	for _, name := range shapes[at].PrimaryKey {
		if !slices.ContainsFunc(route.Link, func(c model.Column) bool { return c.Name == name }) {
			return false
		}
	}
	return true
}

func (r *reducer) add(change *source.Change) {
	relevant, linked := false, false
	for i := range r.tables[change.Table] {
		n := &r.tables[change.Table][i]
		if change.Op == source.Update && !n.Opaque && !changed(change, n.reads) {
			continue
		}
		relevant = true
		removing := n.removes(change)
		// A row that moves leaves one document and joins another, so both images count.
		for side, image := range [][][]byte{change.Before, change.After} {
			// A link of no columns needs no image, and a table that carries no column may have none.
			if image == nil && (len(n.link) > 0 || side == 0) {
				continue
			}
			r.values = r.values[:0]
			for _, column := range n.link {
				r.values = append(r.values, image[column])
			}
			link, ok := n.linkOf(r.values)
			// A direct link is the root's key, so a NULL in that key shows here. An indirect link may lead to a root key with a
			// NULL.
			if (!ok || !n.Route.Direct) && n.addsOrRemoves(change) {
				r.counts.nullKeys = true
			}
			if ok {
				linked = true
				n.route.links[link] = removing || n.route.links[link]
				r.removing = r.removing || removing
				if n.isRoot && removing && side == 0 {
					n.route.deleted[link] = struct{}{}
				} else if n.isRoot && side == 1 {
					delete(n.route.deleted, link) // the row is there after the change
				}
				if change.Net && change.Op == source.Insert && n.Route.Direct && len(n.Route.Hops)+len(n.Route.Searches) > 0 {
					n.route.inserted = append(n.route.inserted, string(link))
				}
			}
		}
	}
	asked := refreshFor(r.refreshers[change.Table], change)
	r.counts.refresh = max(r.counts.refresh, asked)
	r.counts.changes++
	switch {
	case asked != noRefresh:
	case !relevant:
		r.counts.irrelevant++
	case !linked:
		r.counts.dropped++
	}
}

// linkOf makes a link of a row's values. It reports false if the link can lead to no root. NULL equals nothing, but the predicates
// of a search may well accept it.
func (n *node) linkOf(values [][]byte) (model.Key, bool) {
	if len(n.Route.Searches) > 0 && !n.Route.Direct {
		return model.NewLink(values...), true
	}
	return model.NewKey(values...)
}

func (n *node) removes(change *source.Change) bool {
	switch {
	case change.Op == source.Delete:
		return n.Removes.Delete
	case change.Net:
		return n.netRemoves
	case change.Op == source.Insert:
		return n.Removes.Insert
	}
	return n.Removes.AnyUpdate || changed(change, n.decides)
}

// addsOrRemoves reports whether a change may have altered which roots there are.
func (n *node) addsOrRemoves(change *source.Change) bool {
	if change.Op == source.Update && !change.Net {
		return n.removes(change)
	}
	// If deleting a row can remove a root, inserting a row can add one. Likewise, if an insert can remove a root, a delete can
	// add one.
	return n.Removes.Insert || n.Removes.Delete
}

// changed reports whether an update may have changed one of the watched columns.
func changed(change *source.Change, columns []int) bool {
	return slices.ContainsFunc(columns, func(w int) bool { return change.Changed == nil || change.Changed[w] })
}

// take returns the links and counts collected so far, and resets the reducer for the next window.
func (r *reducer) take() ([]messages.Links, counts) {
	var window []messages.Links
	for _, route := range r.routes {
		if len(route.links) == 0 {
			continue
		}
		links := messages.Links{Route: route.json, Inserted: route.inserted}
		// The order does not affect the result, but sorted keys are cheaper to read and compress better.
		for _, link := range slices.Sorted(maps.Keys(route.links)) {
			if route.links[link] {
				links.Removing = append(links.Removing, string(link))
				if _, deleted := route.deleted[link]; deleted {
					links.Deleted = append(links.Deleted, string(link))
				}
			} else {
				links.Keeping = append(links.Keeping, string(link))
			}
		}
		window = append(window, links)
		route.reset()
	}
	counted := r.counts
	r.counts = counts{}
	r.removing = false
	return window, counted
}
