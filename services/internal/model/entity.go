package model

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// An Entity defines one kind of document and where it is kept.
type Entity struct {
	ID         string `json:"entityId"`
	PipelineID string `json:"pipelineId"`
	Name       string `json:"name"`
	Group      string `json:"group,omitempty"`

	// Model is what the entity reads. A table entity has a one-level model
	// that is generated from Table.
	Model Model        `json:"model"`
	Table *TableSource `json:"table,omitempty"`
	// UntrackedTables are read like other tables, but a change in them does not cause any document to be rewritten.
	UntrackedTables []string `json:"untrackedTables,omitempty"`
	// RefreshAllOn names the tables whose every row bears on every document. A change in one refreshes them all.
	RefreshAllOn []string `json:"refreshAllOn,omitempty"`
	SnapshotOnly bool     `json:"snapshotOnly,omitempty"`
	// SchemaChanges says whether a * of a Query entity takes new columns. A table entity has this setting in Table.
	SchemaChanges SchemaChanges `json:"schemaChanges,omitempty"`

	// Fields renames, types or drops the fields of the root, by label or by
	// the path of a child level. A field that is not named here is kept as it is.
	Fields map[string]FieldMapping `json:"fields,omitempty"`
	// StaticFields are appended to every document, in this order.
	StaticFields []StaticField `json:"staticFields,omitempty"`
	// PersonalData overrides the personal-data flag of a label.
	PersonalData  map[string]bool `json:"personalData,omitempty"`
	WriteStrategy WriteStrategy   `json:"writeStrategy,omitempty"`
	Destination   Destination     `json:"destination"`
}

// MayRebuild reports whether a sweep may repair a target of this kind without being asked to. A feed has no sweep.
func (e *Entity) MayRebuild(target *TargetKind) bool {
	return e.Model.Options.Rebuilds() && !target.AppendOnly()
}

// Evolves reports whether the entity is set to take new columns by itself, and to alter its target table for them.
func (e *Entity) Evolves() bool {
	return e.SchemaChanges == SchemaEvolve || e.Table != nil && e.Table.SchemaChanges == SchemaEvolve
}

// Lanes is the number of lanes that the entity uses on a target of this kind.
func (e *Entity) Lanes(target *TargetKind) int {
	switch {
	case target.AppendOnly():
		return 1
	case e.Model.Options.Lanes > 0:
		return e.Model.Options.Lanes
	case e.Table != nil:
		return 1
	}
	return 4
}

// MaxLanes is the most lanes that an entity may have.
const MaxLanes = 64

// A TableSource is the table that a table entity replicates.
type TableSource struct {
	Name TableName `json:"name"`
	// Columns are the replicated columns, with the types that they had when
	// the entity was last saved or followed a schema change.
	Columns []Column `json:"columns"`
	Key     []string `json:"key"`
	// LogicalKey is set when Key was not the table's primary key at that time.
	LogicalKey bool `json:"logicalKey,omitempty"`
	// Ignored are the table's other columns at that time.
	Ignored []string `json:"ignored,omitempty"`
	// Added lists the Columns that the entity added automatically. Gone lists the columns that it removed because the table had
	// lost them. Both are recorded so that a pipeline file from before those changes still applies.
	Added         []string      `json:"added,omitempty"`
	Gone          []string      `json:"gone,omitempty"`
	SchemaChanges SchemaChanges `json:"schemaChanges,omitempty"`
	ColumnFilter  ColumnFilter  `json:"columnFilter,omitzero"`
}

// SchemaChanges says what an entity does when a table changes shape.
type SchemaChanges string

// The policies. The empty value means SchemaStop.
const (
	SchemaStop   SchemaChanges = "stop"
	SchemaEvolve SchemaChanges = "evolve"
)

