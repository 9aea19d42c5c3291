package source

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

const (
	// WindowChanges is the number of changes at which a window stops taking further transactions. The limit
	// never splits a transaction, so a larger transaction has a window to itself.
	WindowChanges = 50_000
	// TransactionChanges is the most changes that a followed transaction may have. A larger transaction
	// fails with model.RebuildRequired, but see Subscription.AnySize.
	TransactionChanges = 1_000_000
	// IdleWait is about the longest that Log.Next waits when the log has nothing for its entity.
	IdleWait = 2 * time.Second
)

// A Position is a place in a source's log, between two transactions. Only its
// connector reads it. It is stored, so it is JSON with a version in "v", and it
// holds whatever is needed to notice a restored database or a recreated capture.
type Position string

// A Subscription is what one entity follows.
type Subscription struct {
	// ReaderID names the pipeline's log reader, and so what the source keeps for all of the pipeline's entities. Like EntityID, it
	// is made of lower-case letters and digits.
	ReaderID string
	EntityID string
	Tables   []query.Tracked
	// OldValues names the tables whose before images an OldValueLogger keeps while the log is open.
	OldValues []model.TableName
	// AnySize lifts TransactionChanges where the log gives a transaction in parts.
	AnySize bool
	// StopsAtGap is set when a gap stops the entity, and no sweep repairs it. Unless WriteOnly is also set, ErrRewritten and
	// ErrConverted are then the only doubts that a window can carry. Any other doubt is reported as a gap.
	StopsAtGap bool
	// WriteOnly is set, together with StopsAtGap, when the target cannot be read back. A Doubt then causes every row to be sent again.
	WriteOnly bool
	// WithoutSnapshot is set when some of the entity's reads take no snapshot, whatever the database allows.
	WithoutSnapshot bool
	// AcceptLoginView means the same as in ReadOptions. It applies when the log reads rows itself.
	AcceptLoginView bool
}

// A Capturer follows changes.
//
// The subscriptions with one ReaderID share one reading of the source's log. They are all made, opened and retained through one
// Capturer, in the process that holds the reader's lease. There may be thousands. Making, opening, closing or losing one of them
// costs the others no change, and no more than a moment.
type Capturer interface {
	// Enable turns capture on for those of the tables that lack it, and brings
	// it up to date where it lacks columns. It is called only with the user's consent.
	Enable(ctx context.Context, tables []model.TableName) error
	// Subscribe makes the source keep every change from now on, replacing any
	// subscription that the entity had, and gives the position to read from.
	// A read that begins after it returns sees all that is before that position.
	Subscribe(ctx context.Context, s Subscription) (Position, error)
	// Open reads the log after a position. A reader opens the logs that it can before it calls Next on any, but others come later.
	// The position may be from before pipelines had readers. The log then takes over what the source kept for that entity alone.
	Open(ctx context.Context, s Subscription, after Position) (Log, error)
	// Health says how safe a position is. It works while no log is open.
	Health(ctx context.Context, s Subscription, at Position) (Health, error)
	// Retain lists every position that a reader has saved, by entity id. The source may forget the log before them, and frees
	// what it keeps for the reader's other entities. With no positions it frees all that it keeps for the reader. Retain is called
	// about once a second while positions move, whether or not their logs are open, and never while one of the reader's calls of
	// Subscribe is under way or its result is unsaved.
	Retain(ctx context.Context, readerID string, saved map[string]Position) error
	// Unsubscribe frees what the source keeps under an id, if anything. That is the id of a reader, or of an entity that was
	// subscribed before pipelines had readers and whose position no reader has taken over.
	Unsubscribe(ctx context.Context, id string) error
}

// A Log gives one entity's changes in commit order.
//
// Open and Next never skip: history that was cleaned up is a fatal
// model.RetentionExceededResyncRequired, and any other gap (a truncate, a
// restore, recreated capture, a lost slot or trigger, an oversized transaction)
// is a fatal model.RebuildRequired. After any error the log is closed, and
// opened again from the saved position.
type Log interface {
	// Next calls emit for each change of the next window. If there is none, it waits until there is one, until it can reach a
	// mark, or for up to about IdleWait. It may then return an empty window, whose position can have moved. A read that begins after
	// Next returns sees every change of the window. The change is valid until emit returns, and emit does not block. The next call
	// usually follows within 100 ms, but much more time may pass.
	Next(ctx context.Context, emit func(*Change)) (Window, error)
	// Mark gives a position that is past everything committed before the call,
	// and which Next soon reaches. It may be called while Next is running.
	Mark(ctx context.Context) (Position, error)
	// Reached reports whether a position from Next is at or past a mark.
	Reached(at, mark Position) bool
	// Label returns the Window.Label of a position. The position must be the one that the log was opened at, or come from the log.
	Label(at Position) string
	Close() error
}

// A Window is whole transactions, read in one go, or a part of a very large one.
type Window struct {
	End Position
	// Label is End as the database's own tools print it: an LSN, a version.
	Label string
	// Committed is when its first transaction committed, or zero if the source does not say.
	Committed time.Time
	// More is set when the next window will follow soon, because this one reached its size limit or the log has a backlog.
	More bool
	// Partial is set, with More, when the next call goes on inside the same
	// transaction. End has not moved, so a log opened there gives this part again.
	Partial bool
	// CurrentAt is a moment, by this process's clock, before which every commit
	// is in this window or an earlier one. It is zero if the log knows of none.
	CurrentAt time.Time
	// Stalled is set while the source has more to give, and gives nothing.
	Stalled *model.Issue
	// Doubt, if it is not nil, says why rows may have changed that the log does not show. The log
	// goes on. A sweep must be asked for before End is saved, and before Next is called again.
	Doubt error
}

// Op is what happened to a row.
type Op uint8

// The operations. A source may report an update as a delete and an insert.
const (
	Insert Op = iota + 1
	Update
	Delete
)

// A Change is one changed row.
type Change struct {
	// Table is an index into the subscription's tables.
	Table int
	Op    Op
	// Before and After hold the JSON of the table's Carry columns, as in a
	// model.Key. An insert has no Before and a delete no After. An update may
	// have no Before if none of those columns changed.
	Before, After [][]byte
	// Changed says for each of the table's Watch columns whether an update
	// changed it. Nil means that any may have.
	Changed []bool
	// Net is set when the change is the net result of several changes to one primary key. That key includes the Carry columns. Between
	// those changes the row may have been absent or had any values, and a read may have seen that state, whatever Op says.
	Net bool
}

// Health says whether the source is capturing changes, and how close a position is to being lost.
type Health struct {
	// Stalled is set when the database itself is not capturing.
	Stalled *model.Issue
	// StalledFor is how long the database has been stalled, or 0 if that is not known.
	StalledFor time.Duration
	// RetentionLeft is the time until cleanup may pass the position. It is nil
	// where the source keeps changes until they are confirmed, or does not say.
	RetentionLeft *time.Duration
	// Age is how much of the retention has gone by.
	Age time.Duration
	// RetainedBytes is the log that the source keeps after the position.
	RetainedBytes int64
	Warnings      []model.Issue
}
