package stream

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A Commit is a decoded transaction that waits to be handed on. Its changes are
// packed, and hold only the carried columns, so a million take some 20 MB.
type Commit struct {
	XID     uint32
	End     pglogrepl.LSN
	At      time.Time
	Changes int
	packed  []byte
	// NewPartitions are the partitions that it changed and the stream had not known.
	NewPartitions []uint32
	// Doubt is set if a change was left out, because it came without an old value. Changes counts it all the same.
	Doubt error
}

// The parts that a packed change has, as bits above its operation.
const (
	hasBefore = 1 << (iota + 2)
	hasAfter
	hasChanged
	opBits = hasBefore - 1
)

func (c *Commit) add(change *source.Change) {
	head := uint64(change.Op)
	for bit, present := range [...]bool{change.Before != nil, change.After != nil, change.Changed != nil} {
		if present {
			head |= hasBefore << bit
		}
	}
	c.packed = binary.AppendUvarint(append(c.packed, byte(head)), uint64(change.Table))
	for _, image := range [...][][]byte{change.Before, change.After} {
		for _, value := range image {
			c.packed = append(binary.AppendUvarint(c.packed, uint64(len(value))), value...)
		}
	}
	for flags := range slices.Chunk(change.Changed, 8) {
		var bits byte
		for i, changed := range flags {
			if changed {
				bits |= 1 << i
			}
		}
		c.packed = append(c.packed, bits)
	}
	c.Changes++
}

// A Replayer unpacks commits, with the same buffers for each change.
type Replayer struct {
	Tables        []query.Tracked
	before, after [][]byte
	changed       []bool
	change        source.Change
}

// Replay emits a commit's changes.
func (r *Replayer) Replay(c *Commit, emit func(*source.Change)) {
	rest := c.packed
	number := func() int {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return int(n)
	}
	image := func(values [][]byte, columns int) [][]byte {
		for range columns {
			size := number()
			values = append(values, rest[:size:size])
			rest = rest[size:]
		}
		return values
	}
	for len(rest) > 0 {
		head := number()
		r.change = source.Change{Op: source.Op(head & opBits), Table: number()}
		table := &r.Tables[r.change.Table]
		if head&hasBefore != 0 {
			r.before = image(r.before[:0], len(table.Carry))
			r.change.Before = r.before
		}
		if head&hasAfter != 0 {
			r.after = image(r.after[:0], len(table.Carry))
			r.change.After = r.after
		}
		if head&hasChanged != 0 {
			r.changed = r.changed[:0]
			for i := range table.Watch {
				r.changed = append(r.changed, rest[i/8]>>(i%8)&1 != 0)
			}
			r.change.Changed = r.changed
			rest = rest[(len(table.Watch)+7)/8:]
		}
		emit(&r.change)
	}
}
