package logreader

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// failingFor is how long a log may fail in a way that can pass by itself, while others work, before its position may be given up.
const failingFor = 10 * time.Minute

// limit is the most that the change stream keeps for all of the pipeline's entities.
func (r *Reader) limit() int64 {
	var limits model.Limits
	if settings := r.settings(); settings != nil {
		limits = settings.Limits
	}
	limit := limits.WithDefaults().MaxBacklogBytes
	if capacity := r.changes.Capacity(); capacity > 0 {
		return min(limit, capacity/2) // The rest is for the positions, and for messages that have yet to be trimmed.
	}
	return limit
}

// makeRoom gives up the entities with the largest backlogs until a member's next message fits. It reports false if that member has
// been given up.
func (r *Reader) makeRoom(storing *member, size int64) bool {
	limit := r.limit()
	r.mu.Lock()
	defer r.mu.Unlock()
	for storing.Lost == nil {
		total, largest, most := size, storing, storing.backlog()+size
		for _, m := range r.members {
			total += m.backlog()
			if m.backlog() > most {
				largest, most = m, m.backlog()
			}
		}
		if total <= limit {
			return true
		}
		r.giveUp(largest, model.RebuildRequired.Issue("the changes that waited for the entity took the pipeline past its maxBacklogBytes of %s",
			humanize.IBytes(uint64(limit))))
	}
	return false
}

// releaseFailing gives up the positions of the logs that cannot go on, where the source keeps its log for them. After a gap that is at
// once. After another lasting fault it is when the source keeps more than the change stream would.
func (r *Reader) releaseFailing(ctx context.Context) {
	settings := r.settings()
	if settings == nil || settings.Kind.Retains == "" {
		return
	}
	limit := r.limit()
	for _, f := range r.failing() {
		var cause model.Issue
		if gap, lost := errors.AsType[*failure.Gap](failure.OfLog(f.err)); lost {
			cause = gap.Cause
		} else if health, err := r.source.Health(ctx, *f.subscription, f.at); err == nil && health.RetainedBytes > limit {
			cause = model.RebuildRequired.Issue("the source kept more than the maxBacklogBytes of %s while the entity's changes could not be read: %s",
				humanize.IBytes(uint64(limit)), model.IssueOf(f.err, model.SourceUnavailable).Message)
		} else {
			continue
		}
		r.mu.Lock()
		if f.member.failure != nil && f.member.Lost == nil {
			r.giveUp(f.member, cause)
		}
		r.mu.Unlock()
	}
}

// A failingLog is a member whose log has been failing for a while, as it was at one moment.
type failingLog struct {
	member       *member
	err          error
	subscription *source.Subscription
	at           source.Position
}

func (r *Reader) failing() (found []failingLog) {
	r.mu.Lock()
	defer r.mu.Unlock()
	othersWork := false
	for _, m := range r.members {
		othersWork = othersWork || m.open != nil && m.open.gaveWindow
	}
	for _, m := range r.members {
		if m.failure == nil || m.Lost != nil {
			continue
		}
		// A running entity is given time to make a new plan, under which its log may go on.
		lasted := time.Since(m.failedSince)
		if model.IsFatal(m.failure) && lasted >= r.env.Bus.AckWait()/3 || othersWork && lasted >= failingFor {
			found = append(found, failingLog{member: m, err: m.failure, subscription: m.subscription, at: m.head})
		}
	}
	return found
}

// A State is how an entity stands with its reader.
type State struct {
	// Position is the entity's saved place in the source's log. It is empty if the entity has none.
	Position source.Position
	// Backlog is the size of the changes that wait for the entity in the change stream.
	Backlog int64
	// Fault is the reason why the entity's log is not being read, or why no position can be saved.
	Fault error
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
	r.mu.Lock()
	state := State{Backlog: m.backlog(), Fault: cmp.Or(m.fault(), r.saveFailure)}
	if m.Lost == nil {
		state.Position = source.Position(m.record().Position)
	}
	stops := m.subscription != nil && m.subscription.StopsAtGap
	var total int64
	if state.Backlog > 0 {
		for _, other := range r.members {
			total += other.backlog()
		}
	}
	r.mu.Unlock()
	if state.Backlog == 0 {
		return state
	}
	if limit := r.limit(); total >= limit/2 && (stops || state.Backlog >= limit/4) {
		state.Warning = new(model.RetentionRunningOut.Issue("the changes that wait for the pipeline's entities fill over half of its "+
			"maxBacklogBytes of %s, past which the largest backlog is dropped", humanize.IBytes(uint64(limit))).
			WithHint("Get the entity running and caught up, or raise source.maxBacklogBytes."))
	}
	return state
}
