package lineage

import (
	"reflect"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
)

// A Route is one route of a table's occurrence or of the clock.
type Route struct {
	query.Route
	// Blind lists the columns of the link whose old values the log does not give.
	Blind []bind.Column
	// Lookups are the columns, of other rows than the changed one, that parts of the root key are taken from or found by.
	Lookups []bind.Column
	// Scans are the searches on the route that no index serves. ReadScan is the one that reading the table's rows makes.
	Scans    []*Scan
	ReadScan *Scan
	// Path describes the route for people.
	Path []query.Step
}

// A chain is the steps of a way along one of its forks. It ends with the root key, or at a place that repeats.
type chain []*step

// maxChains bounds the routes of one occurrence.
const maxChains = 256

// chains lists the forks of a way. It reports false if one of them leads nowhere.
func chains(w *way) (all []chain, ok bool) {
	if w == nil {
		return nil, false
	}
	for _, s := range w.steps {
		if s.to == nil || s.to.repeats {
			all = append(all, chain{s})
			continue
		}
		rest, ok := chains(s.to.way)
		if !ok || len(all)+len(rest) > maxChains {
			return nil, false
		}
		for _, tail := range rest {
			all = append(all, append(chain{s}, tail...))
		}
	}
	return all, true
}

// end gives the place that repeats at the chain's end, or nil.
func (c chain) end() *place { return c[len(c)-1].to }

