package catalog

import (
	"time"

	"github.com/jackc/pglogrepl"
)

// walPage is the size of a page of WAL.
const walPage = 8192

// A WALEnd is a point in the WAL that follows all that was flushed before a moment.
type WALEnd struct {
	LSN pglogrepl.LSN
	At  time.Time
}

// LastWALEnd is where the WAL ended at the last look at the catalog, or nil.
func (c *Catalog) LastWALEnd() *WALEnd { return c.walEnd.Load() }

func (c *Catalog) noteWALEnd(flushed pglogrepl.LSN, at time.Time) {
	// The server flushes full pages by itself, so the flushed WAL may end inside a record. The stream
	// stops before such a record, so the last page is not counted.
	if flushed%walPage == 0 && flushed > 0 {
		flushed -= walPage
	}
	c.walEnd.Store(&WALEnd{flushed, at})
}
