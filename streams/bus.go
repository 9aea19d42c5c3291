// Package streams is Rootstream's use of NATS JetStream: the streams of each
// entity, the loop that consumes them, leases, and an embedded server.
//
// It is the only place that knows about acknowledgements, heartbeats, retries
// and rechecks. A service gives it a function that takes one message.
package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	spillBucket = "rootstream_spill"
	leaseBucket = "rootstream_leases"

	// requestTimeout bounds one exchange with JetStream.
	requestTimeout = 10 * time.Second
)

// Options configure a Bus.
type Options struct {
	// AckWait is how long a silent worker keeps its message or its lease.
	// It defaults to 30 seconds, and should be the same in every process.
	AckWait time.Duration
	// Replicas is the number of copies of each stream. It defaults to 3 on a
	// cluster and to 1 on a single server.
	Replicas int
}

// A Bus is one process's access to JetStream.
type Bus struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	ackWait  time.Duration
	replicas int
	spill    jetstream.ObjectStore
	leases   *Bucket
	roll     roll
}

// New creates what all entities share, if it is not there yet.
func New(ctx context.Context, conn *nats.Conn, o Options) (*Bus, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, err
	}
	b := &Bus{conn: conn, js: js, ackWait: cmp.Or(o.AckWait, 30*time.Second), replicas: cmp.Or(o.Replicas, 1)}
	if o.Replicas == 0 && conn.ConnectedClusterName() != "" {
		b.replicas = 3
	}
	if b.spill, err = b.objects(ctx, spillBucket, "Messages too large for their streams"); err != nil {
		return nil, err
	}
	b.leases, err = b.Bucket(ctx, leaseBucket, "Who captures which entity, and who is copying", b.ackWait)
	return b, err
}

// Conn is the connection that the bus uses.
func (b *Bus) Conn() *nats.Conn { return b.conn }

// JetStream is the JetStream context that the bus uses.
func (b *Bus) JetStream() jetstream.JetStream { return b.js }

// AckWait is how long a silent worker keeps its message or its lease.
func (b *Bus) AckWait() time.Duration { return b.ackWait }

// Stream creates or updates a stream with the bus's number of replicas.
func (b *Bus) Stream(ctx context.Context, config jetstream.StreamConfig) (stream jetstream.Stream, err error) {
	config.Replicas = b.replicas
	err = b.setUp(ctx, func(ctx context.Context) (err error) {
		stream, err = b.js.CreateOrUpdateStream(ctx, config)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("create the stream %s: %w", config.Name, err)
	}
	return stream, nil
}

// setUp tries for a minute, because a cluster that has just started, or lost a
// node, refuses or ignores requests until it has a leader and its peers.
func (b *Bus) setUp(ctx context.Context, step func(context.Context) error) error {
	backoff, deadline := FailureBackoff(), time.Now().Add(time.Minute)
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		err := step(attempt)
		cancel()
		_, refused := errors.AsType[*jetstream.APIError](err)
		if b.conn.ConnectedClusterName() == "" {
			if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
				return fmt.Errorf("%w; start the NATS server with JetStream on (-js)", err)
			}
			if refused && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
				return err
			}
		}
		if err == nil || time.Now().After(deadline) || backoff.Wait(ctx) != nil {
			return err
		}
	}
}
