package changelog

import (
	"context"
	"strconv"
	"time"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
)

// A log is one entity's part of the shared log table. It has no transaction of its own.
type log struct {
	follower     *Follower
	subscription source.Subscription
	// tables are the case-folded names of the subscription's tables, and wanted is the row that the subscription should have.
	tables []string
	wanted subscriber
	// marked wakes Next for a mark.
	marked chan struct{}

	// at, schema and checked belong to Next. schema is the file's schema as of at. checked is the last inventory that passed the checks.
	at      logRow
	schema  schema.Summary
	checked *inventory

	// These are guarded by the poller's mutex. behind is set unless the log is known to have nothing to read in the newest view.
	// request is set while Next waits, until the poller takes it. lastMark is when the view of the last mark was taken.
	behind   bool
	request  *request
	lastMark time.Time
	// passed is a copy of at, for Mark.
	passed logRow
}

// Open implements source.Capturer. A position that the log no longer holds may be reported only by the first Next.
func (f *Follower) Open(ctx context.Context, subscription source.Subscription, after source.Position) (source.Log, error) {
	from, err := parsePosition(after)
	if err != nil {
		return nil, err
	}
	l := &log{
		follower: f, subscription: subscription, wanted: subscriberFor(subscription), marked: make(chan struct{}, 1),
		tables: lists.Map(subscription.Tables, func(t query.Tracked) string { return sqltext.Fold(t.Name.Name) }),
		at:     from.logRow, passed: from.logRow, schema: from.Schema,
	}
	f.entityIDs.Store(subscription.EntityID, true)
	if len(l.tables) == 0 {
		return l, nil
	}
	// The last poll's view serves if it shows nothing amiss. It may be older than the subscription.
	now, err := f.recentView(ctx)
	if err == nil && !l.fits(now) {
		now, err = f.freshView(ctx, withInventory)
	}
	if err == nil {
		err = l.prepare(ctx, now.inventory)
	}
	if err != nil {
		return nil, err
	}
	if !now.mayHold(l.at) {
		return nil, errPositionLost
	}
	f.poller.add(l)
	f.startPolling()
	return l, nil
}

func (l *log) fits(now *view) bool {
	upToDate, err := l.inspect(now.inventory)
	return err == nil && upToDate && now.mayHold(l.at)
}

// mayHold reports whether a row can be in the log, judging by the log's end.
func (v *view) mayHold(row logRow) bool { return row.ID < v.end.ID || row == v.end }

var errNotSubscribed = model.RebuildRequired.
	Issue("the file keeps no changes for this entity: it was replaced, or Rootstream's tables were removed from it").Fatal()

// inspect fails if changes may have gone unlogged, and reports whether the file has all that the entity needs. It runs no statement.
func (l *log) inspect(inv *inventory) (upToDate bool, err error) {
	keys := inv.keysOf(l.subscription.ReaderID, l.subscription.EntityID)
	if len(keys) == 0 {
		return false, errNotSubscribed
	}
	upToDate = inv.subscribers[keys[0]].text == l.wanted.text && inv.summaryKept()
	for _, table := range l.tables {
		// A table has no check only if the stored needs differ, which update deals with.
		if check := inv.checks[table]; check != nil {
			if err := check.gap(); err != nil {
				return false, err
			}
			upToDate = upToDate && check.upToDate()
		}
	}
	return upToDate, nil
}

// prepare checks that no change was missed. It then updates the triggers if the entity's needs or the table's indexes have changed.
func (l *log) prepare(ctx context.Context, inv *inventory) error {
	if inv == l.checked {
		return nil
	}
	upToDate, err := l.inspect(inv)
	if err == nil && !upToDate {
		at := l.at
		err = l.follower.edit(ctx, func(ctx context.Context, e *editor) error { return l.update(ctx, e, at) })
	}
	if err == nil {
		l.checked = inv
	}
	return err
}

// update repeats the checks under the file's lock, and stores the entity's needs.
func (l *log) update(ctx context.Context, e *editor, at logRow) error {
	keys := e.keysOf(l.subscription.ReaderID, l.subscription.EntityID)
	if len(keys) == 0 {
		return errNotSubscribed
	}
	for _, n := range l.wanted.needs {
		check, err := e.checkTriggers(ctx, e.tx, n.Table)
		if err == nil {
			err = check.gap()
		}
		if err != nil {
			return err
		}
	}
	if held, err := holds(ctx, e.tx, at); err != nil {
		return err
	} else if !held {
		return errPositionLost
	}
	if err := e.checkNeeds(ctx, l.wanted.needs); err != nil {
		return err
	}
	row := l.wanted
	row.confirmed = e.subscribers[keys[0]].confirmed
	return e.put(ctx, keys[0], row)
}

