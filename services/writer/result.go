package writer

import (
	"context"
	"fmt"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams"
)

// A batchResult records what happened to each root of a batch.
type batchResult struct {
	messages.Report
	skipped []store.Skipped
	// resolved are the roots to take off the list of skipped roots, because they were built, are gone, or now have another
	// spelling.
	resolved []store.RootRef
}

func (outcome *batchResult) skip(d *messages.Document, problem messages.Problem) {
	issue := model.Code(problem.Code).Issue("%s", problem.Message)
	issue.Level = problem.Level
	outcome.skipped = append(outcome.skipped, store.Skipped{Key: model.Key(d.Key), ID: d.ID, Issue: issue, At: time.Now()})
	outcome.Skipped++
}

func (outcome *batchResult) count(d *messages.Document, result target.Result) {
	switch result.Outcome {
	case target.Written:
		outcome.Written++
	case target.Deleted:
		outcome.Deleted++
	case target.Unchanged:
		if d.Body != nil {
			outcome.Unchanged++
		}
	case target.TooLarge:
		if d.Body != nil {
			outcome.skip(d, messages.Problem{Code: string(model.AggregateTooLarge), Message: result.Reason})
			return
		}
	case target.Refused:
		outcome.skip(d, messages.Problem{Code: string(model.DocumentRefused), Message: result.Reason})
		return
	case target.Foreign:
		if d.Body != nil {
			return // another root's document has the id, and the recheck decides which of them owns it
		}
	}
	outcome.unskip(d.Key, d.ID)
}

func (outcome *batchResult) unskip(key, id string) {
	outcome.resolved = append(outcome.resolved, store.RootRef{Key: model.Key(key), ID: id})
}

// finishBatch updates the list of skipped roots and the metrics, and applies the write strategy. It runs in the lane's
// order, so the records of a root are in the same order as its documents.
func (w *writer) finishBatch(ctx context.Context, delivery *streams.Delivery, m *messages.Documents, outcome *batchResult) error {
	records, id := w.job.Env.Store, w.job.View.ID()
	if len(outcome.resolved) > 0 {
		if err := records.Skipped.Remove(ctx, id, outcome.resolved); err != nil {
			return err
		}
	}
	if err := records.Skipped.Add(ctx, id, outcome.skipped); err != nil {
		return err
	}
	if w.layout.Ambiguous() {
		// Recheck the roots that were skipped because another had their id. Every delete counts as freeing its id, even one
		// that found no document, since this batch may be a redelivery.
		var freed []string
		for i := range m.Documents {
			if d := &m.Documents[i]; d.Body == nil && d.Problem == nil {
				freed = append(freed, d.ID)
			}
		}
		waiting, err := records.Skipped.WithIDs(ctx, id, freed)
		if err != nil {
			return err
		}
		for _, root := range waiting {
			delivery.Recheck(messages.Root{Key: string(root.Key), ID: root.ID})
		}
	}

	metrics := w.job.Metrics
	metrics.Documents.WithLabelValues("written").Add(float64(outcome.Written))
	metrics.Documents.WithLabelValues("unchanged").Add(float64(outcome.Unchanged))
	metrics.Documents.WithLabelValues("deleted").Add(float64(outcome.Deleted))
	metrics.SkippedRoots.Add(float64(outcome.Skipped))
	if len(outcome.skipped) == 0 {
		return nil
	}
	first := outcome.skipped[0]
	hash := records.Hasher.Hash(first.Key)
	if w.job.Definition().WriteStrategy == model.WriteFail {
		for _, root := range outcome.skipped {
			delivery.Recheck(messages.Root{Key: string(root.Key), ID: root.ID})
		}
		delivery.DoNotRetry()
		issue := first.Issue
		issue.Message = fmt.Sprintf("the root %s cannot be written: %s", hash, issue.Message)
		issue.Detail = "key " + string(first.Key)
		return issue.Fatal()
	}
	issue := model.RootsSkipped.Issue("roots were skipped, among them %s with %s: %s", hash, first.Issue.Code, first.Issue.Message)
	w.job.Notify(ctx, issue, m.Window)
	return nil
}
