package query

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Name is a table or function as a statement spells it, unquoted, and folded
// where the dialect folds. Parts that the statement leaves out are empty.
type Name struct {
	Database, Schema, Name string
}

// A Catalog is what the source knows of the objects that a model names. The
// source resolves each name, since only it knows its default schema and collation.
type Catalog struct {
	Database Database
	// Tables and Functions have no entry for a name that does not exist.
	Tables    map[Name]*Table
	Functions map[Name]Function
}

// Database holds the facts that concern every table of a source.
type Database struct {
	// SnapshotIsolation and ReadCommittedSnapshot say which versioned reads it allows.
	SnapshotIsolation     bool
	ReadCommittedSnapshot bool
	// Replica is set on a read-only secondary.
	Replica bool
	// UnmaskCure is the statement that lets the login read masked columns as they are.
	UnmaskCure string
}

// A Table is a table or view, with what the source's log says of its changes.
type Table struct {
	// Name is the catalog's own spelling, with any synonym resolved.
	Name          model.TableName
	Marks         TableMarks
	View          bool
	OtherDatabase bool
	// MemoryOptimized tables cannot be read at every isolation level.
	MemoryOptimized bool
	// Deterministic applies only to views. It is also false when the login cannot see the definition.
	Deterministic bool
	// Definition is a view's SELECT, or its whole CREATE VIEW statement. It is empty for a table and a materialized view, and if the
	// login cannot see it. DefinitionCure is then the statement that lets the login see it, if there is one.
	Definition, DefinitionCure string
	// Opaque keeps a view from being unfolded. A data access policy sets it on a view that it trusts.
	Opaque     bool
	Columns    []TableColumn
	PrimaryKey []string
	// KeyIsRowID is set if SQLite's rowid is another name for the primary key.
	KeyIsRowID bool
	Indexes    []Index
	// IndexedExpressions has the first term of each index that begins with an expression, as the database prints it.
	IndexedExpressions []string
	ForeignKeys        []ForeignKey
	// Rows is the catalog's estimate of the table's size, or 0.
	Rows    int64
	Capture Capture
	// Filter is a model.RowLevelSecurity issue if a policy may hide some of the table's rows from the login, and otherwise nil.
	Filter *model.Issue
	// Warnings apply to every entity that reads the table.
	Warnings []model.Issue
}

// A TableRead is a table with the columns that a model reads of it.
type TableRead struct {
	Name    model.TableName
	Columns []string
}

// A TableColumn is a column of a table.
type TableColumn struct {
	model.Column
	Marks  ColumnMarks
	Traces ColumnTraces
	// Computed columns change without the log saying so.
	Computed bool
	// Generated columns are computed from others, and the log does report them.
	Generated bool
	// Masked columns give this login masked values.
	Masked bool
	// Encrypted columns are encrypted by the application, with a key that the database lacks.
	Encrypted bool
	// Sensitive columns are classified as personal data in the catalog.
	Sensitive bool
	// Captured is set when the log notices a change of this column, and
	// BeforeImage when it also gives the value that a changed row had. Where
	// capture is not enabled yet, both say how it will be once it is.
	Captured    bool
	BeforeImage bool
	// Obstacle says why the log can never notice a change of this column, if it cannot.
	Obstacle string
}

// TableMarks distinguish a table from an earlier or later one of the same name. A field is zero if the database does not report it.
type TableMarks struct {
	ID int64 `json:"id,omitempty"`
	// Storage changes when the database rewrites all of the table's rows.
	Storage string `json:"storage,omitempty"`
	// Defined changes whenever a view is given a definition, even the one that it had.
	Defined string `json:"defined,omitempty"`
}

