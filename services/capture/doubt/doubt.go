// Package doubt handles changes that the source may have made without logging them, such as a partition switch. It asks for
// a sweep, which brings the target up to date whether or not they happened.
//
// A sweep cannot find the rows that a feed's consumers should have dropped. So a feed that may have missed deletes resends:
// it publishes a truncate record, and then a snapshot. The progress record stores a pending resend as a comparison of whole
// documents. A snapshot that is under way ends first, a pause follows each resend, and the next covers all the doubts until then.
package doubt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rootstream/rootstream/services/capture/agenda"
	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/capture/progress"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// A Settler settles the doubts of one session.
type Settler struct {
	Job      *supervise.Job
	Layout   *document.Layout
	Tables   []drift.Table
	Progress *progress.Recorder

	// mu is held while a repair sweep is being requested. repairs counts the requests that this settler has made.
	mu      sync.Mutex
	repairs uint64
}

// Settle asks for the sweep, or the resend, that settles a doubt of the log.
func (s *Settler) Settle(ctx context.Context, reason error) error {
	converted := errors.Is(reason, source.ErrConverted)
	doubted := drift.Doubt{Whole: true}
	if converted {
		doubted = s.everyValue()
	}
	switch {
	case doubted.Whole && s.Job.TargetKind().AppendOnly():
		return AskResend(ctx, s.Job, s.Progress, reason.Error())
	case converted || errors.Is(reason, source.ErrRewritten):
		return askComparison(ctx, s.Progress, doubted)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.Job.Reporter("lease").Repair(ctx, reason)
	if err == nil {
		s.repairs++
	}
	return err
}

// AskResend records that a feed may have missed deletes, and so must resend. If the entity's options allow no automatic rebuild,
// it returns a failure.Gap instead.
func AskResend(ctx context.Context, job *supervise.Job, recorder *progress.Recorder, reason string) error {
	if !job.Definition().Model.Options.Rebuilds() {
		return &failure.Gap{Cause: model.RebuildRequired.Issue("the feed may have missed deletes, because %s", reason)}
	}
	if now := recorder.Read(); !agenda.OwesResend(job, now) {
		issue := model.SweepDue.Issue("the feed sends a truncate record and then every row, because %s", reason).
			WithHint("Nothing needs doing, if its consumers drop their rows at that record.")
		job.Notify(ctx, issue, fmt.Sprint("resend ", now.Comparison.Serial))
	}
	return askComparison(ctx, recorder, drift.Doubt{Whole: true})
}

func askComparison(ctx context.Context, recorder *progress.Recorder, doubted drift.Doubt) error {
	return recorder.Record(ctx, func(p *store.Progress) { p.AskComparison(doubted) })
}

// everyValue returns the doubt to record when any value in the entity's tables may have changed. For an entity defined by SQL it
// covers whole documents, because changed values can add and remove roots.
func (s *Settler) everyValue() drift.Doubt {
	// Changed values can also add and remove a table entity's roots, unless its key is the primary key. The server does not let
	// the type of a primary key change.
	if s.Job.Definition().Table == nil || slices.ContainsFunc(s.Tables, drift.Table.HasLogicalKey) {
		return drift.Doubt{Whole: true}
	}
	var doubted drift.Doubt
	for _, field := range s.Layout.Fields {
		doubted.Columns = append(doubted.Columns, field.Label)
	}
	return doubted
}

// Awaited says which repairs must end before a wait request is answered. It leaves out the repairs for doubts that the log raised
// after the wait began, since those may never stop coming.
type Awaited struct {
	// serial is the serial of the last repair to wait for. repairs is the value that Settler.repairs had when serial was read.
	serial, repairs uint64
	known           bool
}

// ViewForWait returns the entity's current records, less the repair requests that the wait need not wait for. It updates awaited.
func (s *Settler) ViewForWait(ctx context.Context, awaited *Awaited) (store.View, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Job.Env.Mirror.Sync(ctx); err != nil {
		return store.View{}, err
	}
	view, _ := s.Job.Now()
	onlyDoubtsSince := awaited.known && view.Requests.Repair-awaited.serial == s.repairs-awaited.repairs
	if !onlyDoubtsSince {
		*awaited = Awaited{serial: view.Requests.Repair, repairs: s.repairs, known: true}
	}
	view.Requests.Repair = awaited.serial
	return view, nil
}
