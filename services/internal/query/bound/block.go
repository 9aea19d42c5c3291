// Package bound is the form that a statement has once package bind has resolved its names: blocks, their sources and outputs, and
// the terms that those are made of. It answers questions about them, such as which columns identify a row, and holds the edits
// that are to be made in their text.
package bound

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

	// The rest serves package bind while it builds the block, and the edits of its text.

	Dialect query.Dialect
	Strict  bool
	Effort  *Effort
	Setting Setting
	Scope   *Scope
	// Resolved has what each name stands for, where that is known.
	Resolved map[*syntax.Column]Reference
	// SubquerySources has the source that stands for each subquery's rows.
	SubquerySources map[*syntax.Subquery]*Source
	// Calls has what is known of each call's function.
	Calls map[*syntax.Call]query.Function
	// Multiplies is set when a function in the select list makes several rows of one.
	Multiplies bool
	// Filtering is set while its ON and WHERE clauses are bound.
	Filtering bool
	// Grouping holds every term of GROUP BY, with those inside a ROLLUP.
	Grouping     []SortKey
	NamedWindows map[string]NamedWindow
	Sequences    []Sequence
	// Ordered is what ORDER BY names, and DistinctOnKeys what DISTINCT ON does.
	Ordered, DistinctOnKeys Ordering
	// Stars are the stars of the select list.
	Stars []*Star
	// Equal maps a column to the columns that outer joins have equated it with, itself included.
	Equal map[Column][]Column
	// addedWhere holds the conditions that were added to a SELECT without a WHERE.
	addedWhere []string
	// Pivots is set for a PIVOT or an UNPIVOT, which has no SELECT of its own in the text.
	Pivots bool
	// UnpivotedName is the column of an UNPIVOT that holds the names of the columns that became rows.
	UnpivotedName Column
}

// A Setting is what surrounds a query.
type Setting struct {
	Text   *Text
	Parent *Block
	// Outer resolves the columns of the enclosing queries, and with the names of CTEs.
	Outer  *Scope
	With   *WithScope
	Usage  Usage
	Effect Effect
	// IsBranch is set for a branch of a set operation. Defines is set for the query of a CTE.
	IsBranch bool
	Defines  *CTEBinding
	// TakesFirst is set when only the first row counts, as in SQLite's scalar subquery. Lists is set when the rows become
	// one value in their order, as with ARRAY and FOR JSON.
	TakesFirst, Lists bool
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

	PartitionBy []syntax.Expr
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
	// Unconverted is set for a column of the root key that the statement gives without SQLite's affinity. See Statement.DropAffinities.
	Unconverted bool

	Block *Block
	// Expr is nil for a column of a star, a set operation or a pivot. SQL is then its text, if it has one.
	Expr syntax.Expr
	SQL  string
	// Clock is set when the value depends on the clock outside any comparison.
	Clock bool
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
func (b *Block) IsScalarAggregate() bool { return b.Aggregated && len(b.Grouping) == 0 && !b.HasRollup }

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
func (b *Block) Pos() int { return b.Setting.Text.Position(b.Query.Start) }
