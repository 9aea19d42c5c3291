package sqlserver

import (
	"bytes"
	"database/sql"
	"slices"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// An operation is a value of __$operation, or keyOnly.
type operation int

const (
	deleted operation = iota + 1
	inserted
	oldImage
	newImage
	// keyOnly is an update of which Change Tracking tells only the primary key.
	keyOnly
)

// A record is a row of a capture.
type record struct {
	commit    commit
	command   sql.NullInt32
	sequence  commit
	operation operation
	mask      []byte
	// values are the JSON of the Carry columns, then of any others that a page continues by.
	values [][]byte
}

// A recordScanner turns rows into records. The rows have the fields that lead
// points to, then the values.
type recordScanner struct {
	next    record
	lead    []any
	targets []any
	raw     []any
	columns []model.Column
	records []record
}

func (s *recordScanner) scan(rows *sql.Rows) error {
	if s.targets == nil {
		// A change table takes an altered type later than its table does, so
		// values are written by the type that they arrive in.
		sent, err := rows.ColumnTypes()
		if err != nil {
			return err
		}
		s.targets, s.raw = slices.Clip(s.lead), make([]any, len(sent)-len(s.lead))
		for i, column := range sent[len(s.lead):] {
			s.targets = append(s.targets, &s.raw[i])
			s.columns = append(s.columns, model.Column{Name: column.Name(), Type: typeSent(column)})
		}
	}
	if err := rows.Scan(s.targets...); err != nil {
		return err
	}
	r := s.next
	r.values = make([][]byte, len(s.raw))
	for i, raw := range s.raw {
		var err error
		if raw == nil {
			r.values[i] = []byte(document.Null)
		} else if r.values[i], err = render(nil, raw, &s.columns[i]); err != nil {
			return err
		}
	}
	s.records = append(s.records, r)
	return nil
}

// change is the change that a record stands for. An old image goes with the new
// one that follows it, if any does. Alone, either still names a row to read again.
func (s span) change(r, updated *record, changed []bool) source.Change {
	c := source.Change{Table: s.index}
	values := r.values[:len(s.tracked.Carry)]
	switch {
	case updated != nil:
		c.Op, c.Before, c.After = source.Update, values, updated.values
		c.Changed = changed[:0]
		for _, name := range s.tracked.Watch {
			i := slices.IndexFunc(s.tracked.Carry, func(c model.Column) bool { return c.Name == name })
			c.Changed = append(c.Changed, inMask(updated.mask, s.columns[name].bit) || i >= 0 && !bytes.Equal(c.Before[i], c.After[i]))
		}
	case r.operation == keyOnly:
		c.Op, c.Before, c.After = source.Update, values, values
	case r.operation == deleted || r.operation == oldImage:
		c.Op, c.Before = source.Delete, values
	default:
		c.Op, c.After = source.Insert, values
	}
	return c
}

// inMask reports whether an update may have changed a column. The first column
// is the lowest bit of the mask's last byte.
func inMask(mask []byte, bit int) bool {
	i := len(mask) - 1 - (bit-1)/8
	return bit == 0 || i < 0 || mask[i]>>((bit-1)%8)&1 == 1
}
