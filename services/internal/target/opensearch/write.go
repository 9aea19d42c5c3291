package opensearch

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/streams/timing"
)

const (
	largestDocument = 16 << 20
	// attempts limits the tries of a document that the server pushes back, or that another client keeps changing.
	attempts = 10
	// sampleSize is how many ids of a large batch are read to see whether its documents are new.
	sampleSize = 32
)

// Write asks which indexes there are for every batch. That is how each writer learns of a replacement in time.
func (d *destination) Write(ctx context.Context, batch target.Batch) ([]target.Result, error) {
	results := make([]target.Result, len(batch.Documents))
	var fitting []int
	for i, doc := range batch.Documents {
		switch reason := tooLarge(doc); {
		case reason != "" && doc.Body == nil:
			results[i].Outcome = target.Unchanged
		case reason != "":
			results[i] = target.Result{Outcome: target.TooLarge, Reason: reason}
		case bytes.IndexByte(doc.Body, '\n') >= 0: // In a bulk request, the next line would be taken for an action.
			results[i] = target.Result{Outcome: target.Refused, Reason: "its JSON has several lines"}
		default:
			fitting = append(fitting, i)
		}
	}
	if len(fitting) == 0 {
		return results, nil
	}
	if err := d.share.Do(ctx, func() error { return d.writeAll(ctx, batch, fitting, results) }); err != nil {
		return nil, err
	}
	return results, nil
}

func tooLarge(doc target.Document) string {
	switch {
	case !validID(doc.ID):
		return fmt.Sprintf("the id has %d bytes, and OpenSearch takes 1 to %d of UTF-8", len(doc.ID), longestID)
	case len(doc.Body) > largestDocument:
		return fmt.Sprintf("the document has %d bytes, and the limit is %d", len(doc.Body), largestDocument)
	}
	return ""
}

// writeAll writes some documents of a batch to the live index and to its replacement, and fills in their results.
func (d *destination) writeAll(ctx context.Context, batch target.Batch, which []int, results []target.Result) error {
	found, err := d.resolve(ctx)
	if err != nil {
		return err
	}
	live := indexWrite{destination: d, index: found.live, batch: batch, results: results}
	if err := live.run(ctx, which); err != nil || found.next == nil {
		return err
	}
	which = slices.DeleteFunc(which, func(i int) bool { return results[i].Outcome == target.Foreign })
	next := indexWrite{destination: d, index: found.next, batch: batch, results: make([]target.Result, len(results))}
	if err := next.run(ctx, which); err != nil {
		return err
	}
	// A document is judged by the mapping that was made for it. An index with another mapping takes what it can.
	if found.next.form == d.form {
		for _, i := range which {
			if next.results[i].Outcome != target.Unchanged || results[i].Outcome == target.Refused {
				results[i] = next.results[i]
			}
		}
	}
	return nil
}

// An indexWrite writes a batch to one index. Each write is on condition that the id is as it was read, so one that was given
// up on and lands late cannot replace a newer document.
type indexWrite struct {
	*destination
	index   *index
	batch   target.Batch
	results []target.Result
}

// run writes the documents at these places of the batch.
func (w indexWrite) run(ctx context.Context, pending []int) error {
	if err := w.makeWritable(ctx, w.index); err != nil {
		return err
	}
	backoff := timing.Backoff{First: 20 * time.Millisecond, Longest: 2 * time.Second}
	for attempt := 1; ; attempt++ {
		actions, err := w.plan(ctx, pending, attempt == 1)
		if err != nil {
			return err
		}
		again, err := w.sendAll(ctx, actions)
		pending = slices.Concat(again.changed, again.pushedBack)
		switch {
		case err != nil || len(pending) == 0:
			return err
		case attempt == attempts && len(again.pushedBack) > 0:
			return model.TargetUnavailable.Issue("OpenSearch is too busy to take writes for the index %s", w.index.name).Transient()
		case attempt == attempts:
			return model.TargetUnavailable.Issue("a document changed between the read and the write %d times in a row", attempts).
				WithHint("Stop whatever else writes this entity's documents. Rootstream keeps trying.").Transient()
		case len(again.pushedBack) > 0:
			if err := backoff.Wait(ctx); err != nil {
				return err
			}
		}
	}
}

// plan reads the documents, and returns an action for each that has to change. With mayGuess, it does not read the rest of a
// batch whose first ids are all unused. A wrong guess costs only a conflict.
func (w indexWrite) plan(ctx context.Context, pending []int, mayGuess bool) (actions []action, err error) {
	entries := make([]entry, 0, len(pending))
	deletes := slices.ContainsFunc(pending, func(i int) bool { return w.batch.Documents[i].Body == nil })
	if mayGuess && !deletes && len(pending) > 4*sampleSize {
		if entries, err = w.entries(ctx, pending[:sampleSize]); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.Found }) {
			entries = make([]entry, len(pending))
		}
	}
	rest, err := w.entries(ctx, pending[len(entries):])
	if err != nil {
		return nil, err
	}
	for n, was := range append(entries, rest...) {
		i := pending[n]
		switch doc := w.batch.Documents[i]; {
		case w.Equal(was.Source, doc.Body):
			w.results[i] = target.Result{Outcome: target.Unchanged}
		case was.Found && w.batch.Owns != nil && !w.batch.Owns(i, was.Source):
			w.results[i] = target.Result{Outcome: target.Foreign, Stored: was.Source}
		default:
			actions = append(actions, action{place: i, Document: doc, was: was})
		}
	}
	return actions, nil
}

func (w indexWrite) entries(ctx context.Context, places []int) ([]entry, error) {
	ids := make([]string, len(places))
	for n, i := range places {
		ids[n] = w.batch.Documents[i].ID
	}
	return w.read(ctx, w.index, ids, true)
}
