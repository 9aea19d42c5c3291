package lineage

import (
	"reflect"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
)

// A Route is one route of a table's occurrence or of the clock.
type Route struct {
	query.Route
	// Blind lists the columns of the link whose old values the log does not give.
	Blind []bound.Column
	// Lookups are the columns, of other rows than the changed one, that parts of the root key are taken from or found by.
	Lookups []bound.Column
	// Scans are the searches on the route that no index serves. ReadScan is the one that reading the table's rows makes.
	Scans    []*solver.Scan
	ReadScan *solver.Scan
	// Path describes the route for people.
	Path []query.Step
}

// maxChains bounds the routes of one occurrence.
const maxChains = 256

// chains lists the forks of a way. It reports false if one of them leads nowhere.
func chains(w *solver.Way) (all []solver.Chain, ok bool) {
	if w == nil {
		return nil, false
	}
	for _, s := range w.Steps {
		if s.To == nil || s.To.Repeats {
			all = append(all, solver.Chain{s})
			continue
		}
		rest, ok := chains(s.To.Way)
		if !ok || len(all)+len(rest) > maxChains {
			return nil, false
		}
		for _, tail := range rest {
			all = append(all, append(solver.Chain{s}, tail...))
		}
	}
	return all, true
}

// routes builds the routes of some ways, which all start from the source, or from the clock if that is nil.
func (t *Tracer) routes(source *bound.Source, ways []*solver.Way) (routes []Route, ok bool) {
	for _, w := range ways {
		forks, ok := chains(w)
		if !ok {
			return nil, false
		}
		for _, c := range forks {
			own, ok := t.routesOf(source, c)
			if !ok {
				return nil, false
			}
			for _, r := range own {
				if !slices.ContainsFunc(routes, func(known Route) bool { return reflect.DeepEqual(known.Route, r.Route) }) {
					routes = append(routes, r)
				}
			}
		}
	}
	return routes, len(ways) > 0
}

func (t *Tracer) routesOf(source *bound.Source, c solver.Chain) ([]Route, bool) {
	path, first := t.describe(c), c[0]
	if s := solver.Followable(first); s != nil {
		c = append(solver.Chain{s}, c[1:]...)
	}
	if source != nil && t.isPlain(c) {
		r := t.plainRoute(c)
		r.Path, r.ReadScan = path, t.ReadScan(first)
		return []Route{r}, true
	}
	r, ok := t.searchRoute(source, c)
	r.Path, r.ReadScan = path, t.ReadScan(first)
	routes := []Route{r}
	if respelled := t.respelled(source, c); ok && respelled != nil {
		other, _ := t.searchRoute(source, respelled)
		other.Path = path
		routes = append(routes, other)
	}
	return routes, ok
}

// respelled gives the chain from a row that holds the root key to the rows that hold it now, which may spell it differently.
// It is nil unless the key has such columns.
func (t *Tracer) respelled(source *bound.Source, c solver.Chain) solver.Chain {
	if source == nil || len(c) != 1 || c.End() != nil {
		return nil
	}
	same := &solver.Step{To: &solver.Place{Source: source}}
	hasSpellings := false
	for _, v := range c[0].Values {
		if solver.IsNear(v.Term) {
			stored := v.Term.Column.Stored().Type
			same.Conditions = append(same.Conditions, bound.Equal(solver.Far(bound.Leaf(v.Term.Column)), bound.Leaf(v.Term.Column)))
			hasSpellings = hasSpellings || !t.Dialect.GroupsExactly(stored)
		}
	}
	if !hasSpellings {
		return nil
	}
	return solver.Chain{same, c[0]}
}

// isPlain reports whether a chain is equalities of columns that end at the columns of the root key.
func (t *Tracer) isPlain(c solver.Chain) bool {
	last := c[len(c)-1]
	if last.To != nil || len(last.Values) != len(t.key) {
		return false
	}
	for i, v := range last.Values {
		if !solver.IsNear(v.Term) || v.Term.Unconverted || t.needsCast(v.Term, i) {
			return false
		}
	}
	return !slices.ContainsFunc(c[:len(c)-1], func(s *solver.Step) bool {
		return s.Values != nil || len(s.Conditions) == 0 || len(t.Pairs(s)) < len(s.Conditions)
	})
}

// needsCast reports whether a value may have another type than the column of the root key that it is for.
func (t *Tracer) needsCast(term *bound.Term, slot int) bool {
	switch {
	case t.Dialect == query.SQLite:
		return false
	case solver.IsNear(term):
		return term.Converted && term.Column.Stored().Type.Name != t.key[slot].Type.Name
	}
	return true
}

