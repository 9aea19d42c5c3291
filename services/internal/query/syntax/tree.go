// Package syntax parses one SELECT of T-SQL, PostgreSQL or SQLite.
//
// It is the gate in front of the database, so it refuses whatever it does not
// understand. Its tree keeps what the rules and the lineage need, and cannot
// be printed back: a statement is changed only by replacing spans of its text.
package syntax

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

// The limits on one statement.
const (
	MaxBytes   = 256 << 10
	MaxNesting = 100
	MaxTables  = 256
	MaxColumns = 4096
)

// A Span is a range of bytes of the text.
type Span struct{ Start, End int }

// Pos is where the span starts.
func (s Span) Pos() int { return s.Start }

// Bounds gives the span of whatever embeds it.
func (s Span) Bounds() Span { return s }

// At is the empty span at a position.
func At(pos int) Span { return Span{pos, pos} }

// A Fault is a reason to refuse the text.
type Fault struct {
	Span
	Issue model.Issue
	// Removable is set when deleting the span from the text fixes the fault.
	Removable bool
}

// A Query is one SELECT, or a set operation over Branches.
type Query struct {
	// Span covers the tokens of the query, and no comment or semicolon after them.
	Span
	With     *With
	Select   *Select
	Branches []*Query
	// KeepsDuplicates is set when only UNION ALL joins the branches, or they are rows of VALUES.
	KeepsDuplicates bool
	// HasAll is set when any of the operators has ALL, so that the result may repeat a row.
	HasAll bool
	// BodyEnd is where the SELECT or the last branch ends, and so where an ORDER BY can go.
	BodyEnd int
	OrderBy Order
	Limit   *Limit
	// Serialized is set for T-SQL's FOR JSON and FOR XML, which make one value of all the rows.
	Serialized bool
	// NestsTables is set for their AUTO mode.
	NestsTables bool
	// MaxRecursion is the number in a T-SQL statement's OPTION (MAXRECURSION n), or empty. Span leaves the OPTION clause out.
	MaxRecursion string
	// Tables is set for the whole definition of a view. It lists the tables, views and CTEs that any part of it names.
	Tables []*Table
}

// A With is a WITH clause.
type With struct {
	Span
	// Recursive is set when an entry may name itself, which PostgreSQL allows only after the word RECURSIVE.
	Recursive bool
	Entries   []*CTE
}

// A CTE is an entry of a WITH clause.
type CTE struct {
	Name    string
	Columns []string
	// Head covers what follows the name, up to and including the parenthesis that opens the query.
	Head  Span
	Query *Query
}

// An Order is an ORDER BY clause. It has no terms if there is none.
type Order struct {
	Span
	Terms []OrderTerm
}

// Exprs lists the expressions of the terms.
func (o Order) Exprs() []Expr {
	var exprs []Expr
	for _, term := range o.Terms {
		exprs = append(exprs, term.Expr)
	}
	return exprs
}

// An OrderTerm is one term of an ORDER BY clause.
type OrderTerm struct {
	Expr       Expr
	Descending bool
	// Nulls is FIRST, LAST or empty.
	Nulls string
}

// A Limit is TOP, LIMIT, OFFSET, FETCH or DISTINCT ON.
type Limit struct {
	Span
	// Args are the numbers of rows, where they are expressions.
	Args []Expr
	// Counts is set unless the limit is only a DISTINCT ON, TOP 100 PERCENT, LIMIT ALL or OFFSET 0. One is set when it keeps at most
	// one row.
	Counts, One bool
	// WithTies is set when rows that tie in the order are all kept or all dropped. First is set for TOP 1 WITH TIES.
	WithTies, First bool
	DistinctOn      []Expr
}

// A Select is the clauses from SELECT to WINDOW. A row of VALUES has only Items.
type Select struct {
	Span
	Distinct bool
	Items    []Item
	From     From
	Where    Expr
	// WhereSpan covers the condition with its parentheses. Without a WHERE it is the empty span where one would go.
	WhereSpan Span
	GroupBy   []Expr
	Having    Expr
	Windows   []*Window
}

