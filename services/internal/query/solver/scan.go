package solver

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Scan is a search of a table that no index serves. It says what an index would have to hold, if any could serve.
type Scan struct {
	Source *bound.Source
	// Columns are the columns that are searched. Unless Expression, Method or Hopeless is set, an index on them would serve.
	Columns []string
	// Expression is what to index in their place.
	Expression string
	// Method is the kind of index that PostgreSQL needs for an array or a range.
	Method   string
	Hopeless bool
	// Interval is set when Columns are the two ends of an interval that a value is looked for in. Length is then the expression of
	// its length, if an index on that and one on its first column would serve.
	Interval bool
	Length   string
	// Unnests is set when Hopeless is because the rows are searched by the elements that a function makes of them.
	Unnests bool
}

// ScanOf gives the scan that finding rows by the values of some outputs makes, or nil.
func (t *Solver) ScanOf(outputs []*bound.Output) *Scan {
	var conditions []*bound.Term
	for _, o := range outputs {
		term := o.Term
		if origin := o.Origin(); origin.Source != nil {
			term = bound.Leaf(origin)
		}
		sources := term.Sources()
		isFirstTable := len(sources) == 1 && sources[0].IsTable() && (conditions == nil || conditions[0].Sources()[0] == sources[0])
		if isFirstTable && !term.Picked {
			conditions = append(conditions, bound.Equal(Far(term), &bound.Term{Pieces: []string{""}}))
		}
	}
	return t.ScanOfStep(&Step{Conditions: conditions}, IsFar)
}

// ReadScan gives the scan that reading a table's rows for their roots makes. A read takes a route's first step backwards.
func (t *Solver) ReadScan(first *Step) *Scan {
	switch {
	case t.Strict, first.Via == query.Siblings, first.Via == query.RecursiveCTE:
		return nil
	case first.To != nil:
		return t.ScanOfStep(first, IsNear)
	}
	// The table gives the root key itself, as each branch of a union does.
	var conditions []*bound.Term
	for _, v := range first.Values {
		if !v.Term.Picked {
			conditions = append(conditions, bound.Equal(v.Term, &bound.Term{Pieces: []string{""}}))
		}
	}
	return t.ScanOfStep(&Step{Conditions: conditions}, IsNear)
}

// ScanOfStep gives the scan that finding the rows of one side of a step makes, or nil if an index serves.
func (t *Solver) ScanOfStep(s *Step, side func(*bound.Term) bool) *Scan {
	columns := ColumnsOf(side, s.Conditions...)
	if len(columns) == 0 || !columns[0].Source.IsTable() || IsNullCase(s) {
		return nil
	}
	source := columns[0].Source
	table := source.Table
	if ends := t.intervalOf(s, side); ends != nil {
		if i := t.intervalIn(s.Conditions, side); i != nil {
			ends, length := []string{i.low.Column.Stored().Name, i.high.Column.Stored().Name}, t.lengthOf(i, "")
			if LeadsIndex(table, ends[0]) && hasExpression(table, length) {
				return nil
			}
			return &Scan{Source: source, Columns: ends, Interval: true, Length: length}
		}
		holdsEnds := func(index []string) bool {
			return len(index) > 1 && slices.Contains(ends, index[0]) && slices.Contains(ends, index[1])
		}
		if hasIndex(table, holdsEnds) {
			return nil
		}
		return &Scan{Source: source, Columns: ends, Interval: true}
	}
	var equal, others []*Scan
	for _, c := range s.Conditions {
		for _, wanted := range t.indexesFor(c, side) {
			wanted.Source = source
			switch {
			case wanted.Expression == "" && LeadsIndex(table, wanted.Columns[0]), hasExpression(table, wanted.Expression):
				return nil
			case wanted.Expression == "" && wanted.Method == "" && (c.Op == syntax.Equal || c.Op == syntax.NotDistinct):
				equal = append(equal, wanted)
			default:
				others = append(others, wanted)
			}
		}
	}
	scan := &Scan{Source: source}
	switch {
	case equal != nil:
		for _, wanted := range equal {
			if !slices.Contains(scan.Columns, wanted.Columns[0]) {
				scan.Columns = append(scan.Columns, wanted.Columns[0])
			}
		}
	case others != nil:
		scan = others[0]
	default:
		scan.Hopeless = true
		scan.Unnests = slices.ContainsFunc(s.Conditions, func(c *bound.Term) bool {
			return c.Has(func(part *bound.Term) bool { return part.Kind == bound.Element && part.Has(side) })
		})
		for _, c := range columns {
			scan.Columns = append(scan.Columns, c.Stored().Name)
		}
	}
	return scan
}

