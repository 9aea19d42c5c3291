package tsql

import (
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// count parses a number without a sign.
func (p *parser) count() int {
	if p.peek().kind != tokenNumber {
		panic(p.unexpected())
	}
	return int(p.integer())
}

func (p *parser) forClause() *For {
	var f For
	switch {
	case p.accept("FOR", "JSON"):
		f.Auto = p.expectAny("PATH", "AUTO") == "AUTO"
	case p.accept("FOR", "XML"):
		p.refuse("after FOR XML", "RAW", "AUTO", "EXPLICIT")
		p.expect("PATH")
		f.XML, f.Element = true, p.optionalString("row")
	case p.at("FOR", "BROWSE"):
		panic(value.Unsupported("FOR BROWSE"))
	default:
		return nil
	}
	for p.accept(",") {
		switch {
		case p.accept("ROOT"):
			f.Root = new(p.optionalString("root"))
		case f.XML:
			p.refuse("in FOR XML", "ELEMENTS", "BINARY")
			p.expect("TYPE")
			f.Typed = true
		case p.accept("INCLUDE_NULL_VALUES"):
			f.IncludeNulls = true
		default:
			p.expect("WITHOUT_ARRAY_WRAPPER")
			f.WithoutArrayWrapper = true
		}
	}
	if f.Root != nil && f.WithoutArrayWrapper {
		panic(value.Errorf(13620, "ROOT option and WITHOUT_ARRAY_WRAPPER option cannot be used together in FOR JSON."))
	}
	return &f
}

func (p *parser) optionalString(otherwise string) string {
	if !p.at("(") {
		return otherwise
	}
	return enclosed(p, p.str)
}

func (p *parser) pivot(input *Source) *Source {
	pivot := &Pivot{Input: input}
	s := &Source{Kind: UnpivotTable, Pivot: pivot}
	if p.accept("PIVOT", "(") {
		s.Kind = PivotTable
		pivot.Aggregate = p.name()
		pivot.Value = enclosed(p, p.name)
	} else {
		p.expect("UNPIVOT", "(")
		pivot.Value = p.name()
	}
	p.expect("FOR")
	pivot.For = p.name()
	p.expect("IN")
	pivot.In = enclosedList(p, p.identifier)
	p.expect(")")
	p.accept("AS")
	s.Alias = p.identifier()
	return s
}

func (p *parser) frame() *Frame {
	unit := p.acceptAny("ROWS", "RANGE")
	if unit == "" {
		return nil
	}
	f := &Frame{Rows: unit == "ROWS"}
	between := p.accept("BETWEEN")
	f.Start = p.frameEnd(f)
	if between {
		p.expect("AND")
		f.End = p.frameEnd(f)
	}
	if f.Start == Unbounded || f.End == -Unbounded {
		panic(p.unexpected())
	}
	if f.Start >= 0 && f.End < 0 || f.Start > 0 && f.End == 0 {
		panic(value.Errorf(4193, "'BETWEEN ... FOLLOWING AND ... PRECEDING' is not a valid window frame."))
	}
	return f
}

func (p *parser) frameEnd(f *Frame) int {
	if p.accept("CURRENT", "ROW") {
		return 0
	}
	distance := Unbounded
	if !p.accept("UNBOUNDED") {
		distance = p.count()
		if !f.Rows {
			panic(value.Errorf(4194, "RANGE is only supported with UNBOUNDED and CURRENT ROW window frame delimiters."))
		}
	}
	if p.expectAny("PRECEDING", "FOLLOWING") == "PRECEDING" {
		return -distance
	}
	return distance
}

// groupBy parses the list of a GROUP BY. Its grouping sets are every combination of those of its items.
func (p *parser) groupBy(q *Query) {
	sets := [][]*Expr{nil}
	for _, item := range list(p, p.groupingItem) {
		sets = combinations(sets, item)
	}
	if p.accept("WITH", "ROLLUP") {
		sets = rollUp(slices.Collect(slices.Chunk(sets[0], 1)))
	}
	for _, term := range slices.Concat(sets...) {
		if !slices.Contains(q.GroupBy, term) {
			q.GroupBy = append(q.GroupBy, term)
		}
	}
	if len(sets) > 1 || q.GroupBy == nil {
		q.GroupingSets = sets
	}
}

func (p *parser) groupingItem() [][]*Expr {
	switch {
	case p.at("ROLLUP", "("):
		p.pos++
		return rollUp(enclosedList(p, p.groupingTerms))
	case p.at("CUBE", "("):
		p.pos++
		sets := [][]*Expr{nil}
		for _, terms := range enclosedList(p, p.groupingTerms) {
			sets = combinations(sets, [][]*Expr{terms, nil})
		}
		return sets
	case p.accept("GROUPING", "SETS"):
		return slices.Concat(enclosedList(p, func() [][]*Expr {
			if p.at("(") {
				return [][]*Expr{p.arguments()}
			}
			return p.groupingItem()
		})...)
	case p.accept("(", ")"):
		return [][]*Expr{nil}
	}
	return [][]*Expr{{p.scalar()}}
}

// groupingTerms parses a term, or several in parentheses that count as one.
func (p *parser) groupingTerms() []*Expr {
	if p.at("(") {
		return enclosedList(p, p.scalar)
	}
	return []*Expr{p.scalar()}
}

func rollUp(items [][]*Expr) (sets [][]*Expr) {
	for n := len(items); n >= 0; n-- {
		sets = append(sets, slices.Concat(items[:n]...))
	}
	return sets
}

func combinations(left, right [][]*Expr) (sets [][]*Expr) {
	for _, a := range left {
		for _, b := range right {
			sets = append(sets, slices.Concat(a, b))
		}
	}
	return sets
}
