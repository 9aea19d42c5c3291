package logreader

import (
	"cmp"
	"errors"
	"hash/fnv"
	"slices"
	"time"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A batch is one or more of a log's windows, in memory.
type batch struct {
	messages.Changes
	// layout describes all of the subscription's tables, and not only those that have rows here.
	layout *layout
	// from is the position before the batch.
	from source.Position
	read time.Time
	// taken is set once a cursor has read the batch, and sealed once nothing more may be added to it.
	taken, sealed bool
}

// add packs a change.
func (b *batch) add(change *source.Change) {
	if b.Tables == nil {
		b.Tables = make([]*messages.ChangedTable, len(b.layout.tables))
	}
	b.Tables[change.Table] = b.layout.tables[change.Table]
	b.Rows = change.AppendTo(b.Rows)
	b.Count++
}

// describe records the window that the changes have come from.
func (b *batch) describe(window source.Window) {
	b.read = time.Now()
	b.Position = window.Label
	b.Committed = window.Committed
	b.CurrentAt = window.CurrentAt
	b.More = window.More
	b.Partial = window.Partial
	b.Doubt = packDoubt(window.Doubt)
}

// absorb appends the next batch, and reports whether that was possible. So windows grow while their entity is busy.
func (b *batch) absorb(next *batch) bool {
	fits := b.Count+next.Count <= source.WindowChanges
	if b.sealed || !fits || b.layout != next.layout || b.Partial || next.Partial || b.Doubt != nil {
		return false
	}
	if b.Tables == nil {
		b.Tables = next.Tables
	}
	for i, table := range next.Tables {
		b.Tables[i] = cmp.Or(b.Tables[i], table)
	}
	b.Rows = append(b.Rows, next.Rows...)
	b.Count += next.Count
	b.Position = next.Position
	b.Committed = cmp.Or(b.Committed, next.Committed)
	b.CurrentAt = cmp.Or(next.CurrentAt, b.CurrentAt)
	b.More = next.More
	b.Doubt = next.Doubt
	return true
}

// A layout says how the changes of a subscription's tables are packed.
type layout struct {
	tables []*messages.ChangedTable
}

func layoutOf(tables []query.Tracked) *layout {
	l := &layout{}
	for _, table := range tables {
		watch := fnv.New64a()
		for _, name := range table.Watch {
			_, _ = watch.Write(append([]byte(name), 0)) // never fails
		}
		carry := lists.Map(table.Carry, func(c model.Column) string { return c.Name })
		l.tables = append(l.tables, &messages.ChangedTable{Schema: table.Name.Schema, Name: table.Name.Name, Carry: carry, Watch: watch.Sum64()})
	}
	return l
}

// A conversion adapts the changes of a table that were packed under an earlier plan to the present one.
type conversion struct {
	// table is the present index of the table, or -1 if the entity no longer follows it.
	table int
	// columns has the earlier index of each carried column. It is nil if they are the same.
	columns []int
	// otherWatch is set if the flags of an update are about other columns.
	otherWatch    bool
	before, after [][]byte
}

// conversionsFrom gives a conversion for each of the tables. It fails if their rows lack a column that is needed now.
func (l *layout) conversionsFrom(packed []*messages.ChangedTable) ([]conversion, error) {
	conversions := make([]conversion, len(packed))
	for i, was := range packed {
		c := &conversions[i]
		same := func(t *messages.ChangedTable) bool { return was != nil && t.Schema == was.Schema && t.Name == was.Name }
		c.table = slices.IndexFunc(l.tables, same)
		if c.table < 0 {
			continue
		}
		now := l.tables[c.table]
		c.otherWatch = now.Watch != was.Watch
		if slices.Equal(now.Carry, was.Carry) {
			continue
		}
		c.columns = make([]int, len(now.Carry))
		for j, name := range now.Carry {
			c.columns[j] = slices.Index(was.Carry, name)
			if c.columns[j] < 0 {
				return nil, model.RebuildRequired.Issue("the waiting changes of %s lack the column %q, which links it now", was.Name, name).Fatal()
			}
		}
	}
	return conversions, nil
}

func (c *conversion) apply(change *source.Change) {
	change.Table = c.table
	if c.otherWatch {
		change.Changed = nil
	}
	if c.columns != nil {
		change.Before = c.pick(&c.before, change.Before)
		change.After = c.pick(&c.after, change.After)
	}
}

func (c *conversion) pick(buffer *[][]byte, image [][]byte) [][]byte {
	if image == nil {
		return nil
	}
	*buffer = slices.Grow((*buffer)[:0], 1)
	for _, column := range c.columns {
		*buffer = append(*buffer, image[column])
	}
	return *buffer
}

// doubtKinds names the doubts that are settled in a way of their own. The names are stored.
var doubtKinds = map[string]error{"rewritten": source.ErrRewritten, "converted": source.ErrConverted}

func packDoubt(doubt error) *messages.Doubt {
	if doubt == nil {
		return nil
	}
	packed := &messages.Doubt{Reason: doubt.Error()}
	for name, kind := range doubtKinds {
		if errors.Is(doubt, kind) {
			packed.Kind = name
		}
	}
	return packed
}

// An unpackedDoubt is a source.Window's Doubt again.
type unpackedDoubt messages.Doubt

func (d unpackedDoubt) Error() string { return d.Reason }
func (d unpackedDoubt) Unwrap() error { return doubtKinds[d.Kind] }
