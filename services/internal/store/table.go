package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/streams/broker"
)

// Version is the format of the records that this release writes, and the newest that it reads.
// Version 2 only added fields, so a record of version 1 is read as it is.
const Version = 2

var (
	// ErrNotFound is the error for a record that does not exist.
	ErrNotFound = errors.New("no such record")
	// ErrConflict is the error of a write whose record has changed since it was read.
	ErrConflict = errors.New("the record was changed by somebody else")
	// Unchanged is what an update's function returns to have nothing written.
	Unchanged = errors.New("nothing to write") //nolint:staticcheck // a signal, like fs.SkipDir
)

// A Table is the records of one kind in a bucket, each as versioned JSON under <kind>.<id>.
type Table[T any] struct {
	bucket       *broker.Bucket
	kind         string
	seal, unseal func(*T) (*T, error)
}

// NewTable gives the records of one kind.
func NewTable[T any](bucket *broker.Bucket, kind string) Table[T] {
	return Table[T]{bucket: bucket, kind: kind}
}

type envelope struct {
	Version int             `json:"v"`
	Record  json.RawMessage `json:"record"`
}

func (t Table[T]) key(id string) string { return t.kind + "." + id }

// Get gives a record and its revision, or ErrNotFound.
func (t Table[T]) Get(ctx context.Context, id string) (*T, uint64, error) {
	entry, err := t.bucket.Get(ctx, t.key(id))
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return nil, 0, ErrNotFound
	} else if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", t.key(id), err)
	}
	record, err := t.decode(entry)
	return record, entry.Revision(), err
}

// GetOrZero is like Get, but returns the zero record and revision 0 if the record does not exist.
func (t Table[T]) GetOrZero(ctx context.Context, id string) (*T, uint64, error) {
	record, revision, err := t.Get(ctx, id)
	if errors.Is(err, ErrNotFound) {
		return new(T), 0, nil
	}
	return record, revision, err
}

// List gives every record by its id.
func (t Table[T]) List(ctx context.Context) (map[string]*T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	entries, err := t.bucket.Follow(ctx, t.key(">"))
	if err != nil {
		return nil, fmt.Errorf("list the %s records: %w", t.kind, err)
	}
	records := map[string]*T{}
	for entry := range entries {
		if entry == nil {
			return records, nil
		}
		if err := applyTo(&records, t, entry); err != nil {
			return nil, err
		}
	}
	return nil, cmp.Or(ctx.Err(), fmt.Errorf("list the %s records: the listing was cut short", t.kind))
}

// Put writes a record unconditionally.
func (t Table[T]) Put(ctx context.Context, id string, record *T) error {
	data, err := t.encode(record)
	if err == nil {
		_, err = t.bucket.Put(ctx, t.key(id), data)
	}
	return t.writeError(id, err)
}

// Replace writes a record if its stored revision is still the given one. Revision 0 means that the record must not exist yet. It
// returns the new revision, or ErrConflict.
func (t Table[T]) Replace(ctx context.Context, id string, record *T, revision uint64) (uint64, error) {
	data, err := t.encode(record)
	switch {
	case err != nil:
	case revision == 0:
		revision, err = t.bucket.Create(ctx, t.key(id), data)
	default:
		revision, err = t.bucket.Update(ctx, t.key(id), data, revision)
	}
	return revision, t.writeError(id, err)
}

// Update reads a record, applies change and writes it back. It starts over if another write came in between. It returns
// the record as written, or ErrNotFound.
func (t Table[T]) Update(ctx context.Context, id string, change func(*T) error) (*T, error) {
	return t.update(ctx, id, t.Get, change)
}

// Upsert is Update, starting from the zero record if there is none.
func (t Table[T]) Upsert(ctx context.Context, id string, change func(*T) error) (*T, error) {
	return t.update(ctx, id, t.GetOrZero, change)
}

func (t Table[T]) update(
	ctx context.Context, id string, get func(context.Context, string) (*T, uint64, error), change func(*T) error,
) (*T, error) {
	for {
		record, revision, err := get(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := change(record); errors.Is(err, Unchanged) {
			return record, nil
		} else if err != nil {
			return nil, err
		}
		if _, err := t.Replace(ctx, id, record, revision); !errors.Is(err, ErrConflict) {
			return record, err
		}
	}
}

// Delete removes a record, if it exists.
func (t Table[T]) Delete(ctx context.Context, id string) error {
	return t.writeError(id, t.bucket.Delete(ctx, t.key(id)))
}

// forget is Delete for a record that often does not exist. It then saves the write, which a server syncs to its disk.
func (t Table[T]) forget(ctx context.Context, id string) error {
	if _, err := t.bucket.Get(ctx, t.key(id)); errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil
	}
	return t.Delete(ctx, id)
}

func (t Table[T]) writeError(id string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrKeyExists) || broker.IsConflict(err):
		return ErrConflict
	case errors.Is(err, nats.ErrMaxPayload):
		return model.LimitExceeded.Issue("the %s record is larger than the NATS server's max_payload", t.kind).
			WithHint("Raise max_payload on the NATS server, or make the model smaller.").Fatal()
	}
	return fmt.Errorf("write %s: %w", t.key(id), err)
}

func (t Table[T]) encode(record *T) (data []byte, err error) {
	if t.seal != nil {
		if record, err = t.seal(record); err != nil {
			return nil, err
		}
	}
	return marshal(record)
}

func (t Table[T]) decode(entry jetstream.KeyValueEntry) (*T, error) {
	record, err := unmarshal[T](entry.Key(), entry.Value())
	if err != nil || t.unseal == nil {
		return record, err
	}
	return t.unseal(record)
}

func marshal[T any](record *T) ([]byte, error) {
	data, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: Version, Record: data})
}

func unmarshal[T any](name string, data []byte) (*T, error) {
	var stored envelope
	record := new(T)
	err := json.Unmarshal(data, &stored)
	if err == nil && stored.Version > Version {
		const message = "the record %s has format %d, and this release reads up to %d"
		return nil, model.FormatTooNew.Issue(message, name, stored.Version, Version).Fatal()
	}
	if err == nil {
		err = json.Unmarshal(stored.Record, record)
	}
	if err != nil {
		return nil, fmt.Errorf("the record %s is damaged: %w", name, err)
	}
	return record, nil
}
