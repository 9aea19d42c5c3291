package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
)

func (a *analyzer) plan() *query.Plan {
	root := a.levels[0]
	plan := &query.Plan{Root: root.plan(), Reads: []model.TableName{}, SharedKey: root.sharesSpellings()}
	for _, t := range a.tables {
		plan.Reads = lists.AppendNew(plan.Reads, t.table.Name)
	}
	if anchor := root.anchor(); anchor != nil {
		plan.Rows = anchor.Table.Rows
	}
	if !a.follows() {
		return plan
	}
	plan.Tables = a.trackedTables()
	clock := query.Clock{Routes: lists.Map(a.clockRoutes, func(r lineage.Route) query.Route { return r.Route })}
	for _, l := range a.levels {
		for _, r := range l.clockWatches {
			clock.Watches = append(clock.Watches, r.Route)
		}
	}
	if len(clock.Routes)+len(clock.Watches) > 0 {
		clock.SQL, clock.Column = bind.Now(a.dialect)
		plan.Clock = &clock
	}
	return plan
}

func (l *level) plan() query.Level {
	if l.traced != nil && l.traced.BoundIntervals() {
		l.with, l.sql = l.statement.SQL()
	}
	p := query.Level{Name: l.name, With: l.with, SQL: l.sql, Key: labelsOf(l.key), OrderBy: l.order, Grouped: l.isGrouped()}
	p.QuotedStrings = l.quotedStrings
	if n := l.tree.MaxRecursion; n != "" {
		p.Option = "\nOPTION (MAXRECURSION " + n + ")"
	}
	if l.keyless {
		p.Key = nil
	}
	for i := range l.results {
		p.Columns = append(p.Columns, l.typedAt(i))
		if o := l.statement.Top.Outputs[i]; l.hides(o) {
			p.Hidden = append(p.Hidden, o.Label)
		}
	}
	for i, o := range l.matched {
		match := query.Match{Column: l.typed(o), Given: l.typed(o)}
		if l.parent != nil {
			match.Given = l.parent.typed(l.given[i])
			// SQLite reports no type for a CAST, whose affinity still decides what it equals.
			match.Given.Type.Name = cmp.Or(match.Given.Type.Name, l.given[i].AffinityOfCast())
		}
		p.Match = append(p.Match, match)
	}
	p.Keyed = l.keyed(p.Match)
	if l.parent != nil {
		p.Path = l.path()
		p.Cardinality = cmp.Or(l.definition.Cardinality, model.Many)
		p.EmptyArray = cmp.Or(l.definition.EmptyArray, l.entity.Model.Options.EmptyArray, model.EmptyKeep)
	}
	for _, child := range l.children {
		p.Children = append(p.Children, child.plan())
	}
	return p
}

// hides reports whether an output is no field. A root's key always is one, since a body's key decides who owns its id.
func (l *level) hides(o *bound.Output) bool { return o.Added && l.parent != nil }

// keyed gives the statement with the keys pushed into it, or nil where that is not needed.
func (l *level) keyed(matches []query.Match) *query.Keyed {
	if l.strict {
		return nil
	}
	matched := slices.Clone(l.matched)
	for i, match := range matches {
		// A keyed read compares in the collation of the given column, and a condition inside the statement would not.
		differs := func(t model.Type) bool {
			return t.Collation != match.Given.Type.Collation || !l.dialect.GroupsWithin(t, match.Given.Type)
		}
		if differs(match.Column.Type) || slices.ContainsFunc(matched[i].Types(), differs) {
			matched[i] = nil
		}
	}
	if !l.tracer.Restrict(l.statement, matched, lists.Map(matches, func(m query.Match) model.Column { return m.Given })) {
		return nil
	}
	with, sql := l.statement.SQL()
	keyed := &query.Keyed{SQL: strings.Split(sql, lineage.KeyList)}
	if with != "" {
		keyed.With = strings.Split(with, lineage.KeyList)
	}
	return keyed
}

// unmergeable are the constructs that keep a database from merging a statement into a join around it.
var unmergeable = []query.Construct{
	query.GroupBy, query.Aggregate, query.Distinct, query.WindowFunction, query.SetOperation, query.DerivedTable, query.RowLimit,
	query.CTE, query.Pivot, query.FullJoin,
}

