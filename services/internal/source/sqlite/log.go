package sqlite

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
)

// A log is one entity's view of the shared log table. It holds no connection.
type log struct {
	database     *database
	subscription source.Subscription
	at           logRow
	confirmed    logRow
	// schema is the file's schema as of at.
	schema schema.Summary
	// seen is the state of the file up to which everything has been read. checked is the schema version at
	// which the triggers last passed their check.
	seen    fileState
	checked atomic.Int64
	decoder *decoder
}

func (d *database) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	from, err := parsePosition(after)
	if err != nil {
		return nil, err
	}
	l := &log{database: d, subscription: subscription, at: from.logRow, schema: from.Schema, seen: fileState{schema: -2}}
	if len(subscription.Tables) > 0 {
		if err := l.prepare(ctx); err != nil {
			return nil, err
		}
	}
	d.startPruning()
	return l, nil
}

// prepare checks that no change was missed. It then updates the triggers if the entity's needs or the table's indexes have changed.
func (l *log) prepare(ctx context.Context) error {
	var upToDate bool
	err := l.database.read(ctx, func(s *session) (err error) {
		upToDate, err = l.inspect(ctx, s)
		return err
	})
	if err != nil || upToDate {
		return err
	}
	return l.database.write(ctx, func(s *session) error {
		if _, err := l.inspect(ctx, s); err != nil {
			return err
		}
		needs := needsOf(l.subscription)
		if err := s.checkNeeds(ctx, needs); err != nil {
			return err
		}
		if err := s.register(ctx, l.subscription.EntityID, needs); err != nil {
			return err
		}
		_, err := l.inspect(ctx, s)
		return err
	})
}

// checkTables fails if changes may have gone unlogged, and reports whether the triggers are as needed.
func (l *log) checkTables(ctx context.Context, s *session) (upToDate bool, err error) {
	own, others, err := s.subscribers(ctx, l.subscription.EntityID)
	if err != nil {
		return false, err
	}
	if own == nil {
		return false, model.RebuildRequired.Issue("the file keeps no changes for this entity: it was replaced, " +
			"or Rootstream's tables were removed from it").Fatal()
	}
	needs := needsOf(l.subscription)
	upToDate = reflect.DeepEqual(own.needs, needs)
	for _, n := range needs {
		v, err := s.checkTriggers(ctx, n.Table, slices.Concat(others, needs))
		if err != nil {
			return false, err
		}
		if v.fault != "" {
			return false, v.gap()
		}
		upToDate = upToDate && v.upToDate()
	}
	return upToDate, nil
}

// inspect is checkTables with a check of the position. If all is up to date, it
// gets ready to read under this version of the schema.
func (l *log) inspect(ctx context.Context, s *session) (upToDate bool, err error) {
	if upToDate, err = l.checkTables(ctx, s); err != nil {
		return false, err
	}
	if err := s.requireRow(ctx, l.at); err != nil || !upToDate {
		return false, err
	}
	state, err := s.state(ctx)
	if err != nil {
		return false, err
	}
	layouts, err := s.layouts(ctx, "1")
	if err != nil {
		return false, err
	}
	l.decoder = newDecoder(l.subscription.Tables, layouts)
	l.checked.Store(state.schema)
	return true, nil
}

func (l *log) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	began := time.Now()
	moved, err := l.database.await(ctx, l.seen)
	var more bool
	var doubt error
	for moved && err == nil {
		var prepared bool
		err = l.database.read(ctx, func(s *session) error {
			state, err := s.state(ctx)
			if err != nil {
				return err
			}
			l.database.poller.record(state)
			if len(l.subscription.Tables) == 0 {
				prepared = true
				l.seen = state
				return nil
			}
			prepared = state.schema == l.checked.Load()
			if !prepared {
				return nil
			}
			if doubt, err = l.followSchema(ctx, s, state.schema); err != nil {
				return err
			}
			more, err = l.readWindow(ctx, s, state.logRow, emit)
			if !more {
				l.seen = state
			}
			return err
		})
		moved = !prepared
		if moved && err == nil {
			err = l.prepare(ctx)
		}
	}
	if err != nil {
		return source.Window{}, err
	}
	window := source.Window{End: l.at.position(l.schema), Label: strconv.FormatInt(l.at.ID, 10), More: more, Doubt: doubt}
	if !more {
		window.CurrentAt = began
	}
	return window, nil
}

