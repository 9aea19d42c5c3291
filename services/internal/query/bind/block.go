package bind

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Block is one SELECT, a set operation over Branches, or a PIVOT. It does not change once its statement is bound.
type Block struct {
	Query  *syntax.Query
	Parent *Block
	Usage  Usage
	// Effect says whether a row in this block's result keeps or drops rows of the parent block.
	Effect  Effect
	Outputs []*Output
	// Incomplete is set when Outputs lacks the columns of a star, because they are not known or the rules refuse it.
	Incomplete bool

	Branches []*Block
	// Recursive is set for a CTE that names itself. Irregular is set if it does so anywhere but in the FROM clause of a branch.
	Recursive, Irregular bool

	// Sources are the leaves of From, which is nil if there are none.
	Sources    []*Source
	From       *Join
	Conditions []*Condition
	Clauses    []Clause
	Subqueries []*Subquery
	ClockTests []*ClockTest

	// Aggregated is set when the block has groups, or is one group. Groups are the terms that every group is formed by, and
	// HasRollup is set if there are others in ROLLUP, CUBE or GROUPING SETS.
	Aggregated, HasRollup bool
	Groups                []*Term
	Windows               []Window
	Distinct              bool
	DistinctOn            []*Term
	// Limited is set when only some of the rows are kept, by their place in an order.
	Limited bool
	// Erratic is set when more rows in its tables can mean fewer in its result.
	Erratic bool
	// Uses is all that the block reads, in any clause.
	Uses Uses

	dialect query.Dialect
	strict  bool
	effort  *effort
	setting setting
	scope   *scope
	// resolved has what each name stands for, where that is known.
	resolved map[*syntax.Column]reference
	// subqueries has the source that stands for each subquery's rows.
	subqueries map[*syntax.Subquery]*Source
	// calls has what is known of each call's function.
	calls map[*syntax.Call]query.Function
	// multiplies is set when a function in the select list makes several rows of one.
	multiplies bool
	// filtering is set while its ON and WHERE clauses are bound.
	filtering bool
	// grouping holds every term of GROUP BY, with those inside a ROLLUP.
	grouping     []sortKey
	namedWindows map[string]namedWindow
	sequences    []sequence
	// ordered is what ORDER BY names, and distinctOn what DISTINCT ON does.
	ordered, distinctOn ordering
	// stars are the stars of the select list.
	stars []*star
	// equal maps a column to the columns that outer joins have equated it with, itself included.
	equal map[Column][]Column
	// addedWhere holds the conditions that were added to a SELECT without a WHERE.
	addedWhere []string
	// pivots is set for a PIVOT or an UNPIVOT, which has no SELECT of its own in the text.
	pivots bool
}

// A setting is what surrounds a query.
type setting struct {
	text   *text
	parent *Block
	// outer resolves the columns of the enclosing queries, and with the names of CTEs.
	outer  *scope
	with   *withScope
	usage  Usage
	effect Effect
	// isBranch is set for a branch of a set operation. defines is set for the query of a CTE.
	isBranch bool
	defines  *cteBinding
	// takesFirst is set when only the first row counts, as in SQLite's scalar subquery. lists is set when the rows become
	// one value in their order, as with ARRAY and FOR JSON.
	takesFirst, lists bool
}

// Usage is what a SELECT is for.
type Usage uint8

// The usages.
const (
	AsLevel Usage = iota
	AsDerived
	AsExists
	AsIn
	AsValue
)

// An Effect says what happens to rows when a condition on them becomes true.
type Effect int8

// Rows are kept, dropped, or possibly either.
const (
	Either Effect = 0
	Keeps  Effect = 1
	Drops  Effect = -1
)

// A Window is a window function.
type Window struct {
	Pos int
	// Partition has those terms of its PARTITION BY that are Terms.
	Partition []*Term

	partitionBy []syntax.Expr
}

// An Output is a column of a block's result.
type Output struct {
	Label string
	Pos   int
	Uses  Uses
	// Plain is set if the item is only a name. Column is then the column that it names, if that is known.
	Plain  bool
	Column Column
	// Term is its value. It is nil if the value is not a function of one row of each source, as with a sum or a rank.
	Term *Term
	// Branches has the outputs that a column of a set operation is made of.
	Branches []*Output
	// Referred is set when another clause names it by its label.
	Referred bool
	// Added is set for an output that the user did not write.
	Added bool

	block *Block
	// expr is nil for a column of a star, a set operation or a pivot. sql is then its text, if it has one.
	expr syntax.Expr
	sql  string
	// clock is set when the value depends on the clock outside any comparison.
	clock bool
}

// Origin is the table's column that an output passes on unchanged, through any derived tables. For a set operation it is
// the first branch's. It is the zero column if there is none.
func (o *Output) Origin() Column {
	c := o.Column
	for c.Source != nil && !c.Source.IsTable() {
		inner := c.Output()
		if inner == nil {
			return Column{}
		}
		c = inner.Column
	}
	return c
}

// Types lists the types of the tables' columns that an output passes on unchanged, in any branch.
func (o *Output) Types() []model.Type {
	if o.Branches == nil {
		return o.Column.Types()
	}
	var types []model.Type
	for _, branch := range o.Branches {
		types = append(types, branch.Types()...)
	}
	return types
}

// IsScalarAggregate reports whether the block makes one group of all its rows. It then has a row even if they are none.
func (b *Block) IsScalarAggregate() bool { return b.Aggregated && len(b.grouping) == 0 && !b.HasRollup }

// GroupsBy reports whether every group is formed by this column.
func (b *Block) GroupsBy(c Column) bool {
	return slices.ContainsFunc(b.Groups, func(t *Term) bool { return t.Kind == ColumnTerm && t.Column == c })
}

// First is the block itself, or the first SELECT of a set operation.
func (b *Block) First() *Block {
	for b.Branches != nil {
		b = b.Branches[0]
	}
	return b
}

// Pos is where the block begins in the level's statement.
func (b *Block) Pos() int { return b.setting.text.position(b.Query.Start) }

// Pivots reports whether the block is a PIVOT or an UNPIVOT.
func (b *Block) Pivots() bool { return b.pivots }

// Multiplies reports whether a function in the select list makes several rows of one.
func (b *Block) Multiplies() bool { return b.multiplies }
