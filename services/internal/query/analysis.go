package query

import "github.com/rootstream/rootstream/services/internal/model"

// An Analysis is all that is known of an entity's model before it runs.
type Analysis struct {
	// Plan is nil under model.ModeNotAssessed. It has Tables only if the verdict
	// is CDC and the entity is not snapshot-only.
	Plan    *Plan         `json:"-"`
	Verdict model.Verdict `json:"verdict"`
	// Issues include the verdict's reasons, errors first. An entity may run if none is an error.
	Issues []model.Issue `json:"issues"`
	// Levels come in the order of a document: each level, then its children.
	Levels []LevelReport `json:"levels"`
	Tables []TableReport `json:"tables"`
	// Selects lists each table and view with the columns that the login must be allowed to select, or with nil if it
	// needs all of them. A table is listed under both the statement's spelling and the catalog's.
	Selects []TableRead `json:"-"`
	// Starred lists each table and view under a * of the statements, with the columns that the * stands for.
	Starred []model.Star `json:"-"`
	// Called names the functions that are not built in, of the statements and of their unfolded views.
	Called []Name `json:"-"`
	// Unseen names the tracked tables that the catalog does not show to the login.
	Unseen []model.TableName `json:"-"`
	// Constructs lists the SQL features that any level uses.
	Constructs []Construct `json:"constructs"`
	// ReadConsistency is the isolation that reads will really have.
	ReadConsistency Isolation `json:"readConsistency,omitempty"`
	// EnableCapture holds the statements that capture the tracked tables, each once.
	EnableCapture []string `json:"enableCapture"`
	// Lineage has an entry for each occurrence of a table.
	Lineage []Occurrence `json:"lineage"`
	// Clock has an entry for each comparison with the time that is followed.
	Clock []ClockUse `json:"clock,omitempty"`
}

// Level finds the report of a level by its name, or gives nil.
func (a *Analysis) Level(name string) *LevelReport {
	for i := range a.Levels {
		if a.Levels[i].Name == name {
			return &a.Levels[i]
		}
	}
	return nil
}

// NeedCapture names the tracked tables whose capture is off or lacks a column that the model reads.
func (a *Analysis) NeedCapture() []model.TableName {
	var names []model.TableName
	for _, table := range a.Tables {
		if table.NeedsCapture() {
			names = append(names, table.Name)
		}
	}
	return names
}

// A LevelReport describes one level.
type LevelReport struct {
	Name string `json:"name"`
	// Parent is empty for the root.
	Parent string `json:"parent,omitempty"`
	// Columns are empty if the statement did not reach the database.
	Columns []ResultColumn `json:"columns"`
	// Hidden are the columns that were added to identify or order a child's rows, and become no fields.
	Hidden []ResultColumn `json:"-"`
	// Key is the declared key, or else the proposed one.
	Key []string `json:"key"`
	// ProposedKey holds the labels of the first table's primary key, after the
	// parent link of a child. It is empty unless the statement selects them all.
	ProposedKey []string `json:"proposedKey"`
	// SuggestedSQL is a rewritten statement that fixes one or more of its issues. It is empty if there is no such rewrite.
	SuggestedSQL string `json:"suggestedSql,omitempty"`
	// Reads lists every column that the statement reads, in any clause.
	Reads      []ColumnRef `json:"reads"`
	Constructs []Construct `json:"constructs"`
	// Examined is the subset of Reads that the statement uses other than as a plain item of its select list, as in a filter.
	Examined []ColumnRef `json:"-"`
	// Opaque is set when the statement may read columns that Reads lacks.
	Opaque bool `json:"-"`
}

// A ResultColumn is a column of a level, with its provenance.
type ResultColumn struct {
	model.Column
	// Plain is set when the value is a single source column, unchanged.
	Plain bool `json:"plain"`
	// Added is set for a key or an order that the statement does not select, and that was added to it.
	Added bool `json:"added,omitempty"`
	// Sources are all the columns that its value is computed from.
	Sources      []ColumnRef `json:"sources"`
	PersonalData bool        `json:"personalData"`
	// Masked says that a data access policy masks the column. This package never sets it: the code that applies the policy does.
	Masked bool `json:"masked,omitempty"`
}

// A ColumnRef names a column of a table or view.
type ColumnRef struct {
	Table  model.TableName `json:"table"`
	Column string          `json:"column"`
}

// A TableReport describes a table or view that the model reads.
type TableReport struct {
	Name    model.TableName `json:"name"`
	View    bool            `json:"view,omitempty"`
	Key     []string        `json:"key"`
	Capture CaptureState    `json:"capture"`
	// Unfolded is set for a view that is followed through its definition. The tables that it reads have reports of their own.
	Unfolded bool `json:"unfolded,omitempty"`
	// RefreshesAll is set for the tables in the entity's refreshAllOn.
	RefreshesAll bool `json:"refreshesAll,omitempty"`
	// ListedUntracked is set for the tables and views in the entity's untrackedTables.
	ListedUntracked bool `json:"listedUntracked,omitempty"`
	// Tracked is false for the entity's untracked tables and views, and for a table that only such a view reads.
	Tracked bool     `json:"tracked"`
	Roles   []Role   `json:"roles"`
	Levels  []string `json:"levels"`
	// NeedsOldValues is set if the table's BeforeImageCure has to be run before the entity can follow it.
	NeedsOldValues bool `json:"-"`
	// OldValues names the columns whose old values the routes need, whether or not the log gives them yet.
	OldValues []string `json:"-"`
	// Table is the catalog's entry.
	Table *Table `json:"-"`
}

