package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/target"
)

// A bulk write stays within these bounds, unless it has a single change. The driver then sends it as one command.
const (
	bulkBytes   = 8 << 20
	bulkChanges = 10_000
)

// send makes the changes. The deletes go first and the inserts last, since each kind may free unique values that the next needs.
func (w *batchWriter) send(ctx context.Context, changes []*change) error {
	var deletes, replaces, inserts []*change
	for _, c := range changes {
		switch {
		case c.document == nil:
			deletes = append(deletes, c)
		case c.filter != nil:
			replaces = append(replaces, c)
		default:
			inserts = append(inserts, c)
		}
	}
	if len(inserts) > 0 {
		if err := w.checkInsertable(ctx); err != nil {
			return err
		}
	}
	for _, rest := range [][]*change{deletes, replaces, inserts} {
		for len(rest) > 0 {
			n := fitInBulk(rest)
			if err := w.sendBulk(ctx, rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
	}
	return nil
}

// checkInsertable fails if the collection has been dropped. An insert would create it again without the user's indexes, and
// perhaps in the way of a restore.
func (w *batchWriter) checkInsertable(ctx context.Context) error {
	p, err := w.properties(ctx)
	switch {
	case err != nil:
		return err
	case !p.exists():
		return w.notFound()
	case p.Options.Capped:
		return w.refuseExpiry(w.spec, state{properties: p}).Transient()
	}
	return w.refuseKind(p)
}

// fitInBulk counts the first changes that go in one bulk write.
func fitInBulk(changes []*change) int {
	size := 0
	for i, c := range changes {
		if size += len(c.document) + len(c.filter); i > 0 && size > bulkBytes || i == bulkChanges {
			return i
		}
	}
	return len(changes)
}

func (c *change) model() mongo.WriteModel {
	switch {
	case c.document == nil:
		return &mongo.DeleteOneModel{Filter: bson.Raw(c.filter)}
	case c.filter != nil:
		return &mongo.ReplaceOneModel{Filter: bson.Raw(c.filter), Replacement: bson.Raw(c.document)}
	}
	return &mongo.InsertOneModel{Document: bson.Raw(c.document)}
}

// sendBulk sends changes of one kind as an unordered bulk write, and judges the result of each.
func (w *batchWriter) sendBulk(ctx context.Context, changes []*change) error {
	var counts *mongo.BulkWriteResult
	err := w.use(ctx, func(ctx context.Context, on *mongo.Collection) (err error) {
		counts, err = on.BulkWrite(ctx, lists.Map(changes, (*change).model), options.BulkWrite().SetOrdered(false))
		return err
	})
	failures, answered := errors.AsType[mongo.BulkWriteException](err)
	if err != nil && (!answered || failures.WriteConcernError != nil) {
		return w.failedWrite(ctx, err)
	}
	failed := make([]bool, len(changes))
	for _, failure := range failures.WriteErrors {
		failed[failure.Index] = true
		if !w.judge(changes[failure.Index], failure.WriteError) {
			return w.failedWrite(ctx, failure.WriteError)
		}
	}
	w.acknowledged = true

	// The server does not say which filters matched nothing, so then all the documents are read again.
	done := int(counts.InsertedCount + counts.MatchedCount + counts.DeletedCount)
	allDone := done == len(changes)-len(failures.WriteErrors)
	for i, c := range changes {
		switch {
		case failed[i]:
		case allDone:
			w.results[c.index].Outcome = c.outcome()
		default:
			c.mayBeDone = c.mayBeDone || done > 0
			w.again = append(w.again, c)
		}
	}
	return nil
}

// judge deals with the failure of one change. It reports false if the cause is not the document, but the server's state.
func (w *batchWriter) judge(c *change, failure mongo.WriteError) bool {
	switch {
	case failure.Code == codeDuplicateKey:
		c.duplicate = reasonOf(failure)
		if c.filter == nil {
			w.again = append(w.again, c) // Only a read shows whether it is the id that is in use.
		} else {
			w.clashed = append(w.clashed, c)
		}
	case slices.Contains(tooLargeCodes, failure.Code):
		reason := fmt.Sprintf("MongoDB refused the document as too large, with the error %d", failure.Code)
		w.results[c.index] = target.Result{Outcome: target.TooLarge, Reason: reason}
	case isRefusal(failure.Code):
		w.results[c.index] = target.Result{Outcome: target.Rejected, Reason: reasonOf(failure)}
	default:
		return false
	}
	return true
}

// reasonOf gives the server's own words, which may quote the document. Those of a validator are in the details.
func reasonOf(failure mongo.WriteError) string {
	reason := fmt.Sprintf("error %d: %.500s", failure.Code, failure.Message)
	if details, ok := failure.Details.Lookup("details").DocumentOK(); ok {
		if text, err := bson.MarshalExtJSON(details, false, false); err == nil {
			reason += fmt.Sprintf(": %.1000s", text)
		}
	}
	return reason
}

// failedWrite explains the failure of a write. It is ambiguous unless it is known to have had no effect.
func (w *batchWriter) failedWrite(ctx context.Context, err error) error {
	if hadNoEffect(err) {
		return w.explain(ctx, "write", err)
	}
	return fmt.Errorf("%w; %w", w.explain(ctx, "write", err), target.ErrAmbiguous)
}
