package api

import (
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// Statuses is how some entities are doing.
type Statuses struct {
	Entities []Status `json:"entities"`
}

// A Status is how one entity is doing.
type Status struct {
	EntityRef
	Group        string `json:"group,omitempty"`
	Kind         string `json:"kind" doc:"Query or SingleTable."`
	SnapshotOnly bool   `json:"snapshotOnly"`
	Maintenance  bool   `json:"maintenance"`
	ResyncDue    bool   `json:"resyncDue"`

	State    syncstatus.State    `json:"state" doc:"STOPPED, SNAPSHOT, RUNNING, COMPLETED, DEGRADED, HELD or FAILED."`
	Error    *model.Issue        `json:"error"`
	Warnings []model.Issue       `json:"warnings"`
	Counters syncstatus.Counters `json:"counters"`
	// LagSeconds is the age of the last moment at which the target was known to be current, or null if that is unknown.
	LagSeconds *float64 `json:"lagSeconds"`
	// LatencySeconds is the last measured time from a commit to the target.
	LatencySeconds float64 `json:"latencySeconds"`
	Position       string  `json:"position,omitempty"`
	// RetentionLeftSeconds is the time before the source's log cleanup may pass the position, or null if the source does not report it.
	RetentionLeftSeconds *float64 `json:"retentionLeftSeconds"`
	RetainedBytes        int64    `json:"retainedBytes"`
	// BacklogBytes is the size of the changes that wait for the entity in its pipeline's change stream.
	BacklogBytes int64   `json:"backlogBytes"`
	Queues       []Queue `json:"queues"`
	SkippedRoots int     `json:"skippedRoots"`
	// FanOuts counts the changed rows whose many documents are still being read again, beside the other changes.
	FanOuts int `json:"fanOuts"`
	// Snapshot is the running snapshot, or the last one.
	Snapshot *SnapshotProgress     `json:"snapshot"`
	Sweep    syncstatus.SweepState `json:"sweep"`
}

// A Queue is what waits in one of an entity's streams.
type Queue struct {
	Stage    string `json:"stage" doc:"WINDOWS, ROOTS, DOCS or RECHECKS."`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
	Taken    uint64 `json:"taken" doc:"How many messages its workers have taken so far. Two readings give a rate."`
}

// SnapshotProgress is how far a snapshot has come.
type SnapshotProgress struct {
	Roots int64 `json:"roots"`
	// Estimate is the catalog's guess at the number of roots, or 0.
	Estimate int64     `json:"estimate"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// SkippedRoots are the roots whose documents are missing or old.
type SkippedRoots struct {
	Roots []SkippedRoot `json:"roots"`
}

// A SkippedRoot has a data error.
type SkippedRoot struct {
	RootKey    RootKey     `json:"rootKey"`
	DocumentID string      `json:"documentId"`
	Issue      model.Issue `json:"issue"`
	At         time.Time   `json:"at"`
}
