package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
)

// A columnMap says where each column of a tracked table is in a leaf's rows. The index is -1 for a column that the rows lack.
type columnMap struct {
	index         int
	tracked       *query.Tracked
	leaf          model.TableName
	columns       []*pglogrepl.RelationMessageColumn
	carry, watch  []int
	types         []*datatype.Codec
	before, after [][]byte
	changed       []bool
}

func newColumnMap(index int, tracked *query.Tracked, m *pglogrepl.RelationMessage) *columnMap {
	carried := len(tracked.Carry)
	v := &columnMap{
		index: index, tracked: tracked, leaf: model.TableName{Schema: m.Namespace, Name: m.RelationName},
		columns: m.Columns,
		types:   make([]*datatype.Codec, carried), before: make([][]byte, carried), after: make([][]byte, carried),
		changed: make([]bool, len(tracked.Watch)),
	}
	find := func(name string) int {
		return slices.IndexFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
	}
	for _, column := range tracked.Carry {
		v.carry = append(v.carry, find(column.Name))
	}
	for _, name := range tracked.Watch {
		v.watch = append(v.watch, find(name))
	}
	return v
}

// inIdentity is the flag of a column whose old value a change brings. The others arrive as NULL.
const inIdentity = 1

// A missingOldValue is the error for a change whose roots cannot be found.
type missingOldValue struct {
	leaf   model.TableName
	column string
}

func (e *missingOldValue) Error() string {
	return fmt.Sprintf("a change of %s came without the old value of %q, which was not in its replica identity", e.leaf, e.column)
}

func (v *columnMap) decode(ctx context.Context, text *transcoder, change *source.Change, r *row) (err error) {
	hasOld := len(r.old) == len(v.columns)
	hasNew := len(r.new) == len(v.columns)
	deleted := r.op == source.Delete
	if hasNew == deleted || deleted && !hasOld {
		return errMalformed
	}
	for i, at := range v.carry {
		name := v.tracked.Carry[i].Name
		if at < 0 {
			return model.RebuildRequired.Issue("a change of %s has no column %q: it was renamed or dropped", v.leaf, name).Fatal()
		}
		lacksOld := r.op != source.Insert && v.columns[at].Flags&inIdentity == 0
		lacksNew := hasNew && r.new[at].unchanged && !hasOld
		if lacksOld || lacksNew {
			return &missingOldValue{leaf: v.leaf, column: name}
		}
		if hasOld {
			if v.before[i], err = v.appendCarried(ctx, text, v.before[i][:0], i, r.old[at]); err != nil {
				return err
			}
		}
		if hasNew {
			after := r.new[at]
			if after.unchanged {
				after = r.old[at]
			}
			if v.after[i], err = v.appendCarried(ctx, text, v.after[i][:0], i, after); err != nil {
				return err
			}
		}
	}

	*change = source.Change{Table: v.index, Op: r.op}
	if hasOld {
		change.Before = v.before
	}
	if hasNew {
		change.After = v.after
	}
	if r.op == source.Update {
		// An update comes without the old row only if it left the identity's columns alone.
		for i, at := range v.watch {
			unknown := at < 0 || v.columns[at].Flags&inIdentity == 0
			v.changed[i] = unknown || hasOld && r.old[at].differs(r.new[at])
		}
		change.Changed = v.changed
	}
	return nil
}

// appendCarried appends the JSON of a carried column. No statement can query by a link that has no UTF-8
// form, so such a link is a gap: only a sweep can find its roots. The exception is a link that is a root's
// own key. That root can have no document, so the link is written as NULL.
func (v *columnMap) appendCarried(ctx context.Context, text *transcoder, dst []byte, column int, value cell) ([]byte, error) {
	converted, err := text.toUTF8(ctx, value.text)
	if errors.Is(err, errNoUTF8) {
		indirect := func(n query.Node) bool { return !n.Route.Direct }
		if len(v.tracked.Nodes) > 0 && !slices.ContainsFunc(v.tracked.Nodes, indirect) {
			return v.types[column].AppendJSON(dst, nil), nil
		}
		return nil, model.RebuildRequired.Issue("a changed row of %s has a byte with no UTF-8 form in %q, by which its roots are found",
			v.leaf, v.tracked.Carry[column].Name).Fatal()
	}
	return v.types[column].AppendLink(dst, converted), err
}

func (old cell) differs(now cell) bool {
	return !now.unchanged && ((old.text == nil) != (now.text == nil) || !bytes.Equal(old.text, now.text))
}
