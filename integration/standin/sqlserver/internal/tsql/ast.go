package tsql

import (
	"math"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// Name is a dotted name; an omitted part is empty.
type Name []string

// Part returns the part that lies n from the end, or "".
func (n Name) Part(fromEnd int) string {
	if fromEnd >= len(n) {
		return ""
	}
	return n[len(n)-1-fromEnd]
}

func (n Name) String() string { return strings.Join(n, ".") }

// Op is the sort of an expression.
type Op uint8

// The sorts of expression, with the fields that each uses. Those from Compare on are conditions.
const (
	Literal    Op = iota // Value, Type
	Column               // Name
	Variable             // Text
	Star                 // Name, the qualifier
	Default              // the keyword DEFAULT
	Arithmetic           // Text, one or two Args
	Call                 // Name, Args, Distinct, Over, Order (WITHIN GROUP)
	Member               // Text (a method's ends in "()"), Args: the value, then the arguments
	Static               // Type, Text, Args
	Cast                 // Type, Args (value and style), Text ("TRY" or empty)
	Collate              // Text, Args
	Case                 // Args: condition, result, ..., else
	Subquery             // Query
	Compare              // Text, Args
	And                  // Args
	Or                   // Args
	Not                  // Args
	IsNull               // Args
	Like                 // Args: text, pattern, escape
	In                   // Args: value, then the list unless there is a Query
	Exists               // Query
	Any                  // Text (the comparison), Args, Query
)

// Expr is a scalar expression or a condition.
type Expr struct {
	Op       Op
	Distinct bool
	Text     string
	Name     Name
	Args     []*Expr
	Value    value.Value
	Type     value.Type
	Query    *Query
	Over     *Window
	Order    []Order
}

// Window is an OVER clause.
type Window struct {
	Partition []*Expr
	Order     []Order
	Frame     *Frame
}

// Frame is a ROWS or RANGE clause. Its ends count from the current row, and are negative before it.
type Frame struct {
	Rows       bool
	Start, End int
}

// Unbounded is the distance to the end of a partition.
const Unbounded = math.MaxInt32

// Order is one term of an ORDER BY.
type Order struct {
	Expr *Expr
	Desc bool
}

// Query is a SELECT or, when SetOp is set, a combination of Left and Right.
type Query struct {
	With        []CommonTable
	SetOp       string
	Left, Right *Query

	Distinct bool
	Top      *Expr
	Percent  bool
	WithTies bool
	Items    []Item
	Into     Name
	From     *Source
	Where    *Expr
	GroupBy  []*Expr
	Having   *Expr

	// GroupingSets lists the terms of each grouping that ROLLUP, CUBE or GROUPING SETS asks for.
	GroupingSets [][]*Expr

	Order         []Order
	Offset, Fetch *Expr
	For           *For
	MaxRecursion  *int
	Nested        bool // it is not a statement
}

// For is a FOR JSON or FOR XML clause.
type For struct {
	XML, Auto           bool
	Root                *string
	Element             string // of each row, in XML
	Typed               bool   // the result is of type xml
	IncludeNulls        bool
	WithoutArrayWrapper bool
}

// CommonTable is one definition of a WITH clause.
type CommonTable struct {
	Name    string
	Columns []string
	Query   *Query
}

// Item is one entry of a select list. With a Variable it is an assignment.
type Item struct {
	Expr     *Expr
	Alias    string
	Variable string
}

// SourceKind is the sort of a FROM item.
type SourceKind uint8

// The sorts of FROM item.
const (
	NamedTable SourceKind = iota
	DerivedTable
	ValuesTable
	FunctionTable
	ChangesTable
	PivotTable
	UnpivotTable
	InnerJoin
	LeftJoin
	RightJoin
	FullJoin
	CrossApply
	OuterApply
)

// Source is a FROM item or a join of two.
type Source struct {
	Kind        SourceKind
	Name        Name
	Alias       string
	Columns     []string
	Hints       []string
	Query       *Query
	Rows        [][]*Expr
	Args        []*Expr
	Schema      []JSONColumn
	Left, Right *Source
	On          *Expr
	Pivot       *Pivot
}

// Pivot is a PIVOT or an UNPIVOT of its Input. Only a PIVOT has an Aggregate.
type Pivot struct {
	Input      *Source
	Aggregate  Name
	Value, For Name
	In         []string
}

// JSONColumn is a column in the WITH clause of OPENJSON.
type JSONColumn struct {
	Name, Path, Collation string
	Type                  value.Type
	AsJSON                bool
}

// Statement is one statement with its place in the batch. Its Body is a *Query or a pointer to one of the types below.
type Statement struct {
	Body any
	Text string
	Line int
}

// Modify is an INSERT, UPDATE, DELETE or MERGE. The first three have one Action.
type Modify struct {
	Verb    string
	With    []CommonTable
	Top     *Expr
	Target  *Source
	From    *Source
	Where   *Expr // for MERGE, the ON condition
	Actions []Action
	Output  []Item

	MaxRecursion *int
}

// Match tells which rows an action of a MERGE takes.
type Match uint8

// The WHEN clauses of a MERGE.
const (
	Matched Match = iota
	NotMatchedByTarget
	NotMatchedBySource
)

// Action is what a Modify does to a row.
type Action struct {
	Verb    string
	When    Match
	If      *Expr
	Columns []Name
	Rows    [][]*Expr // an UPDATE has one, of the new values
	Query   *Query
}

// ColumnDef declares a column, a variable or a parameter.
type ColumnDef struct {
	Name            string
	Type            value.Type
	Collation       string
	Null, NotNull   bool
	Identity        bool
	Seed, Increment int64
	Computed        *Expr
	ComputedText    string
	Persisted       bool
	Mask            string
	Sparse          bool
	ColumnSet       bool
	Encryption      string // DETERMINISTIC or RANDOMIZED, under Always Encrypted
	Value           *Expr
	Output          bool
}

// ConstraintDef declares a constraint or an index. Kind is its type in sys.objects (PK, UQ, F, C, D) or IX.
type ConstraintDef struct {
	Kind, Name              string
	Columns, Include        []string
	Desc                    []bool
	Unique                  bool
	Clustered, Nonclustered bool
	Expr                    *Expr
	ExprText                string
	References              Name
	ReferencedColumns       []string
	OnDelete, OnUpdate      string
}

// TableDef is the body of a CREATE TABLE, or what an ALTER TABLE adds.
type TableDef struct {
	Columns     []ColumnDef
	Constraints []ConstraintDef
}

// Argument is an argument of EXEC.
type Argument struct {
	Name   string
	Value  *Expr
	Output bool
}

// The statements of control flow and of the session.
type (
	// Block is BEGIN ... END, or with HasCatch a TRY block.
	Block struct {
		Body, Catch []Statement
		HasCatch    bool
	}
	// If is IF or, with Loop, WHILE.
	If struct {
		Condition  *Expr
		Then, Else []Statement
		Loop       bool
	}
	// Jump is BREAK, CONTINUE or RETURN.
	Jump struct {
		Verb  string
		Value *Expr
	}
	// Declare declares scalar variables.
	Declare struct{ Variables []ColumnDef }
	// Assign is SET @variable.
	Assign struct {
		Variable string
		Value    *Expr
	}
	// SetOption is SET for session options.
	SetOption struct {
		Options []string
		Table   Name
		Value   string
	}
	// Transaction is BEGIN, COMMIT, ROLLBACK or SAVE.
	Transaction struct{ Verb, Name string }
	// Signal is PRINT, THROW, RAISERROR, WAITFOR, KILL or RECONFIGURE.
	Signal struct {
		Verb string
		Args []*Expr
	}
	// Exec calls a procedure or, with Dynamic, runs a string.
	Exec struct {
		Procedure Name
		Status    string
		Args      []Argument
		Dynamic   *Expr
	}
	// Use changes the session's database.
	Use struct{ Database string }
)

// The statements that define and administer.
type (
	// CreateTable also declares table variables.
	CreateTable struct {
		Name Name
		TableDef
		Scheme, PartitionColumn string
		MemoryOptimized         bool
		Node                    bool // of a graph
	}
	// AlterTable carries one Action, named by its keywords. CREATE INDEX, DROP INDEX and CREATE TRIGGER take this form too.
	AlterTable struct {
		Name   Name
		Action string
		TableDef
		Drops          []Dropped
		Constraint     string
		Validation     string // CHECK or NOCHECK, after WITH
		ColumnsUpdated bool
		Trigger        Trigger
	}
	// Dropped is a COLUMN, CONSTRAINT or INDEX to drop.
	Dropped struct {
		Kind, Name string
		IfExists   bool
	}
	// CreateModule creates or alters a view (V), a scalar function (FN), a procedure (P) or an inline table function (IF).
	CreateModule struct {
		Kind          string
		Name          Name
		Create, Alter bool
		SchemaBound   bool
		Encrypted     bool
		Columns       []string
		Parameters    []ColumnDef
		Returns       value.Type
		Query         *Query
		Body          []Statement
	}
	// Trigger runs after the Events on its table: INSERT, UPDATE or DELETE.
	Trigger struct {
		Name   string
		Events []string
		Body   []Statement
	}
	// Create makes a DATABASE, SCHEMA, SYNONYM, LOGIN, USER or ROLE.
	Create struct {
		Kind                       string
		Name, For                  Name
		Collation, Password, Login string
		OwnedByDBO                 bool // of a schema
	}
	// Drop removes objects, a database, a schema or a principal.
	Drop struct {
		Kind     string
		Names    []Name
		IfExists bool
	}
	// Truncate is TRUNCATE TABLE.
	Truncate struct {
		Name       Name
		Partitions []*Expr
	}
	// AlterDatabase sets one option. An empty Name is the current database.
	AlterDatabase struct {
		Name, Option, Value string
		Settings            map[string]string
		RollBack            bool
	}
	// AlterLogin changes a password, or enables or disables a login.
	AlterLogin struct{ Name, Action, Password string }
	// AlterRole adds or drops a member.
	AlterRole struct {
		Role, Member string
		Server, Add  bool
	}
	// Grant is GRANT, DENY or REVOKE. Class is OBJECT, SCHEMA, DATABASE or empty.
	Grant struct {
		Verb, Class string
		Permissions []string
		On          Name
		Columns     []string
		To          []string
	}
	// Backup is BACKUP DATABASE or RESTORE DATABASE.
	Backup struct {
		Database, Disk   string
		Restore, KeepCDC bool
	}
	// Classify is ADD SENSITIVITY CLASSIFICATION.
	Classify struct {
		Columns  []Name
		Settings map[string]string
	}
	// CreatePolicy is CREATE SECURITY POLICY with filter predicates.
	CreatePolicy struct {
		Name    Name
		Filters []PolicyFilter
		Enabled bool
	}
	// PolicyFilter is one predicate. A block predicate comes After an INSERT or an UPDATE, and a filter after neither.
	PolicyFilter struct {
		Table, Function Name
		Args            []*Expr
		Text, After     string
	}
)
