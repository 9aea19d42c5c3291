// Package streams is Rootstream's use of NATS JetStream: the streams of each entity, the loop that consumes them,
// key-value buckets and leases.
//
// It is the only place that knows about acknowledgements, heartbeats, retries and rechecks. A service gives it a
// function that handles one message.
package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	// SpillBucket is the object store for messages that are too large for their streams.
	SpillBucket = "rootstream_spill"
	// LeaseBucket is the key-value bucket of the leases.
	LeaseBucket = "rootstream_leases"
	// HeartbeatBucket has a key for each process that holds leases. It expires when the process falls silent.
	HeartbeatBucket = "rootstream_heartbeats"

	// requestTimeout bounds one exchange with JetStream.
	requestTimeout = 10 * time.Second
)

// Options configure a Bus.
type Options struct {
	// AckWait is how long a silent worker keeps its message or its lease.
	// It defaults to 30 seconds, and should be the same in every process.
	AckWait time.Duration
	// Replicas is the number of copies of each stream. It defaults to 3 on a
	// cluster, and to 1 on a single server or an account that allows no more.
	Replicas int
	// Domain is the JetStream domain, if it is not that of the connected server.
	Domain string
	// MayNotSync says that an external server is not known to sync each write to disk. A client cannot ask NATS about this.
	MayNotSync bool
	// KeepAwake is how many of the most recently active entities never sleep. It defaults to DefaultKeepAwake. With 0, every entity
	// sleeps as soon as it is idle.
	KeepAwake *int
	// Embedded is the server, if it runs in this process.
	Embedded EmbeddedServer
}

// A Bus is one process's access to JetStream.
type Bus struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	ackWait  time.Duration
	replicas int
	// standalone is set when JetStream is known not to be a cluster.
	standalone bool
	// direct is set when the connected server itself runs JetStream, with no cluster or domain in between.
	direct bool
	// unsynced is set when a restart of NATS may lose writes.
	unsynced   bool
	embedded   EmbeddedServer
	unanswered unansweredWrites

	spill      jetstream.ObjectStore
	streamList streamList

	leases, heartbeats *Bucket
	heartbeat          currentHeartbeat
	lines              leaseLines

	sleep                 *Bucket
	roster                roster
	notices               notices
	waking, fallingAsleep *semaphore.Weighted

	reports reportListeners

	largePulls, spillReads *semaphore.Weighted
}

// New opens a bus. It creates the buckets that all entities share, if they do not exist yet.
func New(ctx context.Context, conn *nats.Conn, o Options) (*Bus, error) {
	js, err := JetStreamOf(conn, o.Domain, requestTimeout)
	if err != nil {
		return nil, err
	}
	likely := LikelyReplicas(js)
	b := &Bus{
		conn:       conn,
		js:         js,
		ackWait:    cmp.Or(o.AckWait, 30*time.Second),
		replicas:   cmp.Or(o.Replicas, likely),
		standalone: likely == 1,
		direct:     likely == 1,
		unsynced:   o.MayNotSync && conn.ConnectedServerName() != EmbeddedServerName,
		embedded:   o.Embedded,
		unanswered: unansweredWrites{streams: map[string]timeouts{}},
		largePulls: semaphore.NewWeighted(largePulls),
		spillReads: semaphore.NewWeighted(spillReadBytes),

		waking:        semaphore.NewWeighted(wakesAtOnce),
		fallingAsleep: semaphore.NewWeighted(sleepsAtOnce),
	}
	b.roster = roster{keep: *cmp.Or(o.KeepAwake, new(DefaultKeepAwake)), ackWait: b.ackWait, awake: map[string]activity{}}
	const about = "Messages too large for their streams"
	b.spill, err = b.objects(ctx, SpillBucket, about)
	if o.Replicas == 0 && RefusesReplicas(err) {
		b.replicas = 1
		b.standalone = CodeOf(err) == codeNotClustered
		b.spill, err = b.objects(ctx, SpillBucket, about)
	}
	if err != nil {
		return nil, err
	}
	b.heartbeats, err = b.bucket(ctx, HeartbeatBucket, "The processes whose leases are in force", b.ackWait, heartbeatBytes)
	if err != nil {
		return nil, err
	}
	b.leases, err = b.Bucket(ctx, LeaseBucket, "Who captures which entity, and who is copying", 0)
	if err != nil {
		return nil, err
	}
	b.sleep, err = b.bucket(ctx, SleepBucket, "Which entities are idle, and have no streams", 0, sleepBytes)
	if err != nil {
		return nil, err
	}
	return b, b.subscribeToNotices()
}

