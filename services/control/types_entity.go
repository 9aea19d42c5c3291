package control

import (
	"encoding/json"

	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// An Entity is an entity as it is saved and listed: a source side, and a
// target side that maps its columns.
type Entity struct {
	EntityID      string        `json:"entityId,omitempty" doc:"Left out for a new entity."`
	EntityName    string        `json:"entityName"`
	GroupID       string        `json:"groupId,omitempty" doc:"The name of its group."`
	Revision      uint64        `json:"revision,omitempty" doc:"Rises with each change. A save ignores it."`
	IfRevision    uint64        `json:"ifRevision,omitempty" doc:"If given, the save is refused unless the entity still has this revision."`
	AgentEntities []AgentEntity `json:"agentEntities"`
}

// Entities is the body of a save, and the answer to a listing.
type Entities struct {
	Entities []Entity `json:"entities" required:"true"`
}

// AgentEntityType is the kind of one side of an entity.
type AgentEntityType string

// The kinds. A source side is a Query or a SingleTable, and a target side a
// NoSqlEntity or a SingleTable.
const (
	TypeQuery       AgentEntityType = "Query"
	TypeSingleTable AgentEntityType = "SingleTable"
	TypeNoSQL       AgentEntityType = "NoSqlEntity"
)

// An AgentEntity is one side of an entity.
type AgentEntity struct {
	Type          AgentEntityType `json:"type" doc:"Query, SingleTable or NoSqlEntity."`
	AgentEntityID string          `json:"agentEntityId,omitempty"`
	EntityID      string          `json:"entityId,omitempty"`
	EntityName    string          `json:"entityName,omitempty"`
	AgentID       string          `json:"agentId,omitempty"`
	EntityType    EntityType      `json:"entityType"`

	// Model and UntrackedTables are a Query's.
	Model           *Model   `json:"model,omitempty"`
	UntrackedTables []string `json:"untrackedTables,omitempty"`
	// PersonalData overrides the personal-data flag of a label.
	PersonalData map[string]bool `json:"personalData,omitempty"`

	// EntityObject or Table names the table or collection.
	EntityObject *EntityObject `json:"entityObject,omitempty"`
	Table        *Table        `json:"table,omitempty"`
	Columns      []Column      `json:"columns,omitempty"`
	// Keys are the key's columns in order. Without them, the key is the columns that are isPK.
	Keys       []Column    `json:"keys,omitempty"`
	KeyMapping *KeyMapping `json:"keyMapping,omitempty"`

	// Options, SchemaChanges and ColumnFilter are a source table's.
	Options       model.Options       `json:"options,omitzero"`
	SchemaChanges model.SchemaChanges `json:"schemaChanges,omitempty"`
	ColumnFilter  model.ColumnFilter  `json:"columnFilter,omitzero"`
}

// EntityType holds the settings of a side.
type EntityType struct {
	Type         string `json:"type" doc:"Source or Target."`
	SnapshotOnly bool   `json:"snapshotOnly,omitempty"`
	// UnlockedSchema is taken to mean the columns that the table has at the save.
	UnlockedSchema bool `json:"unlockedSchema,omitempty"`

	InsertConflictStrategy model.WriteStrategy `json:"insertConflictStrategy,omitempty" doc:"FAIL, SKIP or UPSERT."`
	ColumnsMappingMatrix   []Mapping           `json:"columnsMappingMatrix,omitempty" doc:"An empty matrix maps by name."`
	FieldFunctions         []FieldFunction     `json:"fieldFunctions,omitempty"`
	OwnsCollection         bool                `json:"ownsCollection,omitempty"`
	DocumentColumn         string              `json:"documentColumn,omitempty"`
	CreateTable            bool                `json:"createTable,omitempty"`
}

// An EntityObject is a collection, a NATS KV bucket or a table.
type EntityObject struct {
	ID         ID     `json:"id"`
	Scope      string `json:"scope,omitempty"`
	Schema     string `json:"schema,omitempty"`
	Collection string `json:"collection,omitempty"`
	Bucket     string `json:"bucket,omitempty"`
}

// A Mapping feeds target columns from source columns, pair by pair.
type Mapping struct {
	SourceTableObjectID ID   `json:"sourceTableObjectId"`
	TargetTableObjectID ID   `json:"targetTableObjectId"`
	SourceColumnIDs     []ID `json:"sourceColumnIds"`
	TargetColumnIDs     []ID `json:"targetColumnIds"`
}

// A FieldFunction computes a target column. Only static values are supported.
type FieldFunction struct {
	TableID    ID         `json:"tableId,omitempty"`
	ColumnID   ID         `json:"columnId"`
	Expression Expression `json:"expression"`
}

// An Expression is a value that does not come from the source as it is.
type Expression struct {
	_ struct{} `additionalProperties:"true"`

	Type             string          `json:"type,omitempty" doc:"StaticStr for a static field."`
	StaticValue      json.RawMessage `json:"staticValue,omitempty"`
	IsTechnicalField bool            `json:"isTechnicalField,omitempty"`
}

// A KeyMapping turns a root key into a document id.
type KeyMapping struct {
	Prefix         string               `json:"prefix"`
	Suffix         string               `json:"suffix"`
	Separator      *string              `json:"separator,omitempty" doc:"::, -, _, / or empty. The default is ::."`
	Keys           []ID                 `json:"keys" doc:"The ids of the root key's labels. Empty means the key's own order."`
	ValueRendering model.ValueRendering `json:"valueRendering,omitempty" doc:"TRIMMED, GS1 or GS1_DROP_NULLS."`
}

// A Column is a column of a table or a level, or a field of a target.
type Column struct {
	ID         ID     `json:"id"`
	Name       string `json:"name"`
	Position   int    `json:"position"`
	DataType   string `json:"dataType"`
	IsPK       bool   `json:"isPK"`
	IsNullable bool   `json:"isNullable"`

	// Family, Plain, Sources, PersonalData and Masked are for the reader. A save ignores them.
	Family       model.Family      `json:"family,omitempty"`
	Plain        bool              `json:"plain,omitempty"`
	Sources      []query.ColumnRef `json:"sources,omitempty"`
	PersonalData bool              `json:"personalData,omitempty"`
	Masked       bool              `json:"masked,omitempty" doc:"A data access policy masks it for the caller."`

	// Type, StaticValue and IsTechnicalField make a target column a static field.
	Type             string          `json:"type,omitempty"`
	StaticValue      json.RawMessage `json:"staticValue,omitempty"`
	IsTechnicalField bool            `json:"isTechnicalField,omitempty"`
	// Expression says the same as a field function on this column.
	Expression *Expression `json:"expression,omitempty"`
}

// A Model describes a document as a tree of levels.
type Model struct {
	Root    Level         `json:"root" required:"true"`
	Options model.Options `json:"options,omitzero"`
}

// A Level is one SELECT and its place in the document.
type Level struct {
	Name        string            `json:"name"`
	Path        string            `json:"path,omitempty"`
	Cardinality model.Cardinality `json:"cardinality,omitempty" doc:"MANY or ONE."`
	Columns     []Column          `json:"columns" doc:"Describe fills them."`
	Key         []string          `json:"key"`
	ParentLink  []model.Link      `json:"parentLink,omitempty"`
	OrderBy     []model.Order     `json:"orderBy,omitempty"`
	EmptyArray  model.EmptyArray  `json:"emptyArray,omitempty" doc:"EMPTY or OMIT."`
	Source      LevelSource       `json:"source"`
	Children    []Level           `json:"children,omitempty"`

	// ID, Container, ProposedKey and SuggestedSQL come from describe. A save ignores them.
	ID ID `json:"id,omitempty"`
	// Container is the column that stands for a child level in its parent.
	Container    *Column  `json:"container,omitempty"`
	ProposedKey  []string `json:"proposedKey,omitempty"`
	SuggestedSQL string   `json:"suggestedSql,omitempty"`
}

// A LevelSource is a level's statement.
type LevelSource struct {
	Type  string `json:"type" doc:"Sql."`
	Query string `json:"query"`
}

// A DescribeRequest asks what a model's statements give, and how it can run.
type DescribeRequest struct {
	Model              Model    `json:"model" required:"true"`
	CheckKeyUniqueness bool     `json:"checkKeyUniqueness,omitempty"`
	UntrackedTables    []string `json:"untrackedTables,omitempty"`
	// SnapshotOnly makes the reasons of a SNAPSHOT_ONLY verdict warnings. So does leaving it out.
	SnapshotOnly *bool           `json:"snapshotOnly,omitempty"`
	PersonalData map[string]bool `json:"personalData,omitempty"`
}

// A Description is a model with its columns filled in, and all that is known of it.
type Description struct {
	Model           Model               `json:"model"`
	Verdict         model.Verdict       `json:"verdict"`
	Issues          []model.Issue       `json:"issues"`
	Tables          []query.TableReport `json:"tables"`
	Constructs      []query.Construct   `json:"constructs"`
	ReadConsistency query.Isolation     `json:"readConsistency,omitempty"`
	EnableCapture   []string            `json:"enableCapture" doc:"The statements that capture the tracked tables."`
	Lineage         []query.Occurrence  `json:"lineage"`
}

// A DraftRequest asks for the whole payload of an entity. It has a Model or a Table.
type DraftRequest struct {
	EntityName      string           `json:"entityName" required:"true"`
	Model           *Model           `json:"model,omitempty"`
	Table           *model.TableName `json:"table,omitempty"`
	UntrackedTables []string         `json:"untrackedTables,omitempty"`
	SnapshotOnly    *bool            `json:"snapshotOnly,omitempty" doc:"The default is true for a model, and false for a table."`

	TargetSchema     string `json:"targetSchema,omitempty"`
	TargetTable      string `json:"targetTable,omitempty"`
	TargetScope      string `json:"targetScope,omitempty"`
	TargetCollection string `json:"targetCollection,omitempty" doc:"The collection, or the NATS KV bucket."`
	DocumentIDPrefix string `json:"documentIdPrefix,omitempty"`
}

// A Draft is an entity that has not been saved.
type Draft struct {
	Entity  Entity        `json:"entity"`
	Verdict model.Verdict `json:"verdict"`
	Issues  []model.Issue `json:"issues"`
}

// A RootKey is the values of a root key. A number may come as a string.
type RootKey []json.RawMessage

// A PreviewRequest asks for the documents that an entity would write.
type PreviewRequest struct {
	// Entity is left out where the route names a saved one.
	Entity   *Entity   `json:"entity,omitempty"`
	RootKeys []RootKey `json:"rootKeys,omitempty"`
	Limit    int       `json:"limit,omitempty" doc:"The default is 10, and the most is 50."`
}

// A Preview is documents as they would be written, with personal data masked.
type Preview struct {
	Documents       []Document    `json:"documents"`
	MissingRootKeys []RootKey     `json:"missingRootKeys"`
	Failures        []Failure     `json:"failures"`
	Issues          []model.Issue `json:"issues"`
}

// A Document is one root's document.
type Document struct {
	RootKey     RootKey         `json:"rootKey"`
	DocumentID  string          `json:"documentId"`
	Body        json.RawMessage `json:"body"`
	SizeBytes   int             `json:"sizeBytes"`
	MaskedPaths []string        `json:"maskedPaths"`
}

// A Failure is a root that would be skipped, or would stop the entity.
type Failure struct {
	RootKey    RootKey `json:"rootKey"`
	DocumentID string  `json:"documentId"`
	model.Issue
	StopsEntity bool `json:"stopsEntity"`
}

// A GetRequest asks for documents as the target holds them.
type GetRequest struct {
	RootKeys []RootKey `json:"rootKeys" required:"true"`
}

// Documents are what the target holds.
type Documents struct {
	Documents       []Document `json:"documents"`
	MissingRootKeys []RootKey  `json:"missingRootKeys"`
}

// An Action is what a save does to a pipeline or an entity.
type Action string

// The actions. Absent marks an entity that a file leaves out, and that stays.
const (
	ActionCreate    Action = "CREATE"
	ActionUpdate    Action = "UPDATE"
	ActionUnchanged Action = "UNCHANGED"
	ActionDelete    Action = "DELETE"
	ActionAbsent    Action = "ABSENT"
)

// Resync says whether a change outdates the documents that are already written.
type Resync string

const (
	// ResyncNone means that they are still right.
	ResyncNone Resync = "NONE"
	// ResyncDue means that the entity can go on, and that a snapshot would bring them up to date.
	ResyncDue Resync = "DUE"
	// ResyncRequired means that the entity cannot go on where it stopped.
	ResyncRequired Resync = "REQUIRED"
)

// A Change is what a save does, or would do, to one entity.
type Change struct {
	Name     string        `json:"name"`
	EntityID string        `json:"entityId,omitempty"`
	Verdict  model.Verdict `json:"verdict"`
	Action   Action        `json:"action"`
	// Changes say in words what differs from the saved entity.
	Changes []string `json:"changes"`
	Resync  Resync   `json:"resync"`
	// Drift is how the source's tables have changed since the entity was saved or last planned.
	Drift drift.Changes `json:"drift,omitempty"`
	// Stops is set when the save stops the entity, and Starts when it starts it.
	Stops  bool `json:"stops"`
	Starts bool `json:"starts"`
	// Empties is set in a plan whose start deletes the rows of the entity's table.
	// EmptiedRows is their number, or 0 if they could not be counted.
	Empties     bool  `json:"empties,omitempty"`
	EmptiedRows int64 `json:"emptiedRows,omitempty"`
}

// A Validation is all that is wrong with some entities, and what saving them would do.
type Validation struct {
	Valid    bool          `json:"valid"`
	Issues   []model.Issue `json:"issues"`
	Entities []Change      `json:"entities"`
}

// Saved is the answer to a save.
type Saved struct {
	Entities []Entity      `json:"entities"`
	Issues   []model.Issue `json:"issues"`
	Changes  []Change      `json:"changes"`
	// ResyncDue is set when one of the entities needs a snapshot to have the change.
	ResyncDue bool `json:"resyncDue"`
}

// A Plan is what applying a pipeline file does, or would do.
type Plan struct {
	Validation
	Pipeline  PipelineChange   `json:"pipeline"`
	Schedules []ScheduleChange `json:"schedules"`
	// SQL is the DBA's script: the statements that enable capture, then the grants that the source's login needs.
	SQL []string `json:"sql"`
}

// A PipelineChange is what applying a file does to the pipeline itself.
type PipelineChange struct {
	Name       string   `json:"name"`
	PipelineID string   `json:"pipelineId,omitempty"`
	Action     Action   `json:"action"`
	Changes    []string `json:"changes"`
}

// ApplyOptions say what an apply does besides saving.
type ApplyOptions struct {
	// Start starts the entities that have never been started.
	Start bool
	// Resync copies again those that the change outdates.
	Resync bool
	// Prune stops and deletes the entities that the file leaves out.
	Prune bool
}