// Next implements source.Log.
func (l *log) Next(ctx context.Context, emit func(*source.Change)) (source.Window, error) {
	if len(l.tables) == 0 {
		return l.nextOfNothing(ctx)
	}
	r := &request{log: l, from: l.at, emit: emit, done: make(chan struct{})}
	if err := l.await(ctx, r); err != nil {
		return source.Window{}, err
	}
	// A fault of the triggers says more than the failure that it leads to, so it is looked for first.
	if r.view != nil {
		if err := l.prepare(ctx, r.view.inventory); err != nil {
			return source.Window{}, err
		}
	}
	if r.err != nil {
		return source.Window{}, r.err
	}
	doubt, err := l.followSchema(r.view.inventory)
	if err != nil {
		return source.Window{}, err
	}
	l.at = r.end
	window := source.Window{End: l.at.position(l.schema), Label: strconv.FormatInt(l.at.ID, 10), More: r.end != r.view.end, Doubt: doubt}
	if !window.More {
		window.CurrentAt = r.view.taken
	}
	// A window that was being read when a mark was taken may end before it.
	p := &l.follower.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	l.passed = l.at
	if r.view.taken.Before(l.lastMark) {
		l.wake()
	}
	return window, nil
}

// nextOfNothing is Next for a subscription to no table.
func (l *log) nextOfNothing(ctx context.Context) (source.Window, error) {
	select {
	case <-time.After(source.IdleWait):
	case <-l.marked:
	case <-ctx.Done():
		return source.Window{}, ctx.Err()
	}
	return source.Window{End: l.at.position(l.schema), Label: strconv.FormatInt(l.at.ID, 10), CurrentAt: time.Now()}, nil
}

func (l *log) wake() {
	select {
	case l.marked <- struct{}{}:
	default:
	}
}

// await completes a request. The poller does that if the log is or falls behind. Otherwise the request gets an empty window, at a
// mark or after IdleWait.
func (l *log) await(ctx context.Context, r *request) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p := &l.follower.poller
	p.mu.Lock()
	l.request = r
	if l.behind {
		p.ready[l] = true
		p.kick()
	}
	p.mu.Unlock()

	idle := time.NewTimer(source.IdleWait)
	defer idle.Stop()
	for {
		var err error
		select {
		case <-r.done:
			return nil
		case <-idle.C:
		case <-l.marked:
		case <-ctx.Done():
			err = ctx.Err()
		case <-l.follower.ctx.Done():
			err = errClosed
		}
		p.mu.Lock()
		taken := l.request == nil
		ends := !taken && (err != nil || !l.behind)
		if ends {
			l.request = nil
			delete(p.ready, l)
			if err == nil {
				r.view, r.end = p.view, p.view.end
			}
		}
		p.mu.Unlock()
		switch {
		case ends:
			return err
		case taken:
			<-r.done // emit must not be called after Next has returned.
			return err
		}
	}
}

// Mark checks the triggers as Next does, and fails if it finds a gap. Changes made without a trigger do not move
// the log, and a restore moves it back, so the mark would otherwise count as reached before Next noticed the gap.
func (l *log) Mark(ctx context.Context) (source.Position, error) {
	defer l.wake()
	if len(l.tables) == 0 {
		return logRow{}.position(schema.Summary{}), nil
	}
	p := &l.follower.poller
	p.mu.Lock()
	passed := l.passed
	p.mu.Unlock()
	now, err := l.follower.freshView(ctx, endOnly)
	if err != nil {
		return "", err
	}
	if _, err := l.inspect(now.inventory); err != nil {
		return "", err
	}
	if !now.mayHold(passed) {
		return "", errPositionLost
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.taken.After(l.lastMark) {
		l.lastMark = now.taken
	}
	return now.end.position(schema.Summary{Version: now.summary.Version}), nil
}

// Reached implements source.Log.
func (l *log) Reached(at, mark source.Position) bool {
	a, errAt := parsePosition(at)
	m, errMark := parsePosition(mark)
	if errAt != nil || errMark != nil {
		return false
	}
	return a.ID > m.ID || a.logRow == m.logRow && a.Schema.Version >= m.Schema.Version
}

// Label implements source.Log.
func (l *log) Label(at source.Position) string {
	p, _ := parsePosition(at) // It has been read before.
	return strconv.FormatInt(p.ID, 10)
}

// Close implements source.Log.
func (l *log) Close() error {
	l.follower.poller.remove(l)
	return nil
}
