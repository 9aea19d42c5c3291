package changelog

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// A captureID tells a capture from any other, and from a later one of the same name.
type captureID struct {
	// Table is the object id of the captured table.
	Table int32 `json:"table"`
	// Store is the object id of the table that holds the changes, or 0 if it is hidden.
	Store int32 `json:"store"`
	// Began is a capture instance's creation in milliseconds, or the version at
	// which tracking began or the table was last truncated.
	Began int64 `json:"began"`
}

// is reports whether two ids name the same capture. It ignores a Store of 0, since a later grant can make the store visible.
func (a captureID) is(b captureID) bool {
	storesAgree := a.Store == b.Store || a.Store == 0 || b.Store == 0
	return a.Table == b.Table && a.Began == b.Began && storesAgree
}

// A capture is a capture instance, or the Change Tracking of a table.
type capture struct {
	captureID
	table model.TableName
	// instance is a capture instance's name.
	instance string
	// lowWater is the low-water mark: the capture holds every change after it. Cleanup raises it before it deletes.
	lowWater commit
	// pending is set while the server has not set the low-water mark yet.
	pending bool
	// hidden is set when the login may not see the low-water mark.
	hidden bool
	// forbidden is set when the login may not read a capture instance's change table.
	forbidden bool
	history   tableHistory
	// The rest is for noticing a partition switch under CDC.
	storage       storage
	partitions    int
	forbidsSwitch bool
}

// A captureState is the state of the database's log, and of the captures of some tables. The entities that need one at the same time
// share it, so those with nothing to read send no queries.
type captureState struct {
	catalog.State
	// serial counts the source's capture states.
	serial int64
	// taken is when the reading of this state began.
	taken time.Time
	// head is the newest captured commit, and headTime its position.Time.
	head     commit
	headTime time.Time
	// generation changes when the previous state's head is no longer in the log.
	generation int
	// fork is empty where the server does not tell it.
	fork string
	// captures are read after everything else, so they show whether the earlier reads were complete. They cover only the tables
	// of the calls and logs that the state was read for.
	captures map[model.TableName][]capture
	// locked are the tables whose captures could not be read.
	locked []model.TableName
	quiet  quiet
	// offeredToAll is the taken of the last state that was offered to every log.
	offeredToAll time.Time
	// firstPages holds a *connection.Shared[[]record] for each pageKey that a log has asked for under this state.
	firstPages sync.Map
}

// readState reads a capture state for the calls that wait for one. If it polls, it offers the state to the logs that have work to do.
func (f *Follower) readState(ctx context.Context, before *captureState) (*captureState, error) {
	ctx = source.OnPrimary(ctx)
	if before == nil {
		before = &captureState{}
	}
	polling := f.poller.shouldPoll(f.limits.Load().PollInterval)
	state := &captureState{
		serial: before.serial + 1, taken: time.Now(), generation: before.generation, quiet: before.quiet, offeredToAll: before.offeredToAll,
	}
	var err error
	state.State, err = f.catalog.ReadState(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.mechanism.readHead(ctx, state, before); err != nil {
		return nil, err
	}
	var changed []model.TableName
	replaced := state.generation != before.generation || state.head.before(before.head)
	if replaced {
		state.quiet = quiet{through: state.head}
	} else if polling {
		if changed, err = f.probe(ctx, state); err != nil {
			return nil, err
		}
	}
	state.fork, err = f.catalog.RecoveryFork(ctx, state.State)
	if err != nil {
		return nil, err
	}
	if state.fork == "" && f.kind == TypeTracking {
		state.fork = state.ForkSubstitute()
	}
	logs := f.poller.logsOf(changed)
	if replaced || polling && state.taken.Sub(before.offeredToAll) >= source.IdleWait {
		logs = f.poller.allLogs()
		state.offeredToAll = state.taken
	}
	if err := f.readCaptures(ctx, state, f.poller.tablesFor(logs)); err != nil {
		return nil, err
	}
	if polling {
		f.poller.notePoll(state.taken)
	}
	for _, l := range logs {
		l.offer(state)
	}
	return state, nil
}

func (f *Follower) readCaptures(ctx context.Context, state *captureState, tables []model.TableName) error {
	listed, err := f.mechanism.captures(ctx, state, tables)
	if err != nil {
		return err
	}
	state.captures = listed.Rows
	state.locked = listed.Locked
	for _, table := range tables {
		for i := range state.captures[table] {
			state.captures[table][i].table = table
		}
		if !slices.Contains(state.locked, table) {
			f.lastCaptures[table] = state.captures[table]
		}
	}
	return nil
}

func (state *captureState) locksAny(tables []model.TableName) bool {
	return slices.ContainsFunc(tables, func(table model.TableName) bool { return slices.Contains(state.locked, table) })
}

// sameFor reports whether a log of some tables would find no difference between two states.
func (state *captureState) sameFor(tables []model.TableName, other *captureState) bool {
	sameHead := state.head == other.head && state.headTime.Equal(other.headTime)
	sameDatabase := state.generation == other.generation && state.fork == other.fork
	return sameHead && sameDatabase && !slices.ContainsFunc(tables, func(table model.TableName) bool {
		return !slices.Equal(state.captures[table], other.captures[table])
	})
}

// stateOf gives a capture state that is read after the call, and covers the tables. Concurrent callers share one.
func (f *Follower) stateOf(ctx context.Context, tables []model.TableName) (*captureState, error) {
	f.poller.want(tables, 1)
	defer f.poller.want(tables, -1)
	return f.states.Fresh(ctx)
}

// unlockedStateOf is stateOf, but waits for a state in which none of the tables is locked.
func (f *Follower) unlockedStateOf(ctx context.Context, tables []model.TableName) (state *captureState, err error) {
	err = connection.AwaitUnlocked(ctx, tables, func() ([]model.TableName, error) {
		found, err := f.stateOf(ctx, tables)
		if err != nil {
			return nil, err
		}
		state = found
		return state.locked, nil
	})
	return state, err
}
