package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// inlineBytes is the size of the largest message that goes into a stream directly, unless the server's max_payload is lower.
	// Larger messages go through the Object Store.
	inlineBytes = 1 << 20
	headerRoom  = 4 << 10
)

// InlineLimit is the size of the largest body that Send takes.
func (c *Client) InlineLimit() int {
	// The server's limit reads 0 while the connection is down.
	if limit := int(c.conn.MaxPayload()); limit > 0 {
		return min(limit, inlineBytes) - headerRoom
	}
	return inlineBytes - headerRoom
}

// Send publishes a message to a stream once, and returns when it is durable.
func (c *Client) Send(ctx context.Context, stream string, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	began := time.Now()
	exchange, cancel := Exchange(ctx, c.conn, RequestTimeout)
	defer cancel()
	ack, err := c.js.PublishMsg(exchange, msg, options...)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = nats.ErrDisconnected
	}
	if err != nil {
		c.recordWrite(stream, msg.Subject, began, 0, err)
		return nil, fmt.Errorf("publish to %s: %w", msg.Subject, err)
	}
	c.recordWrite(stream, msg.Subject, began, ack.Sequence, nil)
	return ack, nil
}
