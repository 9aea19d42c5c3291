// Package pipelinefile reads and writes the pipeline file: one source, one
// target, their entities and their schedules, in YAML or JSON.
//
// Parse reads a file as people save it and remembers where everything is, so
// that an issue can be shown at its line. A File converts to the model with
// Definitions and back with Export.
package pipelinefile

import "github.com/rootstream/rootstream/services/internal/model"

// A File is the content of a pipeline file.
type File struct {
	Pipeline    string     `json:"pipeline"`
	Description string     `json:"description,omitempty"`
	Source      Source     `json:"source"`
	Target      Target     `json:"target"`
	Entities    []Entity   `json:"entities,omitempty"`
	Schedules   []Schedule `json:"schedules,omitempty"`
}

// A Source is the database that the pipeline reads, and the limits on reading it.
type Source struct {
	Type                   model.SourceType `json:"type"`
	URL                    string           `json:"url"`
	EnableCapture          bool             `json:"enableCapture,omitempty"`
	MaxConnections         int              `json:"maxConnections,omitempty"`
	MaxConcurrentSnapshots int              `json:"maxConcurrentSnapshots,omitempty"`
	SnapshotRowsPerSecond  int              `json:"snapshotRowsPerSecond,omitempty"`
	PollInterval           Duration         `json:"pollInterval,omitempty"`
	FetchSize              int              `json:"fetchSize,omitempty"`
	MaxBatchSize           int              `json:"maxBatchSize,omitempty"`
	MaxBacklogBytes        Size             `json:"maxBacklogBytes,omitempty"`
}

// A Duration is a number with its unit, such as 500ms or 2s.
type Duration string

// A Target is the system that the pipeline writes.
type Target struct {
	Type       model.TargetType `json:"type"`
	URL        string           `json:"url,omitempty"`
	Username   string           `json:"username,omitempty"`
	Password   string           `json:"password,omitempty"`
	Bucket     string           `json:"bucket,omitempty"`
	Durability string           `json:"durability,omitempty"`
	CAFile     string           `json:"caFile,omitempty"`
	CertFile   string           `json:"certFile,omitempty"`
	KeyFile    string           `json:"keyFile,omitempty"`

	CredentialsFile string `json:"credentialsFile,omitempty"`
	Domain          string `json:"domain,omitempty"`

	// Own has the connector's other settings. In a file they stand beside the fields above.
	Own model.SettingValues `json:"-"`
}

// An Entity is a Query entity if it has Root, and a table entity if it has Table.
type Entity struct {
	Name  string `json:"name"`
	Group string `json:"group,omitempty"`

	Root            *Level   `json:"root,omitempty"`
	UntrackedTables []string `json:"untrackedTables,omitempty"`
	RefreshAllOn    []string `json:"refreshAllOn,omitempty"`

	// Table is spelled as in a statement: dbo.[Order Lines].
	Table         string              `json:"table,omitempty"`
	Columns       []string            `json:"columns,omitempty"`
	Key           []string            `json:"key,omitempty"`
	SchemaChanges model.SchemaChanges `json:"schemaChanges,omitempty"`
	ColumnFilter  model.ColumnFilter  `json:"columnFilter,omitzero"`

	Fields        map[string]Field    `json:"fields,omitempty"`
	StaticFields  StaticFields        `json:"staticFields,omitempty"`
	PersonalData  map[string]bool     `json:"personalData,omitempty"`
	Options       model.Options       `json:"options,omitzero"`
	SnapshotOnly  bool                `json:"snapshotOnly,omitempty"`
	WriteStrategy model.WriteStrategy `json:"writeStrategy,omitempty"`
	Target        Destination         `json:"target,omitzero"`
}

// A Level is one SELECT and its place in the document.
type Level struct {
	Name        string            `json:"name,omitempty"`
	Path        string            `json:"path,omitempty"`
	Cardinality model.Cardinality `json:"cardinality,omitempty"`
	Key         []string          `json:"key,omitempty"`
	ParentLink  []Link            `json:"parentLink,omitempty"`
	OrderBy     []Order           `json:"orderBy,omitempty"`
	EmptyArray  model.EmptyArray  `json:"emptyArray,omitempty"`
	Value       string            `json:"value,omitempty"`
	Limit       int               `json:"limit,omitempty"`
	// Fields on the root level means the same as on the entity.
	Fields map[string]Field `json:"fields,omitempty"`
	// Query is a short form of Source. A level has either Query or Source.
	Query    string       `json:"query,omitempty"`
	Source   *LevelSource `json:"source,omitempty"`
	Children []Level      `json:"children,omitempty"`
}

// A LevelSource is a level's statement as the REST model spells it.
type LevelSource struct {
	Type  LevelSourceType `json:"type"`
	Query string          `json:"query"`
}

// LevelSourceType has one value, levelSourceSQL.
type LevelSourceType string

// levelSourceSQL says that a level is a statement.
const levelSourceSQL LevelSourceType = "Sql"

// A Link is a model.Link. Its short form is the label that both levels share.
type Link model.Link

// An Order is a model.Order. Its short form is the label, for ascending order.
type Order model.Order

// A Field is a model.FieldMapping. Its short form is the new name.
type Field model.FieldMapping

// StaticFields are written as an object, whose order is kept.
type StaticFields []model.StaticField

// A Destination is the place in the target that holds an entity's documents.
type Destination struct {
	Scope      string `json:"scope,omitempty"`
	Collection string `json:"collection,omitempty"`
	Bucket     string `json:"bucket,omitempty"`
	// Table is spelled as in a statement of the target.
	Table          string     `json:"table,omitempty"`
	DocumentColumn string     `json:"documentColumn,omitempty"`
	CreateTable    bool       `json:"createTable,omitempty"`
	AcceptPolicy   bool       `json:"acceptPolicy,omitempty"`
	KeyMapping     KeyMapping `json:"keyMapping,omitzero"`
	OwnsCollection bool       `json:"ownsCollection,omitempty"`

	// Own has the connector's other settings. In a file they stand beside the fields above.
	Own model.SettingValues `json:"-"`
}

// A KeyMapping turns a root key into a document id.
type KeyMapping struct {
	Prefix string `json:"prefix,omitempty"`
	Suffix string `json:"suffix,omitempty"`
	// Separator is model.DefaultSeparator when nil, and none when empty.
	Separator      *Separator           `json:"separator,omitempty"`
	Keys           []string             `json:"keys,omitempty"`
	ValueRendering model.ValueRendering `json:"valueRendering,omitempty"`
}

// A Separator is one of model.Separators.
type Separator string

// A Schedule runs a task on an entity of the file at the times that Cron gives.
type Schedule struct {
	Entity string     `json:"entity"`
	Task   model.Task `json:"task"`
	// Cron has five fields, or is a descriptor such as @daily. CRON_TZ=zone may come first.
	Cron string `json:"cron"`
}
