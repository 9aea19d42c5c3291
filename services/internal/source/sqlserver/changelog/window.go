package changelog

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
)

// A cursor holds one page of a range at a time.
type cursor struct {
	changeRange
	page []record
	// last is the record after which the next page starts. It is nil at the range's end.
	last *record
	// taken counts the changes that were taken from the cursor and are not yet known to be visible.
	taken int
}

// A window reads whole transactions from the ranges of an entity's tables. One
// that is too large for a window is given in parts of a page each.
type window struct {
	follower *Follower
	state    *captureState
	cursors  []*cursor
	anySize  bool
	// stop is the transaction that would overfill the window, if bounded is set.
	stop    commit
	bounded bool
	// first and last are the first and last commits read. count is the number of changes read.
	first, last commit
	count       int
	// more is set if the window ended because it was full. partial is set while only a part of it has been read.
	more, partial bool
}

// begin fetches each range's first page, and finds where the window must end.
func (w *window) begin(ctx context.Context) (err error) {
	group, inGroup := errgroup.WithContext(ctx)
	group.SetLimit(w.follower.limits.Load().MaxConnections)
	for _, c := range w.cursors {
		group.Go(func() error { return w.fetch(inGroup, c) })
	}
	if err := group.Wait(); err != nil || w.earliest() == nil {
		return err
	}
	w.first = w.earliest().page[0].commit
	w.stop, w.bounded, err = w.bound(ctx)
	return err
}

// read merges the ranges in commit order, to the end of the window or of a part.
func (w *window) read(ctx context.Context, emit func(*source.Change)) error {
	if !w.partial {
		if err := w.begin(ctx); err != nil {
			return err
		}
	}
	w.partial = false
	partEnd := w.count + w.follower.limits.Load().FetchSize
	if oversized := w.bounded && w.stop == w.first; !oversized {
		partEnd = max(partEnd, w.follower.WindowChanges)
	}
	var change source.Change
	var changed []bool
	for ; ; w.count++ {
		c := w.earliest()
		if c == nil {
			return nil
		}
		// Under Change Tracking the ranges can grow while they are read.
		next := c.page[0].commit
		betweenTransactions := w.count > 0 && next != w.last
		full := w.bounded && !next.before(w.stop) || w.count >= w.follower.WindowChanges
		if betweenTransactions && full {
			w.more = true
			return nil
		}
		if w.count >= partEnd {
			w.partial = true
			return nil
		}
		r, err := w.take(ctx, c)
		var updated *record
		if err == nil && r.operation == oldImage && len(c.page) > 0 {
			if next := &c.page[0]; next.operation == newImage && next.commit == r.commit && next.sequence == r.sequence {
				updated, err = w.take(ctx, c)
			}
		}
		if err != nil {
			return err
		}
		change = c.change(r, updated, changed)
		if change.Changed != nil {
			changed = change.Changed
		}
		change.Net = w.follower.kind == TypeTracking
		emit(&change)
		w.last = r.commit
		c.taken++
	}
}

// committed is when the first transaction committed, on our clock, or zero.
func (w *window) committed(ctx context.Context) (time.Time, error) {
	if w.first == (commit{}) {
		return time.Time{}, nil
	}
	first, err := w.follower.mechanism.timeOf(ctx, w.first)
	if err != nil || first.IsZero() {
		return time.Time{}, err
	}
	// The server's times have no zone, and its clock may differ from ours.
	return w.state.taken.Add(-max(w.state.Now.Sub(first), 0)), nil
}

func (w *window) fetch(ctx context.Context, c *cursor) (err error) {
	limit := w.follower.limits.Load().FetchSize
	if c.last == nil {
		c.page, err = w.firstPage(ctx, c.changeRange, limit)
	} else {
		c.page, err = w.follower.mechanism.page(ctx, w.state, c.changeRange, c.last, limit)
	}
	if err == nil {
		err = w.checkUnicode(ctx, c)
	}
	c.last = nil
	if len(c.page) == limit {
		c.last = &c.page[limit-1]
	}
	return err
}

