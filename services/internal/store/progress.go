package store

import (
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// Progress records how far an entity has come. Only its capture writes it. The writes are conditional, so they fail for
// a capture that has been replaced.
type Progress struct {
	Counters syncstatus.Counters `json:"counters"`
	// BehindSince is the commit time of the oldest captured change that is not yet known to be in the target. It is zero
	// when there is none.
	BehindSince time.Time `json:"behindSince,omitzero"`
	// UnreadSince is the last time at which the capture had read the source's log to its end. It is zero if that was
	// within the last few polls.
	UnreadSince time.Time `json:"unreadSince,omitzero"`
	// LogStalled is set while the source's log has unread changes, but reading it returns none.
	LogStalled *model.Issue `json:"logStalled,omitempty"`
	// Latency is the last measured time from a commit to the target.
	Latency time.Duration `json:"latency,omitempty"`
	// Position is the source's label for the last window with changes.
	Position string `json:"position,omitempty"`
	Health   Health `json:"health,omitzero"`
	// NullKeys counts the root rows that have NULL in their key. They get no document.
	NullKeys int64 `json:"nullKeys,omitempty"`
	// UnreadableKeys counts the root rows whose key cannot be converted to UTF-8.
	UnreadableKeys int64 `json:"unreadableKeys,omitempty"`
	// Windows lists the last few windows that had changes, the newest last.
	Windows []Window `json:"windows,omitempty"`

	Snapshot Snapshot     `json:"snapshot,omitzero"`
	Sweep    Sweep        `json:"sweep,omitzero"`
	Verify   Verification `json:"verify,omitzero"`
	Wait     Wait         `json:"wait,omitzero"`
	Swept    Swept        `json:"swept,omitzero"`
	Sample   Sample       `json:"sample,omitzero"`
	Spread   Spread       `json:"spread,omitzero"`
	// Comparison is the last comparison that was requested.
	Comparison Comparison `json:"comparison,omitzero"`
	// Resend is the last resend that a feed has begun.
	Resend  Resend  `json:"resend,omitzero"`
	Refresh Refresh `json:"refresh,omitzero"`

	Replacement Replacement `json:"replacement,omitzero"`

	Consumers  Consumers  `json:"consumers,omitzero"`
	LastWrites LastWrites `json:"lastWrites,omitzero"`
}

// A Replacement is a place in the target that is filled beside the one that readers use. See target.Replacer.
type Replacement struct {
	// Name is empty while there is none.
	Name string `json:"name,omitempty"`
	// Serial rises with each new name. The sweep that fills the replacement has this serial.
	Serial uint64 `json:"serial,omitempty"`
}

// OwesFilling reports whether there is a replacement that no sweep has filled yet.
func (p *Progress) OwesFilling() bool {
	return p.Replacement.Name != "" && p.Swept.Replacement < p.Replacement.Serial
}

// LastWrites describes the writes made after a known position of the target. It is kept for a target whose server can
// lose its latest writes in a restart.
type LastWrites struct {
	Position TargetPosition `json:"position,omitzero"`
	// Fill is the same as Sample.Fill. Position is valid only while it is unchanged.
	Fill uint64 `json:"fill,omitempty"`
	// Server identifies the target's server, and changes when that restarts.
	Server string `json:"server,omitempty"`
	// Process identifies the process that wrote after Position. It is empty if nothing was written.
	Process string `json:"process,omitempty"`
	// Stopped is set if that process stored Position as it shut down. Work that it left queued is written later.
	Stopped bool `json:"stopped,omitempty"`
}

// A Window sums up one read of the source's log. It holds no value of a row.
type Window struct {
	Position  string    `json:"position"`
	Committed time.Time `json:"committed,omitzero"`
	Read      time.Time `json:"read"`
	// Changes counts the changed rows. Irrelevant counts the changed rows in which no column that the model reads has changed.
	// Dropped counts the changed rows that lead to no root.
	Changes    int `json:"changes"`
	Irrelevant int `json:"irrelevant"`
	Dropped    int `json:"dropped"`
	// Links counts the distinct keys and links of the remaining changes.
	Links int `json:"links"`
}

const keptWindows = 10

// AddWindow appends a window, and drops the oldest. It makes a new slice, because readers may share the old one.
func (p *Progress) AddWindow(w Window) {
	p.Windows = append(slices.Clone(p.Windows[max(len(p.Windows)-keptWindows+1, 0):]), w)
}

// Health is what the source last reported about the entity's position in its log.
type Health struct {
	// StalledSince is when the source stopped capturing, if it has and that is known.
	StalledSince time.Time    `json:"stalledSince,omitzero"`
	Stalled      *model.Issue `json:"stalled,omitempty"`
	// RetainedUntil is when the source's cleanup may remove the log at the position. It is zero if the source does not
	// say.
	RetainedUntil time.Time `json:"retainedUntil,omitzero"`
	RetainedBytes int64     `json:"retainedBytes,omitempty"`
	// BacklogBytes is what the pipeline's change stream keeps for the entity.
	BacklogBytes int64 `json:"backlogBytes,omitempty"`
	// LogFault says why a stopped entity's changes can no longer be read.
	LogFault *model.Issue  `json:"logFault,omitempty"`
	Warnings []model.Issue `json:"warnings,omitempty"`
}

// Snapshot is the progress of a snapshot. Its serial says which request (see lifecycle.Setup.Snapshot) it belongs to.
type Snapshot struct {
	Serial uint64 `json:"serial"`
	// After is the last root key that is safely queued.
	After model.Key `json:"after,omitempty"`
	Roots int64     `json:"roots"`
	// OverDocuments is set if a table entity's target was not empty when it began.
	OverDocuments bool `json:"overDocuments,omitempty"`
	// Restarted is set if the entity had been started before, so that the target may hold documents of its own.
	Restarted bool `json:"restarted,omitempty"`
	// Estimate is the catalog's guess at the number of roots, or 0.
	Estimate int64     `json:"estimate,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// A Sweep is the running sweep, or the last one.
type Sweep struct {
	Trigger syncstatus.SweepTrigger `json:"trigger"`
	// Serial is the serial of the request, snapshot or rebuild that caused the sweep.
	Serial     uint64                `json:"serial,omitempty"`
	Generation uint64                `json:"generation,omitempty"`
	Mode       syncstatus.SweepMode  `json:"mode"`
	DryRun     bool                  `json:"dryRun,omitempty"`
	State      syncstatus.SweepState `json:"state"`
	// Issue says why the sweep is held or has failed, or that it did not delete the orphans that it found.
	Issue *model.Issue `json:"issue,omitempty"`

	// Roots counts the roots that were written again, or in a dry run would be.
	Roots int64 `json:"roots"`
	// Listed counts the target's ids that were checked. Orphans counts the listed ids that have no root, and Deleted the orphans
	// that were sent for deletion.
	Listed  int64 `json:"listed"`
	Orphans int64 `json:"orphans"`
	Deleted int64 `json:"deleted"`
	// Examples are the ids of the first few orphans.
	Examples []string `json:"examples,omitempty"`

	// After is the last key that the pass over the source's roots has reached. MembersDone is set when that pass has finished.
	After       model.Key `json:"after,omitempty"`
	MembersDone bool      `json:"membersDone,omitempty"`

	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// Swept records, for each reason for a sweep, the last request that has been completed.
type Swept struct {
	Request  uint64    `json:"request,omitempty"`
	Snapshot uint64    `json:"snapshot,omitempty"`
	Rebuild  uint64    `json:"rebuild,omitempty"`
	Repair   uint64    `json:"repair,omitempty"`
	Refresh  uint64    `json:"refresh,omitempty"`
	Job      uint64    `json:"job,omitempty"`
	Schedule time.Time `json:"schedule,omitzero"`
	// Keyspaces is the last Run.KeyGeneration in which a sweep left no document under an earlier key mapping.
	Keyspaces uint64 `json:"keyspaces,omitempty"`
	// Rewrite is the last revision of the entity that every document was written again for.
	Rewrite uint64 `json:"rewrite,omitempty"`
	// Comparison is the serial of the last comparison that finished or was cancelled.
	Comparison uint64 `json:"comparison,omitempty"`
	// Replacement is the serial of the last replacement that was filled.
	Replacement uint64 `json:"replacement,omitempty"`
	// Retried is how many saves and starts the entity had had when its skipped roots were last retried.
	Retried uint64 `json:"retried,omitempty"`
	// Respelling is the serial of the last completed sweep for respelled keys. RespellingAfter is the earliest time for
	// the next.
	Respelling      uint64    `json:"respelling,omitempty"`
	RespellingAfter time.Time `json:"respellingAfter,omitzero"`
	// ByHand is the outcome of the last manual sweep. It is kept apart, since an automatic sweep may replace
	// Progress.Sweep at once.
	ByHand Sweep `json:"byHand,omitzero"`
	// Left explains why orphans may remain. It is cleared when a sweep deletes them or finds none.
	Left *model.Issue `json:"left,omitempty"`
	// Held is set while an automatic sweep cannot delete what it should. That
	// sweep is tried again when the entity is next started or saved.
	Held *Fault `json:"held,omitempty"`
}

// A Verification is the running comparison of target and source, or the last one.
type Verification struct {
	Serial  uint64 `json:"serial"`
	Repair  bool   `json:"repair,omitempty"`
	Checked int64  `json:"checked"`
	// Missing counts the roots that have no document. Stale counts the roots whose document differs. Orphaned counts the documents
	// that have no root.
	Missing  int64 `json:"missing"`
	Stale    int64 `json:"stale"`
	Orphaned int64 `json:"orphaned"`
	// Deleted counts the orphans that a repair with a limit has sent for deletion.
	Deleted int64 `json:"deleted,omitempty"`
	// Unbuildable counts the roots that have a data error, and so cannot be compared.
	Unbuildable int64 `json:"unbuildable,omitempty"`
	// Unsettled counts the roots that kept changing while they were compared, and so got no result.
	Unsettled int64                   `json:"unsettled,omitempty"`
	Examples  []syncstatus.Difference `json:"examples,omitempty"`
	// Issue says why the verification did not get to its end.
	Issue *model.Issue `json:"issue,omitempty"`

	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// Wait is the answer to every wait request up to Serial. If Issue is set, the wait has failed.
type Wait struct {
	Serial uint64       `json:"serial"`
	Issue  *model.Issue `json:"issue,omitempty"`
}
