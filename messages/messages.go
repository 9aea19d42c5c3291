// Package messages declares what travels between Rootstream's services, and
// how it is encoded. A key in a message is a JSON array of its values.
package messages

import "time"

// A Message is one of the types of this package.
type Message interface{ kind() kind }

// A Header says under which definition of its entity a message was made, and why.
type Header struct {
	// Generation rises when the entity's key, lineage or target changes, or
	// its target is emptied. Work of an older generation is void.
	Generation uint64 `msgpack:"generation" json:"generation"`
	// Epoch rises whenever the services get a new plan, even within one generation.
	Epoch  uint64 `msgpack:"epoch" json:"epoch"`
	Origin Origin `msgpack:"origin,omitempty" json:"origin,omitempty"`
	// Position labels the place in the source's log of the window that the message comes from.
	Position string `msgpack:"position,omitempty" json:"position,omitempty"`
	// Window is a unique id of the page or window that the message comes from.
	Window string `msgpack:"window,omitempty" json:"window,omitempty"`
	// Settled is set on postponed roots that are tried again after everything else has reached the target.
	Settled bool `msgpack:"settled,omitempty" json:"settled,omitempty"`
	// Barrier, if set, follows the message's work down every lane.
	Barrier *Barrier `msgpack:"barrier,omitempty" json:"barrier,omitempty"`
}

// Origin is the reason why roots are read.
type Origin string

// The origins.
const (
	FromChanges  Origin = "changes"
	FromSnapshot Origin = "snapshot"
	FromSweep    Origin = "sweep"
	FromRecheck  Origin = "recheck"
	FromDeferred Origin = "deferred"
	// FromPostponed marks roots whose rows clashed with other rows of a table. They go down one lane, in one batch.
	FromPostponed Origin = "postponed"
	// FromFanOut marks the work for links that were set aside, because each leads to many roots.
	FromFanOut Origin = "fanout"
)

// A Barrier is a marker that follows a window down every lane. Once all writers have reported it, everything before it
// is in the target.
type Barrier struct {
	// Sender identifies the capture session that sent the barrier.
	Sender string `msgpack:"sender" json:"sender"`
	Number uint64 `msgpack:"number" json:"number"`
}

// A Root asks for one document to be read again.
type Root struct {
	// Key is empty if a sweep found a document whose key cannot be worked out.
	Key string `json:"key"`
	ID  string `json:"id"`
	// MayDelete allows the document to be deleted if the root is gone.
	MayDelete bool `json:"leave,omitempty"`
	// Defer allows the same delete, but only after the delete guard has seen every change that was committed before the
	// read. It has no effect if MayDelete is set.
	Defer bool `json:"defer,omitempty"`
	// Rival is the key of another root, whose document the writer found under this id.
	Rival string `json:"rival,omitempty"`
}

// A Window is a message to the deriver. It holds either the links of whole transactions, or roots that are already
// known, such as a page of a snapshot or a recheck.
type Window struct {
	Header
	Links []Links `msgpack:"links,omitempty" json:"links,omitempty"`
	Roots []Root  `msgpack:"roots,omitempty" json:"roots,omitempty"`
	// Committed is the time of the oldest change among the links, if that is known.
	Committed time.Time `msgpack:"committed,omitempty" json:"committed,omitzero"`
	// Passed is how many deletes the guard has let through already, in the windows that the links of a fan-out came from. They count
	// against the limit of this window.
	Passed int64 `msgpack:"passed,omitempty" json:"passed,omitempty"`
}

// Links are the changed rows of one occurrence of a table.
type Links struct {
	// Route is the JSON of the joins that lead from these links to root keys. It travels with the links, so that they keep
	// their meaning if the entity's plan changes.
	Route string `msgpack:"route" json:"route"`
	// Removing links come from changes that may have removed a root, and
	// Keeping links from changes that cannot have.
	Removing []string `msgpack:"removing,omitempty" json:"removing,omitempty"`
	Keeping  []string `msgpack:"keeping,omitempty" json:"keeping,omitempty"`
	// Deleted is the subset of Removing that are the keys of roots whose own rows the window deleted.
	Deleted []string `msgpack:"deleted,omitempty" json:"deleted,omitempty"`
	// Inserted lists the links that are the root keys of new rows. It is filled only for a source whose log may omit the
	// old spelling of a key.
	Inserted []string `msgpack:"inserted,omitempty" json:"inserted,omitempty"`
}

// Roots is a batch of roots that goes down one lane to an assembler. Each pair of key and id appears only once in it.
type Roots struct {
	Header
	Roots []Root `msgpack:"roots,omitempty" json:"roots,omitempty"`
}

// Documents is a batch of documents that goes down one lane to a writer.
type Documents struct {
	Header
	Documents []Document `msgpack:"documents,omitempty" json:"documents,omitempty"`
}

// A Document is the result of reading one root: a body or a problem. With neither, the root is gone and its document is
// to be deleted.
type Document struct {
	// If Root.Rival is set, the assembler has found that the rival no longer owns the id.
	Root
	// Asked is the key that was looked up. It is set only if the row spells the key differently.
	Asked   string   `json:"asked,omitempty"`
	Body    Body     `json:"body,omitempty"`
	Problem *Problem `json:"problem,omitempty"`
}

// A Body is a document's JSON.
type Body []byte

// MarshalJSON embeds the body as JSON, not as base64.
func (b Body) MarshalJSON() ([]byte, error) { return b, nil }

// A Problem is the data error that kept a root from being built.
type Problem struct {
	Code    string `msgpack:"code" json:"code"`
	Level   string `msgpack:"level,omitempty" json:"level,omitempty"`
	Message string `msgpack:"message" json:"message"`
}

// A Checkpoint is a capture's saved place in its source's log.
type Checkpoint struct {
	Position string    `msgpack:"position" json:"position"`
	Saved    time.Time `msgpack:"saved" json:"saved"`
	// Clock is set for an entity whose statements compare rows with the time.
	Clock *ClockReading `msgpack:"clock,omitempty" json:"clock,omitempty"`
}

// A ClockReading is a value of a source's clock. The roots that had crossed a bound by then are in earlier windows.
type ClockReading struct {
	// SQL is the expression that gave the value, and Value its JSON.
	SQL   string `msgpack:"sql" json:"sql"`
	Value string `msgpack:"value" json:"value"`
}

// A Report goes from a writer to the capture after each batch. It is not stored.
type Report struct {
	Lane      int      `msgpack:"lane" json:"lane"`
	Barrier   *Barrier `msgpack:"barrier,omitempty" json:"barrier,omitempty"`
	Written   int64    `msgpack:"written,omitempty" json:"written"`
	Unchanged int64    `msgpack:"unchanged,omitempty" json:"unchanged"`
	Deleted   int64    `msgpack:"deleted,omitempty" json:"deleted"`
	Skipped   int64    `msgpack:"skipped,omitempty" json:"skipped"`
}

// A Spill refers to a message that was too large for its stream, and takes its place there.
type Spill struct {
	// Object names the encoded message in the Object Store.
	Object string `msgpack:"object" json:"object"`
}
