package stream

import (
	"github.com/jackc/pglogrepl"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/postgres/position"
)

// A server that is restored from a copy of its files keeps its identifier, its timeline and its slots, and writes different WAL at the
// old positions. Its slot is then behind the entity's position. But the slot also trails the positions while all is well. To tell the
// two apart, the stream checks that the WAL between the slot and the position is what was read before.

// An overlap is the part of a stream from the slot to an entity's position. Its changes are not handed on. It must
// hold the position's last commit, unless the slot is past that, and no later change of the entity's tables.
type overlap struct {
	// open is set until the overlap has been checked.
	open bool
	end  pglogrepl.LSN
	last position.CommitID
	// awaitsLast is set while last has yet to come again.
	awaitsLast bool
}

func newOverlap(at position.Position) overlap {
	return overlap{open: true, end: at.LSN, last: at.Last, awaitsLast: at.Last.XID != 0}
}

// due is the point at which the overlap has to be looked at next, or 0.
func (o *overlap) due() pglogrepl.LSN {
	switch {
	case !o.open:
		return 0
	case o.awaitsLast:
		return o.last.End
	}
	return o.end
}

// skipTo leaves out the part before a point, which the slot no longer has.
func (o *overlap) skipTo(point pglogrepl.LSN) { o.awaitsLast = o.awaitsLast && point < o.last.End }

// reach notes that the stream has given every commit before a point, the latest of them being the given one. It reports false if the
// position's last commit is missing.
func (o *overlap) reach(point pglogrepl.LSN, latest position.CommitID) bool {
	o.awaitsLast = o.awaitsLast && latest != o.last
	if o.awaitsLast && point >= o.last.End {
		return false
	}
	o.open = o.open && point < o.end
	return true
}

func restoredFromFiles() error {
	return model.RebuildRequired.Issue("the source's WAL no longer holds the commits that were read from it: it was restored").Fatal()
}

// failRestored ends a member that has found the server restored. So it does those that subscribed after the slot's position, and have
// no commit by which they could tell. The caller holds the lock.
func (r *Reading) failRestored(finder *Member) {
	confirmed := pglogrepl.LSN(finder.tap.stream.confirmed.Load())
	r.fail(finder, restoredFromFiles())
	for m := range r.members {
		if m.opened.Last.XID == 0 && m.opened.Since > confirmed {
			r.fail(m, restoredFromFiles())
		}
	}
}
