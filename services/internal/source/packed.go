package source

import (
	"encoding/binary"
	"errors"
	"slices"
)

// A packed change begins with a byte that has its operation and these flags, and with its table's index. The parts that the flags
// name follow, each after its length. Packed changes wait in the change stream across upgrades, so the format must stay readable.
const (
	opBits    = 3
	hasBefore = 1 << (iota + 1)
	hasAfter
	hasChanged
	isNet
)

// AppendTo packs a change onto the end of others. With one short key, a change takes about ten bytes.
func (c *Change) AppendTo(packed []byte) []byte {
	head := byte(c.Op)
	for i, set := range [...]bool{c.Before != nil, c.After != nil, c.Changed != nil, c.Net} {
		if set {
			head |= hasBefore << i
		}
	}
	packed = binary.AppendUvarint(append(packed, head), uint64(c.Table))
	for _, image := range [...][][]byte{c.Before, c.After} {
		if image == nil {
			continue
		}
		packed = binary.AppendUvarint(packed, uint64(len(image)))
		for _, value := range image {
			packed = append(binary.AppendUvarint(packed, uint64(len(value))), value...)
		}
	}
	if c.Changed == nil {
		return packed
	}
	packed = binary.AppendUvarint(packed, uint64(len(c.Changed)))
	for flags := range slices.Chunk(c.Changed, 8) {
		var bits byte
		for i, changed := range flags {
			if changed {
				bits |= 1 << i
			}
		}
		packed = append(packed, bits)
	}
	return packed
}

// ErrBadlyPacked is the error for bytes that Change.AppendTo did not make.
var ErrBadlyPacked = errors.New("the packed changes cannot be read")

// An Unpacker reads packed changes, with the same buffers for each. Its zero value is ready for use.
type Unpacker struct {
	rest          []byte
	bad           bool
	before, after [][]byte
	changed       []bool
	change        Change
}

// Each calls emit for each of the packed changes. The change is valid until emit returns, and emit may alter it.
func (u *Unpacker) Each(packed []byte, emit func(*Change)) error {
	u.rest = packed
	u.bad = false
	for len(u.rest) > 0 {
		head := u.number()
		u.change = Change{Op: Op(head & opBits), Net: head&isNet != 0, Table: u.number()}
		if head&hasBefore != 0 {
			u.before = u.image(u.before)
			u.change.Before = u.before
		}
		if head&hasAfter != 0 {
			u.after = u.image(u.after)
			u.change.After = u.after
		}
		if head&hasChanged != 0 {
			u.changed = u.flags(u.changed)
			u.change.Changed = u.changed
		}
		if u.bad {
			return ErrBadlyPacked
		}
		emit(&u.change)
	}
	return nil
}

func (u *Unpacker) number() int {
	n, size := binary.Uvarint(u.rest)
	if size <= 0 || n > 1<<31 {
		u.bad = true
		return 0
	}
	u.rest = u.rest[size:]
	return int(n)
}

func (u *Unpacker) bytes(size int) []byte {
	if size > len(u.rest) {
		u.bad = true
		return nil
	}
	taken := u.rest[:size:size]
	u.rest = u.rest[size:]
	return taken
}

// image reads a row's values into a buffer. The result is not nil, even if the row has none.
func (u *Unpacker) image(buffer [][]byte) [][]byte {
	values := slices.Grow(buffer[:0], 1)
	for count := u.number(); count > 0 && !u.bad; count-- {
		values = append(values, u.bytes(u.number()))
	}
	return values
}

func (u *Unpacker) flags(buffer []bool) []bool {
	flags := slices.Grow(buffer[:0], 1)
	count := u.number()
	bits := u.bytes((count + 7) / 8)
	for i := 0; i < count && !u.bad; i++ {
		flags = append(flags, bits[i/8]>>(i%8)&1 != 0)
	}
	return flags
}
