package changelog

import (
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A silent stream may be idle or stuck. The end of the server's WAL tells the two apart. It costs no
// extra query, because it is read together with the catalog every second.

// stallAfter is how long the stream may be silent while WAL is waiting, before that shows in status.
const stallAfter = 10 * time.Second

// caughtUpAt returns the latest time up to which the position is known to cover every commit, and an issue if the stream is stuck.
func (l *Log) caughtUpAt() (currentAt time.Time, stalled *model.Issue) {
	reached := l.current().LSN
	// A busy server is always ahead, so the log keeps one end of the WAL as its target until it has reached that end.
	latest := l.follower.catalog.LastWALEnd()
	if l.target == nil || l.target.LSN <= reached {
		if l.target != nil {
			l.currentAt = l.target.At
		}
		l.target = latest
	}
	silence, sender := l.member().Silence()
	switch {
	case l.target == nil:
	case l.target.LSN <= reached:
		l.currentAt = l.target.At
	case min(time.Since(l.target.At), silence) > stallAfter:
		stalled = new(model.SourceUnavailable.Issue("PostgreSQL has WAL to send, and its sender has been silent for over %s", stallAfter).
			WithHint("Process %d is decoding a large transaction, or it or the network has frozen. Rootstream waits, and loses nothing.",
				sender))
	}
	return l.currentAt, stalled
}
