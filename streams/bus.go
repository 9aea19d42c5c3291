// Package streams is the queues of each entity: its streams in NATS JetStream, the loop that consumes them, and its sleep. Its Bus
// also gives access to the packages broker and lease.
//
// It is the only place that knows about acknowledgements, redeliveries and rechecks. A service gives it a function that handles one
// message.
package streams

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/lease"
)

// sleepBytes is the size limit of SleepBucket, on an account that requires one.
const sleepBytes = 7 << 20

// Options configure a Bus.
type Options struct {
	// These are described in broker.Options.
	AckWait    time.Duration
	Replicas   int
	Domain     string
	MayNotSync bool
	Embedded   broker.EmbeddedServer

	// KeepAwake is how many of the most recently active entities never sleep. It defaults to DefaultKeepAwake. With 0, every entity
	// sleeps as soon as it is idle.
	KeepAwake *int
}

// A Bus is one process's access to JetStream.
type Bus struct {
	*broker.Client
	// Leases are those of this process.
	Leases *lease.Manager

	sleep                 *broker.Bucket
	roster                roster
	notices               notices
	waking, fallingAsleep *semaphore.Weighted

	reports reportListeners

	largePulls, spillReads *semaphore.Weighted
}

// New opens a bus. It creates the buckets that all entities share, if they do not exist yet.
func New(ctx context.Context, conn *nats.Conn, o Options) (*Bus, error) {
	client, err := broker.Open(ctx, conn, broker.Options{
		AckWait: o.AckWait, Replicas: o.Replicas, Domain: o.Domain, MayNotSync: o.MayNotSync, Embedded: o.Embedded,
	})
	if err != nil {
		return nil, err
	}
	b := &Bus{
		Client:     client,
		largePulls: semaphore.NewWeighted(largePulls),
		spillReads: semaphore.NewWeighted(spillReadBytes),

		waking:        semaphore.NewWeighted(wakesAtOnce),
		fallingAsleep: semaphore.NewWeighted(sleepsAtOnce),
	}
	b.roster = roster{keep: *cmp.Or(o.KeepAwake, new(DefaultKeepAwake)), ackWait: b.AckWait(), awake: map[string]activity{}}
	b.Leases, err = lease.Open(ctx, client)
	if err != nil {
		return nil, err
	}
	b.sleep, err = b.SizedBucket(ctx, SleepBucket, "Which entities are idle, and have no streams", 0, sleepBytes)
	if err != nil {
		return nil, err
	}
	return b, b.subscribeToNotices()
}
