package gluesync

import (
	"encoding/json"

	"github.com/rootstream/rootstream/services/control/api"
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

// An AgentEntity is one side of an entity.
type AgentEntity struct {
	Type          api.EntityKind `json:"type" doc:"Query, SingleTable or NoSqlEntity."`
	AgentEntityID string         `json:"agentEntityId,omitempty"`
	EntityID      string         `json:"entityId,omitempty"`
	EntityName    string         `json:"entityName,omitempty"`
	AgentID       string         `json:"agentId,omitempty"`
	EntityType    EntityType     `json:"entityType"`

	// Model, UntrackedTables and RefreshAllOn apply only to a side of the type Query.
	Model           *Model   `json:"model,omitempty"`
	UntrackedTables []string `json:"untrackedTables,omitempty"`
	RefreshAllOn    []string `json:"refreshAllOn,omitempty" doc:"Tables in which any change refreshes every document."`
	// PersonalData overrides the personal-data flag of a label.
	PersonalData map[string]bool `json:"personalData,omitempty"`

	// EntityObject or Table names the table or collection.
	EntityObject *EntityObject `json:"entityObject,omitempty"`
	Table        *Table        `json:"table,omitempty"`
	Columns      []Column      `json:"columns,omitempty"`
	// Keys are the key's columns in order. Without them, the key is the columns that are isPK.
	Keys       []Column    `json:"keys,omitempty"`
	KeyMapping *KeyMapping `json:"keyMapping,omitempty"`

	// Options, SchemaChanges and ColumnFilter apply only to the source side. A Query entity has only SchemaChanges.
	Options       model.Options       `json:"options,omitzero"`
	SchemaChanges model.SchemaChanges `json:"schemaChanges,omitempty"`
	ColumnFilter  model.ColumnFilter  `json:"columnFilter,omitzero"`
}

// EntityType holds the settings of a side.
type EntityType struct {
	Type         string `json:"type" doc:"Source or Target."`
	SnapshotOnly bool   `json:"snapshotOnly,omitempty"`
	// UnlockedSchema selects all the columns that the table has when the entity is saved.
	UnlockedSchema bool `json:"unlockedSchema,omitempty"`

	InsertConflictStrategy model.WriteStrategy `json:"insertConflictStrategy,omitempty" doc:"FAIL, SKIP or UPSERT."`
	ColumnsMappingMatrix   []Mapping           `json:"columnsMappingMatrix,omitempty" doc:"An empty matrix maps by name."`
	FieldFunctions         []FieldFunction     `json:"fieldFunctions,omitempty"`
	OwnsCollection         bool                `json:"ownsCollection,omitempty"`
	DocumentColumn         string              `json:"documentColumn,omitempty"`
	CreateTable            bool                `json:"createTable,omitempty"`
	AcceptPolicy           bool                `json:"acceptPolicy,omitempty" doc:"The table's security policy hides no row from the user."`

	ConnectorSettings model.SettingValues `json:"connectorSettings,omitempty" doc:"See ownDestination at GET /connectors."`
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

	// Family, Plain, Sources, PersonalData, Masked and Omit are only informational. A save ignores them.
	Family       model.Family      `json:"family,omitempty"`
	Plain        bool              `json:"plain,omitempty"`
	Sources      []query.ColumnRef `json:"sources,omitempty"`
	PersonalData bool              `json:"personalData,omitempty"`
	Masked       bool              `json:"masked,omitempty" doc:"A data access policy masks it for the caller."`
	Omit         api.Omission      `json:"omit,omitempty" doc:"Why a draft leaves it out: secret, or large binary."`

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

	Value string `json:"value,omitempty" doc:"The label of the column that stands for each row, in place of an object."`
	Limit int    `json:"limit,omitempty" doc:"The most items that each parent keeps, in the level's order."`
	// Fields on the root level override the target side's mapping.
	Fields map[string]model.FieldMapping `json:"fields,omitempty" doc:"Renames, types or drops fields, by label or by a child's path."`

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

// A Table is a table or view of a source.
type Table struct {
	ID     ID     `json:"id"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
}
