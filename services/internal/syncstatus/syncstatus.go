// Package syncstatus has the states and counts that say how an entity, a sweep and a verification are doing.
// The store keeps them and the API shows them, so their values and JSON names must not change.
package syncstatus

// State summarises an entity's status in one word.
type State string

// The states.
const (
	StateStopped   State = "STOPPED"
	StateSnapshot  State = "SNAPSHOT"
	StateRunning   State = "RUNNING"
	StateCompleted State = "COMPLETED"
	StateDegraded  State = "DEGRADED"
	StateHeld      State = "HELD"
	StateFailed    State = "FAILED"
)

// Counters count what the writers did. A crash can lose the last second's counts.
type Counters struct {
	Written   int64 `json:"written"`
	Unchanged int64 `json:"unchanged"`
	Deleted   int64 `json:"deleted"`
	Skipped   int64 `json:"skipped"`
}

// SweepMode says which passes a sweep makes.
type SweepMode string

const (
	// SweepTargetIDs lists the target's ids, and deletes the orphans.
	SweepTargetIDs SweepMode = "TARGET_IDS"
	// SweepSourceMembers writes every root again.
	SweepSourceMembers SweepMode = "SOURCE_MEMBERS"
	// SweepFull does both.
	SweepFull SweepMode = "FULL"
)

// SweepState is where a sweep stands.
type SweepState string

// The states of a sweep. The zero Sweep has none, and reads as SweepNone.
const (
	SweepNone        SweepState = "NONE"
	SweepRunning     SweepState = "RUNNING"
	SweepCompleted   SweepState = "COMPLETED"
	SweepHeld        SweepState = "HELD"
	SweepInterrupted SweepState = "INTERRUPTED"
	SweepFailed      SweepState = "FAILED"
)

// SweepTrigger is what started a sweep.
type SweepTrigger string

// The triggers.
const (
	SweepByHand        SweepTrigger = "MANUAL"
	SweepAfterSnapshot SweepTrigger = "SNAPSHOT"
	SweepOnSchedule    SweepTrigger = "SCHEDULE"
	SweepToRebuild     SweepTrigger = "REBUILD"
	SweepToRepair      SweepTrigger = "REPAIR"
	SweepToRewrite     SweepTrigger = "REWRITE"
	SweepToCompare     SweepTrigger = "COMPARE"
	SweepToRefresh     SweepTrigger = "REFRESH"
	SweepToReplace     SweepTrigger = "REPLACE"
	SweepForRespelling SweepTrigger = "RESPELLING"
)

// A Difference describes one document in which the target differs from the source.
type Difference struct {
	Kind DifferenceKind `json:"kind"`
	ID   string         `json:"id"`
	// Fields are the paths at which a stale document differs.
	Fields []string `json:"fields,omitempty"`
}

// DifferenceKind says how a document differs.
type DifferenceKind string

// The kinds of difference.
const (
	Missing  DifferenceKind = "missing"
	Stale    DifferenceKind = "stale"
	Orphaned DifferenceKind = "orphaned"
)
