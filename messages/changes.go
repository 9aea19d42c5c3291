package messages

import "time"

// Changes are what a pipeline's log reader has read for one entity: whole transactions, or a part of a very large one. They go into
// the pipeline's change stream if the entity does not take them soon.
type Changes struct {
	// Serial rises from each of a reader's Changes to the next, also across a restart.
	Serial uint64 `msgpack:"serial" json:"serial"`
	// After is the serial of the entity's previous message in the stream. It shows a reader that no message is missing.
	After uint64 `msgpack:"after" json:"after"`
	// Tables describes the tables that Rows refers to by index. An entry is nil if no row is of that table.
	Tables []*ChangedTable `msgpack:"tables,omitempty" json:"tables,omitempty"`
	// Rows holds the key and link values of the changed rows, packed. Count is their number.
	Rows  []byte `msgpack:"rows,omitempty" json:"-"`
	Count int    `msgpack:"count" json:"count"`
	// Position labels the place in the source's log at which the changes end.
	Position string `msgpack:"position" json:"position"`
	// Committed is when the first transaction committed. Everything that was committed before CurrentAt is in this message or an
	// earlier one. Either may be zero.
	Committed time.Time `msgpack:"committed,omitempty" json:"committed,omitzero"`
	CurrentAt time.Time `msgpack:"currentAt,omitempty" json:"currentAt,omitzero"`
	// More is set if the log had further changes ready, and Partial if those belong to the same transaction.
	More    bool `msgpack:"more,omitempty" json:"more,omitempty"`
	Partial bool `msgpack:"partial,omitempty" json:"partial,omitempty"`
	// Doubt is set if rows may have changed that the log does not show.
	Doubt *Doubt `msgpack:"doubt,omitempty" json:"doubt,omitempty"`
}

// A ChangedTable says how a table's rows were packed, so that they can be read after the entity's plan has changed.
type ChangedTable struct {
	Schema string `msgpack:"schema,omitempty" json:"schema,omitempty"`
	Name   string `msgpack:"name" json:"name"`
	// Carry names the columns whose values a row has.
	Carry []string `msgpack:"carry,omitempty" json:"carry,omitempty"`
	// Watch is a hash of the names of the columns for which an update says whether it changed them.
	Watch uint64 `msgpack:"watch" json:"-"`
}

// A Doubt says why rows may have changed that a source's log does not show.
type Doubt struct {
	// Kind is "rewritten" or "converted" if a comparison settles the doubt, and empty if that takes a sweep.
	Kind   string `msgpack:"kind,omitempty" json:"kind,omitempty"`
	Reason string `msgpack:"reason" json:"reason"`
}

// Positions are how far a pipeline's log reader has come, for each of its entities.
type Positions struct {
	// Serial is the last serial that the reader has given to Changes.
	Serial uint64    `msgpack:"serial" json:"serial"`
	Saved  time.Time `msgpack:"saved" json:"saved"`
	// Entities are keyed by their ids.
	Entities map[string]EntityPosition `msgpack:"entities" json:"entities"`
}

// An EntityPosition is how far one entity has come, in the source's log and in the change stream.
type EntityPosition struct {
	// Subscription is the id under which the source knows the entity.
	Subscription string `msgpack:"subscription" json:"subscription"`
	// Position is the connector's. Every change before it is in the entity's windows or in the change stream.
	Position string `msgpack:"position" json:"position"`
	// WithoutSnapshot is set when some of the entity's reads take no snapshot.
	WithoutSnapshot bool `msgpack:"withoutSnapshot,omitempty" json:"withoutSnapshot,omitempty"`
	// Stored is the entity's last message in the change stream. Published is its cursor. What lies between them is its backlog.
	Stored    Place `msgpack:"stored" json:"stored"`
	Published Place `msgpack:"published" json:"published"`
	// Lost is set once the reader has given up the entity's changes.
	Lost *Loss `msgpack:"lost,omitempty" json:"lost,omitempty"`
}

// A Place is a point among an entity's Changes.
type Place struct {
	Serial uint64 `msgpack:"serial,omitempty" json:"serial"`
	// Sequence is that of the entity's last message in the change stream up to this point. Bytes adds up the sizes of all of them.
	Sequence uint64 `msgpack:"sequence,omitempty" json:"sequence"`
	Bytes    int64  `msgpack:"bytes,omitempty" json:"bytes"`
}

// A Loss says why an entity's changes were given up.
type Loss struct {
	Code    string `msgpack:"code" json:"code"`
	Message string `msgpack:"message" json:"message"`
	Hint    string `msgpack:"hint" json:"hint"`
}

// A Piece is a part of an encoded message that was too large for the change stream. The pieces follow each other on one subject.
type Piece struct {
	// Index counts from 0 to Count-1.
	Index int    `msgpack:"index" json:"index"`
	Count int    `msgpack:"count" json:"count"`
	Data  []byte `msgpack:"data" json:"-"`
}
