package changelog

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// A log is a source.Log. It holds no connection between statements.
type log struct {
	follower *Follower
	tables   []query.Tracked
	// names are the names of tables.
	names   []model.TableName
	at      position
	layouts map[captureID]*layout
	indexed map[captureID]indexedColumns
	// state is the newest capture state that the position has been checked against.
	state *captureState
	// checked is the serial of state, for Reached. It is not advanced while a doubt has yet to be reported.
	checked atomic.Int64
	// doubt becomes the Doubt of the next window.
	doubt error
	// These are copied from the source.Subscription.
	anySize, stopsAtGap, writeOnly, withoutSnapshot bool
	// unfinished is the window of which only a part has been given, if there is one.
	unfinished *window
	// offers holds the capture state that the next window is to be read under, once there is one. offering is held to fill it.
	offers   chan *captureState
	offering sync.Mutex
	// idle is the last window if that was empty and had no doubt, and otherwise nil.
	idle *source.Window
}

func tableNames(tables []query.Tracked) []model.TableName {
	return lists.Map(tables, func(tracked query.Tracked) model.TableName { return tracked.Name })
}

// freshState reads a capture state that has the captures of the log's tables.
func (l *log) freshState(ctx context.Context) (*captureState, error) {
	return l.follower.unlockedStateOf(ctx, l.names)
}

// loadLayouts reads the layouts that the log does not know yet.
func (l *log) loadLayouts(ctx context.Context, captures []capture) error {
	for _, c := range captures {
		if c.hidden {
			return model.AuthenticationFailed.Issue("the login may not see the changes of %s", c.table).
				WithHint("Have the grants of `rootstream plan --sql` run.").Transient()
		}
		if l.layouts[c.captureID] == nil && !c.pending {
			layout, err := l.follower.mechanism.layout(ctx, c)
			if err != nil {
				return err
			}
			l.layouts[c.captureID] = layout
		}
	}
	return nil
}

// check makes sure that the log continues the position without a gap, and gives
// the ranges from there to the state's head.
func (l *log) check(ctx context.Context, state *captureState) ([]changeRange, error) {
	if err := l.follower.requireFork(ctx, state); err != nil {
		return nil, err
	}
	if err := state.requireSameFork(l.at); err != nil {
		return nil, err
	}
	var ranges []changeRange
	for i := range l.tables {
		tracked := &l.tables[i]
		if err := l.loadLayouts(ctx, state.captures[tracked.Name]); err != nil {
			return nil, err
		}
		r, err := planRead(tracked, state.captures[tracked.Name], l.layouts, l.at, state.head)
		if err != nil {
			return nil, err
		}
		for _, rng := range r.ranges {
			rng.index = i
			rng.moving, err = l.movingColumns(ctx, state, rng.capture)
			if err != nil {
				return nil, err
			}
			ranges = append(ranges, rng)
		}
	}
	if state.head.before(l.at.Commit) {
		return nil, restored()
	}
	if l.state == nil || l.state.generation != state.generation {
		if known, err := l.follower.mechanism.recognizes(ctx, l.at); err != nil {
			return nil, err
		} else if !known {
			return nil, restored()
		}
	}
	for _, tracked := range l.tables {
		if err := l.checkSwitches(state, tracked.Name); err != nil {
			return nil, err
		}
		l.checkConversions(state, tracked)
	}
	l.state = state
	if l.doubt == nil {
		l.checked.Store(state.serial)
	}
	return ranges, nil
}

// Next implements source.Log.
func (l *log) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	ctx = source.OnPrimary(ctx)
	w := l.unfinished
	l.unfinished = nil
	if w == nil {
		state, err := l.nextState(ctx)
		if err != nil {
			return source.Window{}, err
		}
		if l.idle != nil && state.sameFor(l.names, l.state) {
			return l.stayIdle(state), nil
		}
		if w, err = l.windowUnder(ctx, state); err != nil {
			return source.Window{}, err
		}
	}
	l.idle = nil
	if w.cursors != nil {
		if err := l.read(ctx, w, emit); err != nil {
			return source.Window{}, err
		}
	}
	committed, err := w.committed(ctx)
	if err != nil {
		return source.Window{}, err
	}
	result := source.Window{Committed: committed, More: w.more || w.partial, Partial: w.partial, Doubt: l.doubt}
	l.doubt = nil
	if w.partial {
		l.unfinished = w
		result.End = l.at.encode()
		result.Label = l.follower.mechanism.label(w.last)
		return result, nil
	}
	if err := l.advance(ctx, w); err != nil {
		return source.Window{}, err
	}
	result.End = l.at.encode()
	result.Label = l.follower.mechanism.label(l.at.Commit)
	if !w.more {
		result.CurrentAt = w.state.taken
	}
	// After a doubt, a mark is reached only with the next window.
	if w.more || result.Doubt != nil {
		l.offer(l.state)
	} else if w.cursors == nil {
		l.idle = &result
	}
	return result, nil
}

