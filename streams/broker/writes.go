package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// EmbeddedServerName is the name of an embedded server. A process that joins a server of this name knows that it syncs each write.
const EmbeddedServerName = "rootstream-embedded"

// An EmbeddedServer is a NATS server inside this process. The client tells it of each write, so that it can detect lost files later.
type EmbeddedServer interface {
	// Stored is called after NATS has acknowledged a message.
	Stored(stream, subject string, sequence uint64)
	// Removing is called before a worker acknowledges a message, which removes it from its stream.
	Removing(stream string)
	// Deleting is called before a stream is deleted.
	Deleting(stream string)
	// TracksKeys reports whether Stored must also be called for the delete markers of a bucket's stream.
	TracksKeys(stream string) bool
	// Failure returns the reason why the server accepts no writes, or nil if it works.
	Failure() error
}

const (
	// unansweredAfter is how long a write must have waited for its failure to count.
	unansweredAfter = 4 * time.Second
	// unansweredFor is how long such a failure shows, unless a write to its stream succeeds.
	unansweredFor = 3 * RequestTimeout
)

// unansweredWrites tracks the streams whose latest writes timed out. A timeout is the only sign that a client gets of a
// full disk on an external server.
type unansweredWrites struct {
	mu      sync.Mutex
	streams map[string]timeouts
}

type timeouts struct {
	writes int
	last   time.Time
}

// recordWrite records the outcome of a write that started at began. The sequence is 0 if it is unknown.
func (c *Client) recordWrite(stream, subject string, began time.Time, sequence uint64, err error) {
	if c.embedded != nil {
		if err == nil && sequence > 0 {
			c.embedded.Stored(stream, subject, sequence)
		}
		return
	}
	u := &c.unanswered
	u.mu.Lock()
	defer u.mu.Unlock()
	timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout)
	switch {
	case err == nil || CodeOf(err) != 0:
		delete(u.streams, stream)
	case timedOut && time.Since(began) >= unansweredAfter:
		u.streams[stream] = timeouts{writes: u.streams[stream].writes + 1, last: time.Now()}
	}
}

// BeforeAck tells the embedded server, if there is one, that a message is about to leave a stream.
func (c *Client) BeforeAck(stream string) {
	if c.embedded != nil {
		c.embedded.Removing(stream)
	}
}

// Unwritable returns the reason why NATS accepts no writes, or nil if this process knows of none.
func (c *Client) Unwritable() error {
	if c.embedded != nil {
		return c.embedded.Failure()
	}
	u := &c.unanswered
	u.mu.Lock()
	defer u.mu.Unlock()
	for stream, s := range u.streams {
		if time.Since(s.last) > unansweredFor {
			delete(u.streams, stream)
		} else if s.writes > 1 { // a single timeout may be only a leader election
			return fmt.Errorf("NATS does not answer writes to %s, as when its disk is full", stream)
		}
	}
	return nil
}
