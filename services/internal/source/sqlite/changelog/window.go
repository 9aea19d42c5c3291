package changelog

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// A request is a call of Next that waits for a window. The poller calls its emit while the caller waits.
type request struct {
	log  *log
	from logRow
	emit func(*source.Change)
	// The rest is set by the poller, before it closes done. The window is read under view, and ends at end.
	view     *view
	end      logRow
	changes  int
	err      error
	finished bool
	done     chan struct{}
}

// finish hands a request back, unless that has been done.
func (r *request) finish(err error) {
	if r.finished {
		return
	}
	r.finished = true
	r.err = err
	if err == nil && r.end == r.view.end {
		p := &r.log.follower.poller
		p.mu.Lock()
		r.log.behind = !p.logs[r.log] // Nobody watches the tables of a closed log.
		p.mu.Unlock()
	}
	close(r.done)
}

// A span is a part of the log that is read once, for all the requests that begin in it. The first of those begins earliest.
type span struct {
	requests []*request
	end      logRow
}

// serve reads a window for each request. It finishes all of them, unless it returns an error.
func (f *Follower) serve(ctx context.Context, tx Tx, now *view, requests []*request) error {
	held := map[logRow]bool{}
	var sound []*request
	for _, r := range requests {
		if _, known := held[r.from]; !known && now.prepared {
			var err error
			if held[r.from], err = holds(ctx, tx, r.from); err != nil {
				return err
			}
		}
		if held[r.from] {
			sound = append(sound, r)
		} else {
			r.finish(errPositionLost)
		}
	}
	slices.SortFunc(sound, func(a, b *request) int { return cmp.Compare(a.from.ID, b.from.ID) })
	var spans []span
	for len(sound) > 0 {
		end, err := f.poller.boundaries.windowEnd(ctx, tx, sound[0].from, now.end)
		if err != nil {
			return err
		}
		count := slices.IndexFunc(sound, func(r *request) bool { return r.from.ID >= end.ID })
		if count < 0 || end == now.end {
			count = len(sound)
		}
		spans = append(spans, span{requests: sound[:count], end: end})
		sound = sound[count:]
	}
	// The logs that are up to date do not wait for those that have a backlog.
	for _, s := range slices.Backward(spans) {
		if err := s.read(ctx, tx, now.inventory); err != nil {
			return err
		}
	}
	return nil
}

// A recipient is a request that wants the rows of a layout.
type recipient struct {
	*request
	columns *columnMap
}

var errTooManyChanges = model.RebuildRequired.
	Issue("more than %d changes were made in one transaction, or while Rootstream was not running", source.TransactionChanges).Fatal()

func (s span) read(ctx context.Context, tx Tx, inv *inventory) error {
	recipients := map[int64][]recipient{}
	width := 0
	for _, r := range s.requests {
		for i, table := range r.log.tables {
			for _, layout := range inv.layouts[table] {
				columns := newColumnMap(r.log.follower.file, i, &r.log.subscription.Tables[i], layout)
				recipients[layout.ID] = append(recipients[layout.ID], recipient{r, columns})
				width = max(width, len(layout.Carry))
			}
		}
	}
	var id, layoutID, op int64
	var mask sql.NullString
	images := make([]any, 2*width)
	fields := []any{&id, &layoutID, &op, &mask}
	for i := range images {
		fields = append(fields, &images[i])
	}
	var change source.Change
	deliver := func() error {
		for _, to := range recipients[layoutID] {
			if to.finished || id <= to.from.ID {
				continue
			}
			to.changes++
			if to.changes > source.TransactionChanges {
				to.finish(errTooManyChanges)
			} else if err := to.columns.decode(&change, source.Op(op), mask.String, images); err != nil {
				to.finish(err)
			} else {
				to.emit(&change)
			}
		}
		return nil
	}
	statement := selectRows(slices.Sorted(maps.Keys(recipients)), width)
	err := inPages(ctx, tx, s.requests[0].from, s.end, func(after, upTo int64) error {
		return each(ctx, tx, fields, deliver, statement, after, upTo)
	})
	if err != nil {
		return err
	}
	for _, r := range s.requests {
		if !r.finished {
			r.end = s.end
			r.finish(nil)
		}
	}
	return nil
}

// selectRows reads the rows of some layouts between two ids, with each column's value before and after, in turn.
func selectRows(layouts []int64, width int) string {
	statement := "SELECT id, layout, op, changed"
	for i := range width {
		statement += ", " + trigger.BeforeColumn(i) + ", " + trigger.AfterColumn(i)
	}
	ids := lists.Map(layouts, func(id int64) string { return strconv.FormatInt(id, 10) })
	return statement + " FROM rootstream_log WHERE id > ? AND id <= ? AND layout IN (" + strings.Join(ids, ", ") + ") ORDER BY id"
}
