// Package source is the contract between Rootstream and a database that it
// reads. A connector is a package that implements Source and passes the suite
// in sourcetest.
//
// Errors follow model.Error: a fatal one stops the entity, and all others are
// tried again. No error's text holds a credential or a value from a row.
package source

import (
	"context"
	"fmt"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// An Opener makes a source from its settings. It does not connect, so it fails
// only on settings that can never work, with model.ConnectionInvalid.
type Opener func(model.Source) (Source, error)

// A Source is one database. A process has one for each pipeline, and all of
// the pipeline's entities use it at once. No method keeps a connection of the
// pool after it returns, or needs two, so a pool of one cannot deadlock.
type Source interface {
	Catalog
	Reader
	Capturer
	Cleaner
	// Ping connects, and says what is wrong if it cannot.
	Ping(ctx context.Context) error
	// Identify asks which database this is. It needs no privilege.
	Identify(ctx context.Context) (model.Identity, error)
	// SetLimits applies changed limits to work that is under way.
	SetLimits(model.Limits)
	Close() error
}

// A Catalog answers questions about the database's structure. It changes nothing.
type Catalog interface {
	Dialect() query.Dialect
	// Schemas and Tables list what users made, in order of name.
	Schemas(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, schema string) ([]model.TableName, error)
	// Lookup resolves the names that statements use.
	Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error)
	// ResultColumns types the result of a statement that has passed the parser,
	// without running it. The database's refusal is a *SQLError.
	ResultColumns(ctx context.Context, statement string) ([]model.Column, error)
	// Version changes when one of the tables is dropped, or when its columns, keys, identity or capture change. It is called every
	// few seconds for every entity, so it should be very cheap, and its answer may be a second or two old.
	Version(ctx context.Context, tables []model.TableName) (string, error)
	// Refresh makes the next Version show all that was committed before this call, at least for these tables. None means all.
	Refresh(tables ...model.TableName)
	// Stamp returns a text that is never empty. The text differs from all earlier stamps if, before the call, one of the tables
	// had its columns, keys or identity altered or its values rewritten. Other events may change the stamp too, but a change to
	// rows never does. It is called after every batch, so it must be one cheap statement.
	Stamp(ctx context.Context, tables []model.TableName) (string, error)
	// Grants returns the statements that give the source's login exactly the privileges that it needs, and that
	// make the log record old values. Running the statements again changes nothing.
	Grants(ctx context.Context, needs Needs) ([]string, error)
}

// Needs are the objects that models use. The login may not see them yet.
type Needs struct {
	// Read lists the objects that are selected from, Tracked the tables whose changes are also followed,
	// and Called the scalar functions.
	Read, Tracked, Called []model.TableName
	// Columns lists the needed columns of the tables in Read. A table that is needed whole has no entry.
	Columns map[model.TableName][]string
	// OldValues lists the tables in Tracked that need their query.Capture.BeforeImageCure.
	OldValues []model.TableName
}

// ReadOptions govern a read. The timeout is for each statement.
type ReadOptions struct {
	Consistency model.ReadConsistency
	Timeout     time.Duration
	// AnyReplica lets a read-only replica answer, which may be behind. It is for reads that follow no change.
	AnyReplica bool
	// AcceptLoginView lets a read be filtered or masked. Without it, such a read
	// fails with a fatal model.RowLevelSecurity or model.MaskedColumn.
	AcceptLoginView bool
	// Reads lists the tables that are read. It is needed where the database cannot itself refuse a
	// filtered or masked read, so that the connector has to check each table.
	Reads []query.TableRead
	// Settings, if set, is a text from Surveyor.SessionSettings. The read has those settings, whichever its connection began with.
	Settings string
}

// OptionsOf takes the read options from a model's.
func OptionsOf(o model.Options) ReadOptions {
	return ReadOptions{Consistency: o.ReadConsistency, Timeout: o.QueryTimeout(), AcceptLoginView: o.AcceptLoginView}
}

// A Reader reads current rows. Every call sees all that was committed before it.
// The database compares and orders the keys. A key that its column cannot hold
// matches no row, and is not an error.
type Reader interface {
	Searcher
	// Keys returns the next distinct root keys after the given key, in the database's order. It leaves out
	// keys that hold NULL. The empty key sorts before all others.
	Keys(ctx context.Context, o ReadOptions, root *query.Level, after model.Key, limit int) ([]model.Key, error)
	// NullKeys counts the rows of a root level that Keys leaves out because their key holds NULL.
	NullKeys(ctx context.Context, o ReadOptions, root *query.Level) (int64, error)
	// UnreadableKeys counts the rows that Keys leaves out because their key has no UTF-8 form.
	UnreadableKeys(ctx context.Context, o ReadOptions, root *query.Level) (int64, error)
	// Follow returns the root keys that a route's hops reach from the links. It pages through them as Keys does.
	Follow(ctx context.Context, o ReadOptions, route *query.Route, links []model.Key, after model.Key, limit int) ([]model.Key, error)
	// Clock returns the present value of the database's clock, as it goes into a link.
	Clock(ctx context.Context, o ReadOptions, clock *query.Clock) (model.Value, error)
	// Duplicate looks, among at most sample rows of a level, for a key that
	// different rows share. It gives the empty key if there is none.
	Duplicate(ctx context.Context, o ReadOptions, level *query.Level, sample int) (model.Key, error)
	// TryRead checks that a statement, which has passed the parser, can be read under the options. It reads one row only if there
	// is no other way to tell. The issue, if any, means the same as one from analyze.Inspector's TryRead.
	TryRead(ctx context.Context, o ReadOptions, statement string) (*model.Issue, error)
	// Read runs fn in one read-only transaction. The rows that fn saw can be trusted only if Read returns no error.
	// It may run fn again, in a new transaction, after a statement has failed.
	Read(ctx context.Context, o ReadOptions, fn func(Tx) error) error
}

// A Tx reads levels from one state of the database.
type Tx interface {
	// Rows runs one statement and calls row for each row of the level that
	// matches one of the keys by level.Match, with that key's index. The rows
	// of one key come in level.OrderBy. A row that matches two keys comes twice.
	//
	// The values are the JSON of level.Columns, which may be only some of the
	// statement's, written as in a model.Key. They are valid until row returns.
	// The value of a Dynamic column may be wrapped in a document.AppendTyped pair.
	// If the result's types are no longer the level's, the error is a transient
	// model.SourceShapeChanged and no row is given. If a row has a text with no
	// UTF-8 form, the error may be model.ValueNotUTF8.
	Rows(ctx context.Context, level *query.Level, keys []model.Key, row func(index int, values [][]byte) error) error
	// FirstRows is like Rows, but leaves out the rows of each key that come after the given number. It may run several statements.
	// The level must have all of its statement's columns. If it has no OrderBy, no row is left out.
	FirstRows(ctx context.Context, level *query.Level, keys []model.Key, rows int, row func(index int, values [][]byte) error) error
}

// A SQLError is the database's refusal of a statement.
type SQLError struct {
	Message    string
	VendorCode int
	SQLState   string
	// Hint is set where the connector knows the cure, such as a grant.
	Hint string
}

func (e *SQLError) Error() string { return fmt.Sprintf("%s (SQLState %s)", e.Message, e.SQLState) }

// Issue is the refusal as model.SQLError.
func (e *SQLError) Issue() model.Issue {
	issue := model.SQLError.Issue("%v", e)
	if e.Hint != "" {
		issue.Hint = e.Hint
	}
	return issue
}
