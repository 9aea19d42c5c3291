package setup

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// viewGrace is how long a view may be missing before that stops the entity. viewPoll is how often it is looked for meanwhile.
	viewGrace = 3 * time.Second
	viewPoll  = 200 * time.Millisecond
)

// awaitViews returns failure.ErrSetUpAgain if the missing views come back soon. Migrations often drop a view and create it again
// in separate transactions.
func (p planner) awaitViews(ctx context.Context, missing []query.Name) error {
	for end := time.Now().Add(viewGrace); len(missing) > 0 && time.Now().Before(end); {
		if err := timing.Sleep(ctx, viewPoll); err != nil {
			return err
		}
		found, err := p.source.Lookup(ctx, missing, nil)
		if err != nil {
			return failure.OfSource(err)
		}
		if len(found.Tables) > 0 {
			return failure.ErrSetUpAgain
		}
	}
	return nil
}

// planForNewRoutes adds a snapshot if a view's new definition has changed the tables or the routes, which makes the position
// useless. Nobody saved that change, so nobody could be asked to confirm it. The sweep after the snapshot is guarded.
func (p planner) planForNewRoutes(result *planned) {
	was, now := p.record.run.Fingerprint(), result.fingerprint
	if was.Lineage == now.Lineage || was.Identity != now.Identity || result.asked.FromNow || !p.job.Definition().Model.Options.Rebuilds() {
		return
	}
	result.asked.Snapshot = true
}

// blame names a redefinition as the reason why the model can no longer run.
func blame(redefinition *drift.Change, refusal error) error {
	issue := model.IssueOf(refusal, model.ModelNoLongerDerivable)
	issue.Message = redefinition.String() + "; " + issue.Message
	issue.Hint += " Or undo that change, and start the entity."
	return issue.Fatal()
}