// ColumnMarks show whether a column has been renamed, replaced or altered. A field is zero if the database does not report it.
type ColumnMarks struct {
	// ID stays through a rename, and is never used again in the table.
	ID int `json:"id,omitempty"`
	// Version changes whenever the column is altered, and may change without that.
	// Settings changes when it is altered in something other than its type and values.
	Version  string `json:"version,omitempty"`
	Settings string `json:"settings,omitempty"`
	// Labels represents the attributes of the composite types within the column's type, followed by the values of its
	// enums. Adding an enum value only makes it longer.
	Labels string `json:"labels,omitempty"`
	// TypeVersion changes whenever one of those composites or enums is altered, even if that is undone.
	TypeVersion string `json:"typeVersion,omitempty"`
	// Expression represents the expression of a column that is computed when it is read.
	Expression string `json:"expression,omitempty"`
}

// ColumnTraces help to tell whether a column with a new Version was itself altered. They are never stored.
type ColumnTraces struct {
	// Layout is set by servers on which a change of one column's type also gives every
	// later column a new Version. All of those columns then have the same Layout.
	Layout string
}

// An Index lists the key columns of an index. Partial indexes are left out.
type Index struct {
	Columns []string
	Unique  bool
}

// A ForeignKey leads from Columns to the References of another table.
type ForeignKey struct {
	Name       string
	Columns    []string
	Table      model.TableName
	References []string
}

// Capture is the state of change capture on a table.
type Capture struct {
	Enabled bool
	// Enable holds the statements that turn it on.
	Enable []string
	// EnableRefusal is set when Rootstream will not run the Enable statements itself, because that would harm the application.
	EnableRefusal *model.Issue
	// Obstacle says why the table cannot be captured, if it cannot.
	Obstacle string
	// Keyless is set when capture is sound although there is no primary key.
	Keyless bool
	// BeforeImageCure is the statement that gives every column a before image, if one does.
	BeforeImageCure string
	// CuresBeforeImage is set when the source gives the table the before images that a model needs, as it enables capture.
	CuresBeforeImage bool
	// ReplicaIdentity is nil unless a setting of the table decides which columns have a before image.
	ReplicaIdentity *ReplicaIdentity
	// SecondInstance is set when the capture lacks columns, and cannot get them until that instance is dropped.
	SecondInstance *SecondInstance
	// StopWarning says which routine work on the table will stop an entity. It applies only to an entity that no sweep can repair.
	StopWarning *model.Issue
	// Warnings apply only to entities that track the table. A warning about partition switches is an example.
	Warnings []model.Issue
}

// A ReplicaIdentity is a table's setting of the old values that it logs. Such a log notices a change that lacks one.
type ReplicaIdentity struct {
	// Settings is the present setting, for a model.Baseline.
	Settings string
	// Advise returns the warnings for an entity that needs the old values of these columns.
	Advise func(columns []string) []model.Issue
	// Unguarded is set if an ordinary change of the table, as it is now, would fail the application's writes while it is followed.
	Unguarded *model.Issue
	// KeptFull is set if the source prevents that by having the table log every old value, whichever of them a model needs.
	KeptFull bool
	// Published is set if the table is followed already, so that one more entity puts its writes at no more risk.
	Published bool
}

// A SecondInstance is a capture instance that Rootstream created beside a table's first one, and to which no other user
// has been given access.
type SecondInstance struct {
	// ID is unique among capture instances, even across databases.
	ID string
	// Columns are the columns that only this instance captures.
	Columns []string
}

// A Function describes a SQL function, as the catalog or the built-in lists know it.
type Function struct {
	// BuiltIn functions come with the database and read no table.
	BuiltIn bool
	// Deterministic is also false when the login cannot see the definition.
	Deterministic bool
	// ReadsNoTable is set for a user's function that is known to compute its value from its arguments alone.
	ReadsNoTable bool
	// Aggregate is set for aggregate functions, ReturnsSet for those that multiply rows.
	Aggregate  bool
	ReturnsSet bool
}

// MaskedIssue makes the issue for columns whose values are masked for the login. cure is the statement that unmasks them.
func MaskedIssue(table model.TableName, columns []string, cure string) model.Issue {
	return model.MaskedColumn.Issue("the login reads %s of %s masked", strings.Join(columns, ", "), table).
		WithHint("Leave the column out, set options.acceptLoginView to copy the masked values, or run: %s", cure)
}
