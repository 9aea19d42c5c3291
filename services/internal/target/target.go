// Package target is the contract between Rootstream and a system that it
// writes. A connector is a package that implements Target and passes the suite
// in targettest.
//
// Errors follow model.Error: a fatal one stops the entity, and all others are
// tried again. No error's text holds a credential, an id or a value of a document.
package target

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// An Opener makes a target from its settings. It does not connect, so it fails
// only on settings that can never work, with model.ConnectionInvalid.
type Opener func(model.Target) (Target, error)

// A Target is one connection. A process has one for each pipeline, and all of
// the pipeline's entities use it concurrently.
type Target interface {
	// Ping connects, and says what is wrong if it cannot.
	Ping(ctx context.Context) error
	// Check lists what is wrong between an entity and its destination. It changes nothing.
	Check(ctx context.Context, spec Spec) ([]model.Issue, error)
	// Prepare makes the destination ready before an entity runs: it creates or
	// alters what the spec allows it to, and fails on what is still wrong.
	Prepare(ctx context.Context, spec Spec) error
	// Open gives the destination. It changes nothing, and needs no closing.
	Open(ctx context.Context, spec Spec) (Destination, error)
	Close() error
}

// A Typer is a Target whose fields have types of its own.
type Typer interface {
	// FieldTypes gives, by name, the type that it would create each field with.
	FieldTypes(spec Spec) map[string]string
}

// A Spec tells a target what an entity writes, and where.
type Spec struct {
	// Pipeline and Entity are the names of the pipeline and the entity, not their ids.
	Pipeline, Entity string
	// EntityID stays the same when the entity is renamed or restored from a backup.
	EntityID    string
	Destination model.Destination
	// Source is the dialect that the fields' type names come from.
	Source query.Dialect
	// Fields are the top-level fields of a body, in order.
	Fields []Field
	// Body gives the types of a body's values at every level. Read it with Outline.
	Body document.Node
	// Key names the fields that hold the root key, in the key's order.
	Key []string
	// Evolve lets Prepare add and widen columns.
	Evolve bool
	// Emptying tells Prepare that Empty comes next.
	Emptying bool
}

// Outline returns Body. For a spec that has only Fields, it describes those.
func (s Spec) Outline() document.Node {
	if s.Body.Members != nil {
		return s.Body
	}
	body := document.Node{Type: model.Type{Name: "object", Family: model.Object}}
	for _, field := range s.Fields {
		body.Members = append(body.Members, document.Node{Name: field.Name, Type: field.Type})
	}
	return body
}

// A Field is a top-level field of a body, under its name in the target.
type Field struct {
	model.Column
	// TargetType is the type that the user chose for it, if any.
	TargetType string
	// Nested is set for a child level.
	Nested bool
}

// A Destination holds one entity's documents. Its methods may be called concurrently.
//
// In a target that holds documents, ids come from the key mapping. In any other target, an id is the text of the root key, a model.Key.
type Destination interface {
	// Write stores and deletes documents, and returns a result for each. A batch holds each id at most once. When Write
	// returns, the changes are durable. A body that is already stored is not written again.
	//
	// After an error the batch may be partly applied, and is written again. If
	// a write may still land after Write has returned, the error wraps ErrAmbiguous.
	Write(ctx context.Context, batch Batch) ([]Result, error)
	// Get returns the stored body of each id, or nil if the id has no document.
	Get(ctx context.Context, ids []string) ([][]byte, error)
	// Equal reports whether a body from Get is what writing want would leave.
	Equal(stored, want []byte) bool
	// List calls page with every id that begins with prefix, about a thousand at a time, in any order and possibly more than once. page may
	// run for a long time, so List holds few resources meanwhile. An id that was written just before the call may be missed.
	List(ctx context.Context, prefix string, page func(ids []string) error) error
	// Empty removes the ids that begin with prefix and that ours accepts. A
	// table loses all its rows.
	Empty(ctx context.Context, prefix string, ours func(id string) bool) error
}

// ErrAmbiguous marks a write that failed in such a way that it may yet take effect.
var ErrAmbiguous = errors.New("the write may or may not have taken effect")

// A Batch is documents to write together.
type Batch struct {
	Documents []Document
	// Owns, if set, is called before a stored body is replaced or deleted. If it returns false, that body stays and
	// the outcome is Foreign. It is always nil for a target whose ids are root keys.
	Owns func(index int, stored []byte) bool
	// Position is the source's label for the window that led to the batch, and
	// Snapshot is set when the batch is part of a snapshot.
	Position string
	Snapshot bool
	// Postponed is set when the documents have clashed before. One of them may need a unique value that another gives up.
	Postponed bool
}

// A Document is a body to store under an id. A nil Body means that the id is to be deleted.
type Document struct {
	ID   string
	Body []byte
}

// A Result is what became of one document.
type Result struct {
	Outcome Outcome
	// Stored is the body that a Foreign outcome left in place.
	Stored []byte
	// Reason explains TooLarge, Refused and Rejected. For Rejected it may have a database's own words, which may quote
	// the row, so it is shown in status and kept out of logs.
	Reason string
}

// An Outcome is the kind of a result.
type Outcome uint8

const (
	// Written means that the body was stored.
	Written Outcome = iota + 1
	// Unchanged means that the same body was there, or that there was nothing to delete.
	Unchanged
	// Deleted means that a body was removed.
	Deleted
	// Foreign means that the id holds another root's body.
	Foreign
	// TooLarge means that the body or the id is past the target's limit. The
	// rest of the batch is not affected.
	TooLarge
	// Rejected means that the target refused the row. The batch may have been
	// rolled back, so the other results mean nothing.
	Rejected
	// Clashed means that the row was not written, because it or a row sent with it needs a unique value
	// that another row has. The rest of the batch is not affected. In a postponed batch,
	// the first row that clashes with a row outside the batch has a Reason.
	Clashed
	// Refused means that the target cannot take the body, which is a data error of its root. The rest of the batch is not affected.
	Refused
)
