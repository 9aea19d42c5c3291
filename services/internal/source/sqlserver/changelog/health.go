package changelog

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// A captureHealth is what the health of every position depends on.
type captureHealth struct {
	head commit
	// now is the server's clock.
	now        time.Time
	stalled    *model.Issue
	stalledFor time.Duration
	// scanPause is the capture job's polling interval, or zero if that is unknown.
	scanPause time.Duration
	// retention is zero if nothing is cleaned up, or if it is hidden from the login.
	retention time.Duration
	hidden    bool
	// retentionRead is when the retention was last asked for.
	retentionRead time.Time
}

// defaultRetention is for how long CDC keeps changes unless it is told otherwise.
const defaultRetention = 72 * time.Hour

func (f *Follower) readHealth(ctx context.Context, before captureHealth) (captureHealth, error) {
	state, err := f.states.Within(ctx, connection.MaxAge)
	if err == nil && state.CDCEnabled && state.headTime.IsZero() {
		// Until the capture job has run, only the capture instances tell since when it should have.
		state, err = f.stateOf(ctx, f.watched.tables())
	}
	if err != nil {
		return captureHealth{}, err
	}
	current, err := f.mechanism.readHealth(source.OnPrimary(ctx), state, before)
	current.head = state.head
	current.now = state.Now
	return current, err
}

// Health implements source.Capturer.
func (f *Follower) Health(ctx context.Context, subscription source.Subscription, at source.Position) (source.Health, error) {
	p, err := decodePosition(at, f.kind)
	if err != nil {
		return source.Health{}, err
	}
	f.watched.add(tableNames(subscription.Tables)...)
	current, err := f.health.Within(ctx, connection.MaxAge)
	if err != nil {
		return source.Health{}, err
	}
	health := source.Health{Stalled: current.stalled, StalledFor: current.stalledFor}
	// Cleanup never passes the newest commit, however old that is.
	var age time.Duration
	if p.Commit.before(current.head) && !p.Time.IsZero() {
		age = max(current.now.Sub(p.Time), 0)
	}
	if current.retention > 0 {
		health.RetentionLeft = new(max(current.retention-age, 0))
		health.Age = age
	} else if current.hidden && age > defaultRetention*2/3 {
		health.Warnings = append(health.Warnings, model.RetentionRunningOut.Issue(
			"the position is %d hours old; the login cannot see the cleanup job's retention, which is %d hours by default",
			int(age.Hours()), int(defaultRetention.Hours())))
	}
	return health, nil
}
