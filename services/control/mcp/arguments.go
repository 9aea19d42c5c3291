package mcp

import (
	"cmp"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
)

type inPipeline struct {
	Pipeline string `json:"pipeline_id" jsonschema:"The pipeline's id or name."`
}

type inSource struct {
	inPipeline
	Agent string `json:"agent_id,omitempty" jsonschema:"The source agent's id. The default is the pipeline's source."`
}

func (in inSource) agent() string { return cmp.Or(in.Agent, "source") }

type inEntity struct {
	inPipeline
	Entity string `json:"entity_id" jsonschema:"The entity's id or name."`
}

type selecting struct {
	inPipeline
	Entities []string `json:"entity_ids,omitempty" jsonschema:"Ids or names of entities. Left out, all of the pipeline's are meant."`
}

// selected runs an operation on a selection. An empty list is refused, since it would stand for every entity.
func selected[Out any](in selecting, do func(api.Selection) (Out, error)) (none Out, _ error) {
	if in.Entities != nil && len(in.Entities) == 0 {
		return none, api.Refuse(model.InvalidRequest.Issue("entity_ids is empty").
			WithHint("Name an entity, or leave entity_ids out to mean all."))
	}
	return do(api.Selection{Pipeline: in.Pipeline, Entities: in.Entities})
}

type listingTables struct {
	inSource
	Schema string `json:"schema,omitempty" jsonschema:"Left out, every schema is listed."`
}

type listingColumns struct {
	inSource
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table"`
}

type describing struct {
	inSource
	Model              gluesync.Model `json:"model"`
	CheckKeyUniqueness bool           `json:"check_key_uniqueness,omitempty" jsonschema:"Run the statements, to sample for duplicate keys."`
	UntrackedTables    []string       `json:"untracked_tables,omitempty" jsonschema:"Tables whose changes need not be followed."`
	RefreshAllOn       []string       `json:"refresh_all_on,omitempty" jsonschema:"Tables in which any change refreshes every document."`
}

type drafting struct {
	inSource
	Model            gluesync.Model `json:"model" jsonschema:"The model that describe_data_model returned."`
	EntityName       string         `json:"entity_name,omitempty" jsonschema:"The default is the name of the target collection or table."`
	UntrackedTables  []string       `json:"untracked_tables,omitempty" jsonschema:"Tables whose changes need not be followed."`
	RefreshAllOn     []string       `json:"refresh_all_on,omitempty" jsonschema:"Tables in which any change refreshes every document."`
	SnapshotOnly     *bool          `json:"snapshot_only,omitempty" jsonschema:"The default is true. Pass false to follow changes."`
	TargetSchema     string         `json:"target_schema,omitempty" jsonschema:"For a SQL target."`
	TargetTable      string         `json:"target_table,omitempty" jsonschema:"For a SQL target."`
	TargetScope      string         `json:"target_scope,omitempty" jsonschema:"For Couchbase."`
	TargetCollection string         `json:"target_collection,omitempty" jsonschema:"The Couchbase collection, or the NATS KV bucket."`
	DocumentIDPrefix string         `json:"document_id_prefix,omitempty" jsonschema:"ORDER gives ids such as ORDER::5001."`
}

type previewing struct {
	inSource
	Entity   gluesync.Entity `json:"entity" jsonschema:"An entity from draft_data_model_entity or list_entities."`
	RootKeys []api.RootKey   `json:"root_keys,omitempty" jsonschema:"Each root's values, as in [['5001']]. The default is the first roots."`
	Limit    int             `json:"limit,omitempty" jsonschema:"The default is 10, and the most is 50."`
}

type validating struct {
	inPipeline
	Entities []gluesync.Entity `json:"entities" jsonschema:"Entities from draft_data_model_entity, or changed ones from list_entities."`
}

type upserting struct {
	validating
	Resync bool `json:"resync,omitempty" jsonschema:"Copy again the entities that the change outdates."`
}

type copying struct {
	selecting
	MaxDeletes *int64 `json:"max_deletes,omitempty" jsonschema:"Only if a person agrees: the rows that a refill may delete, per entity."`
}

type starting struct {
	copying
	WithSnapshot bool `json:"with_snapshot,omitempty" jsonschema:"Copy every root. A new entity does so anyway."`
}

type redoing struct {
	copying
	WithSnapshot *bool `json:"with_snapshot,omitempty" jsonschema:"The default is true."`

	ConfirmSource bool `json:"confirm_source,omitempty" jsonschema:"After SOURCE_CHANGED, only if a person agrees: overwrite the target."`
}

type waiting struct {
	selecting
	TimeoutSeconds int `json:"timeout_seconds,omitempty" jsonschema:"The default is 30, and the most is 600."`
}

type reconciling struct {
	inEntity
	Mode       string `json:"mode,omitempty" jsonschema:"TARGET_IDS deletes orphans, SOURCE_MEMBERS writes all roots, FULL (default) both."`
	DryRun     *bool  `json:"dry_run,omitempty" jsonschema:"The default is true, which only counts."`
	MaxDeletes *int64 `json:"max_deletes,omitempty" jsonschema:"The dry run's orphans, as confirmed. With more by now, none is deleted."`
}

type verifying struct {
	selecting
	Repair     bool   `json:"repair,omitempty" jsonschema:"Write again what differs."`
	MaxDeletes *int64 `json:"max_deletes,omitempty" jsonschema:"The confirmed orphans, for each entity. One that has more loses none."`
}

type releasing struct {
	inEntity
	MaxDeletes int64  `json:"max_deletes" jsonschema:"The deletes from get_held_deletes, as confirmed. With more by now, all stay held."`
	HoldID     string `json:"hold_id,omitempty" jsonschema:"From get_held_deletes. With it, no other hold is released."`
}

type askingStatus struct {
	Pipeline string   `json:"pipeline_id,omitempty" jsonschema:"An id or a name. Left out, every pipeline is meant."`
	Entities []string `json:"entity_ids,omitempty" jsonschema:"Ids or names of the pipeline's entities."`
}

type listingNotifications struct {
	Pipeline string `json:"pipeline_id,omitempty"`
	Entity   string `json:"entity_id,omitempty"`
	Level    string `json:"level,omitempty" jsonschema:"ERROR or WARNING."`
	Limit    int    `json:"limit,omitempty" jsonschema:"The default is 100."`
	Offset   int    `json:"offset,omitempty"`
}