// routes builds the routes of some ways, which all start from the source, or from the clock if that is nil.
func (t *Tracer) routes(source *bind.Source, ways []*way) (routes []Route, ok bool) {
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

func (t *Tracer) routesOf(source *bind.Source, c chain) ([]Route, bool) {
	path, first := t.describe(c), c[0]
	if s := followable(first); s != nil {
		c = append(chain{s}, c[1:]...)
	}
	if source != nil && t.isPlain(c) {
		r := t.plainRoute(c)
		r.Path, r.ReadScan = path, t.readScan(first)
		return []Route{r}, true
	}
	r, ok := t.searchRoute(source, c)
	r.Path, r.ReadScan = path, t.readScan(first)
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
func (t *Tracer) respelled(source *bind.Source, c chain) chain {
	if source == nil || len(c) != 1 || c.end() != nil {
		return nil
	}
	same := &step{to: &place{source: source}}
	hasSpellings := false
	for _, v := range c[0].values {
		if isNear(v.term) {
			stored := v.term.Column.Stored().Type
			same.conditions = append(same.conditions, bind.Equal(far(bind.Leaf(v.term.Column)), bind.Leaf(v.term.Column)))
			hasSpellings = hasSpellings || !t.Dialect.GroupsExactly(stored)
		}
	}
	if !hasSpellings {
		return nil
	}
	return chain{same, c[0]}
}

// isPlain reports whether a chain is equalities of columns that end at the columns of the root key.
func (t *Tracer) isPlain(c chain) bool {
	last := c[len(c)-1]
	if last.to != nil || len(last.values) != len(t.key) {
		return false
	}
	for i, v := range last.values {
		if !isNear(v.term) || t.needsCast(v.term, i) {
			return false
		}
	}
	return !slices.ContainsFunc(c[:len(c)-1], func(s *step) bool {
		return s.values != nil || len(s.conditions) == 0 || len(t.pairs(s)) < len(s.conditions)
	})
}

// needsCast reports whether a value may have another type than the column of the root key that it is for.
func (t *Tracer) needsCast(term *bind.Term, slot int) bool {
	switch {
	case t.Dialect == query.SQLite:
		return false
	case isNear(term):
		return term.Converted && term.Column.Stored().Type.Name != t.key[slot].Type.Name
	}
	return true
}

func (t *Tracer) pairs(s *step) (pairs []pair) {
	for _, c := range s.conditions {
		if p, ok := t.plainPair(c); ok {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func (t *Tracer) plainRoute(c chain) Route {
	var r Route
	key := lists.Map(c[len(c)-1].values, func(v value) bind.Column { return v.term.Column })
	hasSpellings := func(c bind.Column) bool { return !t.Dialect.Interchangeable(c.Stored().Type, c.Stored().Type) }
	if len(c) == 1 && slices.ContainsFunc(key, hasSpellings) {
		same := &step{}
		for _, column := range key {
			same.conditions = append(same.conditions, bind.Equal(far(bind.Leaf(column)), bind.Leaf(column)))
		}
		inFirst := slices.Repeat([]bool{true}, len(key))
		r.Hops = []query.Hop{{Table: key[0].Source.Table.Name, In: stored(key), Out: stored(key), InFirst: inFirst}}
		r.noteScan(t.scanOf(same, isFar))
	}
	// The steps are visited from the root down. wanted holds the columns that the part of the route built so far starts from.
	wanted, hops := key, 0
	for _, s := range slices.Backward(c[:len(c)-1]) {
		pairs := t.pairs(s)
		if before, ok := t.passThrough(pairs, wanted); ok {
			wanted = before
			continue
		}
		r.Hops = append(r.Hops, query.Hop{
			Table: s.to.source.Table.Name, Out: stored(wanted),
			In:      stored(lists.Map(pairs, func(p pair) bind.Column { return p.far })),
			InFirst: lists.Map(pairs, func(p pair) bool { return p.farFirst }),
		})
		r.noteScan(t.scanOf(s, isFar))
		wanted, hops = lists.Map(pairs, func(p pair) bind.Column { return p.near }), hops+1
	}
	slices.Reverse(r.Hops)
	slices.Reverse(r.Scans)
	r.Direct = hops == 0
	r.setLink(wanted)
	return r
}

func (r *Route) setLink(columns []bind.Column) {
	r.Link = stored(columns)
	r.Blind = slices.DeleteFunc(slices.Clone(columns), func(c bind.Column) bool { return !lacksBeforeImage(c) })
}

func (r *Route) noteScan(scan *Scan) {
	if scan != nil {
		r.Scans = append(r.Scans, scan)
	}
}

// passThrough checks whether a hop can be skipped, because each wanted column of its table equals a column of the table
// before it. If so, it returns those earlier columns. Skipping a hop can only add roots, never lose one.
func (t *Tracer) passThrough(pairs []pair, wanted []bind.Column) ([]bind.Column, bool) {
	before := make([]bind.Column, len(wanted))
	for i, c := range wanted {
		j := slices.IndexFunc(pairs, func(p pair) bool {
			return p.far == c && t.Dialect.Interchangeable(p.near.Stored().Type, c.Stored().Type)
		})
		if j < 0 {
			return nil, false
		}
		before[i] = pairs[j].near
	}
	return before, true
}

func stored(columns []bind.Column) []model.Column {
	return lists.Map(columns, func(c bind.Column) model.Column { return c.Stored().Column })
}

// describe gives a chain's steps as a report shows them.
func (t *Tracer) describe(c chain) []query.Step {
	path := []query.Step{}
	name := func(c bind.Column) string { return c.Stored().Name }
	for _, s := range c {
		if s.to == nil {
			break
		}
		described := query.Step{Level: t.levelOf[s.to.source], Alias: s.to.source.Alias, Via: s.via, Repeats: s.to.repeats}
		if pairs := t.pairs(s); len(pairs) == len(s.conditions) {
			described.From = lists.Map(pairs, func(p pair) string { return name(p.near) })
			described.To = lists.Map(pairs, func(p pair) string { return name(p.far) })
		} else {
			described.From = append([]string{}, lists.Map(columnsOf(isNear, s.conditions...), name)...)
			described.To = append([]string{}, lists.Map(columnsOf(isFar, s.conditions...), name)...)
			described.Condition = conjunction(s.conditions, readable)
		}
		path = append(path, described)
	}
	return path
}

// readable spells a leaf of a term for people. The clock's step compares two readings of it.
func readable(leaf *bind.Term) string {
	switch {
	case leaf.Kind != bind.ClockTerm:
		return leaf.Column.String()
	case leaf.Far:
		return "now"
	}
	return "last_tick"
}
