package randomtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/assemble"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A lead is links that take one route. mayRemove says whether the roots that they reach may be deleted.
type lead struct {
	route     *query.Route
	links     []model.Key
	mayRemove bool
	// watches is set if the route leads to no root, and any result refreshes every document.
	watches bool
}

// checkReach demands that the changes, and the clock since a day, reach each root whose document is no longer the same. One that is
// gone has to be reached by a change that may remove it.
func (r *trial) checkReach(before, after map[string]string, changes []change, since int) error {
	missed := map[string]bool{}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for root := range all {
		if before[root] != after[root] && before[root] != contested && after[root] != contested {
			missed[root] = true
			r.tally.changed++
			r.tally.removed += count(after[root] == "")
		}
	}
	if len(missed) == 0 {
		return nil
	}
	reach := func(key string, mayRemove bool) {
		maps.DeleteFunc(missed, func(root string, _ bool) bool { return r.finds(key, root) && (mayRemove || after[root] != "") })
	}
	leads, err := r.leads(changes, since)
	if err != nil {
		return err
	}
	refreshes, sweeps := r.refreshes(changes)
	for _, l := range leads {
		// Only the first transaction takes the routes that are not needed, to see that they run.
		if len(missed) == 0 && r.followed {
			break
		}
		err := (&assemble.Assembler{Source: r.source}).Roots(r.t.Context(), l.route, l.links, func(keys []model.Key) error {
			if l.watches {
				refreshes, sweeps = true, true
				return nil
			}
			for _, key := range keys {
				reach(r.levels[0].normalize(valuesOf(string(key))), l.mayRemove)
			}
			return nil
		})
		if failsOnRows(err) {
			refreshes, sweeps = true, true
		} else if err != nil {
			return fmt.Errorf("a route fails: %w\nlinks %v\n%+v", err, l.links, *l.route)
		}
	}
	r.followed = true
	if refreshes {
		r.tally.refreshed += len(missed)
		for root := range missed {
			reach(root, sweeps)
		}
	}
	for root := range missed {
		return fmt.Errorf("root %s is missed\nbefore: %s\nafter: %s\nday %d to %d, changes %v",
			root, before[root], after[root], since, r.day, changes)
	}
	return nil
}

// finds reports whether a key leads to a root. Another spelling does if the column ignores case, and the plan has the services look
// out for that.
func (r *trial) finds(key, root string) bool {
	values, wanted := strings.Split(key, ","), strings.Split(root, ",")
	for i, c := range r.plan.KeyColumns() {
		folds := r.plan.SharedKey && (strings.EqualFold(c.Type.Collation, "nocase") || strings.HasSuffix(c.Type.Name, "citext"))
		if values[i] != wanted[i] && (!folds || !strings.EqualFold(values[i], wanted[i])) {
			return false
		}
	}
	return true
}

// failsOnRows reports whether a search has met a row that the statement keeps from it: one with a number that the key's type cannot
// hold, or with a text that it compares in two collations. Every document is then refreshed.
func failsOnRows(err error) bool {
	has := func(code string) bool { return strings.Contains(err.Error(), code) }
	return errors.Is(err, source.ErrSearchFailed) && (has(numberOutOfRange) || has(indeterminateCollation))
}

func (c change) String() string {
	return fmt.Sprint("\n", c.table.name, " ", c.before, " to ", c.after)
}

// updates reports whether the log would say that one of the columns has changed. It tells only of watched columns.
func (c change) updates(tracked *query.Tracked, columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool {
		return slices.Contains(tracked.Watch, name) && !c.table.computes(name) && c.before[name] != c.after[name]
	})
}

func (c change) isAmong(tracked *query.Tracked, selected query.Changes) bool {
	switch {
	case c.table.name != tracked.Name.Name:
		return false
	case c.before == nil:
		return selected.Insert
	case c.after == nil:
		return selected.Delete
	}
	return selected.AnyUpdate || c.updates(tracked, selected.Update)
}

// refreshes reports whether the changes have every document read again, and whether also those without a root are deleted.
func (r *trial) refreshes(changes []change) (refreshes, sweeps bool) {
	for _, tracked := range r.plan.Tables {
		for _, node := range tracked.Nodes {
			if slices.ContainsFunc(changes, func(c change) bool { return c.isAmong(&tracked, node.RefreshesAll) }) {
				refreshes, sweeps = true, sweeps || node.Level == r.plan.Root.Name
			}
		}
	}
	return refreshes, sweeps
}

func (r *trial) leads(changes []change, since int) (leads []lead, err error) {
	for _, tracked := range r.plan.Tables {
		for _, node := range tracked.Nodes {
			links := map[bool][]model.Key{}
			for _, c := range changes {
				read := query.Changes{Insert: true, Delete: true, Update: node.Reads, AnyUpdate: node.Opaque}
				if !node.Route.Exists() || !c.isAmong(&tracked, read) {
					continue
				}
				own, err := c.links(&tracked, &node.Route)
				if err != nil {
					return nil, err
				}
				mayRemove := c.isAmong(&tracked, node.Removes)
				links[mayRemove] = lists.AppendNew(links[mayRemove], own...)
			}
			for _, mayRemove := range []bool{true, false} {
				if links[mayRemove] != nil {
					leads = append(leads, lead{route: &node.Route, links: links[mayRemove], mayRemove: mayRemove})
				}
			}
		}
	}
	if r.plan.Clock == nil || since == r.day {
		return leads, nil
	}
	var times [][]byte
	for _, day := range []int{since, r.day} {
		time, err := r.source.Clock(r.t.Context(), source.ReadOptions{}, &query.Clock{SQL: r.timeOf(day), Column: r.plan.Clock.Column})
		if err != nil {
			return nil, err
		}
		times = append(times, []byte(time))
	}
	links := []model.Key{model.NewLink(times...)}
	for _, route := range r.plan.Clock.Routes {
		leads = append(leads, lead{route: &route, links: links, mayRemove: true})
	}
	for _, route := range r.plan.Clock.Watches {
		leads = append(leads, lead{route: &route, links: links, watches: true})
	}
	return leads, nil
}

// links gives the route's link from each image of the row.
func (c change) links(tracked *query.Tracked, route *query.Route) (links []model.Key, err error) {
	for _, image := range []image{c.before, c.after} {
		if image == nil {
			continue
		}
		var values [][]byte
		for _, column := range route.Link {
			if !slices.Contains(tracked.Carry, column) || !c.table.logsOldValue(column.Name) {
				return nil, fmt.Errorf("a route starts from %s.%s, which a change does not bring", c.table.name, column.Name)
			}
			values = append(values, []byte(ownSpelling.Replace(image[column.Name])))
		}
		if _, whole := model.NewKey(values...); whole || route.Searches != nil {
			links = append(links, model.NewLink(values...))
		}
	}
	return links, nil
}