// stayIdle repeats the last window under a state that has nothing new for the log.
func (l *log) stayIdle(state *captureState) source.Window {
	l.state = state
	l.checked.Store(state.serial)
	l.idle.CurrentAt = state.taken
	return *l.idle
}

// windowUnder gives a window with a cursor on each range that may have changes.
func (l *log) windowUnder(ctx context.Context, state *captureState) (*window, error) {
	ranges, err := l.check(ctx, state)
	if err != nil {
		return nil, err
	}
	w := &window{follower: l.follower, state: state, anySize: l.anySize}
	for _, rng := range ranges {
		if !state.quiet.covers(rng) {
			w.cursors = append(w.cursors, &cursor{changeRange: rng})
		}
	}
	return w, nil
}

// read reads a window, or its next part, and then checks that its ranges are still whole. Changes
// that were cleaned up read as none, so a check beforehand proves nothing.
func (l *log) read(ctx context.Context, w *window, emit func(*source.Change)) error {
	readErr := w.read(ctx, emit)
	if readErr != nil && !connection.StatementRefused(readErr) {
		return readErr
	}
	after, err := l.freshState(ctx)
	if err != nil {
		return err
	}
	if _, err := l.check(ctx, after); err != nil {
		return err
	}
	if readErr != nil {
		return readErr
	}
	for _, c := range w.cursors {
		if !c.heldBy(after.captures[c.table]) || after.generation != w.state.generation {
			return model.Retrying.Issue("the capture of %s changed while it was read", c.table).Transient()
		}
		if c.taken > 0 {
			read := c.changeRange
			read.through = w.last
			if err := l.follower.mechanism.awaitVisible(ctx, w.state, read, c.taken); err != nil {
				return err
			}
			c.taken = 0
		}
	}
	return nil
}

// advance moves the position to the end of a window. It moves to the newest commit even if the window is empty. Otherwise
// cleanup would overtake the position of an idle entity.
func (l *log) advance(ctx context.Context, w *window) error {
	state := w.state
	// Under CDC, if the login can no longer see the recovery fork, keep the saved one to compare with later.
	next := position{
		Type: l.at.Type, Commit: state.head, Time: state.headTime, Fork: cmp.Or(state.fork, l.at.Fork),
		Tables: make(map[string]tablePosition, len(l.tables)),
	}
	if w.more && w.last.before(state.head) {
		last, err := l.follower.mechanism.timeOf(ctx, w.last)
		if err != nil {
			return err
		}
		next.Commit = w.last
		next.Time = last
	}
	if w.more && l.at.Type == TypeTracking {
		next.Incomplete = true
		next.Time = l.at.Time
	}
	for i := range l.tables {
		tracked := &l.tables[i]
		r, err := planRead(tracked, state.captures[tracked.Name], l.layouts, l.at, next.Commit)
		if err != nil {
			return err
		}
		// Keep the storage from the check that followed the read, which used a newer capture state than the window.
		name := quoteTable(tracked.Name)
		r.position.Storage = cmp.Or(l.at.Tables[name].Storage, l.state.storageCovered(l.state.captures[tracked.Name][0]))
		next.Tables[name] = r.position
	}
	l.at = next
	return nil
}

// Mark implements source.Log.
func (l *log) Mark(ctx context.Context) (source.Position, error) {
	if err := l.follower.AwaitCapture(source.OnPrimary(ctx)); err != nil {
		return "", err
	}
	state, err := l.follower.stateOf(ctx, l.names)
	if err == nil {
		err = l.follower.requireFork(ctx, state)
	}
	if err != nil {
		return "", err
	}
	l.offer(state)
	return position{Type: l.follower.kind, Commit: state.head, StateSerial: state.serial}.encode(), nil
}

// Reached implements source.Log.
func (l *log) Reached(at, mark source.Position) bool {
	a, errAt := decodePosition(at, l.follower.kind)
	m, errMark := decodePosition(mark, l.follower.kind)
	if errAt != nil || errMark != nil {
		return false
	}
	readUpToMark := !a.Incomplete && !a.Commit.before(m.Commit)
	return readUpToMark && l.checked.Load() >= m.StateSerial
}

// Label implements source.Log.
func (l *log) Label(at source.Position) string {
	p, _ := decodePosition(at, l.follower.kind) // It has been read before.
	return l.follower.mechanism.label(p.Commit)
}

// Close implements source.Log.
func (l *log) Close() error {
	l.follower.poller.remove(l)
	return nil
}
