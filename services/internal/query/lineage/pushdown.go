package lineage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A database computes a grouped, windowed or recursive block as a whole before it joins it to the keys that are asked for. But a
// row with no route to one of those keys has no effect on their rows. So the table that such a block is left by can be kept to
// the rows that the keys lead back to.

// KeyList stands for the list of keys in a restricted statement. No statement can hold this character.
const KeyList = "\x00"

// Restrict edits a statement so that it reads only what its rows for a list of keys depend on. matched has the output that each
// listed column is compared with, or nil for one that is not to be used. It reports whether it made any edit.
func (t *Tracer) Restrict(s *bind.Statement, matched []*bound.Output, listed []model.Column) (edited bool) {
	defer func() { t.Reading = false }()
	found := t.waysToList(s, matched, listed)
	if found == nil {
		return false
	}
	for _, source := range s.Sources {
		forks, ok := allChains(found.Ways[source])
		isWhole := slices.ContainsFunc(forks, func(c solver.Chain) bool { return t.isReadWhole(source, c[0]) })
		needsOtherForm := slices.ContainsFunc(forks, func(c solver.Chain) bool { return t.SearchesArray(c[0]) || t.NamesZone(c[0]) })
		switch {
		case !ok:
		case !isWhole && t.AddImplied(source, forks):
			edited = true
		case isWhole || needsOtherForm:
			edited = source.Restrict(func(spell func(bound.Column) string) string { return t.restriction(forks, spell) }) || edited
		}
	}
	return edited
}

// WholeRecursions lists the tables that begin a recursive query which Restrict cannot keep to the keys. It edits nothing.
func (t *Tracer) WholeRecursions(s *bind.Statement, matched []*bound.Output, listed []model.Column) (tables []*bound.Source) {
	if !s.Constructs[query.RecursiveCTE] {
		return nil
	}
	reader := *t
	found := reader.waysToList(s, matched, listed)
	for _, source := range s.Sources {
		whole := source.Block.Parent
		isStep := slices.ContainsFunc(source.Block.Sources, func(s *bound.Source) bool { return s.Recurs })
		if found == nil || whole == nil || !whole.Recursive || isStep {
			continue
		}
		forks, _ := allChains(found.Ways[source])
		repeats := slices.ContainsFunc(forks, func(c solver.Chain) bool { return c.End() != nil })
		if repeats && reader.restriction(forks, bound.Column.SQL) == "" {
			tables = append(tables, source)
		}
	}
	return tables
}

// waysToList starts Reading, and finds the ways from the statement's tables to a list of keys. It gives nil if no key is to be used.
func (t *Tracer) waysToList(s *bind.Statement, matched []*bound.Output, listed []model.Column) *solver.Findings {
	t.Reading, t.List, t.Listed = true, &bound.Source{}, listed
	list := &solver.Place{Source: t.List, Way: &solver.Way{Steps: []*solver.Step{{}}}}
	toList := &solver.Step{To: list}
	for i, o := range matched {
		if o != nil {
			key := solver.Far(bound.Leaf(bound.Column{Source: list.Source, Index: i}))
			toList.Conditions = append(toList.Conditions, bound.Equal(keyTerm(s, o), key))
		}
	}
	if toList.Conditions == nil {
		return nil
	}
	found := solver.NewFindings()
	t.SolveChanges(solver.Change{Block: s.Top, Exits: []*solver.Way{{Steps: []*solver.Step{toList}}}, Found: found})
	return found
}

func allChains(ways []*solver.Way) (all []solver.Chain, ok bool) {
	for _, w := range ways {
		forks, ok := chains(w)
		if !ok {
			return nil, false
		}
		all = append(all, forks...)
	}
	return all, true
}

// maxRestrictions bounds the alternatives in one restriction.
const maxRestrictions = 8

// restriction writes the condition that a row has one of the chains to the list. It is empty if that cannot be written.
func (t *Tracer) restriction(forks []solver.Chain, spell func(bound.Column) string) string {
	var memberships []membership
	for _, c := range forks {
		m, ok := t.membershipOf(c, spell)
		if !ok {
			return ""
		}
		if !slices.ContainsFunc(memberships, func(known membership) bool { return known.alone(t.Dialect) == m.alone(t.Dialect) }) {
			memberships = append(memberships, m)
		}
	}
	switch {
	case len(memberships) > maxRestrictions:
		return ""
	case len(memberships) == 1 && !memberships[0].orNull:
		return memberships[0].alone(t.Dialect)
	}
	var alternatives []string
	for _, m := range memberships {
		alternatives = append(alternatives, m.alternative(t.Dialect))
	}
	return "(" + strings.Join(alternatives, " OR ") + ")"
}

