package lineage

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// searchRoute builds a route of searches: one for the chain, and those of the places that repeat behind it.
func (t *Tracer) searchRoute(source *bound.Source, first solver.Chain) (r Route, ok bool) {
	var stages []*solver.Place
	// add appends the search of a chain that starts from a stage. link is nil for the first, which decides its own.
	add := func(from int, c solver.Chain, link []bound.Column) bool {
		end := c.End()
		var out []bound.Column
		to := query.StageRoots
		if end != nil {
			if end.Way == nil || slices.ContainsFunc(c, func(s *solver.Step) bool { return s.Values != nil }) {
				return false
			}
			if !slices.Contains(stages, end) {
				stages = append(stages, end)
			}
			out, to = stageLink(end), slices.Index(stages, end)+1
		}
		legs, needed := t.legs(c, out)
		if from == query.StageLinks {
			link = needed
			r.setLink(link)
		}
		search := t.writeSearch(&r, legs, link, out)
		search.From, search.To = from, to
		if source == nil && from == query.StageLinks {
			_, now := bind.Now(t.Dialect)
			search.Link = []model.Column{now, now}
			r.Link = search.Link
		}
		if from == query.StageLinks && end == nil && solver.IsNullCase(c[0]) {
			r.Searches = t.onlyForNull(c[0], link, search)
			return true
		}
		r.Searches = append(r.Searches, search)
		return true
	}
	ok = add(query.StageLinks, first, nil)
	for i := 0; ok && i < len(stages); i++ {
		var forks []solver.Chain
		forks, ok = chains(stages[i].Way)
		for _, c := range forks {
			ok = ok && add(i+1, c, stageLink(stages[i]))
		}
	}
	return r, ok
}

// stageLink gives the columns that the way of a place starts from.
func stageLink(p *solver.Place) []bound.Column {
	var terms []*bound.Term
	for _, s := range p.Way.Steps {
		terms = append(terms, s.Terms()...)
	}
	if columns := solver.ColumnsOf(solver.IsNear, terms...); columns != nil {
		return columns
	}
	// A search has to have a result.
	return p.Source.ReadColumns()[:1]
}

// A leg is a step with what has been decided about its table.
type leg struct {
	*solver.Step
	// wanted are the columns of the table that the rest of the chain reads.
	wanted []bound.Column
	// skipped is set when the table need not be read, because the columns in equal have the values of the wanted ones.
	skipped bool
	equal   []bound.Column
}

// legs decides which tables of a chain are read. out are the columns wanted at its end. It also gives the columns that the chain
// needs of the row that it starts from.
func (t *Tracer) legs(c solver.Chain, out []bound.Column) (legs []leg, needed []bound.Column) {
	legs, needed = make([]leg, len(c)), out
	for i, s := range slices.Backward(c) {
		l := leg{Step: s, wanted: needed}
		if s.To != nil && len(needed) > 0 {
			l.equal, l.skipped = t.passThrough(t.Pairs(s), needed)
		}
		terms := s.Terms()
		if l.skipped {
			terms = terms[len(s.Conditions):]
		}
		needed = solver.ColumnsOf(solver.IsNear, terms...)
		for _, column := range l.equal {
			if !slices.Contains(needed, column) {
				needed = append(needed, column)
			}
		}
		legs[i] = l
	}
	return legs, needed
}

// A writer writes the terms of a chain, one leg after another.
type writer struct {
	*Tracer
	// near spells the columns of the row that the leg starts from, and alias is that of the leg's table.
	near  map[bound.Column]string
	alias string
	slots map[int]string
	joins []string
	// functions has the alias of each call that has been joined.
	functions map[string]string
}

func (t *Tracer) newWriter(link []bound.Column, spell func(int) string) *writer {
	w := &writer{Tracer: t, near: map[bound.Column]string{}, slots: map[int]string{}, functions: map[string]string{}}
	for i, c := range link {
		w.near[c] = spell(i)
	}
	return w
}

func listed(i int) string { return query.ListAlias + "." + query.ListColumn(i) }

func (w *writer) leaf(term *bound.Term) string {
	switch c := term.Column; {
	case term.Kind == bound.ClockTerm && term.Far:
		return listed(1)
	case term.Kind == bound.ClockTerm:
		return listed(0)
	case term.Kind == bound.Element:
		return c.Source.Function.ColumnOf(c, w.join(c.Source.Function, term.Args[0].SQL(w.leaf)))
	case c.Source == w.Slots:
		return w.slots[c.Index]
	case term.Far && !c.Source.IsTable():
		return listed(c.Index)
	case term.Far:
		return w.far(c)
	}
	return w.near[term.Column]
}

func (w *writer) far(c bound.Column) string { return w.alias + "." + w.Dialect.Quote(c.Stored().Name) }

// join joins a function that gives rows, once for each call, and gives its alias.
func (w *writer) join(f *bound.Function, call string) string {
	identity := f.Join(w.Dialect, call, "")
	if w.functions[identity] == "" {
		w.functions[identity] = "f" + strconv.Itoa(len(w.functions))
		w.joins = append(w.joins, f.Join(w.Dialect, call, w.functions[identity]))
	}
	return w.functions[identity]
}

