package gluesync

import (
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A DescribeRequest asks what a model's statements give, and how it can run.
type DescribeRequest struct {
	Model              Model    `json:"model" required:"true"`
	CheckKeyUniqueness bool     `json:"checkKeyUniqueness,omitempty"`
	UntrackedTables    []string `json:"untrackedTables,omitempty"`
	RefreshAllOn       []string `json:"refreshAllOn,omitempty"`
	// If SnapshotOnly is true or left out, the reasons for a SNAPSHOT_ONLY verdict are reported as warnings.
	SnapshotOnly *bool           `json:"snapshotOnly,omitempty"`
	PersonalData map[string]bool `json:"personalData,omitempty"`
}

// A DraftRequest asks for the whole payload of an entity. It has a Model or a Table.
type DraftRequest struct {
	EntityName      string           `json:"entityName" required:"true"`
	Model           *Model           `json:"model,omitempty"`
	Table           *model.TableName `json:"table,omitempty"`
	UntrackedTables []string         `json:"untrackedTables,omitempty"`
	RefreshAllOn    []string         `json:"refreshAllOn,omitempty"`
	SnapshotOnly    *bool            `json:"snapshotOnly,omitempty" doc:"The default is true for a model, and false for a table."`

	TargetSchema     string `json:"targetSchema,omitempty"`
	TargetTable      string `json:"targetTable,omitempty"`
	TargetScope      string `json:"targetScope,omitempty"`
	TargetCollection string `json:"targetCollection,omitempty" doc:"The collection, or the NATS KV bucket."`
	DocumentIDPrefix string `json:"documentIdPrefix,omitempty"`
}

// A Description is a model with its columns filled in, and all that is known of it.
type Description struct {
	Model Model `json:"model"`
	api.Findings
}

// A Draft is an entity that has not been saved.
type Draft struct {
	Entity Entity `json:"entity"`
	api.DraftFindings
}

// A PreviewRequest asks for the documents that an entity would write.
type PreviewRequest struct {
	// Entity is left out where the route names a saved one.
	Entity *Entity `json:"entity,omitempty"`
	api.PreviewOptions
}

// Saved is the answer to a save.
type Saved struct {
	Entities []Entity `json:"entities"`
	api.SaveReport
}

// A TableDetail is a table with its columns.
type TableDetail struct {
	Table
	Columns []Column `json:"columns"`
	api.TableFacts
}