// An Item is an entry of the select list.
type Item struct {
	Span
	// Expr is nil for a star, and Qualifier then holds the names before it.
	Expr      Expr
	Qualifier []string
	Alias     string
}

// A From is a *Table, a *Derived, a *TableFunction, a *Pivot or a *Join.
type From interface{ Pos() int }

// An Alias renames a table and perhaps its columns.
type Alias struct {
	Name    string
	Columns []string
	// ColumnsSpan covers the list of columns, with its parentheses and any types.
	ColumnsSpan Span
}

// A Table is a table, a view or a CTE, named by up to four parts. Its span covers the name.
type Table struct {
	Span
	Name  []string
	Alias Alias
	// Only is set for PostgreSQL's ONLY.
	Only bool
	// Whole covers ONLY, the name, the alias and any hints that are not in LockHints.
	Whole Span
	// LockHints covers T-SQL's hints if one of them changes how rows are locked or read, and is otherwise empty.
	LockHints Span
}

// A Pivot is T-SQL's PIVOT or UNPIVOT.
type Pivot struct {
	Span
	Source From
	// Aggregate is the call of a PIVOT, and For is the column whose values, listed in In, become columns.
	Aggregate *Call
	For       *Column
	// In lists the new columns of a PIVOT, or the columns that an UNPIVOT turns into rows.
	In []*Column
	// Value names the column of an UNPIVOT that holds those columns' values. For then names the one that holds their names.
	Value string
	Alias Alias
}

// A Derived is a query in a FROM clause.
type Derived struct {
	Span
	Query *Query
	Alias Alias
	// Lateral is set when it sees the tables before it.
	Lateral bool
}

// A TableFunction is a call in a FROM clause.
type TableFunction struct {
	Span
	Call *Call
	// Zipped has the calls of PostgreSQL's ROWS FROM, whose rows stand side by side. Call then spans it, with all their arguments.
	Zipped []ZippedCall
	Alias  Alias
	// Suffix covers WITH ORDINALITY, or OPENJSON's WITH clause, whose names are in Declared.
	Suffix     Span
	Ordinality bool
	Declared   []string
	// Remote is set when it reads another server, which is a fault.
	Remote bool
}

// A ZippedCall is a call in ROWS FROM, with the columns that are declared for it.
type ZippedCall struct {
	*Call
	Declared []string
}

// JoinKind says which side of a join keeps its unmatched rows.
type JoinKind uint8

// The joins. A comma is Cross.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Cross
)

// A Join has at most one of On and Using. Its span covers its keywords. OUTER APPLY is Left, and CROSS APPLY is Cross.
type Join struct {
	Span
	Kind        JoinKind
	Left, Right From
	On          Expr
	Using       []string
	// Natural covers the word NATURAL, and is empty without it. RightEnd is where the right side ends.
	Natural  Span
	RightEnd int
}

// An Expr is a *Column, *WholeRow, *Literal, *Clock, *Operation, *Call or *Subquery. Parentheses leave no trace.
type Expr interface {
	Pos() int
	Bounds() Span
}

// A WholeRow is PostgreSQL's alias.* in an expression.
type WholeRow struct {
	Span
	Qualifier []string
}

// A Clock is a word that stands for the current time, such as CURRENT_DATE.
type Clock struct {
	Span
	// Word is in upper case.
	Word string
}

// A Column is a reference to a column. Qualifier holds the names before it, such as a table's alias.
type Column struct {
	Span
	Qualifier []string
	Name      string
	// MayBeString is set for a lone name in double quotes, which SQLite reads as a string if no column has that name.
	MayBeString bool
}

// A Literal is a constant.
type Literal struct {
	Span
	// Text is a string's characters, or else the constant as written.
	Text     string
	IsString bool
}

// Op distinguishes the operations that the analysis treats differently.
type Op uint8

