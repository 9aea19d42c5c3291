package engine

import (
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
)

// runner steps relations through their rows. It returns false if yield stopped it.
type runner func(yield func() bool) bool

// sortKey asks for rows in the order of a column.
type sortKey struct {
	rel  *relation
	slot int
	desc bool
}

// path is one way to produce rows.
type path struct {
	run     runner
	rows    float64 // a guess at how many each run gives
	ordered bool    // they come in the order that was asked for
}

// joinItem is a relation, or an outer join's side, that is joined as a unit.
type joinItem struct {
	relations []*relation
	reads     []*relation // what must have a row before it can run
	plan      func(hints []hint, order []sortKey) path
}

// joinGroup is an inner join of items, in any order that their reads allow.
type joinGroup struct {
	items      []joinItem
	conditions []expr
}

func (g *joinGroup) relations() (all []*relation) {
	for _, item := range g.items {
		all = append(all, item.relations...)
	}
	return all
}

func (sc *scope) restrict(g *joinGroup, condition *tsql.Expr) {
	switch {
	case condition == nil:
	case condition.Op == tsql.And:
		for _, term := range condition.Args {
			sc.restrict(g, term)
		}
	default:
		g.conditions = append(g.conditions, sc.compile(condition))
	}
}

// plan joins the items in nested loops, taking next whichever promises the fewest rows.
// The first loop follows the order instead, unless the cheapest gives few rows to sort.
func (g *joinGroup) plan(hints []hint, order []sortKey) path {
	const fewRows = 20
	hints = slices.Clone(hints)
	for _, condition := range g.conditions {
		hints = append(hints, condition.hints...)
	}
	items, conditions, pending := slices.Clone(g.items), slices.Clone(g.conditions), g.relations()
	isPending := func(rel *relation) bool { return slices.Contains(pending, rel) }
	ready := func() (now []expr) {
		conditions = slices.DeleteFunc(conditions, func(c expr) bool {
			if slices.ContainsFunc(c.reads, isPending) {
				return false
			}
			now = append(now, c)
			return true
		})
		return now
	}
	result := path{run: filtered(func(yield func() bool) bool { return yield() }, ready()), rows: 1}
	for first := true; len(items) > 0; first, order = false, nil {
		chosen, best := -1, path{}
		cost := func(p path) float64 { return choose(p.ordered, min(p.rows, fewRows), p.rows) }
		for i, item := range items {
			if slices.ContainsFunc(item.reads, func(rel *relation) bool { return isPending(rel) && !slices.Contains(item.relations, rel) }) {
				continue
			}
			usable := slices.DeleteFunc(slices.Clone(hints), func(h hint) bool {
				return !slices.Contains(item.relations, h.rel) || slices.ContainsFunc(h.reads, isPending)
			})
			owned := !slices.ContainsFunc(order, func(key sortKey) bool { return !slices.Contains(item.relations, key.rel) })
			if p := item.plan(usable, choose(owned, order, nil)); chosen < 0 || cost(p) < cost(best) {
				chosen, best = i, p
			}
		}
		pending = slices.DeleteFunc(pending, func(rel *relation) bool { return slices.Contains(items[chosen].relations, rel) })
		items = slices.Delete(items, chosen, chosen+1)
		result.run, result.rows = nested(result.run, filtered(best.run, ready())), result.rows*best.rows
		result.ordered = result.ordered || first && best.ordered
	}
	return result
}

func nested(outer, inner runner) runner {
	return func(yield func() bool) bool { return outer(func() bool { return inner(yield) }) }
}

func filtered(run runner, conditions []expr) runner {
	if len(conditions) == 0 {
		return run
	}
	return func(yield func() bool) bool {
		return run(func() bool {
			for i := range conditions {
				if !conditions[i].eval().True() {
					return true
				}
			}
			return yield()
		})
	}
}

// nullExtender returns a function that sets the relations to their row of NULLs.
func nullExtender(relations []*relation) func() {
	return func() {
		for _, rel := range relations {
			rel.row, rel.version = rel.nulls, nil
		}
	}
}

// absent reports whether an outer join has found no row for the relation.
func (rel *relation) absent() bool { return rel.optional && &rel.row[0] == &rel.nulls[0] }

func orNulls(run runner, relations []*relation) runner {
	extend := nullExtender(relations)
	return func(yield func() bool) bool {
		matched := false
		if !run(func() bool { matched = true; return yield() }) {
			return false
		}
		if matched {
			return true
		}
		extend()
		return yield()
	}
}

func markOptional(relations []*relation) {
	for _, rel := range relations {
		rel.optional, rel.nulls = true, make(row, len(rel.fields))
	}
}

func (g *joinGroup) reads() (all []*relation) {
	for _, item := range g.items {
		all = append(all, item.reads...)
	}
	for _, condition := range g.conditions {
		all = append(all, condition.reads...)
	}
	return all
}

// optional makes the group the outer side of a join.
func (g *joinGroup) optional() joinItem {
	relations := g.relations()
	markOptional(relations)
	return joinItem{relations: relations, reads: g.reads(), plan: func([]hint, []sortKey) path {
		inner := g.plan(nil, nil)
		return path{run: orNulls(inner.run, relations), rows: max(1, inner.rows)}
	}}
}

// fullJoin is a left join, followed by the rows of the right side that have no match.
func fullJoin(left, right *joinGroup, on []expr) joinItem {
	matching := func(g *joinGroup) *joinGroup { return &joinGroup{g.items, slices.Concat(g.conditions, on)} }
	relations := slices.Concat(left.relations(), right.relations())
	markOptional(relations)
	return joinItem{relations: relations, reads: slices.Concat(left.reads(), matching(right).reads()), plan: func([]hint, []sortKey) path {
		lefts, rights := left.plan(nil, nil), right.plan(nil, nil)
		leftJoin := nested(lefts.run, orNulls(matching(right).plan(nil, nil).run, right.relations()))
		matches, extend := matching(left).plan(nil, nil).run, nullExtender(left.relations())
		return path{rows: lefts.rows + rights.rows, run: func(yield func() bool) bool {
			return leftJoin(yield) && rights.run(func() bool {
				if !matches(func() bool { return false }) {
					return true
				}
				extend()
				return yield()
			})
		}}
	}}
}
