package store

import (
	"fmt"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// routesOf describes a plan's routes for its fingerprint, in an order that does not depend on the plan's. The fingerprint is
// stored, so the description of a route must never change.
func routesOf(plan *query.Plan) []string {
	var routes, searched []string
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			if len(node.Route.Searches) > 0 {
				searched = append(searched, describeSearches(table.Name, &node.Route))
				continue
			}
			route := fmt.Sprintf("%q %q", table.Name, namesOf(node.Route.Link))
			for _, hop := range node.Route.Hops {
				route += fmt.Sprintf(" %q %q %q", hop.Table, namesOf(hop.In), namesOf(hop.Out))
			}
			routes = append(routes, route)
		}
	}
	slices.Sort(routes)
	return append(routes, sortedSet(searched)...)
}

// describeSearches names the columns that a route starts from and the tables that it passes. It leaves out the predicates and every
// order, so that a model can be reworded without a change of lineage.
func describeSearches(table model.TableName, route *query.Route) string {
	var passed []string
	for _, search := range route.Searches {
		passed = append(passed, lists.Map(search.Tables, model.TableName.String)...)
	}
	return fmt.Sprintf("%q %q searches %q", table, sortedSet(namesOf(route.Link)), sortedSet(passed))
}

func namesOf(columns []model.Column) []string {
	return lists.Map(columns, func(column model.Column) string { return column.Name })
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
