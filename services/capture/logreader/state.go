package logreader

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A State is how an entity stands with its reader.
type State struct {
	// Position is the entity's place in the source's log. It is empty if the entity has none.
	Position source.Position
	// Backlog is the size of the changes that wait for the entity in the change stream.
	Backlog int64
	// Fault is set if the entity's changes were given up, or if its log has been failing for a while.
	Fault error
	// Stalled is set if the change stream has not been writable for a while.
	Stalled *model.Issue
	// Warning is set while the entity is at risk of losing its backlog.
	Warning *model.Issue
}

// StateOf says how an entity stands. One that stops at a gap is warned as soon as the change stream is half full. Any other is
// warned only if much of that is its own.
func (r *Reader) StateOf(entityID string) State {
	m, err := r.member(entityID)
	if err != nil {
		return State{Fault: err}
	}
	limit := r.limit()
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Lost != nil {
		return State{Fault: m.loss()}
	}
	state := State{Position: source.Position(m.record().Position), Backlog: m.backlog()}
	if time.Since(m.failedSince) >= r.grace() {
		state.Fault = m.failure
	}
	if r.saveFailure != nil && time.Since(r.saveFailedSince) >= r.env.Bus.AckWait() {
		state.Stalled = new(model.StoreUnwritable.Issue("the pipeline's positions cannot be saved: %v", r.saveFailure))
	}
	atRisk := state.Backlog >= limit/4 || state.Backlog > 0 && m.subscription != nil && m.subscription.StopsAtGap
	if atRisk && r.totalBacklog() >= limit/2 {
		state.Warning = new(model.RetentionRunningOut.Issue("the changes that wait for the pipeline's entities fill over half of its "+
			"maxBacklogBytes of %s, past which the largest backlog is dropped", humanize.IBytes(uint64(limit))).
			WithHint("Get the entity running and caught up, or raise source.maxBacklogBytes."))
	}
	return state
}

// grace is how long a failed log is left to its entity. A running one makes a new plan meanwhile, under which the log may go on.
func (r *Reader) grace() time.Duration { return r.env.Bus.AckWait() / 3 }

// totalBacklog adds up the members' backlogs. The caller holds the lock.
func (r *Reader) totalBacklog() (total int64) {
	for _, m := range r.members {
		total += m.backlog()
	}
	return total
}
