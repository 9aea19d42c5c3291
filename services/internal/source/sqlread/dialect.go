// Package sqlread is the source.Reader of every SQL database. It writes the
// statements that page keys, follow routes and read levels, and a connector
// supplies what differs: a Dialect for the text and a Database to run it.
package sqlread

import (
	"context"
	"strconv"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A Dialect writes the parts of a statement that databases spell differently.
// It does no I/O.
type Dialect interface {
	// Quote makes an identifier of any name.
	Quote(name string) string
	// QuoteTable is a table's name as it goes into a statement.
	QuoteTable(name model.TableName) string
	// List is a derived table, in parentheses and without an alias, that has a
	// row for each key: the key's index in the column Ordinal, and its values,
	// typed as the columns, in ListColumn(0), ListColumn(1) and so on. A value
	// that its column cannot hold is NULL, or its row is left out. Every key has
	// as many values as there are columns.
	List(args *Args, columns []model.Column, keys [][]model.Value) string
	// TypedKeys is a derived table like a List, but without the Ordinal. Each value behaves in any expression as it would in its
	// column, because it has that column's type, collation and affinity.
	TypedKeys(args *Args, columns []model.Column, keys [][]model.Value) string
	// TypedLinks is like TypedKeys for the links of a search. It keeps the rows that hold NULL. It never drops a value that its
	// column cannot hold: it either reports false, or writes a list that fails the statement.
	TypedLinks(args *Args, columns []model.Column, links [][]model.Value) (string, bool)
	// Cast gives an expression the type and collation of its Column, and returns it with the column that results. Text of varying
	// length is not cut, since its column may have been widened.
	Cast(value Operand) Operand
	// Value is an expression for one value, typed so that it compares with the
	// column as the column orders. It may stand in a statement several times.
	// It reports false if the column cannot hold the value.
	Value(args *Args, column model.Column, value model.Value) (string, bool)
	// Equal returns the condition that two operands are equal, by the rules with which the database compares their columns.
	Equal(left, right Operand) string
	// Among is a condition that holds wherever column equals one of the values of
	// given, and that the database applies before it groups rows. It is empty
	// where the database does as well with the join to a List alone.
	Among(args *Args, column Operand, given model.Column, values []model.Value) string
	// Select is the expression by which a column is fetched.
	Select(column Operand) string
	// Limit bounds a result. One part follows the word SELECT and the other ends
	// the statement. Either may be empty.
	Limit(rows int) (head, tail string)
	// ComparesRows reports whether (a, b) > (x, y) is understood.
	ComparesRows() bool
}

// A Mixer is a Dialect in which a column of a union can hold both numbers and text, with all text ordered after the numbers. Its
// database may compare a number with the text of one branch as if both were text.
type Mixer interface {
	// LeastText is the literal that is greater than every number and no greater than any text.
	LeastText() string
}

// A Fencer is a Dialect whose planner sometimes has to be kept from merging a derived table into the statement around it.
type Fencer interface {
	// Fence is the clause that makes a derived table be planned by itself.
	Fence() string
}

// Ordinal is the column of a List that holds each key's index, from 0.
const Ordinal = "n"

// An Operand is a reference to a column.
type Operand struct {
	SQL    string
	Column model.Column
	// Listed is set on a column of a List, whose values came from Column.
	Listed bool
}

// Args are the parameters of a statement.
type Args []any

// Add appends a parameter and gives its number, from 1.
func (a *Args) Add(value any) string {
	*a = append(*a, value)
	return strconv.Itoa(len(*a))
}

// A Database runs statements. It and its transactions return errors that are
// fit for the source's callers: classified, and free of values.
type Database interface {
	// Begin takes a connection and starts a read-only transaction on it. The
	// context lasts as long as the transaction.
	Begin(ctx context.Context, o source.ReadOptions) (Tx, error)
}

// A Tx is a transaction of a Database.
type Tx interface {
	// Query calls row with the JSON of each row's values, which are valid until
	// it returns. An error from row is returned as it is. If the result's types
	// are not the statement's, Query gives no row and returns ShapeChanged.
	Query(ctx context.Context, s *Statement, row func(values [][]byte) error) error
	// End rolls back and frees the connection.
	End()
}

// A Checker is a Tx that can tell only afterwards whether the rows that it returned can be trusted.
type Checker interface {
	// Check is called once, after the last Query and before its rows are acted on.
	Check(ctx context.Context) error
}

// A Statement is one SELECT with what is expected of its result.
type Statement struct {
	SQL  string
	Args Args
	// Columns are the result's columns, each fetched by Dialect.Select.
	Columns []model.Column
	// Numbered is set when the result has a List's Ordinal before its Columns.
	// Otherwise the result is keys.
	Numbered bool
	// Stored, unless it is nil, has a reference to each of Columns as it is stored, before Dialect.Select
	// converts it. The references are valid in the FROM clause that From holds, in a statement that begins with With.
	Stored     []string
	With, From string
	// Search is set on a query.Search. If the database fails it because of a row's value, the error is a transient model.SQLError.
	Search bool
	// Links is set when the result is links of a search, in place of keys. See model.NewLink.
	Links bool
	// Level is the user's whole statement that the Columns come from, if any.
	Level string
	// Exact is copied from the query.Level.
	Exact bool
}

// ShapeChanged is the error for a column whose type is not the planned one.
func ShapeChanged(planned model.Column) error {
	return model.SourceShapeChanged.Issue("column %q is no longer of type %s", planned.Name, planned.Type.Name).Transient()
}
