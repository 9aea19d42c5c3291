package couchbase

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/keyvalue"
)

const (
	maxBodyBytes = 20 << 20
	// An id in the default collection may be longer than in the others.
	maxDefaultIDBytes = 250
	maxIDBytes        = 246
)

// A collection is the keyvalue.Store of one entity.
type collection struct {
	*session
	handle *gocb.Collection
}

func (c *collection) String() string {
	return c.settings.bucket + "." + c.handle.ScopeName() + "." + c.handle.Name()
}

// id asks the server for the collection. Any other request for one that is
// missing is retried by gocb until it times out.
func (c *collection) id(ctx context.Context) (uint32, error) {
	found, err := call(ctx, func(done func(*gocbcore.GetCollectionIDResult, error)) (gocbcore.PendingOp, error) {
		options := gocbcore.GetCollectionIDOptions{Deadline: time.Now().Add(requestTimeout)}
		return c.agent.GetCollectionID(c.handle.ScopeName(), c.handle.Name(), options, done)
	})
	switch {
	case errors.Is(err, gocb.ErrScopeNotFound), errors.Is(err, gocb.ErrCollectionNotFound):
		return 0, model.TargetNotFound.Issue("the collection %s does not exist, or the user has no role on it", c).
			WithHint("Create the scope and the collection in Couchbase, correct their names, or grant the user data_reader and data_writer.").Fatal()
	case err != nil:
		return 0, c.explain(ctx, reading, err)
	}
	return found.CollectionID, nil
}

func (c *collection) idLimit() int {
	if c.handle.ScopeName() == defaultName && c.handle.Name() == defaultName {
		return maxDefaultIDBytes
	}
	return maxIDBytes
}

// Refuses must judge the id's length: gocb does not, and stores a durable write
// of a long id under a truncated one.
func (c *collection) Refuses(doc target.Document) string {
	switch {
	case doc.ID == "" || len(doc.ID) > c.idLimit():
		return fmt.Sprintf("the id has %d bytes, and Couchbase allows 1 to %d in this collection", len(doc.ID), c.idLimit())
	case len(doc.Body) > maxBodyBytes:
		return fmt.Sprintf("the body has %d bytes, and Couchbase allows %d", len(doc.Body), maxBodyBytes)
	}
	return ""
}

func (c *collection) Read(ctx context.Context, id string) (keyvalue.Entry, error) {
	result, err := c.handle.Get(id, &gocb.GetOptions{Context: ctx})
	if errors.Is(err, gocb.ErrDocumentNotFound) {
		return keyvalue.Entry{}, nil
	}
	if err != nil {
		return keyvalue.Entry{}, c.explain(ctx, reading, err)
	}
	entry := keyvalue.Entry{Version: uint64(result.Cas())}
	err = result.Content(&entry)
	return entry, err
}

func (c *collection) Swap(ctx context.Context, doc target.Document, was keyvalue.Entry) error {
	var err error
	switch level, cas := c.settings.durability, gocb.Cas(was.Version); {
	case doc.Body == nil:
		_, err = c.handle.Remove(doc.ID, &gocb.RemoveOptions{Context: ctx, DurabilityLevel: level, Cas: cas})
	case was.Body == nil:
		_, err = c.handle.Insert(doc.ID, doc.Body, &gocb.InsertOptions{Context: ctx, DurabilityLevel: level})
	default:
		_, err = c.handle.Replace(doc.ID, doc.Body, &gocb.ReplaceOptions{Context: ctx, DurabilityLevel: level, Cas: cas, PreserveExpiry: true})
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, gocb.ErrCasMismatch), errors.Is(err, gocb.ErrDocumentExists), errors.Is(err, gocb.ErrDocumentNotFound):
		return keyvalue.ErrChanged
	case errors.Is(err, gocb.ErrValueTooLarge):
		return keyvalue.ErrTooLarge
	case surelyFailed(err):
		return c.explain(ctx, writing, err)
	}
	return fmt.Errorf("%w; %w", c.explain(ctx, writing, err), target.ErrAmbiguous)
}

// verbatim is the transcoder that writes a body's bytes as JSON, and reads any
// document's bytes into a keyvalue.Entry.
type verbatim struct{}

func (verbatim) Encode(body any) ([]byte, uint32, error) {
	return body.([]byte), gocbcore.EncodeCommonFlags(gocbcore.JSONType, gocbcore.NoCompression), nil
}

func (verbatim) Decode(body []byte, flags uint32, into any) error {
	entry := into.(*keyvalue.Entry)
	if entry.Body = body; body == nil {
		entry.Body = []byte{}
	}
	kind, compression := gocbcore.DecodeCommonFlags(flags)
	entry.Mislabelled = kind != gocbcore.JSONType || compression != gocbcore.NoCompression
	return nil
}
