package changelog

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A view is the state of the file at one look. It does not change.
type view struct {
	*inventory
	// end is the last row of the log. It is zero if there is none.
	end logRow
	// taken is when the look began. revision is the follower's from before the inventory was read.
	taken    time.Time
	revision int64
}

// A difference says which logs have something to read in a new view.
type difference struct {
	// all is set if the log does not continue that of the last view, or if the application has changed the schema.
	all bool
	// tables holds the case-folded names of the tables that have new rows in the log.
	tables []string
}

// look completes a view, whose taken and revision are set. It keeps the inventory of the last view, which may be nil, if it can.
func (f *Follower) look(ctx context.Context, tx Tx, now, last *view) (diff difference, err error) {
	if now.end, err = endOfLog(ctx, tx); err != nil {
		return diff, err
	}
	version, err := schemaVersion(ctx, tx)
	if err != nil {
		return diff, err
	}
	continues := last != nil && last.end == now.end
	var layouts map[int64]bool
	if last != nil && last.end.ID < now.end.ID {
		if continues, err = holds(ctx, tx, last.end); continues {
			layouts, err = layoutsBetween(ctx, tx, last.end, now.end)
		}
		if err != nil {
			return diff, err
		}
	}
	// The layout 0 shows a new subscription, which another process may have made.
	if continues && version == last.summary.Version && now.revision == last.revision && !layouts[0] {
		now.inventory = last.inventory
	} else if now.inventory, err = f.readCheckedInventory(ctx, tx); err != nil {
		return diff, err
	}
	diff.all = !continues || now.summary.ApplicationChanges() != last.summary.ApplicationChanges()
	for id := range layouts {
		diff.tables = append(diff.tables, now.tableOf[id])
	}
	return diff, nil
}

func (f *Follower) readCheckedInventory(ctx context.Context, tx Tx) (*inventory, error) {
	inv, err := f.readInventory(ctx, tx)
	if err != nil {
		return nil, err
	}
	return inv, inv.checkAll(ctx, tx)
}

func endOfLog(ctx context.Context, tx Tx) (end logRow, err error) {
	if found, err := hasTable(ctx, tx, "rootstream_log"); !found {
		return end, err
	}
	err = tx.QueryRowContext(ctx, "SELECT id, stamp FROM rootstream_log ORDER BY id DESC LIMIT 1").Scan(&end.ID, &end.Stamp)
	if errors.Is(err, sql.ErrNoRows) {
		return end, nil
	}
	return end, err
}

// layoutsBetween gives the layouts of the rows after one row, up to another.
func layoutsBetween(ctx context.Context, tx Tx, from, to logRow) (map[int64]bool, error) {
	layouts := map[int64]bool{}
	var id int64
	return layouts, inPages(ctx, tx, from, to, func(after, upTo int64) error {
		return each(ctx, tx, []any{&id}, func() error {
			layouts[id] = true
			return nil
		}, "SELECT DISTINCT layout FROM rootstream_log WHERE id > ? AND id <= ?", after, upTo)
	})
}

// logPage is how many rows of the log are read before a waiting writer is let in.
const logPage = 5000

// inPages calls read for each page of ids after one row, up to another. The pages need not be from one state of the file,
// since the log's rows never change. But a writer may restore the file or prune the log, so both rows must be there afterwards.
func inPages(ctx context.Context, tx Tx, from, to logRow, read func(after, upTo int64) error) error {
	for after := from.ID; after < to.ID; after += logPage {
		paused, err := tx.LetWriterCommit(ctx)
		if err != nil {
			return err
		}
		if paused {
			if err := requireRows(ctx, tx, from, to); err != nil {
				return err
			}
		}
		if err := read(after, min(after+logPage, to.ID)); err != nil {
			return err
		}
	}
	return nil
}

func requireRows(ctx context.Context, tx Tx, rows ...logRow) error {
	for _, row := range rows {
		if held, err := holds(ctx, tx, row); err != nil {
			return err
		} else if !held {
			return model.Retrying.Issue("the SQLite file's log was replaced while it was read").Transient()
		}
	}
	return nil
}

// unchanged reports whether two results of File.AtRest prove that the file has not changed in between.
func unchanged(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return false
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
