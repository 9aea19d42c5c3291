package changelog

import (
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/trigger"
)

// A columnMap turns the log's rows of one layout into the changes of a tracked table.
type columnMap struct {
	file File
	// index is the table's place in the subscription.
	index   int
	tracked *query.Tracked
	// carry and watch say where each of the table's columns is in the layout. They have -1 for a column that the layout lacks.
	carry, watch  []int
	before, after [][]byte
	changed       []bool
}

func newColumnMap(file File, index int, t *query.Tracked, layout *trigger.Layout) *columnMap {
	v := &columnMap{
		file: file, index: index, tracked: t,
		before: make([][]byte, len(t.Carry)), after: make([][]byte, len(t.Carry)), changed: make([]bool, len(t.Watch)),
	}
	for _, column := range t.Carry {
		v.carry = append(v.carry, sqltext.IndexOfName(layout.Carry, column.Name))
	}
	for _, name := range t.Watch {
		v.watch = append(v.watch, sqltext.IndexOfName(layout.Watch, name))
	}
	return v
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
		if v.before[i], err = v.file.RenderKey(v.before[i][:0], images[2*place], column); err != nil {
			return err
		}
		if v.after[i], err = v.file.RenderKey(v.after[i][:0], images[2*place+1], column); err != nil {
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
