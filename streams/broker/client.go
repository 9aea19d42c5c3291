// Package broker is the connection to NATS and the basics of JetStream: the account's limits, creating streams and buckets, sending,
// reading from a stream's leader, and noticing restarts and failed writes. It knows nothing of entities or pipelines.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/streams/timing"
)

const (
	// SpillBucket is the object store for messages that are too large for their streams.
	SpillBucket = "rootstream_spill"

	// RequestTimeout bounds one exchange with JetStream.
	RequestTimeout = 10 * time.Second
)

// Options configure a Client.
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
	// Embedded is the server, if it runs in this process.
	Embedded EmbeddedServer
}

// A Client is one process's access to JetStream.
type Client struct {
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
}

// Open creates the object store for large messages if it does not exist yet, which settles how many replicas a stream can have.
func Open(ctx context.Context, conn *nats.Conn, o Options) (*Client, error) {
	js, err := JetStreamOf(conn, o.Domain, RequestTimeout)
	if err != nil {
		return nil, err
	}
	likely := LikelyReplicas(js)
	c := &Client{
		conn:       conn,
		js:         js,
		ackWait:    cmp.Or(o.AckWait, 30*time.Second),
		replicas:   cmp.Or(o.Replicas, likely),
		standalone: likely == 1,
		direct:     likely == 1,
		unsynced:   o.MayNotSync && conn.ConnectedServerName() != EmbeddedServerName,
		embedded:   o.Embedded,
		unanswered: unansweredWrites{streams: map[string]timeouts{}},
	}
	const about = "Messages too large for their streams"
	c.spill, err = c.objects(ctx, SpillBucket, about)
	if o.Replicas == 0 && RefusesReplicas(err) {
		c.replicas = 1
		c.standalone = CodeOf(err) == codeNotClustered
		c.spill, err = c.objects(ctx, SpillBucket, about)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Conn is the connection that the client uses.
func (c *Client) Conn() *nats.Conn { return c.conn }

// JetStream is the JetStream context that the client uses.
func (c *Client) JetStream() jetstream.JetStream { return c.js }

// AckWait is how long a silent worker keeps its message or its lease.
func (c *Client) AckWait() time.Duration { return c.ackWait }

// Replicas is the number of copies of each stream.
func (c *Client) Replicas() int { return c.replicas }

// Spill is the object store SpillBucket.
func (c *Client) Spill() jetstream.ObjectStore { return c.spill }

// Stream creates or updates a stream with the client's number of replicas. It never lowers a size limit. If the account
// requires a size limit and the config has none, one is added, so set DiscardNew on a stream that must drop nothing.
func (c *Client) Stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	return c.stream(ctx, config, bucketBytes)
}

// stream is Stream with a choice of the size limit to add. The limit is added only if the account requires one, because
// a limit reserves storage.
func (c *Client) stream(ctx context.Context, config jetstream.StreamConfig, requiredBytes int64) (stream jetstream.Stream, err error) {
	config.Replicas = c.replicas
	err = c.SetUp(ctx, func(ctx context.Context) (err error) {
		stream, err = c.putStream(ctx, config, requiredBytes)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("create the stream %s: %w", config.Name, err)
	}
	return stream, nil
}

func (c *Client) putStream(ctx context.Context, config jetstream.StreamConfig, requiredBytes int64) (jetstream.Stream, error) {
	var was jetstream.StreamInfo
	existing, err := c.js.Stream(ctx, config.Name)
	if err == nil {
		was = *existing.CachedInfo()
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	config.MaxBytes = max(config.MaxBytes, was.Config.MaxBytes)
	stream, err := c.js.CreateOrUpdateStream(ctx, config)
	if !RequiresMaxBytes(err) {
		return stream, err
	}
	if existing != nil && was.Config.MaxAge == config.MaxAge && was.Config.Replicas == config.Replicas {
		return existing, nil // The stream predates the account's rule, and needs no change.
	}
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return nil, err
	}
	tier, _ := TierOf(account, c.replicas)
	// Stay well above the present size, because JetStream drops the messages that exceed a new limit.
	config.MaxBytes = max(WithinTier(tier, requiredBytes), 2*int64(was.State.Bytes))
	return c.js.CreateOrUpdateStream(ctx, config)
}

// DeleteStream removes a stream, if it exists.
func (c *Client) DeleteStream(ctx context.Context, name string) error {
	if c.embedded != nil {
		c.embedded.Deleting(name)
	}
	ctx, cancel := Exchange(ctx, c.conn, RequestTimeout)
	defer cancel()
	if err := c.js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete the stream %s: %w", name, err)
	}
	return nil
}

// SetUp retries a step for up to a minute. A cluster that has just started, or lost a node, refuses or ignores requests
// until it has a leader and its peers.
func (c *Client) SetUp(ctx context.Context, step func(context.Context) error) error {
	backoff, deadline := timing.FailureBackoff(), time.Now().Add(time.Minute)
	for {
		attempt, cancel := context.WithTimeout(ctx, RequestTimeout)
		err := step(attempt)
		cancel()
		absent := errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled)
		refused := CodeOf(err) != 0 && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse)
		final := err == nil || RefusesReplicas(err) || c.standalone && (absent || refused)
		if !final && time.Now().Before(deadline) && backoff.Wait(ctx) == nil {
			continue
		}
		switch domain := c.js.Options().Domain; {
		case absent && domain != "":
			return fmt.Errorf("%w; check that the server at --nats reaches the JetStream domain %q", err, domain)
		case absent:
			return fmt.Errorf("%w; start the NATS server with JetStream on (-js)", err)
		}
		return err
	}
}
