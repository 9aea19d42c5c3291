package store

import (
	"time"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// An Entity is an entity's definition, and whether it is meant to run.
type Entity struct {
	Definition model.Entity `json:"definition"`
	// Revision rises with each change of Definition. The services then set the
	// entity up again, which also clears a fault.
	Revision uint64 `json:"revision"`
	// Followed counts the revisions that the capture made, after a change of the table.
	Followed uint64 `json:"followed,omitempty"`
	// Intent says whether the entity is meant to run. Apply changes it.
	lifecycle.Intent `json:"-"`
	// NewSource is the last consent to copy the entity from another database.
	NewSource *SourceConsent `json:"newSource,omitempty"`
	// Subscription is the id under which the source keeps changes for a restored entity. It differs from the entity's id,
	// which the deployment that made the backup may still use.
	Subscription string `json:"subscription,omitempty"`
	// Moved is when a save last gave the entity another target, place or prefix after it had been started.
	Moved time.Time `json:"moved,omitzero"`
	// Columns are the root level's columns, as the last save found them. They have no types if the source could not be reached.
	Columns []model.Column `json:"columns,omitempty"`
	// Schedules are not part of the definition, so changing them does not restart the entity.
	Schedules []model.Schedule `json:"schedules,omitempty"`
}

// Saves counts the revisions that people made.
func (e *Entity) Saves() uint64 { return e.Revision - e.Followed }

// Restored reports whether the entity came from a backup.
func (e *Entity) Restored() bool { return e.Subscription != "" }

// WritesSince returns the time since which a started entity has written its present ids to its present place.
func (e *Entity) WritesSince() time.Time {
	if e.Moved.IsZero() {
		return e.Starts().First
	}
	return e.Moved
}

// Requests are the work that has been asked of an entity's capture. To ask,
// raise a serial. The answer comes in Progress, under the same serial.
type Requests struct {
	// Wait asks the capture to report when every change committed so far has reached the target.
	Wait   uint64        `json:"wait,omitempty"`
	Sweep  SweepRequest  `json:"sweep,omitzero"`
	Verify VerifyRequest `json:"verify,omitzero"`
	// Repair asks for a full, guarded sweep, because queued work was lost.
	Repair uint64 `json:"repair,omitempty"`
	// Refresh asks for every document to be read again. Store.AskRefresh raises it.
	Refresh RefreshRequest `json:"refresh,omitzero"`
	// FanOuts asks for the roots of some links to be read again. The capture removes each link when it has done that.
	FanOuts FanOuts `json:"fanOuts,omitzero"`
	// Job asks for a full, guarded sweep on behalf of a schedule.
	Job uint64 `json:"job,omitempty"`
	// Catalog asks the capture to compare the tables now, because an assembler is waiting for a schema change to be
	// judged.
	Catalog uint64 `json:"catalog,omitempty"`
	// Respelling asks for a sweep of the target's ids, because a key may have changed its spelling.
	Respelling RespellingRequest `json:"respelling,omitzero"`
	// Release is the operator's last confirmation of held deletes. For a held window, the deriver writes its answer in the hold's record.
	Release Release `json:"release,omitzero"`
	// Released describes the documents that the release still covers. The deriver writes it.
	Released Released `json:"released,omitzero"`
	// RebuildDeletes, if set, is the most documents that the last rebuild started by hand may delete.
	RebuildDeletes *int64 `json:"rebuildDeletes,omitempty"`
	// Shown keeps the last count of orphans that an operator was shown. It is saved when a new sweep or verification is requested,
	// because the new result will overwrite the old one in Progress.
	Shown OrphanCount `json:"shown,omitzero"`
}

// An OrphanCount is how many orphans a manual sweep or verification found and did not delete.
type OrphanCount struct {
	// Orphans is nil if that sweep or verification deleted them.
	Orphans *int64    `json:"orphans,omitempty"`
	At      time.Time `json:"at"`
}

// A RespellingRequest asks for the documents under a key's other spellings to be deleted.
type RespellingRequest struct {
	Serial uint64 `json:"serial"`
	// Gone holds the document.Spellings hashes of the latest respelled keys whose roots no longer exist, the newest last.
	Gone []uint64 `json:"gone,omitempty"`
}

// A SweepRequest is a sweep started by hand.
type SweepRequest struct {
	Serial uint64               `json:"serial"`
	Mode   syncstatus.SweepMode `json:"mode"`
	DryRun bool                 `json:"dryRun,omitempty"`
	// MaxDeletes, if set, is the most documents that it may delete.
	MaxDeletes *int64 `json:"maxDeletes,omitempty"`
}

// A VerifyRequest asks for every document to be compared with the source.
type VerifyRequest struct {
	Serial uint64 `json:"serial"`
	Repair bool   `json:"repair,omitempty"`
	// MaxDeletes, if set, is the most documents that the repair may delete.
	MaxDeletes *int64 `json:"maxDeletes,omitempty"`
}