// NeedsCapture reports whether the table is tracked, and its capture is off or lacks a column that the model reads.
func (t TableReport) NeedsCapture() bool {
	return t.Tracked && (t.Capture == CaptureDisabled || t.Capture == CaptureIncomplete)
}

// CaptureState says whether the source's log reports a table's changes.
type CaptureState string

// The states.
const (
	CaptureEnabled  CaptureState = "ENABLED"
	CaptureDisabled CaptureState = "NOT_ENABLED"
	// CaptureIncomplete means that capture is on, without a column that the model reads.
	CaptureIncomplete CaptureState = "COLUMNS_MISSING"
	CaptureImpossible CaptureState = "NOT_CAPTURABLE"
	// CaptureThroughTables is the state of an unfolded view, whose changes are those of its tables.
	CaptureThroughTables CaptureState = "THROUGH_TABLES"
)

// A Role is the way in which a table takes part in a level.
type Role string

// The roles.
const (
	// RoleRootKey is the table that gives the root key. RoleItems is the table that gives a child level's parent link.
	RoleRootKey Role = "ROOT_KEY_SOURCE"
	RoleItems   Role = "ITEM_SOURCE"
	// RoleLookup is a joined table that gives result columns, and RoleFilter is a joined table that gives none.
	RoleLookup   Role = "LOOKUP"
	RoleFilter   Role = "FILTER"
	RoleSubquery Role = "SUBQUERY"
)

// A Construct is a feature of SQL that a statement uses.
type Construct string

// The constructs.
const (
	InnerJoin      Construct = "INNER_JOIN"
	LeftJoin       Construct = "LEFT_JOIN"
	RightJoin      Construct = "RIGHT_JOIN"
	FullJoin       Construct = "FULL_JOIN"
	CrossJoin      Construct = "CROSS_JOIN"
	Where          Construct = "WHERE"
	GroupBy        Construct = "GROUP_BY"
	Having         Construct = "HAVING"
	Distinct       Construct = "DISTINCT"
	Aggregate      Construct = "AGGREGATE"
	WindowFunction Construct = "WINDOW_FUNCTION"
	Exists         Construct = "EXISTS"
	InSubquery     Construct = "IN_SUBQUERY"
	ScalarSubquery Construct = "SCALAR_SUBQUERY"
	DerivedTable   Construct = "DERIVED_TABLE"
	SetOperation   Construct = "SET_OPERATION"
	RowLimit       Construct = "ROW_LIMIT"
	UserFunction   Construct = "USER_FUNCTION"
	CTE            Construct = "CTE"
	RecursiveCTE   Construct = "RECURSIVE_CTE"
	Lateral        Construct = "LATERAL"
	View           Construct = "VIEW"
	Pivot          Construct = "PIVOT"
	ClockFilter    Construct = "CLOCK"
)

// Isolation is the isolation level that a model's readConsistency results in on a particular database.
type Isolation string

// The isolations.
const (
	Snapshot              Isolation = "SNAPSHOT"
	ReadCommittedSnapshot Isolation = "READ_COMMITTED_SNAPSHOT"
	ReadCommitted         Isolation = "READ_COMMITTED"
)

// An Occurrence is a table in a level, with its route to the root.
type Occurrence struct {
	Level   string          `json:"level"`
	Alias   string          `json:"alias"`
	Table   model.TableName `json:"table"`
	Role    Role            `json:"role"`
	Tracked bool            `json:"tracked"`
	// View names the view whose definition has this occurrence, if one does.
	View string `json:"view,omitempty"`
	// RefreshesAll is set when a change of the table refreshes every document, so that it needs no route.
	RefreshesAll bool `json:"refreshesAll,omitempty"`
	// OtherPaths are the routes that a change takes besides Path, such as one for each side of an OR.
	OtherPaths [][]Step `json:"otherPaths,omitempty"`
	// Reaches is false when no route leads to the root. Path is empty in that case, and also for the table that gives the root key.
	Reaches bool   `json:"reaches"`
	Path    []Step `json:"path"`
}

// A ClockUse is a comparison with the time in a level. Each of its Paths begins with the step from the clock to the rows that are compared.
type ClockUse struct {
	Level string   `json:"level"`
	Paths [][]Step `json:"paths"`
	// RefreshesAll is set if the rows that are compared bear on every document. The paths then end at those rows.
	RefreshesAll bool `json:"refreshesAll,omitempty"`
}

// A Step leads to the occurrence that Level and Alias name. Its To columns belong to that occurrence, and equal the From
// columns of the previous occurrence, pair by pair.
type Step struct {
	Level string   `json:"level"`
	Alias string   `json:"alias"`
	From  []string `json:"from"`
	To    []string `json:"to"`
	// Condition is set on a step that is more than equalities of columns. From and To then list the columns that it reads.
	Condition string `json:"condition,omitempty"`
	// Via is a join, a kind of subquery, ParentLink or Siblings.
	Via Construct `json:"via"`
	// Repeats is set when the step leads into a recursive query, whose steps are then taken again and again.
	Repeats bool `json:"repeats,omitempty"`
}

// The steps that are no construct of a statement.
const (
	// ParentLink is the step from a child level to its parent.
	ParentLink Construct = "PARENT_LINK"
	// Siblings is the step from a row to the others of its group or its window's partition.
	Siblings Construct = "SIBLINGS"
)