// A membership says that some values of a row are among those of a query.
type membership struct {
	own, selected []string
	// with begins the query, and from is all that follows its select list.
	with, from string
	// orNull is set when a row whose value is NULL may count too. Without selected, only such a row does.
	orNull bool
	// overlaps is set when own is an array, of which any element counts. cast follows an array of the selected values.
	overlaps bool
	cast     string
	// contains is set as well when own is jsonb. It then has to contain one of the selected values.
	contains bool
}

func (m membership) query(selected ...string) string {
	return "(" + m.with + "SELECT " + strings.Join(selected, ", ") + " " + m.from + ")"
}

func (m membership) alone(d query.Dialect) string {
	if m.selected == nil {
		return m.own[0] + " IS NULL"
	}
	if m.contains {
		return m.own[0] + " @> ANY (ARRAY" + m.query(m.selected[0]) + ")"
	}
	if m.overlaps {
		return m.own[0] + " && ARRAY" + m.query(m.selected[0]) + m.cast
	}
	if d != query.TSQL && len(m.own) > 1 {
		return "(" + strings.Join(m.own, ", ") + ") IN " + m.query(m.selected...)
	}
	var each []string
	for i, own := range m.own {
		each = append(each, own+" IN "+m.query(m.selected[i]))
	}
	return strings.Join(each, " AND ")
}

// alternative writes the membership so that it can use an index beside an OR.
func (m membership) alternative(d query.Dialect) string {
	if m.overlaps || m.selected == nil {
		return m.alone(d)
	}
	sql := m.own[0] + " IN " + m.query(m.selected[0])
	if d == query.Postgres {
		sql = m.own[0] + " = ANY (ARRAY" + m.query(m.selected[0]) + ")"
	}
	if m.orNull {
		sql += " OR " + m.own[0] + " IS NULL"
	}
	return sql
}

func (t *Tracer) membershipOf(c solver.Chain, spell func(bound.Column) string) (m membership, ok bool) {
	if c.End() != nil {
		return t.ancestry(c, spell)
	}
	if solver.IsNullCase(c[0]) {
		own := c[0].Conditions[0].Args[0].Enclosed().SQL(func(leaf *bound.Term) string { return spell(leaf.Column) })
		return membership{own: []string{own}, orNull: true}, true
	}
	c = c[:len(c)-1]
	byArray := len(c) > 0 && t.SearchesArray(c[0])
	for i, s := range c {
		isElement := func(part *bound.Term) bool { return part.Kind == bound.Element }
		if (i > 0 || !byArray) && slices.ContainsFunc(s.Conditions, func(c *bound.Term) bool { return c.Has(isElement) }) {
			return m, false
		}
	}
	legs, needed := t.legs(c, nil)
	w := t.newWriter(needed, func(i int) string { return spell(needed[i]) })
	var conditions []string
	for i, l := range legs {
		if !l.skipped && i < len(legs)-1 {
			w.begin(l, i, false)
		}
		switch {
		case l.skipped:
		case i == 0 && byArray:
			m = t.overlap(l.Step, w)
		case m.own == nil:
			if m = t.equalities(l.Step, w); m.own == nil {
				return m, false
			}
		case len(l.Conditions) > 0:
			inUTC := lists.Map(l.Conditions, func(c *bound.Term) *bound.Term { return cmp.Or(t.InUTC(c, solver.IsNear), c) })
			conditions = append(conditions, "("+conjunction(inUTC, w.leaf)+")")
		}
		w.advance(l)
	}
	slices.Reverse(w.joins)
	m.from = strings.Join(append([]string{"FROM " + KeyList + " AS " + query.ListAlias}, w.joins...), " ")
	if conditions != nil {
		m.from += " WHERE " + strings.Join(conditions, " AND ")
	}
	return m, true
}

// equalities writes the two sides of a step's equalities. One that also holds between NULLs is used only if there is no other.
func (t *Tracer) equalities(s *solver.Step, w *writer) (m membership) {
	for _, op := range []syntax.Op{syntax.Equal, syntax.NotDistinct} {
		for _, c := range s.Conditions {
			if own, other := t.sides(c); c.Op == op && own != nil && !m.orNull {
				m.own = append(m.own, cmp.Or(t.InUTC(own, solver.IsNear), own).Enclosed().SQL(w.leaf))
				selected := other.Enclosed().SQL(w.leaf)
				if t.Dialect == query.SQLite && own.Kind == bound.Composite && t.ConvertsNothing(other, own) {
					selected = "+" + selected // See expressionSearch.
				}
				m.selected = append(m.selected, selected)
				m.orNull = op == syntax.NotDistinct
			}
		}
		if m.own != nil {
			break
		}
	}
	return m
}

