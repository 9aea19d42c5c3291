package changelog

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// The types of the two sources. A position names the one that it came from.
const (
	TypeCDC      model.SourceType = "sqlserver-cdc"
	TypeTracking model.SourceType = "sqlserver-ct"
)

// A mechanism is one of the server's two ways to record changes.
type mechanism interface {
	// readHead fills in a capture state's newest commit, with that commit's time and the state's generation.
	readHead(ctx context.Context, state, before *captureState) error
	// captures lists the captures of some tables, the older first.
	captures(ctx context.Context, state *captureState, tables []model.TableName) (connection.TableRows[capture], error)
	// layout says which columns a capture has.
	layout(ctx context.Context, c capture) (*layout, error)
	// changes is the FROM and WHERE of a range's changes, with one row for each,
	// and the expression for their commits.
	changes(args *sqlread.Args, rng changeRange) (from, commit string)
	// page reads at most limit records of a range, after one if that is not nil.
	page(ctx context.Context, state *captureState, rng changeRange, after *record, limit int) ([]record, error)
	// awaitVisible returns once other sessions see the newest changes of a range.
	awaitVisible(ctx context.Context, state *captureState, rng changeRange, changes int) error
	// timeOf gives the time of a commit, or zero if the log has none for it.
	timeOf(ctx context.Context, c commit) (time.Time, error)
	// recognizes reports whether the log is the one that a position came from.
	recognizes(ctx context.Context, p position) (bool, error)
	// awaitCapture returns once all that was committed before the call is captured.
	awaitCapture(ctx context.Context) error
	// readHealth reads what Health needs to know of the database.
	readHealth(ctx context.Context, state *captureState, before captureHealth) (captureHealth, error)
	// label is a commit as the server's own tools print it.
	label(c commit) string
}

// A Follower opens the logs of all entities that read one database.
type Follower struct {
	// WindowChanges and TransactionChanges are the limits of package source. Tests lower them.
	WindowChanges, TransactionChanges int

	kind      model.SourceType
	db        connection.DB
	catalog   *catalog.Catalog
	mechanism mechanism
	limits    atomic.Pointer[model.Limits]

	// These cache the queries that every entity repeats, so that one answer serves them all.
	states connection.Shared[*captureState]
	health connection.Shared[captureHealth]
	poller *poller
	// lastCaptures holds each table's captures as they were last read. Only readState uses it, one call at a time.
	lastCaptures map[model.TableName][]capture
	// watched holds the tables that Health is asked about.
	watched recentTables
}

// New makes a follower of the type TypeCDC or TypeTracking. It needs SetLimits before it is used.
func New(kind model.SourceType, db connection.DB, objects *catalog.Catalog, allowed *connection.Shared[connection.Isolation]) *Follower {
	f := &Follower{kind: kind, db: db, catalog: objects, WindowChanges: source.WindowChanges, TransactionChanges: source.TransactionChanges}
	if kind == TypeTracking {
		f.mechanism = tracking{db: db, catalog: objects}
	} else {
		c := &cdc{db: db, catalog: objects, isolation: allowed, limits: &f.limits}
		c.scans.Fetch = c.readScans
		f.mechanism = c
	}
	f.poller = newPoller()
	f.lastCaptures = map[model.TableName][]capture{}
	f.states.Fetch = f.readState
	f.health.Fetch = f.readHealth
	return f
}

// SetLimits sets the limits, also for the logs that are already open. The caller has filled in the defaults.
func (f *Follower) SetLimits(limits model.Limits) { f.limits.Store(&limits) }

// Limits returns the limits that were set last.
func (f *Follower) Limits() model.Limits { return *f.limits.Load() }

// AwaitCapture returns once all that was committed before the call is captured.
func (f *Follower) AwaitCapture(ctx context.Context) error { return f.mechanism.awaitCapture(ctx) }

// Captures describes the current capture instances, or the Change Tracking, of some tables.
type Captures struct {
	// IDs has a text for each captured table, which changes when one of its captures is made or dropped.
	IDs map[model.TableName]string
	// Locked are the tables whose captures could not be read.
	Locked []model.TableName
}

// Captures reads the captures of some tables.
func (f *Follower) Captures(ctx context.Context, tables []model.TableName) (Captures, error) {
	state, err := f.stateOf(ctx, tables)
	if err != nil {
		return Captures{}, err
	}
	found := Captures{IDs: map[model.TableName]string{}}
	for _, table := range tables {
		if slices.Contains(state.locked, table) {
			found.Locked = append(found.Locked, table)
		}
		for _, c := range state.captures[table] {
			found.IDs[table] += fmt.Sprint(c.captureID)
		}
	}
	return found, nil
}
