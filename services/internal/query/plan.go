// Package query has the terms in which a model's SQL is understood: the dialects, the catalog that a source supplies, and
// the analysis and plan that come out. The work is done in its subpackages, none of which does any I/O. syntax parses a
// statement, bind resolves its names, solver and lineage find how a changed row leads to its roots, and analyze runs them
// on a model.
package query

import (
	"strconv"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Plan is all that the services need to run a model. It is stored as JSON.
type Plan struct {
	Root Level `json:"root"`
	// Tables are the tracked tables, each once. A snapshot-only plan has none.
	Tables []Tracked `json:"tables,omitempty"`
	// Reads names every table and view of the model, tracked or not.
	Reads []model.TableName `json:"reads"`
	// SharedKey is set when several rows can hold the same root key with different spellings. The database may then
	// return any of those spellings for the root.
	SharedKey bool `json:"sharedKey,omitempty"`
	// Clock is set when the statements compare rows with the time.
	Clock *Clock `json:"clock,omitempty"`
	// Rows estimates the number of roots, or is 0.
	Rows int64 `json:"-"`
}

// A Level is a level of the model with its defaults filled in and every label
// spelled as the statement spells it.
type Level struct {
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	// SQL is the user's statement, fit to stand between "(\n" and "\n)" as a
	// derived table. It has passed the parser.
	SQL string `json:"sql"`
	// With is a WITH clause that SQL depends on, followed by a line break. It has to begin the statement that SQL stands in.
	// Only T-SQL needs it, because it allows no WITH inside a derived table.
	With string `json:"with,omitempty"`
	// Option is T-SQL's OPTION clause, after a line break. It has to end the statement that SQL stands in.
	Option string `json:"option,omitempty"`
	// QuotedStrings has each name in double quotes that SQL has as a string, because no column had that name.
	QuotedStrings []string `json:"quotedStrings,omitempty"`
	// Keyed, if set, takes the place of SQL and With when rows are read by their keys.
	Keyed *Keyed `json:"keyed,omitempty"`
	// Columns are the statement's result columns, in its order.
	Columns []model.Column `json:"columns"`
	// Hidden names the Columns that were added to the statement to link, identify or order its rows. They become no fields.
	Hidden []string `json:"hidden,omitempty"`
	// Grouped is set when a database cannot merge the statement into a join around
	// it: it has GROUP BY, DISTINCT, a window function or a set operation, or reads a view.
	Grouped bool `json:"grouped,omitempty"`
	// Key holds the labels of the level's full key. It is empty for a child level whose rows nothing identifies, such as the
	// elements of an array. Every row of such a level is an item, even one that repeats another.
	Key []string `json:"key"`
	// Match says how rows are asked for: the root by its key, a child by its parent link.
	Match []Match `json:"match"`
	// OrderBy is the whole order of an array: the declared one, then the rest of the key.
	OrderBy     []Order           `json:"orderBy,omitempty"`
	Cardinality model.Cardinality `json:"cardinality,omitempty"`
	EmptyArray  model.EmptyArray  `json:"emptyArray,omitempty"`
	Children    []Level           `json:"children,omitempty"`
	// Exact lets a PostgreSQL source give values in the exact forms that package document defines. It is not stored with the plan.
	Exact bool `json:"-"`
}

// Statement is the level's whole statement, which can run by itself.
func (l *Level) Statement() string { return l.With + l.SQL }

// Keyed is a level's statement with conditions added that keep its grouped and windowed parts to the rows of the keys asked
// for. It gives the right rows for those keys, and any rows for others. Each field holds pieces of text. Between each two
// pieces goes the list of keys: a derived table without an alias, with a column for each Match, typed as its Given column.
type Keyed struct {
	With []string `json:"with,omitempty"`
	SQL  []string `json:"sql"`
}

// ListAlias is the alias of the list of links in a Search.
const ListAlias = "k"

// ListColumn is the column of a list of keys or links that holds the value at an index.
func ListColumn(i int) string { return "k" + strconv.Itoa(i) }

// An Order is one term of the order of an array.
type Order struct {
	Column     string `json:"column"`
	Descending bool   `json:"descending,omitempty"`
	// Nulls is FIRST or LAST, or empty where the database decides.
	Nulls string `json:"nulls,omitempty"`
}

// A Match compares a column of a level with one value of the keys asked for.
type Match struct {
	// Column is the level's own column.
	Column model.Column `json:"column"`
	// Given is the column that the values come from: the parent's, or for the
	// root the same as Column. Values are sent in its type and collation.
	Given model.Column `json:"given"`
}

// KeyColumns are the columns of the root key.
func (p *Plan) KeyColumns() []model.Column {
	columns := make([]model.Column, len(p.Root.Match))
	for i, match := range p.Root.Match {
		columns[i] = match.Column
	}
	return columns
}

// Tracked is a table whose changes are followed.
type Tracked struct {
	Name model.TableName `json:"name"`
	// Carry lists the columns whose values a change must carry, which are the links of all the table's nodes.
	Carry []model.Column `json:"carry"`
	// Watch names every column that a node reads, including Carry. If the log can tell, it reports which of these an update changed.
	Watch []string `json:"watch"`
	// Nodes has an entry for each route of each occurrence of the table in the model.
	Nodes []Node `json:"nodes"`
}

// A Node is one occurrence of a tracked table, with one of its routes. It has no route if it only sets RefreshesAll.
type Node struct {
	Level string `json:"level"`
	Alias string `json:"alias"`
	// Reads are the columns that this occurrence reads. An update of others changes nothing.
	Reads []string `json:"reads"`
	// Opaque is set when an update may matter although it changed none of
	// Reads, as when one of them is computed.
	Opaque bool `json:"opaque,omitempty"`
	// Removes are the changes that can take a root out of the result. Only these give permission to delete its document. A node
	// of a child level has none.
	Removes Changes `json:"removes,omitzero"`
	// RefreshesAll are the changes after which every document has to be read again, and those without a root deleted.
	RefreshesAll Changes `json:"refreshesAll,omitzero"`
	Route        Route   `json:"route"`
}

// Changes selects some of the changes of a table.
type Changes struct {
	Insert bool `json:"insert,omitempty"`
	Delete bool `json:"delete,omitempty"`
	// Update names the columns whose update counts.
	Update []string `json:"update,omitempty"`
	// AnyUpdate is set when one of the Update columns is computed, so that it can change without the log saying so.
	AnyUpdate bool `json:"anyUpdate,omitempty"`
}

// A Route leads from a changed row to root keys, through current rows and with
// no filters: too many roots are harmless, too few are a fault.
type Route struct {
	// Link are the changed table's columns that the route starts from.
	Link []model.Column `json:"link"`
	// Direct is set when the link's values are themselves a root key, in the
	// key's order and exactly as the root table has or had them.
	Direct bool `json:"direct,omitempty"`
	// Hops, if any, are joined in turn, and the last one's Out is the root key.
	// A direct route has a hop too where a key can be spelled in several ways,
	// and then both results count.
	Hops []Hop `json:"hops,omitempty"`
	// Searches take the place of Hops on a route that is more than equalities of columns. Its links may hold NULL, arrays and
	// JSON, and Link may have no column at all.
	Searches []Search `json:"searches,omitempty"`
}

// Exists reports whether this is a route, and not the zero value.
func (r *Route) Exists() bool { return r.Direct || len(r.Hops) > 0 || len(r.Searches) > 0 }

// The stages of a route's searches. Any other number is a stage inside a recursive query.
const (
	// StageLinks holds the links of the changed rows.
	StageLinks = 0
	// StageRoots holds the root keys that have been found.
	StageRoots = -1
)

// A Search is one statement of a route. It is run on the rows that have reached the stage From, and its results reach the stage To.
// Searches may form a circle, and are repeated until they find no new row. The statement is:
//
//	SELECT DISTINCT <Out> FROM <list> AS k <Joins> WHERE <Where>
//
// Each value in the list has to behave as it would in its Link column: with that type, collation and affinity.
type Search struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Link describes the columns of the list.
	Link []model.Column `json:"link"`
	// Joins and Where may be empty.
	Joins string `json:"joins,omitempty"`
	Where string `json:"where,omitempty"`
	// ListLast says that the list is best joined after Joins, whose first table has to be scanned. Joins then does not name the list.
	ListLast bool `json:"listLast,omitempty"`
	// Out has an expression for each of Columns. A root key that holds NULL is no result.
	Out     []string       `json:"out"`
	Columns []model.Column `json:"columns"`
	// Tables are the tables in Joins, in order.
	Tables []model.TableName `json:"tables,omitempty"`
}

// A Clock treats the passing of time as a change. Each of its Routes starts from a link of two values of the clock, an earlier
// and a later one. Together they find the roots with a row for which a comparison with the time has changed in between. Any of
// those roots may have been removed.
type Clock struct {
	// SQL is the expression that reads the source's clock, and Column describes its value.
	SQL    string       `json:"sql"`
	Column model.Column `json:"column"`
	Routes []Route      `json:"routes"`
	// Watches start from the same link, and lead to no root. If one has any result, every document has to be read again.
	Watches []Route `json:"watches,omitempty"`
}

// A Hop is a table on a route. Its In columns equal, pair by pair, the previous hop's Out columns, or the route's Link for the first hop.
type Hop struct {
	Table model.TableName `json:"table"`
	In    []model.Column  `json:"in"`
	Out   []model.Column  `json:"out"`
	// InFirst says, for each pair, that the statement has the In column on the
	// left of the equality. SQLite takes the collation from the left.
	InFirst []bool `json:"inFirst,omitempty"`
}
