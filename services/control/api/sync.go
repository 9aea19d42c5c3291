package api

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// A Selection picks entities of a pipeline, by id or name, or by group.
// With neither, it picks them all.
type Selection struct {
	Pipeline string
	Entities []string
	Groups   []string
}

// An EntityRef names the entity that an answer is about.
type EntityRef struct {
	Name       string `json:"name"`
	EntityID   string `json:"entityId"`
	Pipeline   string `json:"pipeline"`
	PipelineID string `json:"pipelineId"`
}

// StartOptions say how to start. With none set, an entity goes on where it
// stopped, and a new one takes its snapshot.
type StartOptions struct {
	Snapshot   bool
	EmptyFirst bool
	FromNow    bool
	// MaxDeletes limits how many documents the start may delete when it empties a target.
	MaxDeletes DeleteLimits
	// ConfirmSource, with a snapshot, agrees to replace the target's contents with those of another database.
	ConfirmSource bool
}

// An Outcome is the answer to a command.
type Outcome struct {
	Entities []Commanded `json:"entities"`
	// Issues are warnings: a resync that is due, or what a delete left behind.
	Issues []model.Issue `json:"issues"`
	// Leftovers are the objects that deleted entities have left behind in their sources.
	Leftovers []Leftover `json:"leftovers,omitempty"`
}

// Commanded is one entity that a command was given for.
type Commanded struct {
	EntityRef
	// Changed is false when the entity already was as the command wants it.
	Changed bool `json:"changed"`
	// Emptied is how many documents were counted in a target that the start empties.
	Emptied int64 `json:"emptied,omitempty"`
}

// Waited is the answer to a wait.
type Waited struct {
	// Done is set when all that was committed before the call is in the target.
	Done     bool           `json:"done"`
	Entities []EntityWaited `json:"entities"`
}

// EntityWaited says whether one entity has caught up, and if not, why.
type EntityWaited struct {
	EntityRef
	Done  bool             `json:"done"`
	State syncstatus.State `json:"state"`
	Error *model.Issue     `json:"error"`
}

// Emptyings lists what a start that empties the target first would delete.
type Emptyings struct {
	Entities []Emptying `json:"entities"`
}

// An Emptying is what would be deleted for one entity.
type Emptying struct {
	EntityRef
	// Place names the collection, bucket or table.
	Place     string `json:"place"`
	Documents int64  `json:"documents"`
	// Whole is set when everything in the place is deleted, including what others have written.
	Whole bool `json:"whole"`
	// Feed is set when nothing is deleted or counted, and consumers are told to drop their rows.
	Feed bool `json:"feed,omitempty"`
}