func (t *Tracer) plainRoute(c solver.Chain) Route {
	var r Route
	key := lists.Map(c[len(c)-1].Values, func(v solver.Value) bound.Column { return v.Term.Column })
	hasSpellings := func(c bound.Column) bool { return !t.Dialect.Interchangeable(c.Stored().Type, c.Stored().Type) }
	if len(c) == 1 && slices.ContainsFunc(key, hasSpellings) {
		same := &solver.Step{}
		for _, column := range key {
			same.Conditions = append(same.Conditions, bound.Equal(solver.Far(bound.Leaf(column)), bound.Leaf(column)))
		}
		inFirst := slices.Repeat([]bool{true}, len(key))
		r.Hops = []query.Hop{{Table: key[0].Source.Table.Name, In: stored(key), Out: stored(key), InFirst: inFirst}}
		r.noteScan(t.ScanOfStep(same, solver.IsFar))
	}
	// The steps are visited from the root down. wanted holds the columns that the part of the route built so far starts from.
	wanted, hops := key, 0
	for _, s := range slices.Backward(c[:len(c)-1]) {
		pairs := t.Pairs(s)
		if before, ok := t.passThrough(pairs, wanted); ok {
			wanted = before
			continue
		}
		r.Hops = append(r.Hops, query.Hop{
			Table: s.To.Source.Table.Name, Out: stored(wanted),
			In:      stored(lists.Map(pairs, func(p solver.Pair) bound.Column { return p.Far })),
			InFirst: lists.Map(pairs, func(p solver.Pair) bool { return p.FarFirst }),
		})
		r.noteScan(t.ScanOfStep(s, solver.IsFar))
		wanted, hops = lists.Map(pairs, func(p solver.Pair) bound.Column { return p.Near }), hops+1
	}
	slices.Reverse(r.Hops)
	slices.Reverse(r.Scans)
	r.Direct = hops == 0
	r.setLink(wanted)
	return r
}

func (r *Route) setLink(columns []bound.Column) {
	r.Link = stored(columns)
	r.Blind = slices.DeleteFunc(slices.Clone(columns), func(c bound.Column) bool { return !solver.LacksBeforeImage(c) })
}

func (r *Route) noteScan(scan *solver.Scan) {
	if scan != nil {
		r.Scans = append(r.Scans, scan)
	}
}

// passThrough checks whether a hop can be skipped, because each wanted column of its table equals a column of the table
// before it. If so, it returns those earlier columns. Skipping a hop can only add roots, never lose one.
func (t *Tracer) passThrough(pairs []solver.Pair, wanted []bound.Column) ([]bound.Column, bool) {
	before := make([]bound.Column, len(wanted))
	for i, c := range wanted {
		j := slices.IndexFunc(pairs, func(p solver.Pair) bool {
			return p.Far == c && t.Dialect.Interchangeable(p.Near.Stored().Type, c.Stored().Type)
		})
		if j < 0 {
			return nil, false
		}
		before[i] = pairs[j].Near
	}
	return before, true
}

func stored(columns []bound.Column) []model.Column {
	return lists.Map(columns, func(c bound.Column) model.Column { return c.Stored().Column })
}

// describe gives a chain's steps as a report shows them.
func (t *Tracer) describe(c solver.Chain) []query.Step {
	path := []query.Step{}
	name := func(c bound.Column) string { return c.Stored().Name }
	for _, s := range c {
		if s.To == nil {
			break
		}
		described := query.Step{Level: t.levelOf[s.To.Source], Alias: s.To.Source.Alias, Via: s.Via, Repeats: s.To.Repeats}
		if pairs := t.Pairs(s); len(pairs) == len(s.Conditions) {
			described.From = lists.Map(pairs, func(p solver.Pair) string { return name(p.Near) })
			described.To = lists.Map(pairs, func(p solver.Pair) string { return name(p.Far) })
		} else {
			described.From = append([]string{}, lists.Map(solver.ColumnsOf(solver.IsNear, s.Conditions...), name)...)
			described.To = append([]string{}, lists.Map(solver.ColumnsOf(solver.IsFar, s.Conditions...), name)...)
			described.Condition = conjunction(s.Conditions, readable)
		}
		path = append(path, described)
	}
	return path
}

// readable spells a leaf of a term for people. The clock's step compares two readings of it.
func readable(leaf *bound.Term) string {
	switch {
	case leaf.Kind != bound.ClockTerm:
		return leaf.Column.String()
	case leaf.Far:
		return "now"
	}
	return "last_tick"
}
