package sqlite

import (
	"context"
	"database/sql"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// A decoder turns rows of the log into one subscription's changes.
type decoder struct {
	statement  string
	width      int
	columnMaps map[int64]*columnMap
}

// A columnMap says where each column of a tracked table is in a layout. The index is -1 for a column that the layout lacks.
type columnMap struct {
	index         int
	tracked       *query.Tracked
	carry, watch  []int
	before, after [][]byte
	changed       []bool
}

func newDecoder(tables []query.Tracked, layouts []trigger.Layout) *decoder {
	d := &decoder{columnMaps: map[int64]*columnMap{}}
	ids := "-1"
	for _, l := range layouts {
		i := slices.IndexFunc(tables, func(t query.Tracked) bool { return sqltext.SameName(t.Name.Name, l.Table) })
		if i < 0 {
			continue
		}
		t := &tables[i]
		v := &columnMap{
			index: i, tracked: t,
			before: make([][]byte, len(t.Carry)), after: make([][]byte, len(t.Carry)), changed: make([]bool, len(t.Watch)),
		}
		for _, column := range t.Carry {
			v.carry = append(v.carry, sqltext.IndexOfName(l.Carry, column.Name))
		}
		for _, name := range t.Watch {
			v.watch = append(v.watch, sqltext.IndexOfName(l.Watch, name))
		}
		d.columnMaps[l.ID] = v
		d.width = max(d.width, len(l.Carry))
		ids += ", " + string(appendNumber(nil, l.ID))
	}
	d.statement = "SELECT layout, op, changed"
	for i := range d.width {
		d.statement += ", " + trigger.BeforeColumn(i) + ", " + trigger.AfterColumn(i)
	}
	d.statement += " FROM rootstream_log WHERE id > ? AND id <= ? AND layout IN (" + ids + ") ORDER BY id"
	return d
}

// logPage is how many rows of the log are read before a waiting writer is let in.
const logPage = 5000

// read emits the changes after one id up to another, and counts them. It need not see one state of the file, since the
// log's rows never change, and are not pruned before they are confirmed.
func (d *decoder) read(ctx context.Context, s *session, after, upTo int64, emit func(*source.Change)) (count int, err error) {
	for from := after; from < upTo; from += logPage {
		if err := s.letWriterCommit(ctx, upTo); err != nil {
			return 0, err
		}
		read, err := d.readPage(ctx, s, from, min(from+logPage, upTo), emit)
		if err != nil {
			return 0, err
		}
		count += read
		if count > source.TransactionChanges {
			return 0, model.RebuildRequired.Issue("more than %d changes were made in one transaction, or while Rootstream was not running",
				source.TransactionChanges).Fatal()
		}
	}
	return count, nil
}

func (d *decoder) readPage(ctx context.Context, s *session, after, upTo int64, emit func(*source.Change)) (int, error) {
	rows, err := s.QueryContext(ctx, d.statement, after, upTo)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var (
		layoutID, op int64
		mask         sql.NullString
		change       source.Change
		count        int
	)
	images := make([]any, 2*d.width)
	fields := []any{&layoutID, &op, &mask}
	for i := range images {
		fields = append(fields, &images[i])
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return 0, err
		}
		count++
		if err := d.columnMaps[layoutID].decode(&change, source.Op(op), mask.String, images); err != nil {
			return 0, err
		}
		emit(&change)
	}
	return count, rows.Err()
}

// decode fills in a change. The images hold each column's value before and after, in turn.
func (v *columnMap) decode(change *source.Change, op source.Op, mask string, images []any) (err error) {
	if op == opGap {
		return model.RebuildRequired.Issue("table %s was without sound triggers for a time", v.tracked.Name).Fatal()
	}
	for i, place := range v.carry {
		column := &v.tracked.Carry[i]
		if place < 0 {
			return model.RebuildRequired.Issue("the log does not hold column %q of table %s for earlier changes", column.Name,
				v.tracked.Name).Fatal()
		}
		if v.before[i], err = renderKey(v.before[i][:0], images[2*place], column); err != nil {
			return err
		}
		if v.after[i], err = renderKey(v.after[i][:0], images[2*place+1], column); err != nil {
			return err
		}
	}
	*change = source.Change{Table: v.index, Op: op}
	if op != source.Insert {
		change.Before = v.before
	}
	if op != source.Delete {
		change.After = v.after
	}
	if op == source.Update {
		for i, place := range v.watch {
			v.changed[i] = place < 0 || place >= len(mask) || mask[place] != '0'
		}
		change.Changed = v.changed
	}
	return nil
}