// A pageKey is all that the first page of a range depends on.
type pageKey struct {
	capture        captureID
	after, through commit
	// columns describes the columns that are read.
	columns string
	limit   int
}

// firstPage reads the first page of a range once for all the entities that ask for it under one capture state. Nobody changes a page.
func (w *window) firstPage(ctx context.Context, rng changeRange, limit int) ([]record, error) {
	key := pageKey{rng.captureID, rng.after, rng.through, fmt.Sprintf("%#v %#v", rng.tracked.Carry, rng.key), limit}
	mechanism, state := w.follower.mechanism, w.state
	page, _ := state.firstPages.LoadOrStore(key, &connection.Shared[[]record]{
		Fetch: func(ctx context.Context, _ []record) ([]record, error) {
			return mechanism.page(ctx, state, rng, nil, limit)
		},
	})
	return page.(*connection.Shared[[]record]).Within(ctx, time.Hour)
}

// take removes a cursor's first record. Afterwards its page is empty only at the range's end.
func (w *window) take(ctx context.Context, c *cursor) (*record, error) {
	r := &c.page[0]
	c.page = c.page[1:]
	if len(c.page) == 0 && c.last != nil {
		return r, w.fetch(ctx, c)
	}
	return r, nil
}

// earliest is the cursor whose next record is the first in the log, or nil if none has any.
func (w *window) earliest() *cursor {
	var first *cursor
	for _, c := range w.cursors {
		if len(c.page) > 0 && (first == nil || compareRecords(&c.page[0], &first.page[0]) < 0) {
			first = c
		}
	}
	return first
}

func compareRecords(a, b *record) int {
	return cmp.Or(a.commit.compare(b.commit), cmp.Compare(a.command.Int32, b.command.Int32), a.sequence.compare(b.sequence))
}

// bound finds the transaction that would overfill the window, if there is one. It queries the server only when the first
// pages do not show that.
func (w *window) bound(ctx context.Context) (stop commit, bounded bool, err error) {
	records := 0
	for _, c := range w.cursors {
		records += len(c.page)
	}
	if records <= w.follower.WindowChanges && !slices.ContainsFunc(w.cursors, func(c *cursor) bool { return c.last != nil }) {
		return stop, false, nil
	}
	stop, bounded, err = w.commitAfter(ctx, w.follower.WindowChanges, w.state.head)
	oversized := bounded && stop == w.first
	if err != nil || !oversized || w.anySize {
		return stop, bounded, err
	}
	past, found, err := w.commitAfter(ctx, w.follower.TransactionChanges, w.first)
	if found && past == w.first {
		err = model.RebuildRequired.Issue("the transaction at %s changed more than %d rows",
			w.follower.mechanism.label(w.first), w.follower.TransactionChanges).Fatal()
	}
	return stop, true, err
}

// commitAfter skips the given number of changes, and returns the commit of the next one. It looks no further than through.
func (w *window) commitAfter(ctx context.Context, changes int, through commit) (c commit, found bool, err error) {
	var args sqlread.Args
	var parts []string
	for _, cursor := range w.cursors {
		rng := cursor.changeRange
		if through.before(rng.through) {
			rng.through = through
		}
		if len(cursor.page) > 0 {
			from, commit := w.follower.mechanism.changes(&args, rng)
			parts = append(parts, fmt.Sprintf("SELECT a.n FROM (SELECT TOP (%d) %s AS n FROM %s ORDER BY %[2]s) AS a", changes+1, commit, from))
		}
	}
	statement := fmt.Sprintf("SELECT u.n FROM (\n%s\n) AS u ORDER BY u.n OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY",
		strings.Join(parts, "\nUNION ALL "), changes)
	err = w.follower.db.Under(w.state.Isolation).Each(ctx, statement, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(&c)
	})
	return c, found, err
}