// Conn is the connection that the bus uses.
func (b *Bus) Conn() *nats.Conn { return b.conn }

// JetStream is the JetStream context that the bus uses.
func (b *Bus) JetStream() jetstream.JetStream { return b.js }

// AckWait is how long a silent worker keeps its message or its lease.
func (b *Bus) AckWait() time.Duration { return b.ackWait }

// Stream creates or updates a stream with the bus's number of replicas. It never lowers a size limit. If the account
// requires a size limit and the config has none, one is added, so set DiscardNew on a stream that must drop nothing.
func (b *Bus) Stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	return b.stream(ctx, config, bucketBytes)
}

// stream is Stream with a choice of the size limit to add. The limit is added only if the account requires one, because
// a limit reserves storage.
func (b *Bus) stream(ctx context.Context, config jetstream.StreamConfig, requiredBytes int64) (stream jetstream.Stream, err error) {
	config.Replicas = b.replicas
	err = b.setUp(ctx, func(ctx context.Context) (err error) {
		stream, err = b.putStream(ctx, config, requiredBytes)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("create the stream %s: %w", config.Name, err)
	}
	return stream, nil
}

func (b *Bus) putStream(ctx context.Context, config jetstream.StreamConfig, requiredBytes int64) (jetstream.Stream, error) {
	var was jetstream.StreamInfo
	existing, err := b.js.Stream(ctx, config.Name)
	if err == nil {
		was = *existing.CachedInfo()
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	config.MaxBytes = max(config.MaxBytes, was.Config.MaxBytes)
	stream, err := b.js.CreateOrUpdateStream(ctx, config)
	if !RequiresMaxBytes(err) {
		return stream, err
	}
	if existing != nil && was.Config.MaxAge == config.MaxAge && was.Config.Replicas == config.Replicas {
		return existing, nil // The stream predates the account's rule, and needs no change.
	}
	account, err := b.js.AccountInfo(ctx)
	if err != nil {
		return nil, err
	}
	tier, _ := TierOf(account, b.replicas)
	// Stay well above the present size, because JetStream drops the messages that exceed a new limit.
	config.MaxBytes = max(WithinTier(tier, requiredBytes), 2*int64(was.State.Bytes))
	return b.js.CreateOrUpdateStream(ctx, config)
}

// deleteStream removes a stream, if it exists.
func (b *Bus) deleteStream(ctx context.Context, name string) error {
	if b.embedded != nil {
		b.embedded.Deleting(name)
	}
	ctx, cancel := Exchange(ctx, b.conn, requestTimeout)
	defer cancel()
	if err := b.js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete the stream %s: %w", name, err)
	}
	return nil
}

// setUp retries a step for up to a minute. A cluster that has just started, or lost a node, refuses or ignores requests
// until it has a leader and its peers.
func (b *Bus) setUp(ctx context.Context, step func(context.Context) error) error {
	backoff, deadline := FailureBackoff(), time.Now().Add(time.Minute)
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		err := step(attempt)
		cancel()
		absent := errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled)
		refused := CodeOf(err) != 0 && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse)
		final := err == nil || RefusesReplicas(err) || b.standalone && (absent || refused)
		if !final && time.Now().Before(deadline) && backoff.Wait(ctx) == nil {
			continue
		}
		switch domain := b.js.Options().Domain; {
		case absent && domain != "":
			return fmt.Errorf("%w; check that the server at --nats reaches the JetStream domain %q", err, domain)
		case absent:
			return fmt.Errorf("%w; start the NATS server with JetStream on (-js)", err)
		}
		return err
	}
}
