package model

import (
	"cmp"
	"time"
)

// A Model describes a document as a tree of levels.
type Model struct {
	Root    Level   `json:"root"`
	Options Options `json:"options,omitzero"`
	// Stars fixes what each * of the statements stands for. A table that has no entry stands for all the columns that it has now.
	Stars []Star `json:"stars,omitempty"`
}

// A Star lists the columns of a table or view that a * stands for.
type Star struct {
	Table   TableName `json:"table"`
	Columns []string  `json:"columns"`
}

// RootName is the name of a root level that was given none.
const RootName = "root"

// A Level is one SELECT and its place in the document.
type Level struct {
	Name  string `json:"name,omitempty"`
	Query string `json:"query"`
	// Key lists column labels. For the root level they are the root key. For a child level they are its parent link, followed by
	// the key that tells its items apart.
	Key []string `json:"key,omitempty"`

	// Path is the field that holds a child in its parent. It defaults to Name.
	Path        string      `json:"path,omitempty"`
	Cardinality Cardinality `json:"cardinality,omitempty"`
	ParentLink  []Link      `json:"parentLink,omitempty"`
	OrderBy     []Order     `json:"orderBy,omitempty"`
	// EmptyArray overrides the option of the model.
	EmptyArray EmptyArray `json:"emptyArray,omitempty"`
	// Value is the label of the one column that stands for each row, in place of an object.
	Value string `json:"value,omitempty"`
	// Limit keeps only the first items of each parent, in the level's order. Zero keeps them all.
	Limit int `json:"limit,omitempty"`
	// Fields renames, types or drops the fields of a child level, by label or by the path of one of its own children.
	// Those of the root are in Entity.Fields.
	Fields map[string]FieldMapping `json:"fields,omitempty"`

	Children []Level `json:"children,omitempty"`
}

// A Link pairs a label of a child level with a label of its parent.
type Link struct {
	ChildColumn  string `json:"childColumn"`
	ParentColumn string `json:"parentColumn"`
}

// An Order is one term of the order of an array.
type Order struct {
	Column     string `json:"column"`
	Descending bool   `json:"descending,omitempty"`
}

// Cardinality says whether a child level is an array or an object.
type Cardinality string

// The cardinalities. The empty value means Many.
const (
	Many Cardinality = "MANY"
	One  Cardinality = "ONE"
)

// EmptyArray says what a child level with no rows becomes.
type EmptyArray string

const (
	// EmptyKeep writes [] for an array and null for an object. It is the default.
	EmptyKeep EmptyArray = "EMPTY"
	// EmptyOmit leaves the field out.
	EmptyOmit EmptyArray = "OMIT"
)

// ReadConsistency is the isolation under which documents are read.
type ReadConsistency string

// The choices. The empty value means SnapshotIfAvailable.
const (
	SnapshotIfAvailable ReadConsistency = "SNAPSHOT_IF_AVAILABLE"
	RequireSnapshot     ReadConsistency = "REQUIRE_SNAPSHOT"
	ReadCommitted       ReadConsistency = "READ_COMMITTED"
)

// Options tune a model. A zero field means its default, which the methods give.
type Options struct {
	ReadConsistency     ReadConsistency `json:"readConsistency,omitempty"`
	QueryTimeoutSeconds int             `json:"queryTimeoutSeconds,omitempty"`
	// MaxDeletesPerWindow is a pointer because 0 turns the guard off.
	MaxDeletesPerWindow   *int       `json:"maxDeletesPerWindow,omitempty"`
	MaxItemsPerLevel      int        `json:"maxItemsPerLevel,omitempty"`
	MaxDocumentBytes      int        `json:"maxDocumentBytes,omitempty"`
	EmptyArray            EmptyArray `json:"emptyArray,omitempty"`
	ReconcileEveryMinutes int        `json:"reconcileEveryMinutes,omitempty"`
	MaxDepth              int        `json:"maxDepth,omitempty"`
	LookupLinks           bool       `json:"lookupLinks,omitempty"`
	AutoRebuild           *bool      `json:"autoRebuild,omitempty"`
	Lanes                 int        `json:"lanes,omitempty"`
	// NestLabels makes each dot in a field's name open an object, so that "language.name" becomes {"language": {"name": ...}}.
	NestLabels bool `json:"nestLabels,omitempty"`
	// StrictRules holds the statements to Gluesync's rules, with its verdicts and codes.
	StrictRules bool `json:"strictRules,omitempty"`
	// AcceptLoginView lets the entity read through row-level security and data masking.
	AcceptLoginView bool `json:"acceptLoginView,omitempty"`
	// ConsumersCompareKeysAsSource states that a feed's consumers compare keys as the source does, so that abc and ABC may be
	// the same key. They then need no DELETE of an old spelling.
	ConsumersCompareKeysAsSource bool `json:"consumersCompareKeysAsSource,omitempty"`
}

// The limits on the size of a model.
const (
	MaxDepth  = 8
	MaxLevels = 64
)

// QueryTimeout bounds every statement.
func (o Options) QueryTimeout() time.Duration {
	return time.Duration(cmp.Or(o.QueryTimeoutSeconds, 300)) * time.Second
}

// DeleteLimit is the most documents that one window or automatic sweep may
// delete. Zero means any number.
func (o Options) DeleteLimit() int {
	if o.MaxDeletesPerWindow == nil {
		return 10_000
	}
	return *o.MaxDeletesPerWindow
}

// ItemLimit is the most items that one level may hold in one document.
func (o Options) ItemLimit() int { return cmp.Or(o.MaxItemsPerLevel, 10_000) }

// DepthLimit is how many steps below the root a level may be.
func (o Options) DepthLimit() int {
	if o.StrictRules {
		return cmp.Or(o.MaxDepth, 1)
	}
	return cmp.Or(o.MaxDepth, MaxDepth)
}

// Rebuilds reports whether a rebuild starts automatically after RebuildRequired.
func (o Options) Rebuilds() bool { return o.AutoRebuild == nil || *o.AutoRebuild }