// The operations.
const (
	// Value is any operation not listed here that gives a value.
	Value Op = iota
	// Transform gives NULL if any of its arguments is NULL. Arithmetic is an example.
	Transform
	Cast
	Collate
	Row
	// Field selects a field of a composite value in PostgreSQL.
	Field
	// Case is a CASE or an IIF.
	Case
	// When wraps the condition of a CASE, an IIF or a FILTER, where unknown counts as false.
	When
	// Rollup is ROLLUP, CUBE or GROUPING SETS, or one set in them.
	Rollup

	// Test is any operation not listed here that gives a truth value. It and all that follow are conditions.
	Test
	And
	Or
	Not
	Equal
	// Compare is any other comparison of two values.
	Compare
	// NotDistinct is an equality that also holds between two NULLs.
	NotDistinct
	Between
	// Like is a match with a pattern.
	Like
	// InList compares its first argument with each of the others.
	InList
	// InArray is PostgreSQL's = ANY (array).
	InArray
	IsNotNull
)

// An Operation has any number of arguments, so a long chain is wide and not deep.
type Operation struct {
	Span
	Op   Op
	Args []Expr
	// Type is the first word of a Cast's type, in upper case. In SQLite, where any word may decide the affinity, it has the others too.
	Type string
	// Operators are the operators between the arguments of a Transform, or the one of a Compare.
	Operators []string
	// Results are the arguments of a Case that can be its value.
	Results []Expr
	// Field is the name that a Field selects.
	Field *Column
}

// A Call is a call of a function.
type Call struct {
	Span
	Name []string
	Args []Expr
	// Close is the position of the parenthesis that ends the arguments.
	Close int
	// OrderBy is the ORDER BY among the arguments, or the one of WITHIN GROUP.
	OrderBy Order
	Filter  Expr
	// Star is set for f(*).
	Star     bool
	Distinct bool
	Over     *Window
}

// Clauses lists the expressions of the call's ORDER BY and FILTER.
func (c *Call) Clauses() []Expr {
	if c.Filter == nil {
		return c.OrderBy.Exprs()
	}
	return append(c.OrderBy.Exprs(), c.Filter)
}

// A Window is an OVER clause, or an entry of a WINDOW clause.
type Window struct {
	// Span covers the parentheses, or the name that stands in their place.
	Span
	// Name is the name of an entry of a WINDOW clause. Base names the entry that this window builds on.
	Name, Base  string
	PartitionBy []Expr
	// PartitionSpan covers the PARTITION BY clause.
	PartitionSpan Span
	OrderBy       Order
	Frame         *Frame
}

// Exprs lists the expressions of all the window's clauses.
func (w *Window) Exprs() []Expr {
	exprs := slices.Concat(w.PartitionBy, w.OrderBy.Exprs())
	if w.Frame != nil {
		exprs = append(exprs, w.Frame.Offsets...)
	}
	return exprs
}

// A Frame says which rows of its partition a window function sees.
type Frame struct {
	Span
	Offsets []Expr
	// ByRows is set for a ROWS frame, which can separate rows that tie.
	ByRows bool
	// Whole is set when the frame is the whole partition.
	Whole bool
	// ExcludesPeers is set for EXCLUDE GROUP and EXCLUDE TIES.
	ExcludesPeers bool
}

// SubqueryKind says how an expression uses a subquery.
type SubqueryKind uint8

// These are the kinds of subquery. "= ANY" is parsed as In. "NOT IN" and "<> ALL" are parsed as a Not around an In.
const (
	Scalar SubqueryKind = iota
	// Array is PostgreSQL's ARRAY(SELECT ...).
	Array
	Exists
	In
	// Quantified is any other comparison with ANY or ALL.
	Quantified
)

// A Subquery is a query in an expression.
type Subquery struct {
	Span
	Kind SubqueryKind
	// Left is what In and Quantified compare with its rows.
	Left  Expr
	Query *Query
}