func (l *level) isGrouped() bool {
	return slices.ContainsFunc(unmergeable, func(c query.Construct) bool { return l.statement.Constructs[c] }) ||
		slices.ContainsFunc(l.sources(), func(s *bound.Source) bool { return s.Table != nil && s.Table.View })
}

// typed returns an output's result column. For a plain column it takes the collation and nullability from the catalog,
// since not every database reports them for a result.
func (l *level) typed(o *bound.Output) model.Column {
	return l.typedAt(slices.Index(l.statement.Top.Outputs, o))
}

func (l *level) typedAt(i int) model.Column {
	top := l.statement.Top
	result, o := l.results[i], top.Outputs[i]
	types := o.Types()
	if len(types) > 0 && !slices.ContainsFunc(types, func(t model.Type) bool { return t.Collation != types[0].Collation }) {
		result.Type.Collation = cmp.Or(result.Type.Collation, types[0].Collation)
	}
	switch c := o.Column; {
	case c.Source != nil && c.Source.IsTable() && top.Branches == nil:
		result.Nullable = c.Nullable() || top.HasRollup && result.Nullable
	case slices.Contains(l.matched, o) && !l.strict:
		result.Nullable = result.Nullable && o.Nullable()
	}
	return result
}

// trackedTables is the plan for following the changes. The verdict must be CDC.
func (a *analyzer) trackedTables() []query.Tracked {
	root := a.levels[0]
	membership, lookups := lineage.MembershipOf(root.statement, root.matched), a.lookups()
	var tables []query.Tracked
	for _, use := range a.tables {
		if !use.tracked {
			continue
		}
		tracked := query.Tracked{Name: use.table.Name}
		for _, s := range use.sources {
			if a.isTracked(s) {
				tracked.Nodes = append(tracked.Nodes, a.nodesOf(s, membership, lookups)...)
			}
		}
		carried := a.oldValues(use)
		for _, c := range use.table.Columns {
			if slices.Contains(carried, c.Name) {
				tracked.Carry = append(tracked.Carry, c.Column)
			}
			if slices.ContainsFunc(tracked.Nodes, func(n query.Node) bool { return slices.Contains(n.Reads, c.Name) }) {
				tracked.Watch = append(tracked.Watch, c.Name)
			}
		}
		tables = append(tables, tracked)
	}
	return tables
}

// lookups gathers the lineage.Route.Lookups of all routes.
func (a *analyzer) lookups() map[bound.Column]bool {
	lookups := map[bound.Column]bool{}
	routes := slices.Clone(a.clockRoutes)
	for s := range a.routes {
		routes = append(routes, a.followedRoutes(s)...)
	}
	for _, r := range routes {
		for _, c := range r.Lookups {
			lookups[c] = true
		}
	}
	return lookups
}

// nodesOf gives an occurrence's entries in the plan: one for each route, and one for the changes that refresh every document.
func (a *analyzer) nodesOf(s *bound.Source, membership lineage.Membership, lookups map[bound.Column]bool) (nodes []query.Node) {
	node := query.Node{Level: a.levelOf[s].name, Alias: s.Alias}
	var refreshes query.Changes
	for _, c := range s.ReadColumns() {
		stored := c.Stored()
		node.Reads = append(node.Reads, stored.Name)
		node.Opaque = node.Opaque || stored.Computed
		if lookups[c] || a.refreshesAll(s) {
			refreshes.Delete = true
			refreshes.Update = append(refreshes.Update, stored.Name)
			refreshes.AnyUpdate = refreshes.AnyUpdate || stored.Computed
		}
	}
	for _, r := range a.followedRoutes(s) {
		routed := node
		routed.Route, routed.Removes = r.Route, membership.Removes(s)
		nodes = append(nodes, routed)
	}
	if a.refreshesAll(s) {
		refreshes.Insert, refreshes.Delete = true, true
	}
	if refreshes.Delete {
		node.RefreshesAll = refreshes
		nodes = append(nodes, node)
	}
	return nodes
}