// intervalOf gives the two columns of one side, if a step does nothing but compare each of them with a bound. An index on one of
// them would leave half of the table to be read.
func (t *Solver) intervalOf(s *Step, side func(*bound.Term) bool) (ends []string) {
	for _, c := range s.Conditions {
		for _, wanted := range t.indexesFor(c, side) {
			if c.Op != syntax.Between && c.Op != syntax.Compare || wanted.Expression != "" {
				return nil
			}
			ends = lists.AppendNew(ends, wanted.Columns[0])
		}
	}
	if len(ends) != 2 {
		return nil
	}
	return ends
}

// indexesFor lists what an index could hold to serve a condition.
func (t *Solver) indexesFor(c *bound.Term, side func(*bound.Term) bool) (wanted []*Scan) {
	if array, _ := arraySearch(c, side); array != nil {
		return []*Scan{{Columns: []string{array.Column.Stored().Name}, Method: "gin"}}
	}
	if search := t.JSONSearchOf(c, side); search != nil {
		scan := &Scan{Columns: []string{ColumnsOf(side, search.Array)[0].Stored().Name}, Method: "gin"}
		if !side(search.Array) {
			scan.Expression = t.asIndexed(search.Array)
		}
		return []*Scan{scan}
	}
	if t.defeatsIndex(c, side) {
		return nil
	}
	c = cmp.Or(t.InUTC(c, side), c)
	var operands []*bound.Term
	method := ""
	switch c.Op {
	case syntax.And:
		for _, arg := range c.Args {
			wanted = append(wanted, t.indexesFor(arg, side)...)
		}
	case syntax.Equal, syntax.NotDistinct, syntax.Compare:
		operands = c.Args[:2]
	case syntax.Between:
		operands = c.Args[:3]
	case syntax.InList, syntax.InArray:
		operands = c.Args[:1]
	case syntax.Transform:
		operands, method = c.Args, "gist"
	}
	isOther := func(part *bound.Term) bool {
		return part.Kind == bound.Element || part.Kind == bound.ClockTerm || part.Kind == bound.ColumnTerm && !side(part)
	}
	for _, operand := range operands {
		if !operand.Has(side) || operand.Has(isOther) {
			continue
		}
		scan := &Scan{Method: method}
		for _, column := range ColumnsOf(side, operand) {
			scan.Columns = append(scan.Columns, column.Stored().Name)
			if family := column.Stored().Type.Family; method != "" && (family == model.Array || family == model.JSON) {
				scan.Method = "gin"
			}
		}
		if scan.Method == "gist" && side(operand) {
			switch searched := operand.Column.Stored().Type; {
			case searched.Name == "inet" || searched.Name == "cidr":
				scan.Method = "spgist" // GiST has no default operator class for these.
			case searched.Family != model.Other:
				continue // No index finds the plain values that lie in another row's range.
			}
		}
		if !side(operand) {
			scan.Expression = t.asIndexed(operand)
		}
		wanted = append(wanted, scan)
	}
	return wanted
}

// asIndexed spells an expression of one table's columns for CREATE INDEX.
func (t *Solver) asIndexed(term *bound.Term) string {
	return term.Enclosed().SQL(func(leaf *bound.Term) string { return t.Dialect.Spell(leaf.Column.Stored().Name) })
}

// LeadsIndex reports whether an index of the table begins with the column.
func LeadsIndex(table *query.Table, column string) bool {
	return hasIndex(table, func(index []string) bool { return len(index) > 0 && index[0] == column })
}

func hasIndex(table *query.Table, test func(columns []string) bool) bool {
	return test(table.PrimaryKey) || slices.ContainsFunc(table.Indexes, func(index query.Index) bool { return test(index.Columns) })
}

// incidental matches what a database adds to or changes in an expression when it prints it.
// PostgreSQL 13 prints AT TIME ZONE as a call of timezone.
var incidental = regexp.MustCompile(`at time zone 'utc'|timezone\('utc'|` +
	`::(character varying|double precision|timestamp with(out)? time zone|\w+)|\bcast\b|\bas \w+|[^\pL\pN]`)

func hasExpression(table *query.Table, expression string) bool {
	essence := func(sql string) string { return incidental.ReplaceAllString(strings.ToLower(sql), "") }
	isSame := func(indexed string) bool { return essence(indexed) == essence(expression) }
	return expression != "" && slices.ContainsFunc(table.IndexedExpressions, isSame)
}