// followSchema records a new version of the schema. It returns a doubt if something may have been changed and changed back since the
// last version. Triggers that were dropped for a while leave no other trace. Nor does a short-lived unique index, through which
// OR REPLACE removes rows, or a short-lived trigger that keeps ours from firing.
func (l *log) followSchema(ctx context.Context, s *session, version int64) (doubt, err error) {
	before := l.schema
	if version == before.Version {
		return nil, nil
	}
	if l.schema, err = s.summarizeSchema(ctx); err != nil {
		return nil, err
	}
	if before.Version == 0 || l.schema.AccountsFor(before) {
		return nil, nil
	}
	const reason = "the file's schema had changes that no longer show in it, so Rootstream's triggers may have missed rows"
	if l.subscription.StopsAtGap && !l.subscription.WriteOnly {
		return nil, model.RebuildRequired.Issue(reason).Fatal()
	}
	return errors.New(reason), nil
}

// readWindow reads from one known end of a transaction to the next, until the
// window is full or the log ends. It reports whether there is more.
func (l *log) readWindow(ctx context.Context, s *session, end logRow, emit func(*source.Change)) (bool, error) {
	if err := s.requireRow(ctx, l.at); err != nil {
		return false, err
	}
	changes := 0
	for _, boundary := range append(l.database.poller.between(l.at, end), end) {
		if changes > 0 && int64(changes)+boundary.ID-l.at.ID > source.WindowChanges {
			return true, nil
		}
		held, err := s.holds(ctx, boundary)
		if err != nil {
			return false, err
		}
		if !held {
			continue // it was seen in a file that has since been replaced
		}
		read, err := l.decoder.read(ctx, s, l.at.ID, boundary.ID, emit)
		if err != nil {
			return false, err
		}
		l.at = boundary
		changes = changes + read
	}
	return false, nil
}

func (l *log) Confirm(_ context.Context, saved source.Position) error {
	stored, err := parsePosition(saved)
	if at := stored.logRow; err == nil && at != l.confirmed && at.ID > 0 {
		l.confirmed = at
		l.database.pruner.confirm(l.subscription.EntityID, at)
	}
	return err
}

// Mark checks the triggers as Next does, and fails if it finds a gap. Changes made without a trigger do not move
// the log, so the mark would otherwise count as reached before Next noticed the gap.
func (l *log) Mark(ctx context.Context) (source.Position, error) {
	if len(l.subscription.Tables) == 0 {
		return logRow{}.position(schema.Summary{}), nil
	}
	var state fileState
	err := l.database.read(ctx, func(s *session) (err error) {
		if state, err = s.state(ctx); err != nil {
			return err
		}
		l.database.poller.record(state)
		if state.schema == l.checked.Load() {
			return nil
		}
		_, err = l.checkTables(ctx, s)
		return err
	})
	if err != nil {
		return "", err
	}
	return state.position(schema.Summary{Version: state.schema}), nil
}

func (l *log) Reached(at, mark source.Position) bool {
	a, errAt := parsePosition(at)
	m, errMark := parsePosition(mark)
	if errAt != nil || errMark != nil {
		return false
	}
	return a.ID > m.ID || a.logRow == m.logRow && a.Schema.Version >= m.Schema.Version
}

func (l *log) Label(at source.Position) string {
	p, _ := parsePosition(at) // It has been read before.
	return strconv.FormatInt(p.ID, 10)
}

func (l *log) Close() error { return nil }
