package mongodb

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// maxRounds limits the attempts to write documents that another client keeps changing.
const maxRounds = 16

// A change is one document of a batch on its way to the server.
type change struct {
	// index is its place in the batch.
	index int
	id    string
	// document is nil for a delete.
	document bsoncore.Document
	// filter matches the stored document, as long as it has the owner that was read. It is nil if the id is unused.
	filter bsoncore.Document
	// mayBeDone is set if the server has counted some of the changes that were sent with this one, but not all.
	mayBeDone bool
	// duplicate is the server's message, if a unique index has refused the document.
	duplicate string
}

func (c *change) outcome() target.Outcome {
	if c.document == nil {
		return target.Deleted
	}
	return target.Written
}

// A batchWriter writes one batch. In each round it reads the stored documents, and sends the changes that are needed.
// Another round follows only for ids that were changed in between, or that a unique index refused.
type batchWriter struct {
	*destination
	batch   target.Batch
	results []target.Result
	// again has the changes for the next round, and clashed those that need a unique value of another document.
	again, clashed []*change
	// acknowledged is set if a majority has acknowledged a write since the last read.
	acknowledged bool
	foundAny     bool
}

func (d *destination) Write(ctx context.Context, batch target.Batch) ([]target.Result, error) {
	if len(batch.Documents) == 0 {
		return nil, nil
	}
	w := &batchWriter{destination: d, batch: batch, results: make([]target.Result, len(batch.Documents))}
	if err := d.share.Do(ctx, func() error { return w.write(ctx) }); err != nil {
		return nil, err
	}
	return w.results, nil
}

func (w *batchWriter) write(ctx context.Context) error {
	changes := w.encodeAll()
	// While a snapshot fills an empty collection, the first read is left out. An insert fails if its id is in use after all.
	mustRead := !w.batch.Snapshot || !w.filling.Load() || slices.ContainsFunc(changes, func(c *change) bool { return c.document == nil })
	for round := 0; len(changes) > 0; round++ {
		if round == maxRounds {
			return model.TargetUnavailable.Issue("a document changed between the read and the write %d times in a row", maxRounds).
				WithHint("Stop whatever else writes this entity's documents. Rootstream keeps trying.").Transient()
		}
		var err error
		if mustRead || round > 0 {
			if changes, err = w.compare(ctx, changes); err != nil {
				return err
			}
		}
		if err := w.send(ctx, changes); err != nil {
			return err
		}
		changes, w.again = w.again, nil
	}
	if w.batch.Snapshot {
		w.filling.Store(!w.foundAny)
	}
	if err := w.resolveClashes(ctx); err != nil {
		return err
	}
	return w.awaitMajority(ctx)
}

// encodeAll returns a change for each document that is within MongoDB's limits.
func (w *batchWriter) encodeAll() []*change {
	all := make([]change, len(w.batch.Documents))
	changes := make([]*change, 0, len(all))
	for i, doc := range w.batch.Documents {
		all[i] = change{index: i, id: doc.ID}
		var err error
		if doc.Body != nil {
			all[i].document, err = w.schema.encode(doc.ID, doc.Body)
		}
		switch {
		case errors.Is(err, errNotJSON), errors.Is(err, errNULInKey):
			w.results[i] = target.Result{Outcome: target.Rejected, Reason: err.Error()}
		case err != nil:
			w.results[i] = target.Result{Outcome: target.TooLarge, Reason: err.Error()}
		default:
			changes = append(changes, &all[i])
		}
	}
	return changes
}

// compare reads the stored documents. It returns the changes that have to be sent, and gives the others their results.
func (w *batchWriter) compare(ctx context.Context, changes []*change) (needed []*change, err error) {
	w.acknowledged = false
	unused := make(map[string]*change, len(changes))
	for _, c := range changes {
		unused[c.id] = c
	}
	err = w.find(ctx, lists.Map(changes, func(c *change) string { return c.id }), func(id string, stored bsoncore.Document) {
		if c := unused[id]; c != nil {
			delete(unused, id)
			w.foundAny = true
			if w.mustOverwrite(c, stored) {
				needed = append(needed, c)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if unused[c.id] == nil {
			continue
		}
		c.filter = nil
		switch {
		case c.document == nil:
			w.alreadyDone(c)
		case c.duplicate != "":
			w.clashed = append(w.clashed, c) // Its id is unused, so it was another index that refused it.
		default:
			needed = append(needed, c)
		}
	}
	return needed, nil
}

// mustOverwrite reports whether a change is to replace or delete the stored document. If not, it gives the change its result.
func (w *batchWriter) mustOverwrite(c *change, stored bsoncore.Document) bool {
	if bytes.Equal(stored, c.document) {
		w.alreadyDone(c)
		return false
	}
	conditions := bsoncore.AppendStringElement(nil, idField, c.id)
	if w.batch.Owns != nil {
		if body := w.schema.decode(stored); !w.batch.Owns(c.index, body) {
			w.results[c.index] = target.Result{Outcome: target.Foreign, Stored: body}
			return false
		}
		conditions = appendSameKey(conditions, stored, w.spec.Key)
	}
	c.filter, c.duplicate = bsoncore.BuildDocument(nil, conditions), ""
	return true
}

func (w *batchWriter) alreadyDone(c *change) {
	w.results[c.index].Outcome = target.Unchanged
	if c.mayBeDone {
		w.results[c.index].Outcome = c.outcome()
	}
}

// appendSameKey appends the conditions under which a document has the same root key as the stored one, and so the same owner.
func appendSameKey(conditions []byte, stored bsoncore.Document, key []string) []byte {
	for _, path := range key {
		condition := bsoncore.AppendBooleanElement(nil, "$exists", false)
		if value, err := stored.LookupErr(strings.Split(path, ".")...); err == nil && value.Type != bsoncore.TypeUndefined {
			condition = bsoncore.AppendValueElement(nil, "$eq", value)
		} else if !errors.Is(err, bsoncore.ErrElementNotFound) || strings.Contains(path, ".") {
			continue // Another client's document has something there that no simple condition describes. It has no owner.
		}
		conditions = bsoncore.AppendDocumentElement(conditions, path, bsoncore.BuildDocument(nil, condition))
	}
	return conditions
}

// awaitMajority makes sure that what the batch has read is durable. A document that was found equal may come from an earlier
// attempt that no majority acknowledged. The server acknowledges even a write that changes nothing only after all before it.
func (w *batchWriter) awaitMajority(ctx context.Context) error {
	if w.acknowledged {
		return nil
	}
	return w.ask(ctx, "write", func(ctx context.Context, on *mongo.Collection) error {
		_, err := on.DeleteOne(ctx, bson.M{idField: bson.M{"$in": bson.A{}}})
		return err
	})
}
