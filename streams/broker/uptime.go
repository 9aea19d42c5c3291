package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// UptimeKey is a key in the metadata of a stream. Its value identifies the NATS uptime (the period between two restarts) in which
// the stream was created.
//
// A server that does not sync each write may lose acknowledged messages in a restart, and each file may lose a
// different amount. So on such a server streams are trusted only until the next restart.
const UptimeKey = "rootstream.uptime"

// uptimeStream holds the uptime's id in memory. A cluster keeps it for as long as one of the stream's copies stays up.
var uptimeStream = jetstream.StreamConfig{
	Name:        "RS_UPTIME",
	Description: "Shows whether NATS has been restarted",
	Subjects:    []string{"rootstream.uptime"},
	Storage:     jetstream.MemoryStorage,
	MaxBytes:    4 << 10,
}

// MayLoseWrites reports whether NATS is not known to sync each write.
func (c *Client) MayLoseWrites() bool { return c.unsynced }

// Uptime returns an id that changes whenever NATS may have lost writes. It is empty if NATS syncs each write.
func (c *Client) Uptime(ctx context.Context) (string, error) {
	if !c.unsynced {
		return "", nil
	}
	if !c.direct {
		return c.uptimeInMemory(ctx)
	}
	if id := c.conn.ConnectedServerId(); id != "" {
		return id, nil
	}
	return "", nats.ErrDisconnected
}

func (c *Client) uptimeInMemory(ctx context.Context) (string, error) {
	subject := uptimeStream.Subjects[0]
	stream, err := c.js.Stream(ctx, uptimeStream.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := uptimeStream
		config.Replicas = c.replicas
		stream, err = c.js.CreateStream(ctx, config)
		if CodeOf(err) != 0 {
			err = fmt.Errorf("%w; allow the account 4 KiB of memory storage, or give NATS sync_interval: always and use --nats-syncs", err)
		}
	}
	for err == nil {
		var stored *jetstream.RawStreamMsg
		if stored, err = stream.GetLastMsgForSubject(ctx, subject); err == nil {
			return string(stored.Data), nil
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			_, err = c.js.Publish(ctx, subject, []byte(nuid.Next()), jetstream.WithExpectLastSequencePerSubject(0))
		}
		if IsConflict(err) {
			err = nil // another process came first
		}
	}
	return "", fmt.Errorf("find out whether NATS was restarted: %w", err)
}
