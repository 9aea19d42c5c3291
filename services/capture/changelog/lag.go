package changelog

import (
	"context"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/capture/logreader"
	"github.com/rootstream/rootstream/services/capture/periodic"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// lagGrace is added to two poll intervals. A log that has not been known to be fully read for that long is overdue.
const lagGrace = source.IdleWait + 3*time.Second

// A logLag tracks the lag of the changes that are still unread in the source's log. The outbox tracks the lag of queued changes.
// The log's lag is stored in the progress only when the log is overdue, so a healthy entity causes no writes for it.
type logLag struct {
	job      *supervise.Job
	progress *progress.Recorder

	mu sync.Mutex
	// currentAt is the last moment before which all commits are known to have been published.
	currentAt time.Time
	// tickedAt is the same for the source's clock. It is zero if the plan has none.
	tickedAt time.Time
	stalled  *model.Issue
}

func newLogLag(job *supervise.Job, recorder *progress.Recorder, hasClock bool) *logLag {
	currentAt := recorder.Read().UnreadSince
	if currentAt.IsZero() {
		currentAt = time.Now()
	}
	l := &logLag{job: job, progress: recorder, currentAt: currentAt}
	if hasClock {
		l.tickedAt = currentAt
	}
	return l
}

// ticked updates the lag after a tick of the source's clock.
func (l *logLag) ticked(began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tickedAt = began
	l.note(l.overdue())
}

func (l *logLag) lastTick() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tickedAt
}

// followedUntil is the last moment up to which both the log and the clock have been followed.
func (l *logLag) followedUntil() time.Time {
	if !l.tickedAt.IsZero() && l.tickedAt.Before(l.currentAt) {
		return l.tickedAt
	}
	return l.currentAt
}

// passed updates the lag after a window has been published.
func (l *logLag) passed(window logreader.Window) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(window.CurrentAt)
	l.advance(window.Committed)
	l.stalled = window.Stalled
	l.note(l.overdue())
}

// reached updates the lag once every commit before a moment is known to have been published. The moment may be zero.
func (l *logLag) reached(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(at)
	l.note(l.overdue())
}

// advance ignores times in the future. A commit's time comes from the source's clock, which may be ahead of ours.
func (l *logLag) advance(at time.Time) {
	if at.After(l.currentAt) && !at.After(time.Now()) {
		l.currentAt = at
	}
}

// overdueSince is the last moment at which the log was known to be at its end, or zero if that is recent.
func (l *logLag) overdueSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.overdue()
}

func (l *logLag) overdue() time.Time {
	since := l.followedUntil()
	if age := time.Since(since); age < lagGrace || age < 2*l.job.Limits().PollInterval+lagGrace {
		return time.Time{}
	}
	return since
}

func (l *logLag) note(since time.Time) {
	old := l.progress.Read()
	if !old.UnreadSince.Equal(since) || (old.LogStalled == nil) != (l.stalled == nil) {
		l.progress.Note(func(p *store.Progress) { p.UnreadSince, p.LogStalled = since, l.stalled })
	}
}

// LagCheck keeps the lag in the progress up to date. The reported lag thus keeps growing while the follower is blocked on a read of the
// log or on a full queue. It asks no server, and so is never skipped.
func (f *Follower) LagCheck() periodic.Check {
	run := func(context.Context) error {
		f.lag.reached(f.cursor.CurrentAt())
		return nil
	}
	return periodic.Check{Run: run, Every: 2 * time.Second, OnTicks: true, Delayed: true, Urgent: func() bool { return true }}
}

// close records since when the log is unread, so that the reported lag grows until the log is read again.
func (l *logLag) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stalled = nil
	l.note(l.followedUntil())
}
