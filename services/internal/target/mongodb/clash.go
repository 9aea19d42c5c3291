package mongodb

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rootstream/rootstream/services/internal/target"
)

// maxClashAttempts bounds how often the clashing documents of a postponed batch are sent again.
const maxClashAttempts = 16

// resolveClashes writes what it can of the documents that a unique index has refused, and gives the others the outcome Clashed.
// Some of them may only need the values that others of them give up.
func (w *batchWriter) resolveClashes(ctx context.Context) error {
	if len(w.clashed) == 0 {
		return nil
	}
	for _, c := range w.clashed {
		w.results[c.index].Outcome = target.Clashed
	}
	h, err := w.link.hello(ctx)
	if err != nil {
		return err
	}
	resolve, attempts := w.resend, 1
	if h.hasTransactions() {
		resolve = w.exchangeAll
	}
	if w.batch.Postponed {
		attempts = maxClashAttempts
	}
	culprit, err := resolve(ctx, attempts)
	if culprit != nil && w.batch.Postponed {
		w.results[culprit.index].Reason = culprit.duplicate
	}
	return err
}

// resend is for a server without transactions. It sends the documents again for as long as that gets some of them written.
// It returns one of the rest if no attempt can help them.
func (w *batchWriter) resend(ctx context.Context, attempts int) (culprit *change, err error) {
	for range attempts {
		sent := w.clashed
		w.clashed, w.again = nil, nil
		if err := w.send(ctx, sent); err != nil {
			return nil, err
		}
		w.clashed = append(w.clashed, w.again...)
		switch len(w.clashed) {
		case 0:
			return nil, nil
		case len(sent):
			return w.clashed[0], nil
		}
	}
	return nil, nil
}

// exchangeAll writes the documents in one transaction, less those that clash even then. It returns the first of those.
func (w *batchWriter) exchangeAll(ctx context.Context, attempts int) (culprit *change, err error) {
	for rest := w.clashed; attempts > 0 && len(rest) > 0; attempts-- {
		refused, err := w.exchange(ctx, rest)
		if err != nil || refused == nil {
			return culprit, err
		}
		if culprit == nil {
			culprit = refused
		}
		rest = slices.DeleteFunc(rest, func(c *change) bool { return c == refused })
	}
	return culprit, nil
}

// errOutdated ends a transaction that has not found the documents that were read.
var errOutdated = errors.New("a document changed meanwhile")

// exchange deletes the stored documents and inserts the new ones in a transaction. That lets documents swap unique values, which
// MongoDB checks at each write. If it returns a refused document, it has changed nothing.
func (w *batchWriter) exchange(ctx context.Context, changes []*change) (refused *change, err error) {
	var deletes []mongo.WriteModel
	var documents []bson.Raw
	for _, c := range changes {
		documents = append(documents, bson.Raw(c.document))
		if c.filter != nil {
			deletes = append(deletes, &mongo.DeleteOneModel{Filter: bson.Raw(c.filter)})
		}
	}
	committing := false
	err = w.use(ctx, func(ctx context.Context, on *mongo.Collection) error {
		session, err := on.Database().Client().StartSession()
		if err != nil {
			return err
		}
		defer session.EndSession(ctx) // It aborts a transaction that is still open.
		if err := session.StartTransaction(options.Transaction().SetWriteConcern(durable())); err != nil {
			return err
		}
		if err := deleteAndInsert(mongo.NewSessionContext(ctx, session), on, deletes, documents); err != nil {
			return err
		}
		committing = true
		return session.CommitTransaction(ctx)
	})
	failures, _ := errors.AsType[mongo.BulkWriteException](err)
	switch {
	case err == nil:
		for _, c := range changes {
			w.results[c.index].Outcome = target.Written
		}
		return nil, nil
	case committing:
		return nil, w.failedWrite(ctx, err)
	case errors.Is(err, errOutdated):
		return nil, nil // The documents stay Clashed, so they are read and sent again.
	case len(failures.WriteErrors) > 0 && failures.WriteErrors[0].Code == codeDuplicateKey:
		failure := failures.WriteErrors[0]
		changes[failure.Index].duplicate = reasonOf(failure.WriteError)
		return changes[failure.Index], nil
	case len(failures.WriteErrors) > 0 && isRefusal(failures.WriteErrors[0].Code):
		failure := failures.WriteErrors[0] // Another index refuses the document, now that the unique one has let it pass.
		w.judge(changes[failure.Index], failure.WriteError)
		return nil, nil
	}
	return nil, w.explain(ctx, "write", err)
}

func deleteAndInsert(ctx context.Context, on *mongo.Collection, deletes []mongo.WriteModel, documents []bson.Raw) error {
	if len(deletes) > 0 {
		counts, err := on.BulkWrite(ctx, deletes)
		if err != nil {
			return err
		}
		if int(counts.DeletedCount) != len(deletes) {
			return errOutdated
		}
	}
	_, err := on.InsertMany(ctx, documents)
	return err
}