// sides takes an equality apart into its near and its far side, if it compares the same way with the near side on the left.
func (t *Tracer) sides(c *bound.Term) (near, other *bound.Term) {
	if c.Op != syntax.Equal && c.Op != syntax.NotDistinct {
		return nil, nil
	}
	near, other = c.Args[0], c.Args[1]
	if solver.HasFar(near) {
		near, other = other, near
		collated := c.Has(func(part *bound.Term) bool {
			isStored := part.Kind == bound.ColumnTerm && part.Column.Source.IsTable()
			return part.Op == syntax.Collate || isStored && part.Column.Stored().Type.Collation != ""
		})
		p, isPair := t.PlainPair(c)
		if t.Dialect == query.SQLite && collated && (!isPair || p.Near.Stored().Type.Collation != p.Far.Stored().Type.Collation) {
			return nil, nil
		}
	}
	if solver.HasFar(near) || !solver.HasNear(near) || solver.HasNear(other) || !solver.HasFar(other) || near.Op == syntax.Row {
		return nil, nil
	}
	return near, other
}

// ancestry writes the membership of a chain that leads into the step of a recursive query which follows a parent link
// forwards. The rows that matter are those of the keys, their parents, and so on. T-SQL allows no recursive subquery.
func (t *Tracer) ancestry(c solver.Chain, spell func(bound.Column) string) (m membership, ok bool) {
	start, end := t.Pairs(c[0]), c.End()
	if t.Dialect == query.TSQL || len(c) != 1 || len(start) != 1 {
		return m, false
	}
	const alias, name = "rootstream_row", "rootstream_parents"
	column := func(c bound.Column) string { return alias + "." + t.Dialect.Quote(c.Stored().Name) }
	var direct []solver.Chain
	var climb *solver.Pair
	for places, i := []*solver.Place{end}, 0; i < len(places); i++ {
		forks, ok := chains(places[i].Way)
		if !ok || places[i].Source != end.Source {
			return m, false
		}
		for _, fork := range forks {
			pairs := t.Pairs(fork[0])
			switch {
			case fork.End() == nil:
				direct = append(direct, fork)
			case len(fork) != 1 || len(pairs) != 1 || pairs[0].Far != start[0].Far || climb != nil && *climb != pairs[0]:
				return m, false
			default:
				climb = &pairs[0]
				if !slices.Contains(places, fork.End()) {
					places = append(places, fork.End())
				}
			}
		}
	}
	parent, id := start[0].Far, start[0].Near
	if climb != nil {
		id = climb.Near
	}
	isLikeParent := func(c bound.Column) bool { return t.Dialect.ComparesAlike(c.Stored().Type, parent.Stored().Type) }
	isExact := t.Dialect.Interchangeable(id.Stored().Type, parent.Stored().Type) || isLikeParent(id) && isLikeParent(start[0].Near)
	seed := ""
	if direct != nil && isExact {
		seed = t.restriction(direct, column)
	}
	if seed == "" {
		return m, false
	}
	rows := "SELECT " + column(parent) + " FROM " + t.Dialect.QuoteTable(end.Source.Table.Name) + " AS " + alias
	m.with = "WITH RECURSIVE " + name + "(v) AS (" + rows + " WHERE " + seed
	if climb != nil {
		m.with += " UNION " + rows + " JOIN " + name + " ON " + column(id) + " = " + name + ".v"
	}
	m.with += ") "
	m.own, m.selected, m.from = []string{spell(start[0].Near)}, []string{"v"}, "FROM "+name
	return m, true
}

// overlap writes the two sides of a step's search among near arrays.
func (t *Tracer) overlap(s *solver.Step, w *writer) (m membership) {
	for _, c := range s.Conditions {
		if search := t.JSONSearchOf(c, solver.IsNear); search != nil {
			own, patterns := search.Array.Enclosed().SQL(w.leaf), "unnest("+search.Patterns.SQL(w.leaf)+")"
			return membership{own: []string{own}, selected: []string{patterns}, overlaps: true, contains: true}
		}
		if array, element, cast := t.IndexedSearch(c, solver.IsNear); array != nil {
			return membership{own: []string{array.SQL(w.leaf)}, selected: []string{element.SQL(w.leaf)}, overlaps: true, cast: cast}
		}
	}
	return m
}
