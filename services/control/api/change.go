package api

import (
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
)

// An Action is what a save does to a pipeline or an entity.
type Action string

// The actions. ActionAbsent marks a saved entity or schedule that a file leaves out, and that is kept.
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
	// ResyncNone means that the documents are still correct.
	ResyncNone Resync = "NONE"
	// ResyncDue means that the entity can keep running, and that a snapshot would bring its documents up to date.
	ResyncDue Resync = "DUE"
	// ResyncRequired means that the entity cannot resume from its position.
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
	// Routes say in words how changes are followed, where that takes more than equalities of columns.
	Routes []string `json:"routes,omitempty"`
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

// A SaveReport says what a save of entities has done.
type SaveReport struct {
	Issues  []model.Issue `json:"issues"`
	Changes []Change      `json:"changes"`
	// ResyncDue is set when one of the entities needs a snapshot before its documents reflect the change.
	ResyncDue bool `json:"resyncDue"`
}

// EntityChanges lets the audit trail read any answer that embeds the report.
func (r SaveReport) EntityChanges() []Change { return r.Changes }

// A Plan is what applying a pipeline file does, or would do.
type Plan struct {
	Validation
	Pipeline  PipelineChange   `json:"pipeline"`
	Schedules []ScheduleChange `json:"schedules"`
	// SQL is the DBA's script: the statements that enable capture, then the grants that the source's login needs.
	SQL []string `json:"sql"`
	// Leftovers are the objects that remain in the source after an apply has pruned entities.
	Leftovers []Leftover `json:"leftovers,omitempty"`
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
	// Resync takes a new snapshot of the entities whose documents the change outdates.
	Resync bool
	// Prune stops and deletes the entities that the file leaves out.
	Prune bool
	// Confirmed, if not empty, lists all that Prune may delete.
	Confirmed ConfirmedIDs
	// MaxDeletes limits the rows that the apply may delete by starting entities whose snapshots empty and refill a table.
	MaxDeletes DeleteLimits
	// ConfirmSource, with Resync, agrees to replace the target's contents with those of another database.
	ConfirmSource bool
}
