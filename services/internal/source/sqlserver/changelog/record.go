package changelog

import (
	"bytes"
	"database/sql"
	"errors"
	"slices"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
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

// Scan avoids the conversion by way of text that database/sql makes for a named type.
func (o *operation) Scan(value any) error {
	n, ok := value.(int64)
	*o = operation(n)
	if !ok {
		return errors.New("a change has no operation")
	}
	return nil
}

// A record is a row of a capture.
type record struct {
	commit    commit
	command   sql.NullInt32
	sequence  commit
	operation operation
	mask      []byte
	// values holds the JSON of the Carry columns, followed by any columns that are needed to find the next page.
	values [][]byte
}

// A recordScanner turns rows into records. The first columns of a row are scanned into lead, and the rest are the record's values.
type recordScanner struct {
	next    record
	mask    sql.RawBytes
	lead    []any
	targets []any
	raw     []any
	columns []model.Column
	records []record
	// The records' masks and values are parts of these, so a page costs few allocations.
	text   []byte
	values [][]byte
}

func (s *recordScanner) scan(rows *sql.Rows) error {
	if s.targets == nil {
		// A change table takes an altered type later than its table does, so
		// values are written by the type that they arrive in.
		sent, err := rows.ColumnTypes()
		if err != nil {
			return err
		}
		s.targets = slices.Clip(s.lead)
		s.raw = make([]any, len(sent)-len(s.lead))
		for i, column := range sent[len(s.lead):] {
			s.targets = append(s.targets, &s.raw[i])
			s.columns = append(s.columns, model.Column{Name: column.Name(), Type: datatype.OfResultColumn(column)})
		}
	}
	if err := rows.Scan(s.targets...); err != nil {
		return err
	}
	r := s.next
	if n := len(s.records); n == cap(s.records) {
		// Left to append, a long page would be copied many times over.
		s.records = slices.Grow(s.records, n)
		s.values = slices.Grow(s.values, len(s.values))
		s.text = slices.Grow(s.text, len(s.text))
	}
	start, first := len(s.text), len(s.values)
	// taken gives what has been appended to text since the last call.
	taken := func() []byte {
		part := slices.Clip(s.text[start:])
		start = len(s.text)
		return part
	}
	s.text = append(s.text, s.mask...)
	r.mask = taken()
	for i, raw := range s.raw {
		if raw == nil {
			s.text = append(s.text, document.Null...)
		} else {
			text, err := datatype.AppendJSON(s.text, raw, &s.columns[i])
			if err != nil {
				return err
			}
			s.text = text
		}
		s.values = append(s.values, taken())
	}
	r.values = slices.Clip(s.values[first:])
	s.records = append(s.records, r)
	return nil
}

// change returns the change that a record stands for. If the record is an old image, updated is the new image that follows it, or
// nil. An image without its partner becomes a delete or an insert, which still names a row to read again.
func (rng changeRange) change(r, updated *record, changed []bool) source.Change {
	c := source.Change{Table: rng.index}
	values := r.values[:len(rng.tracked.Carry)]
	switch {
	case updated != nil:
		c.Op = source.Update
		c.Before = values
		c.After = updated.values
		for i, column := range rng.tracked.Carry {
			// The old image has NULL for a large value that the update left alone.
			if datatype.IsLarge(column.Type) && !inMask(updated.mask, rng.columns[column.Name].bit) {
				c.Before[i] = c.After[i]
			}
		}
		if slices.ContainsFunc(rng.moving, func(bit int) bool { return inMask(updated.mask, bit) }) {
			break
		}
		c.Changed = changed[:0]
		for _, name := range rng.tracked.Watch {
			i := slices.IndexFunc(rng.tracked.Carry, func(c model.Column) bool { return c.Name == name })
			c.Changed = append(c.Changed, inMask(updated.mask, rng.columns[name].bit) || i >= 0 && !bytes.Equal(c.Before[i], c.After[i]))
		}
	case r.operation == keyOnly:
		c.Op = source.Update
		c.Before = values
		c.After = values
	case r.operation == deleted || r.operation == oldImage:
		c.Op = source.Delete
		c.Before = values
	default:
		c.Op = source.Insert
		c.After = values
	}
	return c
}

// inMask reports whether an update may have changed a column. The first column
// is the lowest bit of the mask's last byte.
func inMask(mask []byte, bit int) bool {
	i := len(mask) - 1 - (bit-1)/8
	return bit == 0 || i < 0 || mask[i]>>((bit-1)%8)&1 == 1
}
