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

// failingFor is how long a log may stay unopened, or fail in a way that can pass by itself, before its position may be given up.
// Only the time in which other logs work counts, since after an outage they do not all come back at once.
const failingFor = 10 * time.Minute

var errNotOpened = model.SourceUnavailable.Issue("its position is in another database, or it could not be set up").Transient()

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
		if r.totalBacklog()+size <= limit {
			return true
		}
		largest, most := storing, storing.backlog()+size
		for _, m := range r.members {
			if m.backlog() > most {
				largest, most = m, m.backlog()
			}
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
		} else if health, err := r.source.Health(ctx, f.subscription, f.at); err == nil && health.RetainedBytes > limit {
			cause = model.RebuildRequired.Issue("the source kept more than the maxBacklogBytes of %s while the entity's changes "+
				"could not be read: %s", humanize.IBytes(uint64(limit)), model.IssueOf(f.err, model.SourceUnavailable).Message)
		} else {
			continue
		}
		r.mu.Lock()
		if f.member.open == nil && f.member.Lost == nil {
			r.giveUp(f.member, cause)
		}
		r.mu.Unlock()
	}
}

// A failingLog is a member whose log has not been read for a while, as it was at one moment.
type failingLog struct {
	member       *member
	err          error
	subscription source.Subscription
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
		if !othersWork {
			m.strandedSince = time.Time{}
		}
		if m.open != nil || m.Lost != nil {
			continue
		}
		if othersWork && m.strandedSince.IsZero() {
			m.strandedSince = time.Now()
		}
		lasting := model.IsFatal(m.failure) && time.Since(m.failedSince) >= r.grace()
		if lasting || othersWork && time.Since(m.strandedSince) >= failingFor {
			subscription := cmp.Or(m.subscription, &source.Subscription{ReaderID: r.key.readerID, EntityID: m.Subscription})
			found = append(found, failingLog{member: m, err: cmp.Or[error](m.failure, errNotOpened), subscription: *subscription, at: m.head})
		}
	}
	return found
}