// joinKnownFunctions joins the functions that a leg's conditions call on the row that it starts from, so that they come first.
func (w *writer) joinKnownFunctions(l leg) {
	for _, c := range l.Conditions {
		c.Visit(func(part *bound.Term, _ bool) {
			if part.Kind == bound.Element && !solver.HasFar(part) {
				w.leaf(part)
			}
		})
	}
}

// begin joins the table of a leg. scanned says that no index serves the join.
func (w *writer) begin(l leg, number int, scanned bool) {
	w.alias = "h" + strconv.Itoa(number)
	// SQLite keeps the order of a CROSS JOIN, which makes it start from the few rows that are known. But a table that has to be
	// scanned would then be scanned once for each of them.
	join := "CROSS JOIN "
	if scanned && w.Dialect == query.SQLite {
		join = "JOIN "
	}
	w.joins = append(w.joins, join+w.Dialect.QuoteTable(l.To.Source.Table.Name)+" AS "+w.alias)
}

// advance makes the leg's table the row that the next leg starts from.
func (w *writer) advance(l leg) {
	next := map[bound.Column]string{}
	for i, c := range l.wanted {
		if l.skipped {
			next[c] = w.near[l.equal[i]]
		} else {
			next[c] = w.far(c)
		}
	}
	w.near = next
}

func conjunction(conditions []*bound.Term, leaf func(*bound.Term) string) string {
	written := make([]string, len(conditions))
	for i, c := range conditions {
		if len(conditions) > 1 {
			c = c.Enclosed()
		}
		written[i] = c.SQL(leaf)
	}
	return strings.Join(written, " AND ")
}

// writeSearch writes the statement of some legs, and notes their scans and lookups in the route.
func (t *Tracer) writeSearch(r *Route, legs []leg, link, out []bound.Column) query.Search {
	w := t.newWriter(link, listed)
	search := query.Search{Link: stored(link), Columns: t.key, Out: make([]string, len(t.key))}
	var conditions []string
	hasPart := false
	for _, l := range legs {
		for _, v := range l.Values {
			w.slots[v.Slot], hasPart = v.Term.Enclosed().SQL(w.leaf), true
			if v.Slot < len(t.key) && l.To == nil {
				search.Out[v.Slot] = t.castKey(w.slots[v.Slot], v)
			}
		}
		if l.To != nil && !l.skipped {
			scan := t.ScanOfStep(l.Step, solver.IsFar)
			w.joinKnownFunctions(l)
			isLookedUp := slices.ContainsFunc(l.Conditions, func(c *bound.Term) bool { return c.Op == syntax.Equal })
			// SQLite would scan the table once for each link, where it can look each row up among the links.
			if t.Dialect == query.SQLite && scan != nil && scan.Hopeless && isLookedUp && w.joins == nil {
				search.ListLast = true
			}
			w.begin(l, len(search.Tables), scan != nil && !search.ListLast)
			search.Tables = append(search.Tables, l.To.Source.Table.Name)
			for _, c := range slices.Concat(l.Conditions, t.AllImplied(l.Step)) {
				conditions = append(conditions, c.Enclosed().SQL(w.leaf))
			}
			r.noteScan(scan)
			if hasPart {
				r.Lookups = slices.Concat(r.Lookups, solver.ColumnsOf(solver.IsFar, l.Conditions...), l.wanted)
			}
		}
		if l.To != nil {
			w.advance(l)
		}
	}
	if out != nil {
		search.Columns, search.Out = stored(out), nil
		for _, c := range out {
			search.Out = append(search.Out, w.near[c])
		}
	}
	for i := range link {
		// A function may take its argument from the list.
		search.ListLast = search.ListLast && !strings.Contains(strings.Join(w.joins, " "), listed(i))
	}
	search.Joins, search.Where = strings.Join(w.joins, "\n"), strings.Join(conditions, " AND ")
	return search
}

func (t *Tracer) castKey(sql string, v solver.Value) string {
	if !t.needsCast(v.Term, v.Slot) {
		return sql
	}
	return "CAST(" + sql + " AS " + t.key[v.Slot].Type.Name + ")"
}

// onlyForNull puts a search before that of a step for which solver.IsNullCase holds. It lets only the links with the NULL
// through. PostgreSQL would otherwise read the whole table to join it to no link.
func (t *Tracer) onlyForNull(s *solver.Step, link []bound.Column, search query.Search) []query.Search {
	const stage = 1
	w := t.newWriter(link, listed)
	gate := query.Search{
		From: query.StageLinks, To: stage, Link: search.Link, Columns: search.Link,
		Where: s.Conditions[0].Args[0].Enclosed().SQL(w.leaf) + " IS NULL",
	}
	for i := range link {
		gate.Out = append(gate.Out, listed(i))
	}
	search.From = stage
	return []query.Search{gate, search}
}