// A ColumnFilter picks the columns of a feed by name or pattern.
type ColumnFilter struct {
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// Passes reports whether the filter lets a column through.
func (f ColumnFilter) Passes(name string) bool {
	matches := func(pattern string) bool { return Matches(pattern, name) }
	return (len(f.Include) == 0 || slices.ContainsFunc(f.Include, matches)) && !slices.ContainsFunc(f.Exclude, matches)
}

// Matches reports whether a name matches a pattern, ignoring case. In the pattern, * stands for any text and ? for one character.
func Matches(pattern, name string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return strings.EqualFold(pattern, name)
	}
	matched, _ := regexp.MatchString("(?is)^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", name) // an overlong pattern never matches
	return matched
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// A FieldMapping says what one field of the root becomes in the target.
type FieldMapping struct {
	Name string `json:"name,omitempty"`
	// Type is a type name of the target. A document target accepts "string", which writes a number or a boolean as text.
	Type string `json:"type,omitempty"`
	Drop bool   `json:"drop,omitempty"`
}

// A StaticField has the same JSON scalar in every document.
type StaticField struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// WriteStrategy decides what a data error of one root does: WriteFail stops
// the entity, the others skip the root and record it.
type WriteStrategy string

// The strategies. The empty value means WriteUpsert.
const (
	WriteFail   WriteStrategy = "FAIL"
	WriteSkip   WriteStrategy = "SKIP"
	WriteUpsert WriteStrategy = "UPSERT"
)

// A Destination is the place in the target that holds an entity's documents.
type Destination struct {
	// Scope and Collection apply to Couchbase.
	Scope      string `json:"scope,omitempty"`
	Collection string `json:"collection,omitempty"`
	// Bucket is a NATS KV bucket.
	Bucket     string     `json:"bucket,omitempty"`
	KeyMapping KeyMapping `json:"keyMapping,omitzero"`
	// OwnsCollection lets an automatic sweep delete orphans even if the ids have no prefix.
	OwnsCollection bool `json:"ownsCollection,omitempty"`

	// Table, DocumentColumn and CreateTable apply to a SQL target.
	Table          TableName `json:"table,omitzero"`
	DocumentColumn string    `json:"documentColumn,omitempty"`
	CreateTable    bool      `json:"createTable,omitempty"`
	// AcceptPolicy confirms that a security policy on a SQL Server table hides no row from the target's user.
	AcceptPolicy bool `json:"acceptPolicy,omitempty"`

	// Own holds the connector's settings that have no field above. A new setting goes here, and needs no new field.
	Own SettingValues `json:"connectorSettings,omitempty"`
}

// A KeyMapping turns a root key into a document id.
type KeyMapping struct {
	Prefix string `json:"prefix,omitempty"`
	Suffix string `json:"suffix,omitempty"`
	// Separator is one of Separators. Empty means no separator, not the default. So code that reads a definition without one must
	// fill in DefaultSeparator.
	Separator string `json:"separator,omitempty"`
	// Keys orders the labels of the root key. Empty means the key's own order.
	Keys           []string       `json:"keys,omitempty"`
	ValueRendering ValueRendering `json:"valueRendering,omitempty"`
}

// DefaultSeparator joins the parts of an id unless the user chooses another.
const DefaultSeparator = "::"

// Separators are the separators that a key mapping may have.
var Separators = []string{DefaultSeparator, "-", "_", "/", ""}

// ValueRendering says how a key value becomes text in an id.
type ValueRendering string

// The renderings. The empty value means RenderTrimmed.
const (
	RenderTrimmed      ValueRendering = "TRIMMED"
	RenderGS1          ValueRendering = "GS1"
	RenderGS1DropNulls ValueRendering = "GS1_DROP_NULLS"
)

// RefillsTable reports whether each snapshot begins by emptying the target's table, instead of ending with a sweep. That applies
// only to a Query entity, on a target that has RefillsTables set.
func (e *Entity) RefillsTable(target *TargetKind) bool {
	return target.RefillsTables && e.Table == nil
}
