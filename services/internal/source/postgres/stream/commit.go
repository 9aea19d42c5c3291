package stream

import (
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
)

// A Commit is one entity's part of a decoded transaction, which waits to be handed on. Its changes are
// packed, and hold only the carried columns, so a million take some 20 MB.
type Commit struct {
	XID uint32
	// start and End are the bounds of its commit record.
	start, End pglogrepl.LSN
	At         time.Time
	Changes    int
	// Packed is for a source.Unpacker.
	Packed []byte
	// NewPartitions are the partitions that it changed and the stream had not known.
	NewPartitions []uint32
	// Doubt is set if a change was left out, because it came without an old value. Changes counts it all the same.
	Doubt error
}

// ID is what a position keeps of the commit.
func (c *Commit) ID() position.CommitID {
	return position.CommitID{End: c.End, XID: c.XID, Time: c.At.UnixMicro()}
}

// size is about the memory that the commit takes.
func (c *Commit) size() int { return 128 + cap(c.Packed) }
