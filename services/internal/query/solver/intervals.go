package solver

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A B-tree narrows a search for low <= x AND x <= high by one end only. But no interval that reaches x begins further below it than
// the longest interval is long, and an index on the lengths gives that at once. So the search can be bounded at both ends of low.
// PostgreSQL does not need this, since it has GiST.

// An interval is the two columns of one side that some conditions look for a value between.
type interval struct {
	low, high *bound.Term
	// reached is what high has to reach, by the condition reaching.
	reached, reaching *bound.Term
}

// intervalIn finds the interval of one side, if the conditions find its rows by no equality, and its length can be computed.
func (t *Solver) intervalIn(conditions []*bound.Term, side func(*bound.Term) bool) *interval {
	if t.Dialect == query.Postgres || t.Strict {
		return nil
	}
	var found interval
	isColumn := func(term *bound.Term) bool { return side(term) && term.Column.Source.IsTable() && !term.Converted }
	isValue := func(term *bound.Term) bool { return term.Kind != bound.Constant && !term.Has(side) }
	for _, c := range conditions {
		if (c.Op == syntax.Equal || c.Op == syntax.NotDistinct) && c.Has(side) && !slices.ContainsFunc(c.Args, isConstant) {
			return nil
		}
		for _, pair := range orderedPairs(c) {
			switch less, more := pair[0], pair[1]; {
			case isColumn(less) && isValue(more):
				found.low = less
			case isColumn(more) && isValue(less):
				found.high, found.reached, found.reaching = more, less, c
			}
		}
	}
	if found.low == nil || found.high == nil || found.low.Column == found.high.Column || t.lengthOf(&found, "") == "" {
		return nil
	}
	return &found
}

func isConstant(term *bound.Term) bool { return term.Kind == bound.Constant }

// orderedPairs lists the terms of which a condition requires the first to be no greater than the second.
func orderedPairs(c *bound.Term) (pairs [][2]*bound.Term) {
	switch operator := operatorOf(c); {
	case c.Kind != bound.Composite:
	case c.Op == syntax.Between:
		return [][2]*bound.Term{{c.Args[1], c.Args[0]}, {c.Args[0], c.Args[2]}}
	case c.Op == syntax.Compare && (operator == "<" || operator == "<="):
		return [][2]*bound.Term{{c.Args[0], c.Args[1]}}
	case c.Op == syntax.Compare && (operator == ">" || operator == ">="):
		return [][2]*bound.Term{{c.Args[1], c.Args[0]}}
	}
	return nil
}

// lengthOf spells an interval's length, with a prefix before its columns. It is empty if the types have none that is sure to bound the
// search. An index holds this expression, so it must not fail for any row.
func (t *Solver) lengthOf(i *interval, prefix string) string {
	low, high := i.low.Column.Stored(), i.high.Column.Stored()
	reached, _ := t.typeOf(i.reached)
	from, to := prefix+t.Dialect.Spell(low.Name), prefix+t.Dialect.Spell(high.Name)
	areAll := func(types []model.Type, families ...model.Family) bool {
		return !slices.ContainsFunc(types, func(t model.Type) bool { return !slices.Contains(families, t.Family) })
	}
	ends, all := []model.Type{low.Type, high.Type}, []model.Type{low.Type, high.Type, reached}
	isWide := func(t model.Type) bool { return t.Family == model.Decimal && (t.Precision-t.Scale > 20 || t.Scale > 8) }
	switch {
	case t.Dialect == query.SQLite && areAll(ends, model.Integer, model.Decimal, model.Float):
		// Any column may hold text, which is greater than all numbers.
		return "CASE WHEN " + to + " >= '' THEN 9e999 ELSE " + to + " - " + from + " END"
	case t.Dialect == query.SQLite:
	case areAll(all, model.Integer, model.Decimal) && !slices.ContainsFunc(all, isWide):
		return "CONVERT(decimal(30, 8), " + to + ") - CONVERT(decimal(30, 8), " + from + ")"
	case reached.Name == "smalldatetime", low.Type.Name == "smalldatetime", reached.Name == "datetime" && low.Type.Name == "date":
		// The bound would be converted to a type that cannot hold every value of the other.
	case areAll(all, model.Date, model.DateTime):
		return "DATEDIFF(day, " + from + ", " + to + ")"
	}
	return ""
}

// lowerBound gives the condition on an interval's low end that follows from the others.
func (t *Solver) lowerBound(i *interval) *bound.Term {
	const alias = "rootstream_interval"
	table := i.low.Column.Source.Table.Name
	if t.Dialect == query.SQLite {
		table.Schema = "main"
	}
	over := func(aggregate string) *bound.Term {
		subquery := "SELECT " + aggregate + " FROM " + t.Dialect.QuoteTable(table) + " AS " + alias
		return &bound.Term{Kind: bound.Constant, Pieces: []string{subquery}}
	}
	length := t.lengthOf(i, alias+".")
	longest := over("MAX(" + length + ")")
	switch {
	case t.Dialect == query.SQLite:
		// Twice the length leaves room for rounding. The difference of two infinities is NULL.
		return bound.Compose(syntax.Compare, true, "? >= coalesce(? - 2 * max(?, 0), -9e999)", i.low, i.reached, longest)
	case strings.HasPrefix(length, "DATEDIFF"):
		// DATEADD fails where its result would lie before the first day of datetime.
		const earliest = "? >= CASE WHEN DATEDIFF(day, '17530103', ?) > ABS(?) THEN DATEADD(day, -1 - ABS(?), ?) ELSE ? END"
		first := over("MIN(" + alias + "." + t.Dialect.Spell(i.low.Column.Stored().Name) + ")")
		return bound.Compose(syntax.Compare, true, earliest, i.low, i.reached, longest, longest, i.reached, first)
	}
	return bound.Compose(syntax.Compare, true, "? >= ? - ?", i.low, i.reached, longest)
}

// BoundInterval adds the lower bound to a statement that finds a table's rows by an interval. It reports whether it did.
func (t *Solver) BoundInterval(source *bound.Source, forks []Chain) bool {
	// T-SQL allows no aggregate in the step of a recursive query.
	for b := source.Block; b != nil; b = b.Parent {
		if b.Recursive {
			return false
		}
	}
	followed := followedConditions(source, forks)
	for _, c := range followed {
		var together []*bound.Term
		for _, other := range followed {
			if other.Join == c.Join {
				together = append(together, other.Term)
			}
		}
		if i := t.intervalIn(together, isColumnOf(source)); i != nil && i.reaching == c.Term && !c.Term.Has(isNoColumn) {
			lower := t.lowerBound(i)
			return lower != nil && source.Block.Imply(c, lower.Enclosed())
		}
	}
	return false
}

// isNoColumn reports whether a term is a leaf that Block.Imply cannot spell.
func isNoColumn(part *bound.Term) bool {
	return part.Kind == bound.ClockTerm || part.Kind == bound.Element || part.Kind == bound.ColumnTerm && part.Column.Source.IsSubquery()
}
